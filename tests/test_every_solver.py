"""Every solver of every family, on every problem with a known answer that it serves.

The solvers come from the table of families, so a new one is run without a word here. A new family, or a solver that
serves none of these problems, fails `test_every_solver_has_a_problem` until it is given one.
"""

import math
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import lrmodel as lr
from lrmodel.core.families import FAMILIES, solvers_for
from lrmodel.core.settings import Settings

CORNER = np.array([[4, 2], [2, np.nan]])
SYMMETRIC = np.array([[2.0, 1.0], [1.0, 2.0]])  # its singular values are 3 and 1
TALL = np.array([[1.0, 2.0], [3.0, 1.0], [2.0, 5.0], [4.0, 3.0]])
ROW_WEIGHTS = np.array([[1.0], [2.0], [3.0], [4.0]])
SERIES = np.array([1.0, 2.1, 3.9, 8.2, 15.8])


@dataclass(frozen=True)
class Known:
    """A model, its optimal value, and whether its family's certificate can prove that value."""

    model: Callable[[], Any]
    value: float
    proved: bool = True


def least(function, low, high):
    return minimize_scalar(function, bounds=(low, high), options={"xatol": 1e-12}).fun


def last_singular_value(A):
    return np.linalg.svd(A, compute_uv=False)[-1]


def smallest_eigenvalue(*, rank_one):
    X = cp.Variable((2, 2), symmetric=True)
    constraints = [X >> 0, cp.trace(X) == 1, *([lr.rank(X) <= 1] if rank_one else [])]
    return lr.Model(cp.Problem(cp.Minimize(cp.trace(SYMMETRIC @ X)), constraints))


def huber_beside_a_nuclear_norm():
    """The data are 2·I, and by symmetry so is the solution a multiple of I."""
    X = cp.Variable((15, 15))
    return lr.Model(cp.Problem(cp.Minimize(cp.sum(cp.huber(X - 2 * np.eye(15))) + cp.normNuc(X))))


def distance_from_geometric(ratio):
    powers = ratio ** np.arange(len(SERIES))
    return SERIES @ SERIES - (SERIES @ powers) ** 2 / (powers @ powers)


def corner_log_det(x):
    X = np.nan_to_num(CORNER, nan=x)
    return np.linalg.slogdet(np.eye(2) + X.T @ X)[1]


def l1_distance_from_a_line():
    """In two columns, a best line in the l1 norm passes through one of the rows."""
    normals = TALL[:, ::-1] * [1, -1]
    return min(abs(TALL @ normal).sum() / abs(normal).max() for normal in normals)


def ring():
    """By symmetry the best circle has its centre at 0 and the radius 1, and misses each point by 0.1."""
    angles = np.arange(12) * math.pi / 6
    radii = 1 + 0.1 * (-1) ** np.arange(12)
    return radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


PROBLEMS = {
    "semidefinite": Known(lambda: smallest_eigenvalue(rank_one=False), 1),
    "semidefinite of rank 1": Known(lambda: smallest_eigenvalue(rank_one=True), 1),
    "exact completion": Known(lambda: lr.completion(CORNER), 5),
    "penalised completion": Known(lambda: lr.completion([[4.75, 2.5], [2.5, None]], penalty=1), 5.53125),
    "noise ball": Known(lambda: lr.completion(SYMMETRIC, max_residual=math.sqrt(0.5)), 2.5 + 0.5),
    "thresholding": Known(lambda: lr.completion(SYMMETRIC, surrogate=lr.SVT(2.0)), 2 * 4 + 10 / 2),
    "Frobenius norm": Known(lambda: lr.approximation(TALL, 1), last_singular_value(TALL) ** 2),
    "spectral norm": Known(lambda: lr.approximation(TALL, 1, norm="spectral"), last_singular_value(TALL)),
    "row weights": Known(
        lambda: lr.approximation(TALL, 1, weights=ROW_WEIGHTS * np.ones(2)),
        last_singular_value(np.sqrt(ROW_WEIGHTS) * TALL) ** 2,
    ),
    # A row with one entry is fitted exactly, so it changes nothing.
    "a gap": Known(lambda: lr.approximation([*TALL, [1, np.nan]], 1), last_singular_value(TALL) ** 2, proved=False),
    "l1 norm": Known(lambda: lr.approximation(TALL, 1, norm="l1"), l1_distance_from_a_line(), proved=False),
    # The nearest matrix of rank 1 to SYMMETRIC is itself a Hankel matrix, in which the middle sample counts twice.
    "Hankel matrix": Known(lambda: lr.structured([2, 1, 2], lambda p: lr.hankel(p, 2), 1, weights=[1, 2, 1]), 1),
    "Huber": Known(huber_beside_a_nuclear_norm, 15 * (0.5**2 + 1.5)),
    "geometric series": Known(
        lambda: lr.structured(SERIES, lambda p: lr.hankel(p, 2), 1), least(distance_from_geometric, 1, 3)
    ),
    # The logit is x + c, where c costs c²/404 through the intercepts, and x = 0 while the slope is below the penalty.
    "one binary entry": Known(
        lambda: lr.categorical_completion([[1]], levels=[0, 1], penalty=1),
        least(lambda c: np.logaddexp(0, -c) + c**2 / 404, 0, 20),
    ),
    "log det": Known(
        lambda: lr.completion(CORNER, surrogate=lr.LogDet(1.0)), least(corner_log_det, 0, 2), proved=False
    ),
    "line": Known(lambda: lr.algebraic_fit(TALL, 1), last_singular_value(TALL - TALL.mean(axis=0)) ** 2),
    "circle": Known(lambda: lr.algebraic_fit(ring(), sphere=True), 12 * 0.1**2, proved=False),
}

# Cadzow's alternating projections end at a feasible point, which in general is not a stationary one.
NEAR_MISSES = {("geometric series", "cadzow")}

FORMS = {name: known.model()._pose(Settings(), None, print).form for name, known in PROBLEMS.items()}
GRID = [(name, solver.name) for name, form in FORMS.items() for solver in solvers_for(form)]


@pytest.mark.parametrize("family", FAMILIES)
def test_every_solver_has_a_problem(family):
    listed = {solver.name for solver in import_module(f"{FAMILIES[family]}.solvers").SOLVERS}
    run = {method for name, method in GRID if FORMS[name].family == family}
    assert listed
    assert run == listed


@pytest.mark.parametrize(("name", "method"), GRID)
def test_the_known_value_is_reached_and_never_below_the_bound(name, method):
    known = PROBLEMS[name]
    result = known.model().solve(method=method)
    assert result.method == method
    assert result.bound <= known.value * (1 + 1e-12)
    assert result.status in ("optimal", "feasible")
    if (name, method) in NEAR_MISSES:
        assert known.value < result.value < known.value * (1 + 1e-3)
        assert result.status == "feasible"
    else:
        assert result.value == pytest.approx(known.value, rel=2e-6)
        assert result.status == "optimal" or not known.proved


def test_every_family_keeps_its_solvers_and_its_certificate_apart():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    contracts = project["tool"]["importlinter"]["contracts"]
    (contract,) = (each for each in contracts if each.get("layers") == ["solvers | certificate"])
    assert set(contract["containers"]) == set(FAMILIES.values())
