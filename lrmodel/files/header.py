"""Telling titles and column names from data."""

import re
from collections.abc import Sequence

import numpy as np

from lrmodel.files.cells import YEARS, CellNotation, is_blank
from lrmodel.files.labels import names_an_index

Rows = Sequence[list[str]]

_COMPARED = 50  # rows that a possible header is compared with


def count_titles(head: Rows, width: int, notation: CellNotation) -> int:
    """Return the number of lines above the table: comments, and lines of a few words.

    A few words in a line of the table's width could also be a row with no data, or a short header. They are a
    title only if a blank line or a header follows.
    """
    filled = [k for k, row in enumerate(head) if not is_blank(row)]
    top = next((k for k in filled if not _could_be_title(head[k], width, notation)), filled[0])
    above = [k for k in filled if k < top]
    if not above:
        return 0
    below = [row for row in head[top + 1 :] if len(row) == width]
    if _is_header(head[top], below, notation) or (width > 1 and is_blank(head[top - 1])):
        return top
    if width == 1:
        return above[-1] + head[above[-1]][0].startswith("#")
    return max((k + 1 for k in above if len(head[k]) != width), default=0)


def has_header(first: list[str], below: Rows, notation: CellNotation, line: int) -> bool:
    """Tell whether the first row names the columns, or raise a ValueError if it could be data as well."""
    verdict = _is_header(first, below, notation)
    if verdict is None:
        raise ValueError(
            f"line {line} could be column names or data: {', '.join(first)[:60]!r}. "
            "Say which with --header or --no-header"
        )
    return verdict


def count_further_names(header: list[str], body: Rows, notation: CellNotation, line: int) -> int:
    """Return how many rows of the body, which starts at this line, go on with the header.

    A row does if it tells apart columns that share a name, with words or recurring years, as "min,max,min,max" below
    "x,x,y,y". Any other that is unlike the data raises a ValueError.
    """
    if len(body) < 3:
        return 0
    row, below = body[0], body[1:_COMPARED]
    # pandas puts the name of the index on a line of its own, below the others.
    names_index = notation.is_word(below[0][0]) and is_blank(below[0][1:])
    places = [k for k in _number_columns(below, notation) if k >= names_index and not notation.is_gap(row[k])]
    are_words = 2 * sum(notation.is_word(row[k]) for k in places) > len(places)
    numbers = _numbers([row], places, notation)[0]
    data = _numbers(below, places, notation)
    are_years = len(places) > 1 and _are_years_above_data(numbers, data)
    names = _filled_rightwards(header)
    upper, lower = {names[k] for k in places}, {row[k] for k in places}
    tells_apart = len(upper) < len(places) == len({(names[k], row[k]) for k in places})
    recurs = tells_apart and len(lower) < len(places)
    count = 1 + names_index
    if (tells_apart and are_words) or (recurs and (are_years or names_index)):
        return count + count_further_names(join_names([header, row]), body[count:], notation, line + count)
    if are_words or are_years or (recurs and len(upper) * len(lower) == len(places)):
        raise ValueError(
            f"line {line} could be more column names or data: {', '.join(row)[:60]!r}. Pass --header-rows "
            f"{count + 1} if it holds names, --header-rows 1 if it is data, or --ignore-line {line} if it is neither"
        )
    return 0


def join_names(levels: Rows) -> list[str]:
    """Return one name for each column of a header of several rows, such as "Sales 2019"."""
    corner = next((row[0] for row in reversed(levels) if row[0]), "")
    *upper, last = [row for row in levels if not is_blank(row[1:])] or levels
    names = [
        " ".join(filter(None, dict.fromkeys(parts)))
        for parts in zip(*map(_filled_rightwards, upper), last, strict=True)
    ]
    return [corner, *names[1:]]


def _filled_rightwards(level: list[str]) -> list[str]:
    """Give each empty cell of a header the name on its left, as a merged cell shows it."""
    names = level[:2]  # the first name is that of the rows' labels
    for name in level[2:]:
        names.append(name.strip() or names[-1])
    return names


