"""Pose a hand-written cvxpy problem, and give its variables and constraints their values afterwards."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lrmodel.core.answer import Posed
from lrmodel.core.candidates import two_factors
from lrmodel.core.families import recognisers
from lrmodel.core.loop import drive
from lrmodel.core.result import Result
from lrmodel.core.settings import Settings
from lrmodel.core.status import Ending, Status
from lrmodel.data import containers
from lrmodel.general.answer import GeneralAnswer, VariablesAnswer
from lrmodel.general.composite.answer import CompositeAnswer
from lrmodel.general.composite.choice import composed_if_faster
from lrmodel.general.composite.reduction import Composed, compose
from lrmodel.general.lowering.lower import lower
from lrmodel.general.presentation import Presentation
from lrmodel.general.problem_answer import ProblemAnswer
from lrmodel.general.recognition import Recognition
from lrmodel.language import agreement, internals
from lrmodel.language.operators import BYTES_TO_SOLVE
from lrmodel.language.parts import Reading
from lrmodel.language.reading import read
from lrmodel.linalg.arrays import Array, dense
from lrmodel.linalg.limits import fits, too_large, until

_STARTING_STEPS = 2000
_CVXPY_STATUS = {
    Status.OPTIMAL: cp.OPTIMAL,
    Status.INFEASIBLE: cp.INFEASIBLE,
    Status.UNBOUNDED: cp.UNBOUNDED,
}


def pose(
    problem: Any, present: Presentation, start: Any, settings: Settings, tuned: bool, earlier: Result | None = None
) -> Posed:
    """The tuned form that a problem matches, if that is wanted, and otherwise the composite or the general one.

    What an `earlier` solve of the problem has read is reused. Raises `OutOfTime` if the time limit passes first.
    """
    known = earlier.answer.reading.space if earlier and isinstance(earlier.answer, ProblemAnswer) else None
    with until(settings.deadline):
        return _pose(read(problem, known), present, start, settings, tuned)


def _pose(reading: Reading, present: Presentation, start: Any, settings: Settings, tuned: bool) -> Posed:
    values = _real_start(reading, present, start)
    for recognise in recognisers() if tuned and present.plain and not reading.objective.surrogates else ():
        if (recognition := recognise(reading)) is None:
            continue
        if recognition.exact:
            return recognition.posed(values)
        values = _solution(recognition, values, settings) or values
    if settings.method in ("splitting", "factored"):
        if (composed := compose(reading)) is None:
            raise ValueError(
                f"method={settings.method!r} does not solve this problem: it must be convex, with only the losses and "
                "sets that the manual lists, and with a norm, a box or squares on each large variable"
            )
        return _in_composite_form(composed, present, start, values)
    automatic = settings.method == "auto" and settings.solver is None
    if automatic and (composed := composed_if_faster(reading)) is not None:
        fallback = partial(_fallback, reading, present, settings)
        return replace(_in_composite_form(composed, present, start, values), fallback=fallback)
    return _in_general_form(reading, present, start, values)


def _in_composite_form(composed: Composed, present: Presentation, start: Any, values: dict[int, Array] | None) -> Posed:
    point = None if values is None else composed.inward(values)
    if point and isinstance(start, Result) and isinstance(start.answer, CompositeAnswer):
        point = composed.resumed(start.answer.composed, start.outcome.upper.point) or point
    return Posed(composed.form, partial(CompositeAnswer, composed, present), point)


def _in_general_form(reading: Reading, present: Presentation, start: Any, values: dict[int, Array] | None) -> Posed:
    _require_memory(reading)
    lowered = lower(reading)
    point = None if values is None else lowered.inward(values)
    if point and isinstance(start, Result) and isinstance(start.answer, GeneralAnswer):
        point = lowered.resumed(start.answer.lowered, start.outcome.upper.point) or point
    return Posed(lowered.form, partial(GeneralAnswer, lowered, present), point)


def _fallback(reading: Reading, present: Presentation, settings: Settings, start: Result | None) -> Posed:
    with until(settings.deadline):
        return _in_general_form(reading, present, start, _real_start(reading, present, start))


def _real_start(reading: Reading, present: Presentation, start: Any) -> dict[int, Array] | None:
    values = start_values(reading, present.main, start)
    for variable in reading.space.variables:
        if values and variable.id in values and variable.is_real():
            values[variable.id] = values[variable.id].real
    return values


def _require_memory(reading: Reading) -> None:
    """Refuse a problem whose maps each fit, but not all together with the general method's copies of them."""
    terms: list[Any] = [*reading.objective.squares, *reading.objective.norms, *reading.conditions]
    nonzeros = sum(len(term.of.matrix.data) for term in terms)
    if not fits(nonzeros * BYTES_TO_SOLVE):
        raise too_large(f"the general method, on rows with {nonzeros:,} nonzeros,", nonzeros * BYTES_TO_SOLVE)


