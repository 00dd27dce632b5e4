"""What a pattern of observations leaves undetermined."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from lrmodel.linalg.arrays import Array, frozen
from lrmodel.linalg.pattern import Pattern


@dataclass(frozen=True, eq=False)
class Coverage:
    """The connected parts of a pattern: each row's and column's part, or −1 if it has no data.

    The data say nothing about an entry whose row and column are in different parts.
    """

    row_part: Array
    column_part: Array
    parts: int

    @classmethod
    def of(cls, pattern: Pattern) -> "Coverage":
        """Find the parts."""
        from scipy.sparse.csgraph import connected_components

        m, n = pattern.shape
        starts = np.concatenate([pattern.starts, np.full(n, len(pattern), np.int32)])
        graph = scipy.sparse.csr_array((np.ones(len(pattern)), pattern.cols + m, starts), shape=(m + n, m + n))
        count, part = connected_components(graph, directed=False)
        observed = np.bincount(part, minlength=count) > 1
        part = frozen(np.where(observed, np.cumsum(observed) - 1, -1)[part])
        return cls(part[:m], part[m:], int(observed.sum()))
