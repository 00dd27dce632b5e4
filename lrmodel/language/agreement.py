"""Compare a reading with cvxpy's evaluation of the problem. A bound on any other problem is worthless."""

from dataclasses import replace
from typing import Any

import numpy as np
from cvxpy.constraints import Inequality

from lrmodel.language.affine import Affine, Space
from lrmodel.language.norms import Norm
from lrmodel.language.parts import Condition, Reading
from lrmodel.language.samples import AFFINE_AGREEMENT, AGREEMENT, Sample, differs, disagreement, random_entries
from lrmodel.language.sums import SPECTRAL, RecognisedTerm, Squares, Sum
from lrmodel.linalg.arrays import Array, squares
from lrmodel.linalg.layouts import Singular

_CORNER = 6  # the order of the part of a matrix on which a norm of singular values is compared


@np.errstate(all="ignore")
def confirm_reading(reading: Reading) -> None:
    """Refuse a problem unless its affine maps, squares, norms and weights give cvxpy's values at a random point."""
    maps, space = _maps(reading), reading.space
    sample = Sample.random(space, space.size, [affine for _, affine in maps])
    sample.confirm_maps(maps)
    sums = [(reading.objective, reading.expression, reading.sign)]
    sums += [(c.terms, c.source.expr, _sign(c)) for c in reading.conditions if c.terms is not None]
    for total, expression, sign in sums:
        _confirm_parts(sample, total, expression, sign)


@np.errstate(all="ignore")
def confirm_sum(total: Sum, expression: Any, sign: float) -> None:
    """The same for one more sum, which is `sign` times an expression."""
    sample = Sample.random(total.space, total.space.size, [affine for _, affine in total.maps])
    sample.confirm_maps(total.maps)
    _confirm_parts(sample, total, expression, sign)


@np.errstate(all="ignore")
def confirm_map(space: Space, expression: Any) -> None:
    """The same for one more affine expression."""
    if expression.args:
        affine = space.affine(expression)
        Sample.random(space, space.size, [affine]).confirm_maps([(expression, affine)])


def _confirm_parts(sample: Sample, total: Sum, expression: Any, sign: float) -> None:
    for term in total.recognised:
        _confirm_term(sample, term)
    with sample.supposing():
        _confirm_weights(sample, total, expression, sign)


@np.errstate(all="ignore")
def confirm_point(reading: Reading, values: dict[int, Array], known: float | None = None) -> float:
    """Refuse a problem unless its affine maps give cvxpy's values at a solution.

    Returns cvxpy's objective there, which is not found again if it is `known`.
    """
    sample = Sample(reading.space.coordinates(values), values)
    sample.confirm_maps(_maps(reading))
    return sample.value(reading.expression).real.item() if known is None else known


@np.errstate(all="ignore")
def confirm_value(reading: Reading, values: dict[int, Array], value: float, allowed: float) -> float:
    """Refuse a sum of squares and norms unless a tuned form's value at its solution is cvxpy's, which is returned."""
    sample = Sample(np.zeros(0), values)
    theirs = sample.value(reading.expression).real.item()
    if abs(value - theirs) <= allowed + AGREEMENT * abs(theirs):
        return theirs
    # A residual is only known to the rounding of its terms, and near an exact fit that is all there is of it.
    nudged = Sample(sample.x, sample.values)
    for expression, _ in reading.objective.maps:
        nudged.assume(expression, AFFINE_AGREEMENT * sample.magnitude(expression))
    rounding = AFFINE_AGREEMENT * abs(reading.objective.constant)
    for weights, atom in reading.objective.atoms:
        least, own = (abs(weights) @ each.value(atom).ravel() for each in (nudged, sample))
        rounding += least + 2 * np.sqrt(least * own)
    if not abs(value - theirs) <= allowed + AGREEMENT * abs(theirs) + rounding:
        raise disagreement(reading.expression, f"{value:.9g}", f"{theirs:.9g}")
    return theirs


@np.errstate(all="ignore")
def confirm_squares(reading: Reading, x: Array, value: float) -> None:
    """Refuse a problem unless a tuned form agrees with the reading at a random x that meets the form's equations.

    `value` is the form's sum of squares there, in its objective or in its one ball.
    """
    terms = [*reading.objective.squares, *(Squares(c.of, np.ones(c.of.offset.size)) for c in reading.of_kind("norm"))]
    theirs = sum(_sum_of_squares(term, x) for term in terms)
    if differs(value, theirs, AGREEMENT * theirs):
        raise disagreement(reading.expression, f"{value:.9g}", f"{theirs:.9g}")
    for condition in reading.of_kind("zero"):
        errors = np.abs(condition.of(x)).ravel()
        if differs(errors, 0, AFFINE_AGREEMENT * np.abs(condition.of.offset)).any():
            raise disagreement(condition.source, "no error", f"one of {errors.max():.9g}")


def _sign(condition: Condition) -> float:
    """The factor of a constraint's expression that must be at most 0."""
    return 1.0 if isinstance(condition.source, Inequality) else -1.0


def _maps(reading: Reading) -> list[tuple[Any, Affine]]:
    """Each affine map that the reading rests on, with its expression."""
    maps = list(reading.objective.maps)
    for condition in reading.conditions:
        if condition.terms is not None:
            maps += condition.terms.maps
        elif condition.kind == "rank":
            maps.append((condition.source.args[0].args[0], condition.of))
        else:
            maps.append((condition.source.expr, reading.space.affine(condition.source.expr)))
    return [(expression, affine) for expression, affine in maps if expression.args]  # a variable's defines its value


def _confirm_term(sample: Sample, term: RecognisedTerm) -> None:
    atom = term.atom
    if isinstance(atom, SPECTRAL):
        theirs = term.weights[0] * atom.numeric([sample.value(atom.args[0])[:_CORNER, :_CORNER]])
    else:
        theirs = term.weights @ sample.value(atom).ravel()
    ours = sum(_sum_of_squares(part, sample.x) for part in term.squares)
    ours += sum(weight * _norm(norm, of(sample.x)) for of, norm, weight in term.norms)
    sample.confirm(atom, ours, theirs, AGREEMENT, term.weights)


def _sum_of_squares(term: Squares, x: Array) -> float:
    return float(term.weights @ squares(term.of(x).ravel()))


def _norm(norm: Norm, value: Array) -> float:
    if isinstance(norm.layout, Singular):
        value = value[:_CORNER, :_CORNER]
        norm = replace(norm, layout=replace(norm.layout, shape=value.shape))
    return norm(norm.layout.pack(value)) if np.isfinite(value).all() else np.nan


def _confirm_weights(sample: Sample, total: Sum, expression: Any, sign: float) -> None:
    """The sum is linear in its atoms. Each gets an arbitrary value, of a size at which no term hides another."""
    ours = total.constant + total.linear @ sample.x
    size = abs(ours) or 1.0
    for dropped in total.dropped:
        sample.assume(dropped, np.zeros(dropped.shape))
    ends = np.cumsum([0, *(atom.size for _, atom in total.atoms)])
    draws = 2 + random_entries(ends[-1])
    for (weights, atom), first, last in zip(total.atoms, ends, ends[1:], strict=False):
        value = size / np.abs(weights).max() * draws[first:last]
        sample.assume(atom, value.reshape(atom.shape))
        ours += weights @ value
    sample.confirm(expression, sign * ours, sample.value(expression).real.item(), AGREEMENT)
