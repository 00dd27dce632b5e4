"""Completion of binary, ordinal and categorical entries."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from lrmodel.core.answer import Posed
from lrmodel.core.result import Result
from lrmodel.core.settings import Settings
from lrmodel.core.status import Ending
from lrmodel.core.variables import matrix_variable
from lrmodel.data.checks import one_of, real_number
from lrmodel.data.labels import Labels
from lrmodel.data.observations import Observations
from lrmodel.general.model import Model
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.categorical.answer import CategoricalAnswer
from lrmodel.models.categorical.coding import Coding, read_levels
from lrmodel.models.categorical.form import Scores
from lrmodel.models.categorical.formulas import formulas
from lrmodel.models.categorical.penalty import choose_penalty
from lrmodel.models.ready import ReadyModel

if TYPE_CHECKING:
    import cvxpy as cp

    from lrmodel.core.verdict import Standard, Verdict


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
        form, point, search = self._form, None, None
        if start is not None:
            point = start.outcome.upper.point if isinstance(start, Result) else None
            if not isinstance(point, Scores) or (point.X.shape, point.b.shape) != (
                form.zero().X.shape,
                form.zero().b.shape,
            ):
                raise ValueError("start must be a Result of a categorical completion with the same shape and levels")
        if self._penalty is None:
            search = choose_penalty(form, self._found, self._coding, settings, show)
            form = form.with_penalty(search.chosen)
            first = search.solution[0]
            point = point or Scores(LowRank.of_product(first.X.U, first.X.V), first.b)
        answer = partial(CategoricalAnswer, self._found, self._coding, search, variables=self._variables)
        ending = search.ending if search else None
        return Posed(form, answer, point, ending is Ending.INTERRUPTED, ending is not None)

    def _publish(self, result: Result) -> None:
        if not isinstance(result.answer, CategoricalAnswer):  # a general method has solved `problem` itself
            Model._publish(self, result)
            return
        super()._publish(result)
        if self._has_variable:
            self._intercepts.value = result.answer.point.b
