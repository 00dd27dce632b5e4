"""What a pattern of observations can determine at a given rank, whatever the values."""

from dataclasses import dataclass

import numpy as np

from lrmodel.core.console import printable
from lrmodel.data.coverage import Coverage
from lrmodel.data.labels import AXES, Labels
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.completion.uniqueness.injectivity import injectivity, rounding
from lrmodel.models.completion.uniqueness.tangent import DENSE_ORDER, Tangent

_MOST_LINES = 100_000  # beyond these, the local test is not tried
_MOST_ENTRIES = 1 << 27  # rank² × lines
_NAMED = 5  # rows or columns in a message


@dataclass(frozen=True)
class Identifiability:
    """Whether a matrix of this rank is determined by its entries at these positions. Print it for the reasons.

    Attributes
    ----------
    identifiable
        True if almost every matrix of this rank is the only one nearby with its observed entries. There may still
        be a few others far away, and the nuclear norm need not find it. None if that was not decided.
    thin_rows, thin_columns
        The labels or positions of lines with fewer entries than the rank.
    parts
        The number of connected parts of the pattern.
    observed, degrees_of_freedom
        The number of entries, and r(m + n − r).
    free_directions
        The dimension of the family of matrices that share the observed entries, or None if it is not known.
    """

    rank: int
    identifiable: bool | None
    thin_rows: list[object]
    thin_columns: list[object]
    parts: int
    observed: int
    degrees_of_freedom: int
    free_directions: int | None

    def __str__(self) -> str:
        verdict = {True: "locally identifiable", False: "not identifiable", None: "identifiability not decided"}
        lines = [
            f"{verdict[self.identifiable]} at rank {self.rank}",
            f"{self.observed:,} entries for {self.degrees_of_freedom:,} degrees of freedom",
        ]
        for axis, thin in zip(AXES, (self.thin_rows, self.thin_columns), strict=True):
            if thin:
                names = ", ".join(map(repr, thin[:_NAMED])) + f" and {len(thin) - _NAMED:,} more" * (len(thin) > _NAMED)
                lines.append(f"fewer entries than the rank in {axis}{'s' * (len(thin) > 1)} {names}")
        if self.parts > 1:
            lines.append(f"the pattern falls into {self.parts:,} parts")
        if self.free_directions:
            lines.append(f"the matrix can move in {self.free_directions:,} direction(s) that no entry sees")
        return printable("\n  ".join(lines))


def identifiability(pattern: Pattern, labels: Labels, rank: int, seed: int) -> Identifiability:
    """Count entries, and test injectivity on the tangent space of a random matrix."""
    (m, n), parts = pattern.shape, Coverage.of(pattern).parts
    r = min(rank, m, n)
    thin = [
        [labels.name(axis, k) for k in np.flatnonzero(np.bincount(lines, minlength=pattern.shape[axis]) < r).tolist()]
        for axis, lines in enumerate((pattern.rows, pattern.cols))
    ]
    freedom, free = r * (m + n - r), None
    possible = r == 0 or not (any(thin) or parts > 1 or len(pattern) < freedom)
    small = r * (m + n) <= DENSE_ORDER
    if len(pattern) == m * n:
        free = 0
    elif small or (possible and m + n <= _MOST_LINES and r * r * (m + n) <= _MOST_ENTRIES):
        rng = np.random.default_rng(seed)
        U, V = (np.linalg.qr(rng.standard_normal((size, r)))[0] for size in (m, n))
        if m < n:  # the test takes a few columns and all rows
            order = np.lexsort((pattern.rows, pattern.cols))
            pattern, U, V = Pattern((n, m), pattern.cols[order], pattern.rows[order]), V, U
        tangent = Tangent(pattern, U, V)
        if injectivity(tangent):
            free = 0
        elif small:
            free = int(np.count_nonzero(np.linalg.eigvalsh(tangent.normal) <= rounding(tangent.order)))
    identifiable = False if not possible else None if free is None else free == 0
    return Identifiability(rank, identifiable, thin[0], thin[1], parts, len(pattern), freedom, free)
