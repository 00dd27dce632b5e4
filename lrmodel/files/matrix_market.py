"""Matrix Market files."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy.io

from lrmodel.files.arrays import from_array
from lrmodel.files.limits import check_shape
from lrmodel.files.matrix import FileMatrix
from lrmodel.files.options import ReadOptions
from lrmodel.files.streams import open_bytes, parsing

_HEADER = re.compile(rb"(\s*%.*\n)*\s*.*\n")  # the banner, the comments and the sizes
_VALUES = {"pattern": 0, "complex": 2}  # on a line, where that is not 1
_NUMBER = rb"[-+]?((\d+\.?\d*|\.\d+)([ed][-+]?\d+|[-+]\d+)?|nan|inf(inity)?)"
# Fortran writes an exponent with a D, or with no letter if it has three digits.
_FORTRAN_EXPONENT = re.compile(rb"(?<=[\d.])([dD]|(?=[-+]))")
_PLUS = re.compile(rb"(?<!\S)\+")
_BLOCK = 2**18  # bytes that are checked at a time


def read_matrix_market(path: Path, options: ReadOptions) -> FileMatrix:
    """Read any storage, field and symmetry. The stored entries are the observed ones."""
    with parsing("a Matrix Market file"):
        encoding = "utf-8-sig" if options.encoding == "utf-8" else options.encoding
        # Only a comment may hold other characters than ASCII's, so none that is replaced is lost from the data.
        with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding, errors="replace") as text:
            content = text.read().encode() + b"\n"
        height, width, entries, storage, field, _ = scipy.io.mminfo(io.BytesIO(content))
        check_shape((height, width), entries)
        if entries > 2 * len(content):
            raise ValueError(f"its header claims {entries:,} entries, more than the file can hold")
        content = _checked(content, 2 if storage == "coordinate" else 0, field)
        if field == "integer":  # or scipy would cut 3.5 to 3
            content = re.sub(rb"(?i)integer", b"real", content, count=1)
        array = scipy.io.mmread(io.BytesIO(content), spmatrix=False)
    matrix = from_array(array, options, origin=1)
    if field == "pattern":
        matrix.notes.append("The file gives positions without values; each is read as 1.")
    return matrix


def _checked(content: bytes, indices: int, field: str) -> bytes:
    """Return the content with its numbers as scipy reads them, or refuse a line that is not what the banner says.

    scipy stops reading a line at the first character that it does not expect, and ignores the rest.
    """
    values = _VALUES.get(field, 1)
    fields = [rb"\+?\d+"] * indices + [_NUMBER] * values
    entry = re.compile(rb"\s*(" + rb"\s+".join(fields) + rb")?\s*", re.IGNORECASE)
    header = _HEADER.match(content)
    start = header.end() if header else 0
    shapes = set(_line_shapes(content, start))
    if not all(map(entry.fullmatch, shapes)):
        lines = enumerate(io.BytesIO(content[start:]), content.count(b"\n", 0, start) + 1)
        line, text = next((line, text) for line, text in lines if not entry.fullmatch(text))
        raise ValueError(
            f"line {line}: {text.decode(errors='replace').strip()[:60]!r} is not {indices} indices and {values} "
            f"number(s) with a decimal point, as the field {field!r} in line 1 says. Correct one of the two lines"
        )
    for pattern, spelling in (_PLUS, b""), (_FORTRAN_EXPONENT, b"e"):
        if any(map(pattern.search, shapes)):
            content = content[:start] + pattern.sub(spelling, content[start:])
    return content


def _line_shapes(content: bytes, start: int) -> Iterator[bytes]:
    """Yield the lines with each run of digits as one 0. Few differ, so checking them costs little."""
    while start < len(content):
        end = content.find(b"\n", start + _BLOCK) + 1 or len(content)
        block = np.frombuffer(content, np.uint8, end - start, start)
        digits = block - ord("0")
        is_digit = (digits < 10).view(np.uint8)
        marked = block - digits * is_digit  # every digit is 0
        marked[1:] += is_digit[1:] & is_digit[:-1]  # all but the first of a run are 1
        yield from set(marked.tobytes().translate(None, b"1").split(b"\n"))
        start = end
