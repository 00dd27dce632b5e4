"""All that lrmodel knows of cvxpy beyond its documented interface: class names, private attributes, data layouts.

A new release of cvxpy that moves any of these needs a change here and nowhere else.
"""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine import wraps
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.atom import Atom
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.reductions.solution import Solution

from lrmodel.linalg.arrays import Array, dense

__all__ = ["AffAtom", "Atom", "Elementwise", "wraps"]

_KINDS = {
    "AddExpression": "add",
    "NegExpression": "negate",
    "MulExpression": "matmul",
    "DivExpression": "divide",
    "special_index": "pick",
    "Promote": "broadcast_to",
    "Hstack": "hstack",
    "Vstack": "vstack",
    "Concatenate": "concatenate",
    "diag_mat": "diag",
    "diag_vec": "diag",
    "Sum": "sum",
    "Trace": "trace",
    "Prod": "prod",
    "Power": "power",
    "PowerApprox": "power",
    "Pnorm": "pnorm",
    "PnormApprox": "pnorm",
    "GeoMean": "geo_mean",
    "GeoMeanApprox": "geo_mean",
    "HuberAtom": "huber",
    "HuberPerspectiveAtom": "huber",
    "PerspectiveAtom": "perspective",
    "SuppFuncAtom": "suppfunc",
    "QuadForm": "quad_form",
    "MatrixFrac": "matrix_frac",
    "PartialProblem": "partial_optimize",
}
_REARRANGING = {
    "index", "pick", "transpose", "reshape", "broadcast_to", "hstack", "vstack", "concatenate", "diag", "upper_tri",
}  # fmt: skip
_CONES = {"Zero": "zero", "NonNeg": "nonnegative", "SOC": "second order", "ExpCone": "exponential"}


def kind(node: Any) -> str:
    """The name by which a user knows an atom or a constraint. Every wrapper, such as `psd_wrap`, is "wrap"."""
    name = type(node).__name__
    return "wrap" if name.endswith("_wrap") else _KINDS.get(name, name)


def rearranges(atom: Any) -> bool:
    """Whether each entry of an atom is one entry of an argument, or 0."""
    return kind(atom) in _REARRANGING


def takes_sparse(atom: Any, constant: bool) -> bool:
    """Whether an atom's value is to be had from sparse arguments without making them dense."""
    if kind(atom) in ("matmul", "quad_form"):
        return all(arg.ndim <= 2 for arg in atom.args)
    return constant and kind(atom) in ("add", "negate", "multiply", "transpose", "wrap")


def leaf_value(leaf: Any) -> Any:
    """The value of a Constant or a Parameter: an array, a sparse array, or None."""
    return leaf.value if leaf.sparse_idx is None else leaf.value_sparse


def stored_numbers(leaf: Any) -> Any:
    """The entries of a Constant or a Parameter, or only those that a sparse one stores; None if it has no value."""
    value = leaf_value(leaf)
    return value.tocoo().data if sp.issparse(value) else value


def free_entries(variable: Any) -> Array | None:
    """Where a diagonal or sparse variable may be nonzero; None for any other."""
    if variable.attributes["diag"]:
        return np.broadcast_to(np.eye(variable.shape[-1], dtype=bool), variable.shape)
    if variable.sparse_idx is None:
        return None
    free = np.zeros(variable.shape, bool)
    free[variable.sparse_idx] = True
    return free


def exponents(power: Any) -> tuple[float, float]:
    """The exponent with which cvxpy evaluates a power, and the one that its cones and its DCP rules use."""
    return float(power.p.value), float(power.p_used)


def domain(atom: Any) -> list[Any]:
    """The constraints on an atom's arguments under which its cones mean what its value says."""
    name = kind(atom)
    if name == "power":
        p = exponents(atom)[1]
        # A tower of second-order cones is symmetric in x only for a power of two, and a power cone for any even p.
        even = p > 0 and p % 2 == 0
        symmetric = even and (type(atom).__name__ == "Power" or int(p).bit_count() == 1)
        return [] if symmetric else [atom.args[0] >= 0]
    if name == "huber" and len(atom.args) == 2:
        return [atom.args[1] >= 0]
    if name == "matrix_frac" and not atom.args[1].is_hermitian():
        return [*atom._domain(), atom.args[1] == atom.args[1].H]
    return atom._domain()


