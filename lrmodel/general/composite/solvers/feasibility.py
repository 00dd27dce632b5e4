"""How an iterate becomes a point that meets every constraint to rounding, and its multipliers a bound.

For each variable one inequality holds exactly, by taking the variable from that term's copy or by clipping it to its
bounds. Equations are met by a least change. All other inequalities are solved with a margin, so that they hold once
the iteration's error is below it.
"""

import math

import numpy as np

from lrmodel.general.composite.form import Term, Unknown
from lrmodel.general.composite.functions.box import Box
from lrmodel.general.composite.functions.eigenvalues import SemidefiniteTrace
from lrmodel.general.composite.functions.logarithm import NegativeLog
from lrmodel.general.composite.functions.norms import NormBall
from lrmodel.general.composite.functions.squares import SumOfSquares
from lrmodel.general.composite.solvers.face import on_the_face
from lrmodel.general.composite.solvers.iteration import Iteration
from lrmodel.linalg.arrays import EPS, Array
from lrmodel.linalg.conjugate_gradients import solve_semidefinite

_ROUNDS, _STEPS = 6, 100
_NEGLIGIBLE = 100  # times the error: an eigenvalue this small, relative to the largest, may be meant to be 0
_RELUCTANCE = 1e-4  # of a variable of low rank to move, where another can do it
_MOST_FLATTENING = 0.01  # of a function
_MOST_NARROWING = 10  # times `tol`, of the size of a constraint's terms
_WIDEST = 0.01  # of that size, however loose `tol` is: a wider margin often leaves no point


