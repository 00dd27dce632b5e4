"""Convex relaxations for users."""

from typing import Any

import cvxpy as cp

from lrmodel.data.checks import one_of, real_number
from lrmodel.general import relaxations
from lrmodel.general.model import Model
from lrmodel.language.reading import read


def relax(problem: Any, kind: str, penalty: Any = None) -> cp.Problem:
    """A convex cvxpy problem on the same variables, for `problem` or a model.

    Parameters
    ----------
    kind
        "drop" leaves the rank constraints out. "perspective" replaces them by the convex envelope of the
        objective's curvature; its optimum is at least as good a bound. "lifted" is the semidefinite relaxation of
        a structured matrix that must lose one rank. "nuclear" adds `penalty` times each limited matrix's nuclear
        norm; it is a heuristic, and its optimum bounds nothing.

    Notes
    -----
    "perspective" and "lifted" take the Parameters' present values. If the objective is one Euclidean norm,
    they minimise its square.
    """
    one_of("kind", kind, ["drop", "nuclear", "perspective", "lifted"])
    if (kind == "nuclear") != (penalty is not None):
        raise ValueError('penalty goes with kind="nuclear", which needs it')
    reading = read((problem if isinstance(problem, Model) else Model(problem)).problem)
    if reading.objective.surrogates:
        raise ValueError("only rank constraints can be relaxed, and not a function of the singular values")
    if kind == "nuclear":
        weight = penalty if isinstance(penalty, cp.Parameter) else real_number("penalty", penalty, zero=True)
        return relaxations.nuclear(reading, weight)
    if kind == "lifted":
        from lrmodel.models.structured.lifted import lifted

        return lifted(reading)
    return relaxations.drop(reading) if kind == "drop" else relaxations.perspective(reading)