def ignores_domain(atom: Any) -> bool:
    """Whether the cones of a power or a geometric mean admit negative numbers, although its domain does not."""
    if kind(atom) == "geo_mean":  # a weight was rounded to 0, or there is only one
        return len(atom.w) == 1 or not all(atom.w)
    p = atom.p_used
    return isinstance(p, Fraction) and p > 1 and p.denominator > 1 and p.numerator.bit_count() == 1


def has_pole(atom: Any) -> bool:
    """Whether an atom is infinite at the edge of its domain. Just beyond it, cvxpy's value means nothing."""
    name = kind(atom)
    if name in ("power", "pnorm"):
        return (exponents(atom)[0] if name == "power" else atom.p) < 0
    return name in ("quad_over_lin", "matrix_frac", "tr_inv", "log_det", "rel_entr", "kl_div")


def settings(node: Any) -> list[Any]:
    """What defines an atom or a constraint besides its arguments and its id, such as an axis."""
    data = node.get_data() or []
    return data[:-1] if isinstance(node, cp.Constraint) else data


def copied(node: Any, args: list[Any]) -> Any:
    """An atom or a constraint on other arguments. A constraint keeps its id."""
    if kind(node) not in ("conv", "NonPos"):
        return node.copy(args)
    with warnings.catch_warnings(action="ignore"):  # the user was told that these are deprecated
        return node.copy(args)


def rebuilt(node: Any, args: list[Any], new_settings: list[Any]) -> Any:
    """An atom or a constraint with other arguments and settings. A constraint keeps its id."""
    return type(node)(*args, *new_settings, *([node.id] if isinstance(node, cp.Constraint) else []))


def fingerprint(value: Any) -> Hashable:
    """Something hashable that is equal for equal settings."""
    if isinstance(value, cp.Expression):
        value = dense(value.value)
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.str, value.tobytes()
    return tuple(map(fingerprint, value)) if isinstance(value, list | tuple) else value


def only_factor(geo_mean: Any) -> Any:
    """The entries whose geometric mean is taken, if there is just one in each mean; else None."""
    if len(geo_mean.w) > 1:
        return None
    return cp.reshape(geo_mean._aligned_arg()[0], geo_mean.shape, order="F")


def perspective_parts(atom: Any) -> tuple[Any, Any]:
    """The f and the s of a perspective."""
    return atom.f, atom.args[0]


def supported_set(atom: Any) -> tuple[Any, list[Any]]:
    """The variable and the constraints that describe the set of a `cp.suppfunc`."""
    return atom._parent.x, atom._parent.constraints


def support_by_duality(direction: Any, variable: Any, constraints: list[Any]) -> tuple[Any, list[Any]]:
    """An expression in new variables, whose least value under the constraints returned is the set's support."""
    from cvxpy.reductions.dcp2cone.canonicalizers.suppfunc_canon import suppfunc_canon
    from cvxpy.utilities.solver_context import SolverInfo

    cones = frozenset([cp.Zero, cp.NonNeg, cp.SOC, cp.PSD, cp.ExpCone, cp.PowCone3D])
    context = SolverInfo(solver=cp.SCS, supported_constraints=cones, supports_bounds=False)
    with warnings.catch_warnings(action="ignore"):
        return suppfunc_canon(cp.suppfunc(variable, constraints)(direction), [direction], context)


def gradient(expression: Any, variable: Any) -> Any:
    """The sparse derivative of a real affine expression, with both sides flattened by rows."""
    J = expression.grad[variable]
    J = sp.csr_array(J if sp.issparse(J) else np.reshape(J, (variable.size, expression.size))).T.tocsr()
    rows, columns = (np.arange(part.size).reshape(part.shape, order="F").ravel() for part in (expression, variable))
    return J[rows][:, columns]


