"""The lifted relaxation of a structured problem, as a plain cvxpy problem."""

import cvxpy as cp
import numpy as np

from lrmodel.language.parts import Reading
from lrmodel.linalg.limits import TooLargeError
from lrmodel.models.structured.form.lifting import Lifting
from lrmodel.models.structured.least_change import least_change

MOST_ORDER = 1500  # of the lifted matrix; a conic solver needs over a kilobyte for each entry


def lifted(reading: Reading) -> cp.Problem:
    """The semidefinite program of `Lifting`, in the user's units. Its optimum bounds the problem's.

    The problem's variables are tied to the lifted matrix's first block row. Where the relaxation is tight and has
    one solution, they take the values of the global optimum.
    """
    if (found := least_change(reading)) is None or not found.exact:
        raise ValueError(
            'kind="lifted" needs a well-conditioned sum of squares to minimise, one rank limit, and no other '
            'constraints than fixed entries; use kind="perspective"'
        )
    scaled, form = found.scaled, found.scaled.form
    if (size := Lifting.size(form)) is None:
        raise ValueError(
            'kind="lifted" needs a Hankel or Toeplitz matrix, or a rank limit one below the smaller side of the '
            'matrix; use kind="perspective"'
        )
    if size[0] > MOST_ORDER:
        raise TooLargeError(f"the lifted matrix would have the order {size[0]:,}, and the limit is {MOST_ORDER:,}")
    # Solvers are quickest when the optimum is about 1, and the least singular value tells its size.
    narrow = form.window(form.rank + 1)(form.data)
    lifting = Lifting.near(form, np.linalg.svd(narrow, compute_uv=False)[-1] ** 2)
    X, m = cp.Variable((len(lifting.stack),) * 2, symmetric=True, name="lifted"), lifting.m
    p, q, r, s = lifting.symmetries()
    constraints = [X >> 0, cp.trace(X[:m, :m]) == 1]
    if len(p):
        constraints.append(X[p, q] == X[r, s])
    if lifting.stack.any():
        constraints.append(X @ (lifting.stack / np.linalg.norm(lifting.stack, 2)) == 0)

    blocks = np.eye(len(lifting.present))
    a = cp.sum(cp.vstack([X[k, k::m] for k in range(m)]), axis=0)
    origin, *moved = (found.coordinates(lifting.lower(blocks[0] + row) * scaled.unit) for row in [0, *blocks[1:]])
    x = origin + (np.transpose(moved) - origin[:, None]) @ a[1:] if moved else origin
    for variable in reading.space.variables:
        constraints.append(cp.reshape(variable, -1, order="C") == reading.space.affine(variable).matrix @ x)
    cost = cp.sum(cp.multiply(scaled.objective(lifting.unit) * lifting.objective, X)) + found.constant
    cost += 0 if reading.root else reading.objective.constant
    return cp.Problem(cp.Minimize(cost) if reading.sign > 0 else cp.Maximize(-cost), constraints)
