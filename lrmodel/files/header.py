"""Telling titles and column names from data."""

import re

import numpy as np

from lrmodel.files.cells import Notation

_YEARS = range(1700, 2201)
_DIGIT = re.compile(r"\d")
_ROWS = 50  # that the first is compared with


def count_titles(head: list[list[str]], width: int, notation: Notation) -> int:
    """Return the number of rows at the top that are comments, or a few words above a header."""
    count = 0
    for k, row in enumerate(head):
        filled = [cell for cell in row if cell.strip()]
        if not filled:
            continue
        words = notation.read(filled[0]) is None and not any(map(notation.is_number, filled))
        if len(row) != width and (row[0].startswith("#") or (words and 2 * len(filled) < width)):
            count = k + 1
        elif not (words and len(filled) <= max(1, width // 2) and k < 50):
            # Words padded to the full width are a row with no data, unless a blank or a header follows.
            below = [row for row in head[k + 1 :] if len(row) == width]
            if not any("".join(row).strip() for row in head[count:k]):
                return count
            return k if not "".join(head[k - 1]).strip() or _verdict(row, below, notation) else count
    return count


def is_header(first: list[str], below: list[list[str]], notation: Notation, line: int) -> bool:
    """Tell whether the first row names the columns, or raise a ValueError if it could be data as well."""
    verdict = _verdict(first, below, notation)
    if verdict is None:
        raise ValueError(
            f"line {line} could be column names or data: {', '.join(first)[:60]!r}. "
            "Say which with --header or --no-header"
        )
    return verdict


def _verdict(first: list[str], below: list[list[str]], notation: Notation) -> bool | None:
    """Tell whether the first row is a header, with None for a row of numbers that is unlike those below it."""
    columns = list(zip(*below[:_ROWS], strict=True)) or [()] * len(first)
    used = [k for k, column in enumerate(columns[: len(first)]) if "".join([first[k], *column]).strip()]
    numeric = [k for k in used if not notation.is_text(columns[k])]
    named = [k for k in numeric if notation.is_number(first[k])]
    words = sum(notation.is_text([first[k]]) for k in numeric)
    if not named or words >= len(named):
        return words > 0
    names = np.array([notation.read(first[k]) for k in named], float)
    values = np.array([[notation.read(cell) for cell in columns[k]] for k in named], float).T
    seen = values[~np.isnan(values)]
    ordered = len(names) > 1 and _is_ordered(names)
    if ordered and share_of_years(names) == 1 and share_of_years(seen) < 0.5:
        return True
    if words:  # "id,1,2,3", or else a slip in a row of data
        return True if ordered and notation.is_text(first[:1]) and numeric[0] == 0 else None

    corner = not first[0].strip() and all(cell.strip() for cell in columns[0])
    if not below or len(set(names)) < len(numeric) - (corner and 0 in numeric):
        return False  # names are distinct, and none is a gap
    whole, counting = not (names % 1).any(), np.array_equal(names - names[0], range(len(names)))
    from_zero = counting and names[0] == 0
    only_whole = whole and 2 * sum(notation.decimal in cell for k in named for cell in columns[k]) > seen.size
    far_larger = len(below) > 2 and np.mean(abs(names) > 3 * np.fmax.reduce(abs(values), initial=0)) > 0.5
    if corner and (0 not in numeric or len(below) > 1):  # above row names, as pandas and R leave it
        ids = len(set(columns[0])) == len(columns[0]) and all(cell.strip().isdecimal() for cell in columns[0])
        return True if 0 not in numeric or (ids and (from_zero or only_whole or (whole and far_larger))) else None
    if len(names) < 2:
        return False
    if used[0] not in numeric:
        labels = [row[used[0]] for row in below]
        # A label that recurs belongs to the data, and among triplets, which are narrow, some always do.
        if first[used[0]] not in labels and (len(used) > 4 or len(set(labels)) == len(labels)):
            # "gene" above "g1", "g2", ...
            heading = not _DIGIT.search(first[used[0]]) and all(map(_DIGIT.search, labels))
            if heading and (only_whole or (whole and far_larger)):
                return True
            if whole or (ordered and len(names) > 2):
                return None
    only_ordered = ordered and len(names) > 4 and 2 * sum(map(_is_ordered, values)) <= len(values)
    numbering = (from_zero and len(names) > 2) or (counting and len(names) > 3)
    beyond = len(below) > 2 and (names > seen.max(initial=0)).sum() > max(1, len(names) / 3)
    stands_out = far_larger or only_ordered or numbering or (len(names) > 2 and (only_whole or (whole and beyond)))
    return None if stands_out else False


def _is_ordered(row: np.ndarray) -> bool:
    row = row[~np.isnan(row)]
    return bool(all(row[1:] > row[:-1]) or all(row[1:] < row[:-1]))


def share_of_years(values: np.ndarray) -> float:
    """Return the share of the numbers that could be years."""
    return float(np.isin(values, _YEARS).sum() / max(len(values), 1))
