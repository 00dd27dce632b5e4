"""Run a local method from one start after another, until there is good reason to stop."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.restarts import RIVAL, Enough, Starts
from lrmodel.core.rounding import SINGLE_PRECISION
from lrmodel.core.solver import Candidates, Request
from lrmodel.core.tolerance import relative_gap
from lrmodel.linalg.arrays import EPS, Array, gaussian, inner
from lrmodel.linalg.implicit import Implicit, approach
from lrmodel.linalg.lapack import basis
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import filled
from lrmodel.linalg.rowfit import RowFit, RowSolution
from lrmodel.models.approximation.forms.balancing import balanced, levelled
from lrmodel.models.approximation.forms.fit import SearchedPoint
from lrmodel.models.approximation.weighted.form import Weighted
from lrmodel.models.approximation.weighted.minorant import Multiplier, minorants
from lrmodel.models.approximation.weighted.solvers.ascent import ascended, multiplier
from lrmodel.models.approximation.weighted.solvers.elimination import Elimination
from lrmodel.models.approximation.weighted.solvers.refinement import exact_fit, refined
from lrmodel.models.approximation.weighted.solvers.sweeps import sweep

_PRECISION = 1e-4  # of `tol`: the relative gain at which a descent ends
_LEAST_STEPS = 30  # of a descent, before its pace is judged against the best value
_WARM_RIDGE, _WARM_SWEEPS = 0.05, 15  # the ridge is relative to the mean weight, with gaps as 0
_STIFF = 1e8  # times the median: heavier weights make narrow valleys, so a descent first takes them at this
_EASINGS = (1.0, 1e4, _STIFF)  # likewise, in turn, where rescaling huge rows or columns has made weights heavy
_PENALTIES = (1e1, 1e3, 1e5, *[1e7] * 5)  # on fixed entries, in turn, relative to the heaviest other weight
_MET = 1e-13  # the relative miss of fixed entries at which their multipliers are accurate enough
_LAST_PENALTIES = (1e12, 1e16)  # make a tiny miss show in the cost, but leave no digits in its multiplier


class Method(NamedTuple):
    """A local method.

    Attributes
    ----------
    eliminate
        Sets up a form, with the given values and weights.
    effort
        The nominal seconds of a step. Decisions rest on it and not on the clock, so that runs repeat.
    patience
        The steps after which a descent that has slowed to a crawl is ended.
    """

    eliminate: Callable[[Weighted, Array, Array], Elimination]
    descend: Callable[[Elimination, Array, float], Iterator[tuple[Array, RowSolution]]]
    effort: float
    patience: int


def _enough(effort: float) -> list[Enough]:
    """The reasons to stop, for steps of so many nominal seconds.

    24 starts miss a minimum that draws a fifth of them in 0.5% of searches. Five that agree will do instead, if
    they took many steps and no close rival was seen. As effort mounts, less is asked.
    """
    second = 1 / effort  # in steps
    return [
        Enough(starts=24, hits=3),
        Enough(hits=5, steps=200, unrivalled=True),
        Enough(hits=4, steps=second),
        Enough(hits=2, steps=6 * second),
        Enough(steps=15 * second),
        Enough(starts=60),
    ]


def search(form: Weighted, request: Request, method: Method) -> Candidates:
    """Yield each improvement, with a multiplier wherever a descent ends at one."""
    splittings, state = minorants(form), _Search(form, request, method)
    blind = Multiplier(np.zeros_like(form.values), None)
    starts = state.starts
    V = state.first(splittings[0].M if splittings else None)
    while True:
        before = state.value
        # Every other start is warmed. A start that the user gave is not, so then the second is the first to be.
        is_warmed = len(starts) % 2 == bool(request.start)
        if is_warmed and not form.complete and not starts.has_rival:
            V = state.warmed(V)
        pull = yield from state.descend(V)
        count = len(starts)
        if state.exact:
            yield state.candidate(blind, final=True)
        if count == 1:
            yield state.candidate(blind)
        # A start that is already the best is never improved on, but its multiplier is still needed.
        first = state.pull is None and relative_gap(starts.values[-1], state.value) <= request.tol
        if pull is not None and (state.value < before or first):
            state.pull = pull
            for minorant in splittings:
                yield state.candidate(*multiplier(form, minorant, state.best, pull, request.rng))
        # Ever more rarely, as at 1 to 6, 8, 9, 10, 12 and 16: the driver takes many equal candidates for a stall.
        elif state.due or count.bit_count() <= 2:
            yield state.candidate()
        if starts.suffice(_enough(method.effort), request.restarts):
            break
        V = gaussian(request.rng, (form.shape[1], form.rank), form.dtype)
    yield state.candidate()
    for minorant in splittings if state.pull is not None else ():
        if dual := ascended(form, minorant, state.best, state.pull, request):
            yield state.candidate(dual)
    return True


@dataclass(eq=False)
class _Search:
    """The best point so far. Descents run on the balanced form, and every row space V is in its units."""

    form: Weighted
    request: Request
    method: Method

    def __post_init__(self) -> None:
        form, start = self.form, self.request.start
        usable = start is not None and start.rank <= form.rank
        self.best = start if usable else LowRank.zero(form.shape, form.dtype)
        self.value = form.value(self.best)
        self.pull: Array = None  # type: ignore[assignment]
        self.starts = Starts(self.request.tol)
        self._reported = 0  # the steps that the driver has been told of
        self.exact = False
        self._nearly_exact = SINGLE_PRECISION**2 * abs(inner(form.values, form.weigh(form.values)))
        even = balanced(form)
        soft = even.form.weights[np.isfinite(form.weights)]
        self._usual = float(np.median(soft)) if len(soft) else 1.0
        self._units = even.then(levelled(even.form))
        self._rows, self._columns = self._units.rows, self._units.columns
        self._balanced = form = self._units.form
        self._easings = (_STIFF,) if form is even.form else _EASINGS
        self._rounding = (4 * EPS) ** 2 * inner(form.values, np.minimum(form.weights, self._usual) * form.values)
        self._problem = None if len(form.fixed) else self.method.eliminate(form, form.values, form.weights)

    def first(self, M: Array | None) -> Array:
        """The given start's row space, or else that of the rescaled data, which is the answer for separable weights."""
        form, request = self.form, self.request
        if request.start is not None:
            return filled(request.start.V.conj(), form.rank, request.rng) * self._columns[:, None]
        if form.complete and M is not None:
            root = np.sqrt(M).reshape(form.shape)
            A = Implicit.of(root * form.values.reshape(form.shape))
            columns = root[0] / self._columns
        else:
            light = np.sqrt(np.minimum(self._balanced.weights / self._usual, 1))
            A = Implicit.on(form.pattern, light * self._balanced.values)
            columns = np.ones(form.shape[1])
        *_, V = islice(approach(A, form.rank, request.rng), 8 if form.complete else 1)
        return V[:, : form.rank].conj() / columns[:, None]

    @property
    def due(self) -> bool:
        """Whether the driver must be told that a limit is reached."""
        return self.starts.steps >= self.request.max_iterations or self.request.seconds_left <= 0

    def candidate(self, dual: Multiplier | None = None, hint: Array | None = None, final: bool = False) -> Candidate:
        steps = self.starts.steps - self._reported
        self._reported = self.starts.steps
        point = SearchedPoint(self.best.U, self.best.s, self.best.V, tuple(self.starts.values))
        return Candidate(point, dual, dual is not None, steps, hint, final)

    def warmed(self, V: Array) -> Array:
        """V after a few sweeps with a ridge, which keeps it out of the valleys where unseen entries run away.

        It also draws all starts the same way, so only every other one gets it, and none once minima compete.
        """
        if self._ridged.ridge > 2 * self.form.ridge:
            for iterate in islice(sweep(self._ridged, basis(V), 1e-3), _WARM_SWEEPS):
                V = iterate[0]
                if self.due:
                    break
        return V

    @cached_property
    def _ridged(self) -> RowFit:
        form = self._balanced
        weights = np.minimum(form.weights, min(form.soft_weights.max() or 1, 100 * self._usual))
        ridge = form.ridge + _WARM_RIDGE * weights.sum() / math.prod(form.shape)
        return RowFit(form.pattern, form.values, weights, ridge)

    def descend(self, V: Array) -> Generator[Candidate, float, Array | None]:
        """Follow one start to its end, and return the weighted residual there if that is feasible.

        Fixed entries get a growing finite weight, and a target that the method of multipliers moves.
        """
        form, V = self._balanced, basis(V)
        if self._problem is not None:
            for easing in self._easings if form.coupling is None else ():
                if form.weights.max() > easing * self._usual:
                    eased = np.minimum(form.weights, easing * self._usual)
                    V, _ = yield from self._follow(self.method.eliminate(form, form.values, eased), V)
            V, fitted = yield from self._follow(self._problem, V)
            residual = fitted.residual
        else:
            fixed = form.fixed
            values = form.values.copy()
            weights = form.weights.copy()
            residual = np.zeros_like(values)
            for penalty in _PENALTIES + _LAST_PENALTIES:
                weights[fixed] = weight = penalty * (form.soft_weights.max() + form.ridge or 1.0)
                values[fixed] = form.values[fixed] + residual[fixed] / weight
                V, fitted = yield from self._follow(self.method.eliminate(form, values, weights), V)
                residual = fitted.residual if penalty in _PENALTIES else residual
                if self.form.fits(self._units.point(fitted.L, V), _MET, fixed):
                    break
        beaten = self._problem is not None and fitted.cost > max(self.value, self._nearly_exact)
        value = fitted.cost if beaten else self._conclude(self._units.point(fitted.L, V))
        self.starts.record(value, known=self.value)
        pull = residual * self._rows[form.pattern.rows] * self._columns[form.pattern.cols]
        return pull if value < math.inf else None

    def _follow(self, problem: Elimination, V: Array) -> Generator[Candidate, float, tuple[Array, RowSolution]]:
        costs, tol = [], self.request.tol
        for count, (V, fitted) in enumerate(self.method.descend(problem, V, _PRECISION * tol), 1):  # noqa: B020
            self.starts.steps += 1
            costs.append(fitted.cost)
            leads = fitted.cost < (1 - tol) * self.value and self._problem is not None
            # A candidate costs an evaluation, so a long descent offers one only each time it has grown by an eighth.
            has_grown = self.starts.steps - self._reported > count // 8
            if self.due or (leads and has_grown):
                if self._problem is not None:
                    self._offer(self._units.point(fitted.L, V))
                yield self.candidate()
            if fitted.cost <= self._rounding or self._is_too_slow(costs):
                break
        return V, fitted

    def _is_too_slow(self, costs: list[float]) -> bool:
        """Whether a descent with these costs so far will not come near the best value, or has slowed to a crawl."""
        count, cost = len(costs), costs[-1]
        pace = costs[count // 2 - 1] - cost  # the gain over the later half of the descent
        comparable = self._problem is not None  # with fixed entries, the cost is that of a penalised problem
        if comparable and count > _LEAST_STEPS and cost - 4 * pace > (1 + RIVAL) * self.value:
            return True
        # The gain that is asked for grows steeply once the method's patience is used up, so every descent ends.
        overtime = count / self.method.patience
        return overtime > 1 and pace < overtime**8 * self.request.tol * cost

    def _conclude(self, X: LowRank) -> float:
        """Offer the end of a descent, with the errors that should be 0 polished to rounding; return its value."""
        form = self.form
        if len(form.fixed):
            X = refined(form, X, np.isinf(form.weights))
        if not form.ridge and (exact := exact_fit(form, X)):
            self.best, self.value, self.exact = exact, form.value(exact), True
            return self.value
        return self._offer(X)

    def _offer(self, X: LowRank) -> float:
        """Keep a point if it is the best; return its value."""
        if (value := self.form.value(X)) <= self.value:
            self.best, self.value = X, value
        return value
