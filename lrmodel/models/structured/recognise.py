"""Recognise a hand-written structured approximation, so that it gets variable projection and the lifted bound."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from lrmodel.checker import Proof
from lrmodel.checker.exact import require
from lrmodel.core.answer import Posed
from lrmodel.core.rationals import concluded
from lrmodel.core.tolerance import Objective
from lrmodel.general.problem_answer import ProblemAnswer
from lrmodel.language.parts import Reading
from lrmodel.linalg.arrays import Array
from lrmodel.models.structured.answer import StructuredAnswer, StructuredSetting
from lrmodel.models.structured.form.kernel import Equations
from lrmodel.models.structured.form.problem import Fit, Structured
from lrmodel.models.structured.least_change import LeastChange, least_change

_MOST_KERNEL = 200  # free numbers in a kernel; with more, the general method's steps are much cheaper


def recognise(reading: Reading, start: dict[int, Array] | None) -> Posed | None:
    """The structured approximation that `reading` spells, if it is one that these methods are best for."""
    found = least_change(reading, _suits)
    if found is None:
        return None
    form, (m, n) = found.scaled.form, found.structure.shape
    title = f"structured approximation of {len(form.data):,} parameters in {m:,} × {n:,}, at rank {form.rank}"
    point = None
    if start:
        point = Fit(found.parameters(reading.space.coordinates(start)) / found.scaled.unit)
    setting = StructuredSetting(found.scaled, found.structure, form.data, title)
    return Posed(form, partial(RecognisedStructured, setting, reading=reading, found=found), point, exact=found.exact)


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


@dataclass(frozen=True, eq=False, kw_only=True)
class RecognisedStructured(ProblemAnswer, StructuredAnswer):
    """A structured answer in terms of the user's problem."""

    reading: Reading
    found: LeastChange

    @property
    def objective(self) -> Objective:
        return self.reading.user_objective(super().objective.unit, self.found.constant)

    @property
    def multipliers(self) -> None:
        """The dual point is that of a relaxation, whose constraints are not the user's."""
        return None

    dual = StructuredAnswer.dual

    def _value(self, variable: Any) -> Any:
        return self.fit and self.reading.space.affine(variable)(self.found.coordinates(self.parameters))

    def factors(self) -> Any:
        return self.fit and super().factors()

    def prove(self) -> Proof:
        require(not self.reading.root, "exact proofs of this model are about the squared norm; minimise that")
        proof, sign = super().prove(), self.reading.sign
        assert proof.lower is not None
        kind, problem, witness, scale = (proof.document[key] for key in ("kind", "problem", "witness", "scale"))
        constant = sign * (self.reading.objective.constant + self.found.constant)
        return concluded(
            kind, problem, witness, proof.lower / Fraction(scale), None, int(sign) * Fraction(scale), constant
        )

    def matrix(self) -> Any:
        variable, *others = self.reading.space.variables
        if others:
            raise ValueError("the problem has several variables, so ask for one by result[variable]")
        return self.value_of(variable)
