"""Completion with the log-determinant, or a user's function of the singular values."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lrmodel.core.answer import Posed
from lrmodel.core.candidates import as_factors
from lrmodel.core.settings import Settings
from lrmodel.core.status import Ending
from lrmodel.data.checks import one_of, real_number
from lrmodel.data.labels import Labels
from lrmodel.data.observations import Observations
from lrmodel.language.surrogates import LogDet, Surrogate
from lrmodel.linalg.limits import require_dense
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.completion.answer import CompletionSetting
from lrmodel.models.completion.centring import CENTERS, centred
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.completion.normalise import Normalised
from lrmodel.models.ready import ReadyModel
from lrmodel.models.surrogate.answer import SurrogateAnswer
from lrmodel.models.surrogate.form import SurrogateCompletion
from lrmodel.models.surrogate.formulas import formulas
from lrmodel.models.surrogate.scales import choose, lacks_scale

if TYPE_CHECKING:
    import cvxpy as cp

_COPIES = 16  # of the matrix, that a solve holds at once


def surrogate_completion(
    found: Observations, surrogate: Any, penalty: Any, max_residual: Any, center: str | None
) -> "SurrogateModel":
    """The models of `completion`, with `surrogate` in place of the nuclear norm."""
    if not isinstance(surrogate, Surrogate):
        raise TypeError(f"surrogate must be LogDet(), SVT() or an instance of a Surrogate, not {surrogate!r:.60}")
    one_of("center", center, CENTERS)
    if penalty is not None and max_residual is not None:
        raise ValueError("penalty and max_residual select different models; give only one")
    kind, parameter, weights = Kind.EXACT, 0.0, found.weights
    if isinstance(penalty, str):
        one_of("penalty, as a word,", penalty, ["auto"])
        kind, parameter = Kind.PENALISED, math.nan
    elif penalty is not None:
        kind, parameter = Kind.PENALISED, real_number("penalty", penalty)
    elif max_residual is not None and (parameter := real_number("max_residual", max_residual, zero=True)):
        kind = Kind.BALL
    elif max_residual is None and weights is not None and weights.min() != weights.max():
        raise ValueError("weights that differ need penalty or max_residual: this model fits every entry exactly")
    require_dense(found.pattern.shape, "a surrogate's methods", "use the nuclear norm, or give a rank", _COPIES)
    form = Completion(kind, found.pattern, found.values, parameter, None if kind is Kind.EXACT else weights)
    return SurrogateModel(form, surrogate, found.labels, center)


class SurrogateModel(ReadyModel):
    """What `completion` returns for a `Surrogate`. Its results are `feasible` at best, and have no bound."""

    def __init__(self, form: Completion, surrogate: Surrogate, labels: Labels, center: str | None) -> None:
        super().__init__(labels)
        self._form, self._surrogate, self._center = form, surrogate, center

    def _new_variable(self) -> "cp.Variable":
        return self._form.variable()

    def _observed(self) -> Pattern:
        return self._form.pattern

    @cached_property
    def problem(self) -> "cp.Problem":
        """The model in cvxpy, in the data's units, with the scale and the penalty of the latest solve."""
        import cvxpy as cp

        form, offset = centred(self._form, self._center)
        surrogate = self._surrogate
        if self._chooses_parameter:
            details = (self._latest or self.solve()).details
            form = replace(form, parameter=details.penalty or form.parameter)
            surrogate = details.surrogate
        X = self.variable if self._center is None else self.variable - np.broadcast_to(offset, self.variable.shape)
        fit, constraints = form.declare(cp.Constant(np.zeros((1, 1))), form.error(X))  # with a nuclear norm of 0
        objective = fit + form.parameter * surrogate(X) if form.kind is Kind.PENALISED else surrogate(X)
        return cp.Problem(cp.Minimize(objective), constraints)

    def __repr__(self) -> str:
        (m, n), count = self._form.pattern.shape, len(self._form.pattern)
        return f"<Model: {self._form.name} by {self._surrogate} of {m:,} × {n:,} from {count:,} entries>"

    def _formulas(self) -> list[str]:
        return formulas(self._form, self._surrogate, self._center)

    def _pose(self, settings: Settings, start: Any, show: Callable[[str], None]) -> Posed:
        fit, offset = centred(self._form, self._center)
        normalised = Normalised.of(fit)
        point = None if start is None else normalised.inward(as_factors(start, "start", fit, offset)).dense()
        if settings.method != "lbfgs":  # refuse before the choice, not after; this one depends on it
            settings.choose(SurrogateCompletion.of(normalised, _with_any_scale(self._surrogate)))
        choice = choose(SurrogateCompletion.of(normalised, self._surrogate), settings, show)
        if fit.kind is Kind.PENALISED:
            normalised = replace(
                normalised, original=replace(fit, parameter=choice.form.fit.parameter * normalised.dual_unit)
            )
        if point is None and settings.choose(choice.form)[0].name == "admm":  # the others have their own start
            point = choice.start
        setting = CompletionSetting(normalised, self._labels, self._center, offset, None, self._form.values)
        answer = partial(SurrogateAnswer, setting, choice=choice, variables=self._variables)
        return Posed(choice.form, answer, point, choice.ending is Ending.INTERRUPTED, choice.ending is not None)

    @property
    def _chooses_parameter(self) -> bool:
        return lacks_scale(self._surrogate) or math.isnan(self._form.parameter)


def _with_any_scale(surrogate: Surrogate) -> Surrogate:
    return LogDet(1.0) if lacks_scale(surrogate) else surrogate
