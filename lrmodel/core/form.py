"""What solvers and certificates have in common: a form, and a candidate answer to it."""

from dataclasses import dataclass, field
from typing import Any, ClassVar


class Form:
    """A minimisation problem, in the units that its solvers work in."""

    family: ClassVar[str]
    """Its entry in the table of families."""

    @property
    def name(self) -> str:
        """What to call this kind of problem in a message."""
        raise NotImplementedError

    @property
    def trivial(self) -> bool:
        """Whether the origin is known to be optimal, so that no solver need run."""
        return False

    @property
    def convex(self) -> bool:
        """Whether the problem is known to be convex, so that its methods should close the gap."""
        return False

    @property
    def has_restarts(self) -> bool:
        """Whether further starts can find a better point."""
        return not (self.convex or self.trivial)

    def pooled(self, best: Any, earlier: Any, later: Any) -> Any:
        """The `best` of two searches' points, with whatever both of them record about their starts."""
        return best

    def refuse(self, method: str) -> None:
        """Raise if there is more to say about `method` than that it does not apply."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A solver's proposal. Nothing in it is trusted.

    Attributes
    ----------
    point, dual
        The primal and dual points, in the types that the form names; None where there is none.
    promising
        Whether the solver expects the gap to close, so that a bound is worth its cost.
    steps
        The iterations taken since the last candidate.
    hint
        Whatever may speed up the certificate without affecting its validity.
    final
        Whether the solver can improve neither point, so that rounding may close what is left of the gap.
    """

    point: Any
    dual: Any
    promising: bool = True
    steps: int = 1
    hint: Any = field(default=None, repr=False)
    final: bool = False
