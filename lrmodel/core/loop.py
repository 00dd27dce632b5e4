"""The loop that every method runs in. Solvers propose, certificates decide."""

import math
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lrmodel.core.certificate import Lower, Upper
from lrmodel.core.families import certificate_for
from lrmodel.core.form import Candidate, Form
from lrmodel.core.rounding import Enclosure
from lrmodel.core.settings import Settings
from lrmodel.core.solver import Request, Solver
from lrmodel.core.status import Ending, Status
from lrmodel.core.tolerance import FEASIBILITY, Tolerance, relative_gap
from lrmodel.linalg.limits import OutOfTime, until
from lrmodel.linalg.threads import serial_blas

_PROGRESS = 1e-11  # the least relative gain that counts
_POLISHED = 1e-5  # of `tol`
_ROUGH = 1e-5  # whoever asks for less accuracy than this wants speed
_MOST_POLISHING = 300
_PATIENCE = 1000  # candidates without progress, beyond as many as made progress, that count as a stall


class Record(NamedTuple):
    """Seconds since the start, an iterate's value, and the best bound so far."""

    time: float
    value: float
    bound: float


@dataclass(frozen=True, eq=False)
class Outcome:
    """The state of a solve, in the form's units.

    `enclosure` is that of the value. It is found only where rounding can matter to the verdict.
    """

    form: Form
    method: str
    tolerance: Tolerance
    upper: Upper
    lower: Lower
    iterations: int = 0
    seconds: float = 0.0
    history: tuple[Record, ...] = ()
    ending: Ending = Ending.RUNNING
    enclosure: Enclosure | None = None

    @property
    def tol(self) -> float:
        """The relative gap that counts as closed."""
        return self.tolerance.tol

    @property
    def bound(self) -> float:
        """The lower bound, pulled back to the value where it passes that only by rounding."""
        value, bound = self.upper.value, self.lower.bound
        return bound if self.tolerance.undercuts(value, bound, self.enclosure) else min(value, bound)

    @property
    def gap(self) -> float:
        """The relative gap."""
        return self.tolerance.gap(self.upper.value, self.bound, self.enclosure)

    @property
    def decided_by(self) -> str | None:
        """What closes the gap: "tol", "atol", "rounding", or nothing."""
        if not self.closed:
            return None
        if self.tolerance.gap(self.lower.bound, self.upper.value) > self.tol:  # the value is too low, by its rounding
            return "rounding"
        return self.tolerance.decided_by(self.upper.value, self.bound, self.enclosure)

    def ties(self, value: float) -> bool:
        """Whether another point's value is as good as the best one, as far as the tolerance can tell."""
        within_rounding = self.enclosure is not None and value <= self.enclosure.high
        return within_rounding or self.tolerance.gap(value, self.upper.value) <= self.tol

    def enclosed(self) -> "Outcome":
        """The same state with its `enclosure`. A point whose value is below the bound beyond that is not feasible."""
        if self.enclosure is not None or not math.isfinite(self.upper.value) or self.lower.bound == -math.inf:
            return self
        enclosure = certificate_for(self.form).enclosure(self.form, self.upper, self.lower)
        if self.tolerance.undercuts(self.upper.value, self.lower.bound, enclosure):
            return replace(self, upper=replace(self.upper, value=math.inf))
        return replace(self, enclosure=enclosure)

    @property
    def closed(self) -> bool:
        """Whether the point is feasible and within `tol` of the optimum."""
        return math.isfinite(self.upper.value) and 0 <= self.gap <= self.tol

    @property
    def status(self) -> Status:
        """The verdict. It follows from the certificates, whatever ended the loop."""
        if self.upper.value == -math.inf:
            return Status.UNBOUNDED
        if self.upper.value == math.inf and self.lower.bound == math.inf:
            return Status.INFEASIBLE
        if self.closed:
            return Status.OPTIMAL
        if self.ending is not Ending.CONVERGED:
            return Status.STOPPED
        return Status.FEASIBLE if math.isfinite(self.upper.value) else Status.NOT_FOUND


def drive(
    form: Form, settings: Settings, start: Any = None, observe: Callable[[Outcome], None] | None = None
) -> Outcome:
    """Solve `form`. `observe` sees each iterate, with the best bound so far."""
    solver, request = settings.choose(form, start)
    with nullcontext() if solver.parallel_blas(form) else serial_blas():
        run = _Run(form, solver, request, settings, observe)
        try:
            with until(settings.deadline):
                ending = run.iterate()
        except OutOfTime:
            ending = Ending.TIME
        except KeyboardInterrupt:
            ending = Ending.INTERRUPTED
        return run.finish(ending)


