"""Take a point that nearly meets the constraints to one that meets them to rounding, by Gauss–Newton steps.

Each step is the least change that meets the equations, the inequalities found violated so far, and the linearisation of
every other constraint that is violated. For a rank limit that is the tangent space.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lrmodel.general.form.blocks import Ball, Block, Zero
from lrmodel.general.form.cones import Cone, Semidefinite
from lrmodel.general.form.frames import Frame
from lrmodel.general.form.program import Program
from lrmodel.general.form.rank import Rank
from lrmodel.linalg.arrays import EPS, Array, adjoint
from lrmodel.linalg.layouts import Eigen, Layout
from lrmodel.linalg.normal_equations import NormalEquations

_ROUNDS = 10
_STIFFNESS = 1e8  # of the linear rows, so that the preconditioner meets them by itself
_INERTIA = 1e-2  # of the variables, which makes the step the least one
_MOST_STEPS = 300
_NOISE = 4 * EPS
_INVISIBLE = 1e-13
_APART = 100  # a value that is not this many times the error is taken for one that should be 0


class _Face(NamedTuple):
    """How far a block's rows are from where they should be, and the projection on the directions that matter."""

    residual: Array
    normal: Callable[[Array], Array]


def polished(frame: Frame, x: Array, zero: float = 0.0, counted: Array | None = None) -> Array:
    """A feasible point near x, both in this frame, if there is one.

    Rows of a size up to `zero` are made 0, also in the objective, which is how an exact fit gets its last digits.
    Only rows in the mask `counted` are looked at.
    """
    form = frame.scaled
    z, counted = form.A @ x + form.b, np.ones(len(form.b), bool) if counted is None else counted
    held, signed = (np.abs(z) < zero) | form.rows_of(Zero), np.zeros(len(z), bool)
    for rows, block in form.parts:
        if isinstance(block, Cone):
            signed[rows] = block.signed(rows.stop - rows.start)
    # A sum that must not be negative, such as the argument of a root, is kept just above its rounding.
    sums = signed & ~held & (form.counts > 1)
    aims = np.where(sums, _NOISE * (form.terms(x) + frame.terms), 0)
    curved = [(rows, block) for rows, block in form.parts if not block.rowwise and counted[rows].all()]
    equations, last = _Equations(form), math.inf
    for attempt in range(_ROUNDS):
        noise, count = _NOISE * form.terms(x), np.count_nonzero(held)
        held = counted & (held | (signed & (z <= aims)))
        faces = [(rows, face) for rows, block in curved if (face := _face(block, z[rows], attempt))]
        residual = np.where(held, z - aims, 0)
        error = max([np.abs(residual).max(initial=0), *(np.abs(face.residual).max() for _, face in faces)])
        met = (np.abs(residual) <= np.where(sums, 0.5 * aims, noise)).all()
        if met and all(np.abs(face.residual).max() <= noise[rows].max() for rows, face in faces):
            if not (zero and error < 0.1 * last):  # small rows of a matrix can need the last digits too
                break
        elif not error < 0.5 * last and np.count_nonzero(held) == count:
            # The curved constraints leave no room, but may miss slightly. The linear ones may not.
            return x if met or not math.isfinite(error) else x + equations.step(held, residual, [])
        x, last = x + equations.step(held, residual, faces), error
        z = form.A @ x + form.b
    return x


def without_noise(frame: Frame, x: Array) -> Array:
    """The user's x, with 0 for the entries that a step in this frame cannot tell from it."""
    return np.where(np.abs(x) <= _INVISIBLE * (np.abs(frame.origin) + frame.units), 0, x)


