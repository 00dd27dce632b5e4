"""Choose a program's frame: first from its data, and then from where a solver has got to."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from lrmodel.core.rounding import ROUNDING
from lrmodel.general.form import shapes
from lrmodel.general.form.blocks import Ball, Free, Zero
from lrmodel.general.form.cones import Nonnegative, Semidefinite
from lrmodel.general.form.frames import Frame
from lrmodel.general.form.program import Program, with_entries
from lrmodel.general.form.rank import Rank
from lrmodel.general.form.sizes import fit_sizes, typical
from lrmodel.linalg.arrays import Array

_OFFSET = 2.0**8  # constants are an offset if a shift shrinks them by this factor
_LOOSE = 2.0**6  # a row with more slack than this, in its units, is scaled down
_VANISHED = 1e-3  # of its unit: an entry that may be 0, for all that a solver can tell
_UNKNOWN = 1e-6  # of an offset: the size of a variable about which the data say nothing else
_FIT_ERROR = 1e-13  # of a refined least-squares fit
_SHIFTS = 3
_ROUNDS = 30
_LENGTHS = [0.5**k for k in range(20)]


def first_frame(program: Program, exact: bool = False) -> Frame:
    """The frame that the data suggest. It moves with any offset or unit of the variables that is large.

    If `exact`, every factor is a power of two.
    """
    origin = np.zeros_like(program.c)
    frame = _sized(program, origin, program.b, shapes.has_uneven_coefficients(program))
    for attempt in range(_SHIFTS):  # each least-squares fit is weighted by the frame that the last one led to
        x, shifts = _least_squares(frame)
        centre = frame.in_source(x)
        z = _above_noise(frame, centre, _FIT_ERROR)
        if not (shifts or (attempt == 0 and shapes.has_uneven_diagonal(program, z))):
            break
        bounds = program.rows_of(Nonnegative) & (program.counts <= 1)
        z[bounds & (z < 0)] = 0  # the fit may not have converged on them
        frame = _sized(program, centre, z, True, _spreads(frame, centre))
    return _for_curvature(frame, exact)


def frame_at(frame: Frame, x: Array, error: float, exact: bool = False) -> Frame:
    """The frame about the source's point x, which a solver has found in `frame` with this relative error."""
    program, noise = frame.source, min(100 * error, 1e-3)
    z = _above_noise(frame, x, noise)
    # What a solver misses a linear row by is its own error, and says nothing about the problem's size.
    z[program.rows_of(Zero) | (program.rows_of(Nonnegative) & (z < 0))] = 0
    for rows, block in program.parts:
        z[rows] = block.completed(z[rows])
    frame = _sized(program, x, z, True, max(noise, ROUNDING) * frame.columns, at_solution=True)
    return _for_curvature(frame, exact)


def _affordable(program: Program, x: Array, columns: Array) -> Array:
    """The units, cut where an entry has vanished at the solution x and one unit of it would swamp the objective.

    A prohibitive cost must not set the objective's unit, or all the other costs are lost in the solver's error.
    """
    vanished = np.abs(x) <= _VANISHED * columns
    costs, x = np.abs(program.c), np.where(vanished, 0, x)
    if not (linear := float(costs @ np.abs(x))):
        return columns
    size = linear + abs(program.objective(x) - program.constant - program.c @ x)
    prohibitive = vanished & (costs * columns > _LOOSE * size)
    return np.where(prohibitive, _rounded(size / np.where(prohibitive, costs, 1)), columns)


def frame_of_least_violation(frame: Frame) -> Frame:
    """A frame for the constraints alone, in which what they must miss by is near 1."""
    program = frame.source.constraints_only.relaxed
    bare = Frame(program, frame.centre, frame.columns, frame.rows)
    form = bare.scaled
    linear = form.rows_of(Nonnegative, Zero)
    centre = bare.in_source(_one_sided(form, linear, form.rows_of(Nonnegative), _ROUNDS)[0])
    return _sized(program, centre, _above_noise(bare, centre, _FIT_ERROR), True, frame.columns)


def _above_noise(frame: Frame, x: Array, error: float) -> Array:
    """The source's rows at x, with 0 for those that are no more than rounding, or than this error in the frame."""
    program = frame.source
    z, varies = program.A @ x + program.b, program.counts > 0
    return np.where(np.abs(z) > error * frame.rows * varies + ROUNDING * program.terms(x), z, 0)


def _least_squares(frame: Frame) -> tuple[Array, bool]:
    """The x that makes the rows least, and whether that takes an offset out of some variable's rows.

    Bounds and balls have no say where they hold, since they may be as loose as the user likes.
    """
    form, b = frame.scaled, _above_noise(frame, frame.centre, 0.0) / frame.rows
    counted = ~form.rows_of(Free) | (form.q != 0)
    for rows, block in form.parts:
        if isinstance(block, Ball):
            counted[rows] = block.norm(b[rows]) > block.radius
    bounds = form.rows_of(Nonnegative) & (form.counts <= 1)
    if not b[counted & ~(bounds & (b > 0))].any():
        return np.zeros_like(form.c), False
    x, counted = _one_sided(form, counted, bounds, _SHIFTS)
    before, after = (np.bincount(form.owners, form.curvature(counted * z**2)) for z in (b, form.A @ x + form.b))
    return x, bool((before > _OFFSET**2 * after).any())


