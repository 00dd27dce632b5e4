"""What all answers to a hand-written problem share, whether a family recognised it or the general method took it."""

from abc import abstractmethod
from typing import Any

from lrmodel.core.answer import Answer
from lrmodel.core.variables import require_variable
from lrmodel.language.parts import Reading


class ProblemAnswer(Answer):
    """An answer in terms of the user's own variables and constraints.

    The answer to a recognised problem has this as its first base, and the family's answer as its second.
    """

    reading: Reading

    @property
    @abstractmethod
    def multipliers(self) -> dict[int, Any] | None:
        """The constraints' multipliers in cvxpy's convention, by id; None if there is no such dual point."""

    def _value(self, variable: Any) -> Any:
        """The value of one of the problem's variables. Most families have only one."""
        return self.matrix()

    def value_of(self, variable: Any) -> Any:
        require_variable(variable, self.reading.space.columns)
        return self._value(variable)

    def dual(self) -> Any:
        if self.multipliers is None:
            return None
        return tuple(self.multipliers.get(constraint.id) for constraint in self.reading.problem.constraints)
