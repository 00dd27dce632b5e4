"""From a problem that has been read to the general form."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from lrmodel.core.families import structure_finders
from lrmodel.core.loop import Outcome
from lrmodel.general.form import cones
from lrmodel.general.form.blocks import Ball, Block, Free, Penalty, Zero
from lrmodel.general.form.collinearity import decorrelated
from lrmodel.general.form.framing import first_frame
from lrmodel.general.form.general import General, Point
from lrmodel.general.form.program import Part, Program
from lrmodel.general.form.rank import Rank
from lrmodel.general.form.spectral import Spectral
from lrmodel.general.lowering import canonicalisation
from lrmodel.general.lowering.feasibility import Constraints
from lrmodel.general.lowering.graphs import graph_of
from lrmodel.general.lowering.judge import ExpressionJudge
from lrmodel.language.affine import Affine
from lrmodel.language.parts import MOST_SEPARATE, Condition, ProblemReduction, Reading
from lrmodel.linalg import limits, sparse_rows
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.balancing import balancing
from lrmodel.linalg.layouts import Eigen, Layout, Singular


@dataclass(eq=False)
class Piece:
    """Rows under one block. `duals` maps their multipliers to those of cvxpy constraints, by id.

    `joint_duals` does so for many constraints at once.
    """

    block: Block
    matrix: Any
    offset: Array
    q: Array | float = 0.0
    duals: dict[int, Callable[[Array], Any]] = field(default_factory=dict)
    joint_duals: Callable[[Array], dict[int, Any]] | None = None
    rows: slice = field(init=False)


@dataclass(frozen=True, eq=False)
class _Duals:
    """Takes the program's multipliers to those of the constraints in cvxpy's convention, by id."""

    pieces: list[Piece]
    rest: tuple[canonicalisation.Remainder, list[Piece]] | None

    def __call__(self, y: Array) -> dict[int, Any]:
        duals = {key: dual(y[piece.rows]) for piece in self.pieces for key, dual in piece.duals.items()}
        for piece in self.pieces:
            duals |= piece.joint_duals(y[piece.rows]) if piece.joint_duals else {}
        if self.rest:
            duals |= self.rest[0].duals(np.concatenate([np.zeros(0), *(y[piece.rows] for piece in self.rest[1])]))
        return duals


@dataclass(frozen=True, eq=False)
class Lowered(ProblemReduction):
    """A problem's general form, and the way back. `costs` and `pieces` are in the user's own numbers."""

    reading: Reading
    form: General
    constraints: Constraints
    costs: Array
    pieces: list[Piece]
    duals: _Duals

    def inward(self, values: dict[int, Array]) -> Point:
        """The point with these values of the user's variables. Those that the form adds are at the frame's centre."""
        x = self.reading.space.coordinates(values)
        return Point(np.concatenate([x, self.form.frame.centre[len(x) :]]))

    def point(self, point: Point) -> dict[int, Array]:
        """The user's variables at a point, by id."""
        return self.reading.space.values(point.x)

    def dual(self, outcome: Outcome) -> dict[int, Any] | None:
        lower = outcome.lower
        if lower.dual is None:
            return None
        y = lower.dual.frame.multipliers(lower.dual.y)
        return self.duals(self.reading.slope(lower.bound) * y)

    def resumed(self, earlier: "Lowered", point: Point | None) -> Point | None:
        """A point of the same problem at other Parameter values, with its multipliers; None if the rows differ."""
        same = point is not None and point.y is not None and earlier.form.program.A.shape == self.form.program.A.shape
        return point if same else None


