"""Rewrite a problem so that each atom has one meaning, by its value and by its cones, and no Parameter is left."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lrmodel.language import internals
from lrmodel.language.admission import admit, require_dcp
from lrmodel.language.describing import describe
from lrmodel.language.internals import kind
from lrmodel.language.perspectives import homogeneous, homogeneous_constraint
from lrmodel.language.trees import Known, curved_atoms, domains, evaluate, substitute


class Rewriter:
    """Rewrites objectives and constraints that may share expressions. A constraint keeps its id.

    Attributes
    ----------
    added
        Further constraints that the rewritten ones need. They may have variables of their own.
    dualised
        The atoms in the sets of support functions. cvxpy's cones for them are used as they are.
    supports
        For each support function: an expression, and the constraints under which its least value is the function's.
    """

    def __init__(self) -> None:
        self.added: list[Any] = []
        self.dualised: list[Any] = []
        self.supports: list[tuple[Any, list[Any]]] = []
        self._done: Known = {}

    def __call__(self, items: list[Any]) -> list[Any]:
        """The items rewritten, or a ValueError that names what lrmodel cannot take."""
        admit(items)
        rewritten = [substitute(item, self._replacement, self._done) for item in items]
        for new, old in zip(rewritten, items, strict=True):
            if new is not old:  # cvxpy takes x ** 1.0001 for affine
                require_dcp(new)
        return rewritten

    def _replacement(self, node: Any) -> Any:
        if not node.args:
            return _frozen(node) if isinstance(node, cp.Parameter) else None
        if isinstance(node, internals.Atom) and 0 in node.shape:
            return cp.Constant(np.zeros(node.shape))
        if kind(node) == "suppfunc":
            return _suppfunc(node, self)
        if (rule := _RULES.get(kind(node))) is not None:
            return rule(node, self.added)
        if isinstance(node, internals.AffAtom) and _vanishes(node):
            self.added += convex_domains(node.args)
            return cp.Constant(np.zeros(node.shape))
        return None


def convex_domains(expressions: list[Any]) -> list[Any]:
    """What is left of terms with the weight 0: as in cvxpy, their atoms' arguments must stay in their domains."""
    return [constraint for constraint in domains(expressions) if constraint.is_dcp()]


def _vanishes(atom: Any) -> bool:
    """Whether this is something like 0 times a norm, which cvxpy calls affine."""
    return not all(arg.is_affine() for arg in atom.args) and atom.is_affine() and atom.is_zero()


def _frozen(parameter: Any) -> Any:
    value = internals.leaf_value(parameter)
    if value is None:
        raise ValueError(f"the Parameter {parameter} has no value")
    constant = cp.Constant(value.copy() if sp.issparse(value) else np.array(value))
    # A matrix that was accepted as semidefinite is not tested again, at another tolerance.
    if parameter.ndim == 2 and (parameter.attributes["PSD"] or parameter.attributes["NSD"]):
        return (internals.wraps.psd_wrap if parameter.attributes["PSD"] else internals.wraps.nsd_wrap)(constant)
    return constant


def _without_parameters(expression: Any) -> Any:
    return substitute(expression, lambda node: _frozen(node) if isinstance(node, cp.Parameter) else None)


def _with_frozen_settings(node: Any, _: list[Any]) -> Any:
    """A Parameter can also be a setting, such as the threshold of `huber`."""
    settings = internals.settings(node)
    frozen = [_without_parameters(setting) if isinstance(setting, cp.Expression) else setting for setting in settings]
    if all(new is old for new, old in zip(frozen, settings, strict=True)):
        return None
    return internals.rebuilt(node, node.args, frozen)


def _power(atom: Any, _: list[Any]) -> Any:
    """cvxpy evaluates the exponent that was typed, but by default builds its cones for a nearby fraction."""
    (x,) = atom.args
    if isinstance(atom.p, cp.Parameter):  # by the DCP rules, x is then constant
        return cp.power(x, float(_frozen(atom.p).value), approx=False)
    typed, used = internals.exponents(atom)
    if typed == 0:
        return cp.Constant(np.ones(atom.shape))
    if typed == 1:
        return x
    exact = typed == used and not internals.ignores_domain(atom)
    return None if exact else cp.power(x, typed, approx=False)


def _quad_form(atom: Any, _: list[Any]) -> Any:
    """cvxpy takes any matrix in small enough units for both positive and negative semidefinite, and the form for 0."""
    if atom.is_constant() or not (atom.is_atom_convex() and atom.is_atom_concave()):
        return None
    x, P = atom.args
    matrix = evaluate(P, {})
    if not abs(matrix).max():
        return cp.Constant(0.0)
    wrap = internals.wraps.psd_wrap if matrix.diagonal().sum().real >= 0 else internals.wraps.nsd_wrap
    return internals.copied(atom, [x, wrap(P)])


def _geo_mean(atom: Any, added: list[Any]) -> Any:
    if internals.ignores_domain(atom):
        added += [constraint for constraint in internals.domain(atom) if not atom.is_constant()]
    return internals.only_factor(atom)


def _lambda_sum_largest(atom: Any, _: list[Any]) -> Any:
    """Past the matrix's order, cvxpy's value is the trace, but its cones are unbounded."""
    order = atom.args[0].shape[-1]
    return cp.lambda_sum_largest(atom.args[0], order) if atom.k > order else None


