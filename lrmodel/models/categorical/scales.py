"""Which columns of numbers are on one scale, as ratings are, and so may lack each other's levels by chance."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

_RISK = 0.01  # that chance alone parts some column from its scale
_MOST = 0.75  # a column with this share of the levels of several others is on their scale, however long it is
_LEEWAY = 2.0  # in log-chance, for each column already on a scale: among many items, some are liked by everyone
_TRIED = 8  # scales that a column is compared with, the latest joined first


@dataclass(eq=False)
class _Scale:
    counts: Counter[Any] = field(default_factory=Counter)
    total: int = 0
    columns: list[int] = field(default_factory=list)

    def surprise(self, tally: dict[Any, int], allowed: float) -> float:
        """−log of the chance that a column on this scale differs from it so much, or infinity if that is too small."""
        size, shared = sum(tally.values()), [level for level in tally if level in self.counts]
        lacked = self.total - sum(self.counts[level] for level in shared)
        added = size - sum(tally[level] for level in shared)
        lacking, adding = _avoiding(size, lacked, size + self.total), _avoiding(self.total, added, size + self.total)
        if not added and len(self.columns) > 1 and len(shared) >= _MOST * len(self.counts):
            return min(lacking, allowed)
        fits = adding <= allowed and lacking <= allowed + _LEEWAY * (len(self.columns) - 1)
        return lacking + adding if fits else math.inf


def shared_scales(tallies: dict[int, dict[Any, int]]) -> dict[int, list[Any]]:
    """The levels of each column in order, given how often it holds each number.

    Columns with the most levels come first. Each joins the scale that explains it best, or starts its own.
    A column without numbers gets the scale with the most columns.
    """
    scales: list[_Scale] = []
    allowed = math.log(max(len(tallies), 1) / _RISK)
    for j in sorted(filter(tallies.get, tallies), key=lambda j: (-len(tallies[j]), -sum(tallies[j].values()))):
        surprises = [scale.surprise(tallies[j], allowed) for scale in scales[:_TRIED]]
        least = min(surprises, default=math.inf)
        scales.insert(0, scales.pop(surprises.index(least)) if least < math.inf else _Scale())
        scales[0].counts.update(tallies[j])
        scales[0].total += sum(tallies[j].values())
        scales[0].columns.append(j)
    usual = sorted(max(scales, key=lambda scale: len(scale.columns), default=_Scale()).counts)
    levels = dict.fromkeys(tallies, usual)
    for scale in scales:
        levels |= dict.fromkeys(scale.columns, sorted(scale.counts))
    return levels


def _avoiding(draws: int, marked: int, total: int) -> float:
    """−log of the chance that so many draws from `total`, without replacement, miss all the marked ones."""
    a, b, c, d = (math.lgamma(total + 1 - k) for k in (0, draws, marked, draws + marked))
    return a - b - c + d
