"""A completion as the exact checker sees it, beside the same problem in floats."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from lrmodel.checker.exact import require
from lrmodel.checker.fields import Fields
from lrmodel.checker.problem import MOST_CELLS, PROBLEM_KEYS, Problem
from lrmodel.checker.semidefinite import MOST_ORDER
from lrmodel.core.rationals import Json, exactly, rounded
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.embedding import Embedding
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.completion.normalise import Normalised


def admit(m: int, n: int, dtype: np.dtype) -> None:
    """Refuse data that occupy too many rows and columns for exact arithmetic."""
    copies = 2 if dtype.kind == "c" else 1
    require(
        copies * min(m, n) <= MOST_ORDER and copies**2 * m * n <= MOST_CELLS,
        f"exact arithmetic is limited to {MOST_CELLS // copies**2:,} cells and a shorter side of "
        f"{MOST_ORDER // copies:,}, and these data fill {m:,} × {n:,}",
    )


def data_section(pattern: Pattern, values: Array) -> Json:
    """Observed entries as a proof states them."""
    return {
        "shape": [int(size) for size in pattern.shape],
        "rows": pattern.rows.tolist(),
        "cols": pattern.cols.tolist(),
        "field": "complex" if values.dtype.kind == "c" else "real",
        "values": exactly(values),
    }


@dataclass(frozen=True, eq=False)
class Reduced:
    """The checker reduces a problem as `Normalised` and `Embedding` do, but keeps the user's units.

    Attributes
    ----------
    given, offset
        The user's own values, and what was subtracted from them.
    scale, constant
        The user's objective is constant + scale times the completion's.
    """

    normalised: Normalised
    given: Array
    offset: Array
    scale: float = 1.0
    constant: float = 0.0

    def __post_init__(self) -> None:
        form = self.normalised.form
        admit(*form.pattern.shape, form.values.dtype)

    @cached_property
    def embedding(self) -> Embedding:
        """From the normalised form to the checker's real one."""
        return Embedding.of(self.normalised.form.pattern, self.normalised.form.values.dtype)

    @cached_property
    def section(self) -> Json:
        """The problem as a proof states it."""
        form = self.normalised.original
        weights = form.weights
        return {
            "model": str(form.kind),
            "parameter": str(Fraction(form.parameter)),
            "data": data_section(form.pattern, self.given),
            "offset": exactly(self.offset.astype(self.given.dtype)) if self.offset.any() else None,
            "weights": None if weights is None else exactly(np.where(form.fixed, 1.0, weights)),
            "fixed": [] if weights is None else np.flatnonzero(form.fixed).tolist(),
        }

    @cached_property
    def problem(self) -> Problem:
        """The checker's reading of it."""
        return Problem.read(Fields(self.section, "problem", PROBLEM_KEYS))

    @property
    def unit(self) -> Fraction:
        """What 1 in a normalised point stands for."""
        return Fraction(self.normalised.unit)

    @cached_property
    def grain(self) -> Fraction:
        """The largest number of which all the values are whole multiples."""
        values = self.problem.values
        return values.unit * (math.gcd(*values.integers) or 1)

    def dual(self, y: Array | None) -> Array:
        """A dual point of the normalised form, made real. Where a solve found none, 0 will do."""
        return np.zeros(len(self.embedding.pattern)) if y is None else self.embedding.entries(y)

    def point(self, X: LowRank, unit: Fraction) -> Json:
        """A real matrix as part of a witness."""
        return {"left": rounded(X.U), "scales": exactly(X.s, unit), "right": rounded(X.V)}
