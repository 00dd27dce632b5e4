"""`completion`, whose options choose among three families."""

from typing import Any

from lrmodel.data.checks import one_of
from lrmodel.data.observations import observe
from lrmodel.language.surrogates import SVT
from lrmodel.models.completion.centring import CENTERS
from lrmodel.models.completion.model import convex_completion


def completion(
    data: Any,
    *,
    penalty: float | str | None = None,
    max_residual: float | None = None,
    rank: int | None = None,
    ridge: float | str | None = None,
    surrogate: Any = None,
    weights: Any = None,
    center: str | None = None,
    shape: tuple[int, int] | None = None,
    duplicates: str | None = None,
) -> Any:
    """A model that fills the gaps of a matrix. With e the error on the observed entries, it minimises:

    ======================  ==========================================
    no option               ‖X‖_* subject to e = 0
    ``penalty=λ``           ½ Σ w|e|² + λ‖X‖_*
    ``max_residual=δ``      ‖X‖_* subject to Σ w|e|² ≤ δ²
    ``rank=r``              Σ w|e|² + ridge·‖X‖² subject to rank X ≤ r
    ``surrogate=SVT(τ)``    τ‖X‖_* + ½‖X‖² subject to e = 0
    ======================  ==========================================

    Parameters
    ----------
    data
        Real or complex, and never changed. In an array, nested list, DataFrame or DataArray, a gap is NaN,
        None, NA or masked. In a sparse matrix, a tuple `(rows, cols, values)` or a dict of pairs, a gap is
        absent, and a stored zero is an observation. Ids that are whole numbers are positions; others are labels.
    penalty
        A positive number, or "auto" to choose it by the error on held-out entries.
    ridge
        With `rank`. "auto" chooses it on held-out entries. By default it is 0, unless the best fit found is inexact
        and has values far beyond the data in its gaps, as on ratings. Then `solve` goes on with "auto".
    weights
        A matrix, or one weight for each triplet. 0 means missing, and infinity fixed.
    center
        "mean" or "columns" completes the data minus that mean, and adds it back.
    shape
        For triplets, if the last rows or columns have no data.
    duplicates
        "first", "last" or "mean": what to make of a position given with different values. By default, an error.
    """
    if surrogate is not None and not isinstance(surrogate, SVT) and rank is None and not ridge:
        from lrmodel.models.surrogate.model import surrogate_completion

        return surrogate_completion(observe(data, weights, shape, duplicates), surrogate, penalty, max_residual, center)
    chosen = {"penalty": penalty, "max_residual": max_residual, "rank": rank, "surrogate": surrogate}
    if len(given := [name for name, value in chosen.items() if value is not None]) > 1:
        raise ValueError(f"{' and '.join(given)} select different models; give only one")
    one_of("center", center, CENTERS)
    if rank is not None:
        from lrmodel.models.approximation.model import rank_completion

        return rank_completion(observe(data, weights, shape, duplicates), rank, ridge, center)
    if ridge is not None and ridge != 0:
        raise ValueError("ridge needs rank")
    return convex_completion(observe(data, weights, shape, duplicates), penalty, max_residual, surrogate, center)
