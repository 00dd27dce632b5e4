"""Choose λ for (P) by the error on held-out entries, along a warm-started path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lrmodel.core.held_out.search import HeldOutSearch, descending, first_least
from lrmodel.core.held_out.splits import hold_out
from lrmodel.core.settings import Settings
from lrmodel.core.status import Ending
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.completion.centring import centred
from lrmodel.models.completion.folds import RankedFolds, fitting
from lrmodel.models.completion.form import Completion
from lrmodel.models.completion.normalise import Normalised
from lrmodel.models.completion.solvers.multipliers import largest_penalty

_STEP = 0.7  # the ratio of a penalty to the last: near enough for a warm start
_LOWEST = 1e-11  # of the first penalty; a large offset in the data takes that far
_NEGLIGIBLE = 1e-3  # a relative change in the held-out error


@dataclass(frozen=True, eq=False)
class Path:
    """(P) for descending penalties, fitted without some entries and scored on those.

    Attributes
    ----------
    penalties
        The values of λ, as they apply to the whole data.
    errors
        The weighted root mean square error on the held-out entries.
    ranks
        The rank of the first fold's fit.
    held_out, folds
        How many entries were held out in all, and in how many turns.
    complete
        False if a limit or Ctrl-C cut the path short.
    """

    penalties: Array
    errors: Array
    ranks: Array
    held_out: int
    folds: int
    complete: bool

    @property
    def best(self) -> int:
        """The place of the least error; of equal ones, the first."""
        return first_least(self.errors.tolist())

    @property
    def penalty(self) -> float:
        """The chosen λ."""
        return float(self.penalties[self.best])

    @property
    def error(self) -> float:
        """Its held-out error."""
        return float(self.errors[self.best])

    def __str__(self) -> str:
        lines = [f"{'penalty':>12} {'held-out RMS':>13} {'rank':>5}"]
        for k, (penalty, error, rank) in enumerate(zip(self.penalties, self.errors, self.ranks, strict=True)):
            lines.append(f"{penalty:12.5g} {error:13.5g} {rank:5d}" + "  <- chosen" * (k == self.best))
        return "\n".join(lines)


@dataclass(frozen=True, eq=False)
class Trace:
    """A path, with a start for the final solve in the user's units, and whether Ctrl-C ended it."""

    path: Path
    start: LowRank
    interrupted: bool


def trace(
    form: Completion,
    center: str | None,
    settings: Settings,
    show: Callable[[str], None],
    penalties: Sequence[float] = (),
) -> Trace:
    """Follow `penalties`, or else go down from the λ that gives X = 0 until the held-out error has turned."""
    rng = np.random.default_rng([settings.seed, 2])
    masks = hold_out(form.pattern, form.values, rng, form.fixed)
    whole = Normalised.of(centred(form, center)[0])
    top = (largest_penalty(whole.form, rng, 6) * whole.dual_unit or 1.0) * 1.05  # that estimate is a little low
    search = HeldOutSearch()
    with fitting(form, center, masks, whole, settings) as folds:
        watched = _Watched(folds, show)
        errors, ranks = search.errors, watched.ranks

        def done() -> bool:
            penalty = search.parameters[-1]
            # At full rank the residual λUVᴴ is 0 in the gaps, and a smaller λ only adds a multiple of it to X.
            full_rank = form.weights is None and min(folds.ranks) == min(whole.form.shape)
            return full_rank or _turned(errors, whole, penalty / top) or penalty < _LOWEST * top

        def falls_at_one_rank() -> bool:
            return len(errors) > 2 and ranks[-1] == ranks[-2] and errors[-1] < errors[-2]

        if len(penalties):
            search.follow(watched, sorted(penalties, reverse=True))
        else:
            search.follow(watched, descending(top, _STEP, falls_at_one_rank), done)
    path = Path(
        penalties=np.array(search.parameters),
        errors=np.array(errors),
        ranks=np.array(ranks[: len(errors)]),  # a fit that was cut short has no error
        held_out=sum(int(mask.sum()) for mask in masks),
        folds=len(masks),
        complete=search.ending is None,
    )
    return Trace(path, search.solution, search.ending is Ending.INTERRUPTED)


class _Watched:
    """Folds that show each penalty and note the first fold's rank. They have a fit even after Ctrl-C in the first."""

    def __init__(self, folds: RankedFolds, show: Callable[[str], None]) -> None:
        self._folds = folds
        self._show = show
        self.ranks: list[int] = []

    def fit(self, penalty: float) -> Ending:
        try:
            self._show(f"choosing the penalty: trying {penalty:.4g}")
            ending = self._folds.fit(penalty)
        except KeyboardInterrupt:
            ending = Ending.INTERRUPTED
        self.ranks.append(self._folds.ranks[0])
        return ending

    def error(self) -> float:
        return self._folds.error()

    def solution(self) -> LowRank:
        return self._folds.solution()


def _turned(errors: list[float], whole: Normalised, depth: float) -> bool:
    """Whether a smaller penalty is unlikely to do better. `depth` is the last one over the first."""
    if whole.form.size == 0:
        return True
    weights = np.where(whole.form.fixed, 1, whole.form.soft_weights)
    # A few heavy entries set the first penalty, and the error stands still until the others begin to count.
    if len(errors) < 4 or depth > _STEP**2.5 * np.median(weights) / weights.max():
        return False
    rising = errors[-1] > errors[-2] > errors[-3] or errors[-1] > 1.01 * min(errors)
    level = min(errors[-3:]) > (1 - _NEGLIGIBLE) * min(errors[:-3])
    return rising or level
