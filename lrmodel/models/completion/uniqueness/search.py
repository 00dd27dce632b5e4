"""Decide what can be said about the number of a completion's solutions."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np

from lrmodel.checker import Proof
from lrmodel.checker.exact import root
from lrmodel.core.loop import Outcome
from lrmodel.core.reference import reference
from lrmodel.core.rounding import SUMMATION_ERROR
from lrmodel.core.settings import Settings
from lrmodel.core.uniqueness import Uniqueness
from lrmodel.data import containers
from lrmodel.linalg.arrays import EPS, Array, adjoint
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.completion.proof.bounds import prove
from lrmodel.models.completion.proof.reduced import Reduced
from lrmodel.models.completion.uniqueness.faces import Face, face_of
from lrmodel.models.completion.uniqueness.second_solution import second_solution
from lrmodel.models.completion.uniqueness.strict_duals import Failure, Strict, examine

_WIDEST = 0.01  # of the solution's norm: a larger radius says too little to be worth a status
_SHARP = 1e-11  # the gap at which a solution's small singular values are its own, and not the solver's
_SHARPENING_STEPS = 150  # the most iterations that are spent on reaching that gap
_DOUBTFUL = 1e-3  # of σ₁: a singular value below this, after a drop, may belong to no solution
_MOST_RANKS = 4  # that are tried: the solution's own, and those at the steepest drops of its singular values


@dataclass(frozen=True, eq=False)
class UniquenessSearch:
    """The test for one result. `present` turns a point of the normalised form into the user's matrix."""

    reduced: Reduced
    outcome: Outcome
    present: Callable[[LowRank], Any]

    def run(self) -> Uniqueness:
        """A strict certificate at the solution's own rank, else a second solution, else one at a lower rank."""
        if self._form.kind is Kind.SVT:
            return self._strongly_convex()
        verdicts = self._verdicts()
        first = next(verdicts)
        if first.status != "not_established":
            return first
        sharp = self._sharp
        if (other := second_solution(self._form, sharp.upper.point.low_rank, sharp.lower.bound)) is not None:
            distance = other.distance(self.outcome.upper.point.low_rank) * self.reduced.normalised.unit
            reason = f"other_solution is optimal too, to rounding, and lies {distance:.3g} away"
            return Uniqueness("not_unique", reason, other_solution=self.present(other))
        for verdict in verdicts:
            if verdict.status != "not_established":
                return verdict
            first = verdict if first.eta is None and verdict.eta is not None else first  # it got further
        return first

    @property
    def _form(self) -> Completion:
        return self.reduced.normalised.form

    @cached_property
    def _sharp(self) -> Outcome:
        """The solve, carried on."""
        given = self.outcome
        # Where there are many dual solutions, Newton's method ends on their boundary, which shows nothing strict.
        extreme = given.method == "newton"
        if given.gap <= _SHARP and not extreme:
            return given
        settings = Settings("factored", _SHARP, max_iterations=_SHARPENING_STEPS)
        sharp = reference(self._form, settings, given.upper.point.low_rank)
        if extreme:
            return sharp
        return replace(sharp, lower=max(sharp.lower, given.lower, key=lambda lower: lower.bound))

    def _verdicts(self) -> Iterator[Uniqueness]:
        """One for the solution's own rank, and one for each lower rank that may be the true one."""
        form, embedding = self._form, self.reduced.embedding
        X, y = self._sharp.upper.point.low_rank, self._sharp.lower.dual
        if form.kind is Kind.PENALISED:  # the radius grows with the dual point's distance from the residual
            y = np.where(form.fixed, 0 if y is None else y, form.soft_weights * (form.values - X.on(form.pattern)))
        drops = [k for k in np.argsort(X.s[1:] / X.s[:-1]) if X.s[k + 1] < min(_DOUBTFUL * X.s[0], 0.1 * X.s[k])]
        for M in [X, *(X.above(X.s[k + 1]) for k in drops[: _MOST_RANKS - 1])]:
            found: Strict | Face | Failure | None = None
            if form.kind is not Kind.BALL:
                found = examine(self.reduced, embedding.point(M), self.reduced.dual(y) / form.nuclear_weight)
            found = found or face_of(self.reduced, self._sharp, M)
            if isinstance(found, Strict):
                verdict = self._passed(found.confinement.eta, found.radius, found.M, partial(self._prove, found))
                yield replace(verdict, _excess=partial(self._excess, found))
            elif isinstance(found, Face):
                yield self._passed(found.eta, found.radius, embedding.point(X), found.prove)
            else:
                yield Uniqueness("not_established", f"{found.reason}. The solution may still be unique", found.eta)

    def _passed(self, eta: Fraction, radius: Fraction, M: LowRank, proof: Callable[[], Proof]) -> Uniqueness:
        """The verdict when every solution lies within `radius` of the real matrix M."""
        embedding, given, normalised = self.reduced.embedding, self.outcome.upper.point, self.reduced.normalised
        apart = M.distance(embedding.point(given.low_rank)) / math.sqrt(embedding.copies)
        apart += 0 if given.correction is None else float(np.linalg.norm(given.correction))
        if radius == 0:
            reason = "an exact solution has a strict dual certificate, so it is the only one"
            found = Uniqueness("unique", f"{reason}. It lies {apart * normalised.unit:.2g} from this one", radius=0.0)
        else:
            found = self._confined(float(radius / self.reduced.unit) + apart)
        if math.prod(normalised.original.pattern.shape) > math.prod(self._form.pattern.shape):
            found = replace(found, reason=f"{found.reason}. The model, not the data, decides the lines without entries")
        return replace(found, eta=float(eta), _solution=partial(self.present, embedding.point_back(M)), _prove=proof)

    def _confined(self, radius: float) -> Uniqueness:
        """The verdict for a radius about the result's solution, in the form's units."""
        normalised = self.reduced.normalised
        size = float(np.linalg.norm(self.outcome.upper.point.low_rank.s)) * normalised.unit
        offset = math.sqrt(math.prod(normalised.original.pattern.shape)) * float(abs(self.reduced.offset).max())
        radius = radius * normalised.unit * (1 + SUMMATION_ERROR) + SUMMATION_ERROR * size + EPS * offset
        reason = f"every solution lies within {radius:.2g} of this one"
        if radius > _WIDEST * size:
            return Uniqueness("not_established", f"{reason}, which is over 1% of its norm. Solve to a smaller tol")
        return Uniqueness("within_radius", reason, radius=radius)

    def _strongly_convex(self) -> Uniqueness:
        proof = prove(self.reduced, self.outcome.upper.point.low_rank, self.outcome.lower.dual)
        assert proof.gap is not None
        gap = proof.gap / abs(Fraction(self.reduced.scale))  # the model's own, in which the curvature is 1
        found = self._confined(float(root(2 * gap) / self.reduced.unit))
        return replace(found, reason=f"{found.reason}. The objective is strongly convex, so there is only one")

    def _prove(self, strict: Strict) -> Proof:
        return prove(self.reduced, self._sharp.upper.point.low_rank, self._sharp.lower.dual, strict.section())

    def _excess(self, strict: Strict, X: Any) -> float:
        """f(X) − f* ≥ λ·((1 − η)‖P_⊥H‖_* − (ε + drift)‖H‖ − cost), for H = X − M."""
        normalised, shown = self.reduced.normalised, strict.confinement
        shape = normalised.original.pattern.shape
        X = containers.numbers(X, "X")
        if X.shape != shape or not np.isfinite(X).all():
            raise ValueError(f"X must be a finite matrix of shape {shape}")
        back = normalised.point(self.reduced.embedding.point_back(strict.M)).dense()
        M = LowRank.of(back / normalised.unit)
        U, V = (F[:, : strict.M.rank // shown.problem.copies] for F in (M.U, M.V))
        H: Array = (X - self.reduced.offset - back) / normalised.unit
        outside = H - U @ (adjoint(U) @ H)
        growth = float(1 - shown.eta) * np.linalg.norm(outside - outside @ V @ adjoint(V), "nuc")
        errors = float(shown.epsilon + shown.drift) * np.linalg.norm(H) + max(float(shown.cost / self.reduced.unit), 0)
        return abs(self.reduced.scale) * normalised.objective(
            self._form.nuclear_weight * max(float(growth - errors), 0)
        )
