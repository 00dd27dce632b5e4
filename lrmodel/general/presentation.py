"""How a model that is declared in cvxpy wants its answer shown."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from lrmodel.data.labels import Labels


@dataclass(frozen=True)
class Presentation:
    """What `subject_to` carries over from one model to the next.

    Attributes
    ----------
    main
        The variable that is the solution, or None.
    details
        Takes the answer and its general details, and gives the model's own.
    notes
        What every result must say about the data.
    """

    main: Any
    labels: Labels = field(default_factory=Labels)
    details: Callable[[Any, Any], Any] | None = None
    notes: tuple[str, ...] = ()

    @property
    def plain(self) -> bool:
        """Whether any answer will do as it is."""
        return self.labels.container is None and self.details is None and not self.notes