def _one_sided(form: Program, counted: Array, signed: Array, rounds: int) -> tuple[Array, Array]:
    """Least squares on the `counted` rows, of which the `signed` count only where they are negative.

    Returns x, and the rows that counted in the end.
    """
    x, active = np.zeros_like(form.c), np.zeros_like(counted)

    def violation(x: Array) -> float:
        z = (form.A @ x + form.b)[counted]
        return float(np.sum(np.where(signed[counted], np.minimum(z, 0), z) ** 2))

    whole = True
    for _ in range(rounds):  # Newton's method on a piecewise quadratic
        last, active = active, counted & ~(signed & (form.A @ x + form.b > 0))
        if whole and np.array_equal(active, last):
            break
        step, level = _refined(form, active.astype(float), x) - x, violation(x)
        length = next((length for length in _LENGTHS if violation(x + length * step) <= level), 0.0)
        x, whole = x + length * step, length in (0, 1)
    return x, active


def _refined(form: Program, weights: Array, x: Array) -> Array:
    """The least change to x that minimises Σ weights·z², by iterative refinement."""
    solve, last = form.equations.factorise(weights), np.inf
    varies = weights * (form.counts > 0)
    for _ in range(_ROUNDS):
        z = form.A @ x + form.b
        residual = float(varies @ z**2)
        if not residual < 0.5 * last:
            break
        x, last = x - solve(form.At @ (weights * z)), residual
    return x


def _spreads(frame: Frame, centre: Array) -> Array:
    """Sizes for the variables where no residual gives one, as at an exact fit. An offset does not add to them."""
    owners, x = frame.source.owners, centre / frame.columns
    deviations = x - (np.bincount(owners, x) / np.bincount(owners))[owners]
    spreads = np.sqrt(np.bincount(owners, deviations**2) / np.bincount(owners))[owners]
    return frame.columns * np.where(spreads > ROUNDING, np.minimum(spreads, 1), _UNKNOWN)


def _sized(
    program: Program, centre: Array, z: Array, uneven: bool, fallback: Array | None = None, at_solution: bool = False
) -> Frame:
    """The frame about `centre`, where the rows are z. If `uneven`, entries of one variable may get their own units."""
    seen = replace(program, b=z)
    columns, shape = shapes.fit(seen) if uneven else (np.ones(len(centre)), np.ones(len(z)))
    even = replace(seen, A=seen.rescaled(columns, shape), b=z / shape, c=seen.c * columns) if uneven else seen
    even = replace(even, q=seen.q * shape**2)
    sizes, scalings = fit_sizes(even, None if fallback is None else fallback / columns)
    columns = columns * sizes[program.owners]
    if at_solution:
        columns = _affordable(program, centre, columns)
    lengths, rows = _lengths(program.rescaled(columns, np.ones(len(z)))), np.ones(len(z))
    for (part, block), logs in zip(program.parts, scalings, strict=True):
        own = np.where(lengths[part] > 0, lengths[part], np.abs(z[part]))
        if isinstance(block, Nonnegative):
            own = np.maximum(own, z[part] / _LOOSE)
        if block.rowwise or (uneven and isinstance(block, Free)):
            rows[part] = _rounded(own)
            continue
        pattern = shape[part] * (np.resize(np.exp2(block.scalings() @ logs), len(own)) if len(logs) > 1 else 1.0)
        if isinstance(block, Semidefinite | Rank):
            pattern = pattern * shapes.nearest(block, lengths[part] / pattern, whole=True)
        rows[part] = pattern * _rounded(np.array(typical(own / pattern)))
    return Frame(program, centre, columns, rows)


def _for_curvature(frame: Frame, exact: bool) -> Frame:
    """The frame in which the rank limits can borrow the most curvature.

    Rescaling its rows and columns keeps a matrix's rank. So try each as it is, as the user wrote it, and, unless the
    factors must be `exact`, scaled to match the objective.
    """
    program = frame.source
    if not (any(program.ranks()) and program.q.any()):
        return frame
    form, written, matched = frame.scaled, frame.rows.copy(), frame.rows.copy()
    curvature = form.curvature(form.q)
    for _, part, block in program.ranks():
        A = form.A[part]
        written[part] = _rounded(np.array(typical(written[part])))
        if A.nnz and curvature[A.indices].all() and not exact:
            lengths = np.sqrt(A.power(2) @ (1 / np.where(curvature > 0, curvature, 1)))
            matched[part] *= shapes.nearest(block, lengths, whole=False)
    others = [replace(frame, rows=rows) for rows in (written, matched) if not np.array_equal(rows, frame.rows)]
    return max([frame, *others], key=Frame.lent) if others else frame


def _lengths(A: sp.csr_array) -> Array:
    """Each row's Euclidean length, found without overflow."""
    counts = np.diff(A.indptr)
    largest = np.zeros(len(counts))
    largest[counts > 0] = np.maximum.reduceat(np.abs(A.data), A.indptr[:-1][counts > 0])
    scaled = with_entries(A, (A.data / np.repeat(largest, counts)) ** 2)
    return largest * np.sqrt(scaled @ np.ones(A.shape[1]))


def _rounded(values: Array) -> Array:
    return np.where(values > 0, np.ldexp(0.5, np.frexp(values * np.sqrt(2))[1]), 1.0)
