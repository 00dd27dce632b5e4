"""Variable projection: eliminate L, and run Levenberg–Marquardt on the row space."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.linalg

from lrmodel.core.rounding import ROUNDING
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.data.checks import one_of
from lrmodel.linalg.arrays import Array, adjoint, gaussian, inner
from lrmodel.linalg.definite import Solve
from lrmodel.linalg.lapack import basis, routine
from lrmodel.linalg.limits import TooLargeError
from lrmodel.linalg.marquardt import LEAST_DAMPING, Damping
from lrmodel.linalg.rowfit import RowSolution
from lrmodel.models.approximation.forms.balancing import balanced
from lrmodel.models.approximation.weighted.form import Weighted
from lrmodel.models.approximation.weighted.solvers import alternating
from lrmodel.models.approximation.weighted.solvers.elimination import Elimination, elimination
from lrmodel.models.approximation.weighted.solvers.search import Method, search
from lrmodel.models.approximation.weighted.solvers.sweeps import sweep

MOST_UNKNOWNS = 12_000  # of the dense Gauss–Newton matrix: 1 GiB, held twice
_AFFORDABLE = 0.08  # the effort of a step beyond which alternating projections are the default
_FIRST_DAMPING, _MOST_DAMPING = 1e-2, 1e6  # relative to the mean curvature
_NEAR = 1e-2  # the relative gain below which secant steps pay; earlier they lead to worse minima
_SECANT_STEPS = 10  # the most for one factorisation
_SPENT = 0.03  # they end once one adds less than this share to what the factorisation has gained
_CONDITION = 1e4  # of L, beyond which its directions are scaled to the same length
_FEWEST_SWEEPS, _MOST_SWEEPS = 30, 200  # limit the trial that shows whether sweeps alone converge
_PROBE_PRECISION = 1e-8  # the relative gain at which that trial has converged


def descend(problem: Elimination, V: Array, precision: float) -> Iterator[tuple[Array, RowSolution]]:
    """Iterates of falling cost, until a step gains less than a relative `precision`."""
    fitted = problem.fit(V, True)
    damping = Damping(_FIRST_DAMPING)
    yield V, fitted
    while fitted.L.any():
        pull = _pull(problem, V, fitted)
        system = _GaussNewton(problem, V, fitted, level=not problem.ridge)
        while True:
            solve = system.damped(damping.value)
            if solve is not None:
                step = solve(pull)
                promised = inner(pull, step)
                # A heavily damped step promises little wherever it is, so it says nothing about convergence.
                if promised <= 0.1 * precision * fitted.cost and damping.value <= _FIRST_DAMPING:
                    return
                trial = _Trial(problem, V, step)
                if trial.fitted.cost < fitted.cost:
                    break
            damping.reject()
            if damping.value > _MOST_DAMPING:
                return
        if trial.fitted.cost > (1 - _NEAR) * fitted.cost:
            trial = _secant_steps(trial, solve, pull, fitted.cost)
        gain = fitted.cost - trial.fitted.cost
        damping.accept(gain, promised)
        V, fitted = trial.V, trial.fitted
        yield V, fitted
        if gain <= precision * fitted.cost:
            return


def step(problem: Elimination, V: Array, damping: float) -> tuple[Array, RowSolution]:
    """One step with this damping, relative to the mean curvature. Its cost may be higher."""
    fitted = problem.fit(V, True)
    solve = _GaussNewton(problem, V, fitted, level=True).damped(max(damping, LEAST_DAMPING))
    if solve is None:
        return V, fitted
    move = solve(_pull(problem, V, fitted))
    V = basis(V + move.reshape(V.shape))
    return V, problem.fit(V)


class _GaussNewton:
    """The equations for a step from V. With `level`, they are set up for a well-conditioned multiple of L."""

    def __init__(self, problem: Elimination, V: Array, fitted: RowSolution, level: bool) -> None:
        self._T = _levelling(fitted.L) if level else None
        if self._T is not None:
            fitted = fitted._replace(L=fitted.L @ self._T)
        self._H, self._curvature = _hessian(problem, V, fitted)

    def damped(self, damping: float) -> Solve | None:
        """The map from a pull to its step, or None if the damped matrix is not positive definite."""
        solve = _factorised(self._H, damping * self._curvature)
        if solve is None or self._T is None:
            return solve
        return partial(_levelled, solve, self._T)


class _Trial:
    """The row space of base + step."""

    def __init__(self, problem: Elimination, base: Array, step: Array) -> None:
        self.problem, self.base, self.step = problem, base, step
        self._moved = base + step.reshape(base.shape)
        self.V = basis(self._moved)
        self.fitted = problem.fit(self.V, True)

    def pull(self) -> Array:
        """Half the cost's negative gradient in `step`."""
        inverse, _ = routine("trtri", self.V.dtype)(adjoint(self.V) @ self._moved)
        return (_pull(self.problem, self.V, self.fitted).reshape(self.V.shape) @ adjoint(inverse)).ravel()


