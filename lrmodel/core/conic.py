"""Run a cvxpy solver on a declared problem, ever more accurately, without touching its variables."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from lrmodel.core.muting import muted
from lrmodel.core.solver import Request
from lrmodel.linalg.limits import TooLargeError

MOST_BYTES = 2 << 30
INTERIOR_SHARE = 1e-3  # of the accuracy wanted: more digits cost an interior-point method only a step or two
_BYTES_PER_CONE_ENTRY = 2400  # measured over cvxpy's compilation and SCS's workspace
_FIRST_RUN = 500  # SCS loses its run's progress on Ctrl-C, so runs start short and double
_BEST_ACCURACY = 1e-13  # the finest tolerance that a conic solver is asked for
_SCS_INTERRUPTED = -5
_ITERATION_OPTION = {"CLARABEL": "max_iter", "CVXOPT": "max_iters"}


def solver_name(request: Request) -> str:
    """The cvxpy solver asked for."""
    return (request.solver or "SCS").upper()


def admit(orders: list[int], request: Request, instead: str) -> None:
    """Refuse semidefinite cones of these orders if the solver would need too much memory."""
    entries = [order * (order + 1) // 2 for order in orders]
    needed = _BYTES_PER_CONE_ENTRY * sum(entries)
    if solver_name(request) != "SCS":  # an interior-point method factorises a dense block for each cone
        needed += 53 * sum(size**2 for size in entries)
    if needed > MOST_BYTES:
        raise TooLargeError(
            f"{solver_name(request)} would need about {needed / 2**30:,.1f} GiB for a semidefinite cone of order "
            f"{max(orders):,}, and the conic method's limit is {MOST_BYTES >> 30} GiB; use {instead}"
        )


def solutions(problem: Any, request: Request, accuracy: float) -> Iterator[tuple[Any, int]]:
    """cvxpy `Solution`s, each with the iterations that it took. Their statuses are no evidence.

    SCS starts at `accuracy` and goes on from where it was for as long as it is asked. Other solvers run once.
    """
    import cvxpy as cp

    name = solver_name(request)
    try:
        data, chain, inverse = problem.get_problem_data(name, solver_opts={})
    except cp.SolverError as error:
        raise ValueError(f"solver={request.solver!r} cannot be used: {error}") from None
    options = dict(request.options)
    verbose = options.pop("verbose", False)

    def run(settings: dict[str, Any], cache: dict[str, Any]) -> Any:
        with nullcontext() if verbose else muted():  # SCS prints its doubts even when told to be quiet
            return chain.solver.solve_via_data(data, True, verbose, settings | options, cache)

    if name != "SCS":
        limits: dict[str, float] = (
            {_ITERATION_OPTION[name]: min(request.max_iterations, 500)} if name in _ITERATION_OPTION else {}
        )
        if name == "CLARABEL":
            limits |= dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], INTERIOR_SHARE * accuracy)
            limits["time_limit"] = max(request.seconds_left, 1e-3)
        solution = chain.invert(run(limits, {}), inverse)
        yield solution, solution.attr.get("num_iters") or 1
        return

    cache: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    done, length, accuracy = 0, _FIRST_RUN, max(accuracy, _BEST_ACCURACY)
    while accuracy >= _BEST_ACCURACY:
        settings |= {
            "eps_abs": accuracy,
            "eps_rel": accuracy,
            "max_iters": min(length, request.max_iterations - done),
        }
        if math.isfinite(request.seconds_left):
            settings["time_limit_secs"] = max(request.seconds_left, 1e-3)
        raw = run(settings, cache)
        info = raw["info"]
        if info["status_val"] == _SCS_INTERRUPTED:
            raise KeyboardInterrupt
        done += info["iter"]
        yield chain.invert(raw, inverse), info["iter"]
        if math.isfinite(raw["x"].sum() + raw["y"].sum()):
            cache[name], settings["scale"] = raw, info["scale"]
        if info["iter"] < settings["max_iters"]:
            accuracy /= 30
        else:
            length *= 2
