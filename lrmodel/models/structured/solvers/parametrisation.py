"""What the search needs of a way to describe structured matrices of low rank."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.marquardt import Trial
from lrmodel.models.structured.form.problem import Fit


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

    def starts(self, rng: np.random.Generator, found: "Descents") -> Iterator[tuple[Any, Sequence[float]]]:
        """Models to descend from, the best guess first, each with its softnesses. There is no end to them."""

    def enough(self, found: "Descents") -> bool:
        """Whether further starts are unlikely to pay."""


class Descents:
    """What the descents so far have reached: the best confirmed point, each one's cost, and their steps in all."""

    def __init__(self, noise: float) -> None:
        self.best: Fit | None = None
        self.costs: list[float] = []
        self.steps, self._noise = 0, noise

    @property
    def cost(self) -> float:
        """The least cost."""
        return min(self.costs, default=math.inf)

    @property
    def _met(self) -> list[int]:
        level = self.cost + 1e-7 * self.cost + self._noise
        return [k for k, cost in enumerate(self.costs) if cost <= level < math.inf]

    @property
    def hits(self) -> int:
        """How many descents ended at that cost."""
        return len(self._met)

    def exhausted(self, patience: float) -> bool:
        """Whether so many descents have brought nothing better, or five times as many have run in all."""
        return bool(self.since >= patience or len(self.costs) >= 5 * patience)

    @property
    def since(self) -> int:
        """How many descents have followed the first of them."""
        return len(self.costs) - 1 - min(self._met, default=0)
