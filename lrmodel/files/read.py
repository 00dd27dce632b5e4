"""One way in for every kind of file."""

from pathlib import Path

from lrmodel.files.codes import require_no_codes
from lrmodel.files.grid import PARQUET, WORKBOOKS, read_grid
from lrmodel.files.layout import guess_layout, stated_layout
from lrmodel.files.matrix import FileMatrix
from lrmodel.files.options import ReadOptions
from lrmodel.files.streams import format_of
from lrmodel.files.table import read_table

ARRAYS = (".npy", ".npz", ".mat", ".mtx", ".mm")
_FOREIGN = (".xls", ".ods", ".numbers", ".feather", ".h5", ".json", ".pkl", ".rds", ".tar")

# The options that apply to each format.
_ANY = {"missing", "series"}
_COLUMNS = _ANY | {"layout", "labels", "numbers", "columns", "totals"}
_LINES = _COLUMNS | {"header", "header_rows", "skip_rows", "ignore_line", "decimal"}
_TEXT = _LINES | {"separator", "encoding"}
_OPTIONS = {
    ".npy": _ANY,
    **dict.fromkeys((".npz", ".mat"), _ANY | {"variable", "mask", "gap_mask"}),
    **dict.fromkeys((".mtx", ".mm"), _ANY | {"encoding"}),
    **dict.fromkeys(WORKBOOKS, _LINES | {"sheet"}),
    **dict.fromkeys(PARQUET, _COLUMNS),
}


def read_matrix(path: Path, options: ReadOptions | None = None) -> FileMatrix:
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
        raise ValueError(f"{suffix} files are not supported; save the data as .csv, .xlsx, .parquet or .npy")
    _refuse_unused(options, _OPTIONS.get(suffix, _TEXT), f"{suffix or 'text'} files")
    matrix = _read(path, suffix, options)
    if not matrix.values.size:
        raise ValueError("holds no observed entries")
    if options.series is None:  # otherwise only the chosen columns count
        require_no_codes(matrix, options)
    return matrix


def _read(path: Path, suffix: str, options: ReadOptions) -> FileMatrix:
    if suffix in ARRAYS:
        from lrmodel.files import arrays, matrix_market  # scipy.io is slow to import

        readers = {".npy": arrays.read_npy, ".npz": arrays.read_npz, ".mat": arrays.read_mat}
        return readers.get(suffix, matrix_market.read_matrix_market)(path, options)
    grid = read_grid(path, options)
    stated = stated_layout(grid, options)
    layout = stated or guess_layout(grid)
    unused = {"columns"} if layout == "table" else {"labels", "numbers", "totals"}
    _refuse_unused(options, set(vars(options)) - unused, f"--layout {layout}")
    if layout == "table":
        return read_table(grid, options)
    from lrmodel.files.triplets import read_triplets  # pandas is slow to import

    return read_triplets(grid, options, guessed=not stated)


def _refuse_unused(options: ReadOptions, used: set[str], where: str) -> None:
    for name, default in vars(ReadOptions()).items():
        if name not in used and getattr(options, name) != default:
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {where}")
