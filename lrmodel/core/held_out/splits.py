"""Splits of the observed entries into those to fit and those to hold out."""

import math

import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.pattern import Pattern

HELD_OUT = 0.1  # the share of the entries in one fold
_ENOUGH_HELD_OUT = 2000  # fewer entries than this give a noisy error, so more folds are added


def hold_out(pattern: Pattern, values: Array, rng: np.random.Generator, fixed: Array | None = None) -> list[Array]:
    """Disjoint masks of entries to hold out, the same for a matrix and its transpose.

    No `fixed` entry is held out, and each row and column keeps an entry, so that it can be predicted.
    """
    count = len(pattern)
    m, n = pattern.shape
    order = rng.permutation(count)
    # A square matrix and its transpose differ in the sign of this sum.
    if m < n or (m == n and abs(values) @ (pattern.rows - pattern.cols) < 0):
        order = pattern.flip[1][order]
    size = math.ceil(HELD_OUT * count)
    masks = []
    for first in range(0, min(count, _ENOUGH_HELD_OUT), size):
        mask = np.zeros(count, bool)
        mask[order[first : first + size]] = True
        if fixed is not None:
            mask &= ~fixed
        for lines, length in ((pattern.rows, m), (pattern.cols, n)):
            remaining = np.bincount(lines[~mask], minlength=length)
            mask &= remaining[lines] > 0
        if mask.any():
            masks.append(mask)
    if not masks:
        raise ValueError(
            'penalty="auto" needs entries that can be held out, and here each is fixed or alone in its row or '
            "column; give the penalty as a number"
        )
    return masks


def penalty_share(held: Array) -> float:
    """A fold's λ over the whole's. λ must match the noise's spectral norm, which grows with the root of the count."""
    return math.sqrt(1 - np.count_nonzero(held) / len(held))
