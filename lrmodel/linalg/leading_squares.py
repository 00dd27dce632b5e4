"""The sum of the r largest squared singular values, on which every perspective bound rests.

Over 2μ, it is the conjugate of ½μ‖Z‖² under rank Z ≤ r (Grussler, Rantzer and Giselsson). The functions here take
the singular values, which must be nonnegative and in descending order.
"""

import numpy as np

from lrmodel.linalg.arrays import Array


def leading_squares(s: Array, rank: int) -> float:
    """s₁² + … + s_r²."""
    leading = s[:rank]
    return float(leading @ leading)


def shrink_leading(s: Array, rank: int, t: float) -> Array:
    """The proximal point: the descending z that minimises z₁² + … + z_r² + t‖z − s‖², for t > 0.

    By itself, each leading value would keep the share t/(t + 1), and each other value would stay. Those that this
    would put out of order are pooled at their weighted mean.
    """
    from scipy.optimize import isotonic_regression  # slow to import, and most solves do not need it

    weights = t + (np.arange(len(s)) < rank)
    unordered = s * (t / weights)  # the trailing factors are exactly 1, so those values are not rounded
    return isotonic_regression(unordered, weights=weights, increasing=False).x
