"""Units for single entries of a variable and single rows of a block, where they differ by orders of magnitude.

Each coefficient, times its column's unit, should be as large as its row's unit. That is a least-squares fit of the
logarithms (Curtis and Reid), whose answer moves exactly with any rescaling of the columns or rows.
"""

import itertools
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import cg

from lrmodel.general.form.blocks import Block, Free
from lrmodel.general.form.cones import Cone, Nonnegative
from lrmodel.general.form.design import Design
from lrmodel.general.form.program import Program, with_entries
from lrmodel.general.form.rank import Rank
from lrmodel.linalg import dense_blocks
from lrmodel.linalg.arrays import Array, dense
from lrmodel.linalg.layouts import Eigen

_UNEVEN = 6  # the spread of units, as a power of two, that the solvers cope with by themselves
# The say of the costs and of the constants, beside that of a coefficient. They settle what those leave free.
_COST, _CONSTANT, _SLACK = 1e-2, 1e-3, 1e-5
_ROUNDS = 3
_DENSE_ORDER, _RIDGE = 400, 1e-10
_MOST_STEPS = 500


def has_uneven_coefficients(program: Program) -> bool:
    """Whether some variable's entries, or some cone's rows, are read on very different scales."""
    A, owners = _weighted(program), program.owners
    counts, read = np.diff(A.indptr), _relative(np.abs(program.c), owners)
    for rows, block in program.parts:
        entries = slice(A.indptr[rows.start], A.indptr[rows.stop])
        columns, sizes = A.indices[entries], A.data[entries]
        if block.rowwise:  # a bound on one entry says nothing about its unit
            sizes = sizes * np.repeat(counts[rows] > 1, counts[rows])
        elif isinstance(block, Cone | Rank):
            largest = _largest(sizes, np.repeat(np.arange(len(counts[rows])), counts[rows]), len(counts[rows]))
            kinds = np.resize(np.arange(len(block.scalings())), len(largest))
            if _is_uneven(_relative(largest, kinds)):
                return True
            sizes = sizes * np.repeat(counts[rows] > 1, counts[rows])
        read = np.maximum(read, _relative(_largest(sizes, columns, len(owners)), owners))
    return _is_uneven(read)


def has_uneven_diagonal(program: Program, z: Array) -> bool:
    """Whether a semidefinite matrix among the rows z has diagonal entries of very different sizes."""
    blocks = ((rows, block) for rows, block in program.parts if isinstance(getattr(block, "layout", None), Eigen))
    diagonals = (block.sizes(z[rows]) for rows, block in blocks)
    return any(_is_uneven(np.sqrt(diagonal / diagonal.max())) for diagonal in diagonals if diagonal.any())


def fit(program: Program) -> tuple[Array, Array]:
    """A unit for each column relative to its variable's, and for each row relative to its block's."""
    count = len(program.c)
    freedoms = [block.freedoms(rows.stop - rows.start) for rows, block in program.parts]
    logs = _fit_logarithms(program, _joined(freedoms, count))

    columns = _large_deviations(logs[:count], program.owners)
    shape, first = np.ones(len(program.b)), count
    for (rows, block), freedom in zip(program.parts, freedoms, strict=True):
        own, first = logs[first : first + freedom.width], first + freedom.width
        kinds = np.resize(np.arange(block.scalings().shape[1]), len(own))
        shape[rows] = np.exp2(freedom @ _large_deviations(own, kinds))
        if isinstance(block, Free) and program.q[rows].all():
            shape[rows] = np.exp2(_large_deviations(-0.5 * np.log2(program.q[rows]), np.zeros(len(shape[rows]), int)))
    return np.exp2(columns), shape


def nearest(block: Block, lengths: Array, whole: bool) -> Array:
    """The row units that the block allows and that best follow these lengths, with a geometric mean near 1.

    They are all 1 unless that takes at least half of the spread out of the lengths. If `whole`, they are powers of two.
    """
    known = np.flatnonzero(lengths)
    wanted = np.log2(lengths[known])
    if not len(known) or np.ptp(wanted) < (_UNEVEN / 2 if whole else 1e-9):
        return np.ones(len(lengths))
    F = block.freedoms(len(lengths))
    logs = _solve(F.rows(known), np.ones(len(known)), wanted - np.round(wanted.mean()), 1e-14)
    logs = F @ (np.round(logs) if whole else logs)
    return np.exp2(logs) if np.ptp(wanted - logs[known]) < 0.5 * np.ptp(wanted) else np.ones(len(lengths))


def _joined(freedoms: list[Design], first: int) -> Design:
    """The freedoms of all rows, with each block's own unknowns one after another from `first`."""
    *firsts, count = itertools.accumulate((each.width for each in freedoms), initial=first)
    unknowns = [np.zeros((0, 2), int), *(each.unknowns + first for each, first in zip(freedoms, firsts, strict=True))]
    factors = [np.zeros((0, 2)), *(each.factors for each in freedoms)]
    return Design(np.concatenate(unknowns), np.concatenate(factors), count)


