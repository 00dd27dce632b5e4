"""Variable projection in kernel form, for any affine structure. A step takes time linear in a banded one's size."""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lrmodel.core.restarts import Enough
from lrmodel.linalg import graded
from lrmodel.linalg.arrays import Array, adjoint, gaussian
from lrmodel.linalg.marquardt import Expansion
from lrmodel.models.structured.form.kernel import Equations, Projection
from lrmodel.models.structured.form.problem import Fit, Structured
from lrmodel.models.structured.solvers.parametrisation import Descents
from lrmodel.models.structured.solvers.truncation import iterates

# With a soft penalty on R·S(p̂) the best kernel is that of the SVD. Hardening it by degrees follows that
# minimum to one of the true problem, and usually to a better one than a direct descent finds.
_HOMOTOPY = (1e-1, 1e-2, 1e-3, 1e-5, 0.0)
_DEPENDENT = (1.0, 1e-2, 1e-4, 1e-6, 1e-8, 1e-11, 1e-14, 1e-17)
_ACCURATE = 1e-8  # the relative doubt in a cost up to which it is used; the certificate allows ten times as much
_EXACT_ROWS = 2.0**20  # the weight of rows without free parameters in the first SVD
_STIFF = 1e10  # times the cost: larger curvatures are scaled down to this
_SHORTEST = 1e-6  # the least factor by which that shortens a direction
_CADZOW_ROUNDS = 30
_MOST_STARTS = 12
_SHORT = 25  # steps a descent. Longer ones are the sign of many minima, where two starts may agree by chance
_WORK = 1.5e7  # the default search's starts, times the size of one step's right-hand sides
_FREE_WORK = 4e4  # so much is spent even if the first starts agree


