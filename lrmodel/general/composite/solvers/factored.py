"""Descent on thin factors, for one nuclear norm beside smooth terms. A step visits only the entries that they read."""

import math
from dataclasses import replace

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.general.composite.form import Composite, Iterate, Multipliers, Term, Unknown
from lrmodel.general.composite.functions.norms import NormPenalty
from lrmodel.general.composite.solvers import splitting
from lrmodel.language.operators import Lazy, columns_of
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern

_MARGIN_SHARE = 0.5  # of `tol`: what a margin in the penalty may cost
_NEAR = 1e-2  # the error from which the optimum is known well enough to set it
_PATIENCE = 8  # rounds in which the error must halve, or the rank change
_LEAST_ENTRIES = 40_000  # of the matrix. Below, the splitting ends before the compiled kernels have been loaded


def _matrix(form: Composite) -> Unknown | None:
    """The variable whose nuclear norm is the only term that is not smooth, if there is one."""
    rough = [k for k, term in enumerate(form.terms) if not term.function.smooth]
    unknown = next((unknown for unknown in form.unknowns if [unknown.owner] == rough), None)
    if unknown is None or form.levels:
        return None
    term, size = form.terms[rough[0]], unknown.columns.stop - unknown.columns.start
    if not (isinstance(term.function, NormPenalty) and term.function.norm.nuclear) or term.offset.any():
        return None
    whole = np.array_equal(term.operator.indices, np.arange(unknown.columns.start, unknown.columns.stop))
    plain = term.function.norm.layout.shape == unknown.shape and size == len(term.offset) == math.prod(unknown.shape)
    return unknown if whole and plain and (term.operator.data == 1).all() else None


class _SmoothPart:
    """The other terms, as a `SmoothLoss` of the matrix's entries that they read and of the other variables."""

    safe_step = 0.0

    def __init__(self, form: Composite, matrix: Unknown, rng: np.random.Generator) -> None:
        self.places = [k for k in range(len(form.terms)) if k != matrix.owner]
        read = np.logical_or.reduce([form.c != 0, *(form.terms[k].columns for k in self.places)])
        cells = np.flatnonzero(read[matrix.columns])
        rows, columns = (index.astype(np.int32) for index in np.divmod(cells, matrix.shape[1]))
        self.pattern = Pattern((matrix.shape[0], matrix.shape[1]), rows, columns)
        self.others = np.delete(np.arange(len(form.c)), matrix.columns)
        self._first = matrix.columns.start
        kept = np.insert(self.others, self._first, self._first + cells)
        self._c, self._constant = form.c[kept], form.constant
        self._terms = [replace(form.terms[k], operator=columns_of(form.terms[k].operator, kept)) for k in self.places]
        self._squares = [_squares(term, rng) for term in self._terms]

    def __call__(self, x: Array, c: Array) -> tuple[float, Array, Array]:
        v = np.concatenate([c[: self._first], x, c[self._first :]]) if len(c) else x
        value, pull = self._constant + float(self._c @ v), -self._c
        self.gradients, self._curvatures = [], []
        for term in self._terms:
            z = term(v)
            gradient, curvature = term.function.derivatives(z)
            value += term.function.value(z)
            pull -= term.adjoint(gradient)
            self.gradients.append(gradient)
            self._curvatures.append(curvature)
        return value, *self._apart(pull)

    def curvatures(self) -> tuple[Array, Array]:
        total = np.zeros_like(self._c)
        for squares, curvature, term in zip(self._squares, self._curvatures, self._terms, strict=True):
            each = np.broadcast_to(curvature, term.offset.shape)
            total += squares * each.mean() if isinstance(squares, float) else each @ squares
        own, further = self._apart(total)
        return own, np.maximum(further, 1e-3 * (own.mean() or 1))

    def _apart(self, v: Array) -> tuple[Array, Array]:
        span = slice(self._first, self._first + len(self.pattern))
        return v[span], np.concatenate([v[: span.start], v[span.stop :]])


def _squares(term: Term, rng: np.random.Generator) -> object:
    """The squares of an operator's entries; for a lazy one, their sum in a typical column."""
    if not isinstance(term.operator, Lazy):
        return term.operator.power(2)
    return float(np.sum(term.linear(rng.standard_normal(term.operator.shape[1])) ** 2) / term.operator.shape[1])


