"""Matrices as pictures: where the data are, the solution, and images."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from lrmodel.core.result import Result
from lrmodel.data import containers
from lrmodel.data.estimates import offset_at
from lrmodel.data.labels import Labels
from lrmodel.data.observations import observe
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.algebraic.answer import AlgebraicAnswer
from lrmodel.models.approximation.answer import ApproximationAnswer
from lrmodel.models.categorical.answer import CategoricalAnswer
from lrmodel.models.completion.answer import CompletionAnswer
from lrmodel.models.inpainting import psnr
from lrmodel.models.structured.answer import StructuredAnswer
from lrmodel.plot.canvas import PRIMAL, axes, label_ticks, new_figure, require_result

_MOST_PIXELS = 300  # along a side; about what an axes can show
_GAP_COLOUR = (0.8, 0.47, 0.65)


def observed(result: Result) -> tuple[Pattern | None, Labels]:
    """The positions that have data, if the model has such a thing, and the matrix's labels."""
    if isinstance(answer := result.answer, CompletionAnswer):
        return answer.setting.normalised.original.pattern, answer.setting.labels
    if isinstance(answer, ApproximationAnswer):
        return answer.stated.form.observed, answer.stated.labels
    if isinstance(answer, CategoricalAnswer):
        return answer.found.pattern, answer.found.labels
    return None, Labels()


def pattern(data: Any, ax: Axes | None = None) -> Axes:
    """Which entries are observed. Past 300 rows or columns, a pixel shows the share observed in a block.

    Parameters
    ----------
    data
        Anything that `completion` takes, or the result of a completion or an approximation with gaps.
    """
    if isinstance(data, Result):
        seen, labels = observed(data)
        if seen is None:
            raise ValueError("this result's model has no pattern of observations; pass the data")
    else:
        found = observe(data, duplicates="first")
        seen, labels = found.pattern, found.labels
    (m, n), ax = seen.shape, axes(ax)
    (rows, heights), (cols, widths) = _blocks(seen.rows, m), _blocks(seen.cols, n)
    counts = np.bincount(rows * len(widths) + cols, minlength=len(heights) * len(widths))
    shares = counts.reshape(len(heights), -1) / np.outer(heights, widths)
    binned = shares.shape != (m, n)
    # A few full blocks would leave all others white.
    top = np.quantile(shares[shares > 0], 0.99) if binned else 1
    colours = LinearSegmentedColormap.from_list("observed", ["white", PRIMAL])
    image = _show(ax, shares, (m, n), labels, cmap=colours, vmin=0, vmax=top)
    if binned:
        ax.figure.colorbar(image, ax=ax, label="share observed", extend="max" if shares.max() > top else "neither")
    ax.set_title(f"Observed: {len(seen):,} entries, {100 * len(seen) / (m * n):.3g}%")
    return ax


def _blocks(positions: Array, size: int) -> tuple[Array, Array]:
    """The block of each position, and each block's length."""
    count = min(size, _MOST_PIXELS)
    return positions.astype(np.int64) * count // size, np.diff(-(-np.arange(count + 1) * size // count))


def matrix(result: Result, ax: Axes | None = None) -> Axes:
    """The low-rank matrix in colours, or its modulus if it is complex.

    In a completion, entries that are not estimates are grey: in a line without data, or between parts of the pattern.
    Past 300 rows or columns, evenly spaced ones are drawn, and the matrix is never formed.
    """
    require_result(result, point=True)
    if result.rank is None:
        raise ValueError("the model has no matrix to draw")
    (U, s, Vh), ax = result.factors, axes(ax)
    shape = len(U), Vh.shape[1]
    rows, cols = (np.linspace(0, size - 1, min(size, _MOST_PIXELS)).round().astype(int) for size in shape)
    X = (U[rows] * s) @ Vh[:, cols] + offset_at(np.asarray(getattr(result.details, "offset", 0)), cols)
    title, labels = "Solution", observed(result)[1]
    if isinstance(result.answer, StructuredAnswer | AlgebraicAnswer):
        title = "Structured matrix"
    elif isinstance(result.answer, CategoricalAnswer):  # a column of the table can have several of scores
        title, labels = "Scores", Labels((labels.axes[0], None))
    elif (shown := getattr(result.answer, "present", None)) and shown.labels.container:
        # The labels are the variable's, and a rank limit may be on another matrix.
        variable = result.answer.matrix()
        if variable.shape == shape and np.allclose(variable[np.ix_(rows, cols)], X, atol=1e-3 * s.max(initial=0)):
            labels = shown.labels
    if np.iscomplexobj(X):
        X, title = abs(X), f"{title}: modulus"
    reach = abs(X).max()
    signed = min(-X.min(), X.max()) > 0.1 * reach
    if hasattr(result.details, "row_part"):
        i, j = result.details.row_part[rows, None], result.details.column_part[cols]
        X = np.where((i == j) & (j >= 0), X, np.nan)
        ax.set_facecolor("lightgrey")
    colours = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if signed else {}
    ax.figure.colorbar(_show(ax, X, shape, labels, **colours), ax=ax)
    ax.set_title(title + ", sampled" * (X.shape != shape))
    return ax


