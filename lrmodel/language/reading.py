"""Read a cvxpy problem into affine maps, norms and rank limits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.constraints import PSD, SOC, Equality, ExpCone, Inequality, NonNeg, PowCone3D, PowConeND, Zero

from lrmodel.forms.base import TooLargeError
from lrmodel.forms.checks import whole_number
from lrmodel.forms.program.blocks import Norm
from lrmodel.forms.tolerance import Objective
from lrmodel.language.affine import Affine, Space
from lrmodel.language.atoms import WRONG_WAY, rank, spectral
from lrmodel.language.describing import describe
from lrmodel.language.sums import Squares, Sum
from lrmodel.linalg.arrays import dense
from lrmodel.linalg.layouts import Length

MOST_ENTRIES = 50_000_000  # of all variables together
CONES = (SOC, ExpCone, PowCone3D, PowConeND)


@dataclass(frozen=True, eq=False)
class Condition:
    """One constraint on the affine expression `of`.

    Attributes
    ----------
    kind
        "zero", "nonnegative" or "semidefinite" (of its Hermitian part); "rank", at most `limit`; or "norm",
        at most `limit`, which is a number or a scalar `Affine`.
    source
        The cvxpy constraint, as it was when the problem was read.
    factor
        For a norm: the source's left side minus its right grows by this much with the norm.
    """

    kind: Literal["zero", "nonnegative", "semidefinite", "rank", "norm"]
    of: Affine
    source: Any
    limit: Any = None
    norm: Norm | None = None
    factor: float = 1.0


@dataclass(eq=False)
class Reading:
    """A problem at its Parameters' present values, as a minimisation.

    Attributes
    ----------
    sign
        −1 if the user maximises, and otherwise 1. `objective` includes it.
    root
        Whether the objective was one Euclidean norm. `objective` then holds its square.
    constraints
        All of them, with the variables' own, and with Parameters replaced by their values.
    conditions, rest
        Those constraints taken apart, and those that are left to cvxpy's own reduction to cones.
    """

    problem: Any
    space: Space
    sign: float
    objective: Sum
    root: bool
    constraints: list[Any]
    conditions: list[Condition] = field(default_factory=list)
    rest: list[Any] = field(default_factory=list)

    @cached_property
    def domain(self) -> list[Any]:
        """The constraints under which the atoms that were left to cvxpy mean what they say."""
        parts = [*self.objective.rest, *(arg for constraint in self.rest for arg in constraint.args)]
        atoms = (node for part in parts for node in nodes(part) if node.args and not node.is_constant())
        return [c for atom in atoms for c in atom._domain() if c.variables()]

    def user_objective(self, unit: float = 1.0, added: float = 0.0) -> Objective:
        """The user's objective, for a form whose value v stands for unit·v + added in `objective` less its constant."""
        return Objective(unit, added, self.root, self.objective.constant, self.sign)

    def of_kind(self, kind: str) -> list[Condition]:
        """The conditions of one kind."""
        return [condition for condition in self.conditions if condition.kind == kind]


def nodes(root: Any) -> Iterator[Any]:
    """Every expression in a tree, once."""
    seen, stack = set(), [root]
    while stack:
        node = stack.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            stack.extend(node.args)


def substitute(root: Any, replacement: Callable[[Any], Any], done: dict[int, Any] | None = None) -> Any:
    """A tree with each node replaced for which `replacement` does not give None. Constraints keep their ids."""
    done = {} if done is None else done
    if id(root) not in done:
        new = replacement(root)
        if new is None:
            args = [substitute(arg, replacement, done) for arg in root.args]
            new = root if all(a is b for a, b in zip(args, root.args, strict=True)) else root.copy(args)
        done[id(root)] = new, root
    return done[id(root)][0]


def is_rank_limit(constraint: Any) -> bool:
    """Whether a constraint is `rank(expr) <= r`."""
    return (
        isinstance(constraint, Inequality) and isinstance(constraint.args[0], rank) and constraint.args[1].is_constant()
    )


def read(problem: Any) -> Reading:
    """Take a problem apart, or say which of its expressions lrmodel cannot take."""
    variables = problem.variables()
    if not variables:
        raise ValueError("the problem has no variables")
    if (entries := sum(variable.size for variable in variables)) > MOST_ENTRIES:
        raise TooLargeError(f"the problem's variables have {entries:,} entries, and the limit is {MOST_ENTRIES:,}")
    given = [problem.objective, *problem.constraints, *(c for variable in variables for c in variable.domain)]
    for item in given:
        _check(item)
    frozen: dict[int, Any] = {}
    objective, *constraints = (substitute(item, _frozen, frozen) for item in given)
    space, sign = Space(variables), -1.0 if isinstance(objective, cp.Maximize) else 1.0
    total = Sum.of(objective.expr, space, sign)
    for term in total.rest:
        if any(isinstance(node, spectral) for node in nodes(term)):
            raise ValueError(f"a function of the singular values must be a term of its own, unlike in {describe(term)}")
    root = _only_norm(total) and not total.linear.any() and isinstance(total.norms[0].norm.layout, Length)
    if root:
        of, _, weight = total.norms.pop()
        total.add_squares(of, np.full(1, weight**2))
        total.other_atoms.clear()
    reading = Reading(problem, space, sign, total, root, constraints)
    for constraint in constraints:
        if constraint.size:
            condition = _condition(constraint, space)
            (reading.rest if condition is None else reading.conditions).append(condition or constraint)
    return reading


