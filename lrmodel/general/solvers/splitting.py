"""ADMM on a program's rows: a linear solve for x, a proximal step on each block, and the multipliers."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lrmodel.general.form.blocks import Free, Zero
from lrmodel.general.form.program import Part, Program
from lrmodel.general.solvers.separable import Separable
from lrmodel.linalg.anderson import Anderson
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.normal_equations import NormalEquations, Solve
from lrmodel.linalg.products import for_products

_EQUALITY = 1e6  # of the largest penalty: enough to meet the equalities at every step
_RELAXATION = 1.5
_SPREAD = 10  # how far a block's penalty may be from the common one
_SMALL, _LARGE = 2000, 40_000  # rows up to which a long memory of Anderson's is free, and from which any is costly


def _tracking(block: Any) -> Any:
    """The block with a layout of its own, which may reuse one step's singular vectors in the next."""
    if hasattr(block, "norm"):
        return replace(block, norm=_tracking(block.norm))
    return replace(block, layout=block.layout.tracked()) if hasattr(block, "layout") else block


def _newton(solve: Solve, x: Array, gradient: Array) -> Array:
    return x - solve(gradient)


class Splitting:
    """The iteration v ← v + (A x + b − z), with z = prox(v) and y = ρ(v − z), on the rows that need a prox.

    Attributes
    ----------
    parts, rho
        The blocks that take a proximal step, with their rows in `z`, and their penalties.
    margins
        One for each of the form's parts.
    x, z
        The latest iterate. `z` meets each block's constraint, and `x` meets the equalities.
    error
        ‖A x + b − z‖ relative to ‖z‖ + ‖y/ρ‖. It measures the primal and the dual residual alike.
    """

    def __init__(self, form: Program, equations: NormalEquations | None = None) -> None:
        self.form, self.equations = form, equations or NormalEquations(form.A)
        self._separable = Separable.of(form)
        absorbed = self._separable.places if self._separable else []
        self._places = [
            k for k, (_, block) in enumerate(form.parts) if not (isinstance(block, Zero | Free) or k in absorbed)
        ]
        spans = [np.arange(rows.start, rows.stop) for rows, _ in form.parts]
        self._sizes = [len(spans[k]) for k in self._places]
        ends = np.cumsum([0, *self._sizes]).tolist()
        blocks = (_tracking(form.parts[k].block) for k in self._places)
        self.parts = [Part(slice(a, b), block) for a, b, block in zip(ends, ends[1:], blocks, strict=False)]

        # The rows that a step reads, in this order: those of `parts`, the equalities, and squares of sums.
        # A square of one entry only adds to a diagonal.
        equalities = [
            span for span, (_, block) in zip(spans, form.parts, strict=True) if isinstance(block, Zero) and not absorbed
        ]
        self._dual_rows = np.concatenate([np.zeros(0, int), *(spans[k] for k in self._places), *equalities])
        self._single = np.diff(form.A.indptr) <= 1
        coupled = (form.q != 0) & ~self._single
        coupled[self._dual_rows] = False
        self._read = np.concatenate([self._dual_rows, np.flatnonzero(coupled)])
        self._A = for_products(form.A[self._read])
        self._At = self._A.T
        self._q = np.where(self._single, 0, form.q)[self._read]
        self._diagonal = self.equations.squares @ (form.q * self._single)
        self._own, self._equal = slice(0, ends[-1]), slice(ends[-1], len(self._dual_rows))

        self.rho, self.margins = np.ones(len(self.parts)), np.zeros(len(form.parts))
        self.small = ends[-1] < _SMALL
        self._anderson = Anderson(ends[-1], 30 if self.small else 10 if ends[-1] < _LARGE else 5)
        self.accelerated, self.relaxation = True, _RELAXATION
        self.iterations, self.error = 0, math.inf
        self.x = np.zeros(len(form.c))
        self._solve: Callable[[Array, Array], Array] | None = None
        self.shift(form.b)
        self.start(self.x, np.zeros(len(form.b)))

    def start(self, x: Array, y: Array, z: Array | None = None) -> None:
        """Go on from x, and from the multipliers y and the values z of all rows; z is by default what x gives."""
        x = self._separable.onto_equalities(x) if self._separable else x
        self.x, self._rows, self._y = x, self._A @ x + self._b, y[self._dual_rows]
        self.z = self._rows[self._own] if z is None else z[self._dual_rows[self._own]]
        self._earlier, self._common = (x, self.z, self._y.copy()), float(np.median(self.rho)) if self.parts else 1.0
        self.set_penalties(self.rho)

    def use_margins(self, margins: Array) -> None:
        """Change the margins."""
        self.margins = margins
        if self._separable:
            self._solve = None

    def forget(self) -> None:
        """Drop the steps that the acceleration remembers."""
        self._anderson.reset()

    def shift(self, b: Array) -> None:
        """Use another b."""
        self._b, self._c = b[self._read], self.form.c + self.form.At @ (self.form.q * self._single * b)
        self._rows = self._A @ self.x + self._b
        self.forget()

    def set_penalties(self, rho: Array) -> None:
        """Change ρ, keeping z and y."""
        stiffness = _EQUALITY * (max(rho.max(initial=0), self.form.q.max(initial=0)) or 1)
        self.rho, self._penalties = rho, np.repeat([*rho, stiffness], [*self._sizes, len(self._y) - len(self.z)])
        self._roots = np.sqrt(self._penalties[self._own])
        self._v = self.z + self._y[self._own] / self._penalties[self._own]
        self._solve = None
        self.forget()

    @property
    def y(self) -> Array:
        """The multipliers of all rows. Each block's is a subgradient at `z`."""
        y = np.zeros(len(self.form.b))
        y[self._dual_rows] = self._y
        if self._separable and self.iterations:
            self._separable.fill_multipliers(y)
        return y

    @property
    def infeasibility(self) -> float:
        """‖A x + b − z‖ relative to ‖z‖, on the worst block or equality."""
        size = max(np.abs(self.x).max(initial=0), 1e-4)
        pairs = ((self._rows[rows], self.z[rows]) for rows, _ in self.parts)
        blocks = (np.linalg.norm(a - z) / max(np.linalg.norm(z), size) for a, z in pairs)
        return float(max([np.abs(self._rows[self._equal]).max(initial=0) / size, *blocks]))

    def step(self) -> None:
        """One iteration."""
        v, y, own, equal, rho = self._v, self._y, self._own, self._equal, self._penalties
        if self._solve is None:
            weights = self.form.q.copy()
            weights[self._dual_rows] += rho
            if self._separable:
                self._separable.prepare(self.equations.squares @ weights, self.margins)
            self._solve = (
                self._separable.step if self._separable else partial(_newton, self.equations.factorise(weights))
            )
        self.z = z = np.empty_like(v)
        energy = 0.0
        for (rows, block), penalty, place in zip(self.parts, self.rho.tolist(), self._places, strict=True):
            z[rows] = part = block.prox(v[rows], penalty, self.margins[place])
            energy += penalty * part.dot(part)
        u = v - z
        np.multiply(rho[own], u, out=y[own])

        # Newton's step on the augmented Lagrangian, which is quadratic. As a correction it refines itself.
        pull = self._rows
        squares = self._q * pull if self.equations.couples else None
        pull[own] -= z
        dual = pull[: len(y)]
        dual *= rho
        dual += y
        pull[len(y) :] = 0
        gradient = self._At @ (pull if squares is None else np.add(pull, squares, out=pull))
        gradient += self._c
        gradient += self._diagonal * self.x
        last, self.x = self.x, self._solve(self.x, gradient)
        self._rows = self._A @ self.x
        self._rows += self._b

        residual = self._rows[own] - z
        weighted = self._roots * residual
        self.error = math.sqrt(weighted.dot(weighted)) / (math.sqrt(energy) + math.sqrt(u.dot(y[own])) or 1)
        if self._separable and self._separable.drifts:
            self.error += float(np.linalg.norm(self.x - last) / (np.linalg.norm(self.x) + 1e-4))
        if len(y) > len(z):
            y[equal] += rho[equal] * self._rows[equal]
            self.error += math.sqrt(self._rows[equal] @ self._rows[equal] / (self.x @ self.x + 1e-8))
        residual *= self.relaxation
        image = v + residual
        self._v = self._anderson.next(image, residual, weighted) if self.accelerated and len(v) else image
        self.iterations += 1

    def adapt(self) -> None:
        """Move each ρ to the ratio of the block's recent changes in y and in z: its curvature along the way.

        A block that is wholly active or wholly idle would run away, so all stay near the ratio for the whole.
        """
        (x0, z0, y0), y = self._earlier, self._y
        self._earlier = self.x, self.z, y.copy()
        if not self.parts:
            return
        dy, dz = (np.array([np.linalg.norm(d[rows]) for rows, _ in self.parts]) for d in (y - y0, self.z - z0))
        with np.errstate(all="ignore"):
            wanted, common = dy / dz, np.linalg.norm(dy) / np.linalg.norm(self.x - x0)
        if not np.isnan(common):
            self._common = float(np.clip(np.clip(common, self._common / 10, self._common * 10), 1e-6, 1e6))
        stride = 3 if self.small else 10  # few rows give a noisy ratio
        rho = np.clip(np.where(np.isnan(wanted), self.rho, wanted), self.rho / stride, self.rho * stride)
        rho = np.clip(rho, self._common / _SPREAD, self._common * _SPREAD)
        if np.abs(np.log(rho / self.rho)).max() > math.log(2):
            self.set_penalties(rho)
