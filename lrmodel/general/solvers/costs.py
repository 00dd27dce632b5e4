"""What a conic solver would spend on a program, estimated from its structure."""

import numpy as np

from lrmodel.general.form.program import Program
from lrmodel.linalg.layouts import Eigen, Singular

# The time of a whole solve by Clarabel, in steps of ADMM on a small program, for each:
_ROW, _NONZERO = 0.06, 0.01
_CUBE = 5e-5  # unit of the cubed order of a dense block in its factorisation


def orders(form: Program) -> list[int]:
    """The orders of the semidefinite cones that a conic solver makes of the blocks."""
    layouts = [getattr(getattr(block, "norm", block), "layout", None) for _, block in form.parts]
    sides = [
        (layout.shape[0] if isinstance(layout, Eigen) else sum(layout.shape), layout.is_complex)
        for layout in layouts
        if isinstance(layout, Eigen | Singular)
    ]
    return [side * (1 + is_complex) for side, is_complex in sides]


def interior_steps(form: Program) -> float:
    """The steps that ADMM can take on a small program in the time of one solve by Clarabel."""
    # A semidefinite cone is one dense block. The user's variables may fill another, if enough rows couple them.
    dense = [n * (n + 1) // 2 for n in orders(form)]
    dense.append(min(form.own, int(np.count_nonzero(np.diff(form.A.indptr) > 2))))
    return _ROW * len(form.b) + _NONZERO * form.A.nnz + _CUBE * sum(float(order) ** 3 for order in dense)
