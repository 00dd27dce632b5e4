"""Every reduction of a hand-written problem takes a start to its form, and the solution and its value back."""

import cvxpy as cp
import numpy as np
import pytest

import lrmodel as lr
from lrmodel.core.families import recognisers
from lrmodel.core.loop import drive
from lrmodel.core.settings import Settings
from lrmodel.general.lowering.lower import lower
from lrmodel.language.reading import read

# Wide and far from 1, so that a normalisation must transpose and rescale.
DATA = 300 * np.random.default_rng(0).standard_normal((4, 6))


def _completion():
    X, seen = cp.Variable(DATA.shape), DATA > -200
    return X, 3 * cp.sum_squares(X[seen] - DATA[seen]) + 500 * cp.normNuc(X), []


def _approximation():
    X = cp.Variable(DATA.shape)
    return X, 3 * cp.sum_squares(X - DATA), [lr.rank(X) <= 2]


def _structured():
    p = cp.Variable(6)
    return p, 3 * cp.sum_squares(p - DATA[0]), [lr.rank(lr.hankel(p, 3)) <= 2]


def _recognised(reading):
    (reduction,) = filter(None, (recognise(reading) for recognise in recognisers()))
    return reduction


@pytest.mark.parametrize(
    ("build", "rewrite"),
    [(_completion, _recognised), (_approximation, _recognised), (_structured, _recognised), (_completion, lower)],
)
def test_the_way_back_gives_the_users_objective(build, rewrite):
    variable, objective, constraints = build()
    problem = cp.Problem(cp.Maximize(7 - objective), constraints)
    reduction = rewrite(read(problem))
    start = reduction.inward({variable.id: DATA if variable.ndim == 2 else DATA[0]})
    outcome = drive(reduction.form, Settings(restarts=0, objective=reduction.objective), start)
    variable.value = reduction.point(outcome.upper.point)[variable.id]
    assert reduction.objective(outcome.upper.value) == pytest.approx(problem.objective.value, rel=1e-9)
