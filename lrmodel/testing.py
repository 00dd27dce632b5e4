"""Test your own completion solver against problems whose answers are known.

With pytest, this is a whole test file::

    from lrmodel.testing import suite

    test_my_solver = suite(lambda data, penalty: my_solver(data, penalty))
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lrmodel.core.verdict import Verdict
from lrmodel.data.checks import one_of
from lrmodel.linalg.arrays import Array
from lrmodel.models.completing import completion
from lrmodel.models.completion.planted import planted

KINDS = ("easy", "ill-conditioned", "badly scaled", "degenerate", "complex")
_REAL = KINDS[:-1]
_ = np.nan


@dataclass(frozen=True, eq=False)
class Instance:
    """A completion problem: (P), or (E) if `penalty` is None. `value` is its optimum."""

    name: str
    kind: str
    penalty: float | None
    _build: Callable[[], tuple[Array, Array, float]] = field(repr=False)

    @cached_property
    def _built(self) -> tuple[Array, Array, float]:
        return self._build()

    @property
    def data(self) -> Array:
        """A new array of the observations, with NaN in the gaps."""
        return self._built[0].copy()

    @property
    def solution(self) -> Array:
        """A solution. A degenerate instance may have others."""
        return self._built[1].copy()

    @property
    def value(self) -> float:
        """The optimum."""
        return self._built[2]

    @property
    def model(self) -> Any:
        """The model."""
        return completion(self.data, penalty=self.penalty)


def assert_optimal(model: Any, answer: Any = None, tol: float = 1e-6, **settings: Any) -> Verdict:
    """Raise an `AssertionError` that explains what is wrong, unless the answer is shown to solve the model.

    `model` is a model or a cvxpy problem, and `settings` are those of `Model.check`.
    """
    __tracebackhide__ = True
    from lrmodel.general.shortcuts import check

    verdict = check(model, answer, tol=tol, **settings)
    if verdict.status != "optimal":
        raise AssertionError(str(verdict))
    return verdict


def instances(model: str | None = None, kinds: Collection[str] = _REAL) -> list[Instance]:
    """Small problems of the kinds that trip solvers. Each is built when it is first used.

    Parameters
    ----------
    model
        "penalised" or "exact"; by default both.
    kinds
        Some of "easy", "ill-conditioned", "badly scaled", "degenerate" and "complex"; by default all but the last.
    """
    one_of("model", model, (None, "penalised", "exact"))
    kinds = [kinds] if isinstance(kinds, str) else kinds
    for kind in kinds:
        one_of("each of kinds", kind, KINDS)
    found = (_instances(True) if model != "exact" else []) + (_instances(False) if model != "penalised" else [])
    return [instance for instance in found if instance.kind in kinds]


def suite(
    solver: Callable[..., Any], *, model: str = "penalised", kinds: Collection[str] = _REAL, tol: float = 1e-6
) -> Callable[[Instance], None]:
    """A pytest test of `solver` on each of `instances`. Assign it to a name that starts with `test_`.

    `solver(data, penalty)`, or `solver(data)` for the exact model, gets an array with NaN in the gaps. It returns
    a matrix, or factors `(L, R)` or `(U, s, Vh)`.
    """
    import pytest

    one_of("model", model, ("penalised", "exact"))

    @pytest.mark.parametrize("instance", instances(model, kinds), ids=lambda instance: instance.name)
    def test(instance: Instance) -> None:
        __tracebackhide__ = True
        arguments = () if instance.penalty is None else (instance.penalty,)
        assert_optimal(instance.model, solver(instance.data, *arguments), tol)

    return test


def _instances(penalised: bool) -> list[Instance]:
    def named(name: str, kind: str, penalty: float, build: Callable[[], tuple[Array, Array, float]]) -> Instance:
        label = f"{'penalised' if penalised else 'exact'}, {kind}: {name}"
        return Instance(label, kind, penalty if penalised else None, build)

    def random(name: str, kind: str, shape: tuple[int, int], rank: int, fraction: float, **options: Any) -> Instance:
        penalty = options.pop("penalty", 1.0) * options.get("scale", 1)

        def build() -> tuple[Array, Array, float]:
            found = planted(shape, rank, fraction, penalty if penalised else None, **options)
            return found.data, found.solution, found.value

        return named(name, kind, penalty, build)

    def worked(name: str, solution: Any, dual: Any) -> Instance:
        """From a solution and a dual point of norm at most 1, with NaN in the gaps."""
        M, Y = np.array(solution, float), np.array(dual, float)
        value = float(np.linalg.norm(M, "nuc") + penalised * np.nansum(Y**2) / 2)
        return named(name, "degenerate", 1.0, lambda: (M + penalised * Y, M, value))

    return [
        random("square", "easy", (30, 30), 2, 0.7),
        random("tall", "easy", (60, 15), 2, 0.8),
        random("wide", "easy", (15, 60), 2, 0.8),
        random("condition 100", "ill-conditioned", (30, 30), 3, 0.75, condition=100),
        random("condition 10000", "ill-conditioned", (30, 30), 3, 0.75, condition=1e4),
        random("thin margin", "ill-conditioned", (30, 30), 2, 0.6, eta=0.99),
        random("few entries", "ill-conditioned", (40, 40), 2, 0.4, penalty=0.2),
        random("tiny", "badly scaled", (30, 20), 2, 0.75, scale=1e-8),
        random("huge", "badly scaled", (30, 20), 2, 0.75, scale=1e10),
        random("square", "complex", (20, 20), 2, 0.75, complex=True),
        random("wide", "complex", (12, 30), 1, 0.7, complex=True),
        worked("one gap", [[4, 2], [2, 1]], [[0.75, 0.5], [0.5, _]]),
        worked("full rank", [[1, 2], [2, 1]], [[0, 1], [1, _]]),
        worked("no strict dual", [[1, 1], [1, 1]], [[0, 1], [1, _]]),
        worked("many solutions", [[3, 0], [0, 4]], [[1, _], [_, 1]]),
        worked("empty column", [[4, 2, 0], [2, 1, 0]], [[0.8, 0.4, _], [0.4, 0.2, _]]),
        worked("observed zeros", [[2, 0], [0, 0]], [[1, 0], [0, _]]),
        worked("one row", [[3, 0, 4]], [[0.6, _, 0.8]]),
        worked("no gaps", [[4, 2], [2, 1]], [[0.8, 0.4], [0.4, 0.2]]),
        worked("zero solution", [[0, 0], [0, 0]], [[0.5, 0.25], [0.25, _]]),
    ]
