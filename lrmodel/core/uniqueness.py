"""What is known about the number of a model's solutions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from lrmodel.core.console import printable

if TYPE_CHECKING:
    from lrmodel.checker import Proof


@dataclass(frozen=True, eq=False)
class Uniqueness:
    """Whether a model has only one solution. This never shows that it is the matrix behind the data.

    Attributes
    ----------
    status
        "unique": a candidate that fits the data exactly passed the test.
        "within_radius": every solution lies within `radius` of the result's, which is at most 1% of its norm.
        "not_unique": `other_solution` is a second one. "not_established": nothing is shown either way.
    eta
        The spectral norm of the best dual point found, outside the candidate's singular spaces. The test needs η < 1.
    radius
        In the Frobenius norm. It is 0 if the status is "unique", where `solution` is the only one.
    """

    status: Literal["unique", "within_radius", "not_unique", "not_established"]
    reason: str
    eta: float | None = None
    radius: float | None = None
    other_solution: Any = field(default=None, repr=False)
    _solution: Callable[[], Any] | None = field(default=None, repr=False)
    _excess: Callable[[Any], float] | None = field(default=None, repr=False)
    _prove: Callable[[], "Proof"] | None = field(default=None, repr=False)

    @property
    def solution(self) -> Any:
        """The candidate that has the certificate: the result's solution, refined. None if there is none."""
        return self._solution and self._solution()

    @property
    def growth(self) -> float | None:
        """1 − η: the least rate at which the nuclear norm grows as a point leaves the solution's tangent space."""
        return None if self.eta is None or self.eta >= 1 else 1 - self.eta

    def growth_bound(self, X: Any) -> float:
        """A lower bound, from `growth`, on how far the objective of a feasible matrix X lies above the optimum."""
        if self._excess is None:
            raise ValueError("the growth bound needs a strict dual certificate and injectivity on the tangent space")
        return self._excess(X)

    def prove(self) -> "Proof":
        """An exact proof of the optimum that carries this claim too. Raises `ProofError` if it cannot."""
        from lrmodel.checker import ProofError

        if self._prove is None:
            raise ProofError(f"there is no strict dual certificate to save: {self.reason}")
        return self._prove()

    def __str__(self) -> str:
        growth = "" if self.growth is None else f"\n  η {self.eta:.6g}, growth {self.growth:.6g}"
        return printable(f"{self.status}: {self.reason}{growth}")
