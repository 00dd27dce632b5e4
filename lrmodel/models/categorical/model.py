"""Completion of binary, ordinal and categorical entries."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lrmodel.core.answer import Posed
from lrmodel.core.form import Form
from lrmodel.core.held_out import Walk
from lrmodel.core.result import Result
from lrmodel.core.settings import Settings
from lrmodel.core.status import Ending
from lrmodel.core.variables import matrix_variable
from lrmodel.data.checks import one_of, real_number
from lrmodel.data.labels import Labels
from lrmodel.data.observations import Observations
from lrmodel.general.model import Model
from lrmodel.linalg.arrays import gaussian
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import Operator, ritz
from lrmodel.models.categorical.answer import CategoricalAnswer
from lrmodel.models.categorical.coding import Coding, read_levels
from lrmodel.models.categorical.form import Scores
from lrmodel.models.categorical.formulas import formulas
from lrmodel.models.categorical.solvers.factored import estimate
from lrmodel.models.completion.folds import hold_out
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.ready import ReadyModel

if TYPE_CHECKING:
    import cvxpy as cp

    from lrmodel.core.verdict import Standard, Verdict

_TOLERANCE, _STEPS = 1e-2, 10  # the fits only rank the penalties
_RATIO, _PATIENCE, _MOST_FOLDS = 0.5, 1, 4
_LOWEST = 1e-2  # of the first penalty


def categorical_completion(
    data: Any,
    *,
    penalty: float | str = "auto",
    kind: Any = None,
    levels: Any = None,
    shape: tuple[int, int] | None = None,
    duplicates: str | None = None,
) -> "CategoricalModel":
    """A convex model that fills a table of levels: it minimises −Σ log P(observed) + λ‖X‖_* + ½‖b‖².

    A level's probability is in proportion to exp(its intercept + its score), and b holds the intercepts. An
    ordinal or binary column has one column of X, and its levels score −½ … ½ times that entry. A categorical
    column has one column of X for each level. The solution is the table, with the likeliest level in each gap.

    Parameters
    ----------
    data
        Numbers, booleans or text, in any container that `completion` takes.
    penalty
        λ, or "auto" to choose it by the loss on held-out entries.
    kind
        "ordinal" or "categorical", or a dict of them by column. By default, columns of numbers, ordered pandas
        Categoricals and columns whose `levels` are given are ordinal.
    levels
        The possible levels in order, or a dict of them by column. By default a Categorical's own; for a column
        of numbers, those in all columns that are on the same scale; for booleans, both; and for text, what is in
        that column.
    shape, duplicates
        As in `completion`, but levels have no "mean".
    """
    if isinstance(penalty, str):
        one_of("penalty, as a word,", penalty, ["auto"])
    number = None if isinstance(penalty, str) else real_number("penalty", penalty)
    return CategoricalModel(*read_levels(data, kind, levels, shape, duplicates), number)


class CategoricalModel(ReadyModel):
    """What `categorical_completion` returns."""

    def __init__(self, found: Observations, coding: Coding, penalty: float | None) -> None:
        super().__init__(Labels())  # the variable holds scores, whose columns are not those of the data
        self._found, self._coding, self._penalty = found, coding, penalty
        self._form = coding.form(found.pattern, found.values, penalty or 1.0)

    def _new_variable(self) -> "cp.Variable":
        return matrix_variable(self._coding.shape)

    @property
    def _chooses_parameter(self) -> bool:
        return self._penalty is None

    @cached_property
    def _intercepts(self) -> "cp.Variable":
        import cvxpy as cp

        b = cp.Variable(len(self._form.zero().b), name="b")
        if self._latest is not None:
            b.value = self._latest.outcome.upper.point.b
        return self._variables.add(b)

    @cached_property
    def problem(self) -> "cp.Problem":
        """The model in cvxpy. With `penalty="auto"`, at the latest solve's penalty."""
        import cvxpy as cp

        penalty = self._penalty or (self._latest or self.solve()).details.penalty
        X, pattern = self.variable, self._form.choices.pattern
        x = (X.T if self._coding.turned else X)[pattern.rows, pattern.cols]
        return cp.Problem(cp.Minimize(self._form.declare(x, self._intercepts) + penalty * cp.normNuc(X)))

    def __repr__(self) -> str:
        (m, n), count = self._found.pattern.shape, len(self._found.pattern)
        return f"<Model: categorical completion of {m:,} × {n:,} from {count:,} entries>"

    def _check(self, answer: Any, dual: Any, standard: "Standard") -> "Verdict":
        """The result may be that of another model of the same data, whose variables are not these."""
        if isinstance(answer, Result) and isinstance(answer.answer, CategoricalAnswer):
            answer = {self.variable: answer.answer.matrix(), self._intercepts: answer.answer.point.b}
        return super()._check(answer, dual, standard)

    def _formulas(self) -> list[str]:
        return formulas(self._penalty)

    def _pose(self, settings: Settings, start: Any, show: Callable[[str], None]) -> Posed:
        form, point, walk = self._form, None, None
        if start is not None:
            point = start.outcome.upper.point if isinstance(start, Result) else None
            if not isinstance(point, Scores) or (point.X.shape, point.b.shape) != (
                form.zero().X.shape,
                form.zero().b.shape,
            ):
                raise ValueError("start must be a Result of a categorical completion with the same shape and levels")
        if self._penalty is None:
            walk = self._walk(settings, show)
            form, point = (
                form.with_penalty(walk.chosen),
                point or Scores(LowRank.of_product(walk.best.X.U, walk.best.X.V), walk.best.b),
            )
        answer = partial(CategoricalAnswer, self._found, self._coding, walk, variables=self._variables)
        ending = walk.ending if walk else None
        return Posed(form, answer, point, ending is Ending.INTERRUPTED, ending is not None)

    def _walk(self, settings: Settings, show: Callable[[str], None]) -> Walk:
        pattern, level, rng = self._found.pattern, self._found.values, np.random.default_rng([settings.seed, 2])
        masks = hold_out(Completion(Kind.PENALISED, pattern, level), rng)[:_MOST_FOLDS]
        fitted, held = (
            [self._coding.form(pattern.subset(mask == side), level[mask == side], 1.0) for mask in masks]
            for side in (False, True)
        )

        def forms(penalty: float) -> list[Form]:
            show(f"choosing the penalty: trying {penalty:.4g}")
            return [fold.with_penalty(penalty * math.sqrt(len(fold.chosen) / len(level))) for fold in fitted]

        def loss(points: list[Scores]) -> float:
            logs = [fold.choices.at(point)[fold.chosen] for fold, point in zip(held, points, strict=True)]
            return -float(np.concatenate(logs).mean())

        # X = 0 is optimal above the norm of the gradient where only the intercepts are fitted.
        choices, walk = self._form.choices, Walk.within(settings, _TOLERANCE, _STEPS, estimate)
        seen = self._form.surprise(np.zeros(len(choices.cell)))
        shares = np.bincount(choices.option, seen) / np.bincount(choices.option).clip(1)
        gradient = Operator(choices.pattern, choices.by_entry(seen - shares[choices.option]))
        top = math.sqrt(ritz(gradient.gram_times, gaussian(rng, (choices.pattern.shape[1], 1), float), 12)[0][0]) or 1.0
        return walk.down(forms, loss, top, lambda _: _LOWEST * top, _RATIO, _PATIENCE)

    def _publish(self, result: Result) -> None:
        if not isinstance(result.answer, CategoricalAnswer):  # a general method has solved `problem` itself
            Model._publish(self, result)
            return
        super()._publish(result)
        if self._has_variable:
            self._intercepts.value = result.answer.point.b
