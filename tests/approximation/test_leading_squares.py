"""The proximal point that the perspective bounds share, against a conic solver's."""

import cvxpy as cp
import numpy as np
import pytest

from lrmodel.linalg.leading_squares import leading_squares, shrink_leading

S = np.array([9.0, 4.0, 3.5, 3.0, 0.1])


@pytest.mark.parametrize("t", [0.05, 1.0, 30.0])
@pytest.mark.parametrize("rank", [1, 2, 5])
def test_the_proximal_point_is_the_minimum(rank, t):
    z = cp.Variable(len(S))
    least = cp.Problem(cp.Minimize(cp.sum_largest(cp.square(z), rank) + t * cp.sum_squares(z - S))).solve("CLARABEL")
    found = shrink_leading(S, rank, t)
    assert (np.diff(found) <= 0).all()
    assert leading_squares(found, rank) + t * np.sum((found - S) ** 2) == pytest.approx(least, rel=1e-6)


def test_values_that_are_not_pooled_stay_exactly():
    """So the envelope's proximal point, which is the difference, has exact zeros."""
    assert (shrink_leading(S, 1, 7.3)[1:] == S[1:]).all()
