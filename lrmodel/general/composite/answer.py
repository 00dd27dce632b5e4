"""The answer to a hand-written model that was solved in composite form."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from lrmodel.core.loop import Outcome
from lrmodel.general.answer import VariablesAnswer
from lrmodel.general.composite.reduction import Composed
from lrmodel.general.lowering.feasibility import Evaluation
from lrmodel.general.presentation import Presentation
from lrmodel.linalg.arrays import Array

if TYPE_CHECKING:
    from lrmodel.checker import Proof


@dataclass(frozen=True, eq=False)
class CompositeAnswer(VariablesAnswer):
    """See `Result`."""

    composed: Composed
    present: Presentation
    outcome: Outcome

    @property
    def reduction(self) -> Composed:
        return self.composed

    def _evaluation(self, x: Array) -> Evaluation:
        return self.composed.valuation.evaluation(x)

    def prove(self) -> "Proof":
        from lrmodel.general.proof.statement import prove_from

        return prove_from(self.reading, self.values, self.outcome.tol)
