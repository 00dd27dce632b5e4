"""lrmodel reads expressions as cvxpy evaluates them, and names what it cannot read."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import lrmodel as lr
from lrmodel.language.affine import Space
from lrmodel.linalg.arrays import dense

rng = np.random.default_rng(0)
C = rng.standard_normal((4, 4))
Z = C + 1j * C.T
EXPRESSIONS = {
    "index": lambda X: X[1:, ::-2] - 2 * X[[0, 0, 3], :2],
    "mask": lambda X: X[C > 0] / 3,
    "transpose": lambda X: X.T + X.H - 1j,
    "parts": lambda X: cp.real(X * 1j) - cp.imag(cp.conj(X * (2 + 1j))),
    "products": lambda X: Z @ X @ sp.csr_array(C[:, :2]) + cp.multiply(Z[:, :1], X[:, :2]),
    "vectors": lambda X: C[0] @ X + X @ C[1] + X[0] @ C + X[1] @ C[2],
    "sums": lambda X: cp.sum(X, axis=0) + cp.mean(X, axis=1) + cp.sum(X) + cp.trace(X),
    "stacks": lambda X: cp.bmat([[X, C], [cp.diag(X[0]), cp.reshape(X, (4, 4), order="F")]]),
    "diagonals": lambda X: cp.hstack([cp.diag(X), cp.diag(X, 1), cp.vec(cp.upper_tri(X), order="C"), 1]),
    "cumulative": lambda X: cp.cumsum(X, axis=1) + cp.diff(cp.vstack([X, X[:1]]), axis=0),
    "kron": lambda X: cp.kron(Z[:2, :3], X),
    "convolution": lambda X: cp.convolve(C[0], X[1]),
    "structure": lambda X: lr.hankel(X, 2) + lr.toeplitz(X, 2),
}
ATTRIBUTES = [{}, {"symmetric": True}, {"complex": True}, {"hermitian": True}, {"imag": True}]


@pytest.mark.parametrize("attributes", ATTRIBUTES, ids=str)
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_affine_maps(name, attributes):
    X = cp.Variable((4, 4), **attributes)
    space = Space([cp.Variable(2), X])
    x = np.random.default_rng(1).standard_normal(space.size)
    X.value = space.values(x)[X.id]
    expression = EXPRESSIONS[name](X)
    assert_allclose(space.affine(expression)(x), dense(expression.value), atol=1e-12)
    assert_allclose(space.coordinates(space.values(x)), x)


X, x = cp.Variable((2, 2), name="X"), cp.Variable(2, name="x")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: (0, [lr.rank(X) >= 1]), r"only an upper limit.*rank\(X\) <= r"),
        (lambda: (0, [lr.rank(X) == 1]), "only an upper limit"),
        (lambda: (0, [cp.Constant(1) <= lr.rank(X)]), "only an upper limit"),
        (lambda: (0, [lr.rank(X) <= 1.5]), "whole number"),
        (lambda: (0, [lr.rank(X) <= -1]), "whole number"),
        (lambda: (0, [lr.rank(X) <= x[0]]), "limit must be a number"),
        (lambda: (0, [lr.rank(X) + 1 <= 2]), "can only be used as"),
        (lambda: (lr.rank(X), []), "can only be used as"),
        (lambda: (0, [lr.rank(x) <= 1]), "needs a matrix, but x"),
        (lambda: (0, [lr.rank(cp.abs(X)) <= 1]), r"affine.*abs\(X\)"),
        (lambda: (cp.sum(X @ X), []), "X @ X is neither"),
        (lambda: (0, [cp.normNuc(X) >= 1]), r"normNuc\(X\).*DCP"),
        (lambda: (cp.sum(cp.Variable(2, boolean=True, name="b")), []), "b is an integer"),
        (lambda: (cp.sum_squares(x - cp.Parameter(2, name="p")), []), "p has no value"),
        (lambda: (cp.sum_squares(x - np.array([1, np.nan])), []), "NaN"),
        (lambda: (0, []), "no variables"),
        (lambda: (cp.sum(cp.Variable((10**5, 10**5))), []), "limit is"),
    ],
)
def test_what_is_refused(write, message):
    with pytest.raises(ValueError, match=message):
        objective, constraints = write()
        lr.solve(cp.Problem(cp.Minimize(objective), constraints))


def test_the_rank_constraint_is_never_dropped():
    problem = cp.Problem(cp.Minimize(cp.sum_squares(X - np.eye(2))), [lr.rank(X) <= 1])
    with pytest.raises(cp.DCPError, match="rank"):
        problem.solve()
    with pytest.raises(ValueError, match="relax"):
        lr.solve(problem, method="conic")
    with pytest.raises(TypeError, match="cvxpy Problem"):
        lr.solve([problem])
