"""ADMM on a composite problem, with a proximal term where the linear step is not exact.

Each *split* term has a copy z of its rows, and the state v = z + y/ρ. Sums of squares need no copy. Neither does one
entrywise term of each variable whose block of the metric is diagonal. The step in x takes those as they are.
"""

import itertools
import math

import numpy as np

from lrmodel.general.composite.form import Composite, Iterate, Multipliers, Term
from lrmodel.general.composite.functions.base import Function, Proximal
from lrmodel.general.composite.functions.box import Box
from lrmodel.general.composite.functions.squares import SumOfSquares
from lrmodel.general.composite.solvers.levels import LevelProjection, Member
from lrmodel.general.composite.solvers.metrics import DiagonalMetric, metrics_for
from lrmodel.general.composite.solvers.paths import AlongPaths, along_paths
from lrmodel.language.operators import Lazy
from lrmodel.linalg.anderson import Anderson
from lrmodel.linalg.arrays import Array

_MEMORY = 12
_RELAXATION = 1.4
_MEASURE_EVERY = 4  # iterations, between which the state's size barely changes
_WEIGHT_OF_X = 0.3  # in the residual. The states v already show most of a change in x


class _Absorbed:
    """An entrywise term that reads each coordinate of a diagonal block at most once."""

    def __init__(self, term: Term, metric: DiagonalMetric) -> None:
        self.metric, self._offset, self._slopes = metric, term.offset, term.operator.data
        columns = term.operator.indices - metric.columns.start
        whole = np.array_equal(columns, np.arange(metric.columns.stop - metric.columns.start))
        self._columns = slice(None) if whole else columns

    @staticmethod
    def fits(term: Term, metric: DiagonalMetric) -> bool:
        if term.gram_diagonal is None or not term.function.entrywise:
            return False
        return np.count_nonzero(term.gram_diagonal[metric.columns]) == len(term.offset)

    def update(self) -> None:
        """Follow a change of the metric."""
        steps = self._slopes**2 / self.metric.diagonal[self._columns]
        self.steps = steps[0] if steps.min() == steps.max() else steps

    def move(self, x: Array, prox: Proximal, share: float) -> None:
        """Replace the coordinates by their proximal point for this share of the function."""
        own = x[self.metric.columns]
        self.v = self._slopes * own[self._columns] + self._offset
        self.z = prox(self.v, share * self.steps)
        own[self._columns] = (self.z - self._offset) / self._slopes


