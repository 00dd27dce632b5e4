"""The protocol of every rewriting of a problem, after cvxpy's reductions."""

from abc import ABC, abstractmethod
from typing import Any

from lrmodel.core.form import Form
from lrmodel.core.loop import Outcome
from lrmodel.core.tolerance import Objective


class Reduction(ABC):
    """A problem rewritten as a form, with the way there for points and the way back for points, values and duals.

    A rewriting is a function that takes the original problem and returns its `Reduction`, or None if it does not
    apply. Recognisers may return None; normalisations and the general lowering always apply.

    Attributes
    ----------
    form
        The new problem.
    """

    form: Form

    @abstractmethod
    def inward(self, point: Any, /) -> Any:
        """A point of the original problem as one of the form."""

    @abstractmethod
    def point(self, point: Any, /) -> Any:
        """A point of the form as one of the original problem."""

    @property
    @abstractmethod
    def objective(self) -> Objective:
        """Takes a value or a bound of the form to one of the original problem."""

    @abstractmethod
    def dual(self, outcome: Outcome) -> Any:
        """The dual point behind the bound of a solve of the form, for the original problem; None if there is none."""
