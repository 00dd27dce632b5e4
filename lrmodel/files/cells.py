"""What the text of a cell means: a number, a gap or a word."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

Row = Sequence[str | complex]  # to be written: text, or a number with NaN for none

GAPS = frozenset(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "?", "-", "--", "–", "—", ".", ".."}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)

_PLAIN = r"[-+−]?(\d+{0}?\d*|{0}\d+)([eE][-+]?\d+)?"
_GROUPED = r"[-+−]?[1-9]\d{{0,2}}([{1}'’\s]\d{{3}})+({0}\d*)?"
NUMBER = re.compile(_PLAIN.format("[.,]"))
_EITHER_WAY = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
# Amounts, percentages, grouped digits, bounds and complex numbers: meant as numbers, unlike dates and codes.
_DRESSED = re.compile(
    r"[-+−(<>~≤≥$€£¥\s]*(\d{1,3}([.,'’\s]\d{3})+|\d+)([.,]\d+)?([eE][-+]?\d+)?"
    r"([-+][\d.eE+-]+[ij])?[)%$€£¥\s]*|[-+]?inf(inity)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Notation:
    """How one file writes numbers and gaps.

    Attributes
    ----------
    decimal : str
        The decimal mark.
    missing : tuple of str
        Markers for a gap, besides `GAPS`. A number among them matches however it is written.
    grouped : bool
        Whether thousands separators are allowed, which is safe only if the user stated the decimal mark.
    """

    decimal: str = "."
    missing: tuple[str, ...] = ()
    grouped: bool = False

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        template = f"{_PLAIN}|{_GROUPED}" if self.grouped else _PLAIN
        return re.compile(template.format(re.escape(self.decimal), "," if self.decimal == "." else "."))

    @cached_property
    def _markers(self) -> frozenset[str]:
        return GAPS | {marker.strip().casefold() for marker in self.missing}

    @cached_property
    def sentinels(self) -> list[float]:
        """The numbers that stand for a gap."""
        return [float(marker.replace(",", ".")) for marker in self.missing if NUMBER.fullmatch(marker)]

    def read(self, cell: str) -> float | None:
        """Return the cell's finite number, NaN for a gap, or None for anything else."""
        text = cell.strip()
        if text.casefold() in self._markers:
            return math.nan
        if not self._pattern.fullmatch(text):
            return None
        value = float(re.sub(r"[^-+\deE" + self.decimal + "]", "", text.replace("−", "-")).replace(",", "."))
        if value in self.sentinels:
            return math.nan
        return value if math.isfinite(value) else None

    def is_gap(self, cell: str) -> bool:
        """Tell whether the cell marks a missing value."""
        value = self.read(cell)
        return value is not None and math.isnan(value)

    def is_number(self, cell: str) -> bool:
        """Tell whether the cell holds an observed value."""
        value = self.read(cell)
        return value is not None and not math.isnan(value)

    def is_text(self, column: Iterable[str]) -> bool:
        """Tell whether a column has more different words than different numbers, however dressed."""
        filled = [cell.strip() for cell in set(column) if not self.is_gap(cell)]
        return 2 * sum(not (NUMBER.fullmatch(cell) or _DRESSED.fullmatch(cell)) for cell in filled) > len(filled)

    def read_column(self, cells: Sequence[str], lines: Sequence[int], name: str, advice: str) -> np.ndarray:
        """Return the cells as floats with NaN for gaps, or raise a ValueError that names the first word."""
        if self.decimal == "." and "_" not in "".join(cells):  # float() would read 1_2 as 12
            with suppress(ValueError):
                values = np.fromiter(map(float, cells), float, len(cells))
                if np.isfinite(values).all():
                    return np.where(np.isin(values, self.sentinels), np.nan, values)
        meaning = {cell: self.read(cell) for cell in dict.fromkeys(cells)}
        for cell, value in meaning.items():
            if value is None:
                if re.fullmatch(r"[-+−\d\s]*[.,'’\s][\d.,'’\s]+", cell.strip()) and not self.grouped:
                    advice = "state the decimal mark with --decimal, which also allows thousands separators"
                raise ValueError(
                    f"line {lines[cells.index(cell)]}, column {name}: {cell[:60]!r} is not a finite number. "
                    f"Correct it, pass it to --missing if it marks a gap, or {advice}"
                )
        return np.fromiter(map(meaning.__getitem__, cells), float, len(cells))


def find_decimal(rows: Sequence[Sequence[str]], separator: str) -> str:
    """Return the decimal mark of the rows, or raise a ValueError if it might be a thousands separator."""
    cells = dict.fromkeys(cell.strip() for row in rows for cell in row)
    marked = {mark: [cell for cell in cells if mark in cell and NUMBER.fullmatch(cell)] for mark in ".,"}
    sure = {mark: sum(not _EITHER_WAY.fullmatch(cell) for cell in marked[mark]) for mark in ".,"}
    if any(sure.values()):
        return max(sure, key=sure.__getitem__)
    # Semicolons are the separator of the locales that write a thousand as 1.000.
    if doubtful := marked[","] or (marked["."] if separator == ";" else []):
        line = next(number for number, row in enumerate(rows, 1) if doubtful[0] in map(str.strip, row))
        raise ValueError(
            f"line {line}: {doubtful[0]!r} could hold a decimal mark or a thousands separator. "
            "State the decimal mark: --decimal , or --decimal ."
        )
    return "."
