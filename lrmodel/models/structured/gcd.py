"""The nearest polynomials that share a factor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lrmodel.data.checks import whole_number
from lrmodel.language.structures import coefficients, sylvester
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.subspaces import Multiples, shifts
from lrmodel.models.structured.answer import StructuredAnswer, StructuredDetails
from lrmodel.models.structured.form.affine import StructureMap, require_entries
from lrmodel.models.structured.form.scaling import read_weights
from lrmodel.models.structured.form.shifts import Polynomials
from lrmodel.models.structured.model import StructuredModel, read_parameters


@dataclass(frozen=True, eq=False)
class FactorDetails(StructuredDetails):
    """A common factor. All coefficients ascend.

    Attributes
    ----------
    factor
        Monic, unless its leading coefficient is 0. Its degree is one more than was asked for where real
        polynomials are nearest to sharing complex pairs of roots.
    cofactors, polynomials
        What it is multiplied by, and the products: the changed polynomials.
    distance
        The 2-norm of the change in all coefficients, with the weights. It is the root of the result's value.
    """

    factor: Array
    cofactors: tuple[Array, ...]
    polynomials: tuple[Array, ...]
    distance: float

    @property
    def roots(self) -> Array:
        """The shared roots."""
        return np.polynomial.polynomial.polyroots(self.factor)


def approximate_gcd(polynomials: Sequence[Any], degree: int, weights: Sequence[Any] | None = None) -> StructuredModel:
    """A model that changes polynomials as little as possible, so that they share a factor of at least this degree.

    It minimises the squared change in all coefficients. The solution is those coefficients, end to end, and
    `details` is a `FactorDetails`. Real polynomials stay real.

    Parameters
    ----------
    polynomials
        Two or more, each as ascending coefficients or a numpy polynomial. NaN is an unknown coefficient.
    weights
        For each polynomial, a number or one for each coefficient. Infinity fixes a coefficient.
    """
    parts = [read_parameters(coefficients(f), f"polynomials[{k}]")[0] for k, f in enumerate(polynomials)]
    degree, sizes = whole_number("degree", degree, 1), [part.size for part in parts]
    if weights is not None and (not hasattr(weights, "__len__") or len(weights) != len(parts)):
        raise ValueError(f"weights must have one item for each of the {len(parts)} polynomials")
    require_entries(sum(sizes[0] + size - degree - 1 for size in sizes[1:]) * sum(size - degree for size in sizes))
    firsts = np.cumsum([0, *sizes])
    places = tuple(first + np.arange(part.size).reshape(part.shape) for first, part in zip(firsts, parts, strict=False))
    # The matrix pairs the first polynomial with each other, so it must not be the zero polynomial.
    index = sylvester([places[k] + 1 for k in np.argsort([not np.nansum(abs(f)) for f in parts], stable=True)], degree)
    w = [read_weights(f, None if weights is None else weights[k], f"polynomials[{k}]") for k, f in enumerate(parts)]
    return StructuredModel(
        np.concatenate(parts),
        np.concatenate(w),
        StructureMap.picking(index.astype(int) - 1, sum(sizes)),
        index.shape[1] - 1,
        f"a common factor of degree {degree} of {len(parts)} polynomials",
        polynomials=Polynomials(places, degree),
        describe=partial(_describe, places),
    )


def _describe(places: tuple[Array, ...], answer: StructuredAnswer, general: StructuredDetails) -> FactorDetails:
    assert answer.fit is not None and isinstance(answer.fit.model, Multiples)
    factor, changed = answer.fit.model.factor, tuple(answer.parameters[part] for part in places)
    factor = factor / (factor[-1] or 1)
    cofactors = tuple(np.linalg.lstsq(shifts(factor, len(f) - len(factor) + 1).T, f)[0] for f in changed)
    distance = answer.objective(answer.outcome.upper.value) ** 0.5
    return FactorDetails(**vars(general), factor=factor, cofactors=cofactors, polynomials=changed, distance=distance)
