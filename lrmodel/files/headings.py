"""Rows below a table's header that name its columns too: further levels, and the header once more."""

import re
from collections.abc import Sequence

import numpy as np

from lrmodel.files.cells import Notation
from lrmodel.files.grid import is_blank
from lrmodel.files.header import share_of_years

Line = tuple[int, list[str]]  # its number in the file, and its cells

MOST_LEVELS = 4  # rows of names, with the one that pandas adds for the index
_HEADING = re.compile(r"|years?|yr|period|name|id", re.IGNORECASE)  # in a column of labels


def further_levels(
    header: list[str], lines: Sequence[Line], places: list[int], notation: Notation, *, ask: bool
) -> list[list[str]]:
    """Return the leading rows of `lines` that go on with the header. `places` are the columns of numbers.

    If `ask`, a row that could be data as well raises a ValueError. Otherwise it is data.
    """
    levels = [header]
    for count, (line, row) in enumerate(lines[: min(MOST_LEVELS, len(lines)) - 1], 1):
        if is_blank([row[k] for k in places]):  # pandas puts the index's name on a line of its own
            below_another = len(levels) > 1 or (not header[0] and len(set(header)) < len(header))
            return [*levels[1:], row] if below_another and row[0].strip() else levels[1:]
        verdict = _is_level(levels, row, [cells for _, cells in lines[count:]], places, notation)
        if verdict is None and ask:
            raise ValueError(
                f"line {line} could be a second row of column names or data: {', '.join(row)[:60]!r}. "
                f"Pass --header if it is data, or --skip-rows {line - 1} --header if it holds the names"
            )
        if not verdict:
            break
        levels.append(row)
    return levels[1:]


def joined(levels: list[list[str]], places: list[int]) -> list[str]:
    """Return one name for each column. An empty cell of an upper level is merged with the one to its left."""
    names = [next((row[k].strip() for row in levels[::-1] if row[k].strip()), "") for k in range(len(levels[0]))]
    *upper, last = [row for row in levels if not is_blank([row[k] for k in places])] or levels
    spread = [_spread(row, places) for row in upper]
    for k, *parts in zip(places, *spread, strict=True):
        names[k] = " ".join(filter(None, [*parts, last[k].strip()]))
    return names


def repeats(levels: list[list[str]], lines: Sequence[Line], places: list[int], notation: Notation) -> set[int]:
    """Return the lines that repeat the header, as where files were joined. Other years there are a ValueError."""
    known = [_plain(row) for row in levels]
    found: set[int] = set()
    if all(map(notation.is_number, levels[0])) and share_of_years(_numbers(levels[:1], places, notation)) < 1:
        return found  # a row of data can equal such names
    starts = {row[0] for row in known}
    for line, row in lines:
        if (first := _plain(row[:1])[0]) not in starts:
            continue
        if _plain(row) in known:
            found.add(line)
        elif first and places[0] > 0 and share_of_years(_numbers([levels[0], row], places, notation)) == 1:
            raise ValueError(f"line {line} starts another table, with other years; give each table its own file")
    return found


def _is_level(
    levels: list[list[str]], row: list[str], below: list[list[str]], places: list[int], notation: Notation
) -> bool | None:
    """Tell whether a row holds names, with None if it might."""
    cells, labels = [row[k].strip() for k in places], [k for k in range(places[0]) if below[-1][k].strip()]
    groups = list(zip(*(_spread(level, places) for level in levels), strict=True))
    # Names that repeat or span several columns call for a level that tells those columns apart.
    completes = len(set(groups)) < len(groups) and len(set(groups)) < len(set(zip(groups, cells, strict=True)))
    names, data = _numbers([row], places, notation), _numbers(below, places, notation)
    if not len(names):
        return completes and not any(map(notation.is_gap, cells))
    unlabelled = bool(labels) and all(
        _HEADING.fullmatch(row[k].strip()) or row[k].strip() == levels[-1][k].strip() for k in labels
    )
    recurring = completes and all(cells) and len(set(cells)) < len(cells)
    if share_of_years(names) == 1:
        if not ((data > names.min() / 2) & (data < 2 * names.max())).any():
            named = any(row[k].strip() not in ("", levels[-1][k].strip()) for k in labels)  # "year" may be a variable
            return completes or (unlabelled and (None if named else True))
        if recurring or unlabelled:
            return share_of_years(data) < 0.5 or (completes and unlabelled) or (None if recurring else False)
    if completes and all(cells) and unlabelled:
        return True
    tiled = recurring and len(set(cells)) * len(set(groups)) == len(set(zip(groups, cells, strict=True)))
    if tiled and is_blank([below[0][k] for k in places]):
        return True
    return None if tiled and not (names % 1).any() and 2 * np.count_nonzero(data % 1) > len(data) else False


def _spread(level: list[str], places: list[int]) -> list[str]:
    names = [""]
    for k in places:
        names.append(level[k].strip() or names[-1])
    return names[1:]


def _numbers(rows: Sequence[list[str]], places: list[int], notation: Notation) -> np.ndarray:
    values = np.array([notation.read(row[k]) for row in rows for k in places], float)
    return values[~np.isnan(values)]


def _plain(row: list[str]) -> list[str]:
    return [cell.lstrip("\ufeff").strip().casefold() for cell in row]
