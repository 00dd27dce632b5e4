"""Bounds on the optimum of a completion problem."""

from dataclasses import dataclass
from fractions import Fraction

from lrmodel.checker.exact import Vector, diagonal, identity, root
from lrmodel.checker.fields import Fields
from lrmodel.checker.problem import ExactPoint, Problem
from lrmodel.checker.semidefinite import ExactSemidefinite

WITNESS_KEYS = "point dual excess factor"


@dataclass(frozen=True)
class Bounds:
    """What a witness shows about the reduced problem. `lower` is no bound until `confirm` has passed.

    Attributes
    ----------
    upper, correction
        The witness's X is feasible once a matrix of nuclear norm at most `correction` is added. `upper` is at
        least the objective of that sum.
    lower, y, excess
        The dual objective, at the dual point y. In the SVT model, `excess` brings Y within the limit.
    """

    problem: Problem
    upper: Fraction
    correction: Fraction
    lower: Fraction
    y: Vector
    excess: ExactPoint | None
    evidence: ExactSemidefinite

    @classmethod
    def of(cls, problem: Problem, witness: Fields) -> "Bounds":
        """Evaluate the two objectives."""
        y, evidence = (
            witness.vector("dual", len(problem.rows)),
            ExactSemidefinite.read(witness, "factor", problem.shape[1]),
        )
        witness.require("excess", witness.has("excess") == (problem.model == "SVT"), "be given for the SVT model only")
        Z = ExactPoint.read(witness, "excess", problem.shape) if witness.has("excess") else None
        upper, correction = _primal(problem, ExactPoint.read(witness, "point", problem.shape))
        return cls(problem, upper, correction, _dual(problem, y, Z), y, Z, evidence)

    def confirm(self) -> None:
        """Raise unless the dual point is feasible. This is the costly step."""
        Y, Z = self.problem.matrix(self.y), self.excess
        if Z is not None:
            Y = Y.plus(Z.L @ (diagonal(Z.d) @ Z.R.T), -1)
        slack = identity(Y.shape[1], self.problem.nuclear_weight**2).plus(Y.T @ Y, -1)
        self.evidence.confirm(slack, "the dual point's spectral norm is within its limit")


def _primal(problem: Problem, X: ExactPoint) -> tuple[Fraction, Fraction]:
    B, fitted = problem.values, X.on(problem)
    e = B.plus(fitted, -1)
    missed, misfit = e.times(problem.fixed), e.dot(e.times(problem.weights))
    correction = problem.nuclear_norm(missed)
    if problem.model == "noise ball" and misfit > (allowed := problem.copies * problem.parameter**2):
        # Adding this share of the other errors leaves a misfit of at most what is allowed.
        correction += (1 - 1 / root(misfit / allowed)) * problem.nuclear_norm(e.plus(missed, -1))
    value = problem.nuclear_weight * (X.nuclear_norm() + correction)
    if problem.model == "penalised":
        value += misfit / 2
    elif problem.model == "SVT":
        value += (_squared_norm(X) - fitted.dot(fitted) + B.dot(B)) / 2
    return value, correction


def _dual(problem: Problem, y: Vector, Z: ExactPoint | None) -> Fraction:
    gain = problem.values.dot(y)
    if Z is not None:  # ‖S_τ(Y)‖ is Y's distance from the matrices of norm τ or less, and Y − Z is one of them
        return gain - _squared_norm(Z) / 2
    if problem.model == "penalised":
        return gain - y.over(problem.weights) / 2
    return gain - problem.parameter * root(problem.copies * y.over(problem.weights))


def _squared_norm(X: ExactPoint) -> Fraction:
    D = diagonal(X.d)
    return (D @ (X.L.T @ X.L)).vector().dot(((X.R.T @ X.R) @ D).vector())
