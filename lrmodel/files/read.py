"""One way in for every kind of file."""

from pathlib import Path

from lrmodel.files.grid import WORKBOOKS, read_grid
from lrmodel.files.layout import guess_layout, stated_layout
from lrmodel.files.matrix import Matrix
from lrmodel.files.options import ReadOptions
from lrmodel.files.streams import format_of
from lrmodel.files.table import read_table
from lrmodel.files.triplets import read_triplets

ARRAYS = (".npy", ".npz", ".mat", ".mtx", ".mm")
_TEXT = {"layout", "header", "skip_rows", "separator", "decimal", "encoding", "missing", "labels", "columns"}
_VARIABLES = {"missing", "variable", "mask", "gap_mask"}
_OPTIONS = {
    ".npy": {"missing"},
    ".npz": _VARIABLES,
    ".mat": _VARIABLES,
    ".mtx": {"missing", "encoding"},
    ".mm": {"missing", "encoding"},
    **dict.fromkeys(WORKBOOKS, _TEXT - {"separator", "encoding"} | {"sheet"}),
}
_FOREIGN = (".xls", ".ods", ".numbers", ".parquet", ".feather", ".h5", ".json", ".pkl", ".rds", ".tar")


def read_matrix(path: Path, options: ReadOptions | None = None) -> Matrix:
    """Read a matrix with gaps, in the format that the extension names; an unknown extension means text.

    Raises
    ------
    ValueError
        If the file is damaged, ambiguous or past a size limit, or has no observed entry.
    """
    options = options or ReadOptions()
    if not path.is_file():
        raise ValueError("is not a regular file; save the data to one first")
    suffix = format_of(path)
    if suffix in _FOREIGN:
        raise ValueError(f"{suffix} files are not supported; save the data as .csv, .xlsx or .npy")
    _refuse_unused(options, _OPTIONS.get(suffix, _TEXT), f"{suffix or 'text'} files")
    matrix = _read(path, suffix, options)
    if not matrix.values.size:
        raise ValueError("holds no observed entries")
    return matrix


def _read(path: Path, suffix: str, options: ReadOptions) -> Matrix:
    if suffix in ARRAYS:
        from lrmodel.files import arrays, matrix_market  # scipy.io is slow to import

        readers = {".npy": arrays.read_npy, ".npz": arrays.read_npz, ".mat": arrays.read_mat}
        return readers.get(suffix, matrix_market.read_matrix_market)(path, options)
    grid = read_grid(path, options)
    if "%MatrixMarket" in "".join(next(grid.rows())):
        raise ValueError("is a Matrix Market file; give it the extension .mtx")
    stated = stated_layout(grid, options)
    layout = stated or guess_layout(grid)
    _refuse_unused(options, set(vars(options)) - {"columns" if layout == "table" else "labels"}, f"--layout {layout}")
    return read_table(grid, options) if layout == "table" else read_triplets(grid, options, guessed=not stated)


def _refuse_unused(options: ReadOptions, used: set[str], where: str) -> None:
    for name, default in vars(ReadOptions()).items():
        if name not in used and getattr(options, name) != default:
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {where}")
