"""What the families' recognisers share: the reduction of a hand-written problem to a family's form, and its answer."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any

from lrmodel.core.answer import Answer, Posed
from lrmodel.core.form import Form
from lrmodel.core.loop import Outcome
from lrmodel.core.reduction import Reduction
from lrmodel.core.tolerance import Objective
from lrmodel.general.problem_answer import ProblemAnswer
from lrmodel.language.parts import ProblemReduction, Reading
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank


@dataclass(frozen=True, eq=False)
class Recognition(ProblemReduction):
    """A hand-written problem that spells one of a family's, followed by that family's normalisation.

    Attributes
    ----------
    scale, added
        The user's objective, without its constant term, is `scale` times the family's plus `added`.
    exact
        Whether the form is the user's problem. One that is only near it can give a start, but no claim.
    """

    reading: Reading
    scaling: Reduction
    scale: float = field(default=1.0, kw_only=True)
    added: float = field(default=0.0, kw_only=True)
    exact: bool = field(default=True, kw_only=True)
    form: Form = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "form", self.scaling.form)

    @property
    def objective(self) -> Objective:
        return self.reading.user_objective(self.scale * self.scaling.objective.unit, self.added)

    @abstractmethod
    def answer(self, outcome: Outcome) -> Answer:
        """The family's answer, in terms of the user's problem."""

    def posed(self, start: dict[int, Array] | None) -> Posed:
        """The form, ready to be solved from these values of the variables."""
        point = self.inward(start) if start else None
        return Posed(self.form, self.answer, point)


class MatrixRecognition(Recognition):
    """The recognition of a problem in one matrix variable, by a family whose points are factors."""

    @property
    def variable(self) -> Any:
        (variable,) = self.reading.space.variables
        return variable

    def inward(self, values: dict[int, Array]) -> LowRank:
        X = LowRank.of(values[self.variable.id])
        return self.scaling.inward((X.U * X.s, X.V))


@dataclass(frozen=True, eq=False)
class RecognisedAnswer(ProblemAnswer):
    """The first base of the answer to a recognised problem. The second is the family's own answer."""

    recognition: Recognition = field(kw_only=True)

    @property
    def reduction(self) -> Recognition:
        return self.recognition
