"""Recognise a hand-written convex completion, so that it gets the completion methods."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lrmodel.core.answer import Posed, require_dense_solution
from lrmodel.core.loop import Outcome
from lrmodel.data.labels import Labels
from lrmodel.general.recognition import MatrixRecognition, RecognisedAnswer
from lrmodel.language.affine import Affine
from lrmodel.language.entries import Picks, confirm_entries, gather, is_ridge, picks, whole_variable
from lrmodel.language.parts import Condition, Reading
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Length
from lrmodel.models.completion.answer import CompletionAnswer, CompletionSetting
from lrmodel.models.completion.audit.answers import audit_completion
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.completion.normalise import Normalised


def recognise(reading: Reading) -> "CompletionRecognition | None":
    """The completion that `reading` spells, if it is one: a nuclear norm of the variable, and single entries."""
    total = reading.objective
    if len(total.norms) != 1 or total.rest or reading.rest or total.linear.any():
        return None
    of, norm, weight = total.norms[0]
    variable = whole_variable(reading, of)
    if variable is None or not norm.nuclear:
        return None
    exact, balls = reading.of_kind("zero"), [c for c in reading.of_kind("norm") if _is_noise_ball(c)]
    if len(exact) + len(balls) != len(reading.conditions) or len(balls) + bool(total.squares) > 1:
        return None
    if (terms := _terms(reading, variable, exact, balls)) is None:
        return None
    conditions = [(condition, part) for condition, (part, _) in zip([*exact, *balls], terms, strict=False)]

    if balls:
        kind, parameter, scale = Kind.BALL, balls[0].limit, weight
    elif not total.squares:
        kind, parameter, scale = Kind.EXACT, 0.0, weight
    elif exact and len(total.squares) == 1 and is_ridge(variable, *terms[-1]):
        ridge = terms.pop()[1][0]
        kind, parameter, scale = Kind.SVT, weight / ridge, float(ridge)
    else:
        kind, parameter, scale = Kind.PENALISED, weight, 1.0
    if (form := _form(kind, parameter, variable, terms)) is None:
        return None
    weights = np.where(form.fixed, np.inf, form.soft_weights)
    share = 1.0 if kind is Kind.BALL else scale / 2
    confirm_entries(reading, form.pattern, form.values, share * weights, share if kind is Kind.SVT else 0.0)
    return CompletionRecognition(reading, Normalised.of(form), conditions, scale=scale)


def _is_noise_ball(condition: Condition) -> bool:
    return (
        condition.norm is not None and isinstance(condition.norm.layout, Length) and isinstance(condition.limit, float)
    )


def _terms(
    reading: Reading, variable: Any, exact: list[Condition], balls: list[Condition]
) -> list[tuple[Picks, Array]] | None:
    """The entries of each equation, ball and sum of squares in turn, with their weights; None if one mixes entries."""
    groups: list[tuple[Affine, Array | float]] = [(c.of, np.inf) for c in exact]
    groups += [(c.of, 1.0) for c in balls]
    groups += [(of, 2 * weights) for of, weights in reading.objective.squares]  # the form has ½ Σ w|e|²
    terms = []
    for of, weights in groups:
        if (part := picks(variable, of)) is None:
            return None
        terms.append((part, part.weights(weights)))
    return terms


def _form(kind: Kind, parameter: float, variable: Any, terms: list[tuple[Picks, Array]]) -> Completion | None:
    entries = gather(variable, terms)
    if entries is None or not (kind is Kind.EXACT or 0 < parameter < np.inf):
        return None
    pattern, values, weights = entries
    unweighted = kind in (Kind.EXACT, Kind.SVT) or (weights == 1).all()
    return Completion(kind, pattern, values, parameter, None if unweighted else weights)


@dataclass(frozen=True, eq=False)
class CompletionRecognition(MatrixRecognition):
    """`conditions` pairs each of the user's constraints with the entries that it is about."""

    scaling: Normalised
    conditions: list[tuple[Condition, Picks]]

    def point(self, point: Any) -> dict[int, Array]:
        require_dense_solution(self.variable.shape)
        return {self.variable.id: self.scaling.matrix(point)}

    def dual(self, outcome: Outcome) -> dict[int, Any] | None:
        if (Y := self.scaling.dual(outcome)) is None:
            return None
        entries = Y.toarray().ravel()
        duals: dict[int, Any] = {}
        for condition, part in self.conditions:
            dual = np.zeros(len(part.used), entries.dtype)
            dual[part.used] = -self.scale * entries[part.places] / part.factors.conj()
            if condition.kind == "zero":
                duals[condition.source.id] = dual.reshape(condition.of.shape)
            else:
                duals[condition.source.id] = np.linalg.norm(dual) / condition.factor
        return duals

    def answer(self, outcome: Outcome) -> "RecognisedCompletion":
        setting = CompletionSetting(self.scaling, Labels(), None, np.zeros(()), None)
        return RecognisedCompletion(setting, outcome, scale=self.scale, recognition=self)

    def posed(self, start: dict[int, Array] | None) -> Posed:
        return replace(super().posed(start), audit=partial(audit_completion, self.answer))


@dataclass(frozen=True, eq=False)
class RecognisedCompletion(RecognisedAnswer, CompletionAnswer):
    """A completion's answer in terms of the user's problem."""