class _Run:
    def __init__(
        self,
        form: Form,
        solver: Solver,
        request: Request,
        settings: Settings,
        observe: Callable[[Outcome], None] | None,
    ) -> None:
        self._form, self._solver, self._request, self._observe = form, solver, request, observe
        self._began = settings.began
        self._certificate = certificate_for(form)
        self._rng = np.random.default_rng([settings.seed, 1])  # a random test must be independent of the solver
        self._history: list[Record] = []
        self._closed_at = 0
        self._latest = self._best = origin = self._certificate.origin(form)
        self._state = Outcome(form, solver.name, request.tolerance, self._upper(origin), Lower())

    def iterate(self) -> Ending:
        if self._form.trivial:
            return Ending.CLOSED
        if self._request.start is not None:
            self._judge(Candidate(self._request.start, None, promising=False, steps=0))
        gap: Any = None
        count = improved = 0
        least_gap = math.inf
        with closing(self._solver.run(self._form, self._request)) as candidates:
            while True:
                if self._state.iterations >= self._request.max_iterations:
                    return Ending.ITERATIONS
                if self._request.seconds_left <= 0:
                    return Ending.TIME
                if count > 2 * improved + _PATIENCE:
                    return Ending.STALLED
                try:
                    candidate = candidates.send(gap)
                except StopIteration as end:
                    return Ending.CONVERGED if end.value else Ending.STALLED
                before, count = self._state, count + 1
                upper, gap = self._judge(candidate)
                gain = max(
                    relative_gap(before.upper.value, self._state.upper.value),
                    relative_gap(self._state.lower.bound, before.lower.bound),
                )
                # Rounding ends no solver that still makes progress.
                idle = gain <= _PROGRESS and (candidate.point is not None or candidate.dual is not None)
                if (idle or candidate.final or self._state.gap < 0) and not self._state.closed:
                    self._state = self._state.enclosed()
                self._report(upper)
                if self._state.status in (Status.INFEASIBLE, Status.UNBOUNDED) or self._done():
                    return Ending.CLOSED
                if abs(gap) < 0.9 * least_gap or gain > _PROGRESS:
                    improved, least_gap = count, min(abs(gap), least_gap)

    def finish(self, ending: Ending) -> Outcome:
        """Hand over the best point, with the best bound that the candidates can give."""
        upper = self._certificate.settle(self._form, self._state.upper, self._accuracy)
        if upper is not self._state.upper:
            settled = replace(self._state, upper=upper, enclosure=None)
            self._state = settled if settled.closed or not self._state.closed else self._state
        if self._state.status is Status.STOPPED:
            for candidate in dict.fromkeys([self._best, self._latest]):
                self._raise_bound(candidate, lambda bound: bound > self._state.lower.bound)
        if not self._state.closed:
            self._state = self._state.enclosed()
        state = self._state
        last = Record(time.perf_counter() - self._began, state.upper.value, state.bound)
        if not self._history or self._history[-1][1:] != last[1:]:
            self._history.append(last)
        return replace(state, seconds=last.time, history=tuple(self._history), ending=ending)

    def _done(self) -> bool:
        """Whether to stop. A tiny problem gets as many iterations again, since they cost next to nothing.

        A gap of `tol` can leave the solution itself wrong by its square root.
        """
        state = self._state
        if not self._settled(state):
            return False
        if state.decided_by != "tol":
            return True
        self._closed_at = self._closed_at or state.iterations
        polish = self._certificate.is_cheap(self._form) and state.tol <= _ROUGH and state.gap > _POLISHED * state.tol
        # Meeting equalities has already taken the point well past what the gap asks.
        more = min(self._closed_at // 3 if state.upper.repair else self._closed_at, _MOST_POLISHING)
        return not polish or state.iterations >= self._closed_at + more

    def _settled(self, state: Outcome) -> bool:
        """Whether the gap is closed by a point that needed next to no repair."""
        return state.closed and state.upper.repair <= FEASIBILITY * state.tol

    @property
    def _accuracy(self) -> float:
        """The relative accuracy in the form's value that the certificate should aim for."""
        return self._state.tolerance.relative(self._state.upper.value)

    def _upper(self, candidate: Candidate) -> Upper:
        if candidate.point is None:
            return Upper(None, math.inf)
        return self._certificate.upper(self._form, candidate.point, self._request.tol)

    def _judge(self, candidate: Candidate) -> tuple[Upper, float]:
        """Keep what is best of a candidate; return its value, and its gap as far as that is known."""
        tolerance = self._state.tolerance
        upper, estimate = self._upper(candidate), -math.inf
        value = min(upper.value, self._state.upper.value)
        if candidate.dual is not None:
            self._latest = candidate
        if candidate.promising or self._certificate.is_cheap(self._form):
            always = self._certificate.is_cheap(self._form) or candidate.final
            estimate = self._raise_bound(
                candidate, lambda bound: always or tolerance.gap(value, bound) <= tolerance.tol
            )
        self._state = replace(self._state, iterations=self._state.iterations + candidate.steps)
        offered = replace(self._state, upper=upper, enclosure=None)
        # Where the values are mostly rounding, a polished point may be the better one without having the lower value.
        if offered.gap < 0 or (candidate.final and not offered.closed):
            offered = offered.enclosed()
        if offered.upper.value <= self._state.upper.value or self._settled(offered):
            self._state, self._best = offered, candidate
        if candidate.point is not None:
            upper, value = offered.upper, offered.upper.value
        return upper, tolerance.gap(value, max(estimate, self._state.lower.bound))

    def _raise_bound(self, candidate: Candidate, worthwhile: Callable[[float], bool]) -> float:
        if candidate.dual is None:
            return -math.inf
        lower = self._certificate.lower(self._form, candidate, self._accuracy, self._rng, worthwhile)
        if (lower.bound, lower.estimate) >= (self._state.lower.bound, self._state.lower.estimate):
            enclosure = self._state.enclosure if lower.bound == self._state.lower.bound else None
            self._state = replace(self._state, lower=lower, enclosure=enclosure)
        return lower.estimate

    def _report(self, upper: Upper) -> None:
        enclosure = self._state.enclosure if upper is self._state.upper else None
        iterate = replace(self._state, upper=upper, enclosure=enclosure, seconds=time.perf_counter() - self._began)
        self._history.append(Record(iterate.seconds, upper.value, iterate.bound))
        if self._observe:
            self._observe(iterate)
