"""Estimate how large a program's variables are, from its coefficients and constants."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

from lrmodel.general.form.blocks import Ball, Block, Free, Penalty, Zero
from lrmodel.general.form.cones import Nonnegative
from lrmodel.general.form.program import Part, Program
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.limits import ENTRIES_PER_STEP, spend

# The say that a constant has in the variables' size when x = 0 meets its constraint. It may be a loose limit.
_LOOSE = 1e-3
_FALLBACK = 1e-6
_FAR_ABOVE = 4  # as a power of two: a loose limit this far above the size fitted loses its say


class _Balance(NamedTuple):
    """The wish that Σ factors[k]·logs[k] + log₂ size = 0, which has the weight `say` in the fit."""

    factors: dict[int, float]
    size: float
    say: float


def typical(values: Array) -> float:
    """The root mean square of the entries that are not zero, found without overflow; 0 if there are none."""
    largest = np.abs(values).max(initial=0)
    return float(largest * np.linalg.norm(values / largest) / np.sqrt(np.count_nonzero(values))) if largest else 0.0


def fit_sizes(form: Program, fallback: Array | None = None) -> tuple[Array, list[Array]]:
    """A size for each variable, and each block's scalings, such that in each row the terms are about equal.

    This is a least-squares fit of the logarithms, in which a constant is a term too. The unknowns are one for each
    variable, and then each block's own. `fallback` has a size for each entry of x, which counts if nothing else does.
    """
    owner = form.owners
    count = int(owner.max(initial=-1)) + 1
    firsts = np.cumsum([count, *(block.scalings().shape[1] for _, block in form.parts)])
    balances: list[_Balance] = []
    for part, first in zip(form.parts, firsts, strict=False):
        balances += _of_block(form, part, int(first), owner)
    balances += _of_objective(form, owner)
    if fallback is not None:
        sizes = np.exp2(np.bincount(owner, np.log2(fallback)) / np.bincount(owner))
        balances += [_Balance({variable: -1.0}, size, _FALLBACK) for variable, size in enumerate(sizes)]
    logs = np.round(_fit(balances, count, firsts[-1]))
    return np.exp2(logs[:count]), np.split(logs, firsts[:-1])[1:]


def _of_block(form: Program, part: Part, first: int, owner: Array) -> Iterator[_Balance]:
    """Each term should be as large as its row's unit. Rows of one kind share a unit, made of unknowns from `first`."""
    rows, block = part
    spend(10)
    kinds, kind_of = np.unique(block.scalings(), axis=0, return_inverse=True)
    height, starts = rows.stop - rows.start, form.A.indptr[rows.start : rows.stop + 1]
    row_kinds = np.resize(kind_of, height) if len(kinds) > 1 else np.zeros(height, int)
    b = form.b[rows] * (block.sizes(np.ones(height)) > 0 if len(kinds) > 1 else 1)
    entries, entry_kinds = slice(starts[0], starts[-1]), np.repeat(row_kinds, np.diff(starts))
    for kind, scaling in enumerate(kinds):
        unit = {first + k: -float(factor) for k, factor in enumerate(scaling)}
        owners = owner[form.A.indices[entries]][entry_kinds == kind]
        coefficients = form.A.data[entries][entry_kinds == kind]
        for variable in np.flatnonzero(np.bincount(owners)):
            spend(1 + len(owners) / ENTRIES_PER_STEP)
            yield _Balance(unit | {int(variable): 1.0}, typical(coefficients[owners == variable]), 1.0)
        constant, say = _constant(block, b[row_kinds == kind])
        if constant:
            yield _Balance(unit, constant, say)
    if len(kinds) > 1:  # where nothing else speaks, a block's rows share one unit
        yield _Balance({first: 1.0, first + 1: -1.0}, 1.0, 1e-5)


def _constant(block: Block, b: Array) -> tuple[float, float]:
    """The size of a block's constants, and their say in the size of its variables."""
    forcing = np.minimum(b, 0) if isinstance(block, Nonnegative) else b
    if isinstance(block, Zero | Free | Penalty | Nonnegative | Ball) and forcing.any():
        return typical(forcing), 1.0
    if isinstance(block, Ball):
        return block.radius / np.sqrt(len(b)), _LOOSE
    return typical(b), _LOOSE if isinstance(block, Nonnegative) else 0.1


def _of_objective(form: Program, owner: Array) -> Iterator[_Balance]:
    """A variable with a slope c and a curvature q should be near c/q, where the objective would put it."""
    if not (form.c.any() and form.q.any()):
        return
    curvature = form.A.power(2).T @ form.q
    for variable in np.unique(owner[(curvature > 0) & (form.c != 0)]):
        own = owner == variable
        yield _Balance({variable: 1.0}, typical(curvature[own]) / typical(form.c[own]), 0.1)


def _fit(balances: list[_Balance], variables: int, unknowns: int) -> Array:
    """The logarithms that meet the balances best. A slight ridge settles those that they leave free."""
    if not balances:
        return np.zeros(unknowns)
    entries = [(i, j, factor) for i, balance in enumerate(balances) for j, factor in balance.factors.items()]
    rows, columns, factors = zip(*entries, strict=True)
    design = sp.csc_array((factors, (rows, columns)), (len(balances), unknowns))
    sizes, says = np.array([(balance.size, balance.say) for balance in balances]).T
    ridge = sp.diags_array(np.where(np.arange(unknowns) < variables, 1e-10, 1e-13))
    loose, wanted = says == _LOOSE, -np.log2(sizes)
    while True:
        logs = np.atleast_1d(spsolve(((design.T * says) @ design + ridge).tocsc(), design.T @ (says * wanted)))
        slack = loose & (design @ logs - wanted > _FAR_ABOVE)
        if not slack.any():
            return logs
        says, loose = np.where(slack, _FALLBACK * says, says), loose & ~slack
