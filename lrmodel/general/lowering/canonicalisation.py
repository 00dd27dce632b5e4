"""The parts of a problem that have no block of their own, as rows in cones, put together from their atoms' graphs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.constraints import PSD, Inequality, NonNeg

from lrmodel.general.form import cones
from lrmodel.general.form.blocks import Block
from lrmodel.general.lowering.graph_rows import Graph, Rows
from lrmodel.general.lowering.graphs import graph_of, operands
from lrmodel.language.affine import Affine, Maps, Space
from lrmodel.language.internals import kind
from lrmodel.language.norms import Norm
from lrmodel.language.operators import BYTES_TO_SOLVE, selection
from lrmodel.language.parts import Reading
from lrmodel.language.perspectives import perspective
from lrmodel.language.samples import Sample
from lrmodel.language.sums import SPECTRAL, square_root
from lrmodel.language.trees import Known, bottom_up, curved_atoms, substitute
from lrmodel.linalg import limits, sparse_rows
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Eigen, Layout, Singular

_STEPS_PER_GRAPH = 10


@dataclass(eq=False)
class Remainder:
    """Rows z = A x + b in cones, and a cost c·x + offset, over the problem's variables followed by new ones.

    Attributes
    ----------
    groups
        The lengths of the new variables.
    blocks
        Each block with its number of rows, in order.
    """

    A: Any
    b: Array
    c: Array
    offset: float
    groups: list[int]
    blocks: list[tuple[Block, int]]
    _duals: dict[int, tuple[slice, Callable[[Array], Any]]]

    def duals(self, y: Array) -> dict[int, Any]:
        """The constraints' multipliers in cvxpy's convention, by id, given those of the rows."""
        duals = {key: dual(y[rows]) for key, (rows, dual) in self._duals.items()}
        return {key: dual for key, dual in duals.items() if dual is not None}  # cvxpy has none for a complex cone


def reduce(reading: Reading) -> Remainder:
    """Reduce the `rest` of the objective and of the constraints."""
    return _reduce(reading.space, reading.objective.rest, reading.rest)


def _reduce(space: Space, terms: list[Any], constraints: list[Any]) -> Remainder:
    """The rows for some constraints, and the cost that stands for the sum of some scalar terms."""
    done: Known = {}
    terms = [substitute(term, partial(_as_sum_of_squares, space), done) for term in terms]
    constraints = [substitute(constraint, partial(_as_sum_of_squares, space), done) for constraint in constraints]
    sides = [side for constraint in constraints for side in _sides(constraint)]
    atoms = list(curved_atoms([*terms, *sides]))
    parts = [*atoms, *constraints]
    graphs = [_graph(space, part) for part in parts]
    groups = [length for graph in graphs for length in graph.groups]
    *firsts, size = np.cumsum([space.size, *(sum(graph.groups) for graph in graphs)]).tolist()

    # Each atom is affine in its inputs and its own variables, so every expression is affine in the longer vector.
    maps, inputs = _Extended(space, size), []
    for part, graph, first in zip(parts, graphs, firsts, strict=True):
        limits.spend(_STEPS_PER_GRAPH)
        inputs.append(_inputs(maps, part))
        if not isinstance(part, cp.Constraint):
            maps.define(part, _substituted([graph.value], inputs[-1:], [first], size, part.shape))
    costs = [maps.read(term) for term in terms]
    maps.confirm(atoms)

    rows = _substituted([graph.rows for graph in graphs], inputs, firsts, size, (-1,))
    idle = np.isposinf(rows.offset)  # a limit of infinity: the row becomes 1 ≥ 0
    A = sparse_rows.scaled(rows.matrix, 1.0 - idle) if idle.any() else rows.matrix
    b = np.where(idle, 1, rows.offset)
    c = np.zeros(size)
    for cost in costs:
        np.add.at(c, cost.matrix.indices, cost.matrix.data.real)
    offset = sum(cost.offset.real.item() for cost in costs)
    ends = np.cumsum([0, *(len(graph.rows.offset) for graph in graphs)]).tolist()
    duals = {
        part.id: (slice(first, last), graph.dual)
        for part, graph, first, last in zip(parts, graphs, ends, ends[1:], strict=False)
        if graph.dual is not None
    }
    return Remainder(A, b, c, float(offset), groups, [block for graph in graphs for block in graph.blocks], duals)


class _Extended(Maps):
    """Maps on the problem's variables followed by those of the atoms' graphs."""

    def __init__(self, space: Space, size: int) -> None:
        super().__init__(size)
        self.space = space
        self._read: list[tuple[Any, Affine]] = []

    def read(self, expression: Any) -> Affine:
        """The map of an expression whose atoms are defined. It is kept for `confirm`."""
        for node in bottom_up(expression, lambda node: id(node) in self._known or node.is_affine()):
            if id(node) not in self._known and node.is_affine() and not node.is_constant():
                self.define(node, self.space.affine(node).widened(self.size))
        self._read.append((expression, self.affine(expression)))
        return self._read[-1][1]

    @np.errstate(all="ignore")
    def confirm(self, atoms: list[Any]) -> None:
        """Compare what was read with cvxpy's values, taking the atoms' own for granted: their graphs are confirmed."""
        sample = Sample.random(self.space, self.size, [affine for _, affine in self._read])
        for atom in atoms:
            sample.assume(atom, self.affine(atom)(sample.x))
        sample.confirm_maps(self._read)


def _as_sum_of_squares(space: Space, node: Any) -> Any:
    """cvxpy's cones for a quadratic form leave out its small eigenvalues."""
    if kind(node) != "quad_form" or node.is_constant():
        return None
    sign = 1.0 if node.is_atom_convex() else -1.0
    root, weights = square_root(node, sign * space.constant(node.args[1]))
    return sign * cp.sum_squares(sparse_rows.scaled(root, np.sqrt(weights)) @ cp.vec(node.args[0], order="C"))


