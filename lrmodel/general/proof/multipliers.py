"""One term of a program with its multiplier, in floats, and how each is written in a proof."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import scipy.sparse as sp

from lrmodel.checker.terms import MULTIPLIER_KEYS
from lrmodel.core.rationals import Json, exactly, factor, room, rounded
from lrmodel.linalg.arrays import Array, adjoint, power_of_two
from lrmodel.linalg.embedding import real_form
from lrmodel.linalg.layouts import Layout

_ROW_BY_ROW = ("squares", "zero", "nonnegative")
_INSIDE = 4  # times what the evidence needs: how far a multiplier is kept from the edge of its set


@dataclass(frozen=True, eq=False)
class Term:
    """φ(Ax + b) ≥ Σ q·z² + ⟨y,z⟩ − a constant, with the checker's names for φ.

    Attributes
    ----------
    layout
        The plain layout of z as a matrix.
    parameter
        A norm's weight, a ball's radius or a rank limit.
    weights
        For squares. Their q is either these weights or 0.
    """

    kind: str
    layout: Layout
    A: Any
    b: Array
    y: Array
    q: Array
    parameter: float = 0.0
    weights: Array | None = None

    def section(self) -> Json:
        """The term as a proof states it."""
        A = self.A.tocoo()
        return {
            "kind": self.kind,
            "shape": [int(size) for size in self.layout.shape],
            "field": "complex" if self.layout.is_complex else "real",
            "rows": A.row.tolist(),
            "cols": A.col.tolist(),
            "values": exactly(A.data),
            "offset": exactly(self.b),
            "parameter": str(Fraction(self.parameter)),
            "weights": None if self.weights is None else exactly(self.weights),
        }

    def split(self) -> list["Term"]:
        """Squares as two terms: of rows with one unknown, whose curvature is easy to use, and of the others."""
        if self.weights is None:
            return [self]
        single, parts = np.diff(self.A.indptr) <= 1, []
        for rows in (np.flatnonzero(side & (self.weights > 0)) for side in (single, ~single)):
            vectors = self.A[rows], self.b[rows], self.y[rows], self.q[rows]
            parts += [Term(self.kind, Layout((len(rows), 1)), *vectors, 0, self.weights[rows])] if len(rows) else []
        return parts

    def diagonal(self) -> Array:
        """The checker's diagonal lower bound on Aᵀ·diag(q)·A."""
        sizes, counted = abs(self.A), (np.diff(self.A.indptr) == 1) | (self.q < 0)
        return sizes.T @ (self.q * counted * sizes.sum(axis=1))

    def lending(self, returned: float, x: Array) -> "Term":
        """A rank limit that borrows a little less curvature, with the same gradient at x."""
        if not self._borrows:
            return self
        return replace(self, q=self.q * (1 - returned), y=self.y + 2 * returned * self.q * (self.A @ x + self.b))

    def linearised(self, x: Array) -> "Term":
        """Squares of rows with several unknowns, replaced by their tangents at x."""
        if self.weights is None or np.diff(self.A.indptr).max() <= 1:
            return self
        return replace(self, y=2 * self.q * (self.A @ x + self.b), q=0 * self.q)

    def inside(self) -> "Term":
        """With y moved into its set, by enough to survive rounding."""
        y, margin = self.y, _INSIDE * room(self._order)
        if self.kind == "nonnegative":
            y = np.minimum(y, 0)
        elif self.kind.endswith("norm") and y.any():
            y = y * min(1, (1 - margin) * self.parameter / self._dual_norm(y))
        elif self._in_cone:
            values = np.linalg.eigvalsh(self._spectral(y))
            y = y - max(values[-1] + margin * abs(values).max(), 0) * self.layout.pack(np.eye(self.layout.shape[0]))
        elif self.kind == "rank" and not self._borrows:
            y = 0 * y
        return replace(self, y=y)

    def slack(self) -> Array:
        """About how far each entry of y may move."""
        room_left: Any = math.inf
        if self._is_kept or (self.kind == "rank" and not self._borrows):
            room_left = 0
        elif self.kind == "nonnegative":
            room_left = -self.y
        elif self.kind == "absolute norm":
            room_left = np.repeat(self.parameter - self.layout.magnitudes(self.y), 1 + self.layout.is_complex) / 2
        elif self.kind.endswith("norm"):
            room_left = (self.parameter - self._dual_norm(self.y)) / math.sqrt(len(self.y))
        elif self._in_cone:
            room_left = -np.linalg.eigvalsh(self._spectral(self.y))[-1] / self._order
        return np.broadcast_to(room_left, self.y.shape)

    def multipliers(self) -> Json:
        """y and q as part of a witness."""
        found: Json = dict.fromkeys(MULTIPLIER_KEYS.split())
        if not self._is_kept:
            found["dual"] = exactly(self.y) if self.kind in _ROW_BY_ROW else rounded(self.y)
            if self.q.any():
                found["curvature"] = exactly(-self.q[:1] if self._borrows else self.q)
        return found

    def evidence(self, y: Array) -> Json:
        """What shows that the final y lies in its set, or bounds its conjugate."""
        if not y.any() or not (self._borrows or self._in_cone or self.kind.startswith("nuclear")):
            return {}
        unit = power_of_two(float(abs(y).max()))
        G, n = self._spectral(y / unit), self._order
        values, vectors = np.linalg.eigh(G)
        size = float(abs(values).max())
        scale = Fraction(unit) ** (1 if "semidefinite" in self.kind else 2)
        root = Fraction(power_of_two(math.sqrt(scale))) if "semidefinite" in self.kind else Fraction(unit)
        spare = float(scale / root**2)  # 1 or 2, as the factor's unit must be rational
        G, values, size = G * spare, values * spare, size * spare
        if self._in_cone:
            return {"factor": factor(-G, size, root)}
        if not self._borrows:
            level = math.sqrt(values[-1] + room(n) * size)
            return {"level": str(Fraction(level) * root), "factor": factor(level**2 * np.eye(n) - G, size, root)}
        r = int(self.parameter) * (1 + self.layout.is_complex)
        rest = max(values[-r - 1], 0)
        F, level = vectors[:, -r:] * np.sqrt(np.maximum(values[-r:] - rest, 0)), rest + 2 * room(n) * size
        evidence = factor(level * np.eye(n) + F @ F.T - G, 2 * size, root)
        return {"level": str(Fraction(level) * root**2), "top": rounded(F, root), "factor": evidence}

    @property
    def _is_kept(self) -> bool:
        return self.weights is not None and bool(self.q.any())

    @property
    def _borrows(self) -> bool:
        return "rank" in self.kind and bool(self.q.any())

    @property
    def _in_cone(self) -> bool:
        return "semidefinite" in self.kind and not self._borrows

    @property
    def _order(self) -> int:
        return min(self.layout.shape) * (1 + self.layout.is_complex)

    def _dual_norm(self, y: Array) -> float:
        Y = self.layout.unpack(y)
        return float(
            abs(Y).max() if "absolute" in self.kind else np.linalg.norm(Y, 2 if "nuclear" in self.kind else None)
        )

    def _spectral(self, y: Array) -> Array:
        """As in the checker: the real form's symmetric part, or its smaller Gram matrix."""
        Y = self.layout.unpack(y)
        if "semidefinite" in self.kind:
            G = (Y + adjoint(Y)) / 2
        else:
            G = adjoint(Y) @ Y if len(Y) >= Y.shape[1] else Y @ adjoint(Y)
        return real_form(G) if self.layout.is_complex else G


def merged(terms: Sequence[Term]) -> list[Term]:
    """With one term for each kind that acts row by row. The checker passes over all unknowns for each term."""
    found = [term for term in terms if term.kind not in _ROW_BY_ROW]
    for kind in _ROW_BY_ROW:
        if alike := [term for term in terms if term.kind == kind]:
            b, y, q = (np.concatenate([getattr(term, name) for term in alike]) for name in "byq")
            weights = [term.weights for term in alike if term.weights is not None]
            A = sp.vstack([term.A for term in alike], format="csr")
            found.append(Term(kind, Layout((len(b), 1)), A, b, y, q, 0, np.concatenate(weights) if weights else None))
    return found
