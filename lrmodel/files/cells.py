"""What the text of a cell means: a number, a gap or a word."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

Row = Sequence[str | complex]  # to be written: text, or a number with NaN for none

GAPS = frozenset(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "?", "-", "--", "–", "—", ".", ".."}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
YEARS = range(1700, 2201)

_SYMBOL = re.compile(r"[$€£¥₹]\s?|\s?[$€£¥₹%]")
_THOUSANDS = re.compile(r"(?<=\d)['’\u00a0\u202f](?=\d{3}\b)")  # an apostrophe or a non-breaking space
_PLAIN = r"[-+−]?(\d+{point}?\d*|{point}\d+)([eE][-+]?\d+)?"
_GROUPED = r"[-+−]?[1-9]\d{{0,2}}([{thousands} ]\d{{3}})+({point}\d*)?"
NUMBER = re.compile(_PLAIN.format(point="[.,]"))
_EITHER_WAY = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 or 1,234
_BELOW_THOUSAND = re.compile(r"[-+−]?\d{1,3}")
# Also bounds, amounts in brackets, complex numbers and numbers with a unit: not readable, but no labels either.
_QUANTITY = re.compile(
    r"""[-+−(<>~≤≥$€£¥₹\s]*
    (\d{1,3}([.,'’\s]\d{3})+|\d+|(?=[.,]\d))([.,]\d+)?(e[-+]?\d+)?
    ([-+][\d.e+-]+[ij]|\s(?!jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|[ap]m)[a-zµ°/]{1,4})?
    [-)*%$€£¥₹\s]*
    |[-+]?inf(inity)?""",
    re.IGNORECASE | re.VERBOSE,
)


class TypedCell(str):
    """The text of a cell of a workbook or a Parquet file, with the number or date that it is written back as."""

    value: Any

    def __new__(cls, value: Any, decimal: str = ".") -> Self:
        text = str(value).replace(".", decimal) if isinstance(value, float) else str(value).removesuffix(" 00:00:00")
        cell = super().__new__(cls, text)
        cell.value = value
        return cell


class CellError(ValueError):
    """A cell that cannot be read as a number. Whoever knows its line and column adds them to the message."""

    def __init__(self, cell: str, fault: str) -> None:
        super().__init__(f"{cell[:60]!r} {fault}")
        self.cell = cell


@dataclass(frozen=True)
class CellNotation:
    """How one file writes numbers and gaps.

    Attributes
    ----------
    decimal : str
        The decimal mark.
    missing : tuple of str
        Markers for a gap, besides `GAPS`. A number among them matches however it is written.
    certain : bool
        Whether the decimal mark was stated, or is shown by a number such as 0.5.
    grouped : bool
        Whether thousands separators are allowed: the mark was stated, or a number such as 1,234.5 shows them.
    """

    decimal: str = "."
    missing: tuple[str, ...] = ()
    certain: bool = True
    grouped: bool = False

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The numbers that stand for a gap."""
        return [
            float(marker.replace(",", ".").replace("−", "-")) for marker in self.missing if NUMBER.fullmatch(marker)
        ]

    @cached_property
    def _markers(self) -> frozenset[str]:
        return GAPS | {marker.strip().casefold() for marker in self.missing}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return _number_pattern(self.decimal, grouped=self.grouped)

    def read(self, cell: str) -> float | None:
        """Return the cell's finite number, NaN for a gap, or None for anything else."""
        if cell.strip().casefold() in self._markers:
            return math.nan
        text = _bare(cell)
        if not self._pattern.fullmatch(text):
            return None
        text = text.replace(_other(self.decimal), "").replace(" ", "")
        value = float(text.replace("−", "-").replace(",", "."))
        if value in self.missing_numbers:
            return math.nan
        return value if math.isfinite(value) else None

    def is_gap(self, cell: str) -> bool:
        """Tell whether the cell marks a missing value."""
        if not self.missing_numbers:
            return cell.strip().casefold() in self._markers
        value = self.read(cell)
        return value is not None and math.isnan(value)

    def is_number(self, cell: str) -> bool:
        """Tell whether the cell holds an observed value."""
        value = self.read(cell)
        return value is not None and not math.isnan(value)

    def is_word(self, cell: str) -> bool:
        """Tell whether the cell holds text, such as a name or a date, that is not meant as a quantity."""
        return not _QUANTITY.fullmatch(cell.strip()) and self.read(cell) is None

    def is_text(self, column: Iterable[str]) -> bool:
        """Tell whether most cells of a column, besides its gaps, are words."""
        counts = {cell: count for cell, count in Counter(column).items() if not self.is_gap(cell)}
        return 2 * sum(count for cell, count in counts.items() if self.is_word(cell)) > sum(counts.values())

    def read_column(self, cells: Sequence[str]) -> np.ndarray:
        """Return the cells as floats with NaN for gaps, or raise a `CellError` for the first that is neither."""
        if not self.certain:
            _require_clear_point(cells)
        values = self._read_plain(cells)
        if values is not None:
            return values
        meaning = {cell: self.read(cell) for cell in dict.fromkeys(cells)}
        for cell, value in meaning.items():
            if value is None and not self.grouped and re.fullmatch(r"[-+−]?\d*[.,'’\s][\d.,'’\s]+", _bare(cell)):
                raise CellError(cell, "is unlike the other numbers. Correct it, or state the mark with --decimal")
            if value is None:
                raise CellError(cell, "is not a finite number. Correct it, or pass it to --missing if it marks a gap")
        _require_one_unit([cell for cell, value in meaning.items() if value == value])
        return np.fromiter(map(meaning.__getitem__, cells), float, len(cells))

    def _read_plain(self, cells: Sequence[str]) -> np.ndarray | None:
        """Read a column of bare numbers and common gaps with `float`, many times faster than `read`."""
        text = "".join(cells)
        if "_" in text or _other(self.decimal) in text:  # float() would read 1_2 as 12
            return None
        gaps = {spelling: "nan" for marker in self._markers for spelling in (marker, marker.upper())}
        spelled: Iterable[str] = map(gaps.get, cells, cells)
        if self.decimal == ",":
            spelled = (cell.replace(",", ".") for cell in spelled)
        with suppress(ValueError):
            values = np.fromiter(map(float, spelled), float, len(cells))
            if not np.isinf(values).any():
                return np.where(np.isin(values, self.missing_numbers), np.nan, values)
        return None


def find_notation(rows: Sequence[Sequence[str]], separator: str, missing: tuple[str, ...]) -> CellNotation:
    """Tell the decimal mark from the first rows, or raise a ValueError if it might be a thousands separator."""
    cells = [_bare(cell) for cell in dict.fromkeys(cell for row in rows for cell in row)]
    marked = [cell for cell in cells if "." in cell or "," in cell]
    doubtful = [cell for cell in marked if _EITHER_WAY.fullmatch(cell)]
    clear = set(marked) - set(doubtful)
    readable = {}
    for mark in ".,":
        readable[mark] = list(filter(_number_pattern(mark, grouped=True).fullmatch, clear))
    mark = max(readable, key=lambda mark: len(readable[mark]))
    if readable[mark]:
        grouped = not all(map(_number_pattern(mark, grouped=False).fullmatch, readable[mark]))
        return CellNotation(mark, missing, grouped=grouped)

    # The locales that write a thousand as 1.000 separate cells by semicolons or tabs.
    has_whole_numbers = any(_BELOW_THOUSAND.fullmatch(_bare(cell)) for row in rows for cell in row[1:])
    point_is_doubtful = separator == ";" or (separator in "\t|" and has_whole_numbers)
    for cell in doubtful:
        if "," in cell or point_is_doubtful:
            line = next(line for line, row in enumerate(rows, 1) if cell in map(_bare, row))
            raise ValueError(f"line {line}: {_either_way(cell)}")
    return CellNotation(".", missing, certain=False)


def number_format(column: Sequence[str]) -> str:
    """Return how a column writes its numbers, such as "{}%" or "${}", with {} for the number."""
    cells = column if _SYMBOL.search("".join(column)) else []
    for cell in cells:
        if (symbol := _SYMBOL.search(cell)) and any(map(str.isdecimal, cell)):
            return "{}" + symbol[0] if symbol.end() == len(cell.rstrip()) else symbol[0] + "{}"
    return "{}"


def as_id(cell: str) -> str:
    """Return the id in a cell: its text, whatever spaces surround it and however its accents are stored."""
    return unicodedata.normalize("NFC", cell.strip())


def is_blank(cells: Sequence[str]) -> bool:
    """Tell whether all cells are empty."""
    return not "".join(cells).strip()


def _bare(cell: str) -> str:
    """Return a cell without its currency or percent sign, and without separators that can mean nothing else."""
    return _THOUSANDS.sub("", _SYMBOL.sub("", cell.strip(), count=1))


def _number_pattern(decimal: str, *, grouped: bool) -> re.Pattern[str]:
    template = f"{_PLAIN}|{_GROUPED}" if grouped else _PLAIN
    return re.compile(template.format(point=re.escape(decimal), thousands=_other(decimal)))


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def _either_way(cell: str) -> CellError:
    fault = "could hold a decimal mark or a thousands separator. State the decimal mark: --decimal , or --decimal ."
    return CellError(cell, fault)


def _require_clear_point(cells: Sequence[str]) -> None:
    """Refuse 1.200 in a column with 900, unless another number there shows that the point is the decimal mark."""
    distinct = dict.fromkeys(cells)
    pointed = [cell for cell in distinct if "." in cell and NUMBER.fullmatch(_bare(cell))]
    if not pointed or not all(_EITHER_WAY.fullmatch(_bare(cell)) for cell in pointed):
        return
    if any(_BELOW_THOUSAND.fullmatch(_bare(cell)) for cell in distinct):
        raise _either_way(pointed[0])


def _require_one_unit(numbers: list[str]) -> None:
    """Refuse two currencies in a column, or 12% beside 0.12. A currency's sign may be left out."""
    examples = {}  # a cell for each unit
    for cell in numbers:
        symbol = _SYMBOL.search(cell)
        examples[symbol[0].strip() if symbol else ""] = cell
    if "%" not in examples:
        examples.pop("", None)
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise CellError(second, f"has another unit than {first!r}. Write them in one unit")
