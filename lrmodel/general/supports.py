"""Values for the variables that support functions add, which an answer from elsewhere does not have."""

from typing import Any

import cvxpy as cp

from lrmodel.core.reference import reference
from lrmodel.core.settings import Settings
from lrmodel.general.lowering.lower import lower
from lrmodel.language.parts import Reading
from lrmodel.language.reading import read
from lrmodel.language.trees import Known, substitute
from lrmodel.linalg.arrays import Array

_ACCURACY = 1e-11


def with_supports(reading: Reading, values: dict[int, Array]) -> dict[int, Array]:
    """The user's values, and those at which the bound that stands for each support function is least."""
    if not reading.supports:
        return values
    done: Known = {}

    def fixed(part: Any) -> Any:
        return substitute(part, lambda node: _constant(node, values), done)

    added = dict(values)
    for bound, constraints in reading.supports:
        problem = cp.Problem(cp.Minimize(fixed(bound)), [fixed(constraint) for constraint in constraints])
        lowered = lower(read(problem))
        best = reference(lowered.form, Settings(tol=_ACCURACY, objective=lowered.objective)).upper
        if not abs(best.value) < float("inf"):
            raise ValueError("no finite value of a suppfunc was found at this answer, which may be outside its domain")
        added |= lowered.point(best.point)
    return added


def _constant(node: Any, values: dict[int, Array]) -> Any:
    return cp.Constant(values[node.id]) if isinstance(node, cp.Variable) and node.id in values else None
