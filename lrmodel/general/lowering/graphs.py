"""One atom or cone constraint as rows in cones, on plain inputs that stand for its arguments.

cvxpy makes the rows, but never sees the problem's data, its variables or its depth. So the rows can be compared with
the atom's value at well-scaled numbers, and one graph serves every atom of its kind and shape.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lrmodel.general.form import cones
from lrmodel.general.form.blocks import Block, Zero
from lrmodel.general.lowering import probes
from lrmodel.general.lowering.graph_rows import Graph, Rows, repeated
from lrmodel.general.lowering.probes import Input
from lrmodel.language import internals
from lrmodel.language.describing import describe
from lrmodel.language.internals import ConeProgram, kind
from lrmodel.language.jacobians import require_memory
from lrmodel.language.samples import disagreement
from lrmodel.linalg import limits
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Eigen

_BYTES_TO_REDUCE = 1200  # for each of `internals.reduced_entries`, measured over cvxpy's reduction of several atoms
_STEPS_TO_REDUCE = 200
_PROBED_ENTRIES = 9
_MOST_KEPT, _LARGEST_KEPT = 1024, 20_000  # graphs, and nonzeros in each


_kept: dict[Hashable, Graph] = {}
_confirmed: set[Hashable] = set()


def operands(node: Any) -> list[Any]:
    """The arguments that are inputs. The weights of `dotsort` decide the form of its rows, and are not."""
    return node.args[:1] if kind(node) == "dotsort" else node.args


def graph_of(node: Any, are_complex: Sequence[bool]) -> Graph:
    """The graph of an atom or a constraint. Refuses an atom whose cones do not give its value."""
    inputs = [Input.of(arg, c) for arg, c in zip(operands(node), are_complex, strict=False)]
    graph = _graph(node, inputs)
    if not isinstance(node, cp.Constraint):
        _confirm(node, inputs)
    return graph


def _key(node: Any, inputs: list[Input]) -> tuple[Any, ...]:
    return type(node), tuple(inputs), internals.fingerprint([*internals.settings(node), *node.args[len(inputs) :]])


def _graph(node: Any, inputs: list[Input]) -> Graph:
    key = _key(node, inputs)
    if (graph := _kept.get(key)) is None:
        require_memory(node, internals.reduced_entries(node), _BYTES_TO_REDUCE)
        limits.spend(_STEPS_TO_REDUCE)
        try:
            graph = _entry_by_entry(node, inputs) if _repeats(node, inputs) else _reduced(node, inputs)
        except (cp.SolverError, cp.DCPError, NotImplementedError) as error:
            raise ValueError(f"cvxpy cannot reduce {describe(node)} to cones") from error
        if len(_kept) >= _MOST_KEPT:
            _kept.clear()
        if graph.rows.on_inputs.nnz + graph.rows.on_own.nnz <= _LARGEST_KEPT:
            _kept[key] = graph
    return graph


def _confirm(atom: Any, inputs: list[Input]) -> None:
    """Solve for the graph's value at a random point of the domain, and outside it, on a small instance of the atom."""
    # A graph that repeats one entry's is made in the same way at every size, so one small instance stands for all.
    probed = probes.reshaped(inputs, (_PROBED_ENTRIES,)) if _repeats(atom, inputs) else inputs
    if (key := _key(atom, probed)) in _confirmed:
        return
    small, small_inputs = probes.small_instance(atom, probed)
    graph = _graph(small, small_inputs)
    point, theirs = probes.point_in_domain(small, small_inputs)
    rows, value = graph.rows, graph.value
    cost = value.on_own.sum(axis=0) * (1 if small.is_atom_convex() else -1)

    def solve(inputs: Array) -> Array | None:
        return probes.minimiser(cost, rows.on_own, rows.on_inputs @ inputs + rows.offset, graph.blocks)

    if any(solve(outside) is not None for outside in probes.points_outside(small, small_inputs, point)):
        raise disagreement(atom, "a value", "none")
    if (own := solve(point)) is None:
        raise disagreement(atom, "no value", f"{theirs[0]:.9g}")
    ours = value.on_inputs @ point + value.on_own @ own + value.offset
    if (wrong := np.flatnonzero(~(np.abs(ours - theirs) <= probes.ACCURACY * (1 + np.abs(theirs))))).size:
        raise disagreement(atom, f"{ours[wrong[0]]:.9g}", f"{theirs[wrong[0]]:.9g}")
    if len(_confirmed) >= _MOST_KEPT:
        _confirmed.clear()
    _confirmed.add(key)


