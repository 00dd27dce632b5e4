"""What an objective or a constraint may hold, and the message for what it may not."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality

from lrmodel.language import internals
from lrmodel.language.atoms import WRONG_WAY, is_rank_limit, rank, spectral
from lrmodel.language.describing import describe
from lrmodel.language.internals import kind
from lrmodel.language.trees import bottom_up, nodes, substitute

_CONSTRAINTS = {
    "Equality", "Inequality", "Zero", "NonNeg", "NonPos", "PSD", "SOC", "RSOC", "ExpCone", "RelEntrConeQuad",
    "PowCone3D", "PowCone3DApprox", "PowConeND",
}  # fmt: skip
_REASONS = {"quantum_rel_entr": ": cvxpy's cones only approximate it, so no bound would hold"}


def admit(items: list[Any]) -> None:
    """Raise a ValueError that names the first of these objectives and constraints that lrmodel cannot take."""
    admitted: dict[bool, set[int]] = {False: set(), True: set()}  # only an inequality may hold an infinity
    for item in items:
        if not (isinstance(item, cp.Minimize | cp.Maximize) or kind(item) in _CONSTRAINTS):
            raise ValueError(f"lrmodel does not support the constraint {describe(item)}")
        for side in item.args:
            _admit_side(side, item, admitted[isinstance(item, Inequality)])
        require_dcp(item)


def _admit_side(side: Any, item: Any, admitted: set[int]) -> None:
    for node in bottom_up(side, lambda node: id(node) in admitted or not isinstance(node, internals.Atom)):
        if isinstance(node, rank):
            _admit_rank(node, item)
        if id(node) in admitted:
            continue
        admitted.add(id(node))
        if isinstance(node, cp.Parameter | cp.Constant):
            _admit_data(node, item)
        elif not isinstance(node, cp.Variable | internals.Atom) or kind(node) in _REASONS:
            raise ValueError(
                f"lrmodel does not support {kind(node)}, in {describe(item)}{_REASONS.get(kind(node), '')}"
            )
        # cvxpy finds these by recursion and remembers them, so asking from the leaves up keeps its stack short.
        node.is_nonneg()
        node.is_nonpos()
        node.is_affine()


def _admit_rank(node: Any, item: Any) -> None:
    if is_rank_limit(item) and node is item.args[0]:
        return
    if any(arg is node for arg in item.args) and isinstance(item, Inequality | Equality):
        wrong_way = isinstance(item, Equality) or node is item.args[1]
        raise ValueError(f"{describe(item)}: " + (WRONG_WAY if wrong_way else "the limit must be a number"))
    instead = ". Solve for each r in turn, or use normNuc" * isinstance(item, cp.Minimize | cp.Maximize)
    raise ValueError(f"rank can only be used as rank(expr) <= r, and not as in {describe(item)}{instead}")


def _admit_data(leaf: Any, item: Any) -> None:
    numbers = internals.stored_numbers(leaf)
    if numbers is None:
        raise ValueError(f"the Parameter {leaf} has no value")
    if np.isfinite(numbers).all():
        return
    if np.isnan(numbers).any() or not isinstance(item, Inequality):
        raise ValueError(f"{describe(item)} holds NaN or infinity; select the entries that have data instead")


def require_dcp(item: Any) -> None:
    """Refuse an objective or a constraint that is not convex by cvxpy's rules, rank limits apart."""
    if is_rank_limit(item) or item.is_dcp():
        return
    if isinstance(item, cp.Minimize | cp.Maximize):  # such a term may stand wherever a convex one may
        item = substitute(item, lambda node: cp.normNuc(node.args[0]) if isinstance(node, spectral) else None)
        if item.is_dcp():
            return
    # The first from the leaves up has arguments that do follow the rules.
    culprit = next((node for node in nodes(item) if isinstance(node, cp.Expression) and not node.is_dcp()), None)
    cause = "" if culprit is None else f", because {describe(culprit)} is neither convex nor concave"
    raise ValueError(f"{describe(item)} does not follow the DCP rules{cause}")
