"""How a model presents the state of a solve in the user's terms."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from lrmodel.core.form import Form
from lrmodel.core.tolerance import Objective
from lrmodel.core.uniqueness import Uniqueness
from lrmodel.core.variables import Variables
from lrmodel.data.estimates import entries_at
from lrmodel.data.labels import Labels
from lrmodel.linalg.arrays import Array, adjoint, frozen
from lrmodel.linalg.limits import require_dense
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


def relative_distance(A: Array, B: Array) -> float:
    """‖A − B‖ relative to the larger of the two, in the Frobenius norm."""
    larger = max(np.linalg.norm(A), np.linalg.norm(B))
    return float(np.linalg.norm(A - B) / (larger or 1))


def require_dense_solution(shape: tuple[int, int]) -> None:
    """Refuse to form a solution that is too large to hold densely."""
    require_dense(shape, "result.solution", "use result.predict(rows, cols) or result.factors")


def refuse_proof(reason: str) -> NoReturn:
    """Raise a `ProofError`. The checker is imported only now, since a solve does not need it."""
    from lrmodel.checker import ProofError

    raise ProofError(reason)


class Answer(ABC):
    """The parts of a `Result` that depend on the model. Each is described there."""

    @property
    @abstractmethod
    def objective(self) -> Objective:
        """Takes a value or a bound of the form to the user's units. It does not depend on the state of the solve."""

    @abstractmethod
    def matrix(self) -> Any:
        """The solution, without labels."""

    @property
    def labels(self) -> Labels:
        """The names of the solution's rows and columns, and the container that the data came in."""
        return Labels()

    def solution(self) -> Any:
        """The solution in that container, or None if there is no point."""
        X = self.matrix()
        return None if X is None else self.labels.wrap(X)

    @abstractmethod
    def factors(self) -> Factors: ...

    def rank(self) -> int:
        return len(self.factors().s)

    @abstractmethod
    def dual(self) -> Any: ...

    @abstractmethod
    def details(self) -> Any: ...

    def predict(self, rows: Any, cols: Any) -> Any:
        return self._entries(self.matrix(), rows, cols)

    def _entries(self, X: Any, rows: Any, cols: Any) -> Any:
        if np.ndim(X) != 2:
            raise ValueError("predict needs a solution that is a matrix")
        shape, i, j = self.labels.pairs(rows, cols, X.shape)
        return X[i, j].reshape(shape)[()]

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
        refuse_proof(
            f"this solve of {self.title()} leaves no dual point that a proof can use. For a least-squares model "
            'with a rank limit or a nuclear norm, solve(method="admm") gives one'
        )

    def uniqueness(self) -> Uniqueness:
        return Uniqueness("not_established", f"the test is for convex completion, and this is {self.title()}")


@dataclass(frozen=True, eq=False)
class ReadyAnswer(Answer):
    """The answer of a family that has its own form. It knows its model's cvxpy variables without importing cvxpy."""

    variables: Variables = field(default_factory=Variables, kw_only=True)

    def value_of(self, variable: Any) -> Any:
        self.variables.require(variable)
        return self.matrix()


class FactoredAnswer(ReadyAnswer):
    """An answer whose matrix is held as thin factors and an offset, and may be too large to form."""

    @property
    @abstractmethod
    def low_rank(self) -> LowRank:
        """The matrix without its offset, in the user's shape and units."""

    @property
    def offset(self) -> Array:
        """What centring subtracted: a number, or one for each column."""
        return np.zeros(())

    def matrix(self) -> Array:
        require_dense_solution(self.low_rank.shape)
        return self.low_rank.dense() + self.offset

    def factors(self) -> Factors:
        return Factors.of(self.low_rank)

    def predict(self, rows: Any, cols: Any) -> Any:
        return entries_at(self.low_rank, self.offset, self.labels, rows, cols)

    def distance(self, other: Any) -> float:
        X, Y = self.low_rank, other.low_rank
        # In units of the largest singular value, so that no square overflows.
        unit = max(X.s.max(initial=0), Y.s.max(initial=0)) or 1.0
        X, Y = X.scaled(1 / unit), Y.scaled(1 / unit)
        return X.distance(Y) / math.sqrt(max(X.s @ X.s, Y.s @ Y.s, 1))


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
    audit
        Takes another solver's answer, its dual point and a `Standard`, if the form has its own way to a `Verdict`.
    fallback
        Takes a start or None, and poses the problem in a slower form that copes with more, if there is one.
    """

    form: Form
    answer: Callable[[Any], Answer]
    start: Any = None
    interrupted: bool = False
    cut_short: bool = False
    audit: Callable[[Any, Any, Any], Any] | None = None
    fallback: Callable[[Any], "Posed"] | None = None

    @property
    def objective(self) -> Objective:
        """The user's objective in terms of the form's."""
        return self.answer(None).objective
