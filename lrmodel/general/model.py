"""A problem that can be solved and cross-checked."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from lrmodel.core.answer import Posed
from lrmodel.core.cross_check import CrossCheck, cross_check
from lrmodel.core.families import solvers_for
from lrmodel.core.latex import verbatim
from lrmodel.core.loop import Outcome, drive
from lrmodel.core.progress import Progress
from lrmodel.core.result import Result
from lrmodel.core.settings import Settings
from lrmodel.core.status import Ending, Status, StoppedWarning
from lrmodel.core.verdict import Standard, Verdict
from lrmodel.data.labels import Labels
from lrmodel.general.presentation import Presentation
from lrmodel.linalg.limits import OutOfTime, TooLargeError

if TYPE_CHECKING:
    import cvxpy as cp

_SMALL = 2500
_GENERAL_METHODS = ("admm", "alternating", "conic", "interior", "splitting", "factored")


class Model:
    """A cvxpy problem, which may have constraints `rank(expr) <= r`. The ready models are subclasses.

    Attributes
    ----------
    problem
        The `cp.Problem`. It is read again at each solve, with its Parameters' values at that time.
    """

    _labels = Labels()
    _shown: Presentation | None = None
    _memory: tuple[list[Any], Result | None, Result] | None = None  # Parameter values, start and result

    def __init__(self, problem: "cp.Problem") -> None:
        import cvxpy as cp

        if not isinstance(problem, cp.Problem):
            raise TypeError(f"problem must be a cvxpy Problem, not {type(problem).__name__}")
        self.problem = problem

    @property
    def variable(self) -> "cp.Variable":
        """The cvxpy variable whose value is a result's `solution`."""
        if (main := self._presentation().main) is None:
            raise ValueError("the problem has several variables, so none of them is the model's variable")
        return main

    def subject_to(self, *constraints: Any) -> "Model":
        """A new model with these cvxpy constraints too. It has the same variables."""
        import cvxpy as cp

        added = [c for given in constraints for c in (given if isinstance(given, list | tuple) else [given])]
        for constraint in added:
            if not isinstance(constraint, cp.Constraint):
                raise TypeError(f"subject_to takes cvxpy constraints, not {constraint!r:.80}")
        problem = cp.Problem(self.problem.objective, [*self.problem.constraints, *added])
        return declared(problem, self._presentation())

    def __repr__(self) -> str:
        return f"<Model: a problem in {', '.join(variable.name() for variable in self.problem.variables())}>"

    def _repr_markdown_(self) -> str:
        """The primal problem, and the dual or the bound that stands in for one, as Markdown with LaTeX."""
        if formulas := self._formulas():
            title = repr(self).removeprefix("<Model: ").removesuffix(">")
            return "\n\n".join([verbatim(title), *formulas])
        from lrmodel.general.typeset import typeset

        paragraphs, names = typeset(self.problem)
        return "\n\n".join([*paragraphs, *map(verbatim, names)])

    def _formulas(self) -> list[str]:
        """The paragraphs of a ready model that writes its own, and so need not build a cvxpy problem."""
        return []

    def solve(
        self,
        *,
        method: str = "auto",
        tol: float = 1e-6,
        atol: float = 0.0,
        start: Any = None,
        restarts: int | None = None,
        seed: int = 0,
        time_limit: float | None = None,
        max_iterations: int | None = None,
        solver: str | None = None,
        options: Mapping[str, Any] | None = None,
        callback: Callable[[Result], object] | None = None,
        progress: bool | None = None,
        executor: Any = None,
    ) -> Result:
        """Find a point and bound its distance from the optimum.

        A limit or Ctrl-C returns the best point so far with its true gap, and issues a `StoppedWarning`.

        Parameters
        ----------
        method
            "auto" takes the fastest that fits.
        tol, atol
            An answer is `optimal` if its value is within a relative `tol` of the bound, or within `atol` in the
            objective's units, or within rounding.
        start
            An earlier `Result`, a matrix, or factors `(L, R)` or `(U, s, Vh)` whose product is the matrix.
        restarts
            Further starts for a problem that is not convex.
        seed
            The same seed gives the same answer.
        time_limit, max_iterations
            In seconds, and in the method's own iterations. The last certificate comes on top of the time.
        solver
            The cvxpy solver for the conic method; SCS by default.
        options
            The method's own settings, or the cvxpy solver's.
        callback
            Receives each iterate as a `Result`.
        progress
            Whether to show progress on standard error. By default, on a terminal after a second.
        executor
            A `concurrent.futures` executor for the restarts, and for the folds of `penalty="auto"`.
        """
        settings = Settings(method, tol, restarts, seed, time_limit, max_iterations, solver, options, executor, atol)
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be callable, not {callback!r}")
        with Progress(progress) as display:
            try:
                posed = self._pose_for(settings, start, display.show)
            except (OutOfTime, KeyboardInterrupt) as stop:
                return self._stopped_early(settings, stop)
            result = _solve(posed, settings, display, callback)
            if posed.fallback is not None and result.status is Status.STOPPED:
                result = _handed_over(posed.fallback, result, settings, display, callback)
            if self._revise(result.outcome):
                result = _solve(self._pose_for(settings, None, display.show), settings, display, callback)
        self._publish(result)
        if result.status is Status.STOPPED:
            message = f"stopped at a gap of {result.gap:.1e}, above tol={tol:g}, because {result.outcome.ending}"
            warnings.warn(message, StoppedWarning, stacklevel=2)
        elif posed.cut_short:
            message = "the choice of the model's parameter was cut short, so the answer may predict poorly"
            warnings.warn(message, StoppedWarning, stacklevel=2)
        return result

    def cross_check(self, methods: Sequence[str] | None = None, *, tol: float = 1e-6, atol: float = 0.0) -> CrossCheck:
        """Solve by several methods, each from its own start, and compare the answers.

        By default, every method that fits the model and its size runs.
        """
        with Progress(None) as display:
            first = replace(self._pose(Settings(tol=tol), None, display.show), start=None)
            own = first if first.fallback is None else first.fallback(None)

            @cache
            def pose(method: str) -> Posed:
                serving = [posed for posed in (own, first) if _serves(method, posed)]
                return serving[0] if serving else self._pose_for(Settings(method, tol), None, display.show)

            def solve(method: str) -> Result:
                result = _solve(pose(method), Settings(method, tol, atol=atol), display, None)
                if result.outcome.ending is Ending.INTERRUPTED:
                    raise KeyboardInterrupt
                return result

            forms = list(dict.fromkeys([first.form, own.form]))
            return cross_check(forms, lambda method: pose(method).form, self._small, solve, methods, tol)

    def check(
        self,
        answer: Any = None,
        *,
        dual: Any = None,
        tol: float = 1e-6,
        atol: float = 0.0,
        feasibility_tol: float | None = None,
    ) -> Verdict:
        """Judge someone else's answer to this model: a matrix, factors, or by default the variables' values.

        Parameters
        ----------
        dual
            The solver's dual point, for a convex completion.
        tol, atol
            As in `solve`.
        feasibility_tol
            The relative miss of a constraint that is admitted, for a solver with a looser stopping rule than
            `tol`/100. What the miss gains is added to the answer's value.
        """
        return self._check(answer, dual, Standard.of(tol, atol, feasibility_tol))

    def _check(self, answer: Any, dual: Any, standard: Standard) -> Verdict:
        from lrmodel.general.audit import audit_problem

        def pose() -> Posed:
            posed = self._pose(Settings(tol=standard.tol), None, lambda _: None)
            return posed if posed.fallback is None else posed.fallback(None)

        return audit_problem(self.problem, self._presentation().main, pose, answer, dual, standard)

    def _small(self) -> bool:
        """Whether the model has a cvxpy problem that the general method solves in seconds."""
        try:
            return self.variable.size <= _SMALL and bool(self.problem.variables())
        except ValueError:
            return False

    def _presentation(self) -> Presentation:
        if self._shown is not None:
            return self._shown
        if type(self) is not Model:
            return Presentation(self.variable, self._labels)
        variables = self.problem.variables()
        return Presentation(variables[0] if len(variables) == 1 else None)

    def _pose(self, settings: Settings, start: Any, show: Callable[[str], None]) -> Posed:
        """The form that this model stands for."""
        from lrmodel.general import solving_chain

        start = self._warm() if start is None else start
        earlier = None if self._memory is None else self._memory[2]
        return solving_chain.pose(self.problem, self._presentation(), start, settings, tuned=True, earlier=earlier)

    def _pose_for(self, settings: Settings, start: Any, show: Callable[[str], None]) -> Posed:
        """That form, or the general one if the method is only known there."""
        posed = self._pose(settings, start, show)
        if settings.method in _GENERAL_METHODS and not _serves(settings.method, posed):
            from lrmodel.general import solving_chain

            return solving_chain.pose(self.problem, self._presentation(), start, settings, tuned=False)
        return posed

    def _stopped_early(self, settings: Settings, stop: BaseException) -> Result:
        """The result of a solve that the time limit or Ctrl-C ended while its cvxpy problem was being read."""
        if isinstance(stop, KeyboardInterrupt) and type(self)._pose is not Model._pose:
            raise stop  # such a model was preparing its own form, and may be too large for a cvxpy problem
        from lrmodel.general import early_stop, solving_chain

        ending = Ending.TIME if isinstance(stop, OutOfTime) else Ending.INTERRUPTED
        result = early_stop.early_result(self.problem, settings, ending)
        solving_chain.publish(self.problem, result)
        warnings.warn(f"stopped before the first iteration, because {ending}", StoppedWarning, stacklevel=3)
        return result

    def _revise(self, outcome: Outcome) -> bool:
        """Change a default of the model if this outcome shows it to be useless; return whether that was done."""
        return False

    def _parameter_values(self) -> list[Any]:
        from lrmodel.language.internals import stored_numbers

        return [np.array(stored_numbers(parameter)) for parameter in self.problem.parameters()]

    def _warm(self) -> Result | None:
        """The last result if a Parameter has changed since. Otherwise its start, so that the answer repeats."""
        if self._memory is None:
            return None
        values, start, result = self._memory
        return start if all(map(np.array_equal, values, self._parameter_values())) else result

    def _publish(self, result: Result) -> None:
        """Give the cvxpy variables their values."""
        from lrmodel.general import solving_chain

        solving_chain.publish(self.problem, result)
        if self.problem.parameters():
            self._memory = self._parameter_values(), self._warm(), result