def _sides(part: Any) -> list[Any]:
    """The expressions that are a graph's inputs."""
    return [part.expr] if isinstance(part, Inequality) else operands(part)


def _is_complex(space: Space, side: Any) -> bool:
    return side.is_affine() and side.is_complex() and space.affine(side).is_complex


def _graph(space: Space, part: Any) -> Graph:
    limits.spend(_STEPS_PER_GRAPH)
    if isinstance(part, Inequality | NonNeg):
        return _sign_graph(part.shape, -1.0 if isinstance(part, Inequality) else 1.0)
    if isinstance(part, perspective):
        return _perspective_graph(part)
    are_complex = [_is_complex(space, side) for side in _sides(part)]
    if isinstance(part, PSD):
        return _semidefinite_graph(part.shape, are_complex[0])
    if isinstance(part, SPECTRAL) and part.args[0].ndim == 2:
        return _norm_graph(Norm(Singular(part.args[0].shape, are_complex[0]), isinstance(part, cp.normNuc)))
    return graph_of(part, are_complex)


def _inputs(maps: _Extended, part: Any) -> Affine:
    """The real vector that a graph takes."""
    if isinstance(part, perspective):
        spans = [maps.space.columns[variable.id] for variable in part.args]
        columns = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        return Affine(selection(columns, maps.size), np.zeros(len(columns)), columns.shape)
    rows = [maps.read(side).rows(Layout(side.shape, _is_complex(maps.space, side))) for side in _sides(part)]
    offset = np.concatenate([offset for _, offset in rows])
    return Affine(sparse_rows.stacked([matrix for matrix, _ in rows], maps.size), offset, offset.shape)


def _substituted(rows: list[Rows], inputs: list[Affine], firsts: list[int], size: int, shape: Any) -> Affine:
    """Several graphs' rows, one below another, given their inputs and the first column of their own variables."""
    *starts, count = np.cumsum([0, *(len(each.offset) for each in inputs)]).tolist()
    on_inputs = sparse_rows.stacked([each.on_inputs for each in rows], count, starts)
    matrix = sparse_rows.stacked([each.on_own for each in rows], size, firsts)
    offset = np.concatenate([each.offset for each in rows])
    if on_inputs.nnz:
        joined = sparse_rows.stacked([each.matrix for each in inputs], size)
        nonzeros = sparse_rows.multiplications(on_inputs, joined)  # a graph may repeat an input in many rows
        if not limits.fits(nonzeros * BYTES_TO_SOLVE):
            raise limits.too_large(f"the cones of the atoms, with {nonzeros:,} nonzeros,", nonzeros * BYTES_TO_SOLVE)
        matrix = matrix + sparse_rows.product(on_inputs, joined)
        offset += on_inputs @ np.concatenate([each.offset for each in inputs])
    return Affine(matrix, offset, shape)


def _sign_graph(shape: tuple[int, ...], sign: float) -> Graph:
    """sign·u ≥ 0."""
    size = Layout(shape).size
    rows = Rows(selection(np.arange(size), size, np.full(size, sign)), sp.csr_array((size, 0)), np.zeros(size))
    return Graph(rows, None, [(cones.Nonnegative(), size)], [], partial(_negated, shape))


def _negated(shape: tuple[int, ...], y: Array) -> Array:
    return -y.reshape(shape)


def _semidefinite_graph(shape: tuple[int, ...], is_complex: bool) -> Graph:
    """Each matrix of a stack is semidefinite."""
    layout, count = Eigen(shape[-2:], is_complex), math.prod(shape[:-2])
    packing = sp.kron(sp.eye_array(count), layout.unpacking.T, format="csr")
    rows = Rows(packing, sp.csr_array((packing.shape[0], 0)), np.zeros(packing.shape[0]))
    blocks: list[tuple[Block, int]] = [(cones.Semidefinite(layout), layout.size)] * count
    return Graph(rows, None, blocks, [], partial(_unpacked, layout, shape))


def _unpacked(layout: Eigen, shape: tuple[int, ...], y: Array) -> Array:
    return np.reshape([layout.unpack(-own) for own in y.reshape(-1, layout.size)], shape)


def _norm_graph(norm: Norm) -> Graph:
    """‖u‖ ≤ t, which costs one singular value decomposition a step, where cvxpy would make a semidefinite cone."""
    size = norm.layout.size
    rows = Rows(selection(np.arange(-1, size), size), sp.eye_array(size + 1, 1, format="csr"), np.zeros(size + 1))
    return Graph(rows, rows[np.arange(1)], [(cones.Epigraph(norm), size + 1)], [1])


def _perspective_graph(atom: perspective) -> Graph:
    """The rows and the cost of f, with each constant multiplied by s. The inputs are s and f's coordinates."""
    space = Space(atom.args[1:])
    f = _reduce(space, [atom.f], [])

    def homogeneous(matrix: Any, offset: Array) -> Rows:
        on_inputs = sp.hstack([sp.csr_array(offset[:, None]), matrix[:, : space.size]], format="csr")
        return Rows(on_inputs, matrix[:, space.size :], np.zeros(len(offset)))

    return Graph(homogeneous(f.A, f.b), homogeneous(sp.csr_array(f.c[None]), np.array([f.offset])), f.blocks, f.groups)
