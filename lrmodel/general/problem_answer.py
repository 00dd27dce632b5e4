"""The way back to a hand-written problem, whether a family recognised it or the general method took it."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

from lrmodel.core.answer import Answer
from lrmodel.core.loop import Outcome
from lrmodel.core.tolerance import Objective
from lrmodel.core.variables import require_variable
from lrmodel.language.parts import ProblemReduction, Reading


class ProblemAnswer(Answer):
    """An answer in terms of the user's own variables and constraints."""

    outcome: Outcome

    @property
    @abstractmethod
    def reduction(self) -> ProblemReduction:
        """The way back from the form that was solved."""

    @property
    def reading(self) -> Reading:
        return self.reduction.reading

    @property
    def objective(self) -> Objective:
        return self.reduction.objective

    @cached_property
    def multipliers(self) -> dict[int, Any] | None:
        """The constraints' multipliers in cvxpy's convention, by id; None if there is no such dual point."""
        return self.reduction.dual(self.outcome)

    def _value(self, variable: Any) -> Any:
        return self.reduction.point(self.outcome.upper.point)[variable.id]

    def value_of(self, variable: Any) -> Any:
        require_variable(variable, self.reading.space.columns)
        return self._value(variable)

    def dual(self) -> Any:
        if self.multipliers is None:
            return None
        return tuple(self.multipliers.get(constraint.id) for constraint in self.reading.problem.constraints)
