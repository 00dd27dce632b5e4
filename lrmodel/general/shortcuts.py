"""`Model`'s methods as functions of a cvxpy problem."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lrmodel.core.cross_check import CrossCheck
from lrmodel.core.result import Result
from lrmodel.general.model import Model

if TYPE_CHECKING:
    from lrmodel.core.verdict import Verdict


def _model(problem: Any) -> Model:
    """The problem's model. It lives on the problem, as cvxpy's own caches do, so that a solve can start warm."""
    if isinstance(problem, Model):
        return problem
    model = getattr(problem, "_lrmodel", None)
    if model is None or model.problem is not problem:
        problem._lrmodel = model = Model(problem)
    return model


def solve(problem: Any, **settings: Any) -> Result:
    """Solve a cvxpy problem, which may have rank constraints. See `Model.solve` for the settings.

    The variables get their values and the constraints their duals, as from cvxpy.
    """
    return _model(problem).solve(**settings)


def check(problem: Any, answer: Any = None, **settings: Any) -> "Verdict":
    """Judge an answer to a cvxpy problem, by default its variables' values. See `Model.check` for the settings."""
    return _model(problem).check(answer, **settings)


def cross_check(problem: Any, methods: Sequence[str] | None = None, **settings: Any) -> CrossCheck:
    """Solve a cvxpy problem by several methods, and compare. See `Model.cross_check` for the settings."""
    return _model(problem).cross_check(methods, **settings)
