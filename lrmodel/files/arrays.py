"""Matrices in NumPy and MATLAB files, alone or with a mask. Nothing is ever unpickled."""

import math
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
import scipy.io
import scipy.sparse

from lrmodel.files.cells import CellNotation
from lrmodel.files.limits import check_shape
from lrmodel.files.masks import choose_matrix
from lrmodel.files.matrix import FileMatrix, observed_entries
from lrmodel.files.options import ReadOptions
from lrmodel.files.streams import check_archive, format_of, open_bytes, parsing


def read_npy(path: Path, options: ReadOptions) -> FileMatrix:
    """Read one array, with NaN for gaps."""
    return from_array(_load_npy(path), options, origin=0)


def read_vector(path: Path, options: ReadOptions) -> FileMatrix | None:
    """Return a .npy file's one-dimensional array as a column. Any other file gives None, and is a matrix's business."""
    if format_of(path) != ".npy" or not path.is_file():
        return None
    array = _load_npy(path)
    return from_array(array[:, None], options, origin=0) if array.ndim == 1 else None


def read_npz(path: Path, options: ReadOptions) -> FileMatrix:
    """Read named arrays, or the sparse matrix that ``scipy.sparse.save_npz`` wrote."""
    variables = load_arrays(path)
    if {"format", "shape", "data"} <= variables.keys():
        with parsing("a .npz file"), open_bytes(path) as stream:
            check_shape(tuple(variables["shape"]), variables["data"].size)
            return from_array(_checked(scipy.sparse.load_npz(stream)), options, origin=0)
    if "format_version" in variables and "Vh" in variables:
        raise ValueError("holds the factors of an answer, not data")
    return _from_variables(variables, options, origin=0)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """Return the arrays of a .npz file by name."""
    with parsing("a .npz file"), open_bytes(path) as stream, ZipFile(stream) as archive:
        check_archive(archive)
        arrays = {}
        for name in archive.namelist():
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = _load_array(member)
    return arrays


def read_mat(path: Path, options: ReadOptions) -> FileMatrix:
    """Read the variables of a MATLAB file up to version 7."""
    with parsing("a MATLAB file"), open_bytes(path) as stream:
        if b"\0" not in stream.read(128):  # every binary version has a zero in its header
            raise ValueError(
                "it is text, as Octave saves by default. Save it with -v7 or, if it holds one dense matrix, "
                "give it the extension .txt"
            )
        stream.seek(0)
        if scipy.io.matlab.matfile_version(stream)[0] > 1:
            raise ValueError("version 7.3 is not supported; in MATLAB, save it with -v7")
        for _, shape, kind in scipy.io.whosmat(stream):
            check_shape(shape, 0 if kind in ("sparse", "logical") else math.prod(shape))
        variables = scipy.io.loadmat(stream, spmatrix=False)
        variables = {name: _checked(value) for name, value in variables.items() if not name.startswith("__")}
    return _from_variables(variables, options, origin=1)


def from_array(array: Any, options: ReadOptions, origin: int, mask: Any = None) -> FileMatrix:
    """Return the entries of a dense or sparse array, or those that `mask` picks, numbered from `origin`."""
    if array.ndim != 2 or array.dtype.kind not in "biufc":
        raise ValueError(f"holds an array of shape {array.shape} and type {array.dtype}, not a matrix of numbers")
    sparse = scipy.sparse.issparse(array)
    array = array.astype(complex if array.dtype.kind == "c" else float, copy=False)
    if mask is not None:
        rows, cols = mask.nonzero()
        values = (scipy.sparse.csr_array(array) if sparse else array)[rows, cols]
    elif sparse:
        stored = array.tocoo()
        rows, cols, values = stored.row, stored.col, stored.data
    else:
        rows, cols, values = observed_entries(array)
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        row, col = rows[infinite[0]] + origin, cols[infinite[0]] + origin
        raise ValueError(f"the entry in row {row}, column {col} is infinite, or too large for double precision")
    kept = ~(np.isnan(values) | np.isin(values, CellNotation(missing=options.missing).missing_numbers))
    labels = [range(origin, origin + side) for side in array.shape]
    notes = []
    if not sparse and kept.sum() == array.size:
        notes.append("The matrix has no gaps. See --missing for a code such as 0.")
    if not kept.all():
        rows, cols, values = rows[kept], cols[kept], values[kept]
    return FileMatrix("sparse" if sparse else "dense", rows, cols, values, labels[0], labels[1], notes)


def _from_variables(variables: dict[str, Any], options: ReadOptions, origin: int) -> FileMatrix:
    array, mask, notes = choose_matrix(variables, options)
    matrix = from_array(array, options, origin, mask)
    matrix.notes.extend(notes)
    return matrix


def _load_npy(path: Path) -> np.ndarray:
    with parsing("a .npy file"), open_bytes(path) as stream:
        return _load_array(stream)


def _load_array(stream: IO[bytes]) -> np.ndarray:
    old = np.lib.format.read_magic(stream) == (1, 0)
    shape, _, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(stream)
    check_shape(shape if len(shape) > 1 else (), math.prod(shape))
    if dtype.hasobject:
        raise ValueError("it holds Python objects, which could run code when loaded; save plain numbers")
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)


def _checked(array: Any) -> Any:
    """Validate the indices of a compressed sparse array, which scipy otherwise trusts."""
    if hasattr(array, "check_format"):
        array.check_format(full_check=True)
    return array
