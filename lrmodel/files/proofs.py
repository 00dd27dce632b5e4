"""Verify a proof file, and that it is about the data in hand."""

import os
from pathlib import Path
from typing import Any

from lrmodel import checker
from lrmodel.checker import Proof, ProofError
from lrmodel.checker.fields import Fields
from lrmodel.checker.problem import DATA_KEYS, Data


def verify(path: str | os.PathLike[str], data: Any = None) -> Proof:
    """Recompute a proof's bounds from its file alone, in exact arithmetic.

    Parameters
    ----------
    data
        A data file, or anything that `lrmodel.completion` takes. The proof must be about exactly these entries.

    Raises
    ------
    ProofError
        If the file is damaged, false or too large, or is about other data.
    """
    proof = checker.verify(path)
    if isinstance(data, str | os.PathLike):
        from lrmodel.files.options import ReadOptions
        from lrmodel.files.read import read_matrix

        matrix = read_matrix(Path(data), ReadOptions())
        confirm_data(proof, (matrix.rows, matrix.cols, matrix.values), matrix.shape)
    elif data is not None:
        confirm_data(proof, data)
    return proof


def confirm_data(proof: Proof, data: Any, shape: tuple[int, int] | None = None, *, scalable: bool = False) -> bool:
    """Raise a `ProofError` that names the first difference, unless the proof is about these observations.

    If `scalable`, it may be about their columns as ``--scale`` divides them, and the result tells whether it is.
    """
    from lrmodel.data.observations import observe
    from lrmodel.files.scales import column_scales
    from lrmodel.models.completion.proof.reduced import data_section

    if (stated := proof.data) is None:
        raise ProofError("only the proof of a completion can be compared with a data set, and this is another kind")
    found = observe(data, shape=shape)
    pattern, versions = found.pattern, [found.values]
    if scalable:
        versions.append(found.values / column_scales(pattern.cols, found.values, pattern.shape[1])[pattern.cols])
    candidates = []
    for values in versions:
        candidates.append(given := Data.read(Fields(data_section(pattern, values), "data", DATA_KEYS)))
        if stated.digest() == given.digest():
            return values is not found.values
    if (stated.shape, stated.parts) != (given.shape, given.parts):
        ours, theirs = (f"{'complex ' * (d.parts - 1)}{d.shape[0]:,} × {d.shape[1]:,}" for d in (stated, given))
        raise ProofError(f"the proof is about other data: its matrix is {ours}, and this one is {theirs}")
    fewest = min((_entries(stated) ^ _entries(given) for given in candidates), key=len)
    row, column = min(fewest)[:2]
    raise ProofError(f"the proof is about other data: they first differ at {found.labels.place(row, column)}")


def _entries(data: Data) -> set[tuple[Any, ...]]:
    values = [data.values.unit * x for x in data.values.integers]
    return set(zip(data.rows, data.cols, *(values[k :: data.parts] for k in range(data.parts)), strict=True))
