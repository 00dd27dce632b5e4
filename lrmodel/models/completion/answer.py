"""A completion's answer in the user's shape, units and labels."""

import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lrmodel.core.answer import FactoredAnswer, require_dense_solution
from lrmodel.core.loop import Outcome
from lrmodel.core.tolerance import Objective
from lrmodel.core.uniqueness import Uniqueness
from lrmodel.data.coverage import Coverage
from lrmodel.data.estimates import NOT_KNOWN_UNIQUE, Covered, centring_notes, coverage_notes, entries_at
from lrmodel.data.labels import Labels
from lrmodel.linalg.arrays import Array, frozen
from lrmodel.linalg.limits import require_dense
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.completion.form import Kind
from lrmodel.models.completion.normalise import Normalised
from lrmodel.models.completion.path import Path

if TYPE_CHECKING:
    from lrmodel.checker import Proof
    from lrmodel.models.completion.proof.reduced import Reduced


@dataclass(frozen=True, eq=False)
class CompletionDetails(Covered):
    """What is particular to a completion.

    Attributes
    ----------
    model
        "exact", "penalised", "noise ball" or "SVT".
    penalty, max_residual, tau
        The model's parameter, as given or chosen; the other two are None.
    center, offset
        The centring asked for, and what was subtracted: a number, or one for each column.
    path, held_out_error
        With `penalty="auto"`: the path, and the root mean square error at the chosen penalty.
    scaling
        What the method's dual point was divided by to make it feasible.
    correction
        The size, relative to the data, of the change on the observed entries that makes `factors` feasible.
        `solution` and `predict` include it.
    empty_rows, empty_columns
        The positions of rows and columns without data. The solution there is only the offset.
    """

    model: Kind
    penalty: float | None
    max_residual: float | None
    tau: float | None
    center: str | None
    offset: Any
    path: Path | None
    held_out_error: float | None
    scaling: float
    correction: float
    pattern: Pattern = field(repr=False)

    @cached_property
    def _coverage(self) -> Coverage:
        return Coverage.of(self.pattern)

    @property
    def parts(self) -> int:
        """The number of connected parts of the pattern. The data say nothing about entries between them."""
        return self._coverage.parts

    @property
    def row_part(self) -> Array:
        """Each row's part, or −1 if it has no data."""
        return self._coverage.row_part

    @property
    def column_part(self) -> Array:
        """Each column's part, or −1 if it has no data."""
        return self._coverage.column_part

    def to_dict(self) -> dict[str, Any]:
        """The details by name."""
        names = [name for name in self.__dataclass_fields__ if name != "pattern"]
        details = {name: getattr(self, name) for name in [*names, "parts", "empty_rows", "empty_columns"]}
        return details | {"path": self.path and asdict(self.path)}


@dataclass(frozen=True, eq=False)
class CompletionSetting:
    """Everything that lies between a user's completion and its form.

    Attributes
    ----------
    given
        The user's own values, if an offset was subtracted from them. That rounds, and a proof must not.
    """

    normalised: Normalised
    labels: Labels
    center: str | None
    offset: Array
    path: Path | None
    given: Array | None = None


@dataclass(frozen=True, eq=False)
class CompletionAnswer(FactoredAnswer):
    """See `Result`. A subclass's `objective` may be a constant plus or minus `scale` times the form's."""

    setting: CompletionSetting
    outcome: Outcome
    scale: float = field(default=1.0, kw_only=True)

    @property
    def _pattern(self) -> Pattern:
        return self.setting.normalised.original.pattern

    @cached_property
    def low_rank(self) -> LowRank:
        """The solution without its offset and correction."""
        return self.setting.normalised.point(self.outcome.upper.point.low_rank)

    @cached_property
    def _correction(self) -> Array | None:
        return self.setting.normalised.correction(self.outcome.upper.point)

    @property
    def objective(self) -> Objective:
        return self.setting.normalised.objective

    def matrix(self) -> Array:
        require_dense_solution(self._pattern.shape)
        X = self.setting.normalised.matrix(self.outcome.upper.point)
        X += self.offset
        return X

    @property
    def labels(self) -> Labels:
        return self.setting.labels

    @property
    def offset(self) -> Array:
        return self.setting.offset

    def rank(self) -> int:
        return self.outcome.upper.point.low_rank.rank

    def dual(self) -> Any:
        return self.setting.normalised.dual(self.outcome)

    def details(self) -> CompletionDetails:
        return self._details

    @cached_property
    def _details(self) -> CompletionDetails:
        setting, form = self.setting, self.setting.normalised.original
        return CompletionDetails(
            model=form.kind,
            penalty=form.parameter if form.kind is Kind.PENALISED else None,
            max_residual=form.parameter if form.kind is Kind.BALL else None,
            tau=form.parameter if form.kind is Kind.SVT else None,
            center=setting.center,
            offset=frozen(setting.offset) if setting.offset.ndim else setting.offset.item(),
            path=setting.path,
            held_out_error=None if setting.path is None else setting.path.error,
            scaling=self.outcome.lower.scaling,
            correction=self.outcome.upper.repair,
            pattern=form.pattern,
        )

    def predict(self, rows: Any, cols: Any) -> Any:
        correction = None if self._correction is None else self._pattern.sparse(self._correction)
        return entries_at(self.low_rank, self.offset, self.labels, rows, cols, correction)

    def prove(self) -> "Proof":
        from lrmodel.models.completion.proof.bounds import prove

        return prove(self._reduced(), self.outcome.upper.point.low_rank, self.outcome.lower.dual)

    def uniqueness(self) -> Uniqueness:
        from lrmodel.checker import ProofError
        from lrmodel.models.completion.uniqueness.search import UniquenessSearch

        try:
            return UniquenessSearch(self._reduced(), self.outcome, self._present).run()
        except ProofError as error:
            return Uniqueness("not_established", str(error))

    def _reduced(self) -> "Reduced":
        from lrmodel.models.completion.proof.reduced import Reduced

        normalised, given = self.setting.normalised, self.setting.given
        values = normalised.original.values if given is None else given
        scale = math.copysign(self.scale, self.objective(math.inf))
        return Reduced(normalised, values, self.setting.offset, scale, float(self.objective(0.0)))

    def _present(self, X: LowRank) -> Any:
        require_dense(self._pattern.shape, "the solution", "use result.factors")
        return self.setting.labels.wrap(self.setting.normalised.point(X).dense() + self.setting.offset)

    def title(self) -> str:
        form, (m, n) = self.setting.normalised.original, self._pattern.shape
        name = {Kind.PENALISED: "penalty", Kind.BALL: "max_residual", Kind.SVT: "tau"}.get(form.kind)
        parameter = f", {name} {form.parameter:.6g}" if name else ""
        return f"{form.name} of {m:,} × {n:,} from {len(self._pattern):,} entries{parameter}"

    def notes(self) -> list[str]:
        details = self._details
        notes = centring_notes(details.center, details.offset)
        if path := details.path:
            cut = "" if path.complete else ", on a path that was cut short"
            notes.append(
                f"penalty chosen on {path.held_out:,} held-out entries{cut}: their RMS error is {path.error:.4g}. "
                "They are scattered; runs of gaps are harder to fill"
            )
        return [*notes, *coverage_notes(details, self.setting.labels), NOT_KNOWN_UNIQUE]
