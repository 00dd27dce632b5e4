"""Offsets that are taken out of the data before completion and put back afterwards."""

from dataclasses import replace

import numpy as np

from lrmodel.data.estimates import offset_at
from lrmodel.linalg.arrays import Array
from lrmodel.models.completion.form import Completion

CENTERS = (None, "mean", "columns")


def centred(form: Completion, center: str | None) -> tuple[Completion, Array]:
    """The form without its offset, and the offset: one number, or one for each column.

    Means are weighted as the fit is, with a fixed entry counting as the heaviest. An empty column gets 0.
    """
    if center is None:
        return form, np.zeros(())
    values, weights = form.values, None
    if form.weights is not None and not form.fixed.all():
        weights = np.minimum(form.weights / np.max(form.soft_weights), 1)
    # The mean of the differences from one entry is exact for constant data, which then centre to exactly 0.
    if center == "mean":
        offset = np.asarray(values[0] + np.average(values - values[0], weights=weights))
    else:
        cols, n = form.pattern.cols, form.pattern.shape[1]
        offset, sums = np.zeros((2, n), values.dtype)
        offset[cols] = values
        np.add.at(sums, cols, (values - offset[cols]) * (1 if weights is None else weights))
        totals = np.bincount(cols, weights, n)
        offset += sums / np.where(totals > 0, totals, 1)
    return replace(form, values=values - offset_at(offset, form.pattern.cols)), offset
