"""A low-rank matrix plus sparse outliers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from lrmodel.core.answer import Posed
from lrmodel.core.settings import Settings
from lrmodel.core.verdict import Standard, Verdict
from lrmodel.data import containers
from lrmodel.data.checks import real_number
from lrmodel.data.estimates import coverage_notes
from lrmodel.data.observations import Observations, observe
from lrmodel.general.answer import ProblemDetails, VariablesAnswer
from lrmodel.general.model import Model
from lrmodel.general.presentation import Presentation
from lrmodel.linalg.arrays import Array, dense
from lrmodel.linalg.limits import require_dense
from lrmodel.models.recipes.fitting import Gaps

_ADDS_UP = 1e-3  # of the data's norm: looser than any solver's rule for stopping


@dataclass(frozen=True)
class RobustDetails(ProblemDetails):
    """What robust PCA took out.

    Attributes
    ----------
    penalty
        λ, as given or chosen.
    outliers
        The data minus the solution, in the data's container: 0 in a gap, and where that is below `tol` of the data.
    empty_rows, empty_columns
        The positions of rows and columns without data. The solution there is 0.
    """

    penalty: float
    outliers: Any
    empty_rows: Array
    empty_columns: Array


def robust_pca(data: Any, penalty: float | None = None) -> Model:
    """Minimise ‖L‖_* + λ·Σ|data − L| over the observed entries (Candès, Li, Ma and Wright).

    The solution is L, and `details.outliers` is the rest. By default λ = 1/√(p·max(m, n)), where p is the share
    of entries observed.
    """
    found = observe(data)
    pattern = found.pattern
    require_dense(pattern.shape, "robust PCA", "it is too large for that", 16)
    default = math.sqrt(min(pattern.shape) / len(pattern))
    penalty = default if penalty is None else real_number("penalty", penalty)
    L = cp.Variable(pattern.shape, name="L", complex=found.values.dtype.kind == "c")
    objective = cp.normNuc(L) + penalty * cp.sum(cp.abs(L[pattern.rows, pattern.cols] - found.values))
    gaps = Gaps(pattern)
    details, notes = partial(_details, found, gaps, penalty), tuple(coverage_notes(gaps, found.labels))
    return RobustModel(cp.Problem(cp.Minimize(objective)), Presentation(L, found.labels, details, notes), found)


class RobustModel(Model):
    """What `robust_pca` returns. An answer or a start may be the pair (L, S) that other solvers give."""

    def __init__(self, problem: cp.Problem, shown: Presentation, found: Observations) -> None:
        super().__init__(problem)
        self._shown, self._found = shown, found

    def subject_to(self, *constraints: Any) -> Model:
        """See `Model.subject_to`."""
        return RobustModel(super().subject_to(*constraints).problem, self._presentation(), self._found)

    def _pose_for(self, settings: Settings, start: Any, show: Callable[[str], None]) -> Posed:
        return super()._pose_for(settings, self._low_rank_part(start, "start"), show)

    def _check(self, answer: Any, dual: Any, standard: Standard) -> Verdict:
        return super()._check(self._low_rank_part(answer, "answer"), dual, standard)

    def _low_rank_part(self, given: Any, name: str) -> Any:
        """L, if this is a pair of matrices in the data's shape, and otherwise what was given.

        For square data such a pair could also be factors. It is (L, S) only if its sum is the data, and its product
        is not as near. A pair that is neither is refused, since a verdict on the wrong reading would be false.
        """
        pattern, values = self._found.pattern, self._found.values
        if not (isinstance(given, tuple) and [np.shape(part) for part in given] == [pattern.shape] * 2):
            return given
        L, S = (containers.numbers(dense(part), name) for part in given)

        def miss(M: Array) -> float:
            return float(np.linalg.norm(M[pattern.rows, pattern.cols] - values))

        square = pattern.shape[0] == pattern.shape[1]
        if miss(L + S) <= _ADDS_UP * np.linalg.norm(values) and not (square and miss(L @ S) < miss(L + S)):
            return given[0]
        raise ValueError(
            f"{name} is a pair of matrices in the data's shape, but is not clearly (L, S) with L + S = data; "
            "pass L alone" + ", or the product if they are factors" * square
        )


def _details(
    found: Observations, gaps: Gaps, penalty: float, answer: VariablesAnswer, general: ProblemDetails
) -> RobustDetails:
    outliers = None
    if (L := answer.matrix()) is not None:
        errors = found.values - L[found.pattern.rows, found.pattern.cols]
        errors[np.abs(errors) <= answer.outcome.tol * np.abs(found.values).max()] = 0
        outliers = found.labels.wrap(found.pattern.dense(errors))
    return RobustDetails(
        **vars(general),
        penalty=penalty,
        outliers=outliers,
        empty_rows=gaps.empty_rows,
        empty_columns=gaps.empty_columns,
    )
