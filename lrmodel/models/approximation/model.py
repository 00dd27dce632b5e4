"""The nearest matrix of low rank."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from lrmodel.core.answer import Posed
from lrmodel.core.candidates import as_factors
from lrmodel.core.cross_check import CrossCheck
from lrmodel.core.loop import Outcome
from lrmodel.core.reference import reference
from lrmodel.core.rounding import SINGLE_PRECISION
from lrmodel.core.settings import Settings
from lrmodel.core.status import CUT_SHORT, Ending
from lrmodel.data.checks import real_number, whole_number
from lrmodel.data.observations import Observations
from lrmodel.general.model import Model
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.approximation.answer import ApproximationAnswer, StatedApproximation
from lrmodel.models.approximation.choice import approximation_form, as_weighted, least_squares, read_norm, weighted
from lrmodel.models.approximation.formulas import formulas
from lrmodel.models.approximation.ridge import RUNAWAY, chosen_ridge, plainly_needs_ridge
from lrmodel.models.approximation.weighted.form import Weighted
from lrmodel.models.completion.centring import centred
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.ready import ReadyModel

if TYPE_CHECKING:
    import cvxpy as cp


def approximation(
    data: Any,
    rank: int,
    weights: Any = None,
    weight_matrix: Any = None,
    norm: Any = "fro",
    *,
    shape: tuple[int, int] | None = None,
    duplicates: str | None = None,
) -> Model:
    """A model for the matrix X of rank at most `rank` that is nearest to `data`. With E = data − X, it minimises:

    =========================  ====================================================
    ``"fro"``                  Σ w|E|², or vec(E)ᴴ W vec(E) with a `weight_matrix`
    ``"spectral"``             σ₁(E)
    ``"nuclear"``              Σ σ(E)
    ``("schatten", p)``        (Σ σ(E)^p)^(1/p), for p ≥ 1
    ``("kyfan", k)``           σ₁(E) + … + σ_k(E)
    ``"l1"``, ``("lp", p)``    Σ w|E|^p, for p ≥ 1
    ``"max"``                  max w|E|
    ``"l0"``                   Σ w over the entries that X gets wrong
    =========================  ====================================================

    Without weights and gaps, the first five are solved exactly by the truncated SVD. The others are hard:
    the method restarts, and the result says what is proved.

    Parameters
    ----------
    data
        Real or complex, and never changed. Gaps are NaN, None, NA, masked, or absent from `(rows, cols, values)`
        triplets. A scipy sparse matrix or `LinearOperator` is the matrix that it stands for, with zeros where
        nothing is stored; `completion(data, rank=r)` reads those as gaps.
    weights
        One for each entry. 0 means missing, and with "fro" infinity means fixed.
    weight_matrix
        A positive semidefinite W, dense or sparse, where vec stacks columns; a gap drops its row and column of
        W. Or a tuple `(A, B)` of row and column factors for tr(Eᴴ A E B), which has a closed form.
    shape, duplicates
        For triplets, as in `completion`.
    """
    rank = whole_number("rank", rank)
    form, labels = approximation_form(
        data, rank, weights, weight_matrix, read_norm(norm), shape=shape, duplicates=duplicates
    )
    return ApproximationModel(StatedApproximation(form, labels))


def rank_completion(found: Observations, rank: int, ridge: float | str | None, center: str | None) -> Model:
    """The model of `completion(rank=r)`: Σ w|e|² + ridge·‖X‖² under the rank limit, for the centred data."""
    rank = whole_number("rank", rank)
    rest, offset = centred(Completion(Kind.PENALISED, found.pattern, found.values, 0.0, found.weights), center)
    given, found = found.values, replace(found, values=rest.values)
    if isinstance(ridge, str) and ridge != "auto":
        raise ValueError(f'ridge must be a number, 0 or more, or "auto", not {ridge!r}')

    ridged = partial(_ridged, found, rank, center, offset)
    if ridge is not None:
        return ApproximationModel(ridged(ridge))
    plain = ridged(0)
    if not isinstance(plain.form, Weighted) or plain.form.complete:
        return ApproximationModel(plain)
    if plainly_needs_ridge(plain.form, given):
        return ApproximationModel(ridged("auto"))
    return ApproximationModel(plain, ridged)


def _ridged(
    found: Observations, rank: int, center: str | None, offset: Array, ridge: float | str
) -> StatedApproximation:
    number = chosen_ridge(weighted(found, rank)) if isinstance(ridge, str) else real_number("ridge", ridge, zero=True)
    return StatedApproximation(
        least_squares(found, rank, number, offset), found.labels, center, offset, isinstance(ridge, str)
    )


class ApproximationModel(ReadyModel):
    """What `approximation` and `completion(rank=r)` return. `ridged` restates it, if its ridge was left open."""

    def __init__(self, stated: StatedApproximation, ridged: Callable[[str], StatedApproximation] | None = None) -> None:
        super().__init__(stated.labels)
        self._stated, self._ridged = stated, ridged

    @cached_property
    def problem(self) -> "cp.Problem":
        """The model in cvxpy, in the data's units."""
        self._settle_ridge()
        return self._stated.problem(self.variable)

    def cross_check(self, methods: Sequence[str] | None = None, *, tol: float = 1e-6, atol: float = 0.0) -> CrossCheck:
        """See `Model.cross_check`."""
        self._settle_ridge()
        return super().cross_check(methods, tol=tol, atol=atol)

    def __repr__(self) -> str:
        return f"<Model: {self._stated.title()}>"

    def _new_variable(self) -> "cp.Variable":
        return self._stated.variable()

    def _observed(self) -> Pattern | None:
        return self._stated.form.observed

    def _formulas(self) -> list[str]:
        return formulas(self._stated.form, self._stated.center)

    def _pose(self, settings: Settings, start: Any, show: Callable[[str], None]) -> Posed:
        stated = self._stated
        if settings.method == "varpro":
            stated = replace(stated, form=as_weighted(stated.form))
        scaling = stated.form.normalised()
        if start is not None:
            start = scaling.inward(as_factors(start, "start", stated.form, stated.offset))
        return Posed(scaling.form, partial(ApproximationAnswer, stated, scaling, variables=self._variables), start)

    def _settle_ridge(self) -> None:
        """Decide an open ridge as a default solve would, so that every use of the model means the same one."""
        if self._ridged:
            self._revise(reference(self._stated.form.normalised().form, Settings()))
            self._ridged = None

    def _revise(self, outcome: Outcome) -> bool:
        ridged, form, X = self._ridged, outcome.form, outcome.upper.point
        if not (ridged and isinstance(form, Weighted)) or outcome.ending in (*CUT_SHORT, Ending.ITERATIONS):
            return False
        self._ridged = None
        if form.overshoot(math.sqrt(X.inner(X))) > RUNAWAY and not (outcome.closed or form.fits(X, SINGLE_PRECISION)):
            self._stated = ridged("auto")
        return self._stated.ridge > 0
