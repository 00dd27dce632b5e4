"""The arguments of `solve`, checked once, and the choice of method."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lrmodel.core.families import solvers_for
from lrmodel.core.form import Form
from lrmodel.core.solver import Request, Solver
from lrmodel.core.tolerance import Objective, Tolerance
from lrmodel.data.checks import real_number, whole_number


@dataclass(frozen=True)
class Settings:
    """See `Model.solve`. The time limit counts from `began`, and `atol` is in the units of `objective`."""

    method: str = "auto"
    tol: float = 1e-6
    restarts: int | None = None
    seed: int = 0
    time_limit: float | None = None
    max_iterations: int | None = None
    solver: str | None = None
    options: Mapping[str, Any] | None = None
    executor: Any = None
    atol: float = 0.0
    objective: Objective = field(default_factory=Objective)
    began: float = field(default_factory=time.perf_counter)

    def __post_init__(self) -> None:
        real_number("tol", self.tol, below=1)
        real_number("atol", self.atol, zero=True)
        whole_number("seed", self.seed)
        for name in ("restarts", "max_iterations"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name))
        if self.time_limit is not None and self.time_limit != math.inf:
            real_number("time_limit", self.time_limit, zero=True)
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures executor, not {type(self.executor).__name__}")
        if not isinstance(self.options, Mapping | None):
            raise TypeError(f"options must be a dict, not {type(self.options).__name__}")
        if not isinstance(self.solver, str | None):
            raise TypeError(f'solver must be the name of a cvxpy solver, such as "CLARABEL", not {self.solver!r}')
        if self.solver is not None and self.method not in ("auto", "conic"):
            raise ValueError(f'solver={self.solver!r} belongs to method="conic", not to method={self.method!r}')

    @property
    def tolerance(self) -> Tolerance:
        """The rule for `optimal`."""
        return Tolerance(self.tol, self.atol, self.objective)

    @property
    def deadline(self) -> float:
        """When the time is up, on the clock of `time.perf_counter`."""
        return self.began + (math.inf if self.time_limit is None else self.time_limit)

    def rough(self, tol: float, steps: int, share: float = 1.0) -> "Settings":
        """Those of a trial fit, with this seed and a share of this time limit."""
        limit = self.time_limit and share * self.time_limit
        return Settings(tol=tol, seed=self.seed, time_limit=limit, max_iterations=steps, began=self.began)

    def choose(self, form: Form, start: Any = None) -> tuple[Solver, Request]:
        """The solver for `form` and what to ask of it. Raises if it does not fit."""
        method = "conic" if self.solver is not None else self.method
        form.refuse(method)
        serving = solvers_for(form)
        solver = next((solver for solver in serving if method in ("auto", solver.name)), None)
        if solver is None:
            names = ", ".join(repr(solver.name) for solver in serving)
            raise ValueError(f"method={method!r} does not solve {form.name}; the methods that do are {names}")
        options = self.options or {}
        if solver.options is not None and (unknown := [name for name in options if name not in solver.options]):
            known = ", ".join(map(repr, solver.options)) or "none"
            raise ValueError(f"method={solver.name!r} has no option {unknown[0]!r}; its options: {known}")
        request = Request(
            tolerance=self.tolerance,
            rng=np.random.default_rng([self.seed, 0]),
            max_iterations=solver.max_iterations if self.max_iterations is None else self.max_iterations,
            start=start,
            restarts=self.restarts,
            deadline=self.deadline,
            solver=self.solver,
            options=options,
        )
        solver.admit(form, request)
        return solver, request
