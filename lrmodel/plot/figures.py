"""One figure for any result, and pictures as files."""

import math
import os
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lrmodel.core.result import Result
from lrmodel.files.streams import replacing
from lrmodel.models.structured.answer import StructuredAnswer
from lrmodel.plot.canvas import LITERAL, has_point, new_figure, require_result
from lrmodel.plot.matrices import matrix, observed, pattern
from lrmodel.plot.progress import convergence, gap, path
from lrmodel.plot.signals import curve, is_planar, poles, series
from lrmodel.plot.spectra import spectrum

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "webp", "tif", "tiff")
_FEW_BOUNDS = 4  # up to this many, the picture of the gap adds nothing to that of the bound
_PANEL = (4.8, 3.5)  # inches
_CHARACTERS = 50  # of the heading, across one panel


def summary(result: Result, figure: Figure | None = None) -> Figure:
    """What is proved, above every picture that suits this result.

    Parameters
    ----------
    figure
        An empty figure to draw on, which is resized. By default, a new pyplot figure.
    """
    require_result(result)
    panels = _panels(result)
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    figure = figure or new_figure(*_PANEL)
    figure.set_size_inches(_PANEL[0] * columns, _PANEL[1] * rows + 0.7)
    figure.set_layout_engine("constrained", wspace=0.05, hspace=0.05)
    for k, draw in enumerate(panels, 1):
        draw(result, figure.add_subplot(rows, columns, k))
    known = [f"{name} {x:.8g}" for name, x in (("value", result.value), ("bound", result.bound)) if math.isfinite(x)]
    known += [f"gap {result.gap:.1e}"] * (len(known) == 2)
    lines = [f"{result.status}: {result.answer.title()}", ", ".join([*known, f"by {result.method}"])]
    figure.suptitle("\n".join(textwrap.fill(line, _CHARACTERS * columns) for line in lines), **LITERAL)
    return figure


def _panels(result: Result) -> list[Callable[[Any, Axes], Axes]]:
    if not has_point(result):
        return [convergence]
    seen, has_matrix = observed(result)[0], result.rank is not None
    fitted = isinstance(result.answer, StructuredAnswer)
    has_poles = getattr(result.details, "poles", None) is not None
    suits: dict[Callable[[Any, Axes], Axes], bool] = {
        series: fitted and (has_poles or result.answer.setting.like.ndim == 1),  # type: ignore[attr-defined]
        poles: has_poles,
        curve: is_planar(result),
        pattern: seen is not None and len(seen) < math.prod(seen.shape),
        matrix: has_matrix and not (has_poles or is_planar(result)),
        spectrum: has_matrix,
        convergence: bool(result.history),
        gap: len({record.bound for record in result.history}) > _FEW_BOUNDS,
        path: getattr(result.details, "path", None) is not None,
    }
    return [draw for draw, suited in suits.items() if suited]


def check_format(file: str | os.PathLike[str]) -> str:
    """The format that a file's extension names, or a `ValueError` if `save` cannot write it."""
    if (name := Path(file).suffix.lower().removeprefix(".")) not in _FORMATS:
        raise ValueError(f"a picture's name must end in one of {', '.join(f'.{each}' for each in _FORMATS)}")
    return name


def save(picture: Result | Figure | Axes, file: str | os.PathLike[str]) -> None:
    """Write a figure, the figure of some axes, or the `summary` of a result, whole or not at all.

    The extension gives the format: .png, .svg, .pdf, .jpg, .webp or .tif. A result is drawn without pyplot,
    so no window opens and no display is needed.
    """
    name = check_format(file)
    if not isinstance(picture, Result | Figure | Axes):
        raise TypeError(f"picture must be a Result, a Figure or an Axes, not {type(picture).__name__}")
    figure: Any = summary(picture, Figure()) if isinstance(picture, Result) else picture.figure
    with replacing(Path(file)) as stream:
        figure.figure.savefig(stream, format=name, dpi=150)  # a subfigure's figure is the whole one