class _Descent:
    """The descent on a composite form.

    Attributes
    ----------
    error
        By about how much the gradient passes the penalty, relative to that.
    """

    def __init__(self, form: Composite, request: Request) -> None:
        from lrmodel.linalg.nuclear_descent import SETTLED, NuclearDescent  # it imports numba

        matrix = _matrix(form)
        assert matrix is not None and matrix.owner is not None
        norm = form.terms[matrix.owner].function
        assert isinstance(norm, NormPenalty)
        self._form, self._request, self._matrix, self._place, self._penalty = (
            form,
            request,
            matrix,
            matrix.owner,
            norm.weight,
        )
        self._loss = loss = _SmoothPart(form, matrix, request.rng)
        x = np.zeros_like(form.c) if request.start is None else request.start.x
        X = LowRank.of(x[matrix.columns].reshape(matrix.shape)) if x.any() else LowRank.zero(loss.pattern.shape, float)
        self._run = NuclearDescent(loss.pattern, loss, norm.weight, X, x[loss.others], request.rng)
        self._enough = (SETTLED * request.tol) ** 2
        self._gradients: list[Array] = []
        self.rounds, self.error, self.rank_grew = 0, math.inf, False

    @np.errstate(all="ignore")
    def round(self) -> None:
        """L-BFGS, and then a proximal step, whose length gives the error."""
        run, loss = self._run, self._loss
        run.refine(self._enough, lambda: self._request.seconds_left <= 0)
        before = LowRank.of_product(run.X.U * run.X.s, run.X.V) if run.X.rank else run.X
        run.proximal_step(self._remember_gradients)
        norm = self._penalty * float(run.X.s.sum())
        value = loss(run.X.on(loss.pattern), run.c)[0] + norm
        self.error = run.X.distance(before) / (run.step * self._penalty) if math.isfinite(value) else math.nan
        self.rounds, self.rank_grew, self._enough = self.rounds + 1, run.X.rank > before.rank, self._enough / 4
        # Multipliers that cannot be scaled down need a margin in the penalty.
        if self.error < _NEAR and not self._form.scalable and run.penalty == self._penalty:
            cost = _MARGIN_SHARE * self._request.tolerance.relative(value) * abs(value)
            run.penalty *= 1 - cost / max(norm, cost / _NEAR, np.finfo(float).tiny)

    def _remember_gradients(self) -> None:
        self._gradients = self._loss.gradients

    def point(self) -> Iterate:
        """The iterate, in the form's coordinates."""
        return Iterate(np.insert(self._run.c, self._matrix.columns.start, self._run.X.dense().ravel()))

    def candidate(self, steps: int) -> Candidate:
        """The nuclear norm's own multiplier is whatever makes the Lagrangian's gradient 0, as the certificate finds."""
        ys = list(self._gradients)
        ys.insert(self._place, np.zeros(math.prod(self._matrix.shape)))
        return Candidate(self.point(), Multipliers(ys, []), steps=steps)


def _descend(form: Composite, request: Request) -> Candidates:
    """A candidate is costly to judge, so one is offered only when it may close the gap or be the last."""
    descent, start = _Descent(form, request), request.start
    target, least_error, idle, reported = request.tol, math.inf, 0, 0
    while idle < _PATIENCE:
        try:
            descent.round()
        except KeyboardInterrupt:
            if descent.rounds:
                yield descent.candidate(descent.rounds - reported)
            raise
        if not math.isfinite(descent.error):
            break
        idle = 0 if descent.error < 0.5 * least_error or descent.rank_grew else idle + 1
        least_error = min(least_error, descent.error)
        last = descent.rounds >= request.max_iterations or request.seconds_left <= 0 or idle == _PATIENCE
        if descent.error <= target or last:
            candidate = descent.candidate(descent.rounds - reported)
            start, target, reported = candidate.point, 0.2 * descent.error, descent.rounds
            yield candidate
    rest = replace(request, start=start, max_iterations=request.max_iterations - reported)
    return (yield from splitting.SOLVER.run(form, rest))


def _is_faster(form: Composite) -> bool:
    """The splitting pays for every entry in each iteration, but is not slowed by ill-conditioned products."""
    matrix = _matrix(form)
    explicit = not any(isinstance(term.operator, Lazy) for term in form.terms)
    return matrix is not None and explicit and math.prod(matrix.shape) >= _LEAST_ENTRIES


PREFERRED = Solver("factored", _descend, _is_faster, splitting.SOLVER.max_iterations)
OTHERWISE = replace(PREFERRED, serves=lambda form: _matrix(form) is not None and not _is_faster(form))
