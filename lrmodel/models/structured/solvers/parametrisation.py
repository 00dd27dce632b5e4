"""What the search needs of a way to describe structured matrices of low rank."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from lrmodel.core.restarts import Enough, Starts
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.marquardt import Trial
from lrmodel.models.structured.form.problem import Fit

SAME_COST = 1e-7  # costs within this relative gap are one local minimum


class Descents(Starts):
    """The record of the descents, with the best point that the certificate has confirmed."""

    def __init__(self, noise: float) -> None:
        super().__init__(SAME_COST, noise)
        self.best: Fit | None = None


class ModelTrial(Trial, Protocol):
    """A model, with the data projected onto it. That eliminates the parameters p̂."""

    def fit(self) -> Fit:
        """The point."""


class Parametrisation(Protocol):
    """One way to describe matrices of low rank."""

    softnesses: Sequence[float]
    """The inverse penalties to descend with in turn, where constraints cannot be eliminated exactly."""

    def at(self, model: Any, softness: float) -> ModelTrial:
        """Project the data onto a model."""

    def near(self, values: Array) -> list[Any]:
        """Models for parameters whose matrix nearly has the rank."""

    def starts(self, rng: np.random.Generator, found: Descents) -> Iterator[tuple[Any, Sequence[float]]]:
        """Models to descend from, the best guess first, each with its softnesses. There is no end to them."""

    def enough(self, found: Descents) -> Iterator[Enough]:
        """The reasons to think that further starts will not pay."""