def lower(reading: Reading, exact: bool = False, decorrelate: bool = True) -> Lowered:
    """The general form of a problem.

    If `exact`, it is solved only in frames that a proof can follow. If `decorrelate`, variables with nearly parallel
    columns are replaced.
    """
    space, total = reading.space, reading.objective
    pieces = [Piece(Penalty(norm, weight), *of.rows(norm.layout)) for of, norm, weight in total.norms]
    for of, function, weight in total.surrogates:
        matrix = Singular(of.shape, of.is_complex)
        pieces.append(Piece(Spectral(matrix, function, weight), *of.rows(matrix)))
    for atom in reading.dualised:
        graph_of(atom, [arg.is_complex() for arg in atom.args])  # refuses cones that differ from their atom
    for of, weights in total.squares:
        layout = Layout(of.shape, of.is_complex)
        pieces.append(Piece(Free(), *of.rows(layout), q=np.repeat(2 * weights, 1 + layout.is_complex)))
    pieces += _conditions(reading.conditions)
    groups, c, offset, rest = [s.stop - s.start for s in space.columns.values()], total.linear, 0.0, None
    if total.rest or reading.rest:
        reduced = canonicalisation.reduce(reading)
        ends = np.cumsum([0, *(count for _, count in reduced.blocks)])
        own = [
            Piece(block, reduced.A[a:b], reduced.b[a:b])
            for (block, _), a, b in zip(reduced.blocks, ends, ends[1:], strict=False)
        ]
        c = reduced.c + np.concatenate([c, np.zeros(len(reduced.c) - len(c))])
        pieces += own
        groups, offset, rest = groups + reduced.groups, reduced.offset, (reduced, own)

    pieces.sort(key=lambda piece: _repeating(piece.block))
    first = 0
    for piece in pieces:
        piece.rows, first = slice(first, first + len(piece.offset)), first + len(piece.offset)
    A = _stacked([piece.matrix for piece in pieces], len(c))
    A.sum_duplicates()  # this also sorts the indices, which the rescaled copies of A share
    A.eliminate_zeros()
    b = np.concatenate([np.zeros(0), *(piece.offset for piece in pieces)])
    q = np.concatenate([np.zeros(0), *(np.full(len(piece.offset), piece.q) for piece in pieces)])
    parts = tuple(Part(piece.rows, piece.block) for piece in pieces if len(piece.offset))
    frame = first_frame(Program(c, A, b, q, _merged(parts), tuple(groups), space.size, offset), exact)
    if decorrelate and (program := decorrelated(frame)) is not None:
        frame = first_frame(program, exact)
    constraints = Constraints(reading, frame.origin[: space.size], frame.units[: space.size])
    duals = _Duals(pieces, rest)
    limited = [(c.of.matrix, c.of.offset, c.of.shape, c.limit) for c in reading.of_kind("rank")]
    found = (find(*matrix) for matrix in limited for find in structure_finders())
    form = General(frame, ExpressionJudge(constraints, duals), tuple(filter(None, found)), exact)
    return Lowered(reading, form, constraints, c, pieces, duals)


def _stacked(matrices: list[Any], columns: int) -> Any:
    """Sparse arrays one below another, in arrays of their own."""
    stacked = sparse_rows.stacked([matrix.tocsr() for matrix in matrices], columns)
    return stacked.copy() if len(matrices) == 1 else stacked


