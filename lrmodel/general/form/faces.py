"""Leave out of some constraints the rows that a free variable can always satisfy: a partial facial reduction.

The variable t of an atom f(u) ≤ t in the objective is such a one. Only the atom's domain is then a constraint. The rows
left out need the multiplier 0 exactly in a certificate of infeasibility, which an interior-point method never gives.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lrmodel.general.form.blocks import Block, Free, line_freedoms
from lrmodel.general.form.cones import Cone, Nonnegative, Power, Semidefinite
from lrmodel.general.form.program import Part, Program
from lrmodel.linalg.arrays import Array


def essential(form: Program) -> tuple[Program, Array]:
    """A program with the objective 0 on the rows that can take part in a contradiction, and their places."""
    form, places = form.constraints_only, np.arange(len(form.b))
    while (idle := _idle_rows(form)).any():
        pieces = [(rows.start + own, kept) for rows, block in form.parts for own, kept in _without(block, idle[rows])]
        parts, first = [], 0
        for own, block in pieces:
            parts += [Part(slice(first, first + len(own)), block)] if len(own) else []
            first += len(own)
        rows = np.concatenate([np.zeros(0, int), *(own for own, _ in pieces)])
        form = replace(form, A=form.A[rows], b=form.b[rows], q=form.q[rows], parts=tuple(parts))
        places = places[rows]
    return form, places


def _idle_rows(form: Program) -> Array:
    """The rows that nothing constrains, and those of each variable that can go to infinity and only help."""
    free, ways = form.rows_of(Free), np.zeros(len(form.b))
    if free.any():
        return free
    for rows, block in form.parts:
        if isinstance(block, Cone):
            ways[rows] = block.easing(rows.stop - rows.start)
    entry_rows, columns = np.repeat(np.arange(len(form.b)), form.counts), form.A.indices
    eased = np.bincount(columns, np.sign(form.A.data) * ways[entry_rows])
    helps = np.abs(eased) == np.bincount(columns)
    return np.bincount(entry_rows[helps[columns]], minlength=len(form.b)) > 0


def _without(block: Block, idle: Array) -> Iterator[tuple[Array, Block]]:
    """What is left of a block's constraint when the idle rows can be as favourable as they like: rows, and blocks."""
    size = len(idle)
    if not idle.any():
        yield np.arange(size), block
    elif isinstance(block, Semidefinite):
        lines = line_freedoms(block.layout).unknowns
        lost = np.unique(lines[idle])
        layout = replace(block.layout, shape=(block.layout.shape[0] - len(lost),) * 2)
        yield np.flatnonzero(~np.isin(lines, lost).any(axis=1)), Semidefinite(layout)
    elif isinstance(block, Cone):
        width = block.width(size)
        whole = ~idle.reshape(-1, width).any(axis=1)
        yield np.flatnonzero(np.repeat(whole, width)), Power(block.alpha[whole]) if isinstance(block, Power) else block
        yield np.flatnonzero(np.repeat(~whole, width) & ~idle & block.signed(size)), Nonnegative()
