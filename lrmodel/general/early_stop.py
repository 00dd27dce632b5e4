"""The result of a solve that was cut short before its problem was ready for a solver."""

import math
import time
from dataclasses import dataclass
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np

from lrmodel.core.answer import Answer
from lrmodel.core.certificate import Evidence, Lower, Upper
from lrmodel.core.form import Form
from lrmodel.core.loop import Outcome, Record
from lrmodel.core.result import Result
from lrmodel.core.settings import Settings
from lrmodel.core.status import Ending
from lrmodel.core.tolerance import Objective, Tolerance
from lrmodel.core.variables import require_variable
from lrmodel.general.answer import ProblemDetails
from lrmodel.language.atoms import spectral
from lrmodel.language.internals import kind, leaf_value
from lrmodel.language.trees import evaluate, nodes
from lrmodel.linalg.arrays import dense


def early_result(problem: Any, settings: Settings, ending: Ending) -> Result:
    """A result without a point, and with the bound that the signs of the objective's terms give."""
    answer = EarlyAnswer(problem)
    bound = _least_by_signs(problem.objective.expr, answer.objective.sign)
    lower = Lower(bound, Evidence.FLOAT) if math.isfinite(bound) else Lower()
    tolerance = Tolerance(settings.tol, settings.atol, answer.objective)
    seconds = time.perf_counter() - settings.began
    history = (Record(seconds, math.inf, lower.bound),)
    outcome = Outcome(
        Form(),
        settings.method,
        tolerance,
        Upper(None, math.inf),
        lower,
        seconds=seconds,
        history=history,
        ending=ending,
    )
    return Result(outcome, answer)


def _least_by_signs(objective: Any, sign: float) -> float:
    """The constant terms of sign·objective, if no other term can be negative; else −∞."""
    least = 0.0
    for term in objective.args if kind(objective) == "add" else [objective]:
        parts = list(nodes(term))
        if any(isinstance(part, spectral) for part in parts):  # the user's own function may have either sign
            return -math.inf
        leaves = [part for part in parts if not part.args]
        if all(isinstance(leaf, cp.Constant | cp.Parameter) and leaf_value(leaf) is not None for leaf in leaves):
            with np.errstate(all="ignore"):
                least += sign * dense(evaluate(term, {})).real.item()
        elif not (term.is_nonneg() if sign > 0 else term.is_nonpos()):
            return -math.inf
    return least


@dataclass(frozen=True, eq=False)
class EarlyAnswer(Answer):
    """See `Result`. There is no point, so all that would come from one is None."""

    problem: Any

    @property
    def objective(self) -> Objective:
        return Objective(sign=-1.0 if isinstance(self.problem.objective, cp.Maximize) else 1.0)

    def matrix(self) -> None:
        return None

    def factors(self) -> Any:
        return None

    rank = dual = factors

    def details(self) -> ProblemDetails:
        return ProblemDetails(None, None, None, None)

    def value_of(self, variable: Any) -> None:
        require_variable(variable, [own.id for own in self.problem.variables()])

    def predict(self, rows: Any, cols: Any) -> NoReturn:
        raise ValueError("the solve ended before it had a point, so there is nothing to predict from")

    def distance(self, other: Any) -> NoReturn:
        raise ValueError("the solve ended before it had a point, so there is no distance")

    def title(self) -> str:
        return "a problem that was still being prepared for a solver"