def _merged(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    """Join long runs of one repeating cone, so that a model built in a loop costs no more than a vectorised one."""
    merged: list[Part] = []
    for kind, group in itertools.groupby(parts, lambda part: _repeating(part.block)):
        run = list(group)
        merged += (
            [Part(slice(run[0].rows.start, run[-1].rows.stop), run[0].block)]
            if kind and len(run) > MOST_SEPARATE
            else run
        )
    return tuple(merged)


def _repeating(block: Block) -> str:
    """A name that is shared by the blocks whose rows can be joined, or an empty one."""
    repeats = isinstance(block, Zero | cones.Nonnegative | cones.Exponential | cones.Rotated)
    return f"{type(block).__name__} {getattr(block, 'length', '')}" if repeats else ""


def _conditions(conditions: list[Condition]) -> list[Piece]:
    """A rank limit and Z ⪰ 0 on one expression become one block, which is faster and has a tighter envelope."""
    pieces, left = [], [c for c in conditions if c.kind != "rank"]
    for condition in (c for c in conditions if c.kind == "rank"):
        of, limit = condition.of, condition.limit
        if limit >= min(of.shape):
            pieces.append(
                Piece(Free(), of.matrix[:0].real, np.zeros(0), duals={condition.source.id: partial(_zeros, of.shape)})
            )
            continue
        twins = [c for c in left if c.kind == "semidefinite" and limit and c.of.same(of)]
        if twins and not of.is_hermitian():
            # A real u·vᵀ whose symmetric part is semidefinite has u parallel to v. Nothing like it holds otherwise.
            twins = twins if limit == 1 and not of.is_complex else []
            pieces += [_symmetry(of)] if twins else []
        left = [c for c in left if c not in twins]
        layout = Eigen(of.shape, of.is_complex) if twins else Singular(of.shape, of.is_complex)
        duals = {condition.source.id: layout.unpack} | {c.source.id: partial(_semidefinite_dual, layout) for c in twins}
        pieces.append(Piece(Rank(layout, limit) if limit else Zero(), *of.rows(layout), duals=duals))  # type: ignore[arg-type]
    runs: dict[Any, list[Condition]] = {}
    for condition in left:
        linear = condition.kind in ("zero", "nonnegative")
        runs.setdefault((condition.kind, condition.of.is_complex) if linear else condition, []).append(condition)
    for run in runs.values():
        pieces += [_joined(run)] if len(run) > MOST_SEPARATE else map(_convex, run)
    return pieces


def _joined(run: list[Condition]) -> Piece:
    """One piece for linear conditions of one kind, so that a loop of them costs what a vectorised one does."""
    offset = np.concatenate([condition.of.offset for condition in run])
    matrix = sparse_rows.stacked([condition.of.matrix for condition in run], run[0].of.matrix.shape[1])
    piece = _convex(replace(run[0], of=Affine(matrix, offset, offset.shape)))
    shapes = {condition.source.id: condition.of.shape for condition in run}
    return replace(piece, duals={}, joint_duals=partial(_split, shapes, piece.duals[run[0].source.id]))


def _split(shapes: dict[int, tuple[int, ...]], joined: Callable[[Array], Array], y: Array) -> dict[int, Array]:
    entries, duals, first = joined(y), {}, 0
    for key, shape in shapes.items():
        last = first + math.prod(shape)
        duals[key], first = entries[first:last].reshape(shape), last
    return duals


def _symmetry(of: Affine) -> Piece:
    """Z = Zᵀ."""
    i, j = np.triu_indices(n := of.shape[0], 1)
    above, below = i * n + j, j * n + i
    matrix, offset = (of.matrix[above] - of.matrix[below]).real, (of.offset[above] - of.offset[below]).real
    return Piece(Zero(), matrix, offset)


def _convex(condition: Condition) -> Piece:
    limits.spend(10)
    of, key, norm = condition.of, condition.source.id, condition.norm
    if condition.kind == "semidefinite":
        eigen = Eigen(of.shape, of.is_complex)
        return Piece(cones.Semidefinite(eigen), *of.rows(eigen), duals={key: partial(_semidefinite_dual, eigen)})
    if isinstance(condition.limit, Affine):
        piece = _epigraph(condition.limit, of, norm)
        piece.duals[key] = partial(_first, -1 / condition.factor)
        return piece
    if norm is not None:
        block = Ball(norm, condition.limit) if 0 < condition.limit < np.inf else Free() if condition.limit else Zero()
        return Piece(block, *of.rows(norm.layout), duals={key: partial(_norm_dual, norm, condition.factor)})
    keep = np.isfinite(of.offset) & ((abs(of.matrix).sum(axis=1) > 0) | (of.offset != 0))
    layout, equality = Layout((int(keep.sum()),), of.is_complex), condition.kind == "zero"
    dual = partial(_entry_duals, layout, keep.reshape(of.shape), 1 if equality else -1)
    return Piece(Zero() if equality else cones.Nonnegative(), *of.where(keep).rows(layout), duals={key: dual})


def _epigraph(limit: Affine, of: Affine, norm: Any) -> Piece:
    matrix, offset = of.rows(norm.layout)
    stacked = _stacked([limit.matrix, matrix], limit.matrix.shape[1])
    return Piece(cones.Epigraph(norm), stacked, np.concatenate([limit.offset, offset]))


def _zeros(shape: tuple[int, ...], _: Array) -> Array:
    return np.zeros(shape)


def _first(factor: float, y: Array) -> float:
    return factor * y[0]


def _norm_dual(norm: Any, factor: float, y: Array) -> float:
    return norm.dual(y) / factor


def _semidefinite_dual(layout: Layout, y: Array) -> Array:
    """The positive part of −y, found in balanced units so that small rows keep their digits."""
    Y = layout.unpack(-y)
    units = balancing(np.abs(Y))
    return units * layout.unpack(layout.change(layout.pack(Y / units), lambda values: np.maximum(values, 0)))


def _entry_duals(layout: Layout, keep: Array, sign: int, y: Array) -> Array:
    values = layout.unpack(sign * y)
    dual = np.zeros(keep.shape, values.dtype)
    dual[keep] = values
    return dual
