"""Each convex block as rows in the cones that an interior-point method knows, with variables of its own if need be."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from lrmodel.general.form import cones
from lrmodel.general.form.blocks import Ball, Block, Penalty, Zero
from lrmodel.language.norms import Norm
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Eigen, Layout, Length, Singular

Cone = tuple[str, float]
"""Clarabel's name for a cone, and its size, order or exponent."""


@dataclass(frozen=True, eq=False)
class Lifting:
    """The rows G·(z, t) + h lie in `cones`, where z is a block's rows and t has `own` entries.

    Attributes
    ----------
    rows, columns, entries
        The nonzeros of G.
    norm
        The combination of t whose least value is the block's norm, if it has one.
    """

    rows: Array
    columns: Array
    entries: Array
    h: Array
    cones: list[Cone]
    own: int = 0
    norm: Array = field(default_factory=lambda: np.zeros(0))


def lifting(block: Block, size: int) -> Lifting:
    """The cones of a block with this many rows."""
    if isinstance(block, Penalty):
        return _of_norm(block.norm)
    if isinstance(block, Ball):
        return _below(_of_norm(block.norm), size, block.radius)
    if isinstance(block, cones.Epigraph):
        return _epigraph(_of_norm(block.norm), size)
    if isinstance(block, cones.Semidefinite):
        return _semidefinite(block.layout)
    if isinstance(block, cones.Rotated):
        return _rotated(block.length, size)
    if isinstance(block, cones.Exponential):
        return _as_they_are(size, [("ExponentialConeT", 0)] * (size // 3))
    if isinstance(block, cones.Power):
        return _as_they_are(size, [("PowerConeT", alpha) for alpha in block.alpha.tolist()])
    if isinstance(block, Zero | cones.Nonnegative):
        return _as_they_are(size, [("ZeroConeT" if isinstance(block, Zero) else "NonnegativeConeT", size)])
    raise TypeError(f"{type(block).__name__} has no cones")


def copies(size: int) -> Lifting:
    """t = z."""
    rows = np.arange(size)
    entries = np.repeat([1.0, -1.0], size)
    return Lifting(np.tile(rows, 2), np.arange(2 * size), entries, np.zeros(size), [("ZeroConeT", size)], size)


def _as_they_are(size: int, kinds: list[Cone]) -> Lifting:
    rows = np.arange(size)
    return Lifting(rows, rows, np.ones(size), np.zeros(size), kinds)


def _rotated(length: int, size: int) -> Lifting:
    turn = cones.turning([(cones.Rotated(length), size)])
    return Lifting(*turn, np.zeros(size), [("SecondOrderConeT", length)] * (size // length))


def _below(norm: Lifting, size: int, radius: float) -> Lifting:
    """One more row: the norm is at most the radius."""
    counted = np.flatnonzero(norm.norm)
    return Lifting(
        np.concatenate([norm.rows, np.full(len(counted), len(norm.h))]),
        np.concatenate([norm.columns, size + counted]),
        np.concatenate([norm.entries, -norm.norm[counted]]),
        np.append(norm.h, radius),
        [*norm.cones, ("NonnegativeConeT", 1)],
        norm.own,
    )


def _epigraph(norm: Lifting, size: int) -> Lifting:
    """The norm of z[1:] is at most z[0]."""
    ball = _below(replace(norm, columns=norm.columns + 1), size, 0.0)
    rows, columns = np.append(ball.rows, len(norm.h)), np.append(ball.columns, 0)
    return replace(ball, rows=rows, columns=columns, entries=np.append(ball.entries, 1.0))


@lru_cache(maxsize=64)
def _of_norm(norm: Norm) -> Lifting:
    layout = norm.layout
    if isinstance(layout, Singular):
        return _of_singular_values(layout, norm.sums)
    width = layout.size if isinstance(layout, Length) else 1 + layout.is_complex
    count = layout.size // width
    own = count if norm.sums else 1
    # Each magnitude is the length of `width` entries, and lies below its own entry of t or below the common one.
    tops = layout.size + np.arange(count) % own
    entries = np.arange(layout.size).reshape(count, width)
    if width == 1:  # t ± z ≥ 0
        rows, signs = np.tile(np.arange(2 * count), 2), np.repeat([1.0, 1.0, 1.0, -1.0], count)
        columns = np.concatenate([tops, tops, entries[:, 0], entries[:, 0]])
        return Lifting(rows, columns, signs, np.zeros(2 * count), [("NonnegativeConeT", 2 * count)], own, np.ones(own))
    columns = np.column_stack([tops, entries]).ravel()
    plain = _as_they_are(len(columns), [("SecondOrderConeT", width + 1)] * count)
    return replace(plain, columns=columns, own=own, norm=np.ones(own))


def _of_singular_values(layout: Singular, sums: bool) -> Lifting:
    """[[U, Z], [Zᵀ, V]] ⪰ 0. The nuclear norm is the least half trace, and the spectral one has U = V = t·I."""
    Z = _real_labels(layout)
    m, order = len(Z), sum(Z.shape)
    labels = np.zeros((order, order), int)
    if sums:
        i, j = np.triu_indices(order)
        i, j = (index[(i < m) == (j < m)] for index in (i, j))
        labels[i, j] = layout.size + 1 + np.arange(len(i))
        norm = (i == j) / (4 if layout.is_complex else 2)  # the real matrix has each singular value twice
    else:
        np.fill_diagonal(labels, layout.size + 1)
        norm = np.ones(1)
    labels[:m, m:] = Z
    return replace(_triangle(labels, math.sqrt(2)), own=len(norm), norm=norm)


@lru_cache(maxsize=64)
def _semidefinite(layout: Eigen) -> Lifting:
    return _triangle(_real_labels(layout), 1.0)  # the layout has the factor √2 already


def _real_labels(layout: Layout) -> Array:
    """A matrix that has ±(k + 1) where the layout's has ±z[k]. A complex one is taken as [[Re, −Im], [Im, Re]]."""
    labels = layout.unpack(np.arange(1.0, layout.size + 1))
    if isinstance(layout, Eigen):
        labels = labels * np.where(np.eye(len(labels)), 1, math.sqrt(2))
    if layout.is_complex:
        labels = np.block([[labels.real, -labels.imag], [labels.imag, labels.real]])
    return np.rint(labels).astype(int)


def _triangle(labels: Array, off_diagonal: float) -> Lifting:
    """A semidefinite matrix by the columns of its upper triangle, with a factor on the entries off the diagonal."""
    j, i = np.tril_indices(len(labels))
    own = labels[i, j]
    rows = np.flatnonzero(own)
    entries = np.sign(own) * np.where(i == j, 1, off_diagonal)
    return Lifting(rows, np.abs(own[rows]) - 1, entries[rows], np.zeros(len(own)), [("PSDTriangleConeT", len(labels))])
