"""Read a cvxpy problem into affine maps, norms and rank limits."""

from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.constraints import PSD, SOC, Equality, ExpCone, Inequality, PowCone3D, PowConeND, Zero

from lrmodel.data.checks import whole_number
from lrmodel.language import agreement
from lrmodel.language.affine import Affine, Space, stacked
from lrmodel.language.atoms import is_rank_limit, spectral
from lrmodel.language.describing import describe
from lrmodel.language.norms import Norm
from lrmodel.language.parts import Condition, Reading
from lrmodel.language.rewriting import Rewriter, convex_domains
from lrmodel.language.sums import Squares, Sum
from lrmodel.language.trees import curved_atoms
from lrmodel.linalg import limits
from lrmodel.linalg.arrays import dense
from lrmodel.linalg.layouts import Length
from lrmodel.linalg.limits import TooLargeError

MOST_ENTRIES = 50_000_000  # of all variables together
_BYTES_PER_ENTRY = 200  # of a variable, in the leanest solve
CONES = (SOC, ExpCone, PowCone3D, PowConeND)


def read(problem: Any, earlier: Space | None = None) -> Reading:
    """Take a problem apart, or say which of its expressions lrmodel cannot take or reads otherwise than cvxpy.

    The space of an `earlier` reading gives the maps of the expressions that hold no Parameter.
    """
    variables = problem.variables()
    if not variables:
        raise ValueError("the problem has no variables")
    if (entries := sum(variable.size for variable in variables)) > MOST_ENTRIES:
        raise TooLargeError(f"the problem's variables have {entries:,} entries, and the limit is {MOST_ENTRIES:,}")
    if not limits.fits(entries * _BYTES_PER_ENTRY):
        raise limits.too_large(f"variables with {entries:,} entries", entries * _BYTES_PER_ENTRY)
    rewriter = Rewriter()
    own = [constraint for variable in variables for constraint in variable.domain]
    objective, *constraints = rewriter([problem.objective, *problem.constraints, *own])
    constraints += rewriter.added
    added = {variable.id: variable for constraint in rewriter.added for variable in constraint.variables()}
    space = Space(({variable.id: variable for variable in variables} | added).values())
    if earlier is not None and earlier.columns == space.columns:
        space.adopt(earlier, [objective, *constraints])

    sign = -1.0 if isinstance(objective, cp.Maximize) else 1.0
    total = Sum.of(objective.expr, space, sign)
    for term in total.rest:
        if any(isinstance(atom, spectral) for atom in curved_atoms([term])):
            raise ValueError(f"a function of the singular values must be a term of its own, unlike in {describe(term)}")
    constraints += convex_domains(total.dropped)
    root = _only_norm(total) and not total.linear.any() and isinstance(total.norms[0].norm.layout, Length)
    if root:
        of, _, weight = total.norms.pop()
        total.add_squares(of, np.full(1, weight**2))
        total.other_atoms.clear()
    reading = Reading(problem, space, sign, total, root, constraints, objective.expr, dualised=rewriter.dualised)
    reading.supports = rewriter.supports
    for constraint in constraints:
        limits.spend()
        if constraint.size:
            condition = _condition(constraint, space)
            (reading.rest if condition is None else reading.conditions).append(condition or constraint)
    agreement.confirm_reading(reading)
    return reading


def _only_norm(total: Sum) -> bool:
    return len(total.norms) == 1 and not (total.squares or total.rest or total.surrogates)


def _condition(constraint: Any, space: Space) -> Condition | None:
    if is_rank_limit(constraint):
        limit = whole_number(f"the limit in {describe(constraint)}", dense(space.constant(constraint.args[1])).item())
        return Condition("rank", space.affine(constraint.args[0].args[0]), constraint, limit)
    if isinstance(constraint, CONES):
        return None
    expression, sign = constraint.expr, -1.0 if isinstance(constraint, Inequality) else 1.0
    if expression.is_affine():
        of = space.affine(expression)
        if isinstance(constraint, PSD):
            return Condition("semidefinite", of, constraint) if expression.ndim == 2 else None
        if isinstance(constraint, Equality | Zero):
            return Condition("zero", of, constraint)
        if np.isnan(of.offset).any() or (sign * of.offset == -np.inf).any() or not np.isfinite(of.row_sizes).all():
            raise ValueError(f"{describe(constraint)} holds an infinity that no point can meet")
        return Condition("nonnegative", of.scaled(sign), constraint)
    if expression.size > 1:
        return None
    total = Sum.of(expression, space, -sign)
    if convex_domains(total.dropped):
        return None
    if _only_norm(total) and total.norms[0].norm.layout.size > 1:  # |t| ≤ r is better as two inequalities
        of, norm, weight = total.norms[0]
        radius = -total.constant / weight
        if total.linear.any() or radius < 0:
            radius = Affine(sp.csr_array(-total.linear[None] / weight), np.array([radius]), ())  # type: ignore[assignment]
        return Condition("norm", of, constraint, radius, norm, weight, total)
    if total.squares and not (total.norms or total.rest or total.linear.any()) and total.constant <= 0:
        of, radius = joined_squares(total.squares), (-total.constant) ** 0.5
        return Condition("norm", of, constraint, radius, Norm(Length(of.shape, of.is_complex)), 2 * radius or 1, total)
    return None


def joined_squares(terms: list[Squares]) -> Affine:
    """The vector whose squared length is the sum of these terms."""
    return stacked([term.of.scaled(np.sqrt(term.weights)) for term in terms], terms[0].of.operator.shape[1])