def _pull(problem: Elimination, V: Array, fitted: RowSolution) -> Array:
    """Half the cost's negative gradient, without the part that leaves V's span as it is."""
    pull = problem.pattern.adjoint_times(fitted.residual, fitted.L).conj()
    return (pull - V @ (adjoint(V) @ pull)).ravel()


def _hessian(problem: Elimination, V: Array, fitted: RowSolution) -> tuple[Array, float]:
    """The Gauss–Newton matrix's lower triangle, made stiff against moves within V's span, and its mean diagonal."""
    (n, r), H = V.shape, problem.gauss_newton(fitted)
    if problem.ridge:
        H[np.arange(n), :, np.arange(n), :] += problem.ridge * (adjoint(fitted.L) @ fitted.L)
    curvature = float(H.reshape(n * r, n * r).trace().real) / (n * r)
    # Without a ridge such moves have no curvature at all. With one they seem to, and must be held back.
    span = (100 if problem.ridge else 1) * curvature * V @ adjoint(V)
    for a in range(r):
        H[:, a, :, a] += span
    return H.reshape(n * r, n * r), curvature


def _levelling(L: Array) -> Array | None:
    """T such that L T is well-conditioned, or None if L is.

    An offset in the data makes one direction of L huge. Damping by its curvature would freeze all the others.
    """
    factor, failed = routine("potrf", L.dtype)(adjoint(L) @ L)
    pivots = factor.diagonal().real.tolist()
    if not failed and min(pivots) * _CONDITION >= max(pivots):
        return None
    _, s, Vh = np.linalg.svd(L, full_matrices=False)
    return adjoint(Vh) / np.maximum(s, ROUNDING * s[0])


def _levelled(solve: Solve, T: Array, pull: Array) -> Array:
    """The step for a pull, where `solve` gives that of the problem with L T in place of L."""
    return (solve((pull.reshape(-1, len(T)) @ T.conj()).ravel()).reshape(-1, len(T)) @ T.T).ravel()


def _factorised(H: Array, damping: float) -> Solve | None:
    """b ↦ (H + damping·I)⁻¹b. LAPACK sees the transpose, which is the conjugate."""
    A = H.copy()
    A.flat[:: len(A) + 1] += damping
    factor, failed = routine("potrf", A.dtype)(A.T, overwrite_a=True, clean=False)
    triangular = partial(scipy.linalg.get_blas_funcs("trsv", [A]), factor)
    return None if failed else lambda b: triangular(triangular(b.conj(), trans=2)).conj()


