"""The answer to a completion by a surrogate of the rank."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from lrmodel.core.answer import Answer, refuse_proof, relative_distance
from lrmodel.language.surrogates import LogDet, Surrogate
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.completion.answer import CompletionAnswer, CompletionDetails
from lrmodel.models.surrogate.scales import Choice


@dataclass(frozen=True, eq=False)
class SurrogateDetails(CompletionDetails):
    """Those of any completion, with the function that was minimised.

    Attributes
    ----------
    scale, effective_rank
        For a log-determinant: its scale, and how many singular values exceed that.
    """

    surrogate: Surrogate
    scale: float | None
    effective_rank: int | None

    def to_dict(self) -> dict[str, Any]:
        """The details by name."""
        return super().to_dict() | {"surrogate": type(self.surrogate).__name__}


@dataclass(frozen=True, eq=False)
class SurrogateAnswer(CompletionAnswer):
    """See `Result`. The form's point is dense; `factors` leave out its singular values below `tol` of the largest."""

    choice: Choice

    uniqueness = Answer.uniqueness

    @cached_property
    def low_rank(self) -> LowRank:
        X = LowRank.of(self.outcome.upper.point)
        return self.setting.normalised.point(X.above(self.outcome.tol * X.s.max(initial=0)))

    @cached_property
    def _dense(self) -> Array:
        normalised, W = self.setting.normalised, self.outcome.upper.point
        X = np.zeros(self._pattern.shape, W.dtype)
        X[np.ix_(normalised.rows, normalised.cols)] = normalised.unit * (W if normalised.order is None else W.conj().T)
        X += self.setting.offset
        fixed = normalised.original.fixed  # taking the offset out and putting it back would round them
        X[self._pattern.rows[fixed], self._pattern.cols[fixed]] = np.asarray(self.setting.given)[fixed]
        return X

    def matrix(self) -> Array:
        return self._dense.copy()

    def rank(self) -> int:
        return self.low_rank.rank

    def predict(self, rows: Any, cols: Any) -> Any:
        return self._entries(self._dense, rows, cols)

    def distance(self, other: "SurrogateAnswer") -> float:
        return relative_distance(self.outcome.upper.point, other.outcome.upper.point)

    def details(self) -> SurrogateDetails:
        function, error = self.choice.form.function, self.choice.error
        general = {name: getattr(self._details, name) for name in CompletionDetails.__dataclass_fields__}
        general["held_out_error"] = error and error * self.choice.form.unit
        scale = function.scale if isinstance(function, LogDet) else None
        above = None if scale is None else self.low_rank.above(scale).rank
        return SurrogateDetails(**general, surrogate=function, scale=scale, effective_rank=above)

    def prove(self) -> NoReturn:
        refuse_proof(
            f"there is no bound to prove: completion by {type(self.choice.form.function).__name__} is not known to be "
            "convex. Without surrogate, completion minimises the nuclear norm, and that can be proved"
        )

    def title(self) -> str:
        details = self.details()
        scale = f" at scale {details.scale:.6g}" if details.scale else ""
        return f"{super().title()}, by {type(details.surrogate).__name__}{scale}"

    def notes(self) -> list[str]:
        details, notes = self.details(), []
        above, count = details.effective_rank, self.low_rank.rank
        if above is not None and above < count:
            notes.append(f"effective rank {above}: that many of the {count} singular values exceed the scale")
        if details.held_out_error is not None:
            cut = ", in a search that was cut short" if self.choice.ending else ""
            notes.append(f"chosen on held-out entries{cut}: their RMS error is {details.held_out_error:.4g}")
        return notes + super().notes()
