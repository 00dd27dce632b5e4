"""The answer to a model, with what is proved about it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lrmodel.core.answer import Answer, Factors, relative_distance
from lrmodel.core.certificate import Evidence
from lrmodel.core.console import printable
from lrmodel.core.html_repr import card, number, row
from lrmodel.core.loop import Outcome, Record
from lrmodel.core.status import Ending, Status

if TYPE_CHECKING:
    from lrmodel.checker import Proof
    from lrmodel.core.uniqueness import Uniqueness

_EVIDENCE = {
    Evidence.FLOAT: "a dual point checked in floating point",
    Evidence.PROBABILISTIC: "a dual point checked by a random test that errs with probability below 1e-12",
}
_REMEDY = {
    Ending.ITERATIONS: "Raise max_iterations, or go on with start=result.",
    Ending.TIME: "Raise time_limit, or go on with start=result.",
    Ending.INTERRUPTED: "Go on with start=result.",
    Ending.STALLED: "Try a larger tol or atol, or another method.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A point, its value, and a bound on the optimum. Print it for a summary in plain words.

    The optimum lies between `bound` and `value`. That the point solves the model does not mean that it is
    the only solution, nor that it is the matrix that produced the data.
    """

    outcome: Outcome
    answer: Answer

    @property
    def status(self) -> Status:
        """What is established; it equals a string such as "optimal"."""
        return self.outcome.status

    @property
    def value(self) -> float:
        """The objective at `solution`."""
        return self.answer.objective(self.outcome.upper.value)

    @property
    def bound(self) -> float:
        """No feasible point has a better objective than this. Infinite if nothing is known."""
        return self.answer.objective(self.outcome.bound)

    @property
    def gap(self) -> float:
        """|value − bound| / max(|value|, |bound|), or less where `atol` or rounding allows more than `tol`.

        It is NaN if the model is infeasible or unbounded.
        """
        return math.nan if self.status in (Status.INFEASIBLE, Status.UNBOUNDED) else self.outcome.gap

    @property
    def evidence(self) -> Evidence:
        """What `bound` rests on: "float", "probabilistic" or "none"."""
        return self.outcome.lower.evidence

    @property
    def method(self) -> str:
        """The method that ran."""
        return self.outcome.method

    @property
    def iterations(self) -> int:
        """The method's iterations."""
        return self.outcome.iterations

    @property
    def seconds(self) -> float:
        """The time that the solve took, certificate included."""
        return self.outcome.seconds

    @cached_property
    def history(self) -> tuple[Record, ...]:
        """(time, value, bound) of each iterate."""
        convert = self.answer.objective
        return tuple(Record(time, convert(value), convert(bound)) for time, value, bound in self.outcome.history)

    @property
    def solution(self) -> Any:
        """The value of the model's variable, with the data's labels. Each access forms a new array."""
        return self.answer.solution()

    @cached_property
    def factors(self) -> Factors:
        """`U, s, Vh` of the solution, without the offset if the data were centred."""
        return self.answer.factors()

    @property
    def rank(self) -> int:
        """The number of `factors`."""
        return self.answer.rank()

    @property
    def dual(self) -> Any:
        """The dual point that shows `bound`, or None. For completion, Y as a sparse array."""
        return self.answer.dual()

    @cached_property
    def details(self) -> Any:
        """What is particular to the model."""
        return self.answer.details()

    def predict(self, rows: Any, cols: Any) -> Any:
        """The solution's entries at these rows and columns, without forming it.

        `rows` and `cols` broadcast together. They are labels if the data had labels, and otherwise
        positions; integers are also taken as positions where the labels are not numbers.
        """
        return self.answer.predict(rows, cols)

    def prove(self) -> "Proof":
        """Bounds in exact rational arithmetic, which can be saved and verified. Raises `ProofError` if it cannot."""
        return self.answer.prove()

    def uniqueness(self) -> "Uniqueness":
        """Whether the model has only this solution, or how close to it all others lie."""
        return self.answer.uniqueness()

    def distance(self, other: "Result") -> float:
        """The Frobenius distance from another solution of the same model, relative to the larger."""
        if type(self.answer).distance is type(other.answer).distance:
            return self.answer.distance(other.answer)
        return relative_distance(self.answer.matrix(), other.answer.matrix())

    def __getitem__(self, variable: Any) -> Any:
        return self.answer.value_of(variable)

    def to_dict(self) -> dict[str, Any]:
        """The fields that are not matrices, ready for JSON. An infinite number becomes None."""
        names = ("status", "value", "bound", "gap", "evidence", "rank", "method", "iterations", "seconds")
        fields = {name: getattr(self, name) for name in names}
        return _plain(fields | {"history": [r._asdict() for r in self.history], "details": self.details.to_dict()})

    def __repr__(self) -> str:
        return f"<Result {self.status}: value {self.value:.10g}, bound {self.bound:.10g}, gap {self.gap:.1e}>"

    def _repr_html_(self) -> str:
        """The status in words, the numbers, and what is not established."""
        bound = number(self.bound)
        if math.isfinite(self.bound):
            bound += f" (evidence: {self.evidence})"
        rows = [
            ("model", self.answer.title()),
            ("value", number(self.value)),
            ("bound", bound),
            ("gap", f"{self.gap:.1e}" if math.isfinite(self.value - self.bound) else "none"),
            *([("rank", str(self.rank))] if math.isfinite(self.value) and self.rank is not None else []),
            ("method", f"{self.method}: {self.iterations:,} iterations, {self.seconds:.3g} s"),
        ]
        return card(self.status, self.verdict(), [row([text], name) for name, text in rows], self.answer.notes())

    def __str__(self) -> str:
        lines = [f"{self.status}: {self.verdict()}", self.answer.title()]
        outcome = self.outcome
        if math.isfinite(outcome.upper.value):
            lines.append(f"value {self.value:.10g}" + ("" if self.rank is None else f" at rank {self.rank}"))
        if math.isfinite(outcome.bound):
            lines.append(f"bound {self.bound:.10g}, from {_EVIDENCE[self.evidence]}")
        elif self.status not in (Status.INFEASIBLE, Status.UNBOUNDED):
            lines.append("no bound is known")
        if math.isfinite(self.gap) and math.isfinite(outcome.bound):
            lines.append(f"gap   {self.gap:.1e}" + self._absolute_gap())
        lines.append(f"{self.method}: {self.iterations} iterations, {self.seconds:.3g} s")
        return printable("\n  ".join(lines + self.answer.notes()))

    def _absolute_gap(self) -> str:
        """What follows the relative gap where `tol` did not close it."""
        outcome, varying = self.outcome, self.answer.objective.varying
        if outcome.decided_by == "tol":
            return ""
        absolute = f", or {varying(outcome.upper.value) - varying(outcome.bound):.2g} in the objective's units"
        return absolute if outcome.closed else f"{absolute}; if that is close enough, allow it with atol"

    def verdict(self) -> str:
        """What the status means here, in a sentence."""
        ending = self.outcome.ending
        return {
            Status.OPTIMAL: self.outcome.tolerance.claim(self.outcome.decided_by),
            Status.FEASIBLE: "the point meets every constraint, but is not shown to be the best.",
            Status.STOPPED: f"not shown to be optimal, because {ending}. {_REMEDY.get(ending, '')}",
            Status.NOT_FOUND: "no point that meets the constraints was found; one may still exist. Try more restarts.",
            Status.INFEASIBLE: "a certificate shows that no point meets the constraints.",
            Status.UNBOUNDED: "a certificate shows that the objective improves without limit.",
        }[self.status].strip()


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, complex):
        return {"real": value.real, "imag": value.imag}
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, str) else value