def reduced_entries(node: Any) -> int:
    """About how many nonzeros cvxpy's cones for an atom or a constraint have, up to a small factor."""
    sizes, name = [arg.size for arg in node.args], kind(node)
    if name in ("tr_inv", "von_neumann_entr"):  # a semidefinite cone for each row
        return sizes[0] * node.args[0].shape[0]
    if name == "dotsort":
        return sizes[0] * (1 + len(np.unique(dense(node.args[1].value))))
    if name == "matrix_frac":
        return sum(sizes) + (sizes[0] // node.args[0].shape[0]) ** 2
    return sum(sizes) + node.size


@dataclass(frozen=True)
class Cones:
    """Consecutive rows in cones of one kind.

    Attributes
    ----------
    order
        The length of each second-order cone, or the order of the one semidefinite matrix, which is given by its
        upper triangle row after row, with √2 on the entries off the diagonal.
    """

    kind: Literal["zero", "nonnegative", "second order", "semidefinite", "exponential", "power"]
    rows: int
    order: int = 0
    alpha: Array | None = None


@dataclass(frozen=True, eq=False)
class ConeProgram:
    """cvxpy's reduction of some constraints: the rows A x + b lie in `cones`.

    Attributes
    ----------
    columns
        The entries of x that belong to each variable, by id, flattened by columns.
    """

    A: Any
    b: Array
    cones: list[Cones]
    columns: dict[int, slice]
    _chain: Any
    _inverse: Any

    @classmethod
    def of(cls, constraints: list[Any]) -> "ConeProgram":
        """Reduce constraints on real variables without attributes."""
        with warnings.catch_warnings(action="ignore"):  # they advise on a problem that the user did not write
            problem = cp.Problem(cp.Minimize(0), constraints)
            data, chain, inverse = problem.get_problem_data(cp.SCS, solver_opts={"use_quad_obj": False})
        program = data["param_prob"]
        firsts = program.var_id_to_col
        columns = {v.id: slice(firsts[v.id], firsts[v.id] + v.size) for v in program.variables}
        cones = _cones(program.constraints, data["dims"])
        return cls(-sp.csr_array(data["A"]), data["b"], cones, columns, chain, inverse)

    def duals(self, y: Array) -> dict[int, Any]:
        """The constraints' multipliers by id, given those of the rows, which lie in the dual cones."""
        info = {"status_val": 1, "solve_time": 0, "setup_time": 0, "iter": 0, "pobj": 0.0}
        return self._chain.invert({"x": np.zeros(self.A.shape[1]), "y": y, "info": info}, self._inverse).dual_vars


def _cones(constraints: list[Any], dims: Any) -> list[Cones]:
    """The cones in SCS's order. Its lower triangle by columns is the upper triangle by rows."""
    cones, alphas = [], np.array(dims.p3d, float)
    for constraint in constraints:
        name, rows = type(constraint).__name__, constraint.size
        if name.endswith("PSD"):
            cones += [Cones("semidefinite", n * (n + 1) // 2, n) for n in constraint.cone_sizes()]
        elif name == "PowCone3D":
            own, alphas = np.split(alphas, [rows // 3])
            cones.append(Cones("power", rows, alpha=own))
        else:
            order = constraint.cone_sizes()[0] if name == "SOC" else 0
            cones.append(Cones(_CONES[name], rows, order))  # type: ignore[arg-type]
    return cones


def store_solution(problem: Any, status: str, value: Any, values: Mapping[int, Any], duals: Mapping[int, Any]) -> None:
    """Give a problem, its variables and its constraints their values, as a solve by cvxpy does.

    `Problem.unpack` would evaluate the objective, which fails for some atoms at the edge of their domain.
    """
    for variable in problem.variables():
        variable.save_value(values[variable.id])
    for constraint in problem.constraints:
        for dual in constraint.dual_variables:
            dual.save_value(None)
        if constraint.id in duals:
            constraint.save_dual_value(_as_saved(constraint, duals[constraint.id]))
    problem._value, problem._status = value, status
    problem._solution = Solution(status, value, dict(values), dict(duals), {})


def _as_saved(constraint: Any, dual: Any) -> Any:
    """A rotated cone is solved as ‖(√2·X, t − u)‖ ≤ t + u, whose multipliers must be turned back."""
    if kind(constraint) != "RSOC":
        return dual
    cones = np.reshape(dual, (constraint.args[0].size, -1))
    return [cones[:, 0] + cones[:, -1], cones[:, 0] - cones[:, -1], np.sqrt(2) * cones[:, 1:-1]]
