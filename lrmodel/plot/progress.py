"""The course of a solve, and of the choice of λ."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from lrmodel.core.cross_check import CrossCheck
from lrmodel.core.result import Result
from lrmodel.data.checks import one_of
from lrmodel.linalg.arrays import EPS, Array
from lrmodel.models.completion.path import Path
from lrmodel.plot.canvas import DUAL, MOST_MARKERS, PRIMAL, QUIET, axes, counted, legend, require_result, say

_AGAINST = ("iterate", "seconds")


def convergence(result: Result, ax: Axes | None = None, *, against: str = "iterate") -> Axes:
    """Each iterate's value and the best bound so far. The shaded band holds the optimum.

    A large solve checks its bound only near the end, so that line can be short.

    Parameters
    ----------
    against
        "iterate" or "seconds".
    """
    require_result(result)
    x, ax = _abscissa(result, against), axes(ax)
    _, values, bounds = np.array(result.history).T
    if result.status in ("infeasible", "unbounded") or not np.isfinite([values, bounds]).any():
        ax.set_title(result.status.replace("_", " ").capitalize())
        say(ax, result.verdict())
        return ax
    best = (np.maximum if _maximises(result) else np.minimum).accumulate(values)
    lines = []
    for name, y, colour, style in (("value", values, PRIMAL, "-"), ("bound", bounds, DUAL, "--")):
        if (known := np.isfinite(y)).any():
            lines += ax.plot(x[known], y[known], style, color=colour, label=name, marker=_marker(known))
    if (both := np.isfinite(best) & np.isfinite(bounds)).sum() > 1:
        band = {"color": QUIET, "alpha": 0.15, "linewidth": 0, "label": "holds the optimum"}
        lines.append(ax.fill_between(x[both], bounds[both], best[both], **band))  # type: ignore[arg-type]
    ax.set(title="Value and bound" if np.isfinite(result.bound) else "Value; no bound is known", ylabel="objective")
    _name_abscissa(ax, against)
    ax.ticklabel_format(axis="y", useOffset=False)
    legend(ax, lines)
    return ax


def gap(
    results: Result | CrossCheck | Mapping[Any, Result], ax: Axes | None = None, *, against: str = "iterate"
) -> Axes:
    """The proved relative gap on a logarithmic scale, with `tol` as a dashed line. A gap of 0 is drawn at 2e-16.

    Parameters
    ----------
    results
        One result, a `CrossCheck`, or a dict of results by name.
    against
        "iterate" or "seconds".
    """
    named = results.results if isinstance(results, CrossCheck) else results
    if not isinstance(named, Mapping):
        require_result(named)
        named = {named.method: named}
    for result in named.values():
        require_result(result)
    curves = {name: (_abscissa(result, against), _gaps(result)) for name, result in named.items()}
    ax, lines, names = axes(ax), [], []
    for name, (x, gaps) in curves.items():
        if (known := np.isfinite(gaps)).any():
            lines += ax.semilogy(x[known], np.maximum(gaps[known], EPS), marker=_marker(known))
            names.append(name)
    ax.set(title="Proved gap", ylabel="relative gap")
    _name_abscissa(ax, against)
    if not lines:
        say(ax, "no gap is known")
        return ax
    tol = min(result.outcome.tol for result in named.values())
    legend(ax, [*lines, ax.axhline(tol, color=QUIET, linestyle="--", linewidth=1)], [*names, f"tol = {tol:g}"])
    return ax


def path(source: Path | Result, ax: Axes | None = None) -> Axes:
    """The held-out error and the rank against λ, with the chosen λ marked.

    Parameters
    ----------
    source
        `model.path()`, or the result of a completion with `penalty="auto"`.
    """
    found = getattr(source.details, "path", None) if isinstance(source, Result) else source
    if not isinstance(found, Path):
        raise ValueError('a path comes from model.path(), or from the result of completion(data, penalty="auto")')
    ax = axes(ax)
    right = ax.twinx()
    lines = [
        *ax.semilogx(found.penalties, found.errors, ".-", color=PRIMAL, label="held-out error"),
        *right.plot(found.penalties, found.ranks, color=QUIET, linewidth=1, drawstyle="steps-mid", label="rank"),
        ax.axvline(found.penalty, color=DUAL, linestyle="--", linewidth=1, label=f"chosen λ = {found.penalty:.3g}"),
    ]
    ax.set(title="Choice of λ", xlabel="λ", ylabel=f"RMS error on {found.held_out:,} entries")
    wide = found.penalties.max() > 300 * found.penalties.min()
    ax.xaxis.set(major_locator=LogLocator(subs=[1] if wide else [1, 2, 5]), major_formatter="{x:g}", minor_formatter="")
    right.set(ylabel="rank", ylim=(0, None))
    counted(right.yaxis)
    legend(right, lines, loc="upper center")
    return ax


def _maximises(result: Result) -> bool:
    return result.answer.objective(np.inf) < 0


def _gaps(result: Result) -> Array:
    """The gap of the best point so far. It is taken in the form's units, which have no constant term."""
    _, values, bounds = np.array(result.outcome.history).T
    pairs = zip(np.minimum.accumulate(values).tolist(), bounds.tolist(), strict=True)
    gaps = np.array([result.outcome.tolerance.gap(*pair) if np.isfinite(pair).all() else np.inf for pair in pairs])
    gaps[-1] = result.gap
    return gaps


def _abscissa(result: Result, against: str) -> Array:
    one_of("against", against, _AGAINST)
    if not result.history:
        raise ValueError("this is an iterate from a callback, and only a finished solve has a history")
    times = np.array([record.time for record in result.history])
    return times if against == "seconds" else np.arange(1, len(times) + 1)


def _name_abscissa(ax: Axes, against: str) -> None:
    ax.set_xlabel(against)
    if against == "iterate":
        counted(ax.xaxis)


def _marker(known: Array) -> str:
    return "." if known.sum() <= MOST_MARKERS else ""
