"""The judgement on someone else's answer."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from lrmodel.core.console import printable
from lrmodel.core.html_repr import card, number, row
from lrmodel.core.rounding import Enclosure
from lrmodel.core.tolerance import FEASIBILITY, Objective, Tolerance
from lrmodel.data.checks import real_number

_RESOLUTION = 1 / 32  # of an enclosure's width: a unit or two in the last place, which evaluating a value can err by


class Standard(NamedTuple):
    """The tolerances of `Model.check`."""

    tol: float
    atol: float
    feasibility: float

    @classmethod
    def of(cls, tol: float, atol: float = 0.0, feasibility_tol: float | None = None) -> "Standard":
        """From the user's arguments, which are checked."""
        tol = real_number("tol", tol, below=1)
        feasibility = FEASIBILITY * tol if feasibility_tol is None else feasibility_tol
        return cls(tol, real_number("atol", atol, zero=True), real_number("feasibility_tol", feasibility, below=1))

    def tolerance(self, objective: Objective) -> Tolerance:
        """The rule for `optimal`, for the values of a form with this objective."""
        return Tolerance(self.tol, self.atol, objective)


@dataclass(frozen=True)
class Comparison:
    """An answer beside the best point and bound known, in the units of one form.

    Attributes
    ----------
    value, charged
        The answer's objective, and that with the cost of repairing its slight misses.
    enclosure
        That of `charged`.
    violation, meets
        The largest relative miss of a constraint, and whether all misses are admitted.
    best
        The value of the best feasible point known.
    """

    tolerance: Tolerance
    value: float
    charged: float
    enclosure: Enclosure
    violation: float
    meets: bool
    bound: float = -math.inf
    best: float = math.inf

    @property
    def feasible(self) -> bool:
        """Whether the answer meets the constraints, and does not beat the bound as only an infeasible one can."""
        return self.meets and not self.tolerance.undercuts(self.charged, self.bound, self.enclosure)

    @property
    def lead(self) -> float:
        """By how much, relatively, the best point beats the answer; 0 if doubles cannot tell them apart."""
        low, high = self.enclosure
        exact_fits = low <= 0 <= self.best  # their values are nothing but rounding
        if exact_fits or abs(self.value - self.best) <= _RESOLUTION * (high - low):
            return 0.0
        return self.tolerance.gap(self.value, self.best)

    @property
    def gap(self) -> float:
        """The relative gap. Rounding excuses no answer when a better one is known."""
        enclosure = None if self.lead > self.tolerance.tol else self.enclosure
        bound = min(self.bound, self.charged) if self.feasible else self.bound
        return self.tolerance.gap(self.charged, bound, enclosure)

    @property
    def status(self) -> Literal["optimal", "suboptimal", "violates", "undecided"]:
        """What is established so far."""
        if not self.feasible:
            return "violates"
        if self.gap <= self.tolerance.tol:
            return "optimal"
        return "suboptimal" if self.lead > self.tolerance.tol else "undecided"

    @property
    def decided_by(self) -> str | None:
        """What closes the gap of an optimal answer: "tol", "atol" or "rounding"."""
        return self.tolerance.decided_by(self.charged, self.bound, self.enclosure) if self.status == "optimal" else None

    @property
    def final(self) -> bool:
        """Whether no further solve could change the status."""
        return self.status != "undecided" and (self.decided_by != "rounding" or self.best < math.inf)


@dataclass(frozen=True, eq=False)
class Verdict:
    """Whether an answer solves a model. Print it for the reasons.

    Attributes
    ----------
    status
        "optimal": it is feasible, and `gap` is at most the tolerance. "suboptimal": `better` beats it by more than
        the tolerance. "violates": it breaks a constraint. "undecided": no bound or better point settles the matter.
    value
        The answer's objective.
    bound, gap
        No feasible point is better than `bound`, and `gap` is the relative distance from `value`.
    violation
        The largest miss of a constraint, relative to its terms.
    better
        A feasible point with a better objective, if the answer is suboptimal.
    mistakes
        The short names of the usual mistakes that the answer shows. `reason` explains them.
    """

    status: Literal["optimal", "suboptimal", "violates", "undecided"]
    value: float
    bound: float
    gap: float
    violation: float
    reason: str
    better: Any = field(default=None, repr=False)
    mistakes: tuple[str, ...] = ()

    @classmethod
    def of(cls, found: Comparison, better: Any, notes: dict[str, str]) -> "Verdict":
        """The verdict with its reason, in the user's units."""
        status, tol, objective = found.status, found.tolerance.tol, found.tolerance.objective
        miss = f"the answer misses a constraint by a relative {found.violation:.2g}"
        reason = {
            "optimal": found.tolerance.claim(found.decided_by),
            "suboptimal": f"another feasible point is better by a relative {found.lead:.2g}, and tol is {tol:g}.",
            "violates": miss + ", and no feasible point has so good a value" * found.meets + ".",
            "undecided": f"no point was found that is better by a relative {tol:g}, and no bound rules one out.",
        }[status]
        value = found.charged if status == "optimal" else found.value
        bound = min(found.bound, value) if status == "optimal" else found.bound
        reason = "\n".join([reason, *notes.values()])
        return cls(status, objective(value), objective(bound), found.gap, found.violation, reason, better, tuple(notes))

    def __bool__(self) -> bool:
        """Whether the answer is optimal, so that `assert model.check(X)` tests what it seems to."""
        return self.status == "optimal"

    def to_dict(self) -> dict[str, Any]:
        """The fields that are not matrices, ready for JSON. An infinite number becomes None."""
        numbers = {name: getattr(self, name) for name in ("value", "bound", "gap", "violation")}
        finite = {name: x if math.isfinite(x) else None for name, x in numbers.items()}
        return {"status": self.status, **finite, "reason": self.reason, "mistakes": list(self.mistakes)}

    def _repr_html_(self) -> str:
        """The judgement, its numbers, and the mistakes that the answer shows."""
        reason, *mistakes = self.reason.split("\n")
        formats = {"value": ".10g", "bound": ".10g", "violation" if self.status == "violates" else "gap": ".1e"}
        rows = [row([number(getattr(self, name), spec)], name) for name, spec in formats.items()]
        return card(self.status, reason, rows, mistakes)

    def __str__(self) -> str:
        lines = [f"{self.status}: {self.reason}", f"value {self.value:.10g}"]
        lines.append(f"bound {self.bound:.10g}" if math.isfinite(self.bound) else "no bound is known")
        lines.append(f"violation {self.violation:.1e}" if self.status == "violates" else f"gap   {self.gap:.1e}")
        if self.status == "undecided" and math.isfinite(self.bound):
            absolute = abs(self.value - self.bound)
            lines[-1] += f", or {absolute:.2g} in the objective's units; if that is close enough, allow it with atol"
        return printable("\n".join(lines).replace("\n", "\n  "))
