"""The answer to a structured approximation, in the user's shape and units."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lrmodel.core.answer import Answer, Factors, ReadyAnswer, relative_distance
from lrmodel.core.loop import Outcome
from lrmodel.core.tolerance import Objective
from lrmodel.data.labels import Labels
from lrmodel.linalg.arrays import Array, adjoint, gaussian
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.modes import Modes
from lrmodel.models.structured.form.affine import StructureMap
from lrmodel.models.structured.form.lifting import LiftedDual, PerspectiveDual
from lrmodel.models.structured.form.problem import Fit
from lrmodel.models.structured.form.scaling import StructuredScaling

if TYPE_CHECKING:
    from lrmodel.checker import Proof

_RELAXATIONS = {LiftedDual: "lifted", PerspectiveDual: "perspective"}


@dataclass(frozen=True, eq=False)
class StructuredDetails:
    """What is particular to a structured approximation. Without a point, the kernel is None.

    Attributes
    ----------
    kernel
        Orthonormal rows R with R·S = 0, or with S·Rᵀ = 0 if S has more rows than columns. For series, one row:
        their recurrence Σ R[0, k]·y[t + k] = 0, which is the kernel of the Hankel matrix with rank + 1 rows.
    poles
        For series, that recurrence's roots. They are computed first, and are the more accurate of the two.
    relaxation
        What the bound comes from: "lifted", "perspective", or "drop" for the bound 0.
    """

    kernel: Array | None
    poles: Array | None
    relaxation: str

    def to_dict(self) -> dict[str, Any]:
        """The details by name, without those that are as large as the data."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}


@dataclass(frozen=True, eq=False)
class StructuredSetting:
    """Everything that lies between a user's structured problem and its form.

    Attributes
    ----------
    structure
        The user's matrix, as a map of the form's parameters in the user's units.
    like
        An array with the shape and type of the solution.
    describe
        Gives an application's own details, from the answer and the general ones.
    """

    scaled: StructuredScaling
    structure: StructureMap
    like: Array
    title: str
    labels: Labels = Labels()  # noqa: RUF009
    describe: Callable[["StructuredAnswer", StructuredDetails], Any] | None = None


@dataclass(frozen=True, eq=False)
class StructuredAnswer(ReadyAnswer):
    """See `Result`. The solution is p̂, while `factors`, `rank` and `predict` are about the matrix S(p̂)."""

    setting: StructuredSetting
    outcome: Outcome

    @property
    def fit(self) -> Fit | None:
        """The point, in the form's units."""
        return self.outcome.upper.point

    @property
    def parameters(self) -> Array:
        """The form's parameters in the user's units."""
        if self.fit is None:
            raise ValueError("no point that meets the rank limit was found")
        return self.setting.scaled.point(self.fit)

    @property
    def objective(self) -> Objective:
        return self.setting.scaled.objective

    def matrix(self) -> Any:
        return self.fit and self.parameters.view(self.setting.like.dtype).reshape(self.setting.like.shape)

    @property
    def labels(self) -> Labels:
        return self.setting.labels

    @cached_property
    def low_rank(self) -> LowRank:
        """The factors of S(p̂)."""
        form, S = self.setting.scaled.form, self.setting.structure(self.parameters)
        rank = form.rank // form.copies
        if min(S.shape) <= 4 * rank + 20:
            X = LowRank.of(S)
        else:  # the rank is exact, so a few random combinations of the columns span them all
            Q = np.linalg.qr(S @ gaussian(np.random.default_rng(0), (S.shape[1], rank + 10), S.dtype))[0]
            X = LowRank.of(adjoint(Q) @ S)
            X = LowRank(Q @ X.U, X.s, X.V)
        return LowRank(X.U[:, :rank], X.s[:rank], X.V[:, :rank])

    def factors(self) -> Factors:
        return Factors.of(self.low_rank)

    def rank(self) -> int:
        return 0 if self.fit is None else self.low_rank.rank

    def dual(self) -> Any:
        return self.setting.scaled.dual(self.outcome)

    def details(self) -> Any:
        model = self.fit and self.fit.model
        kernel = poles = None
        if isinstance(model, Modes):
            kernel = model.recurrence()[None]
            by_frequency = np.lexsort((abs(model.poles), np.angle(model.poles)))
            poles = model.poles[by_frequency]
        elif isinstance(model, np.ndarray) and self.setting.scaled.form.copies == 1:
            kernel = np.linalg.qr(model.T)[0].T
        elif self.fit is not None:
            S, form = self.setting.structure(self.parameters), self.setting.scaled.form
            triangle = np.linalg.qr(S.T if S.shape[0] <= S.shape[1] else S, mode="r")
            kernel = np.linalg.svd(triangle)[2][form.rank // form.copies :].conj()
        relaxation = _RELAXATIONS.get(type(self.dual()), "drop")
        general = StructuredDetails(kernel, poles, relaxation)
        return self.setting.describe(self, general) if self.setting.describe and self.fit else general

    def predict(self, rows: Any, cols: Any) -> Any:
        structure = self.setting.structure
        shape, i, j = Labels().pairs(rows, cols, structure.shape)
        entries = structure.linear[i * structure.shape[1] + j] @ self.parameters + structure.offset[i, j]
        return entries.reshape(shape)[()]

    def distance(self, other: Answer) -> float:
        unit = self.setting.scaled.unit  # so that no square overflows
        return relative_distance(self.matrix() / unit, other.matrix() / unit)

    def prove(self) -> "Proof":
        from lrmodel.models.structured.proof import prove

        return prove(self.setting.scaled, self.dual())

    def title(self) -> str:
        return self.setting.title

    def notes(self) -> list[str]:
        relaxation = _RELAXATIONS.get(type(self.dual()))
        notes = [f"the bound comes from the {relaxation} relaxation"] if relaxation else []
        if missing := int(np.count_nonzero(self.setting.scaled.form.weights == 0)):
            notes.append(f"{missing:,} missing value(s) are filled in; that the data determine them is not established")
        return notes
