"""How a model presents the state of a solve in the user's terms."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from lrmodel.core.form import Form
from lrmodel.core.tolerance import Objective
from lrmodel.core.uniqueness import Uniqueness
from lrmodel.linalg.arrays import Array, adjoint, frozen
from lrmodel.linalg.lowrank import LowRank

if TYPE_CHECKING:
    from lrmodel.checker import Proof


class Factors(NamedTuple):
    """A thin singular value decomposition, as from `numpy.linalg.svd`: the matrix is `(U * s) @ Vh`."""

    U: Array
    s: Array
    Vh: Array

    @classmethod
    def of(cls, X: LowRank) -> "Factors":
        """The factors of X, read-only."""
        return cls(frozen(X.U), frozen(X.s), frozen(adjoint(X.V)))


class Variables:
    """The cvxpy variables that a ready model has made so far. Its answers share this, to tell them from any other."""

    def __init__(self) -> None:
        self._names: dict[int, str] = {}

    def add(self, variable: Any) -> Any:
        """Note a new variable, and return it."""
        self._names[variable.id] = variable.name()
        return variable

    def name(self, variable: Any) -> str:
        """The name of one of them. Raises a KeyError for anything else."""
        if getattr(variable, "id", None) not in self._names:
            raise KeyError(f"{variable!r} is not a variable of this model")
        return self._names[variable.id]


class Answer(ABC):
    """The parts of a `Result` that depend on the model. Each is described there."""

    @property
    @abstractmethod
    def objective(self) -> Objective:
        """Takes a value or a bound of the form to the user's units. It does not depend on the state of the solve."""

    @abstractmethod
    def matrix(self) -> Any:
        """The solution, without labels."""

    def solution(self) -> Any:
        """The solution, in the container that the data came in."""
        return self.matrix()

    @abstractmethod
    def factors(self) -> Factors: ...

    def rank(self) -> int:
        return len(self.factors().s)

    @abstractmethod
    def dual(self) -> Any: ...

    @abstractmethod
    def details(self) -> Any: ...

    @abstractmethod
    def predict(self, rows: Any, cols: Any) -> Any: ...

    @abstractmethod
    def value_of(self, variable: Any) -> Any:
        """The value of one of the model's cvxpy variables."""

    @abstractmethod
    def distance(self, other: Any) -> float:
        """The relative distance from another answer to the same model."""

    @abstractmethod
    def title(self) -> str:
        """One line that says what was solved."""

    def notes(self) -> list[str]:
        """What else a reader of the result should know."""
        return []

    def prove(self) -> "Proof":
        from lrmodel.checker import ProofError

        raise ProofError(
            f"this solve of {self.title()} leaves no dual point that a proof can use. For a least-squares model "
            'with a rank limit or a nuclear norm, solve(method="admm") gives one'
        )

    def uniqueness(self) -> Uniqueness:
        return Uniqueness("not_established", f"the test is for convex completion, and this is {self.title()}")


@dataclass(frozen=True, eq=False)
class Posed:
    """A model made ready for the driver.

    Attributes
    ----------
    answer
        Translates an `Outcome`, a state of the solve, back.
    start
        A point of the form, or None.
    interrupted
        Whether Ctrl-C came during the preparation.
    cut_short
        Whether that or a limit ended the choice of a parameter early.
    exact
        Whether the form is the model's problem. One that is only near it can give a start, but no claim.
    audit
        Takes another solver's answer, its dual point and a `Standard`, if the form has its own way to a `Verdict`.
    """

    form: Form
    answer: Callable[[Any], Answer]
    start: Any = None
    interrupted: bool = False
    cut_short: bool = False
    exact: bool = True
    audit: Callable[[Any, Any, Any], Any] | None = None

    @property
    def objective(self) -> Objective:
        """The user's objective in terms of the form's."""
        return self.answer(None).objective
