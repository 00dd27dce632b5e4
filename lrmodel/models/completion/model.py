"""Matrix completion by the nuclear norm."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lrmodel.core.answer import Posed
from lrmodel.core.candidates import as_factors
from lrmodel.core.progress import Progress
from lrmodel.core.settings import Settings
from lrmodel.data.checks import real_number, whole_number
from lrmodel.data.labels import Labels
from lrmodel.data.observations import Observations
from lrmodel.language.surrogates import SVT
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.completion.answer import CompletionAnswer, CompletionSetting
from lrmodel.models.completion.centring import centred
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.completion.formulas import formulas
from lrmodel.models.completion.normalise import Normalised, unit_of
from lrmodel.models.completion.path import Path, Trace, trace
from lrmodel.models.ready import ReadyModel

if TYPE_CHECKING:
    import cvxpy as cp

    from lrmodel.core.verdict import Standard, Verdict
    from lrmodel.models.completion.uniqueness.identifiability import Identifiability


def convex_completion(
    found: Observations,
    penalty: float | str | None = None,
    max_residual: float | None = None,
    surrogate: SVT | None = None,
    center: str | None = None,
) -> "CompletionModel":
    """The model of `completion` with at most one of these options."""
    kind, parameter = Kind.EXACT, 0.0
    if isinstance(penalty, str):
        if penalty != "auto":
            raise ValueError(f'penalty must be a positive number or "auto", not {penalty!r}')
        kind, parameter = Kind.PENALISED, math.nan
    elif penalty is not None:
        kind = Kind.PENALISED
        parameter = real_number("penalty", penalty, zero=True)
        if parameter == 0:
            raise ValueError("with penalty=0 every completion is optimal; leave it out to match the data exactly")
    elif max_residual is not None and (parameter := real_number("max_residual", max_residual, zero=True)):
        kind = Kind.BALL
    elif surrogate is not None:
        kind, parameter = Kind.SVT, surrogate.tau or math.nan
    return CompletionModel(_form(kind, found, parameter, center, max_residual is not None), found.labels, center)


def _form(kind: Kind, found: Observations, parameter: float, center: str | None, weighable: bool) -> Completion:
    form = Completion(kind, found.pattern, found.values, parameter, found.weights)
    if form.interpolates and found.weights is not None:
        if not weighable and found.weights.min() != found.weights.max():
            raise ValueError("weights that differ need penalty or max_residual: this model fits every entry exactly")
        form = replace(form, weights=None)
    if kind is Kind.SVT and math.isnan(parameter):
        values = centred(form, center)[0].values
        unit = unit_of(values)
        mean_square = np.mean(abs(values / unit) ** 2) or 1.0
        form = replace(form, parameter=5 * unit * math.sqrt(mean_square * math.prod(found.pattern.shape)))
    return form


class CompletionModel(ReadyModel):
    """What `completion` returns."""

    def __init__(self, form: Completion, labels: Labels, center: str | None) -> None:
        super().__init__(labels)
        self._form, self._center = form, center

    @cached_property
    def problem(self) -> "cp.Problem":
        """The model in cvxpy, in the data's units. With `penalty="auto"`, at the latest solve's penalty."""
        import cvxpy as cp

        X, form = self.variable, self._form
        if self._chooses_parameter:
            form = replace(form, parameter=(self._latest.details if self._latest else self.path()).penalty)
        form, offset = centred(form, self._center)
        part = X if self._center is None else X - np.broadcast_to(offset, X.shape)
        objective, constraints = form.declare(part, form.error(part))
        return cp.Problem(cp.Minimize(objective), constraints)

    def path(self, penalties: Sequence[float] | None = None, *, seed: int = 0, time_limit: float | None = None) -> Path:
        """The held-out error and the rank of (P) on these data, for descending penalties.

        By default the path starts where the solution is 0, and ends once the error has stopped falling.
        """
        given = [] if penalties is None else [real_number("each of penalties", value) for value in penalties]
        if penalties is not None and not given:
            raise ValueError("penalties is empty")
        with Progress(None) as display:
            return self._trace(Settings(seed=seed, time_limit=time_limit), display.show, given).path

    def identifiability(self, rank: int, *, seed: int = 0) -> "Identifiability":
        """Whether the positions of the observations can determine a matrix of this rank, and if not, why."""
        from lrmodel.models.completion.uniqueness.identifiability import identifiability

        return identifiability(self._form.pattern, self._labels, whole_number("rank", rank), whole_number("seed", seed))

    def _check(self, answer: Any, dual: Any, standard: "Standard") -> "Verdict":
        """With `penalty="auto"`, at the latest solve's penalty."""
        from lrmodel.models.completion.audit.answers import audit_completion

        settings = Settings(tol=standard.tol)
        if self._chooses_parameter:
            if self._latest is None:
                raise ValueError(
                    'with penalty="auto" there is no model to judge by yet; give the penalty, or solve first'
                )
            form = replace(self._form, parameter=self._latest.details.penalty)
            chosen = CompletionModel(form, self._labels, self._center)
            return chosen._check(self._latest if answer is None else answer, dual, standard)
        if answer is None:
            answer = self.variable.value if self._has_variable else self._latest
        if answer is None:
            raise ValueError("there is no answer to check: pass one, or give model.variable a value")
        return audit_completion(self._pose(settings, None, lambda _: None).answer, answer, dual, standard)

    def __repr__(self) -> str:
        (m, n), count = self._form.pattern.shape, len(self._form.pattern)
        return f"<Model: {self._form.name} of {m:,} × {n:,} from {count:,} entries>"

    @property
    def _chooses_parameter(self) -> bool:
        return math.isnan(self._form.parameter)

    def _trace(self, settings: Settings, show: Callable[[str], None], penalties: Sequence[float] = ()) -> Trace:
        return trace(replace(self._form, kind=Kind.PENALISED, parameter=1.0), self._center, settings, show, penalties)

    def _new_variable(self) -> "cp.Variable":
        return self._form.variable()

    def _observed(self) -> Pattern:
        return self._form.pattern

    def _formulas(self) -> list[str]:
        return formulas(self._form, self._center)

    def _pose(self, settings: Settings, start: Any, show: Callable[[str], None]) -> Posed:
        form, offset = centred(self._form, self._center)
        factors = None if start is None else as_factors(start, "start", form, offset)
        path, interrupted = None, False
        if self._chooses_parameter:
            settings.choose(Normalised.of(replace(form, parameter=1.0)).form)  # refuse before the path, not after
            # The final solve needs time too.
            traced = self._trace(replace(settings, time_limit=settings.time_limit and 0.7 * settings.time_limit), show)
            path, interrupted = traced.path, traced.interrupted
            form = replace(form, parameter=path.penalty)
            factors = factors or (traced.start.U * traced.start.s, traced.start.V)
        normalised = Normalised.of(form)
        setting = CompletionSetting(normalised, self._labels, self._center, offset, path, self._form.values)
        answer = partial(CompletionAnswer, setting, variables=self._variables)
        point = factors and normalised.inward(factors)
        return Posed(normalised.form, answer, point, interrupted, path is not None and not path.complete)
