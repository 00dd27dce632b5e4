"""An approximation's answer in the user's shape, units and labels."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lrmodel.core.answer import FactoredAnswer
from lrmodel.core.loop import Outcome
from lrmodel.core.reduction import Reduction
from lrmodel.core.status import Status
from lrmodel.core.tolerance import Objective
from lrmodel.core.uniqueness import Uniqueness
from lrmodel.core.variables import matrix_variable
from lrmodel.data.coverage import Coverage
from lrmodel.data.estimates import NOT_KNOWN_UNIQUE, Covered, centring_notes, coverage_notes
from lrmodel.data.labels import Labels
from lrmodel.linalg.arrays import Array, frozen
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.approximation import proof
from lrmodel.models.approximation.forms.fit import Approximation, SearchedPoint
from lrmodel.models.approximation.unitary.form import Unitary, UnitaryScaling
from lrmodel.models.approximation.weighted.form import Weighted

if TYPE_CHECKING:
    import cvxpy as cp

    from lrmodel.checker import Proof
    from lrmodel.language.parts import Reading

_FAR = 10  # the solution's root mean square over the largest entry of the data


@dataclass(frozen=True, eq=False)
class ApproximationDetails(Covered):
    """What is particular to an approximation.

    Attributes
    ----------
    error
        The norm of the error: `value` without its square or p-th power. A ridge term is part of it.
    unique
        Whether the model has only one solution, or None if that is not established.
    minima, hits
        The value at which each start of the search ended, and how many of those match the best.
    ridge
        The ridge that was given or chosen.
    center, offset
        The centring asked for, and what was subtracted: a number, or one for each column.
    parts, row_part, column_part
        The number of connected parts of the pattern, and each line's part, or −1 if it has no data. The data
        say nothing about entries between parts.
    empty_rows, empty_columns
        The positions of rows and columns without data. The solution there is only the offset.
    """

    error: float
    unique: bool | None
    minima: tuple[float, ...]
    hits: int
    ridge: float
    center: str | None
    offset: Any
    parts: int
    row_part: Array = field(repr=False)
    column_part: Array = field(repr=False)

    @property
    def starts(self) -> int:
        """The number of starts that ran to their end."""
        return len(self.minima)

    def to_dict(self) -> dict[str, Any]:
        """The details by name."""
        names = "error", "unique", "starts", "hits", "minima", "ridge", "center", "offset", "parts"
        return {name: getattr(self, name) for name in (*names, "empty_rows", "empty_columns")}


@dataclass(frozen=True, eq=False)
class StatedApproximation:
    """An approximation as the user stated it: a form for the data less their `offset`, and their labels."""

    form: Approximation
    labels: Labels = field(default_factory=Labels)
    center: str | None = None
    offset: Array = field(default_factory=lambda: np.zeros(()))
    chose_ridge: bool = False

    @property
    def ridge(self) -> float:
        """The weight of ‖X‖² in the objective."""
        return self.form.ridge if isinstance(self.form, Weighted) else 0.0

    def variable(self) -> "cp.Variable":
        """A new cvxpy variable for the solution."""
        return matrix_variable(self.form.shape, self.form.dtype.kind == "c")

    def problem(self, X: "cp.Variable") -> "cp.Problem":
        """The problem in cvxpy, in the data's units."""
        import cvxpy as cp

        from lrmodel.language.atoms import rank

        part = X if self.center is None else X - np.broadcast_to(self.offset, X.shape)
        objective, constraints = self.form.declare(part)
        return cp.Problem(cp.Minimize(objective), [*constraints, rank(part) <= self.form.rank])

    def title(self) -> str:
        """One line that says what is solved."""
        (m, n), observed = self.form.shape, self.form.observed
        gaps = f" from {len(observed):,} entries" if observed is not None and len(observed) < m * n else ""
        return f"{self.form.name} of {m:,} × {n:,}{gaps}, at rank {self.form.rank}"


