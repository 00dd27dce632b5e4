"""Variable projection onto a family of subspaces: series with common poles, or polynomials with a common factor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.marquardt import Expansion
from lrmodel.linalg.subspaces import WEAKEST, Subspaces, lengths, weighted
from lrmodel.models.structured.form.problem import FIXED_WEIGHT, Fit, Structured

EXACT = (1 / FIXED_WEIGHT,)
GRADUAL = (1e-2, 1e-4, 1e-6, 1e-9, 1e-12, *EXACT)
"""For more fixed values than a subspace can meet: a stiff penalty at once would leave the descent a narrow valley."""


@dataclass(frozen=True, eq=False)
class _Part:
    """A weighted least-squares fit. The weighted basis, times `inverse`, gives the orthonormal rows Q."""

    root: Any
    Q: Array
    inverse: Array
    coefficients: Array
    residual: Array
    values: Array

    @classmethod
    def of(cls, basis: Array, root: Any, data: Array) -> "_Part":
        rows = weighted(root, basis)
        sizes = lengths(root, basis, rows)
        rows /= sizes[:, None]
        Q, R = scipy.linalg.qr(rows.T, overwrite_a=True, mode="economic", check_finite=False)
        if R.shape[0] == R.shape[1] > 0 and scipy.linalg.lapack.dtrcon(R)[0] * abs(R).max() > len(R) * WEAKEST:
            Q, inverse = Q.T, scipy.linalg.lapack.dtrtri(R)[0].T / sizes
        else:
            U, s, Vh = np.linalg.svd(R, full_matrices=False)
            keep = s > WEAKEST
            Q, inverse = U[:, keep].T @ Q.T, Vh[keep] / s[keep, None] / sizes
        residual = weighted(root, data[None])[0]
        along = np.zeros(len(Q))
        for _ in range(2):  # the second pass clears what rounding left in heavily weighted rows
            more = Q @ residual
            along, residual = along + more, residual - more @ Q
        coefficients = along @ inverse
        return cls(root, Q, inverse, coefficients, residual, coefficients @ basis)

    def expansion(self, model: Subspaces) -> tuple[Array, Array, Array]:
        residual = self.residual.view(self.values.dtype)
        pull = residual * self.root if self.root.ndim == 1 else self.root.conj().T @ residual
        tangent, cross, second = model.derivatives(self.coefficients, pull)
        T = weighted(self.root, tangent)
        inside, turned = self.Q @ T.T, self.inverse @ cross
        if T.size and inside.size:  # T −= insideᵀ·Q, without another array as long as the series
            T = scipy.linalg.blas.dgemm(-1, self.Q.T, inside, 1, T.T, overwrite_c=True).T
        outside, mixed, turning = T @ T.T, inside.T @ turned, turned.T @ turned
        return -T @ self.residual, outside + turning, outside - turning + mixed + mixed.T - second


class Image:
    """The data projected onto one member of the family. See `parametrisation.ModelTrial`."""

    def __init__(self, form: Structured, parts: Sequence[Array], model: Subspaces, softness: float) -> None:
        self._form, self._places, self._model, self._softness = form, parts, model, softness
        self._parts = [
            _Part.of(model.basis(len(part)), form.root(part, 1 / softness), form.data[part]) for part in parts
        ]
        cost = sum(float(part.residual @ part.residual) for part in self._parts)
        self.cost = cost if math.isfinite(cost) else math.inf

    def fit(self) -> Fit:
        values = self._form.data.copy()
        for places, part in zip(self._places, self._parts, strict=True):
            values[places] = part.values
        return Fit(values, self._model)

    def expansion(self) -> Expansion:
        terms = zip(*(part.expansion(self._model) for part in self._parts), strict=True)
        gradient, gauss_newton, hessian = (np.sum(each, axis=0) for each in terms)
        scale = np.sqrt(gauss_newton.diagonal())
        return Expansion(gradient, gauss_newton, hessian, np.maximum(scale, 1e-12 * scale.max(initial=0) or 1.0))

    def moved(self, step: Array) -> "Image":
        return Image(self._form, self._places, self._model.moved(step), self._softness)
