"""Solve a drawn model in every spelling, and list whatever is false in the answers."""

import warnings
from typing import NamedTuple

import cvxpy as cp
import numpy as np

import lrmodel as lr
from tests.language.drawn_models import SPELLINGS, draw


class Run(NamedTuple):
    spelling: str
    result: lr.Result
    faults: list


def _sign(model):
    return -1 if isinstance(model.problem.objective, cp.Maximize) else 1


def _at(plain, values):
    """cvxpy's own objective and largest violation, for the plain spelling at these values of the unknowns."""
    for variable, value in zip(plain.unknowns, values, strict=True):
        variable.value = variable.project(value)
    convex = [c for c in plain.problem.constraints if not isinstance(c.args[0], lr.rank)]
    violation = max((np.max(c.violation() / (1 + np.abs(c.args[-1].value).max())) for c in convex), default=0)
    if plain.limited:
        s = np.linalg.svd(plain.limited[0].value, compute_uv=False)
        violation = max(violation, s[plain.limited[1]])
    with np.errstate(all="ignore"):
        return _sign(plain) * plain.problem.objective.value, violation


def _by_clarabel(plain):
    """The optimum of a feasible convex model, or None if Clarabel does not find it accurately."""
    if plain.limited or not plain.feasible:
        return None
    try:
        plain.problem.solve(solver="CLARABEL", tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9)
    except cp.SolverError:
        return None
    if plain.problem.status != "optimal":
        return None
    value, violation = _at(plain, [unknown.value for unknown in plain.unknowns])
    return value if violation <= 1e-8 and np.isfinite(value) else None


def compare(seed, spellings=SPELLINGS):
    """A `Run` for each spelling that differs from the plain one, and for that."""
    with warnings.catch_warnings(action="ignore"):
        plain = draw(seed)
        optimum = _by_clarabel(plain)
        known = [_at(plain, plain.planted)[0], np.inf if optimum is None else optimum] if plain.feasible else [np.inf]
        solved = []
        for spelling in spellings:
            model = draw(seed, spelling)
            if spelling == "lines" and plain.unknowns[0].ndim == 1:
                continue
            result = lr.solve(model.problem)
            there = _at(plain, [u.value for u in model.unknowns]) if np.isfinite(result.value) else None
            solved.append((spelling, model, result, there))
            if there and not model.resolution and there[1] <= 1e-12:
                known.append(there[0])
    return [
        Run(name, result, _faults(model, result, there, min(known), optimum)) for name, model, result, there in solved
    ]


def _faults(model, result, there, best, optimum):
    value, bound = _sign(model) * result.value, _sign(model) * result.bound
    size = 1 + (abs(best) if np.isfinite(best) else 0)
    doubt = 1e-7 * size + 30 * model.resolution * size
    claims = {
        "unbounded": result.status == "unbounded",
        "infeasible": result.status == "infeasible" and model.feasible,
        "a point of an infeasible model": np.isfinite(value) and not model.feasible,
        "a bound above a known point": bound > best + 1e-7 * size,
        "a value below the optimum": optimum is not None and value < optimum - doubt,
        "optimal, above a known point": result.status == "optimal" and value > best + 1e-6 * abs(best) + doubt,
        "a value that is not the objective's": there and not abs(there[0] - value) <= doubt,
        "a point that is not feasible": there and not there[1] <= doubt,
    }
    return [claim for claim, false in claims.items() if false]
