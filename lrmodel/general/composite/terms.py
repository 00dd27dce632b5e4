"""A sum that has been read, as functions of operators."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from lrmodel.core.rounding import ROUNDING
from lrmodel.general.composite.agreement import confirm_loss
from lrmodel.general.composite.form import Term
from lrmodel.general.composite.functions.base import Function
from lrmodel.general.composite.functions.norms import NormPenalty
from lrmodel.general.composite.functions.piecewise_linear import PiecewiseLinear, uniform
from lrmodel.general.composite.functions.rules import Loss, loss_of
from lrmodel.general.composite.functions.squares import SumOfSquares
from lrmodel.general.composite.functions.tilted import Tilted
from lrmodel.general.composite.joining import joined
from lrmodel.language import operators
from lrmodel.language.affine import Affine, Space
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
            confirm_loss(space, atom, weights, loss)
            _add(found, space, loss)
    found.terms = joined(found.terms)
    return found if all(np.isfinite(term.offset).all() for term in found.terms) else None


def without_linear_part(found: Terms) -> Terms:
    """The same sum as terms alone, as a level needs it.

    The linear part mostly belongs to the loss, as in Σ eᶻ − ⟨counts, z⟩, and nearly cancels its gradient. So the first
    term takes as much of it as it can, and what is left becomes a term of one row.
    """
    if not found.linear.any():
        return found
    if not found.terms:
        return Terms([_linear_term(found.linear)], np.zeros_like(found.linear), found.constant)
    first, *others = sorted(found.terms, key=lambda term: term.function.coercive)
    scales = 1 / np.where(first.columns, 1 if first.gram_diagonal is None else first.gram_diagonal, np.inf)
    wanted = found.linear * first.columns
    slopes = first.linear(
        solve_semidefinite(lambda u: first.adjoint(first.linear(u)), wanted, scales.__mul__, EPS, _STEPS)
    )
    terms = [replace(first, function=Tilted(first.function, slopes)), *others]
    rest = found.linear - first.adjoint(slopes)
    if (np.abs(rest) > ROUNDING * operators.adjoint_times(first.magnitudes, np.abs(slopes))).any():
        terms.append(_linear_term(rest))
    return Terms(terms, np.zeros_like(rest), found.constant - float(slopes @ first.offset))


def _linear_term(slopes: Array) -> Term:
    length = float(np.linalg.norm(slopes))
    return Term(PiecewiseLinear(length, length), sp.csr_array(slopes[None] / length), np.zeros(1))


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