def _repeats(node: Any, inputs: list[Input]) -> bool:
    """Whether an atom applies one function to each of several entries."""
    if not isinstance(node, internals.Elementwise) or not node.shape:
        return False
    plain = all(each.shape in (node.shape, ()) and not each.is_complex for each in inputs)
    return plain and not any(getattr(setting, "shape", ()) for setting in internals.settings(node))


def _entry_by_entry(atom: Any, inputs: list[Input]) -> Graph:
    scalars = probes.reshaped(inputs, ())
    one = _graph(internals.copied(atom, probes.arguments(scalars)), scalars)
    return repeated(one, atom.size, [each.layout.size for each in inputs])


def _reduced(node: Any, inputs: list[Input]) -> Graph:
    variables = [cp.Variable(each.layout.size) for each in inputs]
    args = [each.expression(variable) for each, variable in zip(inputs, variables, strict=True)]
    copy = node.copy([*args, *node.args[len(args) :]])
    if isinstance(node, cp.Constraint):
        program = ConeProgram.of([copy])
        graph = _graph_of_program(program, variables, None)
        return replace(graph, value=None, dual=_Dual(program, copy.id, _turning(graph.blocks)))
    # The rows of "atom ≤ level" hold the atom's value.
    level, sign = cp.Variable(node.size), 1 if copy.is_atom_convex() else -1
    program = ConeProgram.of([sign * cp.reshape(copy, node.size, order="C") <= level])
    graph = _graph_of_program(program, variables, level)
    return replace(graph, value=graph.value.times(-sign * sp.eye_array(node.size, format="csr")))


def _graph_of_program(program: ConeProgram, inputs: list[Any], level: Any) -> Graph:
    """Sort the columns into inputs and own variables, and set the rows that hold `level` apart as the value."""
    places, columns = np.arange(program.A.shape[1]), dict(program.columns)
    on_inputs = sp.hstack(
        [
            program.A[:, columns.pop(u.id)] if u.id in columns else sp.csr_array((len(program.b), u.size))
            for u in inputs
        ],
        format="csr",
    )
    level_rows = np.zeros(0, int) if level is None else program.A[:, columns.pop(level.id)].tocsc().indices
    own = np.concatenate([places[:0], *(places[span] for span in columns.values())])
    rows = Rows(on_inputs, program.A[:, own], program.b)
    kept = np.ones(len(program.b), bool)
    kept[level_rows] = False
    blocks, first = [], 0
    for cone in program.cones:
        if count := int(kept[first : first + cone.rows].sum()):
            blocks.append((_block(cone), count))
        first += cone.rows
    groups = [span.stop - span.start for span in columns.values()]
    return Graph(rows[np.flatnonzero(kept)].times(_turning(blocks)), rows[level_rows], blocks, groups)


def _turning(blocks: list[tuple[Block, int]]) -> Any:
    """The symmetric, orthogonal matrix that takes the rows of second-order cones to `Rotated` ones and back."""
    rows, columns, entries = cones.turning(blocks)
    return sp.csr_array((entries, (rows, columns)), (sum(count for _, count in blocks),) * 2)


def _block(cone: internals.Cones) -> Block:
    if cone.kind == "second order" and cone.order > 1:
        return cones.Rotated(cone.order)
    if cone.kind == "semidefinite":
        return cones.Semidefinite(Eigen((cone.order, cone.order)))
    if cone.alpha is not None:
        return cones.Power(cone.alpha)
    return Zero() if cone.kind == "zero" else cones.Exponential() if cone.kind == "exponential" else cones.Nonnegative()


@dataclass(frozen=True, eq=False)
class _Dual:
    program: ConeProgram
    key: int
    turning: Any

    def __call__(self, y: Array) -> Any:
        return self.program.duals(-self.turning @ y).get(self.key)