def _solution(nearby: Recognition, start: dict[int, Array] | None, settings: Settings) -> dict[int, Array] | None:
    """The variables' values by id from a solve of a nearby problem, in at most half the time."""
    own = replace(settings.rough(settings.tol, _STARTING_STEPS, share=0.5), objective=nearby.objective)
    outcome = drive(nearby.form, own, nearby.inward(start) if start else None)
    if outcome.ending is Ending.INTERRUPTED:
        raise KeyboardInterrupt
    if outcome.upper.point is None:
        return None
    return nearby.point(outcome.upper.point)


def start_values(reading: Reading, main: Any, start: Any) -> dict[int, Array] | None:
    variables = reading.problem.variables()
    if isinstance(start, Result):
        try:
            start = {variable: start[variable] for variable in variables}
        except KeyError:
            start = start.answer.matrix()
        else:
            start = None if any(value is None for value in start.values()) else start
    if start is None:
        return None
    if not isinstance(start, Mapping):
        if main is None:
            raise ValueError("the problem has several variables, so start must be a Result or a dict of their values")
        if isinstance(start, tuple) and len(start) in (2, 3) and main.ndim == 2 and np.ndim(start[0]) == 2:
            start = np.matmul(*two_factors(start, "start", main.shape))
        start = {main: start}
    values = {}
    for variable, value in start.items():
        if getattr(variable, "id", None) not in reading.space.columns:
            raise ValueError(f"start names {variable}, which is not a variable of the problem")
        values[variable.id] = array = containers.numbers(dense(value) if sp.issparse(value) else value, "start")
        if array.shape != variable.shape or not np.isfinite(array).all():
            raise ValueError(
                f"start must be finite and have the shape {variable.shape} of {variable}, not {array.shape}"
            )
    return values


def publish(problem: Any, result: Result) -> None:
    """Fill in values and duals as cvxpy would. It has no status for `feasible`, so that becomes "user_limit"."""
    answer = result.answer
    values = {variable.id: result[variable] for variable in problem.variables()}
    duals = answer.multipliers if isinstance(answer, ProblemAnswer) else None
    status = _CVXPY_STATUS.get(result.status, cp.USER_LIMIT)
    value: float | None = result.value
    if any(each is None for each in values.values()):
        values = dict.fromkeys(values)
        if status == cp.USER_LIMIT:
            value = None
    elif isinstance(answer, ProblemAnswer) and result.outcome.ending is not Ending.TIME:
        value = _confirmed_value(answer.reading, result, values)
    internals.store_solution(problem, status, value, values, duals or {})


def _confirmed_value(reading: Reading, result: Result, values: dict[int, Any]) -> float:
    """cvxpy's objective at the returned point. Refuses the problem if the form that was solved differs there."""
    values = values | {added.id: result[added] for added in reading.space.variables if added.id not in values}
    # Outside the tuned forms, the value is already that of the user's expressions. The general form adds a charge.
    if isinstance(result.answer, CompositeAnswer) and np.isfinite(result.value):
        return agreement.confirm_point(reading, values, result.value)
    if isinstance(result.answer, VariablesAnswer) or result.status is Status.STOPPED:
        return agreement.confirm_point(reading, values)
    # A value may include a charge for meeting the constraints, which is within a closed gap.
    charge = abs(result.value - result.bound) if result.status is Status.OPTIMAL else 0.0
    return agreement.confirm_value(reading, values, result.value, charge)
