"""Recognise the usual ways in which a completion solver goes wrong. These explain a verdict, and never decide it."""

import math
from collections.abc import Iterator

import numpy as np

from lrmodel.core.rounding import SINGLE_PRECISION
from lrmodel.linalg.arrays import Array, column_inner, inner
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.completion.form import Completion, Kind

_SOLVER_ERROR = 1e-5  # of σ₁: smaller singular values are taken for a solver's error
_MATCH = 0.02  # how closely an answer must meet the conditions of another problem to be called its solution
_INTERPOLATES = 0.05  # of the solution's misfit


def mistakes(form: Completion, X: LowRank, best: LowRank, dual_unit: float) -> Iterator[tuple[str, str]]:
    """The name and the explanation of each mistake that X shows, beside the solution `best`."""
    pattern, B = form.pattern, form.values
    e, left = B - X.on(pattern), B - best.on(pattern)
    core, rank = (A.above(_SOLVER_ERROR * A.s.max(initial=0)) for A in (X, best))
    gaps = math.prod(pattern.shape) - len(pattern)
    if gaps and core.rank and _fit(form, B, core)[1] < _MATCH < _fit(form, B, rank)[1]:
        yield (
            "gaps as zeros",
            "It shares the singular vectors of the data with 0 in the gaps: gaps were taken as zeros.",
        )
        return
    if not form.interpolates and form.misfit(e) < _INTERPOLATES * form.misfit(left):
        on = inner(e - left, e - left)
        off = max(X.distance(best) ** 2 - on, 0)
        if np.linalg.norm(e) < SINGLE_PRECISION * form.size and off * len(pattern) <= 0.1 * on * max(gaps, 1):
            yield "pasted", "It is the solution with the observed entries pasted back. The model denoises those too."
        else:
            yield (
                "interpolates",
                "It matches the observed entries, as the SVT model (τ‖X‖_* + ½‖X‖² with exact fit) and exact "
                "completion do. This model is neither: it leaves a residual.",
            )
        return
    if core.rank and form.kind in (Kind.EXACT, Kind.PENALISED):
        levels, off = _fit(form, e if form.interpolates else form.soft_weights * e, core)
        used = float(levels.mean())
        if used > 0 and off < _MATCH and levels.std() < _MATCH * used:
            if form.interpolates:
                yield "penalty", f"It solves the penalised model with λ = {used * dual_unit:.3g}, not the exact one."
                return
            if abs(used / form.parameter - 1) > max(3 * off, 1e-3):
                yield "penalty", _wrong_penalty(used * dual_unit, used / form.parameter, len(pattern))
                return
    if core.rank < rank.rank:
        yield "rank", f"Its rank is {core.rank}, and the solution's is {rank.rank}: the rank limit is too small."


def _fit(form: Completion, y: Array, X: LowRank) -> tuple[Array, float]:
    """uᴴYv for X's singular vectors, and how far those are, relatively, from being singular vectors of Y."""
    YV, YhU = form.pattern.both_times(y, X.U, X.V)
    levels = column_inner(X.U, YV)
    off = math.hypot(np.linalg.norm(YV - X.U * levels), np.linalg.norm(YhU - X.V * levels))
    return levels, off / (math.hypot(np.linalg.norm(YV), np.linalg.norm(YhU)) or math.inf)


def _wrong_penalty(used: float, factor: float, count: int) -> str:
    causes = {
        0.5: "as if the squared error had no factor ½",
        2.0: "as if the squared error were halved twice, or λ(‖L‖² + ‖R‖²) had no factor ½",
        count: "as if the squared error were averaged over the entries",
        1 / count: "as if λ were divided by the number of entries",
    }
    cause = next((text for known, text in causes.items() if abs(factor / known - 1) < _MATCH), None)
    cause = cause or "as if the threshold were not scaled by the step"
    return f"It solves the model with λ = {used:.3g}, which is the wrong penalty by a factor of {factor:.3g}: {cause}."
