"""The answer to a hand-written model."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lrmodel.core.answer import Answer, Factors, relative_distance
from lrmodel.core.loop import Outcome
from lrmodel.core.status import Status
from lrmodel.core.tolerance import FEASIBILITY, rank_threshold
from lrmodel.data.labels import Labels
from lrmodel.general.lowering.feasibility import Evaluation
from lrmodel.general.lowering.lower import Lowered
from lrmodel.general.presentation import Presentation
from lrmodel.general.problem_answer import ProblemAnswer
from lrmodel.language.affine import Affine
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank

if TYPE_CHECKING:
    from lrmodel.checker import Proof


@dataclass(frozen=True)
class ProblemDetails:
    """What is particular to a hand-written model.

    Attributes
    ----------
    violation
        The largest error in a constraint other than a rank limit, relative to its scale; 0 if it is rounding.
    rank_error
        The largest σ_{r+1}/σ₁ under a rank limit, with the matrix balanced; 0 if it is rounding.
    relaxation
        What the bound comes from: "perspective", "drop", or None if the problem is convex.
    estimate
        Where no bound is established, a dual value that may be near one. It proves nothing.
    """

    violation: float | None
    rank_error: float | None
    relaxation: str | None
    estimate: float | None

    def to_dict(self) -> dict[str, Any]:
        """The details by name."""
        return {name: np.asarray(value) if np.ndim(value) else value for name, value in vars(self).items()}


class VariablesAnswer(ProblemAnswer):
    """An answer whose point has coordinates `x` that give the user's variables."""

    present: Presentation

    @abstractmethod
    def _evaluation(self, x: Array) -> Evaluation:
        """The problem at these coordinates of the form."""

    @property
    def _relaxation(self) -> str | None:
        return None

    @cached_property
    def values(self) -> dict[int, Array] | None:
        """Each variable's value by id, unless there is no point to show."""
        point = self.outcome.upper.point
        if point is None or self.outcome.status in (Status.NOT_FOUND, Status.INFEASIBLE, Status.UNBOUNDED):
            return None
        return self.reduction.point(point)

    def _value(self, variable: Any) -> Any:
        return None if self.values is None else self.values[variable.id].copy()[()]

    def matrix(self) -> Any:
        if self.present.main is None:
            raise ValueError("the problem has several variables, so ask for one by result[variable]")
        return self.value_of(self.present.main)

    @property
    def labels(self) -> Labels:
        return self.present.labels

    def _spectral(self) -> tuple[Affine, int | None] | None:
        """The first expression under a rank limit, or else under a nuclear norm, or else the matrix variable."""
        reading = self.reading
        found: list[tuple[Affine, int | None]] = [(c.of, c.limit) for c in reading.of_kind("rank")]
        normed: list[Any] = [*reading.objective.norms, *reading.of_kind("norm")]
        found += [(term.of, None) for term in normed if term.norm.nuclear]
        found += [(term.of, None) for term in reading.objective.surrogates]
        variables = [self.present.main] if self.present.main is not None else reading.space.variables
        found += [(reading.space.affine(variable), None) for variable in variables if variable.ndim == 2]
        return found[0] if found else None

    @cached_property
    def _factors(self) -> Any:
        if self.values is None or (spectral := self._spectral()) is None:
            return None
        of, limit = spectral
        X = LowRank.of(of(self.reading.space.coordinates(self.values)))
        exact = limit is not None and self.outcome.upper.value < np.inf
        size = max(X.s.max(initial=0), 1e-4 * np.abs(of.offset).max())
        threshold = rank_threshold(self.outcome.tol) if exact else self.outcome.tol
        return Factors.of(X.above(threshold * size))

    def factors(self) -> Any:
        return self._factors

    def rank(self) -> Any:
        return None if self._factors is None else len(self._factors.s)

    def details(self) -> ProblemDetails:
        reading, lower = self.reading, self.outcome.lower
        violation = rank_error = None
        if self.values is not None:
            misses = list(self._evaluation(self.outcome.upper.point.x).misses())
            limits = len(reading.of_kind("rank"))
            if limits:
                rank_error = max((miss.violation for miss in misses if miss.kind == "rank"), default=0.0)
            if len(reading.constraints) > limits:
                violation = max((miss.violation for miss in misses if miss.kind != "rank"), default=0.0)
        estimate = self.objective(lower.estimate) if np.isfinite(lower.estimate) else None
        general = ProblemDetails(violation, rank_error, self._relaxation, estimate)
        return general if self.present.details is None else self.present.details(self, general)

    def distance(self, other: Answer) -> float:
        variables = self.reading.space.variables
        a, b = (np.concatenate([np.ravel(answer.value_of(v)) for v in variables]) for answer in (self, other))
        return relative_distance(a, b)

    def title(self) -> str:
        reading = self.reading
        sense = "maximised" if reading.sign < 0 else "minimised"
        return f"{self.reduction.form.name}, {sense} over {reading.space.size:,} real unknowns"

    def notes(self) -> list[str]:
        return [*self._caveats(), *self.present.notes]

    def _caveats(self) -> list[str]:
        if self.outcome.status is Status.STOPPED and self.values is not None and self.outcome.upper.value == np.inf:
            return ["the solution is the last iterate, which does not meet the constraints"]
        if self.outcome.status is Status.FEASIBLE and self._relaxation == "drop":
            return ["the objective is not strongly convex in the limited matrix, so the bound ignores the rank limit"]
        return []


@dataclass(frozen=True, eq=False)
class GeneralAnswer(VariablesAnswer):
    """See `Result`."""

    lowered: Lowered
    present: Presentation
    outcome: Outcome

    @property
    def reduction(self) -> Lowered:
        return self.lowered

    def _evaluation(self, x: Array) -> Evaluation:
        return Evaluation(self.lowered.constraints, x[: self.reading.space.size], FEASIBILITY * self.outcome.tol)

    @property
    def _relaxation(self) -> str | None:
        form, dual = self.lowered.form, self.outcome.lower.dual
        if form.convex or not form.program.boundable:
            return None
        frame = form.frame if dual is None or dual.ray else dual.frame
        return "perspective" if any(block.mu for _, _, block in frame.form.ranks()) else "drop"

    def prove(self) -> "Proof":
        from lrmodel.general.proof.statement import prove, prove_from

        lower = self.outcome.lower
        if lower.dual is None or lower.dual.frame.is_exact:
            return prove(self.lowered, lower)
        return prove_from(self.reading, self.values, self.outcome.tol)
