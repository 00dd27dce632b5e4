"""The negative logarithm, as in Poisson regression with the identity link and the Kullback–Leibler divergence."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import xlogy

from lrmodel.general.composite.functions.base import Function, Step
from lrmodel.general.composite.functions.rules import Loss, entries, reads, spread
from lrmodel.language.internals import kind
from lrmodel.linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class NegativeLog(Function):
    """−Σ weights·log z. An entry with the weight 0 must still be at least `floor`."""

    entrywise = True
    per_entry = ("weights",)

    weights: Array
    floor: float = 0.0

    def value(self, z: Array) -> float:
        return -float(self.weights @ np.log(np.where(self.weights > 0, z, 1)))

    def prox(self, v: Array, step: Step) -> Array:
        """The positive root of z² − v·z = step·weights, written so that nothing cancels."""
        pull = step * self.weights
        half = 0.5 * np.abs(v)
        z = np.maximum(v, 0) + pull / (np.sqrt(half * half + pull) + half + np.finfo(float).tiny)
        return np.maximum(z, self.floor) if self.floor else z

    def conjugate(self, y: Array) -> float:
        counted = self.weights > 0
        weights = self.weights[counted]
        return float(weights @ (np.log(weights / np.abs(y[counted])) - 1))

    def into_domain(self, y: Array) -> Array:
        return np.minimum(y, 0)

    def room(self, y: Array, d: Array) -> Array:
        return -y * d

    @property
    def constrains(self) -> bool:
        return not self.weights.all()

    def narrowed(self, margin: float) -> "NegativeLog":
        return replace(self, floor=margin)

    def price(self, y: Array) -> float:
        return float(np.abs(y[self.weights == 0]).sum())


@reads("log", "log1p")
def _log(atom: Any, weights: Array) -> Loss:
    return Loss(NegativeLog(-weights), atom.args[0] + 1 if kind(atom) == "log1p" else atom.args[0])


@reads("kl_div", "rel_entr")
def _divergence_of_data(atom: Any, weights: Array) -> Loss | None:
    """b·log(b/z), to which `kl_div` adds z − b."""
    if not atom.args[0].is_constant() or not ((b := entries(atom, atom.args[0])) >= 0).all():
        return None
    z, function, constant = spread(atom, 1), NegativeLog(weights * b), weights @ xlogy(b, b)
    if kind(atom) == "rel_entr":
        return Loss(function, z, constant=constant)
    return Loss(function, z, None, z, weights, constant - weights @ b)
