"""Rows and columns of a table that are labelled as a summary of the others."""

import re
from collections.abc import Callable, Sequence

import numpy as np

_TOTAL = re.compile(r"(.* )?(sub-?)?totals?")
# These also begin ordinary labels, such as "Total protein", "All About Eve" and the grade "Average".
_SUMMARY = re.compile(
    r"(sub-?)?totals?\b.*|all( .*)?|\(all\)|(grand )?sum|(.* )?(average|mean)|avg|overall|median"
    r"|gesamt|summe|insgesamt|totale|totaal|合计|合計"
)
_STATISTIC = re.compile(r"min(imum)?|max(imum)?|sd|std|stdev|count")  # a summary only below another: Max is a name
_ROUNDING = 1e-3  # of a printed sum or mean, relative to the size of its terms


def label_of(row: Sequence[str]) -> str:
    """Return a row's first cell that is not empty, as the patterns here expect it."""
    return next((cell.strip() for cell in row if cell.strip()), "").casefold().rstrip(": ")


def is_summary(label: str) -> bool:
    """Tell whether a label could be that of a total or a mean."""
    return bool(_TOTAL.fullmatch(label) or _SUMMARY.fullmatch(label))


def find_totals(labels: Sequence[str], lines: Sequence[int], array: np.ndarray, choice: str | None) -> list[int]:
    """Return the rows that are not data. `choice` is "skip", "keep" or None.

    A row labelled as a summary is one if it holds the sums or the means of the rows next to it, or of all. With other
    numbers it may be a rounded total or a company named Total, so without a `choice` it raises a ValueError.
    """
    named = np.array([is_summary(label) for label in labels])
    for row in range(1, len(labels)):
        named[row] |= named[row - 1] and bool(_STATISTIC.fullmatch(labels[row]))
    data = np.flatnonzero(~named & ~np.isnan(array).all(axis=1))
    if choice == "keep" or not named.any() or not data.size:
        return []
    totals = []
    edges = [-1, *np.flatnonzero(named), len(labels)]
    for before, row, after in zip(edges, edges[1:], edges[2:], strict=False):
        among_data = data[0] < row < data[-1]
        blocks = array[before + 1 : row], array[row + 1 : after], array[data]
        is_total = _TOTAL.fullmatch(labels[row])
        summaries: list[Callable[..., np.ndarray]] = [np.nansum] if among_data or is_total else [np.nansum, np.nanmean]
        if any(_agrees(array[row], block, summary) for block in blocks for summary in summaries):
            totals.append(row)
        elif (among_data and not is_total) or np.isnan(array[row]).all():
            continue
        elif choice == "skip":
            totals.append(row)
        else:
            raise ValueError(
                f"line {lines[row]} is labelled {labels[row][:60]!r}, but its numbers are not the sums or means of "
                "the other rows. Pass --totals skip if such rows are summaries, or --totals keep if they are data"
            )
    return totals


def ends_in_row_totals(name: str, array: np.ndarray) -> bool:
    """Tell whether the last column, of this name, sums each row's observed cells, as a spreadsheet's SUM does.

    Such a sum counts a gap as 0, so fitting it would pull the gaps to 0.
    """
    total, others = array[:, -1], array[:, :-1]
    return is_summary(label_of([name])) and not np.isnan(total).any() and _agrees(total, others.T, np.nansum)


def _agrees(row: np.ndarray, block: np.ndarray, summary: Callable[..., np.ndarray]) -> bool:
    """Tell whether a row holds a summary of a block of rows, up to rounding."""
    compared = ~np.isnan(row) & ~np.isnan(block).all(axis=0)
    if len(block) < 2 or not compared.any():
        return False
    block = block[:, compared]
    rounding = _ROUNDING * summary(abs(block), axis=0)
    return bool((abs(row[compared] - summary(block, axis=0)) <= rounding).all())
