"""A lazy operator, its adjoint and its matrix all agree with cvxpy's own evaluation."""

import cvxpy as cp
import numpy as np
import pytest

from lrmodel.language import operators
from lrmodel.language.affine import Space
from lrmodel.language.trees import evaluate

rng = np.random.default_rng(0)
N = 24
A, B, TALL = rng.normal(size=(30, N)), rng.normal(size=(N, 28)), rng.normal(size=(6 * N, N))
COMPLEX, DENSE = TALL + 1j * rng.normal(size=TALL.shape), rng.normal(size=(40, N * N))
MASK = rng.random((30, 28)) < 0.5
X, S, H = cp.Variable((N, N)), cp.Variable((N, N), symmetric=True), cp.Variable((N, N), hermitian=True)
T = cp.Variable((N, 4, 6))

SPELLINGS = {
    "left": A @ X - 1,
    "right": X.T @ B,
    "both sides": A @ S @ B,
    "a sum inside": A @ (X + S) @ B,
    "a sum outside": A @ X + 2 * A @ S - X[0],
    "a mask": cp.multiply(MASK, A @ X @ B - 1),
    "fancy indices": (A @ X @ B)[np.nonzero(MASK)],
    "a diagonal": cp.diag(TALL @ X @ TALL.T),
    "a complex diagonal": cp.real(cp.diag(COMPLEX @ H @ COMPLEX.conj().T)),
    "complex parts": cp.imag(COMPLEX @ cp.conj(COMPLEX.T @ (TALL @ H))),
    "a dense map": DENSE @ cp.vec(X, order="F"),
    "a stack": cp.vstack([A @ X, X, A @ S]),
    "row sums": cp.sum(A @ X, axis=1),
    "centring": X - cp.sum(X, axis=0, keepdims=True) / N,
    "a tensor": A @ cp.reshape(cp.transpose(T, (0, 2, 1)), (N, -1), order="F"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_an_operator_is_its_expression(name):
    expression = SPELLINGS[name]
    space = Space(expression.variables())
    of, x = space.affine(expression), rng.normal(size=space.size)
    expected = evaluate(expression, space.values(x))
    assert of.is_lazy
    np.testing.assert_allclose(of(x), expected, atol=1e-8)
    np.testing.assert_allclose(of.matrix @ x + of.offset, expected.ravel(), atol=1e-8)

    y = rng.normal(size=expression.size) * (1 + 2j if of.is_complex else 1)
    adjoint = operators.adjoint_times(of.operator, y).real
    np.testing.assert_allclose(adjoint, (of.matrix.conj().T @ y).real, atol=1e-8)
    assert (of.magnitudes @ abs(x) >= (1 - 1e-12) * (abs(of.matrix) @ abs(x))).all()


def test_equal_maps_are_told_from_nearly_equal_ones():
    space = Space([X])
    assert space.affine(A @ X).same(space.affine((X.T @ A.T).T))
    assert not space.affine(A @ X).same(space.affine((A * (1 + 1e-15)) @ X))
    assert not space.affine(A @ X).same(space.affine(A @ X.T))
