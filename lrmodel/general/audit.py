"""Judge an answer to any model, on its cvxpy expressions."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lrmodel.core.answer import Answer, Posed
from lrmodel.core.loop import Outcome
from lrmodel.core.reference import reference
from lrmodel.core.rounding import ROUNDING, Enclosure, entry_sizes
from lrmodel.core.settings import Settings
from lrmodel.core.status import Status
from lrmodel.core.tolerance import FEASIBILITY
from lrmodel.core.verdict import Comparison, Standard, Verdict
from lrmodel.general.form.general import General
from lrmodel.general.form.structures import projected, witnesses
from lrmodel.general.lowering.feasibility import Evaluation, price
from lrmodel.general.lowering.lower import Lowered, lower
from lrmodel.general.solvers.polish import polished, without_noise
from lrmodel.general.solving_chain import start_values
from lrmodel.general.supports import with_supports
from lrmodel.language.describing import describe
from lrmodel.language.parts import Reading
from lrmodel.language.reading import read
from lrmodel.linalg.arrays import Array, dense

_SHARES = (0.1, 1e-3)  # gaps to solve to, as shares of `tol`


def audit_problem(
    problem: Any, main: Any, pose: Callable[[], Posed], answer: Any, dual: Any, standard: Standard
) -> Verdict:
    """See `Model.check`. `main` is the model's variable or None, and `pose` gives its form. No value is changed."""
    reading = read(problem)
    values = _values(reading, main, answer)
    posed = pose()
    if posed.audit is not None:
        return posed.audit(next(iter(values.values())), dual, standard)
    if dual is not None:
        raise ValueError("dual is for convex completion; leave it out, and lrmodel finds a bound for this model itself")

    lowered, objective = lower(reading), reading.user_objective()
    x = reading.space.coordinates(values)
    trial = Evaluation(lowered.constraints, x, standard.feasibility, lenient=True)
    misses = list(trial.misses())
    faults = [(miss.violation, describe(miss.constraint)) for miss in misses] + _against_attributes(reading, values)
    violation, broken = max(faults, key=lambda pair: pair[0])
    meets = all(map(trial.admits, misses)) and violation <= standard.feasibility
    value, repaired = trial.objective(), _repaired(lowered, x, standard) if meets else None
    found = Comparison(standard.tolerance(objective), value, value, Enclosure(value, value), violation, meets)
    for share in _SHARES:
        solved = reference(posed.form, Settings(tol=max(share * standard.tol, 1e-12), objective=posed.objective))
        best, bound = (objective.inverse(posed.objective.varying(end)) for end in (solved.upper.value, solved.bound))
        found = replace(found, bound=max(found.bound, bound), best=best)
        if meets:
            found = _charged(found, trial, repaired, _multipliers(lowered, posed, solved), standard)
            found = replace(found, enclosure=found.enclosure.at_zero(solved.lower.rounding))
        if not violation and found.meets and not found.feasible:  # it beats the bound, which only rounding upheld
            found = replace(found, bound=-math.inf)
        if found.final or not solved.closed:
            break
    better = _better(posed.answer(solved), solved, reading, main) if found.status == "suboptimal" else None
    notes = {"constraint": f"The worst miss is in {broken}."} if found.status == "violates" and violation else {}
    return Verdict.of(found, better, notes)


def _repaired(lowered: Lowered, x: Array, standard: Standard) -> Evaluation | None:
    """The answer, or a point near it, whose matrices have their rank and are semidefinite; None if none was found."""
    frame, structures = lowered.form.frame, lowered.form.structures
    own = np.diff(frame.scaled.A[:, len(x) :].indptr) == 0  # an answer has no values for what the form adds

    def points() -> Iterator[Array]:
        yield (near := projected(structures, x))
        start = frame.inward(np.concatenate([near, frame.centre[len(x) :]]))
        for zero in (0.0, standard.feasibility):
            found = frame.outward(polished(frame, start, zero, own))
            yield without_noise(frame, found)[: len(x)]
            yield found[: len(x)]

    for point in points():
        trial = Evaluation(lowered.constraints, point, standard.feasibility)
        meets = all(miss.kind != "rank" and trial.admits(miss) for miss in trial.misses())
        if meets and witnesses(structures, point, standard.feasibility) is not None:
            return trial
    return None


def _multipliers(lowered: Lowered, posed: Posed, solved: Outcome) -> dict[int, Any]:
    """The constraints' multipliers by id, from our own solve if that was of the general form."""
    dual = solved.lower.dual
    if not isinstance(posed.form, General) or dual is None or dual.ray:
        return {}
    theirs = posed.answer(solved).lowered  # type: ignore[attr-defined]
    duals = theirs.duals(dual.frame.multipliers(dual.least_multipliers()))
    # Each reading makes new constraints of the variables' attributes, in the same order.
    pairs = zip(lowered.reading.constraints, theirs.reading.constraints, strict=True)
    return {ours.id: duals.get(other.id) for ours, other in pairs}


def _charged(
    found: Comparison, trial: Evaluation, repaired: Evaluation | None, duals: dict[int, Any], standard: Standard
) -> Comparison:
    """With the cost of the answer's repair. An answer that gains much from its misses does not meet the constraints."""
    enclosure = (repaired or trial).enclosure(duals)
    if repaired is None:
        return replace(found, charged=math.inf, enclosure=enclosure, meets=found.bound <= enclosure.high)
    charge = sum(price(duals.get(miss.constraint.id), miss.amounts) for miss in repaired.misses())
    charged = max(found.value, repaired.objective() + charge)
    gain = found.tolerance.gap(charged, found.value, enclosure)
    return replace(found, charged=charged, enclosure=enclosure, meets=gain <= standard.feasibility / FEASIBILITY)


def _values(reading: Reading, main: Any, answer: Any) -> dict[int, Array]:
    variables = reading.problem.variables()
    if answer is None:
        answer = {variable: variable.value for variable in variables if variable.value is not None}
    elif main is None and not isinstance(answer, Mapping) and not hasattr(answer, "outcome"):
        raise ValueError("the problem has several variables, so answer must be a dict of their values")
    try:
        values = start_values(reading, main, answer) or {}
    except ValueError as error:
        raise ValueError(str(error).replace("start", "answer", 1)) from None
    if missing := [variable for variable in variables if variable.id not in values]:
        raise ValueError(f"there is no answer to check: the variable {missing[0]} has no value")
    return with_supports(reading, values)


def _against_attributes(reading: Reading, values: dict[int, Array]) -> list[tuple[float, str]]:
    """Each variable's relative miss of being symmetric, real and so on."""
    found = []
    nearest = reading.space.values(reading.space.coordinates(values))
    for variable in reading.space.variables:
        given = dense(values[variable.id])
        misses = abs(given - nearest[variable.id])
        beyond = misses > ROUNDING * abs(given).max(initial=0)
        miss = float((misses[beyond] / entry_sizes(abs(given) + misses)[beyond]).max(initial=0))
        found.append((miss, f"the declared structure of {variable}"))
    return found


def _better(answer: Answer, solved: Outcome, reading: Reading, main: Any) -> Any:
    if solved.status is Status.UNBOUNDED:
        return None
    variables = reading.problem.variables()
    if main is not None and len(variables) == 1:
        return answer.solution()
    return {variable: np.asarray(answer.value_of(variable)) for variable in variables}
