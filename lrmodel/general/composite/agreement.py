"""Compare a rule's function with the cvxpy atom that it stands for. A bound on any other function is worthless."""

import math
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from lrmodel.general.composite.functions.base import Function
from lrmodel.general.composite.functions.rules import Loss, loss_of
from lrmodel.language import internals
from lrmodel.language.affine import Space
from lrmodel.language.agreement import confirm_map
from lrmodel.language.samples import AGREEMENT, Sample, disagreement, random_entries
from lrmodel.linalg.arrays import Array

_LEAST = 1e-6  # of the weights: the rounding that is allowed where the values of the entries cancel


@np.errstate(all="ignore")
def confirm_loss(space: Space, atom: Any, weights: Array, loss: Loss) -> None:
    """Refuse an atom unless its maps and its function give cvxpy's values at random points."""
    for part in (loss.argument, loss.linear):
        if part is not None:
            confirm_map(space, part)
    # The rule is tried on variables in place of the affine arguments, since those can be given any value.
    variables: list[Any] = []

    def freed(node: Any) -> Any:
        if node.is_constant():
            return node
        if not node.is_affine():
            return internals.copied(node, [freed(arg) for arg in node.args])
        variables.append(cp.Variable(node.shape))
        return variables[-1]

    probe = internals.copied(atom, [freed(arg) for arg in atom.args])
    own = loss_of(probe, weights)
    ends = np.cumsum([variable.size for variable in variables])
    draws = {
        v.id: draw.reshape(v.shape)
        for v, draw in zip(variables, np.split(random_entries(ends[-1]), ends[:-1]), strict=True)
    }
    for change in (partial(np.multiply, 3), _positive):  # the second is for an atom whose domain lacks the first
        sample = Sample(np.zeros(0), {key: change(draw) for key, draw in draws.items()})
        theirs = float(weights[weights != 0] @ sample.value(probe).ravel()[weights != 0])
        if math.isfinite(theirs):
            break
    parts = [math.nan] if own is None else _parts(own, sample)
    ours, size = sum(parts), sum(map(abs, parts)) + _LEAST * np.abs(weights).sum()
    if not abs(ours - theirs) <= AGREEMENT * size:
        raise disagreement(atom, f"{ours:.9g}", f"{theirs:.9g}")
    if not type(loss.function).__module__.startswith("lrmodel."):  # ours have the same test in the test suite
        _confirm_conjugate(loss.function, loss.argument.size if loss.keep is None else int(loss.keep.sum()))


def _confirm_conjugate(function: Function, size: int) -> None:
    """f(z) + f*(y) ≥ ⟨y, z⟩ for all y and z, with equality where y is a subgradient at z."""
    rng = np.random.default_rng(0)
    for scale, step in [(0.3, 0.1), (1, 1), (3, 0.3), (10, 3)]:
        v, wild = scale * rng.standard_normal((2, size))
        z = function.prox(v, step)
        for y, tight in [(function.into_domain((v - z) / step), True), (function.into_domain(wild), False)]:
            terms = function.value(z), function.conjugate(y), -float(y @ z)
            excess, allowed = sum(terms), AGREEMENT * sum(map(abs, terms))
            if not (abs(excess) <= allowed < math.inf if tight else excess >= -allowed):
                name = type(function).__name__
                raise ValueError(
                    f"{name}.conjugate does not fit {name}'s value and proximal point: at a test point "
                    f"f(z) + f*(y) − ⟨y, z⟩ is {excess:.3g}, and must be {'0' if tight else 'at least 0'}"
                )


def _positive(draw: Array) -> Array:
    """Positive entries, and if they make a square matrix, a positive definite one."""
    square = draw.ndim == 2 and draw.shape[0] == draw.shape[1]
    return 1.5 + draw + (2 * len(draw) * np.eye(len(draw)) if square else 0)


def _parts(loss: Loss, sample: Sample) -> list[float]:
    z = sample.value(loss.argument).ravel()
    linear = 0.0 if loss.slopes is None else float(loss.slopes @ sample.value(loss.linear).ravel())
    return [loss.function.value(z if loss.keep is None else z[loss.keep]), linear, loss.constant]