def declared(problem: "cp.Problem", shown: Presentation) -> Model:
    """The model of a cvxpy problem, with its answer shown in this way."""
    model = Model(problem)
    model._shown = shown
    return model


def _handed_over(
    fallback: Callable[[Any], Posed],
    first: Result,
    settings: Settings,
    display: Progress,
    callback: Callable[[Result], object] | None,
) -> Result:
    """The better of a result and that of the fallback, which takes over if the first method has stalled."""
    if first.outcome.ending is not Ending.STALLED:
        return first
    try:
        posed = fallback(first if math.isfinite(first.value) else None)
    except TooLargeError:
        return first
    except (OutOfTime, KeyboardInterrupt) as stop:
        ending = Ending.TIME if isinstance(stop, OutOfTime) else Ending.INTERRUPTED
        return Result(replace(first.outcome, ending=ending), first.answer)
    if settings.max_iterations is not None:
        settings = replace(settings, max_iterations=max(settings.max_iterations - first.iterations, 0))
    second = _solve(posed, settings, display, callback)
    better = first if second.status is Status.STOPPED and first.gap < second.gap else second
    iterations, last = first.iterations + second.iterations, second.outcome
    return Result(
        replace(better.outcome, iterations=iterations, seconds=last.seconds, ending=last.ending), better.answer
    )


def _serves(method: str, posed: Posed) -> bool:
    return any(solver.name == method for solver in solvers_for(posed.form))


def _solve(posed: Posed, settings: Settings, display: Progress, callback: Callable[[Result], object] | None) -> Result:
    def observe(outcome: Outcome) -> None:
        iterate = Result(outcome, posed.answer(outcome))
        gap = outcome.tolerance.gap(outcome.upper.value, max(outcome.lower.bound, outcome.lower.estimate))
        display.show(
            f"{iterate.method}: iteration {iterate.iterations}, value {iterate.value:.9g}, gap about {gap:.1e}"
        )
        if callback is not None:
            callback(iterate)

    settings = replace(settings, objective=posed.objective)
    if posed.interrupted:
        settings = replace(settings, max_iterations=0)
    run = drive
    if settings.executor is not None:
        from lrmodel.core.parallel import drive_on_executor as run
    outcome = run(posed.form, settings, posed.start, observe if callback or display.enabled else None)
    if posed.interrupted:
        outcome = replace(outcome, ending=Ending.INTERRUPTED)
    return Result(outcome, posed.answer(outcome))
