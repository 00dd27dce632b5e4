"""What the starts of a local method have reached, and when to make no more of them.

A family says only what it takes as enough. No rule looks at the clock, so that runs repeat.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from lrmodel.core.tolerance import relative_gap

RIVAL = 0.03  # a worse minimum within this relative gap shows that good minima are many


@dataclass(eq=False)
class Starts:
    """The record of a search.

    Attributes
    ----------
    tol, noise
        Values within this relative gap, once the absolute `noise` is allowed for, are one minimum.
    values
        Where each start ended; infinite if at no feasible point.
    least
        The least value known.
    steps
        Those of all the starts together. The solver counts them.
    """

    tol: float
    noise: float = 0.0
    values: list[float] = field(default_factory=list)
    least: float = math.inf
    steps: int = 0

    def __len__(self) -> int:
        return len(self.values)

    def record(self, value: float, known: float = math.inf) -> None:
        """Note the end of a start. `known` is the value of a point that may be no such end, such as the user's."""
        self.values.append(value)
        self.least = min(self.least, value, known)

    @property
    def hits(self) -> int:
        """How many starts ended at the least value."""
        return sum(gap <= self.tol for gap in self._gaps())

    @property
    def fruitless(self) -> int:
        """How many starts have followed the first that ended at the least value, or else the first of all."""
        first = next((k for k, gap in enumerate(self._gaps()) if gap <= self.tol), 0)
        return max(len(self) - 1 - first, 0)

    @property
    def has_rival(self) -> bool:
        """Whether a start ended at another minimum that is nearly as good."""
        return any(self.tol < gap <= RIVAL for gap in self._gaps())

    def suffice(self, reasons: Iterable["Enough"], restarts: int | None, planned: int = 1) -> bool:
        """Whether to stop: after the `planned` starts and the user's `restarts`, or by default for any one reason."""
        if restarts is not None:
            return len(self) >= planned + restarts
        return any(reason.holds(self) for reason in reasons)

    def _gaps(self) -> list[float]:
        level = self.least + self.noise
        return [relative_gap(value, level) if value < math.inf else math.inf for value in self.values]


@dataclass(frozen=True)
class Enough:
    """One reason to stop, which holds once all its conditions do.

    Attributes
    ----------
    starts, hits, fruitless, steps
        The least of each of these counts; see `Starts`.
    mean_steps
        The most steps that a start may have taken on average.
    feasible
        Whether a feasible point must be known.
    unrivalled
        Whether no start may have ended at another minimum that is nearly as good.
    """

    starts: float = 0
    hits: float = 0
    fruitless: float = 0
    steps: float = 0
    mean_steps: float = math.inf
    feasible: bool = False
    unrivalled: bool = False

    def holds(self, found: Starts) -> bool:
        """Whether the starts so far meet every condition."""
        return (
            len(found) >= self.starts
            and found.hits >= self.hits
            and found.fruitless >= self.fruitless
            and found.steps >= self.steps
            and found.steps <= self.mean_steps * max(len(found), 1)
            and (found.least < math.inf or not self.feasible)
            and not (self.unrivalled and found.has_rival)
        )


def out_of_patience(patience: float) -> list[Enough]:
    """So many starts have brought nothing better, or five times as many have run in all."""
    return [Enough(fruitless=patience), Enough(starts=5 * patience)]
