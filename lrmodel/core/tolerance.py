"""The one rule for `optimal`: how far a value may lie above a bound."""

import math
from dataclasses import dataclass, field
from typing import Literal

from lrmodel.core.rounding import SUMMATION_ERROR, Enclosure

# A constraint holds if it is met to this fraction of `tol`, so that slack cannot pay for the gap.
FEASIBILITY = 1e-2
# A rank limit gets this fraction of what other constraints may miss by, since the point must still meet those
# after its trailing singular values are removed.
RANK_SHARE = 0.1
_FINEST = 1e-15  # the least relative accuracy worth asking of a solver


def rank_threshold(tol: float) -> float:
    """The largest σ_{r+1}/σ₁ of a matrix that counts as having rank r, in a solve to this tolerance."""
    return tol * FEASIBILITY * RANK_SHARE


def relative_gap(value: float, bound: float) -> float:
    """By how much `value` exceeds `bound`, relative to the larger. For a solver's own comparisons."""
    return _ratio(value, bound, max(abs(value), abs(bound)))


def _ratio(value: float, bound: float, scale: float) -> float:
    if value == bound:
        return 0.0
    difference = value - bound
    return difference / scale if 0 < scale < math.inf else math.copysign(math.inf, difference)


@dataclass(frozen=True)
class Objective:
    """The user's objective where a form has the value v: sign·(constant + unit·v + added).

    Attributes
    ----------
    added
        A part of the user's terms that the form leaves out, since no point changes it.
    root
        Whether the form squares the user's objective, so that the root of unit·v + added is meant.
    constant
        The constant term that the user wrote.
    sign
        −1 if the user maximises.
    """

    unit: float = 1.0
    added: float = 0.0
    root: bool = False
    constant: float = 0.0
    sign: float = 1.0

    def __call__(self, value: float) -> float:
        return self.sign * (self.constant + self.varying(value))

    def varying(self, value: float) -> float:
        """The objective to minimise, without its constant term."""
        total = self.unit * value + self.added
        return math.copysign(math.sqrt(abs(total)), total) if self.root else total

    def inverse(self, varying: float) -> float:
        """The form's value at which `varying` gives this number."""
        total = varying * abs(varying) if self.root else varying
        return (total - self.added) / self.unit


@dataclass(frozen=True)
class Tolerance:
    """value − bound ≤ max(tol·max(|value|, |bound|), atol, rounding), in the user's objective.

    The objective is taken with and without its constant term, whichever is stricter. All methods take values and
    bounds of the form, and optionally the `Enclosure` of the value.
    """

    tol: float = 1e-6
    atol: float = 0.0
    objective: Objective = field(default_factory=Objective)

    def gap(self, value: float, bound: float, enclosure: Enclosure | None = None) -> float:
        """value − bound, relative to what is allowed over `tol`. So the rule holds where this is at most `tol`."""
        scale = max(self._scales(value, bound, enclosure).values())
        return _ratio(self.objective.varying(value), self.objective.varying(bound), scale)

    def decided_by(
        self, value: float, bound: float, enclosure: Enclosure | None = None
    ) -> Literal["tol", "atol", "rounding"] | None:
        """The first of the three that allows this difference, if any does."""
        ends = self.objective.varying(value), self.objective.varying(bound)
        scales = self._scales(value, bound, enclosure)
        return next((name for name, scale in scales.items() if _ratio(*ends, scale) <= self.tol), None)

    def claim(self, decided_by: str | None) -> str:
        """What `optimal` means where this is what closed the gap, in a sentence."""
        margins = {"atol": f"atol={self.atol:g}", "rounding": "the rounding of the problem's numbers"}
        return f"no feasible point is better by more than {margins.get(decided_by or '', f'a relative {self.tol:g}')}."

    def undercuts(self, value: float, bound: float, enclosure: Enclosure | None = None) -> bool:
        """Whether a value lies below a bound by more than rounding, as that of no feasible point does."""
        return relative_gap(value if enclosure is None else max(value, enclosure.high), bound) < -SUMMATION_ERROR

    def relative(self, value: float) -> float:
        """The accuracy, relative to the form's own value, that the rule asks for. It is at most `tol`."""
        varying = self.objective.varying(value)
        if not (math.isfinite(value) and value):
            return self.tol
        allowed = max(self.tol * min(abs(varying), abs(varying + self.objective.constant)), self.atol)
        change = allowed * (2 * abs(varying) if self.objective.root else 1) / self.objective.unit
        return min(self.tol, max(change / abs(value), _FINEST))

    def _scales(
        self, value: float, bound: float, enclosure: Enclosure | None
    ) -> dict[Literal["tol", "atol", "rounding"], float]:
        varying, constant = self.objective.varying, self.objective.constant
        value, bound = varying(value), varying(bound)
        size = min(max(abs(value), abs(bound)), max(abs(value + constant), abs(bound + constant)))
        rounding = 0.0
        if enclosure is not None:
            low, high = varying(enclosure.low), varying(enclosure.high)
            charge = max(value - high, 0)  # for a repair, which rounding does not excuse
            # The lower end must reach the bound. The width alone would let one term's rounding excuse another's error.
            if low + charge - bound <= self.tol * size:
                rounding = high - low
        return {"tol": size, "atol": self.atol / self.tol, "rounding": rounding / self.tol}
