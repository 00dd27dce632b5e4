"""Completion with any function of the singular values in place of the nuclear norm."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lrmodel.core.form import Form
from lrmodel.linalg.arrays import EPS, Array
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.completion.normalise import Normalised


@dataclass(frozen=True, eq=False)
class SurrogateCompletion(Form):
    """`fit`, with f(unit·X)/unit in place of ‖X‖_*. A point is a dense matrix, and there is no dual point.

    Attributes
    ----------
    function
        The `Surrogate` f, which works in the user's units.
    order
        The number of singular values that f expects, counting those of the empty rows and columns left out.
    """

    family = "surrogate"

    fit: Completion
    function: Any
    unit: float
    order: int

    @classmethod
    def of(cls, normalised: Normalised, function: Any) -> "SurrogateCompletion":
        """The form whose objective `normalised` maps back to the user's."""
        return cls(normalised.form, function, normalised.unit, min(normalised.original.pattern.shape))

    @property
    def name(self) -> str:
        """What to call this kind of problem in a message."""
        return f"{self.fit.name} by {type(self.function).__name__}"

    @property
    def weight(self) -> float:
        """The factor of f in the objective."""
        return self.fit.nuclear_weight / self.unit

    @cached_property
    def where(self) -> tuple[Array, Array]:
        """The observed positions, as an index."""
        return self.fit.pattern.rows, self.fit.pattern.cols

    @cached_property
    def typical_weight(self) -> float:
        """The median weight of the entries that are not fixed."""
        weights = self.fit.weights
        return 1.0 if weights is None or self.fit.fixed.all() else float(np.median(weights[~self.fit.fixed]))

    @cached_property
    def _felt(self) -> Array:
        """The data, with the lighter entries shrunk: one that is ignored must set neither a scale nor a start."""
        values, weights = self.fit.values, self.fit.weights
        return values if weights is None else values * np.sqrt(np.minimum(weights / self.typical_weight, 1))

    @cached_property
    def size(self) -> float:
        """The norm of the data that count."""
        return float(np.linalg.norm(self._felt))

    def start(self, given: Array | None) -> Array:
        """The feasible point nearest to `given`, or to the data that count."""
        return self.fitted(self.fit.pattern.dense(self._felt) if given is None else given)

    def refuse(self, method: str) -> None:
        """The conic method needs convexity."""
        if method == "conic":
            raise ValueError(f"{self.name} is not known to be convex, so no conic solver applies")

    def zero_filled(self) -> Array:
        """B, which meets every constraint."""
        return self.fit.pattern.dense(self.fit.values)

    def term(self, s: Array) -> float:
        """The part of the objective that depends on the singular values."""
        value = self.function.value(self._outward(s))
        if np.ndim(value) or not value > -math.inf:
            raise ValueError(f"{type(self.function).__name__}.value must return one number, not {value!r:.60}")
        return self.weight * float(value)

    def prox(self, h: Array, rho: float) -> Array:
        """The minimiser of term(s) + ½ρ‖s − h‖²."""
        s = np.asarray(self.function.prox(self._outward(h), rho / self.fit.nuclear_weight / self.unit))
        if s.shape != (self.order,) or not (np.isfinite(s) & (s >= 0)).all():
            raise ValueError(
                f"{type(self.function).__name__}.prox must return {self.order} finite numbers, none of them "
                f"negative, not {s!r:.80}"
            )
        return s[: len(h)] / self.unit

    def fitted(self, X: Array, rho: float = math.inf) -> Array:
        """The minimiser W of the rest of the objective plus ½ρ‖W − X‖²; by default, the nearest feasible point."""
        fit = self.fit
        e = np.where(fit.fixed, 0, X[self.where] - fit.values)
        if fit.kind is Kind.PENALISED:
            e /= 1 + fit.soft_weights / rho
        elif fit.kind is Kind.BALL and fit.misfit(e) > fit.parameter:
            e = self._into_ball(e)
        W = X.copy()
        W[self.where] = fit.values + e
        return W

    def _into_ball(self, e: Array) -> Array:
        """e/(1 + μw), for the μ that puts it on the boundary: Newton's method on 1/misfit rises to that μ."""
        fit, w, mu = self.fit, self.fit.soft_weights, 0.0
        while True:
            shrunk = e / (1 + mu * w)
            misfit = fit.misfit(shrunk)
            step = (misfit / fit.parameter - 1) / fit.misfit(shrunk / misfit * np.sqrt(w / (1 + mu * w))) ** 2
            if not step * np.max(w) > 8 * EPS * (1 + mu * np.max(w)):
                return shrunk * min(1, fit.parameter / misfit)
            mu += step

    def _outward(self, s: Array) -> Array:
        return np.concatenate([s * self.unit, np.zeros(self.order - len(s))])
