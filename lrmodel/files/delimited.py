"""Rows of cells from and to text with separators."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from lrmodel.files.cells import GAPS, NUMBER, Row
from lrmodel.files.options import ReadOptions
from lrmodel.files.streams import open_bytes, parsing

_BOM = "\ufeff"
_STAND_IN = "\x1f"  # for a separator of several characters, which the csv module does not take
_SIGNED = re.compile(r"[-+][\d.,'’\s$€£¥₹]*(e[-+]?\d+)?[\s%$€£¥₹]*|--|-nan", re.IGNORECASE)  # numbers and gaps
_NEEDS_NO_QUOTES = re.compile(r"\s*|#[\w :.]*")  # a blank line or a plain comment, which quotes would turn into a row
_SEPARATORS = ("::", "\t", ";", "|", ",")  # the later ones also occur inside cells


@dataclass(frozen=True)
class TextStyle:
    """How a text file is written. A space as the separator stands for any run of blanks."""

    separator: str = ","
    encoding: str = "utf-8"
    newline: str = "\n"
    bom: bool = False


def find_style(path: Path, options: ReadOptions) -> TextStyle:
    """Tell the style of a text file from its first lines."""
    lines = list(islice(_lines(path, options.encoding), 200)) or [""]
    newline = lines[0][len(lines[0].rstrip("\r\n")) :] or "\n"
    separator = options.separator or _find_separator(lines)
    return TextStyle(separator, options.encoding, newline, lines[0].startswith(_BOM))


def read_rows(path: Path, style: TextStyle) -> Iterator[list[str]]:
    """Yield the cells of each row, blank rows included."""
    lines = _lines(path, style.encoding)
    first = next(lines, "").removeprefix(_BOM)
    count = 0
    try:
        for row in _split(chain([first], lines), style.separator):
            count += 1
            is_comment = style.separator == " " and row[:1] == ["#"]  # it is no row, however many words it has
            yield [" ".join(row)] if is_comment else row
    except csv.Error as error:
        raise ValueError(f"line {count + 1}: {error}; is a quotation mark left open?") from error


def read_frames(
    path: Path, style: TextStyle, decimal: str, types: list[str], skipped: list[int], size: int
) -> Iterator[Any]:
    """Yield DataFrames of `size` lines with columns of these types, several times faster than `read_rows`.

    Short lines are padded with empty cells, and a cell that is too long for a type such as "S8" is cut.
    """
    import pandas as pd  # slow to import

    class OneSeparator(io.TextIOWrapper):
        """pandas' fast parser takes no separator of several characters either."""

        def read(self, size: int | None = -1) -> str:
            return (super().read(size) + self.readline()).replace(style.separator, delimiter)

    delimiter = _delimiter(style.separator)
    gaps = [*GAPS, *map(str.upper, GAPS)]
    # Before 3.1, pandas rounds numbers correctly only if asked to.
    exact = {"float_precision": "round_trip"} if np.lib.NumpyVersion(pd.__version__) < "3.1.0" else {}
    with parsing("text"), open_bytes(path) as stream, OneSeparator(stream, style.encoding, newline="") as text:
        yield from pd.read_csv(
            text,
            sep=r"\s+" if delimiter == " " else delimiter,
            skipinitialspace=True,
            skiprows=skipped,
            decimal=decimal,
            names=range(len(types)),
            dtype=dict(enumerate(types)),
            keep_default_na=False,
            na_values={k: gaps for k, kind in enumerate(types) if kind == "float64"},
            chunksize=size,
            low_memory=False,
            **exact,
        )


def number_text(number: complex, decimal: str) -> str:
    """Return the shortest text that reads back as this number."""
    return repr(number).strip("()").removesuffix(".0").replace(".", decimal)


def write_rows(stream: IO[bytes], rows: Iterable[Row], style: TextStyle, decimal: str) -> None:
    """Write rows in a style, with an apostrophe before any text that a spreadsheet would run as a formula."""
    delimiter = _delimiter(style.separator)
    blank = "NA" if delimiter == " " else ""

    def cell(content: str | complex) -> str:
        if not isinstance(content, str):
            return number_text(content, decimal) if content == content else blank
        if content.lstrip().startswith(("=", "+", "-", "@")) and not _SIGNED.fullmatch(content.strip()):
            return "'" + content
        return content or blank

    text = codecs.getwriter(style.encoding)(stream)
    text.write(_BOM * style.bom)
    for row in rows:
        line = io.StringIO()
        if len(row) == 1 and isinstance(row[0], str) and _NEEDS_NO_QUOTES.fullmatch(row[0]):
            line.write(row[0].strip())
        else:  # the default line end makes the writer quote both kinds of line break inside a cell
            csv.writer(line, delimiter=delimiter).writerow(map(cell, row))
        text.write(line.getvalue().removesuffix("\r\n").replace(delimiter, style.separator) + style.newline)


def _lines(path: Path, encoding: str) -> Iterator[str]:
    with parsing("text"), open_bytes(path) as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
        try:
            yield from text
        except UnicodeError as error:
            raise ValueError(
                f"it is not in {encoding}. Name its encoding, such as --encoding cp1252 or --encoding utf-16"
            ) from error


def _delimiter(separator: str) -> str:
    return separator if len(separator) == 1 else _STAND_IN


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    elif len(separator) > 1:
        lines = (line.replace(separator, _STAND_IN) for line in lines)
    return csv.reader(lines, delimiter=_delimiter(separator), skipinitialspace=True, strict=True)


def _find_separator(lines: list[str]) -> str:
    """Return the separator that cuts the most lines into equally many cells."""

    def regular_rows(separator: str) -> list[list[str]]:
        rows = []
        try:
            for row in _split((line.removeprefix(_BOM) for line in lines if line.strip()), separator):
                rows.append(row)
        except csv.Error:  # a wrong separator, or a fault that read_rows reports with its line
            pass
        widths = Counter(len(row) for row in reversed(rows)).most_common(1)
        return [row for row in rows if len(row) == widths[0][0] > 1]

    counts = {separator: len(regular_rows(separator)) for separator in _SEPARATORS}
    most = max(counts.values())
    best = next(separator for separator, count in counts.items() if count >= 0.8 * most)
    spaced = regular_rows(" ")
    if not most:
        return " " if spaced else ","
    only_decimal_commas = all(NUMBER.fullmatch(cell) for row in spaced for cell in row if "," in cell)
    return " " if best == "," and len(spaced) >= most and only_decimal_commas else best