def _could_be_title(row: list[str], width: int, notation: CellNotation) -> bool:
    if row[0].startswith("#") and len(row) != width:
        return True
    filled = [cell for cell in row if cell.strip()]
    if not notation.is_word(filled[0]) or (len(filled) > 1 and not row[0].strip()):
        return False
    if len(row) < width - 1:  # a header of R is one cell short
        return not any(map(notation.is_number, filled)) or re.search(r"[:=]$", row[0].strip()) is not None
    return len(filled) <= max(1, width // 2) and not any(map(notation.is_number, filled))


def _is_header(first: list[str], below: Rows, notation: CellNotation) -> bool | None:
    """Tell whether a row is a header, with None for one that could be data as well."""
    below = [row for row in below[:_COMPARED] if len(row) == len(first)]
    columns = _number_columns(below, notation) if below else list(range(len(first)))
    words = [k for k in columns if notation.is_word(first[k])]
    places = [k for k in columns if notation.is_number(first[k])]
    if not places or len(words) > len(places):
        return bool(words)

    names = _numbers([first], places, notation)[0]
    data = _numbers(below, places, notation)
    if (len(names) > 1 or words) and _are_years_above_data(names, data):
        return True
    if words:  # "id,1,2,3", or else a slip in a row of data
        names_the_corner = words == [0] and (names_an_index(first[0]) or _is_ordered(names))
        return True if names_the_corner else None
    has_gap = any(notation.is_gap(first[k]) and not is_blank([row[k] for row in below]) for k in columns if k > 0)
    if not below or has_gap or len(set(names)) < len(names):
        return False

    labels = [row[0].strip() for row in below]
    whole = not (names % 1).any()
    if 0 not in columns:  # above a column of text
        if names_an_index(first[0]):
            return True
        # Among triplets, which are narrow, labels recur.
        could_be_corner = first[0] not in labels and (len(first) > 4 or len(set(labels)) == len(labels))
        if could_be_corner and len(names) > 1 and (whole or (len(names) > 2 and _is_ordered(names))):
            return None
    elif not first[0].strip() and all(labels) and len(below) > 1:  # the empty corner that pandas and R leave
        are_ids = len(set(labels)) == len(labels) and all(map(str.isdecimal, labels))
        unlike_data = _counts_from(0, names) or _stands_out(names, data)
        return True if are_ids and whole and unlike_data else None
    return None if _stands_out(names, data) else False


def _stands_out(names: np.ndarray, data: np.ndarray) -> bool:
    """Tell whether a row of numbers is unlike the rows below it, as ids, doses or wavelengths would be."""
    seen = data[~np.isnan(data)]
    whole = not (names % 1).any()
    if len(names) > 1 and len(data) > 2 and np.median(abs(names)) > 3 * abs(seen).max(initial=0):
        return True
    if len(names) < 3:
        return False
    numbering = _counts_from(0, names) or (len(names) > 3 and _counts_from(names[0], names))
    alone_whole = whole and 2 * np.count_nonzero(seen % 1) > seen.size
    beyond_data = whole and len(data) > 2 and np.count_nonzero(names > seen.max(initial=0)) > len(names) / 3
    alone_ordered = len(names) > 4 and _is_ordered(names) and 2 * sum(map(_is_ordered, data)) <= len(data)
    return bool(numbering or alone_whole or beyond_data or alone_ordered)


def _number_columns(rows: Rows, notation: CellNotation) -> list[int]:
    return [k for k, column in enumerate(zip(*rows, strict=True)) if not notation.is_text(column)]


def _numbers(rows: Rows, places: list[int], notation: CellNotation) -> np.ndarray:
    """Return these columns of the rows, with NaN for gaps and words."""
    values = [notation.read(row[k]) for row in rows for k in places]
    return np.array(values, float).reshape(len(rows), len(places))


def _are_years_above_data(names: np.ndarray, data: np.ndarray) -> bool:
    """Tell whether the names are years and the data are not. Years out of order need data of another size."""
    seen = data[~np.isnan(data)]
    if not np.isin(names, YEARS).all() or 2 * np.isin(seen, YEARS).sum() > seen.size:
        return False
    return not seen.size or _is_ordered(names) or not 0.5 < np.median(seen) / names[0] < 2


def _counts_from(start: float, names: np.ndarray) -> bool:
    return np.array_equal(names - start, range(len(names)))


def _is_ordered(row: np.ndarray) -> bool:
    steps = np.diff(row[~np.isnan(row)])
    return bool(steps.size and ((steps > 0).all() or (steps < 0).all()))
