"""The proximal point of total variation, and the projection on monotone sequences, in linear time."""

import math

import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.kernels import kernel


@kernel
def flattened(v: Array, ends: Array, low: float, high: float) -> Array:
    """The z that minimises ½‖z − v‖² + Σ max(low·d, high·d), over the differences d within each run of entries.

    `ends` has the end of each run. Either slope may be infinite. By dynamic programming (Johnson, 2013): the least cost
    of the entries so far has a derivative in the last one that is piecewise linear. Passing to the next entry clips it
    to [low, high]. It is kept as its two outer lines a·z + b, and the changes in a and b at the knots between them.
    """
    z = np.empty_like(v)
    knots, da, db = np.empty(2 * len(v)), np.empty(2 * len(v)), np.empty(2 * len(v))
    least, most = np.empty_like(v), np.empty_like(v)
    first = 0
    for end in ends:
        left = end - first
        right = left - 1
        a_left, b_left, a_right, b_right = 1.0, -v[first], 1.0, -v[first]
        for k in range(first, end - 1):
            least[k], most[k], kept = -math.inf, math.inf, 0
            if low > -math.inf:
                while left <= right and a_left * knots[left] + b_left < low:
                    a_left, b_left, left = a_left + da[left], b_left + db[left], left + 1
                least[k], left, kept = (low - b_left) / a_left, left - 1, 1
                knots[left], da[left], db[left] = least[k], a_left, b_left - low
                a_left, b_left = 0.0, low
            if high < math.inf:
                while right >= left + kept and a_right * knots[right] + b_right > high:
                    a_right, b_right, right = a_right - da[right], b_right - db[right], right - 1
                most[k], right = (high - b_right) / a_right, right + 1
                knots[right], da[right], db[right] = most[k], -a_right, high - b_right
                a_right, b_right = 0.0, high
            a_left, b_left, a_right, b_right = a_left + 1, b_left - v[k + 1], a_right + 1, b_right - v[k + 1]
        while left <= right and a_left * knots[left] + b_left < 0:
            a_left, b_left, left = a_left + da[left], b_left + db[left], left + 1
        z[end - 1] = -b_left / a_left
        for k in range(end - 2, first - 1, -1):
            z[k] = min(max(z[k + 1], least[k]), most[k])
        first = end
    return z