class _Equations:
    """Solves for a step, and keeps the factorisation for as long as the same rows are held."""

    def __init__(self, form: Program) -> None:
        self._form, self._weights = form, np.zeros(0)

    def step(self, held: Array, residual: Array, faces: list[tuple[slice, _Face]]) -> Array:
        """Conjugate gradients on the normal equations of the held rows and the faces."""
        form, weights, pull = self._form, _STIFFNESS * held, _STIFFNESS * residual
        for rows, face in faces:
            weights[rows] += 1
            pull[rows] += face.normal(face.residual)
        if not np.array_equal(weights, self._weights):
            used, count = np.flatnonzero(weights), len(form.c)
            stacked = sp.vstack([form.A[used], sp.eye_array(count, format="csr")], format="csr")
            self._solve = NormalEquations(stacked).factorise(np.concatenate([weights[used], np.full(count, _INERTIA)]))
            self._weights = weights

        def apply(direction: Array) -> Array:
            change = form.A @ direction
            image = _STIFFNESS * held * change
            for rows, face in faces:
                image[rows] += face.normal(change[rows])
            return form.At @ image

        step, gradient = np.zeros_like(form.c), -(form.At @ pull)
        direction = preconditioned = self._solve(gradient)
        size = float(gradient @ preconditioned)
        enough = 1e-14 * float(residual @ residual + sum(face.residual @ face.residual for _, face in faces))
        for _ in range(_MOST_STEPS):
            image = apply(direction)
            curvature = float(direction @ image)
            if not (size > enough and curvature > 1e-10 * size):
                break
            step, gradient = step + size / curvature * direction, gradient - size / curvature * image
            preconditioned, previous = self._solve(gradient), size
            size = float(gradient @ preconditioned)
            direction = preconditioned + size / previous * direction
        return step


def _face(block: Block, z: Array, attempt: int) -> _Face | None:
    """The linearisation of a block's constraint at z, or None if there is none or it holds."""
    if not (z.any() and np.isfinite(z).all()):
        return None
    if isinstance(block, Rank):
        return _semidefinite(block.layout, z, block.limit) if isinstance(block.layout, Eigen) else _rank(block, z)
    if isinstance(block, Semidefinite):
        return _semidefinite(block.layout, z, None)
    if not isinstance(block, Ball | Cone):
        return None
    errors = (z - block.prox(z, 1, 0)).reshape(-1, block.width(len(z)))
    lengths = np.linalg.norm(errors, axis=1, keepdims=True)
    outside = lengths > _NOISE * np.linalg.norm(z.reshape(errors.shape), axis=1, keepdims=True)
    if not outside.any():
        return None
    normals = errors * (outside / np.where(outside, lengths, 1))

    def normal(v: Array) -> Array:
        return (normals * np.sum(normals * v.reshape(normals.shape), axis=1, keepdims=True)).ravel()

    # At a corner one tangent plane is not enough, so aim ever further inside.
    return _Face(2.0 ** (attempt + 1) * (errors * outside).ravel(), normal)


def _rank(block: Rank, z: Array) -> _Face:
    layout = block.layout
    Z = layout.unpack(z)
    U, s, Vh = np.linalg.svd(Z, full_matrices=False)
    kept = _kept(s, block.limit, s[block.limit])
    return _tangent(layout, Z, U[:, :kept], adjoint(Vh[:kept]))


def _semidefinite(layout: Eigen, z: Array, limit: int | None) -> _Face | None:
    Z = layout.unpack(z)
    values, V = np.linalg.eigh(Z)
    values, V = values[::-1], V[:, ::-1]
    if limit is not None:
        kept = _kept(values, limit, np.abs(values[limit:]).max())
        return _tangent(layout, Z, V[:, :kept], V[:, :kept])
    # A little inside, the matrix is semidefinite however its rows and columns are scaled.
    inside = _NOISE * math.sqrt(len(Z)) * np.abs(values).max()
    if values[-1] >= 0.5 * inside:
        return None
    kept = int(np.count_nonzero(values > _APART * (inside - values[-1])))
    residual = (V * np.minimum(values - inside, 0)) @ adjoint(V)
    return _Face(layout.pack(residual), _tangent(layout, Z, V[:, :kept], V[:, :kept]).normal)


def _kept(values: Array, limit: int, error: float) -> int:
    """The rank to aim for: the limit, less any values that cannot be told from the error."""
    kept = int(np.count_nonzero(values[:limit] > _APART * error))
    return kept or int(np.count_nonzero(values[:limit] > 0))


def _tangent(layout: Layout, Z: Array, U: Array, V: Array) -> _Face:
    """The face of the matrices whose rank is that of Z on the leading vectors U and V."""

    def normal(v: Array) -> Array:
        W = layout.unpack(v)
        rows, columns = adjoint(U) @ W, W @ V
        # Both projections in one product, since writing a whole matrix takes longer than the arithmetic.
        return layout.pack(W - np.hstack([U, columns - U @ (rows @ V)]) @ np.vstack([rows, adjoint(V)]))

    # Unlike U Σ Vᴴ, this product is accurate in each row and column, however small that is.
    left, right = Z @ V, adjoint(U) @ Z
    core = np.einsum("ij,ij->j", U.conj(), left)
    return _Face(layout.pack(Z - (left / core) @ right), normal)
