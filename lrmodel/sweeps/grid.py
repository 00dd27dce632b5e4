"""The tasks of a sweep, and what a worker does with one."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lrmodel.core.result import Result
from lrmodel.linalg.limits import TooLargeError
from lrmodel.sweeps.fingerprint import Fingerprint
from lrmodel.sweeps.portable import PortableFingerprint

MOST_TASKS = 10_000_000
FAILURE = "failure"  # not "error", which is what many a function returns
_RESULT_FIELDS = ("status", "value", "bound", "gap", "evidence", "rank", "method", "iterations")


@dataclass(frozen=True, eq=False)
class Grid:
    """A function and the values of its arguments. A task is a number; the last argument varies fastest.

    Attributes
    ----------
    seeded
        Whether the function requires a `seed` that the grid does not give.
    digests, portable_digests
        One for each value, taken before any task can change it. Seeds follow from the first, as they always have,
        and a store's keys from the second.
    """

    function: Callable[..., Any]
    axes: dict[str, list[Any]]
    seeded: bool
    digests: dict[str, list[str]]
    portable_digests: dict[str, list[str]]

    @classmethod
    def of(cls, function: Callable[..., Any], grid: Any, stored: bool) -> "Grid":
        """Check the arguments of `sweep`."""
        if not callable(function):
            raise TypeError(f"function must be callable, not {function!r:.80}")
        if not isinstance(grid, Mapping) or not all(isinstance(name, str) for name in grid):
            raise TypeError(f"grid must be a dict from the function's argument names to lists, not {grid!r:.80}")
        for name, values in grid.items():
            if isinstance(values, str | bytes | Mapping | Set | pd.DataFrame) or not isinstance(values, Iterable):
                raise TypeError(f"grid[{name!r}] must be a list of values, not {type(values).__name__}")
        if FAILURE in grid:
            raise ValueError(f"grid cannot have the name {FAILURE!r}, which is the column for failed tasks")
        axes = {name: [_scalar(value) for value in values] for name, values in grid.items()}
        if (count := math.prod(map(len, axes.values()))) > MOST_TASKS:
            raise TooLargeError(f"grid has {count:,} tasks, and the limit is {MOST_TASKS:,}")
        signature = inspect.signature(function)
        seed = signature.parameters.get("seed")
        seeded = seed is not None and seed.default is seed.empty and "seed" not in axes
        try:
            signature.bind(**dict.fromkeys([*axes, *["seed"] * seeded]))
        except TypeError as error:
            raise TypeError(f"grid does not fit the function's arguments: {error}") from None
        digests = _digests(Fingerprint(), axes) if stored or seeded else {}
        portable_digests = _digests(PortableFingerprint(), axes) if stored else {}
        return cls(function, axes, seeded, digests, portable_digests)

    def __len__(self) -> int:
        return math.prod(self._shape)

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    def _pick(self, axes: Mapping[str, list[Any]], task: int) -> dict[str, Any]:
        return {name: axes[name][k] for name, k in zip(self.axes, np.unravel_index(task, self._shape), strict=True)}

    def key(self, task: int) -> str:
        """What identifies a task by its values, wherever it stands in whichever grid."""
        return self._key(self.portable_digests, task)

    def changed_keys(self) -> Iterator[tuple[str, str]]:
        """The tasks' keys in format 1, each with its key now. They differ only if the grid has more than plain data."""
        if self.digests != self.portable_digests:
            yield from ((self._key(self.digests, task), self.key(task)) for task in range(len(self)))

    def _key(self, digests: dict[str, list[str]], task: int) -> str:
        return Fingerprint().digest(sorted(self._pick(digests, task).items()))

    def arguments(self, task: int) -> dict[str, Any]:
        """What the function is called with."""
        arguments = self._pick(self.axes, task)
        if self.seeded:
            arguments["seed"] = int(self._key(self.digests, task)[:8], 16)
        return arguments

    def __call__(self, task: int) -> dict[str, Any]:
        """The task's own columns."""
        try:
            arguments = self.arguments(task)
            return _columns(self.function(**arguments), arguments)
        except Exception as error:
            return failure(error)


def failure(error: BaseException) -> dict[str, Any]:
    """The columns of a task that failed."""
    return {FAILURE: f"{type(error).__name__}: {error}"}


def _digests(fingerprint: Fingerprint, axes: dict[str, list[Any]]) -> dict[str, list[str]]:
    return {name: list(map(fingerprint.digest, values)) for name, values in axes.items()}


def _scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def _columns(returned: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    if isinstance(returned, Result):
        returned = {name: getattr(returned, name) for name in _RESULT_FIELDS}
    elif not isinstance(returned, Mapping):
        returned = {"result": returned}
    columns = {}
    for name, value in returned.items():
        name = str(name)
        value = str(value) if isinstance(value, str) else _scalar(value)
        while name in arguments or name == FAILURE or name in columns:
            name = f"result_{name}"
        columns[name] = value
    return columns
