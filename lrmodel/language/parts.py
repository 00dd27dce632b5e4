"""A cvxpy problem taken apart: its objective as a sum, and its constraints as conditions."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from lrmodel.core.reduction import Reduction
from lrmodel.core.tolerance import Objective
from lrmodel.language.affine import Affine, Space
from lrmodel.language.norms import Norm
from lrmodel.language.sums import Sum
from lrmodel.language.trees import domains

MOST_SEPARATE = 6  # terms or conditions of one kind. More are joined, so that a loop costs what a vectorised model does


@dataclass(frozen=True, eq=False)
class Condition:
    """One constraint on the affine expression `of`.

    Attributes
    ----------
    kind
        "zero", "nonnegative" or "semidefinite" (of its Hermitian part); "rank", at most `limit`; or "norm",
        at most `limit`, which is a number or a scalar `Affine`.
    source
        The cvxpy constraint, as it was when the problem was read.
    factor
        For a norm: the source's left side minus its right grows by this much with the norm.
    terms
        For a norm: the sum, at most 0, that it was found in.
    """

    kind: Literal["zero", "nonnegative", "semidefinite", "rank", "norm"]
    of: Affine
    source: Any
    limit: Any = None
    norm: Norm | None = None
    factor: float = 1.0
    terms: Sum | None = None


@dataclass(eq=False)
class Reading:
    """A problem at its Parameters' present values, as a minimisation.

    Attributes
    ----------
    sign
        −1 if the user maximises, and otherwise 1. `objective` includes it.
    root
        Whether the objective was one Euclidean norm. `objective` then holds its square.
    constraints
        The user's, then the variables' own and any that an atom needs, as the `Rewriter` gives them.
    expression
        The objective as the `Rewriter` gives it, without `sign`.
    conditions, rest
        Those constraints taken apart, and those that are left to cvxpy's own reduction to cones.
    dualised
        The atoms in the sets of support functions, which cvxpy has reduced to cones and dualised.
    supports
        As the `Rewriter` gives them.
    """

    problem: Any
    space: Space
    sign: float
    objective: Sum
    root: bool
    constraints: list[Any]
    expression: Any
    conditions: list[Condition] = field(default_factory=list)
    rest: list[Any] = field(default_factory=list)
    dualised: list[Any] = field(default_factory=list)
    supports: list[tuple[Any, list[Any]]] = field(default_factory=list)

    @cached_property
    def domain(self) -> list[Any]:
        """The constraints under which the atoms that were left to cvxpy mean what they say."""
        return domains([*self.objective.rest, *(arg for constraint in self.rest for arg in constraint.args)])

    def user_objective(self, unit: float = 1.0, added: float = 0.0) -> Objective:
        """The user's objective, for a form whose value v stands for unit·v + added in `objective` less its constant."""
        return Objective(unit, added, self.root, self.objective.constant, self.sign)

    def slope(self, value: float) -> float:
        """The derivative of the user's objective by `objective`, at this value of the latter."""
        return 1 / (2 * value**0.5) if self.root and 0 < value < float("inf") else 1.0

    def of_kind(self, kind: str) -> list[Condition]:
        """The conditions of one kind."""
        return [condition for condition in self.conditions if condition.kind == kind]


class ProblemReduction(Reduction):
    """The reduction of a cvxpy problem. Points are the variables' values by id, and duals the constraints' by id."""

    reading: Reading

    @property
    def objective(self) -> Objective:
        return self.reading.user_objective()