@dataclass(frozen=True, eq=False)
class ApproximationAnswer(FactoredAnswer):
    """See `Result`."""

    stated: StatedApproximation
    scaling: Reduction
    outcome: Outcome

    @cached_property
    def low_rank(self) -> LowRank:
        """The solution without its offset."""
        return self.scaling.point(self.outcome.upper.point)

    @property
    def objective(self) -> Objective:
        return self.scaling.objective

    @property
    def labels(self) -> Labels:
        return self.stated.labels

    @property
    def offset(self) -> Array:
        return self.stated.offset

    def dual(self) -> Any:
        return self.scaling.dual(self.outcome)

    def prove(self) -> "Proof":
        return proof.prove(self.stated.form, self._read, self.matrix, self.outcome.tol)

    def _read(self) -> "Reading":
        from lrmodel.language.reading import read

        return read(self.stated.problem(self.stated.variable()))

    def details(self) -> ApproximationDetails:
        return self._details

    @cached_property
    def _details(self) -> ApproximationDetails:
        stated, outcome = self.stated, self.outcome
        X = outcome.upper.point
        (m, n), observed = stated.form.shape, stated.form.observed
        coverage = Coverage(np.zeros(m, int), np.zeros(n, int), 1) if observed is None else Coverage.of(observed)
        minima = X.minima if isinstance(X, SearchedPoint) else ()
        return ApproximationDetails(
            error=stated.form.error(self.scaling.objective(outcome.upper.value)),
            unique=self._unique(),
            minima=tuple(map(self.objective, minima)),
            hits=sum(outcome.ties(value) for value in minima if value < math.inf),
            ridge=stated.ridge,
            center=stated.center,
            offset=frozen(stated.offset) if stated.offset.ndim else stated.offset.item(),
            parts=coverage.parts,
            row_part=coverage.row_part,
            column_part=coverage.column_part,
        )

    def _unique(self) -> bool | None:
        form, stated, spectrum = self.outcome.form, self.stated.form, self.outcome.lower.dual
        if not isinstance(form, Unitary) or spectrum is None or not self.outcome.closed:
            return None
        # Singular weights make the form smaller, and what they ignore can be changed at no cost.
        singular_weights = math.prod(form.shape) < math.prod(stated.shape)
        if singular_weights and stated.rank:
            return False
        return form.unique(*spectrum)

    def uniqueness(self) -> Uniqueness:
        form, unique = self.outcome.form, self._unique()
        if unique is None:
            return Uniqueness("not_established", "the test needs a truncated SVD whose singular values settle it")
        if unique:
            reason = "the data's singular values leave no other matrix of this rank as near"
            return Uniqueness("unique", reason, radius=0.0, _solution=self.solution)
        assert isinstance(form, Unitary) and isinstance(self.scaling, UnitaryScaling)
        other = self.scaling.unseen(self.low_rank)
        other = other or self.scaling.point(form.rival(self.outcome.upper.point, self.outcome.lower.dual.low))
        reason = "singular values tie, or the objective does not see all of the error"
        return Uniqueness(
            "not_unique", reason, other_solution=self.stated.labels.wrap(other.dense() + self.stated.offset)
        )

    def title(self) -> str:
        return self.stated.title()

    def notes(self) -> list[str]:
        details = self._details
        notes = centring_notes(details.center, details.offset)
        if details.ridge:
            chosen = ", chosen on held-out entries; ridge=0 is plain least squares" * self.stated.chose_ridge
            notes.append(f"ridge {details.ridge:.6g}{chosen}")
        form, X = self.outcome.form, self.outcome.upper.point
        if isinstance(form, Weighted) and not form.complete and form.overshoot(math.sqrt(X.inner(X))) > _FAR:
            remedy = "a ridge" if self.stated.chose_ridge else 'completion(ridge="auto")'
            notes.append(f"the gaps hold values far beyond the data, which are seldom estimates: use {remedy}")
        if details.hits and self.outcome.status is not Status.OPTIMAL:
            notes.append(f"the best value was met by {details.hits} of {details.starts} starts")
        return [*notes, *coverage_notes(details, self.stated.labels), _UNIQUENESS[details.unique]]


_UNIQUENESS = {
    True: "the model has only one solution",
    False: "the model has other solutions, just as good",
    None: NOT_KNOWN_UNIQUE,
}
