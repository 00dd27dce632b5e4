"""What solvers and certificates have in common: a form, and a candidate answer to it."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from lrmodel.linalg.limits import TooLargeError as TooLargeError


class Form:
    """A minimisation problem, in the units that its solvers work in."""

    family: ClassVar[str]
    """The name of the modules in `solvers` and `certificates` that deal with it."""

    @property
    def name(self) -> str:
        """What to call this kind of problem in a message."""
        raise NotImplementedError

    @property
    def trivial(self) -> bool:
        """Whether the origin is known to be optimal, so that no solver need run."""
        return False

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
