"""Fully observed submatrices. A matrix of rank r has rank at most r on each, so their errors bound the whole's."""

from collections.abc import Iterator

import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.pattern import Pattern

_MOST_CELLS = 1 << 22  # the search holds the pattern as a dense array
_MOST_BLOCKS = 24  # each takes a pass over that array, and the later ones are small
_BALANCING_SWEEPS = 8  # any number gives a valid bound


def full_blocks(pattern: Pattern, rank: int) -> Iterator[Array]:
    """Disjoint submatrices without gaps and larger than `rank` both ways, as 2-D arrays of places in the pattern.

    Each is grown greedily, by the column that most of its rows have, to the most degrees of freedom in its
    error. A large pattern with gaps yields none.
    """
    m, n = pattern.shape
    if len(pattern) == m * n:
        yield np.arange(m * n).reshape(m, n)
        return
    if m * n > _MOST_CELLS:
        return
    place = pattern.dense(np.arange(1, len(pattern) + 1)) - 1
    free = place >= 0
    for _ in range(_MOST_BLOCKS):
        rows = np.flatnonzero(free.sum(axis=1) > rank)
        best = 0
        block = None
        counts, taken = free[rows].sum(axis=0), np.zeros(n, bool)
        for width in range(1, n + 1):
            column = int(np.argmax(np.where(taken, -1, counts)))
            if (counts[column] - rank) * (n - rank) <= best:
                break
            taken[column] = True
            stays = free[rows, column]
            rows, counts = rows[stays], counts - free[rows[~stays]].sum(axis=0)
            if (freedom := (len(rows) - rank) * (width - rank)) > best:
                best, block = freedom, np.ix_(rows, np.flatnonzero(taken))
        if block is None:
            return
        free[block] = False
        yield place[block]


def separable_below(W: Array) -> Array:
    """A positive matrix of rank 1 that is at most W, entry by entry, and close to it. W may hold infinities."""
    finite = np.isfinite(W)
    W = np.where(finite, W, W.max(where=finite, initial=0) or 1.0) if not finite.all() else W
    logs = np.log(W)
    columns = logs.mean(axis=0)
    # Start from the least-squares fit of the logarithms, and move half-way to the limits in turn.
    rows = (logs - columns).mean(axis=1)
    for _ in range(_BALANCING_SWEEPS):
        slack = logs - rows[:, None] - columns
        rows, columns = rows + slack.min(axis=1) / 2, columns + slack.min(axis=0) / 2
    rows = (logs - columns).min(axis=1)
    M = np.outer(np.exp(rows), np.exp((logs - rows[:, None]).min(axis=0)))
    return M * (W / M).min()
