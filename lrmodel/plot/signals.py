"""Data beside their fit: a series, its poles, and a curve through points."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from lrmodel.core.result import Result
from lrmodel.data.checks import whole_number
from lrmodel.models.algebraic.answer import AlgebraicAnswer
from lrmodel.models.structured.answer import StructuredAnswer
from lrmodel.plot.canvas import DUAL, PRIMAL, QUIET, axes, counted, legend, require_result

_MOST_CHANNELS = 6
_GRID = 200  # points along a side, at which a curve's polynomial is evaluated
_MOST_DOTS = 5000  # more are drawn as pixels, also in a vector file


def series(result: Result, ax: Axes | None = None, *, forecast: int = 0) -> Axes:
    """The data of `identify` or `structured` as dots, and the fit as a line through the gaps.

    The first six channels are drawn, and of complex series their real parts. Records follow one another.

    Parameters
    ----------
    forecast
        The number of further samples to draw, dashed, for `identify` without inputs.
    """
    require_result(result, point=True)
    if not isinstance(answer := result.answer, StructuredAnswer):
        raise ValueError("a series comes from the result of identify or structured")
    if whole_number("forecast", forecast) and not hasattr(result.details, "forecast"):
        raise ValueError("forecast needs the result of identify without inputs")
    like, ax = answer.setting.like, axes(ax)
    data = like.reshape(len(like), -1)
    fit = answer.parameters.view(like.dtype).reshape(data.shape)
    records = getattr(result.details, "_records", None)
    dt, lengths = (1, [len(data)]) if records is None else (records.dt, [len(y) for y, _ in records.outputs])
    ends = np.cumsum(lengths)[:-1]
    t = np.arange(len(data) + forecast) * dt
    shown = min(data.shape[1], _MOST_CHANNELS)
    dots = {"markersize": 5 if len(data) < 300 else 2, "alpha": 0.55, "rasterized": data.size > _MOST_DOTS}
    for k in range(shown):
        ax.plot(t[: len(data)], data[:, k].real, ".", color=f"C{k}" if shown > 1 else QUIET, **dots)  # type: ignore[arg-type]
        ax.plot(np.insert(t[: len(data)], ends, t[ends]), np.insert(fit[:, k].real, ends, np.nan), color=f"C{k}")
    for end in ends:
        ax.axvline(float(t[end] - dt / 2), color=QUIET, linewidth=0.5)
    inputs = records.inputs[0][0][0].size if records and records.inputs else 0
    others = "output" if inputs else "channel"
    names = [f"input {k}" if k < inputs else f"{others} {k - inputs}" for k in range(shown)]
    keys = {"data": (".", QUIET)} | {name if shown > 1 else "fit": ("-", f"C{k}") for k, name in enumerate(names)}
    if forecast:
        ahead = result.details.forecast(forecast)
        ahead = np.vstack([fit[-1], (ahead[-1] if isinstance(ahead, list) else ahead).reshape(forecast, -1)])
        for k in range(shown):
            ax.plot(t[len(data) - 1 :], ahead[:, k].real, "--", color=f"C{k}")
        keys["forecast"] = "--", QUIET if shown > 1 else "C0"
    handles = [ax.plot([], [], style, color=colour)[0] for style, colour in keys.values()]
    legend(ax, handles, list(keys), loc="upper right", ncols=3)
    ax.margins(y=0.15)
    title = "Data and fit" + f": {shown} of {data.shape[1]} channels" * (shown < data.shape[1])
    ax.set(title=title, xlabel="sample" if dt == 1 else "time", ylabel="real part" if np.iscomplexobj(like) else "")
    if dt == 1:
        counted(ax.xaxis)
    return ax


def poles(result: Result, ax: Axes | None = None) -> Axes:
    """The poles of a fitted series or system, with the unit circle. Those inside it decay."""
    require_result(result, point=True)
    if (found := getattr(result.details, "poles", None)) is None:
        raise ValueError("poles come from the result of identify, or of structured with a Hankel or Toeplitz matrix")
    ax, found = axes(ax), found[np.isfinite(found)]
    ax.add_patch(Circle((0, 0), 1, fill=False, color=QUIET, linewidth=1))
    for line in (ax.axhline, ax.axvline):
        line(0, color=QUIET, linewidth=0.5)
    ax.plot(found.real, found.imag, "x", color=DUAL, markersize=8, markeredgewidth=2)
    reach = 1.15 * abs(found).max(initial=1)
    ax.set(title="Poles", xlabel="real part", ylabel="imaginary part", aspect="equal")
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach))
    return ax


def is_planar(result: Result) -> bool:
    """Whether the result is an algebraic fit to points in the plane."""
    return isinstance(result.answer, AlgebraicAnswer) and len(result.answer.centre) == 2


def curve(result: Result, ax: Axes | None = None) -> Axes:
    """The points of an `algebraic_fit` in the plane, each joined to its place on the fitted curve."""
    require_result(result, point=True)
    if not is_planar(result):
        raise ValueError("a curve comes from the result of algebraic_fit to points with two coordinates")
    answer: Any = result.answer
    ax, form = axes(ax), answer.form
    given = answer.centre + answer.unit * form.points
    moved = answer.matrix()
    # The polynomial is well conditioned only in the form's own coordinates.
    margin = 0.15 * np.ptp(form.points, axis=0).max() or 1.0
    x, y = np.linspace(form.points.min(axis=0) - margin, form.points.max(axis=0) + margin, _GRID).T
    table = np.zeros((form.degree + 1, form.degree + 1))
    table[tuple(form.exponents.T)] = form.basis @ result.outcome.upper.point.kernel
    x0, y0 = answer.centre
    heights = np.polynomial.polynomial.polygrid2d(x, y, table).T
    ax.contour(x0 + answer.unit * x, y0 + answer.unit * y, heights, [0], colors=PRIMAL)
    many = len(given) > _MOST_DOTS
    ax.plot(*np.stack([given, moved, np.nan * moved], axis=1).reshape(-1, 2).T, color=DUAL, rasterized=many)
    ax.plot(*given.T, ".", color=QUIET, rasterized=many)
    ax.set(title="Points and fitted curve", aspect="equal")
    return ax
