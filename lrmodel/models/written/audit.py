"""Judge an answer to any model, on its cvxpy expressions."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lrmodel.analysis.audit import Comparison, Standard, Verdict
from lrmodel.analysis.reference import reference
from lrmodel.driver.loop import Outcome
from lrmodel.driver.settings import Settings
from lrmodel.driver.status import Status
from lrmodel.forms.completion import Completion
from lrmodel.language.describing import describe
from lrmodel.language.feasibility import Trial
from lrmodel.language.lowering import lower
from lrmodel.language.reading import Reading, read
from lrmodel.linalg.arrays import Array, dense
from lrmodel.models.answer import Answer, Posed
from lrmodel.models.completion.audit import audit_completion
from lrmodel.models.written.posing import start_values

_SHARES = (0.1, 1e-3)  # gaps to solve to, as shares of `tol`


def audit_problem(
    problem: Any, main: Any, pose: Callable[[], Posed], answer: Any, dual: Any, standard: Standard
) -> Verdict:
    """See `Model.check`. `main` is the model's variable or None, and `pose` gives its form. No value is changed."""
    reading = read(problem)
    values = _values(reading, main, answer)
    posed = pose()
    if isinstance(posed.form, Completion):
        return audit_completion(posed.answer, next(iter(values.values())), dual, standard)
    if dual is not None:
        raise ValueError("dual is for convex completion; leave it out, and lrmodel finds a bound for this model itself")

    lowered = lower(reading)
    trial = Trial(reading, values, lowered.judge.sizes)
    violation, broken = max(_violations(reading, trial, values), key=lambda pair: pair[0], default=(0.0, ""))
    value, objective, tol = trial.objective(), reading.user_objective(), standard.tol
    meets = trial.feasible(100 * standard.feasibility) and violation <= standard.feasibility
    found = Comparison(standard.tolerance(objective), value, value, trial.enclosure(), violation, meets)
    for share in _SHARES:
        solved = reference(posed.form, Settings(tol=max(share * tol, 1e-12), objective=posed.objective))
        best, bound = (objective.inverse(posed.objective.varying(end)) for end in (solved.upper.value, solved.bound))
        found = replace(found, bound=max(found.bound, bound), best=best)
        if found.final or not solved.closed:
            break
    better = _better(posed.answer(solved), solved, reading, main) if found.status == "suboptimal" else None
    notes = {"constraint": f"The worst miss is in {broken}."} if found.status == "violates" else {}
    return Verdict.of(found, better, notes)


def _values(reading: Reading, main: Any, answer: Any) -> dict[int, Array]:
    variables = reading.space.variables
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
    return values


def _violations(reading: Reading, trial: Trial, values: dict[int, Array]) -> list[tuple[float, str]]:
    """Each constraint's relative miss, and each variable's from being symmetric, real and so on."""
    found = [(trial.violation(c), describe(c)) for c in [*reading.constraints, *reading.domain] if c.size]
    nearest = reading.space.values(reading.space.coordinates(values))
    for variable in reading.space.variables:
        given = dense(values[variable.id])
        miss = float(abs(given - nearest[variable.id]).max(initial=0) / (abs(given).max(initial=0) or 1))
        found.append((miss, f"the declared structure of {variable}"))
    return found


def _better(answer: Answer, solved: Outcome, reading: Reading, main: Any) -> Any:
    if solved.status is Status.UNBOUNDED:
        return None
    if main is not None and len(reading.space.variables) == 1:
        return answer.solution()
    return {variable: np.asarray(answer.value_of(variable)) for variable in reading.space.variables}
