"""What the methods share: descents whose ends go to the certificate, and the search for a bound."""

import itertools
import math
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Request
from lrmodel.linalg.limits import TooLargeError
from lrmodel.linalg.marquardt import descend
from lrmodel.models.structured.form.lifting import Lifting, PerspectiveDual
from lrmodel.models.structured.form.problem import Structured
from lrmodel.models.structured.form.shifts import Polynomials, Series
from lrmodel.models.structured.solvers import interior, lifted, perspective
from lrmodel.models.structured.solvers.factors import CommonFactors
from lrmodel.models.structured.solvers.kernels import Kernels
from lrmodel.models.structured.solvers.parametrisation import SAME_COST, Descents, ModelTrial, Parametrisation
from lrmodel.models.structured.solvers.series import Poles

Steps: TypeAlias = Generator[Candidate, float, None]

# By default a point is confirmed up to this order of the lifted matrix, and the relaxation is solved up to this many
# conditions, which is 42 samples at rank 2. On request, the limit is a dense system of 2 GiB.
CHEAP_ORDER, CHEAP_CONDITIONS, MOST_CONDITIONS = 200, 2750, 16_000
_MOST_UNKNOWNS, _MOST_JACOBIAN = 4000, 60_000_000
_ACCURACY, _ROUGHLY = 1e-13, 1e-4  # of a descent, and of one that only leads to the next softness
_MOST_STEPS, _MOST_SOFT_STEPS = 500, 40
_HOPELESS = 1.01  # a descent is given up if it stays above the best cost by this factor
_CONFIRMING = 40  # steps of the attempt to confirm a point
_SEEDING = 0.05  # the relaxation's duality gap from which its iterates are worth using


def admit(form: Structured, request: Request) -> None:
    """Refuse a form whose derivatives would not fit in memory, and check the option `lifted`."""
    unknowns, length = form.rank, len(form.data)
    if form.pattern is None:
        unknowns, length = form.rank * (min(form.structure.shape) - form.rank), form.structure.offset.size
    if form.trivial:
        unknowns = 0
    elif not form.is_real:
        unknowns *= 2
    if unknowns > _MOST_UNKNOWNS or unknowns * length > _MOST_JACOBIAN:
        raise TooLargeError(
            f"variable projection would need a Jacobian of {length:,} × {unknowns:,}, and its limits are "
            f'{_MOST_UNKNOWNS:,} columns and {_MOST_JACOBIAN:,} entries; use method="admm"'
        )
    wanted, size = request.options.get("lifted"), Lifting.size(form)
    if not isinstance(wanted, bool | None):
        raise TypeError(f"options['lifted'] must be True or False, not {wanted!r}")
    if wanted and size is None and not form.trivial:
        raise ValueError("the lifted relaxation needs series, or a rank limit one below the matrix's smaller side")
    if wanted and size and max(size) > MOST_CONDITIONS:
        raise TooLargeError(f"the lifted relaxation has {max(size):,} conditions, and the limit is {MOST_CONDITIONS:,}")


def space_for(form: Structured) -> Parametrisation:
    """The description of the matrices of low rank that suits a structure."""
    if isinstance(form.pattern, Series):
        return Poles(form, form.pattern)
    return CommonFactors(form, form.pattern) if isinstance(form.pattern, Polynomials) else Kernels(form)


class Search:
    """The state of one solve."""

    def __init__(self, form: Structured, request: Request) -> None:
        self._form, self._request = form, request
        self.found = Descents(form.noise)
        self.space = space_for(form)
        self._offered, self._bounded = math.inf, math.inf
        self._dual: PerspectiveDual | None = None

    def offer(self, trial: ModelTrial, steps: int, final: bool = False) -> Generator[Candidate, float, float]:
        """Count the steps, and show the trial to the certificate if it is the best. Returns its confirmed cost."""
        self.found.steps += steps
        if not trial.cost < self._offered - 10 * _ACCURACY * trial.cost:
            yield Candidate(None, None, promising=False, steps=steps, final=final)
            return trial.cost
        fit = trial.fit()
        gap = yield Candidate(fit, None, promising=False, steps=steps, final=final)
        if not math.isfinite(gap):  # the certificate has refused the point
            return math.inf
        self._offered, self.found.best = trial.cost, fit
        return trial.cost

    def descend(self, model: Any, softnesses: Sequence[float]) -> Steps:
        """One descent. It is offered at its end, at doubling intervals before, and when a limit is at hand."""
        request, noise = self._request, self._form.noise
        pending = 0  # steps since the last offer
        interval = 8
        most = _MOST_STEPS if len(softnesses) == 1 or not softnesses[-1] else _MOST_SOFT_STEPS
        for softness in softnesses:
            last = softness == softnesses[-1]
            trial = self.space.at(model, softness)
            accuracy = _ACCURACY if softness < 1e-5 else _ROUGHLY
            descent = descend(trial, accuracy, noise, rival=_HOPELESS * self._offered)
            for better in itertools.islice(descent, most if last else _MOST_SOFT_STEPS):
                trial = better
                pending += 1
                ending = self.found.steps + pending >= request.max_iterations or request.seconds_left <= 0
                if ending or (last and pending >= interval):
                    hardest = trial if last else self.space.at(trial.fit().model, softnesses[-1])
                    yield from self.offer(hardest, pending)
                    pending, interval = 0, 2 * interval
            if trial.cost > _HOPELESS * self._offered:  # a harder penalty only raises the cost
                break
            if math.isfinite(trial.cost):
                model = trial.fit().model
        cost = yield from self.offer(trial, max(pending, 1), final=True)
        self.found.record(cost)

    def descend_near(self, values: Any) -> Steps:
        """Descend from parameters whose matrix nearly has the rank."""
        for model in self.space.near(values):
            yield from self.descend(model, self.space.softnesses)

    def perspective_bound(self, final: bool) -> Steps:
        """Offer the multiplier's bound at a new best point. If it has not closed the gap in the end, damp it."""
        form, best = self._form, self.found.best
        if best is not None and self.found.least < (1 - SAME_COST) * self._bounded:
            self._bounded, self._dual = self.found.least, perspective.at_optimum(form, best.values)
            if self._dual:
                yield Candidate(None, self._dual, steps=0)
        if final:
            for dual in perspective.plain(form):
                yield Candidate(None, dual, steps=0)
            if self._dual:
                for share in (0.5, 0.1):
                    yield Candidate(None, replace(self._dual, shift=share * self._dual.shift), steps=0)

    def lifted_bound(self, improve: bool) -> Steps:
        """Confirm the best point by the lifted relaxation, or else solve that, and descend from what it suggests."""
        form, found, request = self._form, self.found, self._request
        size = Lifting.size(form)
        wanted = request.options.get("lifted")
        if size is None or wanted is False or (not wanted and size[0] > CHEAP_ORDER):
            return
        lifting = Lifting.near(form, found.least)
        if not lifting.stack.any():  # gaps have left no equation
            return
        if found.best is not None and (dual := lifted.confirm(lifting, found.best.values, _CONFIRMING)):
            yield Candidate(None, dual, steps=0)
        if not wanted and size[1] > CHEAP_CONDITIONS:
            return
        seeded = math.inf
        for dual, matrix, gap in interior.iterates(lifting, request.tol / 30):
            near = gap < _SEEDING or request.seconds_left <= 0
            yield Candidate(None, dual if near else None, steps=1)
            room = found.least > (dual.level + gap) * lifting.unit
            if improve and near and room and gap < 1e-3 * seeded:
                seeded = gap
                for values in lifted.suggested(lifting, matrix):
                    yield from self.descend_near(values)
