"""The part of a program that falls apart into problems in one unknown each.

Bounds, absolute values and equalities on single entries are the commonest blocks. When nothing else ties
the entries together, ADMM's step in x can meet them exactly. That halves both its work and its iterations.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from lrmodel.general.form.blocks import Block, Penalty, Zero
from lrmodel.general.form.cones import Nonnegative
from lrmodel.general.form.program import Program
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Layout
from lrmodel.linalg.products import for_products


def _is_l1(block: Block) -> bool:
    return (
        isinstance(block, Penalty)
        and block.norm.sums
        and type(block.norm.layout) is Layout
        and not block.norm.layout.is_complex
    )


class Separable:
    """Minimises ½ Σ d·x² + gᵀx plus the absorbed blocks, for any diagonal d and any g.

    The equalities leave x = T·t + x₀, where each entry of x follows at most one entry of t. In t the blocks
    are a box and at most one absolute value.

    Attributes
    ----------
    places
        Those of the absorbed blocks among the form's parts.
    drifts
        Whether some unknown has no curvature, so that `step` only moves towards the minimiser.
    """

    @classmethod
    def of(cls, form: Program) -> "Separable | None":
        """The separable part, or None if the program does not have this shape."""
        counts = np.diff(form.A.indptr)
        equal = np.zeros(len(counts), bool)
        for rows, block in form.parts:
            equal[rows] = isinstance(block, Zero)
        E = form.A[np.flatnonzero(equal)]
        loose = counts[equal].min(initial=1) >= 1 and np.bincount(E.indices).max(initial=0) <= 1
        if not (loose and (counts <= 1 + (equal & (form.q == 0))).all()):
            return None
        separable = cls(form, np.flatnonzero(equal), E)
        return separable if separable.places and (separable._low <= separable._high).all() else None

    def __init__(self, form: Program, equalities: Array, E: Any) -> None:
        n, self._form = len(form.c), form
        pivots, self._pivot_factors = E.indices[E.indptr[1:] - 1], E.data[E.indptr[1:] - 1]
        self._equalities, self._pivots = equalities, pivots
        free = np.ones(n, bool)
        free[pivots] = False
        self._free = np.flatnonzero(free)
        owner, factor, self._origin = np.cumsum(free) - 1, free.astype(float), np.zeros(n)
        owner[pivots] = np.maximum(owner[E.indices[E.indptr[:-1]]], 0)
        factor[pivots] = np.where(np.diff(E.indptr) == 2, -E.data[E.indptr[:-1]] / self._pivot_factors, 0)
        self._origin[pivots] = -form.b[equalities] / self._pivot_factors
        count = max(len(self._free), 1)
        T = sp.csr_array((factor, np.maximum(owner, 0), np.arange(n + 1)), (n, count))
        self._T: Any = for_products(T) if len(pivots) else None
        self._squares: Any = T.power(2).T if len(pivots) else None
        self._Tt = None if self._T is None else self._T.T

        self._low, self._high = np.full(count, -np.inf), np.full(count, np.inf)
        self._kink, kinked = np.zeros(count), np.zeros(count, bool)
        self._rows: list[tuple[int, Array, Array, Array]] = []  # a block's place; each row's t, slope and root
        for k, (rows, block) in enumerate(form.parts):
            if not (isinstance(block, Nonnegative) or _is_l1(block)):
                continue
            A = form.A[rows]
            if A.nnz < A.shape[0]:
                continue
            at, slopes = np.maximum(owner[A.indices], 0), A.data * factor[A.indices]
            constants = A @ self._origin + form.b[rows]
            roots = -constants / np.where(slopes != 0, slopes, 1)
            if isinstance(block, Nonnegative) and (constants[slopes == 0] >= 0).all():
                np.maximum.at(self._low, at[slopes > 0], roots[slopes > 0])
                np.minimum.at(self._high, at[slopes < 0], roots[slopes < 0])
            elif isinstance(block, Penalty) and slopes.all() and np.bincount(at).max() == 1 and not kinked[at].any():
                self._kink[at], kinked[at] = roots, True
            else:
                continue
            self._rows.append((k, at, slopes, roots))
        self.places = [k for k, *_ in self._rows]
        self._boxed, self._kinked = np.isfinite(self._low).any() or np.isfinite(self._high).any(), kinked.any()

    def prepare(self, d: Array, margins: Array) -> None:
        """Fix the diagonal, and the margins of all the form's parts."""
        self._d, self._margins = d, margins
        curvature = d if self._squares is None else self._squares @ d
        # An unknown without curvature gets a little, which pulls it towards its last value.
        inertia = np.where(curvature > 0, 0, 1e-3 * (curvature.max() or 1))
        self._curvature, self.drifts = curvature + inertia, bool(inertia.any())
        self._slope, self._pull = np.zeros((2, len(curvature)))
        for k, at, slopes, _ in self._rows:
            block = self._form.parts[k].block
            if isinstance(block, Penalty):
                self._slope[at] = block.less(margins[k]) * np.abs(slopes)
            else:
                self._pull += np.bincount(at, margins[k] * slopes, len(curvature))
        self._reach, self._shift = self._slope / self._curvature, self._pull / self._curvature

    def step(self, x: Array, gradient: Array) -> Array:
        """The minimiser, given the quadratic's gradient at an x that meets the equalities."""
        self._x, self._gradient = x, gradient
        t, g = (
            (x, gradient)
            if self._Tt is None
            else (x.take(self._free) if len(self._free) else np.zeros(1), self._Tt @ gradient)
        )
        self._aim = t = t - g / self._curvature + self._shift
        if self._kinked:
            t = np.minimum(np.maximum(t - self._reach, self._kink), t + self._reach)
        self._t = np.clip(t, self._low, self._high) if self._boxed else t
        self._new = self.lift(self._t)
        return self._new

    def lift(self, t: Array) -> Array:
        """x for t."""
        return t if self._T is None else self._T @ t + self._origin

    def onto_equalities(self, x: Array) -> Array:
        """x with its dependent entries set from the others."""
        return self.lift(x[self._free] if len(self._free) else np.zeros(1))

    def fill_multipliers(self, y: Array) -> None:
        """Write the multipliers of the last step into y: those of the absorbed blocks and of the equalities."""
        form, t = self._form, self._t
        needed = self._curvature * (self._aim - t)  # what the blocks' subgradients must add up to, in t
        side = np.sign(t - self._kink) * (np.abs(t - self._kink) > 1e-14 * np.abs(self._aim))
        absolute = np.where(side != 0, side * self._slope, np.clip(needed, -self._slope, self._slope))
        needed, own = needed - absolute, np.zeros(len(y))
        for k, at, slopes, roots in self._rows:
            rows, block = form.parts[k]
            if isinstance(block, Penalty):
                own[rows] = absolute[at] / slopes
                continue
            active = (roots == t[at]) & (needed[at] * slopes < 0)
            share = needed[at] / np.maximum(np.bincount(at[active], minlength=len(t)), 1)[at]
            own[rows] = np.where(active, share / np.where(active, slopes, 1), 0) - self._margins[k]
            needed[at[active]] = 0
        gradient = self._gradient + self._d * (self._new - self._x) + form.At @ own
        own[self._equalities] = -gradient[self._pivots] / self._pivot_factors
        y += own