def _show(ax: Axes, pixels: Array, shape: tuple[int, int], labels: Labels, **colours: Any) -> Any:
    extent = (-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5)
    image = ax.imshow(pixels, extent=extent, origin="upper", aspect="auto", **colours)
    for axis, names, word in zip((ax.yaxis, ax.xaxis), labels.axes, ("row", "column"), strict=True):
        label_ticks(axis, names)
        axis.set_label_text(word if names is None else "")
    return image


def images(before: Any, after: Any, original: Any = None, *, figure: Figure | None = None) -> Figure:
    """An image with its gaps, and filled in, side by side on one scale.

    Parameters
    ----------
    before, after, original
        Arrays of shape (height, width) or (height, width, 1 to 4), with NaN or a mask in the gaps, which are drawn
        in pink. `after` may be a `Result`. With `original`, the title gives the peak signal-to-noise ratio, whose
        peak is 1, 255 or 65,535: the first that the pixels fit.
    figure
        An empty figure or subfigure to draw on.
    """
    given = {"before": before, "after": after.solution if isinstance(after, Result) else after, "original": original}
    arrays = {name: _pixels(image, name) for name, image in given.items() if image is not None or name != "original"}
    if len(shapes := {image.shape for image in arrays.values()}) > 1:
        raise ValueError(f"the images must have one shape, not {sorted(shapes)}")
    reference = arrays.get("original", arrays["before"])
    known = reference[np.isfinite(reference)]
    low, high = known.min(initial=0), known.max(initial=0)
    peak = next((peak for peak in (1, 255, 65535) if high <= peak), high)
    # Black is 0 and white the peak, unless that would leave nothing to see.
    white = high if low < high < peak / 4 else peak
    missing = np.isnan(arrays["before"]).any(axis=2).mean()
    titles = {"before": "Before" + f": {missing:.0%} missing" * bool(missing), "after": "After", "original": "Original"}
    if original is not None:
        titles["after"] += f": PSNR {psnr(arrays['after'], reference, peak):.1f} dB"
    height, width, _ = reference.shape
    figure = figure or new_figure(3.2 * len(arrays), 0.5 + 3.1 * np.clip(height / width, 0.3, 2))
    for ax, (name, image) in zip(figure.subplots(1, len(arrays)), arrays.items(), strict=True):
        colours = np.broadcast_to((image - low) / (white - low), (height, width, 3)).clip(0, 1)
        ax.imshow(np.where(np.isnan(image).any(axis=2, keepdims=True), _GAP_COLOUR, colours))
        ax.set(title=titles[name], xticks=[], yticks=[])
    return figure


def _pixels(image: Any, name: str) -> Array:
    """One or three channels; transparency is left out."""
    array = containers.numbers(image, name)
    if array.ndim not in (2, 3) or not array.size or np.atleast_3d(array).shape[2] > 4 or array.dtype.kind == "c":
        raise ValueError(f"{name} must be real, of shape (height, width) or (height, width, 1 to 4), not {array.shape}")
    array = np.atleast_3d(array)
    return array[..., : 3 if array.shape[2] > 2 else 1]
