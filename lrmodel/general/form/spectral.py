"""A function of the singular values that need not be convex, as a block."""

from dataclasses import dataclass, replace
from typing import Any

from lrmodel.general.form.blocks import Block, Soft
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Singular


@dataclass(frozen=True)
class Spectral(Soft):
    """weight·function(unit·Z), for a `Surrogate`. Nothing is known about it, so it allows no bound."""

    matrix: Singular
    function: Any
    weight: float
    unit: float = 1.0

    def prox(self, v: Array, rho: float, margin: float) -> Array:
        unit = self.unit
        return self.matrix.change(v, lambda s: self.function.prox(unit * s, rho / (self.weight * unit**2)) / unit)

    def value(self, z: Array) -> float:
        return self.weight * float(self.function.value(self.unit * self.matrix.magnitudes(z)))

    def rescaled(self, unit: float, objective_unit: float) -> Block:
        return replace(self, weight=self.weight / objective_unit, unit=self.unit * unit)
