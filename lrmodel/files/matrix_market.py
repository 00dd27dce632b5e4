"""Matrix Market files."""

import io
import re
from pathlib import Path

import scipy.io

from lrmodel.files.arrays import from_array
from lrmodel.files.limits import check_shape
from lrmodel.files.matrix import Matrix
from lrmodel.files.options import ReadOptions
from lrmodel.files.streams import open_bytes, parsing

_COMMENTS = re.compile(rb"(\s*%.*\n)*")
_IN_NUMBERS = b"0123456789+-.eE \t\nNnAaIiFfTtYy"  # the letters spell NaN and Infinity


def read_matrix_market(path: Path, options: ReadOptions) -> Matrix:
    """Read any storage, field and symmetry. The stored entries are the observed ones."""
    with parsing("a Matrix Market file"), open_bytes(path) as stream:
        with io.TextIOWrapper(stream, options.encoding, "replace") as text:  # scipy knows fewer line ends
            content = text.read().removeprefix("\ufeff").encode() + b"\n"
        height, width, entries, _, field, _ = scipy.io.mminfo(io.BytesIO(content))
        check_shape((height, width), entries)
        if entries > 2 * len(content):
            raise ValueError(f"its header claims {entries:,} entries, more than the file can hold")
        _check_characters(content)
        if field == "integer":  # or scipy would cut 3.5 to 3
            content = re.sub(rb"(?i)integer", b"real", content, count=1)
        array = scipy.io.mmread(io.BytesIO(content), spmatrix=False)
    matrix = from_array(array, options, origin=1)
    if field == "pattern":
        matrix.notes.append("The file gives positions without values; each is read as 1.")
    return matrix


def _check_characters(content: bytes) -> None:
    """Refuse what scipy would silently cut a number short at, as in 3,5 or 1D3."""
    comments = _COMMENTS.match(content)
    start = comments.end() if comments else 0
    if stray := content[start:].translate(None, _IN_NUMBERS):
        place = content.index(stray[:1], start)
        text = content[content.rfind(b"\n", 0, place) + 1 : content.index(b"\n", place)].decode()
        line = content.count(b"\n", 0, place) + 1
        raise ValueError(f"line {line}: {text[:60]!r} is not numbers with decimal points, separated by spaces")
