"""Singular values, and the functions of them that stand in for the rank."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lrmodel.core.result import Result
from lrmodel.data.observations import observe
from lrmodel.language.surrogates import LogDet
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.operators import filled, ritz
from lrmodel.models.completion.answer import CompletionAnswer
from lrmodel.models.completion.form import Kind
from lrmodel.plot.canvas import DUAL, LITERAL, PRIMAL, QUIET, THIRD, axes, counted, legend, require_result

_BEYOND_RANK = 12  # singular values of the dual point that are shown after the solution's
_MOST_EXACT = 1000  # the shorter side up to which the dual point's spectrum is computed in full
_LANCZOS_STEPS = 5
_MOST_FREE_CELLS = 10_000  # each of the curve's points takes an SVD
_POINTS = 401
_RANK_LEVEL = 1e-10  # of σ₁: smaller singular values are rounding


def spectrum(result: Result, ax: Axes | None = None) -> Axes:
    """The solution's singular values and, for convex completion, those of the dual point against their limit λ.

    At an optimum the dual point's first `rank` singular values equal the limit. If the next is clearly below it,
    no solution has a higher rank. Where both sides exceed 1,000, the dual point's are Lanczos estimates.
    """
    require_result(result, point=True)
    if result.rank is None:
        raise ValueError("the model has no matrix, so there are no singular values to draw")
    ax, s = axes(ax), result.factors.s
    bars = ax.bar(np.arange(1, len(s) + 1), s, color=PRIMAL, alpha=0.75, width=0.8 if len(s) < 50 else 1)
    ax.set(title=f"Singular values: rank {len(s)}", xlabel="k", ylabel="σₖ")
    ax.set_xlim(0.3, max(len(s), 3) + 1.7)
    ax.set_ylim(0, 1.35 * s.max(initial=0) or 1)
    counted(ax.xaxis)
    if not isinstance(result.answer, CompletionAnswer) or result.outcome.lower.dual is None:
        return ax
    original = result.answer.setting.normalised.original
    limit = original.nuclear_weight
    shares, exact = _dual_spectrum(result)
    name = {Kind.PENALISED: f"λ = {limit:.3g}", Kind.SVT: f"τ = {limit:.3g}"}.get(original.kind, "limit 1")
    right = ax.twinx()
    (dots,) = right.plot(np.arange(1, len(shares) + 1), limit * shares, "o", color=DUAL, markersize=4)
    line = right.axhline(limit, color=QUIET, linestyle="--", linewidth=1)
    ax.set_ylabel("σₖ of the solution")
    right.set(ylabel="σₖ of the dual point", ylim=(0, 1.2 * limit * max(shares[0], 1)), xlim=(0.3, len(shares) + 0.7))
    names = ["solution", "dual point" if exact else "dual, estimated", name]
    legend(
        right, [bars, dots, line], names, loc="upper center", ncols=3, columnspacing=0.7, handlelength=1, frameon=False
    )
    return ax


def _dual_spectrum(result: Result) -> tuple[Array, bool]:
    """The leading singular values of Y as shares of their limit, and whether they are exact to rounding."""
    form: Any = result.outcome.form
    X = result.outcome.upper.point.low_rank
    pattern = form.pattern
    y = result.outcome.lower.dual / form.nuclear_weight
    count = min(X.rank + _BEYOND_RANK, pattern.shape[1])
    exact = pattern.shape[1] <= _MOST_EXACT
    if exact:
        squares = np.linalg.eigvalsh(pattern.gram(y), UPLO="U")[::-1][:count]
    else:
        start = filled(X.V, count, np.random.default_rng(0))
        squares = ritz(lambda V: pattern.gram_times(y, V), start, _LANCZOS_STEPS)[0]
    return np.sqrt(squares.clip(0)), exact


def free_entry(
    data: Any, ax: Axes | None = None, *, span: tuple[float, float] | None = None, scale: float | None = None
) -> Axes:
    """The nuclear norm, the log-determinant and the rank of a small real matrix, as its only gap varies.

    A dot marks the least of each over the points drawn.

    Parameters
    ----------
    span
        The least and the greatest value of the entry. By default it covers the data and the point of lowest rank.
    scale
        That of `LogDet`. By default, half the largest entry.
    """
    found = observe(data)
    m, n = found.pattern.shape
    if m * n - len(found.pattern) != 1 or found.values.dtype.kind == "c":
        raise ValueError(f"data must be real with exactly one gap, and has {m * n - len(found.pattern):,} gaps")
    if m * n > _MOST_FREE_CELLS:
        raise ValueError(f"data is {m:,} × {n:,}, and this picture is for at most {_MOST_FREE_CELLS:,} entries")
    B = found.pattern.dense(found.values)
    gap = 1 - found.pattern.dense(np.ones(len(found.pattern)))
    (i, j), largest = np.argwhere(gap)[0], abs(B).max() or 1.0
    # The rank can drop at only one value, where the Schur complement of the other rows and columns is 0.
    rest = np.delete(np.delete(B, i, 0), j, 1)
    drop = np.delete(B[i], j) @ np.linalg.pinv(rest, rtol=_RANK_LEVEL) @ np.delete(B[:, j], i)
    ends = np.array((min(drop, 0) - largest, max(drop, 0) + largest) if span is None else span, float)
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise ValueError(f"span must be two finite numbers in ascending order, not {span!r}")
    log_det = LogDet(largest / 2 if scale is None else scale)
    t = np.union1d(np.linspace(ends[0], ends[1], _POINTS), np.clip(drop, *ends))
    s = np.linalg.svd(B + t[:, None, None] * gap, compute_uv=False)
    ranks = np.count_nonzero(s > _RANK_LEVEL * s[:, :1], axis=1)

    ax = axes(ax)
    right = ax.twinx()
    curves = [
        (ax, s.sum(axis=1), PRIMAL, "nuclear norm"),
        (right, np.array([log_det.value(each) for each in s]), DUAL, f"log-det at scale {log_det.scale:.3g}"),
    ]
    lines: list[Any] = []
    for side, y, colour, name in curves:
        lines += side.plot(t, y, "-o", color=colour, label=name, markevery=[int(np.argmin(y))])
    lines.append(right.hlines(ranks.max(), *ends, color=THIRD, label="rank"))
    if ranks.min() < ranks.max():
        at = t[np.argmin(ranks)]
        right.plot([at, at], [ranks.max(), ranks.min()], ":o", color=THIRD, markevery=[1])
        right.plot(at, ranks.max(), "o", color=THIRD, markerfacecolor="white")
    ax.set_xlabel(f"entry {found.labels.place(i, j)}", **LITERAL)
    ax.set(title="Along one free entry", ylabel="nuclear norm", ylim=(0, 1.25 * curves[0][1].max()))
    right.set(ylabel="log-det and rank", ylim=(0, 1.6 * max(curves[1][1].max(), ranks.max())))
    legend(right, lines, loc="upper center", ncols=3, columnspacing=1, frameon=False)
    return ax