def _frozen(node: Any) -> Any:
    if not isinstance(node, cp.Parameter):
        return None
    value = node.value if node.sparse_idx is None else node.value_sparse
    constant = cp.Constant(value.copy() if sp.issparse(value) else np.array(value))
    return cp.psd_wrap(constant) if node.attributes["PSD"] else constant


def _check(item: Any) -> None:
    limit = is_rank_limit(item)
    for node in nodes(item):
        if isinstance(node, rank) and not (limit and node is item.args[0]):
            if any(arg is node for arg in item.args) and isinstance(item, Inequality | Equality):
                wrong_way = isinstance(item, Equality) or node is item.args[1]
                raise ValueError(f"{describe(item)}: " + (WRONG_WAY if wrong_way else "the limit must be a number"))
            instead = ". Solve for each r in turn, or use normNuc" * isinstance(item, cp.Minimize | cp.Maximize)
            raise ValueError(f"rank can only be used as rank(expr) <= r, and not as in {describe(item)}{instead}")
        if isinstance(node, cp.Parameter | cp.Constant):
            value = node.value if getattr(node, "sparse_idx", None) is None else node.value_sparse
            if value is None:
                raise ValueError(f"the Parameter {node} has no value")
            numbers = value.tocoo().data if sp.issparse(value) else value
            if np.isnan(numbers).any() or (not isinstance(item, Inequality) and np.isinf(numbers).any()):
                raise ValueError(f"{describe(item)} holds NaN or infinity; select the entries that have data instead")
        elif "perspective" in type(node).__name__.lower() or (  # its value cannot be had without setting its variables
            isinstance(node, cp.Expression) and not isinstance(node, cp.Variable | cp.atoms.atom.Atom)
        ):
            raise ValueError(f"lrmodel does not support {type(node).__name__}, in {describe(item)}")
    if not isinstance(item, (cp.Minimize, cp.Maximize, Equality, Inequality, Zero, NonNeg, PSD, *CONES)):
        raise ValueError(f"lrmodel does not support the constraint {describe(item)}")
    if isinstance(item, cp.Minimize | cp.Maximize):  # such a term may stand wherever a convex one may
        item = substitute(item, lambda node: cp.normNuc(node.args[0]) if isinstance(node, spectral) else None)
    if not limit and not item.is_dcp():
        culprit = [
            n
            for n in nodes(item)
            if isinstance(n, cp.Expression) and not n.is_dcp() and all(a.is_dcp() for a in n.args)
        ]
        cause = f", because {describe(culprit[0])} is neither convex nor concave" if culprit else ""
        raise ValueError(f"{describe(item)} does not follow the DCP rules{cause}")


def _only_norm(total: Sum) -> bool:
    return len(total.norms) == 1 and not (total.squares or total.rest or total.surrogates)


def _condition(constraint: Any, space: Space) -> Condition | None:
    if is_rank_limit(constraint):
        limit = whole_number(f"the limit in {describe(constraint)}", dense(constraint.args[1].value).item())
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
        if np.isnan(of.offset).any() or (sign * of.offset == -np.inf).any() or not np.isfinite(of.matrix.data).all():
            raise ValueError(f"{describe(constraint)} holds an infinity that no point can meet")
        return Condition("nonnegative", of.scaled(sign), constraint)
    if expression.size > 1:
        return None
    total = Sum.of(expression, space, -sign)
    if _only_norm(total) and total.norms[0].norm.layout.size > 1:  # |t| ≤ r is better as two inequalities
        of, norm, weight = total.norms[0]
        radius = -total.constant / weight
        if total.linear.any() or radius < 0:
            radius = Affine(sp.csr_array(-total.linear[None] / weight), np.array([radius]), ())  # type: ignore[assignment]
        return Condition("norm", of, constraint, radius, norm, weight)
    if total.squares and not (total.norms or total.rest or total.linear.any()) and total.constant <= 0:
        of, radius = stacked(total.squares), (-total.constant) ** 0.5
        return Condition("norm", of, constraint, radius, Norm(Length(of.shape, of.is_complex)), 2 * radius or 1)
    return None


def stacked(terms: list[Squares]) -> Affine:
    """The vector whose squared length is the sum of these terms."""
    parts = [term.of.scaled(np.sqrt(term.weights)) for term in terms]
    offset = np.concatenate([part.offset for part in parts])
    return Affine(sp.vstack([part.matrix for part in parts], format="csr"), offset, offset.shape)
