"""What a loss or a set must know of itself."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from lrmodel.linalg.arrays import Array

Step = Any
"""A positive number, or for an entrywise function also one for each entry."""

Proximal = Callable[[Array, Step], Array]

_NEWTON_STEPS = 60
_NEWTON_SHARE = 0.03  # of the change in its argument: a Newton step this short leaves an error of second order


class Function(ABC):
    """A closed convex function f of a real vector. A set is the function that is 0 on it and infinite elsewhere.

    A bound rests on `conjugate`, `into_domain` and `gauge`. The rest only steers solvers.
    """

    entrywise: ClassVar[bool] = False
    """Whether f is a sum of functions of one entry each."""
    per_entry: ClassVar[tuple[str, ...]] = ()
    """The fields of an entrywise dataclass that may hold one number for each entry. With them, terms can be joined."""
    bounded_below = False
    """Whether f is known to be. The conjugate's domain then holds 0, so that a y in it can be scaled down."""
    smooth: ClassVar[bool] = False
    """Whether f has `derivatives` everywhere."""

    @abstractmethod
    def value(self, z: Array) -> float:
        """f(z). Whether z meets a constraint is judged elsewhere, so a set gives 0."""

    @abstractmethod
    def prox(self, v: Array, step: Step) -> Array:
        """The z that minimises f(z) + ‖z − v‖²/(2·step)."""

    @abstractmethod
    def conjugate(self, y: Array) -> float:
        """The supremum of ⟨y, z⟩ − f(z), for a y in its domain."""

    @abstractmethod
    def into_domain(self, y: Array) -> Array:
        """y if the conjugate is finite there, and otherwise a point nearby at which it is."""

    def derivatives(self, z: Array) -> tuple[Array, Any]:
        """For a smooth f, the gradient and about the diagonal of the Hessian."""
        raise NotImplementedError

    def proximal(self) -> Proximal:
        """`prox` for a sequence of nearby arguments. It may remember the last, and be exact only as they settle."""
        return self.prox

    @property
    def is_linear(self) -> bool:
        """Whether f is."""
        return False

    @property
    def coercive(self) -> bool:
        """Whether f grows at least linearly in every direction. Any y can then be scaled into the domain."""
        return False

    def gauge(self, y: Array) -> float:
        """For a coercive f, the least t ≥ 0 for which y/t is in the conjugate's domain."""
        return math.inf

    def room(self, y: Array, d: Array) -> Array:
        """A semidefinite matrix times d, such that adding this to y keeps it in the domain if |d| ≤ 1 or so.

        The multiplier of a coercive function may leave the domain, since it can be scaled back.
        """
        return np.zeros_like(d)

    @property
    def constrains(self) -> bool:
        """Whether f is finite at an edge of its domain, so that a solution may lie there."""
        return False

    def narrowed(self, margin: float) -> "Function":
        """The function on a domain whose edges lie this far inside."""
        return self

    def price(self, y: Array) -> float:
        """The rate at which narrowing raises the optimum, where y is the multiplier."""
        return 0.0


class SmoothFunction(Function):
    """A function that is finite everywhere, and whose curvature changes slowly over a distance of 1.

    Its proximal point comes from Newton's method.
    """

    smooth = True

    @abstractmethod
    def derivatives(self, z: Array) -> tuple[Array, Array]:
        """The gradient, and the diagonal of the Hessian."""

    def newton_step(self, residual: Array, curvature: Array, step: Step) -> Array:
        """The d with (I + step·Hessian)·d = residual, damped where it is long."""
        d = residual / (1 + step * curvature)
        return d if np.abs(d).max() < 1 else np.copysign(np.log1p(np.abs(d)), d)

    def prox(self, v: Array, step: Step) -> Array:
        return self.proximal()(v, step)

    def proximal(self) -> Proximal:
        return _Newton(self)


class _Newton:
    """Solves z + step·∇f(z) = v. Its first step reuses the derivatives from the call before."""

    def __init__(self, function: SmoothFunction) -> None:
        self._function = function
        self._known: tuple[Array, Array, Array] | None = None

    def __call__(self, v: Array, step: Step) -> Array:
        function, cold = self._function, self._known is None
        z, gradient, curvature = self._known or (0 * v, *function.derivatives(0 * v))
        change = function.newton_step(z + step * gradient - v, curvature, step)
        enough = max(0.0 if cold else _NEWTON_SHARE * min(np.abs(change).max(), 1), 1e-9)
        for _ in range(_NEWTON_STEPS):
            z = z - change
            gradient, curvature = function.derivatives(z)
            change = function.newton_step(z + step * gradient - v, curvature, step)
            if np.abs(change).max() <= enough:
                break
        self._known = z, gradient, curvature
        return z - change
