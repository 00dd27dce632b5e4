"""A rank limit as a block, and its convex envelope.

The objective lends the block the term ½μ‖Z‖². The conjugate of ½μ‖Z‖² under rank Z ≤ r is the sum of the r
largest σ(Λ)² over 2μ, and conjugating once more gives the envelope (Grussler, Rantzer and Giselsson).
"""

from dataclasses import dataclass

import numpy as np

from lrmodel.general.form.blocks import Block, Free, Soft, Zero, line_freedoms
from lrmodel.general.form.cones import Semidefinite
from lrmodel.general.form.design import Design
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Eigen, Singular
from lrmodel.linalg.leading_squares import leading_squares, shrink_leading


@dataclass(frozen=True)
class Envelope(Soft):
    """The largest convex function below ½μ‖Z‖² under rank Z ≤ limit. With an `Eigen` layout, also Z ⪰ 0."""

    layout: Singular | Eigen
    limit: int
    mu: float = 0.0

    def prox(self, v: Array, rho: float, margin: float) -> Array:
        return self.layout.change(v, lambda s: self._shrink(np.maximum(s, 0), rho))

    def _shrink(self, s: Array, rho: float) -> Array:
        """By Moreau's identity, the proximal point is what that of the conjugate leaves of s."""
        taken = shrink_leading(s, self.limit, self.mu / rho)
        return np.maximum(s - taken, 0)

    def conjugate(self, y: Array) -> float:
        s = np.maximum(self.layout.magnitudes(y), 0)
        return leading_squares(s, self.limit) / (2 * self.mu)

    def value(self, z: Array) -> float:
        return 0.5 * self.mu * float(z @ z)


class Rank(Envelope):
    """½μ‖Z‖² under rank Z ≤ limit, which is not convex. With an `Eigen` layout, also Z ⪰ 0."""

    def prox(self, v: Array, rho: float, margin: float) -> Array:
        def truncate(s: Array) -> Array:
            kept = np.where(np.arange(len(s)) < self.limit, np.maximum(s, 0), 0)
            return kept * (rho / (rho + self.mu))

        return self.layout.change(v, truncate)

    def freedoms(self, size: int) -> Design:
        """Rescaling rows and columns keeps the rank. This holds only while μ is 0."""
        return line_freedoms(self.layout)

    def sizes(self, z: Array) -> Array:
        return np.abs(z) * (self.layout.identity if isinstance(self.layout, Eigen) else 1)

    def relaxed(self) -> Block:
        """The convex envelope."""
        if self.mu:
            return Envelope(self.layout, self.limit, self.mu)
        return Semidefinite(self.layout) if isinstance(self.layout, Eigen) else Free()

    def recession(self) -> Block:
        return Zero()  # a direction that leaves Z as it is surely keeps its rank
