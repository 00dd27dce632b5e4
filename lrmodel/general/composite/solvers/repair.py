"""How an iterate becomes a point that meets every constraint to rounding.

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
from lrmodel.general.composite.solvers.face import on_the_face
from lrmodel.general.composite.solvers.iteration import Iteration
from lrmodel.linalg.arrays import EPS, Array
from lrmodel.linalg.conjugate_gradients import solve_semidefinite

_ROUNDS, _STEPS = 6, 100
_NEGLIGIBLE = 100  # times the error: an eigenvalue this small, relative to the largest, may be meant to be 0
_RELUCTANCE = 1e-4  # of a variable of low rank to move, where another can do it


class Repair:
    """The repair of one run's iterates.

    Attributes
    ----------
    unmet
        The places of the inequalities that it does not meet, and that therefore need a margin.
    """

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

        self.unmet = [k for k, term in enumerate(terms) if term.function.constrains and k not in equations]
        self._sources: list[tuple[Unknown, int]] = []
        self._cone: Term | None = None
        for unknown in form.unknowns:
            self._choose_source(unknown, bounds)

    def _choose_source(self, unknown: Unknown, bounds: list[int]) -> None:
        """Take a variable from the copy in one of its sets. Failing that, take its owner's copy and clip that."""
        run, terms = self._run, self._run.terms
        copies = [k for k in run.split if _is_copy(terms[k], unknown)]
        sets = [k for k in copies if k in self.unmet and k not in bounds]
        # A loss has no value at the very edge of its domain.
        sets = [k for k in sets if k not in run.form.level_of and not isinstance(terms[k].function, NegativeLog)]
        in_equations = any(term.columns[unknown.columns].any() for term in self._equations)
        if in_equations and sets and self.unmet == sets and _is_cone(terms[sets[0]], self._equations):
            self._cone, in_equations = terms[sets[0]], False
        if sets and not in_equations:
            self._sources.append((unknown, sets[0]))
            self.unmet.remove(sets[0])
            return
        if unknown.owner in copies:
            self._sources.append((unknown, unknown.owner))
        clipped = [k for k in bounds if terms[k].columns[unknown.columns].any()]
        self.unmet = [k for k in self.unmet if k not in clipped]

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