def _secant_steps(trial: _Trial, solve: Solve, pull: Array, cost: float) -> _Trial:
    """Go on by BFGS from the factorised matrix.

    Gauss–Newton leaves out the residual's curvature, and so converges only linearly. These steps learn that
    curvature, and each costs a small part of a factorisation.
    """
    pairs, move = [], trial.step
    for _ in range(_SECANT_STEPS):
        previous, pull = pull, trial.pull()
        if (bend := inner(move, previous - pull)) > 0:
            pairs.append((move, previous - pull, bend))
        move, weights = pull, []
        for s, y, bend in reversed(pairs):
            weights.append(inner(s, move) / bend)
            move = move - weights[-1] * y
        move = solve(move)
        for (s, y, bend), weight in zip(pairs, reversed(weights), strict=True):
            move = move + (weight - inner(y, move) / bend) * s
        following = _Trial(trial.problem, trial.base, trial.step + move)
        if not following.fitted.cost < trial.fitted.cost:  # one shorter try costs less than a new factorisation
            move = move / 3
            following = _Trial(trial.problem, trial.base, trial.step + move)
        gain = trial.fitted.cost - following.fitted.cost
        if not gain > 0:
            break
        trial = following
        if gain < _SPENT * (cost - trial.fitted.cost):
            break
    return trial


def _effort(form: Weighted) -> float:
    """Roughly the seconds of a step, from the sizes alone. Work outside BLAS counts as many times its flops."""
    (m, n), r = form.shape, form.rank
    factorisation = 0.4 * (n * r) ** 3 + 100 * (n * r) ** 2
    assembly = len(form.pattern) * r * (0.25 * n * r + 600)
    flops = factorisation + assembly
    if form.coupling is not None:
        flops += alternating.coupling_flops(form) + 100 * m * n * r**2
    if form.dtype.kind == "c":
        flops *= 3
    return 3e-4 + flops / alternating.FLOPS_PER_SECOND  # the first term is the overhead of the calls


def _run(form: Weighted, request: Request) -> Candidates:
    one_of("options['form']", kind := request.options.get("form", "image"), ["image", "kernel"])
    method = Method(partial(elimination, kernel=kind == "kernel"), descend, _effort(form), patience=150)
    if kind == "image" and (sweeps := _sweeps_that_suffice(form, request)):
        method = method._replace(descend=partial(_after_sweeps, 2 * sweeps), effort=alternating.effort(form))
    return search(form, request, method)


def _sweeps_that_suffice(form: Weighted, request: Request) -> int:
    """As many sweeps as cost a few steps, if those take a random start to a minimum, as on plentiful data; else 0."""
    ratio = _effort(form) / alternating.effort(form)
    if form.coupling is not None or len(form.fixed) or ratio < 3:
        return 0
    most = int(np.clip(3 * ratio, _FEWEST_SWEEPS, _MOST_SWEEPS))
    form = balanced(form).form
    V = gaussian(np.random.default_rng(0), (form.shape[1], form.rank), form.dtype)
    sweeps = sweep(elimination(form, form.values, form.weights), basis(V), _PROBE_PRECISION)
    converged = all(count < most and request.seconds_left > 0 for count, _ in enumerate(sweeps))
    return most if converged else 0


def _after_sweeps(most: int, problem: Elimination, V: Array, precision: float) -> Iterator[tuple[Array, RowSolution]]:
    """Sweeps, and `descend` if so many have not converged."""
    for count, iterate in enumerate(sweep(problem, V, precision)):
        yield iterate
        if count == most:
            yield from descend(problem, iterate[0], precision)
            return


def _admit(form: Weighted, request: Request) -> None:
    if (unknowns := form.shape[1] * form.rank) > MOST_UNKNOWNS:
        raise TooLargeError(
            f"variable projection would factorise a dense matrix of order {unknowns:,}, and its limit is "
            f'{MOST_UNKNOWNS:,}; use method="alternating"'
        )


SMALL = Solver("varpro", _run, lambda form: _effort(form) <= _AFFORDABLE, 100_000, ("form",), _admit)
LARGE = replace(SMALL, serves=lambda form: not SMALL.serves(form), quick=lambda form: False)
