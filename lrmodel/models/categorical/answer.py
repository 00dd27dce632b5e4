"""A categorical completion's answer, as levels and probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from lrmodel.core.answer import FactoredAnswer, refuse_proof
from lrmodel.core.held_out.search import HeldOutSearch
from lrmodel.core.loop import Outcome
from lrmodel.core.tolerance import Objective
from lrmodel.data.coverage import Coverage
from lrmodel.data.labels import Labels
from lrmodel.data.observations import Observations
from lrmodel.linalg.arrays import Array, frozen
from lrmodel.linalg.limits import require_dense
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.categorical.coding import Coding
from lrmodel.models.categorical.form import Scores

_CELLS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class CategoricalDetails:
    """What is particular to a categorical completion.

    Attributes
    ----------
    penalty, held_out_loss
        λ; and if it was chosen, the mean of −log P over the held-out entries.
    levels
        Those of all columns.
    probabilities
        Takes `rows` and `cols` as `predict` does, and gives a last axis with a probability for each of `levels`.
    """

    penalty: float
    held_out_loss: float | None
    levels: Array
    probabilities: Callable[[Any, Any], Array] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The details by name."""
        return {"penalty": self.penalty, "held_out_loss": self.held_out_loss, "levels": self.levels}


@dataclass(frozen=True, eq=False)
class CategoricalAnswer(FactoredAnswer):
    """See `Result`. `factors` and `dual` belong to X, and `solution` and `predict` are levels."""

    found: Observations
    coding: Coding
    search: HeldOutSearch | None
    outcome: Outcome

    @property
    def point(self) -> Scores:
        return self.outcome.upper.point

    @cached_property
    def low_rank(self) -> LowRank:
        X = self.point.X
        return LowRank(X.V, X.s, X.U) if self.coding.turned else X

    @property
    def objective(self) -> Objective:
        return Objective()

    @property
    def labels(self) -> Labels:
        return self.found.labels

    def matrix(self) -> Array:
        require_dense(self.coding.shape, "X", "use result.factors")
        return self.low_rank.dense()

    def solution(self) -> Any:
        pattern = self.found.pattern
        require_dense(pattern.shape, "result.solution", "use result.predict(rows, cols)", 4)
        level = self._likeliest(*np.indices(pattern.shape).reshape(2, -1)).reshape(pattern.shape)
        level[pattern.rows, pattern.cols] = self.found.values
        table = self.labels.wrap(self.coding.levels[level])
        return table.infer_objects() if isinstance(table, pd.DataFrame) else table

    def dual(self) -> Any:
        if self.outcome.lower.dual is None:
            return None
        Y = self._form.choices.pattern.sparse(self.outcome.lower.dual)
        return (Y.T.tocsr() if self.coding.turned else Y).copy()

    @property
    def _form(self) -> Any:
        return self.outcome.form

    def details(self) -> CategoricalDetails:
        loss = self.search.error if self.search else None
        return CategoricalDetails(self._form.penalty, loss, frozen(self.coding.levels), self._probabilities)

    def predict(self, rows: Any, cols: Any) -> Any:
        shape, i, j = self.labels.pairs(rows, cols, self.found.pattern.shape)
        return self.coding.levels[self._likeliest(i, j)].reshape(shape)[()]

    def _likeliest(self, i: Array, j: Array) -> Array:
        level = np.empty(len(i), int)
        for first in range(0, len(i), _CELLS_AT_ONCE):
            part = slice(first, first + _CELLS_AT_ONCE)
            choices = self.coding.choices(i[part], j[part])
            best = np.lexsort((-choices.at(self.point), choices.cell))[choices.starts[:-1]]
            level[part] = self.coding.level[choices.option[best]]
        return level

    def _probabilities(self, rows: Any, cols: Any) -> Array:
        shape, i, j = self.labels.pairs(rows, cols, self.found.pattern.shape)
        P = np.zeros((len(i), len(self.coding.levels)))
        if len(i):
            choices = self.coding.choices(i, j)
            P[choices.cell, self.coding.level[choices.option]] = np.exp(choices.at(self.point))
        return P.reshape(*shape, P.shape[1])

    def value_of(self, variable: Any) -> Array:
        self.variables.require(variable)
        return self.matrix() if variable.name() == "X" else self.point.b.copy()

    def prove(self) -> NoReturn:
        refuse_proof(
            "categorical completion has no exact proof, since its loss is not rational; "
            "result.bound comes from result.dual, checked in floating point"
        )

    def title(self) -> str:
        (m, n), count = self.found.pattern.shape, len(self.found.pattern)
        return f"categorical completion of {m:,} × {n:,} from {count:,} entries, penalty {self._form.penalty:.6g}"

    def notes(self) -> list[str]:
        coverage, notes = Coverage.of(self.found.pattern), []
        if self.search:
            cut = ", in a search that was cut short" * bool(self.search.ending)
            notes.append(f"penalty chosen on held-out entries{cut}: their mean log loss is {self.search.error:.4g}")
        if empty := int((coverage.row_part < 0).sum() + (coverage.column_part < 0).sum()):
            notes.append(f"{empty:,} rows or columns have no data: the levels there come from the intercepts alone")
        if coverage.parts > 1:
            notes.append(f"the pattern falls into {coverage.parts:,} parts: between them, only the intercepts count")
        return notes
