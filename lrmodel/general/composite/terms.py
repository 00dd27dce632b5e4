"""A sum that has been read, as functions of operators."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lrmodel.core.rounding import ROUNDING
from lrmodel.general.composite.form import Term
from lrmodel.general.composite.functions.base import Function
from lrmodel.general.composite.functions.norms import NormPenalty
from lrmodel.general.composite.functions.piecewise_linear import PiecewiseLinear, uniform
from lrmodel.general.composite.functions.rules import Loss, loss_of
from lrmodel.general.composite.functions.squares import SumOfSquares
from lrmodel.general.composite.functions.tilted import Tilted
from lrmodel.language import internals, operators
from lrmodel.language.affine import Affine, Space
from lrmodel.language.samples import AGREEMENT, Sample, disagreement, random_entries
from lrmodel.language.sums import Sum
from lrmodel.linalg.arrays import EPS, Array
from lrmodel.linalg.conjugate_gradients import solve_semidefinite
from lrmodel.linalg.layouts import Layout

_STEPS = 30


@dataclass(eq=False)
class Terms:
    """constant + ⟨linear, x⟩ + terms. The constant is that of the atoms, without the sum's own."""

    terms: list[Term]
    linear: Array
    constant: float = 0.0


def term_of(function: Function, of: Affine) -> Term:
    """A function of a map's values as `Layout` packs them."""
    offset = Layout(of.shape, of.is_complex).pack(of.offset)
    operator = operators.real_rows(of.operator, of.is_complex)
    if not (of.is_lazy or operator.data.all()):  # stored zeros would hide that a row reads one coordinate
        operator = operator.copy()
        operator.eliminate_zeros()
    return Term(function, operator, offset)


def terms_of(total: Sum) -> Terms | None:
    """None if some atom has no function."""
    if total.surrogates:
        return None
    found, space = Terms([], total.linear.copy()), total.space
    for of, weights in total.squares:
        found.terms.append(term_of(SumOfSquares(uniform(np.repeat(weights, 1 + of.is_complex))), of))
    for of, norm, weight in total.norms:
        absolute = norm.sums and type(norm.layout) is Layout and not of.is_complex
        found.terms.append(term_of(PiecewiseLinear(-weight, weight) if absolute else NormPenalty(norm, weight), of))
    recognised = {id(term.atom) for term in total.recognised}
    for weights, atom in total.atoms:
        if id(atom) not in recognised:
            if (loss := loss_of(atom, weights)) is None:
                return None
            _confirm(space, atom, weights, loss)
            _add(found, space, loss)
    return found if all(np.isfinite(term.offset).all() for term in found.terms) else None


def without_linear_part(found: Terms) -> Terms:
    """The same sum as terms alone, as a level needs it.

    The linear part mostly belongs to the loss, as in Σ eᶻ − ⟨counts, z⟩, and nearly cancels its gradient. So the first
    term takes as much of it as it can, and what is left becomes a term of one row.
    """
    if not (found.linear.any() and found.terms):
        return found
    first, *others = sorted(found.terms, key=lambda term: term.function.coercive)
    scales = 1 / np.where(first.columns, 1 if first.gram_diagonal is None else first.gram_diagonal, np.inf)
    wanted = found.linear * first.columns
    slopes = first.linear(
        solve_semidefinite(lambda u: first.adjoint(first.linear(u)), wanted, scales.__mul__, EPS, _STEPS)
    )
    terms = [replace(first, function=Tilted(first.function, slopes)), *others]
    rest = found.linear - first.adjoint(slopes)
    if (np.abs(rest) > ROUNDING * operators.adjoint_times(first.magnitudes, np.abs(slopes))).any():
        length = float(np.linalg.norm(rest))
        terms.append(Term(PiecewiseLinear(length, length), sp.csr_array(rest[None] / length), np.zeros(1)))
    return Terms(terms, np.zeros_like(rest), found.constant - float(slopes @ first.offset))


def _add(found: Terms, space: Space, loss: Loss) -> None:
    of = space.affine(loss.argument)
    of = of if loss.keep is None else of.where(loss.keep)
    if of.offset.size:
        found.terms.append(term_of(loss.function, of))
    found.constant += float(loss.constant)
    if loss.slopes is not None:
        linear = space.affine(loss.linear)
        found.linear += operators.adjoint_times(linear.operator, loss.slopes).real
        found.constant += float(loss.slopes @ linear.offset.real)


@np.errstate(all="ignore")
def _confirm(space: Space, atom: Any, weights: Array, loss: Loss) -> None:
    """Refuse an atom unless its maps and its function give cvxpy's values at random points."""
    maps = [(part, space.affine(part)) for part in (loss.argument, loss.linear) if part is not None and part.args]
    sample = Sample.random(space, space.size, [affine for _, affine in maps])
    sample.confirm_maps(maps)
    # The rule is tried on variables in place of the arguments, since those can be given any value.
    args = [arg if arg.is_constant() else cp.Variable(arg.shape) for arg in atom.args]
    probe, variables = internals.copied(atom, args), [arg for arg in args if not arg.is_constant()]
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
    ours = math.nan if own is None else _value(own, sample)
    size = abs(loss.constant) + np.abs(weights) @ np.abs(np.nan_to_num(sample.value(probe).ravel(), posinf=0, neginf=0))
    if not abs(ours - theirs) <= AGREEMENT * size:
        raise disagreement(atom, f"{ours:.9g}", f"{theirs:.9g}")


def _positive(draw: Array) -> Array:
    """Positive entries, and if they make a square matrix, a positive definite one."""
    square = draw.ndim == 2 and draw.shape[0] == draw.shape[1]
    return 1.5 + draw + (2 * len(draw) * np.eye(len(draw)) if square else 0)


def _value(loss: Loss, sample: Sample) -> float:
    z = sample.value(loss.argument).ravel()
    value = loss.function.value(z if loss.keep is None else z[loss.keep]) + loss.constant
    return value if loss.slopes is None else value + float(loss.slopes @ sample.value(loss.linear).ravel())