def _design(F: Design, entry_rows: Array, entry_columns: Array, costs: Array, constants: Array) -> Design:
    """A row's unit over a column's for each coefficient, the objective's over a column's for each cost, and a row's."""
    ends = np.cumsum([len(entry_rows), len(costs), len(constants)])
    unknowns, factors = np.zeros((ends[2], 3), int), np.zeros((ends[2], 3))
    unknowns[: ends[1], 0], factors[: ends[1], 0] = np.concatenate([entry_columns, costs]), -1
    unknowns[: ends[0], 1:], factors[: ends[0], 1:] = F.unknowns[entry_rows], F.factors[entry_rows]
    unknowns[ends[0] : ends[1], 1], factors[ends[0] : ends[1], 1] = F.width, 1
    unknowns[ends[1] :, 1:], factors[ends[1] :, 1:] = F.unknowns[constants], F.factors[constants]
    return Design(unknowns, factors, F.width + 1)


def _fit_logarithms(program: Program, F: Design) -> Array:
    """The logarithms of the columns' units, followed by those of the blocks' freedoms F, and of the objective's."""
    count, heights = len(program.c), [rows.stop - rows.start for rows, _ in program.parts]
    A, entry_rows = _weighted(program), np.repeat(np.arange(len(program.b)), program.counts)
    costs, constants = np.flatnonzero(program.c), _constants(program)
    rows = np.flatnonzero(constants)
    design = _design(F, entry_rows, A.indices, costs, rows)
    wanted = np.log2(np.concatenate([A.data, np.abs(program.c[costs]), constants[rows]]))
    says = np.where(program.counts == 0, 1.0, _CONSTANT)
    free = np.zeros(len(constants), bool)
    for part, block in program.parts:
        free[part] = block.rowwise or isinstance(block, Cone | Rank)
        if isinstance(block, Nonnegative):
            says[part] = np.where(program.b[part] > 0, _SLACK, says[part])
        elif not free[part].all():  # the entries under one norm share a unit, whatever their sizes
            says[part] = _SLACK
    entry_blocks = np.repeat(np.arange(len(heights)), heights)[entry_rows]
    pairs = np.unique(entry_blocks * count + A.indices, return_inverse=True)[1]

    logs, shares = np.zeros(design.width), np.zeros(len(A.data))
    for _ in range(_ROUNDS):
        # A coefficient that is negligible beside others in its column and block, like a kernel's tail, has no say.
        last, shares = shares, _relative(A.data * np.exp2(-(F @ logs))[entry_rows], pairs)
        shares = np.where(free[entry_rows], _relative(shares, entry_rows), shares)
        if last.any() and (np.abs(shares - last) <= last + 1e-2).all():
            break
        logs = _solve(design, np.concatenate([shares, np.full(len(costs), _COST), says[rows]]), wanted, 1e-9)
    return logs


def _constants(program: Program) -> Array:
    """The size that each row's constant asks for, in the scale of `_weighted`; 0 where it asks for none."""
    sizes = [block.sizes(program.b[rows]) for rows, block in program.parts]
    return np.concatenate([np.zeros(0), *sizes]) * _roots(program)


def _roots(program: Program) -> Array:
    return np.sqrt(np.where(program.q > 0, program.q, 1))


def _weighted(program: Program) -> Any:
    """The sizes of the coefficients. Those of a square count with the root of its weight."""
    return with_entries(program.A, np.abs(program.A.data) * np.repeat(_roots(program), program.counts))


def _solve(design: Design, says: Array, wanted: Array, accuracy: float) -> Array:
    """The least-squares solution, which is about 0 in the directions that nothing determines."""
    normal, pull = design.normal_equations(says, wanted)
    diagonal = np.where(normal.diagonal() > 0, normal.diagonal(), 1)
    if len(pull) <= _DENSE_ORDER:
        solve = dense_blocks.solver(dense(normal) + np.diag(_RIDGE * diagonal))
        logs = solve(pull)
        return logs + solve(pull - normal @ logs)
    return cg(normal, pull, rtol=accuracy, atol=accuracy, maxiter=_MOST_STEPS, M=sp.diags_array(1 / diagonal))[0]


def _largest(values: Array, groups: Array, count: int) -> Array:
    largest = np.zeros(count)
    np.maximum.at(largest, groups, values)
    return largest


def _relative(values: Array, groups: Array) -> Array:
    """Each value over the largest of its group."""
    largest = _largest(values, groups, groups.max(initial=0) + 1)
    return values / np.where(largest > 0, largest, 1)[groups]


def _is_uneven(relative: Array) -> bool:
    return bool(relative[relative > 0].min(initial=1) < 2.0**-_UNEVEN)


def _large_deviations(logs: Array, groups: Array) -> Array:
    """Whole deviations from each group's mean, or 0 throughout a group that is even enough without them."""
    deviations = logs - (np.bincount(groups, logs) / np.maximum(np.bincount(groups), 1))[groups]
    count = groups.max(initial=0) + 1
    spread = _largest(deviations, groups, count) + _largest(-deviations, groups, count)
    return np.where(spread[groups] > _UNEVEN, np.round(deviations), 0)
