"""The heuristic for rank limits: ADMM with a truncated decomposition, from several starts."""

import math
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.restarts import Enough, Starts
from lrmodel.core.tolerance import relative_gap
from lrmodel.general.form.blocks import Soft
from lrmodel.general.form.program import Program
from lrmodel.general.form.rank import Rank
from lrmodel.general.form.spectral import Spectral
from lrmodel.general.solvers import duals, factored
from lrmodel.general.solvers.convex import ConvexRun
from lrmodel.general.solvers.reporter import Reporter
from lrmodel.general.solvers.splitting import Splitting
from lrmodel.linalg.arrays import Array, adjoint, gaussian
from lrmodel.linalg.layouts import Eigen

_WINDOW = 20  # steps between looks at the progress
_STEPS = 2000
_GROWTH = 1.5
_EASED_STEPS = 300
_EASED_PENALTY = 0.3  # of the usual one, so that the data count for more than the last iterate
_MOST_STALLS = 8
_SETTLED = 1e-3  # the error from which the iteration is smooth enough to extrapolate
_SAME = 1e-5  # values this close are one local optimum
_CONFIRMATIONS = 3
_SMALL = 5000  # rows up to which restarts are cheap


def search(
    form: Program, relaxed: Splitting, start: tuple[Array, Array] | None, reporter: Reporter
) -> Generator[Candidate, float, float]:
    """Descend from `start`, from the relaxation's solution, from an eased copy, and from random points near it.

    Unless the user has set their number, the restarts end once the best value has been met often enough,
    and go on for longer while no point is feasible. Returns that value.
    """
    request = reporter.request
    sane = math.isfinite(relaxed.error) and relaxed.error < 0.1 and np.abs(relaxed.x).max() < 1e6
    x, y = (relaxed.x, relaxed.y) if sane else (np.zeros_like(form.c), np.zeros_like(form.b))
    rows = form.A @ x + form.b
    rho = max(form.q.max(), np.linalg.norm(y) / max(float(np.linalg.norm(rows)), 1)) or 1.0
    for part, block in form.parts:
        if isinstance(block, Spectral) and rows[part].any():  # begin where its step keeps only what is large
            rho = min(rho, 0.3 * block.value(rows[part]) / float(rows[part] @ rows[part])) or rho
    starts = [start, (x, y)] if start else [(x, y)]
    has_gaps = form.q.any() and not all(block.mu for _, _, block in form.ranks())
    planned = len(starts) + int(has_gaps)
    usual = planned + (10 if len(form.b) <= _SMALL else 1)
    enough = [Enough(hits=_CONFIRMATIONS), Enough(starts=usual, feasible=True), Enough(starts=3 * usual)]
    found = Starts(_SAME)
    while not found.suffice(enough, request.restarts, planned):
        attempt = len(found)
        run = Splitting(form, relaxed.equations)
        run.rho = run.rho * rho
        if attempt < planned:
            first = starts[attempt] if attempt < len(starts) else (yield from _eased(run, x, reporter))
            z = form.A @ first[0] + form.b
            run.start(*first, z)
        else:
            z = _random(form, rows, attempt, request.rng)
            run.start(x, np.zeros_like(y), z)
        value = math.inf
        if factored.applies(form):
            run.start(*(yield from factored.descend(form, z, reporter)))
            value = form.objective(run.x)
        reached = yield from _descend(run, found.least, reporter)
        found.record(min(value, reached))
    return found.least


def _random(form: Program, rows: Array, attempt: int, rng: np.random.Generator) -> Array:
    """The relaxation's rows, with each limited matrix replaced by a random one of its rank.

    For Z ⪰ 0 this is Goemans and Williamson's rounding: Gaussian columns whose covariance is Z.
    """
    rows, noise = rows.copy(), 0.1 * 2 ** (attempt % 6)
    for part, block in form.parts:
        if isinstance(block, Spectral):
            rows[part] += noise * np.sqrt(np.mean(rows[part] ** 2)) * rng.standard_normal(len(rows[part]))
    for _, part, block in form.ranks():
        Z = block.layout.unpack(rows[part])
        size = np.linalg.norm(Z) or math.sqrt(Z.size)
        if isinstance(block.layout, Eigen):
            values, V = np.linalg.eigh(Z)
            values = np.maximum(values, 0) + 0.01 * noise**4 * size / len(Z)
            G = (V * np.sqrt(values)) @ gaussian(rng, (len(Z), block.limit), Z.dtype)
            rows[part] = block.layout.pack(G @ adjoint(G) * (values.sum() / np.linalg.norm(G) ** 2))
        else:
            L, R = (gaussian(rng, (length, block.limit), Z.dtype) for length in Z.shape)
            rows[part] = block.layout.pack(Z + L @ R.T * (noise * size / np.linalg.norm(L @ R.T)))
    return rows


