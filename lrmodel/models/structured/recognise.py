"""Recognise a hand-written structured approximation, so that it gets variable projection and the lifted bound."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from lrmodel.checker import Proof
from lrmodel.checker.exact import require
from lrmodel.core.loop import Outcome
from lrmodel.core.rationals import concluded
from lrmodel.general.recognition import RecognisedAnswer, Recognition
from lrmodel.language.parts import Reading
from lrmodel.linalg.arrays import Array
from lrmodel.models.structured.answer import StructuredAnswer, StructuredSetting
from lrmodel.models.structured.form.kernel import Equations
from lrmodel.models.structured.form.problem import Fit, Structured
from lrmodel.models.structured.least_change import LeastChange, least_change
from lrmodel.models.structured.multipliers import multipliers

_MOST_KERNEL = 200  # free numbers in a kernel; with more, the general method's steps are much cheaper


def recognise(reading: Reading) -> "StructuredRecognition | None":
    """The structured approximation that `reading` spells, if it is one that these methods are best for."""
    found = least_change(reading, _suits)
    if found is None:
        return None
    return StructuredRecognition(reading, found.scaled, found, added=found.constant, exact=found.exact)


def _suits(form: Structured) -> bool:
    """Whether parameters repeat in the matrix, and more often than symmetry alone would make them."""
    repeats = np.bincount(form.structure.linear.indices, minlength=1).max()
    if form.trivial or form.copies > 1 or repeats < 2:
        return False
    S = form.structure(np.random.default_rng(0).standard_normal(len(form.data)))
    symmetric = S.shape[0] == S.shape[1] and np.array_equal(S, S.T)
    if symmetric and (repeats == 2 or form.pattern is None):
        return False
    if form.pattern is not None:
        return True
    return (min(S.shape) - form.rank) * form.rank <= _MOST_KERNEL and Equations.of(form).may_be_independent


@dataclass(frozen=True, eq=False)
class StructuredRecognition(Recognition):
    """`found` relates the form's parameters to the user's variables."""

    found: LeastChange

    def inward(self, values: dict[int, Array]) -> Fit:
        x = self.reading.space.coordinates(values)
        return self.scaling.inward(self.found.parameters(x))

    def point(self, fit: Fit) -> dict[int, Array]:
        space = self.reading.space
        x = self.found.coordinates(self.scaling.point(fit))
        return {variable.id: space.affine(variable)(x) for variable in space.variables}

    def dual(self, outcome: Outcome) -> dict[int, Array] | None:
        """The multipliers at the point. The bound's own dual point is a relaxation's, with other constraints."""
        if (fit := outcome.upper.point) is None:
            return None
        x, matrix = self.found.coordinates(self.scaling.point(fit)), self.answer(outcome).low_rank
        return multipliers(self.reading, x, matrix.U, matrix.V)

    def answer(self, outcome: Outcome) -> "RecognisedStructured":
        scaled, structure = self.found.scaled, self.found.structure
        form, (m, n) = scaled.form, structure.shape
        title = f"structured approximation of {len(form.data):,} parameters in {m:,} × {n:,}, at rank {form.rank}"
        return RecognisedStructured(StructuredSetting(scaled, structure, form.data, title), outcome, recognition=self)


@dataclass(frozen=True, eq=False)
class RecognisedStructured(RecognisedAnswer, StructuredAnswer):
    """A structured answer in terms of the user's problem."""

    dual = StructuredAnswer.dual

    @cached_property
    def _values(self) -> dict[int, Array]:
        return self.recognition.point(self.fit)

    def _value(self, variable: Any) -> Any:
        return self.fit and self._values[variable.id].copy()

    def factors(self) -> Any:
        return self.fit and super().factors()

    def prove(self) -> Proof:
        require(not self.reading.root, "exact proofs of this model are about the squared norm; minimise that")
        proof, sign = super().prove(), self.reading.sign
        assert proof.lower is not None
        kind, problem, witness, scale = (proof.document[key] for key in ("kind", "problem", "witness", "scale"))
        constant = sign * (self.reading.objective.constant + self.recognition.added)
        return concluded(
            kind, problem, witness, proof.lower / Fraction(scale), None, int(sign) * Fraction(scale), constant
        )

    def matrix(self) -> Any:
        variable, *others = self.reading.space.variables
        if others:
            raise ValueError("the problem has several variables, so ask for one by result[variable]")
        return self.value_of(variable)