class Kernel:
    """The data projected onto R·S(p̂) = 0, where R is the first rows of a unitary frame. A `ModelTrial`."""

    def __init__(self, space: "Kernels", frame: Array, softness: float, stable: bool = False) -> None:
        self._space, self._frame, self._softness = space, frame, softness
        self._R, self.cost = frame[: space.equations.corank], math.inf
        self._basis: Array | None = None  # of the steps, if `expansion` has chosen one
        for self._stable in (True,) if stable or not space.equations.is_plain else (False, True):
            try:
                self._projection: Projection = space.equations.project(self._R, softness, self._stable)
            except np.linalg.LinAlgError:
                continue
            found = self._projection
            rounding = math.sqrt(max(found.cost, 0) * space.noise) + space.noise
            if found.doubt <= _ACCURATE * found.cost + rounding or (softness and self._stable):
                self.cost = found.cost
                break

    def fit(self) -> Fit:
        equations = self._space.equations
        return Fit(equations.values(self._projection.change), self._R * equations.balance)

    def _turn(self, step: Array) -> Array:
        """The change of R for a step: each of its rows takes some of each other row of the frame."""
        d, shares = len(self._R), self._basis @ step if self._basis is not None else step
        if np.iscomplexobj(self._R):
            shares = shares[: len(shares) // 2] + 1j * shares[len(shares) // 2 :]
        return shares.reshape(d, -1) @ self._frame[d:]

    def expansion(self) -> Expansion:
        # The cost is the saddle value of ‖v‖²_W + 2⟨y, R·S⟩ − softness·‖y‖², which is linear in R.
        equations, projection, softness = self._space.equations, self._projection, self._softness
        d, y = len(self._R), projection.multiplier
        Y, others = y.reshape(d, -1), -self._frame[d:]
        # In each direction, a and b are minus the derivatives of the conditions on v and on y.
        a = equations.pulls(others, Y.conj())
        b: Array = np.zeros((*Y.shape, d, len(others)), y.dtype)
        b[range(d), :, range(d)] = (others @ equations.matrix(projection.change)).T
        b = b.reshape(y.size, a.shape[1])
        # R is kept orthonormal, which shrinks it to second order.
        shrinking = np.kron(softness * Y @ adjoint(Y), np.eye(len(others))) if softness else 0
        if np.iscomplexobj(self._R):
            a, b = np.hstack([a, 1j * a]), np.hstack([b, 1j * b])
            shrinking = np.kron([[1, 1j], [-1j, 1]], shrinking) if softness else 0
        self._dv, self._dy = dv, dy = projection.solve(a.conj(), b)

        def gram(dv: Array) -> Array:
            return (adjoint(dv) @ (dv if equations.is_plain else equations.W @ dv)).real

        gradient, gauss_newton = -(y.conj() @ b).real, gram(dv)
        if softness:
            gauss_newton = gauss_newton + softness * (adjoint(dy) @ dy).real
        elif _STIFF * self.cost < (total := np.trace(gauss_newton)) < math.inf:
            # Rounding hides the small curvatures. Shorter directions along the large ones bring them out.
            curvatures, axes = np.linalg.eigh(gauss_newton)
            self._basis = basis = axes / np.sqrt(1 + abs(curvatures) / max(_STIFF * self.cost, _SHORTEST**2 * total))
            dv = dv @ basis
            gradient, gauss_newton = gradient @ basis, gram(dv)
        coupling = (a.T @ dv + shrinking / 2).real
        coupling = coupling if self._basis is None else self._basis.T @ coupling
        return Expansion(gradient, gauss_newton, gauss_newton - coupling - coupling.T, np.ones(len(gradient)))

    def bend(self, step: Array) -> Array:
        """Jᵀr″ after `expansion`: the residual's Jacobian times its second derivative along the step."""
        if self._softness:
            return np.zeros_like(step)
        equations, shares = self._space.equations, step if self._basis is None else self._basis @ step
        G = equations.jacobian(-2 * self._turn(step))
        second, _ = self._projection.solve(G.conj().T @ (self._dy @ shares), G @ (self._dv @ shares))
        product = ((equations.W @ second).conj() @ self._dv).real
        return product if self._basis is None else product @ self._basis

    def moved(self, step: Array) -> "Kernel":
        return Kernel(self._space, _frame(self._R + self._turn(step)), self._softness, self._stable)


def _frame(R: Array) -> Array:
    """A unitary matrix whose first rows span those of R."""
    by_size = np.argsort(-abs(R).max(axis=0))  # so that a small entry keeps its digits
    frame = np.empty((R.shape[1],) * 2, R.dtype)
    frame[:, by_size] = np.linalg.qr(R.T[by_size], mode="complete")[0].T
    return frame


class Kernels:
    """See `parametrisation.Parametrisation`."""

    def __init__(self, form: Structured) -> None:
        self._form, self.equations, self.noise = form, Equations.of(form), form.noise
        self.softnesses: Sequence[float] = (0.0,) if self.equations.may_be_independent else _DEPENDENT[2:]

    def at(self, model: Array, softness: float) -> Kernel:
        return Kernel(self, _frame(model / self.equations.balance), softness)

    def near(self, values: Array) -> list[Array]:
        return [self._least(self._form.wide(values))]

    def _least(self, S: Array) -> Array:
        """The kernel that leaves the least residual, counting what each row may change."""
        scale = self.equations.balance * np.where(self.equations.exact_rows, _EXACT_ROWS, 1)
        triangle: Any = np.linalg.qr((S * scale[:, None]).T, mode="r")
        return graded.svd(triangle).V[:, self._form.rank :].T * scale

    def starts(self, rng: np.random.Generator, found: Descents) -> Iterator[tuple[Array, Sequence[float]]]:
        form, equations = self._form, self.equations
        S = form.wide(form.data)
        whole = form.wide.linear @ (form.weights == 0) == 0
        whole = whole.reshape(S.shape).all(axis=0)
        first = self._least(S[:, whole] if whole.sum() >= 2 * len(S) else S)
        gradual: Sequence[float] = _HOMOTOPY
        if equations.may_be_independent:
            yield first, self.softnesses
            yield first, gradual
        if found.best is None:  # the equations are too many, or dependent although they are few enough
            gradual, self.softnesses = _DEPENDENT, _DEPENDENT[2:]
            yield first, gradual
        for values in deque(itertools.islice(iterates(form, form.data), _CADZOW_ROUNDS), 1):
            yield self.near(values)[0], self.softnesses
        for count in itertools.count():
            R = gaussian(rng, first.shape, first.dtype) * equations.balance
            yield R, gradual[2 + count % 2 * 2 :] if gradual is _HOMOTOPY else gradual[1:]

    def enough(self, found: Descents) -> Iterator[Enough]:
        size = self.equations.corank * max(self._form.rank, 1) * math.prod(self.equations.shape)
        most = min(_MOST_STARTS, max(2, _WORK // size))
        least = min(_MOST_STARTS, _FREE_WORK // size)
        yield Enough(starts=least, hits=2, mean_steps=_SHORT)
        yield Enough(starts=most, feasible=True)
        yield Enough(starts=most + 2)
