"""Iteratively reweighted least squares, from sampled rows of the data (Chierichetti et al., 2017)."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.restarts import Enough, Starts
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.linalg.arrays import Array, dense, gaussian
from lrmodel.linalg.grouping import Grouping
from lrmodel.linalg.implicit import Implicit, approach
from lrmodel.linalg.lapack import basis
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import filled
from lrmodel.linalg.rowfit import RowFit
from lrmodel.models.approximation.entrywise.form import Entrywise
from lrmodel.models.approximation.entrywise.solvers.smoothing import Smooth, stages
from lrmodel.models.approximation.forms.balancing import balanced, levelled
from lrmodel.models.approximation.forms.fit import Rescaled, SearchedPoint
from lrmodel.models.approximation.weighted.solvers import varpro
from lrmodel.models.approximation.weighted.solvers.refinement import exact_fit
from lrmodel.models.approximation.weighted.solvers.sweeps import sweep

_SAMPLES = 5  # drawn for each start, which takes the best
_STEPS = 30  # for each stand-in
_MOST_STARTS, _HITS = 8, 3  # the search ends after so many starts, or once so many have reached the best value
_WORK = 1e8  # entries × steps × rank after which no further start is made: a few seconds
_OFFSET = 1e2  # an entry this many times its size without offsets is mostly offset
_JOINT_WORK = 3e7  # of a step of variable projection, up to which it is preferred to a sweep


def _run(form: Entrywise, request: Request) -> Candidates:
    start = request.start
    best = start if start is not None and start.rank <= form.rank else LowRank.zero(form.shape, form.dtype)
    value = form.objective(form.residual(best))
    starts = Starts(request.tol)
    minima = starts.values
    steps = 0  # since the last candidate
    polished = False  # whether an exact fit has been sought near the best point
    apart, units = Grouping.apart(form.pattern), balanced(form)
    even = units.form  # descents run on this
    visited: dict[Smooth, list[tuple[Array, Array, int]]] = defaultdict(list)
    yield Candidate(best, True, steps=0)
    has_huge_lines = levelled(even).form is not even
    has_offset = form.typical > _OFFSET * np.median(form.offset_free_sizes)
    if (has_huge_lines or has_offset) and (fit := exact_fit(form, _even_least_squares(form, apart, request))):
        yield Candidate(fit, None, False, final=True)
    for number in count():
        descent = _Descent(even, apart, _start(units, apart, request, number))
        least = np.inf
        joined = None  # the earlier start whose path this one has met
        for smooth in stages(even, float(np.quantile(abs(descent.e), 0.75)), request.tol):
            for last in descent.minimise(smooth):
                steps += 1
                starts.steps += 1
                due = starts.steps >= request.max_iterations or request.seconds_left <= 0
                if (due or last) and (reached := even.objective(descent.e)) < least:
                    least = reached
                    X = units.point(descent.L, descent.V) if reached < value else best
                    if (exact := form.objective(form.residual(X))) < value:
                        best, value = X, exact
                        due, polished = True, False
                if due:
                    yield Candidate(SearchedPoint(best.U, best.s, best.V, tuple(minima)), None, False, steps)
                    steps = 0
            if not polished and (fit := exact_fit(form, best)):
                best, value = fit, form.objective(form.residual(fit))
                yield Candidate(SearchedPoint(best.U, best.s, best.V, (*minima, value)), None, False, steps, final=True)
                steps = 0
            polished = True
            # From where an earlier start has been, this one would only follow it.
            met = (k for L, V, k in visited[smooth] if smooth.blurs(descent.e, _error(even, L, V)))
            if (joined := next(met, None)) is not None:
                break
            visited[smooth].append((descent.L, descent.V, number))
        if joined is not None:
            least = min(least, minima[joined])
        starts.record(max(least, value), known=value)
        if starts.suffice(_enough(form), request.restarts):
            yield Candidate(SearchedPoint(best.U, best.s, best.V, tuple(minima)), None, False, steps)
            return True
    return False


def _enough(form: Entrywise) -> list[Enough]:
    affordable = _WORK / max(len(form.pattern) * form.rank, 1)
    return [Enough(hits=_HITS), Enough(starts=_MOST_STARTS), Enough(starts=2, steps=affordable)]


def _start(units: Rescaled[Entrywise], apart: Grouping, request: Request, number: int) -> Array:
    """A row space: the given one or sampled rows; the second time, that of the data with outliers clipped."""
    form = units.form
    r, b, rng = form.rank, form.values, request.rng
    if number == 0 and request.start is not None:
        return basis(filled(request.start.V.conj(), r, rng) * units.columns[:, None])
    if number == 1:
        light = np.minimum(form.weights / np.median(form.weights), 1) ** (1 / (form.degree or 1))
        clipped = light * b if form.p > 2 else b / np.maximum(abs(b) / (3 * form.typical), 1)
        *_, V = islice(approach(Implicit.on(form.pattern, clipped), r, rng), 2)
        return V[:, :r].conj()
    data = form.pattern.dense(b) if form.pattern.small else form.pattern.sparse(b)
    # A trace of noise gives full rank to a sample that has gaps or repeats.
    noise = 1e-9 * form.typical * gaussian(rng, (form.shape[1], r), form.dtype)
    samples = (dense(data[rng.choice(form.shape[0], r, replace=False)]).T + noise for _ in range(_SAMPLES))
    return min(map(basis, samples), key=lambda V: form.objective(_Descent(form, apart, V).e))


def _even_least_squares(form: Entrywise, apart: Grouping, request: Request) -> LowRank:
    """The fit of rows and columns rescaled to one size. It finds an exact fit that huge lines or an offset hide."""
    units = form.rescaled(*(1 / sizes for sizes in form.line_sizes))
    problem = RowFit(form.pattern, units.form.values, np.ones(len(form.pattern)), apart=apart)
    *_, V = islice(approach(Implicit.on(form.pattern, units.form.values), form.rank, request.rng), 2)
    descend = varpro.descend if _is_small(form) else sweep
    for V, fitted in islice(descend(problem, V[:, : form.rank].conj(), request.tol), 10 * _STEPS):  # noqa: B020
        X = units.point(fitted.L, V)
        if request.seconds_left <= 0:
            break
    return X


def _is_small(form: Entrywise) -> bool:
    """Whether a step of variable projection is affordable."""
    n, r = form.shape[1], form.rank
    return (len(form.pattern) + n * n * r) * n * r * r <= _JOINT_WORK


def _error(form: Entrywise, L: Array, V: Array) -> Array:
    return form.values - form.pattern.sample(L, V.conj())


class _Descent:
    """The factors L and V of one start, and their error e. At first L is roughly the best for V."""

    def __init__(self, form: Entrywise, apart: Grouping, V: Array) -> None:
        p = min(max(form.p, 1), 2)
        self._form, self._apart = form, apart
        self.V, self.e = V, form.values
        self._joint = _is_small(form)
        self._caution = 1.0  # see `Smooth.model` for this and the next
        self._sign: Array | None = None
        smooth = Smooth(p, 0.1 * form.typical, 0, form.weights ** (p / (form.degree or 1)))
        for _ in range(3 if form.p < 2 else 1):  # reweighting takes the outliers out of the first fit
            self.L = RowFit(form.pattern, form.values, smooth.model(self.e, 1e6)[0], apart=apart).fit(V).L
            self.e = _error(form, self.L, V)

    def minimise(self, smooth: Smooth) -> Iterator[bool]:
        """Steps that each improve a weighted least-squares model of the stand-in. Yields whether it was the last."""
        form, value = self._form, smooth(self.e)
        # At a high power sweeps gain little each, and would take most of the solve's time.
        most = _STEPS if smooth.p <= 64 or self._joint else _STEPS // 3
        for left in reversed(range(most)):
            h, move = smooth.model(self.e, self._caution, self._sign)
            problem = RowFit(form.pattern, form.values - self.e + move, h, apart=self._apart)
            if self._joint:
                V, fitted = varpro.step(problem, self.V, self._caution * smooth.precision)
            else:
                *_, (V, fitted) = islice(sweep(problem, self.V, 0.0), 2)
            e = _error(form, fitted.L, V)
            reached = smooth(e)
            gain = value - reached
            self._sign = smooth.predicted_sign(self.e, e, self._sign)
            if gain >= 0:
                self.L, self.V, self.e, value = fitted.L, V, e, reached
                self._caution = max(self._caution / 3, 1e-7)
            else:
                self._caution = min(max(8 * self._caution, 1e-4), 1e3)
            last = abs(gain) <= smooth.precision or not left
            yield last
            if last:
                return


SOLVER = Solver("alternating", _run, lambda form: True, max_iterations=100_000)