class Iteration:
    """The state of one run.

    Attributes
    ----------
    terms
        The form's, with those on differences taken along paths.
    split
        The places of the terms that have a copy. `z` and `y` hold their copies and multipliers, by place.
    rho
        The penalty of each term; only those of the split ones count.
    gains
        By about how much each term's operator multiplies the square of a vector that it sees.
    shares
        The factor, just below 1 at least, with which each function is taken.
    error
        The length of the last step, relative to the state.
    """

    def __init__(self, form: Composite, start: Iterate | None, rng: np.random.Generator) -> None:
        self.form = form
        self.terms = [term if term.columns[form.free].any() else along_paths(term) for term in form.terms]
        self._functions = [term.function for term in self.terms]
        self._proximals = [function.proximal() for function in self._functions]
        self._metrics = metrics_for(form, self.terms, rng)
        self._assign_roles()
        self._lay_out_state()
        self.shares = np.ones(len(self.terms))
        self.gains = np.array([_gain(term, rng) for term in self.terms])
        self.iterations, self.error = 0, math.inf
        self._start(start or Iterate(np.zeros_like(form.c)))

    def _assign_roles(self) -> None:
        terms = self.terms
        own = [k for k in range(len(terms)) if k not in self.form.level_of]
        functions = {k: terms[k].function for k in own}
        self._squares = {k: 2 * f.weights for k, f in functions.items() if isinstance(f, SumOfSquares)}
        self._absorbed: dict[int, _Absorbed] = {}
        losses_first = sorted(set(own) - set(self._squares), key=lambda k: (isinstance(functions[k], Box), k))
        for metric in self._metrics:
            if isinstance(metric, DiagonalMetric):
                fitting = [k for k in losses_first if _Absorbed.fits(terms[k], metric)]
                self._absorbed |= {k: _Absorbed(terms[k], metric) for k in fitting[:1]}
        self.split = [k for k in range(len(terms)) if k not in self._squares and k not in self._absorbed]

    def _lay_out_state(self) -> None:
        """It is each v, then x, and then the rows that x gives, which are carried along to save finding them again."""
        read = {k: self.terms[k] for k in (*self.split, *self._squares)}
        self._carried = [k for k, term in read.items() if term.span is None]
        sizes = [
            *(len(read[k].offset) for k in self.split),
            len(self.form.c),
            *(len(read[k].offset) for k in self._carried),
        ]
        ends = np.cumsum([0, *sizes]).tolist()
        spans = [slice(first, last) for first, last in itertools.pairwise(ends)]
        self._v = dict(zip(self.split, spans, strict=False))
        self._x = x = spans[len(self.split)]
        self._rows = dict(zip(self._carried, spans[len(self.split) + 1 :], strict=True))
        self._rows |= {k: slice(x.start + own.start, x.start + own.stop) for k in read if (own := read[k].span)}
        self._state, self._change, self._scales = np.zeros(ends[-1]), np.zeros(ends[-1]), np.zeros(self._x.stop)
        self._anderson = Anderson(self._x.stop, _MEMORY, carried=ends[-1], dtype=np.float32)

    def _start(self, start: Iterate) -> None:
        given, levels = start.multipliers, self.form.levels
        multipliers = given.levels if given else [1.0] * len(levels)
        self.levels = [LevelProjection(level.limit, mu) for level, mu in zip(levels, multipliers, strict=True)]
        self.x = start.x
        self._values = {k: self.terms[k](self.x) for k in self._rows}
        self.z = {k: self._values[k] for k in self.split}
        self.y = {k: np.zeros_like(self.z[k]) for k in self.split}
        for k in self.split:
            if given:
                function, y = self._functions[k], given.terms[k]
                self.y[k] = function.subgradient(y) if isinstance(function, AlongPaths) else y
        self.set_penalties(1 / self.gains if start.penalties is None else start.penalties)

    def set_penalties(self, rho: Array) -> None:
        """Change ρ, keeping x and y."""
        self.rho, weights = rho, np.zeros(len(rho))
        weights[self.split] = rho[self.split]
        for k, curvatures in self._squares.items():
            weights[k] = np.max(curvatures)
        blocks_read = np.bincount([k for metric in self._metrics for k in metric.places], minlength=len(rho))
        for metric in self._metrics:
            metric.update(weights * blocks_read)
            self._scales[self._x][metric.columns] = _WEIGHT_OF_X * np.sqrt(metric.diagonal)
        for absorbed in self._absorbed.values():
            absorbed.update()
        self._state[self._x] = self.x
        for k, span in self._rows.items():
            self._state[span] = self._values[k]
        for k, span in self._v.items():
            self._state[span] = self._values[k] + self.y[k] / rho[k]
            self._scales[span] = math.sqrt(rho[k])
        self.forget()

    def replace_function(self, k: int, function: Function) -> None:
        """Go on with another function in term k."""
        self._functions[k], self._proximals[k] = function, function.proximal()

    def forget(self) -> None:
        """Drop the steps that the acceleration remembers; needed whenever the problem changes."""
        self._anderson.reset()
        self._energy: float | None = None

    def step(self) -> None:
        """One iteration."""
        self._update_copies()
        self._update_x()
        state, change = self._state, self._change
        np.subtract(self.x, state[self._x], out=change[self._x])
        self._values = {k: self.terms[k](self.x) for k in self._rows}
        for k in self._carried:
            np.subtract(self._values[k], state[self._rows[k]], out=change[self._rows[k]])
        for k, span in self._v.items():
            np.subtract(self._values[k], self.z[k], out=change[span])
        residual = change[: self._x.stop] * self._scales
        if self.iterations % _MEASURE_EVERY == 0 or self._energy is None:
            z, y, rho = self.z, self.y, self.rho
            self._energy = sum(rho[k] * (z[k] @ z[k]) + y[k] @ y[k] / rho[k] for k in self.split) or None
        self.error = math.sqrt(residual @ residual / (self._energy or 1))
        change *= _RELAXATION
        self._state = self._anderson.next(state + change, change, residual)
        self.iterations += 1

    def _update_copies(self) -> None:
        v, rho = {k: self._state[span] for k, span in self._v.items()}, self.rho
        for level, project in zip(self.form.levels, self.levels, strict=True):
            members = [Member(self._functions[k], self._proximals[k], v[k], 1 / rho[k]) for k in level.members]
            self.z.update(zip(level.members, project(members), strict=True))
        for k in self.split:
            if k not in self.form.level_of:
                self.z[k] = self._proximals[k](v[k], self.shares[k] / rho[k])
            self.y[k] = v[k] - self.z[k]
            self.y[k] *= rho[k]

    def _update_x(self) -> None:
        """A step in the metric against the gradient of the augmented Lagrangian, and then the absorbed terms."""
        state, gradient = self._state, self.form.c.copy()
        for k in self.split:
            pull = state[self._rows[k]] - self.z[k]
            pull *= self.rho[k]
            pull += self.y[k]
            gradient += self.terms[k].adjoint(pull)
        for k, curvatures in self._squares.items():
            gradient += self.terms[k].adjoint(curvatures * state[self._rows[k]])
        self.x = state[self._x].copy()
        for metric in self._metrics:
            self.x[metric.columns] -= metric.solve(gradient[metric.columns])
        for k, absorbed in self._absorbed.items():
            absorbed.move(self.x, self._proximals[k], self.shares[k])

    def argument(self, k: int) -> Array:
        """The last argument of term k, which is in its domain."""
        return self._absorbed[k].z if k in self._absorbed else self.z[k] if k in self.z else self._values[k]

    def subgradient(self, k: int) -> Array:
        """The subgradient of term k there."""
        if absorbed := self._absorbed.get(k):
            return (absorbed.v - absorbed.z) / absorbed.steps
        return self.y[k] if k in self.y else self._squares[k] * self._values[k]

    def multipliers(self) -> Multipliers:
        """Those of the form's own terms and levels."""
        ys = []
        for k, function in enumerate(self._functions):
            y = self.subgradient(k)
            ys.append(function.multipliers(y) if isinstance(function, AlongPaths) else y)
        return Multipliers(ys, [level.multiplier for level in self.levels])

    def objective(self) -> float:
        """An estimate of the optimum."""
        form = self.form
        own = (k for k in range(len(self.terms)) if k not in form.level_of)
        return float(form.c @ self.x) + form.constant + sum(self.terms[k].function.value(self.argument(k)) for k in own)


def _gain(term: Term, rng: np.random.Generator) -> float:
    """The mean of the Gram matrix's eigenvalues that can be nonzero. The largest may be far from typical."""
    K = term.operator
    entries = term.linear(rng.standard_normal(K.shape[1])) if isinstance(K, Lazy) else K.data
    return float(entries @ entries) / min(len(term.offset), int(np.count_nonzero(term.columns))) or 1.0
