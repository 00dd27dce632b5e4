"""Which columns of a table name its rows, and which measure them."""

import re
from collections.abc import Sequence

import numpy as np

from lrmodel.files.cells import YEARS, CellNotation

_ID = re.compile(
    r"(?i:(.*[ _.-]|user|item|customer|patient|subject|sample|product|row)?id|zip|postcode|date|timestamp"
    r"|unnamed: 0|rownames)|.*[a-z](Id|ID)"
)
_CALENDAR = re.compile(r"year|yr|fy|quarter|month|week|day", re.IGNORECASE)
_INDEX = re.compile(r"|index|row|no\.?|#|code|user|subject|sample|time", re.IGNORECASE)  # only as the first name
_LEADING_ZERO = re.compile(r"0\d+")
_UNIX_TIMES = 1e9, 2**31  # in seconds: the years 2001 to 2038
_TELLING = 5  # rows; fewer are in order, or of one length, by chance


def names_an_index(name: str) -> bool:
    """Tell whether a header that starts with this name has the rows' names below it."""
    return any(pattern.fullmatch(name) for pattern in (_ID, _CALENDAR, _INDEX))


def holds_labels(place: int, header: list[str] | None, column: Sequence[str], notation: CellNotation) -> bool:
    """Tell whether a column plainly names rows: by its text, by its own name, or by its leading zeros."""
    if header and _ID.fullmatch(header[place]):
        return True
    if _holds_words(place, column, notation):
        return True
    if header and _CALENDAR.fullmatch(header[place]) and _holds_dates(header[place], column, notation):
        return True
    if (place > 0 and not header) or any(map(notation.is_gap, column)):
        return False
    if header and place == 0:
        only_word = len(header) > 2 and not notation.is_number(header[0]) and all(map(notation.is_number, header[1:]))
        if only_word or names_an_index(header[0]):
            return True
    return any(_LEADING_ZERO.fullmatch(cell.strip()) for cell in column)


def doubtful_column(array: np.ndarray, stated: list[int], *, leads: bool) -> tuple[int, str] | None:
    """Return a full column that looks like years, dates or ids while the others do not, and what it looks like.

    The `stated` columns are known to be measurements. Years, dates and a count of the rows show in any place. Other
    ids are looked for only in the first column, which `leads` the file if no labels come before it.
    """
    columns = [column[~np.isnan(column)] for column in array.T]
    suspects = ~np.isnan(array).any(axis=0)
    suspects[stated] = False
    kinds = {"years": _could_be_years, "dates": _could_be_dates, "the rows' numbers": _counts_rows}
    for kind, looks_like in kinds.items():
        alike = np.array([looks_like(column) for column in columns])
        if (alike & suspects).any() and 2 * alike.sum() <= len(columns):
            return int((alike & suspects).argmax()), kind
    if not suspects[0] or len(array) < _TELLING:
        return None
    # A trait that all other columns share says nothing about the first.
    others = [column for column in columns[1:] if len(column) > 1]
    traits = [_are_serial_numbers, _are_in_order, _are_long_codes] if leads else [_are_serial_numbers]
    if any(trait(columns[0]) and not all(map(trait, others)) for trait in traits):
        return 0, "ids or times"
    if leads and _are_distinct(columns[0]) and others and all((column % 1).any() for column in others):
        return 0, "ids or times"
    return None


def _holds_words(place: int, column: Sequence[str], notation: CellNotation) -> bool:
    """A column with a number in it holds measurements, unless it is the first and gives each row its own name."""
    filled = (cell for cell in column if not notation.is_gap(cell))
    first = next(filled, None)
    if first is not None and notation.is_word(first) and all(map(notation.is_word, set(filled))):
        return True
    return place == 0 and len(set(column)) == len(column) and notation.is_text(column)


def _holds_dates(name: str, column: Sequence[str], notation: CellNotation) -> bool:
    """Tell whether a column named like a part of a date holds that. Only years are often left out where they repeat."""
    values = np.array([notation.read(cell) for cell in set(column)], float)
    if name.casefold() in ("year", "yr", "fy") and np.isin(values[~np.isnan(values)], YEARS).all():
        return True
    return bool((values % 1 == 0).all())


def _could_be_years(values: np.ndarray) -> bool:
    return len(values) > 2 and YEARS[0] <= values.min() <= values.max() <= YEARS[-1] and not (values % 1).any()


def _could_be_dates(values: np.ndarray) -> bool:
    """Tell whether whole numbers are all dates such as 20241231, or are Unix times in order."""
    if len(values) < 3 or (values % 1).any():
        return False
    year = values // 10_000
    month = values // 100 % 100
    day = values % 100
    if _could_be_years(year) and ((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all():
        return True
    if len(values) < _TELLING or not _are_in_order(values):
        return False
    earliest, latest = _UNIX_TIMES
    return any(earliest <= values[0] / per_second and values[-1] / per_second <= latest for per_second in (1, 1000))


def _counts_rows(values: np.ndarray) -> bool:
    """Tell whether the values go up by one from 0 or 1, and are more than the five of a rating scale."""
    return len(values) > 5 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _are_serial_numbers(values: np.ndarray) -> bool:
    """Tell whether distinct whole numbers are a count in any order, or are long and share their first digit."""
    is_count = len(values) >= _TELLING and np.ptp(values) < len(values)
    return bool(is_count or (values.min() >= 1000 and np.ptp(values) < values.min() / 10)) and _are_distinct(values)


def _are_long_codes(values: np.ndarray) -> bool:
    """Tell whether distinct whole numbers have one length, of four or more digits."""
    return bool(values.min() >= 1000 and np.ptp(np.log10(values).astype(int)) == 0) and _are_distinct(values)


def _are_in_order(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() and steps.any())


def _are_distinct(values: np.ndarray) -> bool:
    return not (values % 1).any() and values.min() >= 0 and len(np.unique(values)) == len(values)
