"""Solve one model by several methods, and compare."""

import io
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from lrmodel.core.console import printable
from lrmodel.core.families import solvers_for
from lrmodel.core.form import Form
from lrmodel.core.html_repr import card, heading, number, row
from lrmodel.core.result import Result
from lrmodel.core.settings import Settings
from lrmodel.core.status import Status
from lrmodel.core.tolerance import FEASIBILITY
from lrmodel.linalg.limits import TooLargeError


@dataclass(frozen=True, eq=False)
class CrossCheck:
    """Several methods' answers to one model. Prints as a table.

    Attributes
    ----------
    results
        Each method's `Result`.
    distances
        The relative Frobenius distance of each solution from the one with the best value. Methods can agree
        and still differ here, when the model has several solutions.
    overlaps
        Whether each method's interval [bound, value] meets all the others.
    skipped
        The methods that were left out, with the reason.
    problems
        Why the methods do not agree; empty if they do.
    """

    results: Mapping[str, Result]
    distances: Mapping[str, float]
    overlaps: Mapping[str, bool]
    skipped: Mapping[str, str]
    problems: tuple[str, ...]

    @property
    def agree(self) -> bool:
        """Whether at least two methods ran, each reached a verdict, and their intervals overlap."""
        return not self.problems

    def __str__(self) -> str:
        from rich import box, console, table

        grid = table.Table(
            "method",
            "status",
            "bound",
            "value",
            "gap",
            "overlaps",
            "distance",
            "seconds",
            box=box.SIMPLE_HEAD,
            show_edge=False,
        )
        for name, r in self.results.items():
            overlaps = "yes" if self.overlaps[name] else "NO"
            grid.add_row(
                name, r.status, f"{r.bound:.10g}", f"{r.value:.10g}", f"{r.gap:.1e}", overlaps,
                f"{self.distances[name]:.1e}", f"{r.seconds:.3g}",
            )  # fmt: skip
        text = io.StringIO()
        console.Console(file=text, width=140, color_system=None, force_jupyter=False).print(grid)
        verdict = (
            "The methods agree."
            if self.agree
            else ("The methods do NOT agree: " if len(self.results) > 1 else "Nothing is confirmed: ")
            + "; ".join(self.problems)
            + "."
        )
        skipped = [f"{name} was left out: {reason}." for name, reason in self.skipped.items()]
        return printable("\n".join([*(line.rstrip() for line in text.getvalue().splitlines()), *skipped, verdict]))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """A row for each method, under the word whether they agree."""
        names = "method", "status", "bound", "value", "gap", "overlaps", "distance", "seconds"
        rows = [heading(names)]
        for method, r in self.results.items():
            interval = number(r.bound), number(r.value), number(r.gap, ".1e")
            overlaps, distance = "yes" if self.overlaps[method] else "NO", number(self.distances[method], ".1e")
            rows.append(row([r.status, *interval, overlaps, distance, f"{r.seconds:.3g}"], method))
        reason = "; ".join(self.problems) or "every method's interval [bound, value] meets the others"
        skipped = [f"{method} was left out: {why}" for method, why in self.skipped.items()]
        return card("agree" if self.agree else "do not agree", f"{reason}.", rows, skipped)


def cross_check(
    forms: Sequence[Form],
    form_for: Callable[[str], Form],
    small: Callable[[], bool],
    solve: Callable[[str], Result],
    methods: Sequence[str] | None,
    tol: float,
) -> CrossCheck:
    """Compare `methods`, or else every method that serves one of the model's `forms` in reasonable time.

    A method that stands alone is compared with the general one, if the model is `small` enough for that.
    """
    skipped: dict[str, str] = {}
    if methods is None:
        methods = []
        for form, solver in [(each, solver) for each in forms for solver in solvers_for(each)]:
            try:
                Settings(solver.name, tol).choose(form)
            except TooLargeError:
                skipped[solver.name] = "the model is too large for it"
                continue
            if solver.quick(form):
                methods.append(solver.name)
            else:
                skipped[solver.name] = "it would be slow on this model; name it in methods to run it"
        if len(methods) == 1 and methods != ["admm"] and small():
            methods.append("admm")
    elif isinstance(methods, str) or len(set(methods)) < 2:
        raise ValueError(f"methods must list at least two different methods, not {methods!r}")
    for method in methods:  # refuse before any time is spent
        Settings(method, tol).choose(form_for(method))

    results = {method: solve(method) for method in methods}
    overlaps = dict.fromkeys(results, True)
    for a, b in itertools.product(results, repeat=2):
        value, bound = _signed(results[a], results[a].value), _signed(results[b], results[b].bound)
        # A point may miss its constraints slightly, and so undercut another method's bound.
        if bound > value and not math.isclose(bound, value, rel_tol=FEASIBILITY * 10 * tol):
            overlaps[a] = overlaps[b] = False
    problems = ["only one method fits this model"] if len(results) < 2 else []
    problems += [f"the interval of {method} misses another" for method in results if not overlaps[method]]
    # A method for a convex problem that converges with its gap open has not solved it.
    unfinished = [Status.STOPPED, Status.NOT_FOUND, *[Status.FEASIBLE] * forms[0].convex]
    problems += [f"{method} ended {result.status}" for method, result in results.items() if result.status in unfinished]
    best = min(results.values(), key=lambda result: _signed(result, result.value))
    distances = {
        method: r.distance(best) if math.isfinite(r.value + best.value) else math.nan for method, r in results.items()
    }
    return CrossCheck(results, distances, overlaps, skipped, tuple(problems))


def _signed(result: Result, objective: float) -> float:
    """A value or a bound as that of a minimisation."""
    return objective * math.copysign(1, result.answer.objective(math.inf))
