"""The factors file: an answer of any size, as plain arrays in a .npz file."""

from __future__ import annotations

from typing import IO, TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from lrmodel.core.result import Result
    from lrmodel.files.matrix import FileMatrix

FORMAT_VERSION = 1


def write_factors(stream: IO[bytes], matrix: FileMatrix, result: Result) -> None:
    """Save what is needed to predict any entry: ``(U * s) @ Vh + offset``, and where that is an estimate."""
    U, s, Vh = result.factors
    np.savez(
        stream,
        format_version=FORMAT_VERSION,
        U=U,
        s=s,
        Vh=Vh * matrix.units,
        offset=result.details.offset * matrix.units,
        row_labels=np.asarray(matrix.row_labels),
        column_labels=np.asarray(matrix.column_labels),
        row_part=result.details.row_part,
        column_part=result.details.column_part,
        status=str(result.status),
        gap=result.gap,
    )