def _von_neumann_entr(atom: Any, _: list[Any]) -> Any:
    """cvxpy's value is the exact entropy, even where it is told to approximate the cones."""
    return cp.von_neumann_entr(atom.args[0]) if atom.quad_approx else None


def _tr_inv(atom: Any, added: list[Any]) -> Any:
    """cvxpy's value is infinite unless the matrix is symmetric, to an absolute 1e-8; its cones do not ask for that."""
    (X,) = atom.args
    if not (X.is_symmetric() or X.is_constant()):
        added.append(cp.upper_tri(X) == cp.upper_tri(X.T))
    return cp.tr_inv(internals.wraps.symmetric_wrap((X + X.T) / 2))


def _perspective(atom: Any, added: list[Any]) -> Any:
    f, s = internals.perspective_parts(atom)
    inner = Rewriter()
    (objective,) = inner([cp.Minimize(f) if f.is_convex() else cp.Maximize(f)])
    added += [homogeneous_constraint(constraint, s) for constraint in inner.added]
    return cp.reshape(homogeneous(objective.expr, s), atom.shape, order="C")


def _suppfunc(atom: Any, rewriter: Rewriter) -> Any:
    """Its value takes a solve, and would be only as exact as that. The dual of that solve becomes part of this one."""
    if atom.is_constant():
        return cp.Constant(atom.value)
    variable, constraints = internals.supported_set(atom)
    inner = Rewriter()
    constraints = inner(constraints) + inner.added
    rewriter.dualised += [*inner.dualised, *curved_atoms(arg for each in constraints for arg in each.args)]
    try:
        bound, dual_constraints = internals.support_by_duality(atom.args[0], variable, constraints)
    except (cp.SolverError, NotImplementedError) as error:
        raise ValueError(f"cvxpy cannot reduce the set of {describe(atom)} to cones") from error
    own = {variable.id for variable in atom.variables()}

    def named(node: Any) -> Any:
        is_new = isinstance(node, cp.Variable) and node.id not in own
        return cp.Variable(node.shape, name="that suppfunc adds") if is_new else None

    done: Known = {}
    bound, *dual_constraints = (substitute(part, named, done) for part in (bound, *dual_constraints))
    rewriter.added += dual_constraints
    rewriter.supports.append((bound, dual_constraints))
    return bound


def _nonpositive(constraint: Any, _: list[Any]) -> Any:
    return cp.NonNeg(-constraint.args[0], constraint.id)


def _power_cone(constraint: Any, _: list[Any]) -> Any:
    alpha = _without_parameters(constraint.alpha)
    return cp.PowCone3D(*constraint.args, alpha, constraint.id)


def _rotated_cone(constraint: Any, _: list[Any]) -> Any:
    """‖X‖² ≤ 2tu with t, u ≥ 0 is ‖(√2·X, t − u)‖ ≤ t + u."""
    t, u, X = constraint.args
    t, u = cp.vec(t, order="F"), cp.vec(u, order="F")
    columns = cp.reshape(X.T if constraint.axis == 1 else X, (-1, t.size), order="F")
    return cp.SOC(t + u, cp.vstack([np.sqrt(2) * columns, cp.reshape(t - u, (1, -1), order="F")]), 0, constraint.id)


def _quadrature_cone(constraint: Any, _: list[Any]) -> Any:
    """x·log(x/y) ≤ z, with log u replaced by 2ᵏ Σ w·(v − 1)/(t·(v − 1) + 1), where v is the 2ᵏ-th root of u.

    The t and w are m Gauss–Legendre nodes and weights on [0, 1] (Fawzi, Saunderson and Parrilo). With g = x·v(y/x),
    x times each fraction is (x − x²/(t·g + (1 − t)·x))/t, which is concave.
    """
    x, y, z = (cp.vec(arg, order="C") for arg in constraint.args)
    points, weights = np.polynomial.legendre.leggauss(constraint.m)
    rule = list(zip((points + 1) / 2, weights / 2, strict=True))
    entropies = []
    for i in range(x.size):
        g = y[i]
        for _step in range(constraint.k):
            g = cp.geo_mean(cp.hstack([x[i], g]))
        entropies.append(sum(w / t * (cp.quad_over_lin(x[i], t * g + (1 - t) * x[i]) - x[i]) for t, w in rule))
    return cp.constraints.Inequality(2**constraint.k * cp.hstack(entropies), z, constraint.id)


_RULES: dict[str, Callable[[Any, list[Any]], Any]] = {
    "power": _power,
    "quad_form": _quad_form,
    "geo_mean": _geo_mean,
    "huber": _with_frozen_settings,
    "lambda_sum_largest": _lambda_sum_largest,
    "von_neumann_entr": _von_neumann_entr,
    "tr_inv": _tr_inv,
    "perspective": _perspective,
    "NonPos": _nonpositive,
    "RSOC": _rotated_cone,
    "RelEntrConeQuad": _quadrature_cone,
    "PowCone3DApprox": _power_cone,
    "PowCone3D": _with_frozen_settings,
    "PowConeND": _with_frozen_settings,
}
"""Each takes a node whose arguments are rewritten, and the list for added constraints. None leaves the node."""
