"""Estimate how large a program's variables are, from its coefficients and constants."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

from lrmodel.general.form.blocks import Ball, Block, Free, Penalty, Zero
from lrmodel.general.form.cones import Nonnegative
from lrmodel.general.form.design import Design
from lrmodel.general.form.program import Program
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.limits import ENTRIES_PER_STEP, spend

# The say that a constant has in the variables' size when x = 0 meets its constraint. It may be a loose limit.
_LOOSE = 1e-3
_TIE = 1e-5
_FALLBACK = 1e-6
_FEW_GROUPS = 100_000  # up to here, counting is faster than sorting
_FAR_ABOVE = 4  # as a power of two: a loose limit this far above the size fitted loses its say


class _Balances(NamedTuple):
    """Wishes that Σ factors·logs[unknowns] + log₂ size = 0, one in each row, with the weights `says` in the fit."""

    unknowns: Array
    factors: Array
    sizes: Array
    says: Array

    @classmethod
    def of_variables(cls, variables: Array, factor: float, sizes: Array, say: float) -> "_Balances":
        """Wishes about one variable each."""
        factors = np.tile([factor, 0, 0], (len(sizes), 1))
        return cls(np.repeat(variables[:, None], 3, axis=1), factors, sizes, np.full(len(sizes), say))


def typical(values: Array) -> float:
    """The root mean square of the entries that are not zero, found without overflow; 0 if there are none."""
    if not (count := np.count_nonzero(values)):
        return 0.0
    largest = float(np.abs(values).max())
    scaled = values / largest
    return largest * math.sqrt(np.vdot(scaled, scaled) / count)


def _typical_by_group(values: Array, groups: Array) -> tuple[Array, Array]:
    """The groups that have values other than 0, and the `typical` one of each."""
    spend(len(values) / ENTRIES_PER_STEP)
    values, groups = np.abs(values[values != 0]), groups[values != 0]
    if (last := groups.max(initial=0)) <= _FEW_GROUPS:
        labels = np.arange(last + 1)
    else:
        labels, groups = np.unique(groups, return_inverse=True)
    largest = np.zeros(len(labels))
    np.maximum.at(largest, groups, values)
    squares, counts = (np.bincount(groups, each, len(labels)) for each in ((values / largest[groups]) ** 2, None))
    present = counts > 0
    return labels[present], largest[present] * np.sqrt(squares[present] / counts[present])


def fit_sizes(form: Program, fallback: Array | None = None) -> tuple[Array, list[Array]]:
    """A size for each variable, and each block's scalings, such that in each row the terms are about equal.

    This is a least-squares fit of the logarithms, in which a constant is a term too. The unknowns are one for each
    variable, and then each block's own. `fallback` has a size for each entry of x, which counts if nothing else does.
    """
    owner = form.owners
    count = int(owner.max(initial=-1)) + 1
    scalings = [block.scalings() for _, block in form.parts]
    firsts = list(itertools.accumulate((each.shape[1] for each in scalings), initial=count))
    balances = [*_of_blocks(form, scalings, firsts), *_of_objective(form)]
    if fallback is not None:
        sizes = np.exp2(np.bincount(owner, np.log2(fallback)) / np.bincount(owner))
        balances.append(_Balances.of_variables(np.arange(count), -1.0, sizes, _FALLBACK))
    logs = np.round(_fit(balances, count, firsts[-1]))
    return np.exp2(logs[:count]), [logs[first:last] for first, last in itertools.pairwise(firsts)]


def _of_blocks(form: Program, scalings: list[Array], firsts: list[int]) -> Iterator[_Balances]:
    """Each term should be as large as its row's unit.

    A block's rows of one kind share a unit, made of the block's one or two unknowns. Each wish has three places: for
    a variable, and for those two.
    """
    units: list[tuple[float, ...]] = []  # for each kind of row, the wish of its constant
    ties, row_kinds = [], np.zeros(len(form.b), int)
    for (rows, block), pattern, first in zip(form.parts, scalings, firsts, strict=False):
        spend(10)
        b, last = form.b[rows], first + pattern.shape[1] - 1
        kinds: dict[tuple[float, ...], int] = {}
        kind_of = [kinds.setdefault(tuple(scaling), len(units) + len(kinds)) for scaling in pattern.tolist()]
        row_kinds[rows].reshape(-1, len(kind_of))[:] = kind_of
        if len(kinds) > 1:  # where nothing else speaks, a block's rows share one unit
            b = b * (block.sizes(np.ones(len(b))) > 0)
            ties.append((0, first, last, 0, 1, -1, 1, _TIE))
        for scaling, kind in kinds.items():
            constant = _constant(block, b[row_kinds[rows] == kind] if len(kinds) > 1 else b)
            units.append((0, first, last, 0, -scaling[0], -sum(scaling[1:]), *constant))
    table = np.array([*units, *ties]).reshape(-1, 8)
    unknowns, factors, sizes, says = table[:, :3].astype(int), table[:, 3:6], table[:, 6], table[:, 7]
    yield _Balances(*(each[sizes > 0] for each in (unknowns, factors, sizes, says)))

    count = firsts[0]
    entry_pairs = np.repeat(row_kinds * count, form.counts) + form.owners[form.A.indices]
    pairs, sizes = _typical_by_group(form.A.data, entry_pairs)
    unknowns, factors = unknowns[pairs // count], factors[pairs // count]
    unknowns[:, 0], factors[:, 0] = pairs % count, 1
    yield _Balances(unknowns, factors, sizes, np.ones(len(pairs)))


def _constant(block: Block, b: Array) -> tuple[float, float]:
    """The size of a block's constants, and their say in the size of its variables."""
    forcing = np.minimum(b, 0) if isinstance(block, Nonnegative) else b
    if isinstance(block, Zero | Free | Penalty | Nonnegative | Ball) and forcing.any():
        return typical(forcing), 1.0
    if isinstance(block, Ball):
        return block.radius / np.sqrt(len(b)), _LOOSE
    return typical(b), _LOOSE if isinstance(block, Nonnegative) else 0.1


def _of_objective(form: Program) -> Iterator[_Balances]:
    """A variable with a slope c and a curvature q should be near c/q, where the objective would put it."""
    if not (form.c.any() and form.q.any()):
        return
    curvature, owner = form.curvature(form.q), form.owners
    if len(variables := np.unique(owner[(curvature > 0) & (form.c != 0)])):
        sizes = [typical(curvature[owner == k]) / typical(form.c[owner == k]) for k in variables]
        yield _Balances.of_variables(variables, 1.0, np.array(sizes), 0.1)


def _fit(balances: list[_Balances], variables: int, count: int) -> Array:
    """The logarithms that meet the balances best. A slight ridge settles those that they leave free."""
    unknowns, factors, sizes, says = (np.concatenate(each) for each in zip(*balances, strict=True))
    design = Design(unknowns, factors, count)
    ridge = np.where(np.arange(count) < variables, 1e-10, 1e-13)
    loose, wanted = says == _LOOSE, -np.log2(sizes)
    while True:
        normal, pull = design.normal_equations(says, wanted)
        if sp.issparse(normal):
            logs = np.atleast_1d(spsolve((normal + sp.diags_array(ridge)).tocsc(), pull))
        else:
            logs = np.linalg.solve(normal + np.diag(ridge), pull)
        slack = loose & (design @ logs - wanted > _FAR_ABOVE)
        if not slack.any():
            return logs
        says, loose = np.where(slack, _FALLBACK * says, says), loose & ~slack
