"""The exponential, as in Poisson regression with the log link, and its conjugate, the entropy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import entr

from lrmodel.general.composite.functions.base import Function, Proximal, SmoothFunction, Step
from lrmodel.general.composite.functions.piecewise_linear import uniform
from lrmodel.general.composite.functions.rules import Loss, entries, reads, spread
from lrmodel.language.internals import kind
from lrmodel.linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class ExponentialLoss(SmoothFunction):
    """Σ weights·eᶻ, for positive weights."""

    bounded_below = True
    entrywise = True
    per_entry = ("weights",)

    weights: Any

    def value(self, z: Array) -> float:
        return float(np.sum(self.weights * np.exp(z)))

    def derivatives(self, z: Array) -> tuple[Array, Array]:
        gradient = self.weights * np.exp(z)
        return gradient, gradient

    def conjugate(self, y: Array) -> float:
        return -float(np.sum(self.weights * entr(y / self.weights) + y))

    def into_domain(self, y: Array) -> Array:
        return np.maximum(y, 0)

    def room(self, y: Array, d: Array) -> Array:
        return y * d


@dataclass(frozen=True, eq=False)
class Entropy(Function):
    """Σ weights·z·log z, for z ≥ 0 and positive weights."""

    bounded_below = True
    entrywise = True
    per_entry = ("weights",)

    weights: Any

    def value(self, z: Array) -> float:
        return -float(np.sum(self.weights * entr(z)))

    def prox(self, v: Array, step: Step) -> Array:
        return self.proximal()(v, step)

    def proximal(self) -> Proximal:
        """With z = t·eᵘ and t = step·weights, the condition for a minimum is u + eᵘ = v/t − 1 − log t."""
        exponential = ExponentialLoss(1.0).proximal()

        def prox(v: Array, step: Step) -> Array:
            t = step * self.weights
            return t * np.exp(exponential(np.maximum(v / t - 1 - np.log(t), _LEAST_EXPONENT), 1.0))

        return prox

    def conjugate(self, y: Array) -> float:
        return float(np.sum(self.weights * np.exp(y / self.weights - 1)))

    def into_domain(self, y: Array) -> Array:
        return y

    def room(self, y: Array, d: Array) -> Array:
        return self.weights * d


_LEAST_EXPONENT = -100.0  # below it, the exponential is 0 for every purpose


@reads("exp")
def _exp(atom: Any, weights: Array) -> Loss:
    keep = weights != 0
    return Loss(ExponentialLoss(uniform(weights[keep])), atom.args[0], keep)


@reads("entr")
def _entr(atom: Any, weights: Array) -> Loss | None:
    return Loss(Entropy(uniform(-weights)), atom.args[0]) if weights.all() else None


@reads("kl_div", "rel_entr")
def _divergence_from_data(atom: Any, weights: Array) -> Loss | None:
    """z·log(z/b), to which `kl_div` adds b − z."""
    if not (atom.args[1].is_constant() and weights.all()) or not ((b := entries(atom, atom.args[1])) > 0).all():
        return None
    z, more = spread(atom, 0), kind(atom) == "kl_div"
    return Loss(Entropy(uniform(weights)), z, None, z, -weights * (np.log(b) + more), more * (weights @ b))
