"""Blocks that hold z in a cone K. A dual point lies in the polar cone, −K*."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrmodel.general.form.blocks import Block, line_freedoms
from lrmodel.general.form.design import Design
from lrmodel.language.norms import Norm, as_expression, level
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Eigen

_HALF_ROOT = math.sqrt(0.5)
_LARGEST_EXPONENT = 200.0


class Cone(Block):
    """The extent is ⟨e, z⟩ for a direction e inside K*."""

    def project(self, v: Array) -> Array:
        """The nearest point of K."""
        raise NotImplementedError

    def inward(self, size: int) -> Array:
        """e."""
        raise NotImplementedError

    def constraints(self, z: Any) -> list[Any]:
        """z ∈ K in cvxpy."""
        raise NotImplementedError

    def signed(self, size: int) -> Array:
        """The mask of the rows that are negative nowhere in K, as far as they are not matrix entries."""
        return np.zeros(size, bool)

    def easing(self, size: int) -> Array:
        """For each row, the sign in which it can move by itself as far as it likes within K; 0 if there is none."""
        return self.inward(size)

    def prox(self, v: Array, rho: float, margin: float) -> Array:
        return self.project(v + margin / rho * self.inward(len(v)) if margin else v)

    def extent(self, z: Array) -> float:
        return abs(float(self.inward(len(z)) @ z))

    def into_domain(self, y: Array) -> Array:
        return y - self.project(y)  # Moreau's decomposition

    def slack(self, y: Array, margin: float) -> Array | float:
        return margin

    def declare(self, z: Any, margin: float) -> tuple[Any, list[Any]]:
        return -margin * self.inward(z.size) @ z, self.constraints(z)


class Nonnegative(Cone):
    """z ≥ 0."""

    rowwise = True

    def project(self, v: Array) -> Array:
        return np.maximum(v, 0)

    def inward(self, size: int) -> Array:
        return np.ones(size)

    def signed(self, size: int) -> Array:
        return np.ones(size, bool)

    def slack(self, y: Array, margin: float) -> Array:
        return -y

    def constraints(self, z: Any) -> list[Any]:
        return [z >= 0]


@dataclass(frozen=True)
class Semidefinite(Cone):
    """Z ⪰ 0."""

    layout: Eigen

    def project(self, v: Array) -> Array:
        return self.layout.change(v, lambda values: np.maximum(values, 0))

    def inward(self, size: int) -> Array:
        return self.layout.identity

    def freedoms(self, size: int) -> Design:
        return line_freedoms(self.layout)

    def sizes(self, z: Array) -> Array:
        return np.abs(z) * self.layout.identity

    def constraints(self, z: Any) -> list[Any]:
        return [as_expression(self.layout, z) >> 0]


@dataclass(frozen=True)
class Epigraph(Cone):
    """z = (t, u) with ‖u‖ ≤ t."""

    norm: Norm

    def project(self, v: Array) -> Array:
        t = v[0]

        def change(s: Array) -> Array:
            nonlocal t
            theta = level(s, v[0] if self.norm.sums else -v[0], slope=1)
            t = v[0] + theta if self.norm.sums else theta
            return np.maximum(s - theta, 0) if self.norm.sums else np.minimum(s, theta)

        u = self.norm.layout.change(v[1:], change)
        return np.concatenate([[t], u])

    def inward(self, size: int) -> Array:
        return np.eye(1, size)[0]

    def into_domain(self, y: Array) -> Array:
        return np.concatenate([[min(y[0], -self.norm.dual(y[1:]))], y[1:]])

    def constraints(self, z: Any) -> list[Any]:
        return [self.norm.declare(z[1:]) <= z[0]]


@dataclass(frozen=True)
class Rotated(Cone):
    """Consecutive cones (a, b, u) with ‖u‖² ≤ 2ab and a, b ≥ 0, each of `length` rows.

    Every second-order cone is one of these, turned by 45°. In this form a and b can have units of their own,
    which is what makes x² ≤ t tractable when x is 1e6.
    """

    length: int

    @staticmethod
    def turn(cones: Any) -> Any:
        """Between this form and ‖u‖ ≤ t, either way, for one cone in each row."""
        turned = cones.copy()
        turned[:, 0], turned[:, 1] = _HALF_ROOT * (cones[:, 0] + cones[:, 1]), _HALF_ROOT * (cones[:, 0] - cones[:, 1])
        return turned

    def project(self, v: Array) -> Array:
        cones = self.turn(v.reshape(-1, self.length))
        t, norms = cones[:, 0], np.linalg.norm(cones[:, 1:], axis=1)
        top = np.maximum(np.maximum(t, 0.5 * (t + norms)), 0)
        z = cones * (np.minimum(top, norms) / np.where(norms > 0, norms, 1))[:, None]
        z[:, 0] = top
        return self.turn(z).ravel()

    def inward(self, size: int) -> Array:
        return (np.arange(size) % self.length < 2).astype(float)

    def signed(self, size: int) -> Array:
        return self.inward(size) > 0

    def width(self, size: int) -> int:
        return self.length

    def scalings(self) -> Array:
        return np.vstack([[[2, 0], [0, 2]], np.ones((self.length - 2, 2))])

    def constraints(self, z: Any) -> list[Any]:
        import cvxpy as cp

        cones = z.reshape((z.size // self.length, self.length), order="C")
        a, b = _HALF_ROOT * cones[:, :1], _HALF_ROOT * cones[:, 1:2]
        return [cp.SOC((a + b)[:, 0], cp.hstack([a - b, cones[:, 2:]]) if self.length > 2 else a - b, axis=1)]


def turning(blocks: list[tuple[Block, int]]) -> tuple[Array, Array, Array]:
    """The rows, columns and entries of the matrix that applies `Rotated.turn` to those among some blocks."""
    firsts, size = [np.zeros(0, int)], 0
    for block, count in blocks:
        if isinstance(block, Rotated):
            firsts.append(np.arange(size, size + count, block.length))
        size += count
    a, diagonal = np.concatenate(firsts), np.ones(size)
    diagonal[a], diagonal[a + 1] = _HALF_ROOT, -_HALF_ROOT
    rows, columns = np.concatenate([np.arange(size), a, a + 1]), np.concatenate([np.arange(size), a + 1, a])
    return rows, columns, np.concatenate([diagonal, np.full(2 * len(a), _HALF_ROOT)])


def _nearest(v: Array, *choices: Array) -> Array:
    """For each column of v, the nearest of the choices' columns that is finite."""
    options = np.stack(choices)
    distances = np.nan_to_num(((options - v) ** 2).sum(axis=1), nan=np.inf)
    return options[distances.argmin(axis=0), :, np.arange(v.shape[1])].ravel()