class _Shrunk(Rank):
    """A rank limit that also takes the first value it drops off those it keeps, as a nuclear norm would."""

    def prox(self, v: Array, rho: float, margin: float) -> Array:
        return self.layout.change(v, lambda s: np.maximum(s - s[self.limit :].max(initial=0), 0))


def _eased(like: Splitting, x: Array, reporter: Reporter) -> Generator[Candidate, float, tuple[Array, Array]]:
    """A start for a fit with gaps, where plain truncation holds on to whatever the gaps were first filled with."""
    form = like.form.with_blocks(lambda b: _Shrunk(b.layout, b.limit) if isinstance(b, Rank) and not b.mu else b)
    run = Splitting(form, like.equations)
    run.rho, run.relaxation, run.accelerated = _EASED_PENALTY * like.rho, 1.0, False
    run.start(x, np.zeros_like(form.b))
    for _ in range(_EASED_STEPS // _WINDOW):
        if (yield from _window(run, _SAME, reporter)) <= _SAME:
            break
    return run.x, run.y


def _window(run: Splitting, target: float, reporter: Reporter) -> Generator[Candidate, float, float]:
    """Take a few steps, or fewer if the error falls to `target`; return the least error."""
    least = math.inf
    for _ in range(_WINDOW):
        run.step()
        least = min(least, run.error)
        if reporter.tick():
            yield reporter.progress(run.x)
        if not target < run.error < math.inf:
            break
    return least


def _descend(run: Splitting, best: float, reporter: Reporter) -> Generator[Candidate, float, float]:
    """One start. The penalty grows whenever progress stalls, which drives the iterates to feasibility."""
    form, tol = run.form, reporter.request.tol
    run.relaxation, run.accelerated = 1.0, False
    last = math.inf  # the least error of the window before
    target = 1e-3 * tol
    first_rho, stalls = run.rho.max(), 0
    for _ in range(_STEPS // _WINDOW):
        least = yield from _window(run, target, reporter)
        if not np.abs(run.x).max() < 1e12:
            return math.inf
        if run.error <= target:
            point, value = reporter.feasible(run.x, run.y)
            if value < math.inf:
                # The multipliers of a local optimum are often the best dual point there is.
                dual = duals.repaired(form.relaxed, run.equations, run.x, run.y, np.zeros(len(form.parts)))
                yield reporter.candidate(point, dual, final=True)
                if run.rho.max() < 100 * first_rho or not form.boundable:
                    return value
                polished = yield from _polish(run, reporter)
                return min(value, polished)
            target = 0.2 * run.error
            if target < 1e-16:
                break
        elif run.error <= 0.1 * _SAME and best < math.inf and relative_gap(form.objective(run.x), best) > -_SAME:
            return max(form.objective(run.x), best)  # no better than what is known, so its last digits do not matter
        elif least > 0.7 * last and run.rho.max() < 1e6 * first_rho:
            run.set_penalties(_GROWTH * run.rho)
        stalls = stalls + 1 if least > 0.98 * last else 0
        if stalls == _MOST_STALLS:
            break
        if (run.error < _SETTLED) != run.accelerated:
            run.accelerated = not run.accelerated
            run.forget()
        last = least
    return (yield from _polish(run, reporter))


@dataclass(frozen=True, eq=False)
class _Within(Soft):
    """A rank limit with the singular vectors of the shorter side held fixed, which makes it convex."""

    block: Rank
    basis: Array

    @classmethod
    def at(cls, block: Rank, z: Array) -> "_Within":
        Z = block.layout.unpack(z)
        tall = Z if len(Z) >= Z.shape[1] else Z.T
        _, _, Vh = np.linalg.svd(tall, full_matrices=False)
        return cls(block, adjoint(Vh[: block.limit]))

    def prox(self, v: Array, rho: float, margin: float) -> Array:
        layout, V = self.block.layout, self.basis
        Z = layout.unpack(v) * (rho / (rho + self.block.mu))
        if isinstance(layout, Eigen):
            values, W = np.linalg.eigh(adjoint(V) @ Z @ V)
            return layout.pack((V @ W * np.maximum(values, 0)) @ adjoint(V @ W))
        return layout.pack(Z @ V @ adjoint(V) if len(Z) >= Z.shape[1] else (Z.T @ V @ adjoint(V)).T)


def _polish(run: Splitting, reporter: Reporter) -> Generator[Candidate, float, float]:
    """The best point with the present singular spaces.

    Under a large penalty the iterates become feasible before they have minimised the objective, so this can gain.
    """
    form, tol = run.form, reporter.request.tol
    z = form.A @ run.x + form.b
    fixed = {id(block): _Within.at(block, z[rows]) for _, rows, block in form.ranks()}
    convex = ConvexRun(form.with_blocks(lambda block: fixed.get(id(block), block)), 0, run.equations)
    convex.start(run.x, np.zeros_like(form.b))
    yield from convex.iterate(1e-5 * tol, _STEPS // 4, reporter, private=True)
    point, value = reporter.feasible(convex.x, convex.y)
    yield reporter.candidate(point, final=True)
    return value
