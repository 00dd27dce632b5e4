"""What the pictures share: axes, colours, and text that stays text."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lrmodel.core.result import Result

# From Okabe and Ito's palette, which readers with any colour vision can tell apart.
PRIMAL, DUAL, THIRD, QUIET = "#0072b2", "#d55e00", "#009e73", "#777777"
# Without these, matplotlib reads a label such as "$5 to $10" as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
MOST_MARKERS = 60
_MOST_TICKS = 12
_LONGEST_LABEL = 22


def new_figure(width: float, height: float) -> Figure:
    """A pyplot figure of this size in inches."""
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained")


def axes(ax: Axes | None) -> Axes:
    """The given axes, or new ones."""
    if ax is not None and not isinstance(ax, Axes):
        raise TypeError(f"ax must be a matplotlib Axes, not {type(ax).__name__}")
    return new_figure(6, 3.8).add_subplot() if ax is None else ax


def require_result(result: Any, point: bool = False) -> None:
    """Refuse anything but a `Result`, and if a point is needed, one without."""
    if not isinstance(result, Result):
        raise TypeError(f"result must be what solve() returns, not {type(result).__name__}")
    if point and not has_point(result):
        raise ValueError(f"the result is {result.status}, and has no solution to draw")


def has_point(result: Result) -> bool:
    """Whether the result holds a feasible point."""
    return bool(np.isfinite(result.value))


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[Any] = (), **options: Any) -> None:
    """A legend whose labels are literal, even those that start with an underscore."""
    texts = ax.legend(handles, ["-"] * len(handles), fontsize="small", **options).get_texts()
    for text, label in zip(texts, labels or [handle.get_label() for handle in handles], strict=True):
        text.update({"text": str(label), **LITERAL})


def counted(axis: Any) -> None:
    """Put ticks only at whole numbers."""
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def label_ticks(axis: Any, labels: Any, most: int = _MOST_TICKS) -> None:
    """Show a few of the labels of positions 0, 1, …, or the positions if there are none."""
    if labels is None:
        counted(axis)
        return
    places = range(0, len(labels), -(-len(labels) // most))
    names = [f"{labels[k]:.6g}" if isinstance(labels[k], float) else str(labels[k]) for k in places]
    names = [name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…" for name in names]
    crowded = axis.axis_name == "x" and max(map(len, names)) * len(names) > 40
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(places, names, **slant, **LITERAL)


def say(ax: Axes, message: str) -> None:
    """Put words where there is nothing to draw."""
    ax.text(0.5, 0.5, textwrap.fill(message, 40), transform=ax.transAxes, ha="center", va="center", color=QUIET)
    ax.set(xticks=[], yticks=[])