class Repair:
    """The repair of one run's iterates."""

    def __init__(self, run: Iteration) -> None:
        self._run, form, terms = run, run.form, run.terms
        bounds = [k for k, term in enumerate(terms) if _is_bounds(term)]
        equations = [k for k, term in enumerate(terms) if _is_equation(term) and k not in bounds]
        self._equations = [terms[k] for k in equations]
        self._low, self._high = np.full((2, len(form.c)), [[-np.inf], [np.inf]])
        for term in (terms[k] for k in bounds):
            assert isinstance(term.function, Box)
            self._low[term.operator.indices] = term.function.low
            self._high[term.operator.indices] = term.function.high

        self._narrowed = [k for k, term in enumerate(terms) if term.function.constrains and k not in equations]
        self._sources: list[tuple[Unknown, int]] = []
        self._cone: Term | None = None
        for unknown in form.unknowns:
            copies = [k for k in run.split if _is_copy(terms[k], unknown)]
            sets = [k for k in copies if k in self._narrowed and k not in bounds]
            # A loss has no value at the very edge of its domain.
            sets = [k for k in sets if k not in form.level_of and not isinstance(terms[k].function, NegativeLog)]
            if sets and self._equations and self._narrowed == sets and _is_cone(terms[sets[0]], self._equations):
                self._cone = terms[sets[0]]
            if sets and (self._cone or not any(term.columns[unknown.columns].any() for term in self._equations)):
                self._sources.append((unknown, sets[0]))
                self._narrowed.remove(sets[0])
                continue
            if unknown.owner in copies:
                self._sources.append((unknown, unknown.owner))
            self._narrowed = [
                k for k in self._narrowed if not (k in bounds and terms[k].columns[unknown.columns].any())
            ]

        # Multipliers that cannot be scaled down need room for the gradient that they take up.
        elastic = [] if form.scalable else form.elastic
        self._flattened = [k for k in elastic if k not in form.level_of and _has_edge(terms[k])]

    @np.errstate(all="ignore")
    def set_margins(self, cost: float, tol: float) -> None:
        """Change the run's problem so that its optimum moves by about `cost` in all."""
        run = self._run
        count = len(self._narrowed) + len(self._flattened) + len(run.levels)
        if not (count and 0 < cost < np.inf):
            return
        cost /= count
        for k in self._narrowed:
            weight = run.levels[run.form.level_of[k]].multiplier if k in run.form.level_of else 1.0
            term = run.terms[k]
            price = weight * term.function.price(run.subgradient(k) / weight)
            # A constraint that has barely begun to bind would otherwise get a margin as large as its terms.
            widest = min(_MOST_NARROWING * tol, _WIDEST) * np.linalg.norm(
                term.magnitudes @ np.abs(run.x) + np.abs(term.offset)
            )
            widest /= 1 if isinstance(term.function, NormBall) else np.sqrt(len(term.offset))
            run.replace_function(k, term.function.narrowed(min(cost / price, widest) if price > 0 else widest))
        for k in self._flattened:
            run.shares[k] = 1 - cost / max(run.terms[k].function.value(run.argument(k)), cost / _MOST_FLATTENING)
        for level, projection in zip(run.form.levels, run.levels, strict=True):
            size = sum(abs(run.terms[k].function.value(run.argument(k))) for k in level.members)
            projection.limit = level.limit - min(cost / projection.multiplier, _MOST_FLATTENING * size)
        run.forget()

    def point(self) -> Array:
        """The run's iterate, repaired."""
        run = self._run
        x, freedom = run.x.copy(), np.ones_like(run.x)
        for unknown, k in self._sources:
            term, own = run.terms[k], unknown.columns
            assert term.gram_diagonal is not None
            x[own] = term.adjoint(run.argument(k) - term.offset)[own] / term.gram_diagonal[own]
            freedom[own] = _RELUCTANCE
        if self._cone is not None:
            return on_the_face(x, self._cone, self._equations, min(_NEGLIGIBLE * run.error, 0.01))
        x = np.clip(x, self._low, self._high)
        return self._onto_equations(x, freedom) if self._equations else x

    def _onto_equations(self, x: Array, freedom: Array) -> Array:
        """Each coordinate moves in proportion to its distance from its bounds, up to the size of a typical one."""
        terms = self._equations
        cuts = np.cumsum([len(term.offset) for term in terms])[:-1]

        def step(u: Array) -> Array:
            return weights * sum(term.adjoint(part) for term, part in zip(terms, np.split(u, cuts), strict=True))

        def times(u: Array) -> Array:
            d = step(u)
            return np.concatenate([term.linear(d) for term in terms])

        for _ in range(_ROUNDS):
            errors = np.concatenate([term(x) for term in terms])
            rounding = EPS * np.concatenate([term.magnitudes @ np.abs(x) + np.abs(term.offset) for term in terms])
            if (np.abs(errors) <= 8 * rounding).all():
                break
            typical = np.abs(x).mean() or 1.0
            room = np.minimum(np.minimum(x - self._low, self._high - x), typical)
            weights = freedom * room
            sizes = np.concatenate([term.magnitudes @ weights for term in terms])
            scales = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
            accuracy = max(float(np.linalg.norm(rounding) / np.linalg.norm(errors)), 1e-10)
            x = np.clip(
                x + step(solve_semidefinite(times, -errors, scales.__mul__, accuracy, _STEPS)), self._low, self._high
            )
        return x


def _has_edge(term: Term) -> bool:
    """Whether some multipliers are outside the domain of a coercive term's conjugate."""
    return not isinstance(term.function, Box | NormBall | SumOfSquares)


def _is_bounds(term: Term) -> bool:
    if not isinstance(term.function, Box) or term.gram_diagonal is None or term.offset.any():
        return False
    return term.operator.nnz == len(term.offset) and bool((term.operator.data == 1).all())


def _is_equation(term: Term) -> bool:
    return isinstance(term.function, Box) and term.function.is_equation


def _is_cone(term: Term, equations: list[Term]) -> bool:
    """Whether a term makes a variable semidefinite, and the equations are about that variable alone."""
    alone = not any((equation.columns & ~term.columns).any() for equation in equations)
    return alone and isinstance(term.function, SemidefiniteTrace)


def _is_copy(term: Term, unknown: Unknown) -> bool:
    """Whether a term's rows are the entries of a variable, each once, in any order and scale."""
    if term.gram_diagonal is None or not term.gram_diagonal[unknown.columns].all():
        return False
    size = unknown.columns.stop - unknown.columns.start
    return len(term.offset) in (size, math.prod(unknown.shape) * (1 + getattr(term.function, "is_complex", False)))
