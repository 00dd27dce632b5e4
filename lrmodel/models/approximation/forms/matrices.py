"""Read a sparse matrix or a LinearOperator as the matrix that it stands for."""

import sys
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from lrmodel.data.observations import MOST_LINES, MOST_OBSERVATIONS
from lrmodel.linalg.arrays import Array, adjoint, gaussian
from lrmodel.linalg.implicit import Implicit
from lrmodel.linalg.limits import TooLargeError
from lrmodel.linalg.pattern import Pattern

_ADJOINT_SLACK = 1e-4  # lets an operator work in single precision


def is_operator(data: Any) -> bool:
    """Whether this is a LinearOperator."""
    return isinstance(data, getattr(sys.modules.get("scipy.sparse.linalg"), "LinearOperator", ()))


def _field(data: Any) -> np.dtype[Any]:
    if len(data.shape) != 2 or 0 in data.shape:
        raise ValueError(f"data must be a matrix with entries, but has the shape {data.shape}")
    return np.dtype(complex if np.dtype(data.dtype).kind == "c" else float)


def read_sparse(data: Any) -> tuple[Pattern, Array, float]:
    """A copy of the stored entries, and their norm."""
    dtype = _field(data)
    if max(data.shape) > MOST_LINES or data.nnz > MOST_OBSERVATIONS:
        raise TooLargeError(f"the limit for data is {MOST_LINES:,} rows or columns and {MOST_OBSERVATIONS:,} entries")
    A = scipy.sparse.csr_array(data.tocsr(), dtype=dtype, copy=True)
    A.check_format()  # the kernels trust the indices
    A.sum_duplicates()
    rows = np.repeat(np.arange(A.shape[0], dtype=np.int32), np.diff(A.indptr))
    if not np.isfinite(size := float(scipy.linalg.norm(A.data, check_finite=False))):
        k = int(np.argmin(np.isfinite(A.data)))
        raise ValueError(
            f"data must be finite, but has {A.data[k]} at ({rows[k]}, {A.indices[k]}). Here a sparse matrix has no "
            "gaps: its absent entries are zeros"
        )
    pattern = Pattern(A.shape, rows, A.indices.astype(np.int32, copy=False))
    vars(pattern)["starts"] = A.indptr.astype(np.int32)  # spares the search for them
    return pattern, A.data, size


def read_operator(data: Any) -> Implicit:
    """A LinearOperator, with its products checked."""
    dtype = _field(data)
    rng = np.random.default_rng(0)
    y, x = (gaussian(rng, (size, 1), dtype) for size in data.shape)
    try:
        data.rmatvec(y[:, 0])
    except NotImplementedError:
        raise TypeError("a LinearOperator as data needs rmatvec as well as matvec") from None
    A = Implicit(data.shape, dtype, partial(_apply, data, dtype), partial(_apply, data.H, dtype))
    image, back = A.times(x), A.adjoint_times(y)
    size = scipy.linalg.norm(image.ravel()) + scipy.linalg.norm(back.ravel())
    if abs(adjoint(y) @ image - adjoint(back) @ x).item() > _ADJOINT_SLACK * size:
        raise ValueError("the LinearOperator's rmatvec must multiply by the conjugate transpose of what matvec does")
    return A


def _apply(A: Any, dtype: np.dtype[Any], block: Array) -> Array:
    image = np.asarray(A.matmat(block), dtype) if block.size else np.zeros((A.shape[0], 0), dtype)
    if not np.isfinite(image).all():
        raise ValueError("data must be finite, but a product with it is not")
    return image
