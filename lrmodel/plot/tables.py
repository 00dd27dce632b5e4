"""Pictures of a sweep's table."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from lrmodel.plot.canvas import LITERAL, axes, label_ticks


def phase_diagram(table: Any, x: str, y: str, value: str, ax: Axes | None = None) -> Axes:
    """The mean of one column over a grid of two others: for true or false, the share of successes.

    Cells lie at 0, 1, … along each axis, in the order of their values. One without a finished task is grey.

    Parameters
    ----------
    table
        A DataFrame, such as that of `sweep`, or a dict of columns.
    x, y, value
        Names of its columns.
    """
    import pandas as pd

    table = pd.DataFrame(table)
    if missing := [name for name in (x, y, value) if name not in table]:
        raise ValueError(f"the table has no column {missing[0]!r}, only {', '.join(map(repr, table.columns))}")
    try:
        values = table[value].astype(float)
    except (TypeError, ValueError):
        raise ValueError(f"column {value!r} must hold numbers, or true and false") from None
    if not np.isfinite(values).any():
        raise ValueError(f"column {value!r} has no values")
    grid = values.groupby([table[y], table[x]], observed=True).mean().unstack()
    ax = axes(ax)
    shares = values.dropna().isin([0, 1]).all()
    colours = colormaps["viridis"].with_extremes(bad="lightgrey")
    image = ax.imshow(grid, cmap=colours, origin="lower", aspect="auto", interpolation="nearest")
    if shares:
        image.set_clim(0, 1)
    ax.figure.colorbar(image, ax=ax).set_label(f"{'share' if shares else 'mean'} {value}", **LITERAL)
    for axis, ticks, name in ((ax.xaxis, grid.columns, x), (ax.yaxis, grid.index, y)):
        label_ticks(axis, ticks)
        axis.set_label_text(str(name), **LITERAL)
    return ax
