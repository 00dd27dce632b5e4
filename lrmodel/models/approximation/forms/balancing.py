"""Rescale rows and columns, which keeps the rank, so that a descent works in units near 1."""

import math
from typing import TypeVar

import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.models.approximation.forms.fit import PatternFit, Rescaled

_UNEVEN = 1e3  # the spread of the lines beyond which rescaling pays
_Form = TypeVar("_Form", bound=PatternFit)


def balanced(form: _Form) -> Rescaled[_Form]:
    """The problem with similar weights in all rows and columns. A count of wrong entries gets similar values."""
    if form.degree == 0:
        rows, columns = form.line_sizes
        uneven = max(sizes.max() / np.quantile(sizes, 0.1, method="lower") for sizes in (rows, columns)) > _UNEVEN
        return form.rescaled(1 / rows, 1 / columns) if uneven else Rescaled.identity(form)
    (m, n), soft = form.shape, np.isfinite(form.weights)
    logs = np.log(form.weights[soft])
    i = form.pattern.rows[soft]
    j = form.pattern.cols[soft]
    rows, columns = np.zeros(m), np.zeros(n)
    if len(logs) and np.ptp(logs) > math.log(_UNEVEN):
        for _ in range(3):
            rows = _medians(logs - columns[j], i, m)
            columns = _medians(logs - rows[i], j, n)
    if max(np.ptp(rows), np.ptp(columns)) <= math.log(_UNEVEN):
        return Rescaled.identity(form)
    return form.rescaled(np.exp(rows / form.degree), np.exp(columns / form.degree))


def levelled(form: _Form) -> Rescaled[_Form]:
    """The problem in which huge rows and columns have the others' size, and heavy weights instead.

    As many lines as the rank can be fitted exactly. If they dwarf the next one, the row space hides the rest in its
    last digits.
    """
    factors = []
    for sizes in form.line_sizes:
        following = np.sort(sizes)[::-1][min(form.rank, len(sizes) - 1)]
        factors.append(np.minimum(following / sizes, 1) if sizes.max() > _UNEVEN * following else np.ones(len(sizes)))
    return form.rescaled(*factors) if min(map(np.min, factors)) < 1 else Rescaled.identity(form)


def _medians(values: Array, lines: Array, size: int) -> Array:
    """The lower median of each line's values, or of all where it has none."""
    counts = np.bincount(lines, minlength=size)
    ordered = values[np.lexsort((values, lines))]
    return np.where(counts, ordered[np.cumsum(counts) - 1 - counts // 2], np.median(values))