class Exponential(Cone):
    """Consecutive triples (r, s, t) in the closure of s·exp(r/s) ≤ t, s > 0."""

    def project(self, v: Array) -> Array:
        from lrmodel.general.form.roots import exponential_projection

        return exponential_projection(v.reshape(-1, 3).copy()).ravel()

    def scalings(self) -> Array:
        """t may be measured in a unit k times that of r and s, if r is then replaced by r − s·log k."""
        return np.array([[1, 0], [1, 0], [0, 1]])

    def width(self, size: int) -> int:
        return 3

    def sizes(self, z: Array) -> Array:
        """r is a logarithm, so its value says nothing about its unit."""
        return np.abs(z) * np.tile([0, 1, 1], len(z) // 3)

    @np.errstate(all="ignore")
    def completed(self, z: Array) -> Array:
        r, s, t = z.reshape(-1, 3).T
        least = np.where(s > 0, s * np.exp(np.clip(r / s, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)), 0)
        return np.stack([r, s, np.maximum(t, least)], axis=1).ravel()

    def inward(self, size: int) -> Array:
        return np.tile([-1.0, 1.0, 1.0], size // 3)

    def easing(self, size: int) -> Array:
        return np.tile([-1.0, 0.0, 1.0], size // 3)

    def signed(self, size: int) -> Array:
        return self.inward(size) > 0

    @np.errstate(all="ignore")
    def into_domain(self, y: Array) -> Array:
        """−y = (a, b, c) must lie in the closure of −a·exp(b/a − 1) ≤ c, a < 0."""
        a, b, c = points = -y.reshape(-1, 3).T
        curved = np.where(a < 0, a, np.nan)
        by_c = np.stack([a, b, np.maximum(c, -curved * np.exp(b / a - 1))])
        by_b = np.stack([a, np.maximum(b, curved * (1 + np.log(c / -curved))), c])
        return -_nearest(points, by_c, by_b, np.stack([0 * a, np.maximum(b, 0), np.maximum(c, 0)]))

    def constraints(self, z: Any) -> list[Any]:
        import cvxpy as cp

        return [cp.ExpCone(z[0::3], z[1::3], z[2::3])]


@dataclass(frozen=True, eq=False)
class Power(Cone):
    """Consecutive triples (r, s, t) with r^α·s^(1−α) ≥ |t| and r, s ≥ 0."""

    alpha: Array

    def project(self, v: Array) -> Array:
        from lrmodel.general.form.roots import power_projection

        return power_projection(v.reshape(-1, 3).copy(), self.alpha.astype(float)).ravel()

    def scalings(self) -> Array:
        return (
            np.array([[1, 0], [0, 1], [self.alpha[0], 1 - self.alpha[0]]])
            if np.ptp(self.alpha) == 0
            else np.ones((1, 1))
        )

    def width(self, size: int) -> int:
        return 3

    def inward(self, size: int) -> Array:
        return np.tile([1.0, 1.0, 0.0], size // 3)

    def signed(self, size: int) -> Array:
        return self.inward(size) > 0

    def into_domain(self, y: Array) -> Array:
        a, b, c = y.reshape(-1, 3).T
        limit = np.maximum(-a / self.alpha, 0) ** self.alpha * np.maximum(-b / (1 - self.alpha), 0) ** (1 - self.alpha)
        return np.stack([np.minimum(a, 0), np.minimum(b, 0), np.clip(c, -limit, limit)], axis=1).ravel()

    def constraints(self, z: Any) -> list[Any]:
        import cvxpy as cp

        return [cp.PowCone3D(z[0::3], z[1::3], z[2::3], self.alpha)]
