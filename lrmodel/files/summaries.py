"""Rows of a table that sum up the others, and the notes below them."""

import re
from collections.abc import Sequence

import numpy as np

from lrmodel.files.cells import Notation
from lrmodel.files.headings import Line

_TOTAL = re.compile(r"(grand )?(totals?|sum)")
_MEAN = re.compile(r"(grand )?(average|mean)")
# These could be real labels, as in "total protein", "all" or "Max", so the label alone decides nothing.
_SUMMARY = re.compile(r"(.* )?(sub-?)?totals?( .*)?|all( .*)?|\(all\)|(grand )?(sum|average|mean)|avg|overall")
_PLAIN = re.compile(r"(grand |sub-?)?(totals?|sum|average|mean)|all|\(all\)|avg|overall")
_STATISTIC = re.compile(r"median|min(imum)?|max(imum)?|sd|std|stdev|count")
_ROUNDING = 0.01  # of a sum or mean, as printed
_TELLING = 3  # columns whose agreement is no chance
_FARTHEST = 0.4  # standard deviations between a weighted mean and the plain one, in however few rows


def label_of(row: Sequence[str]) -> str:
    """Return a row's first cell that is not empty, as the patterns here expect it."""
    return next((cell.strip() for cell in row if cell.strip()), "").casefold().removesuffix(":")


def closing_lines(lines: Sequence[Line], notation: Notation) -> set[int]:
    """Return the lines at the end that are no data whatever their numbers: a total need not add up across gaps."""
    tail: list[tuple[int, str, bool]] = []
    for line, row in lines[:0:-1]:
        label, bare = label_of(row), not any(map(notation.is_number, row))
        if not (bare or _SUMMARY.fullmatch(label) or _STATISTIC.fullmatch(label)):
            break
        tail.append((line, label, bare))
    found = {line for line, label, _ in tail if _TOTAL.fullmatch(label)}
    found |= {line for line, label, _ in tail[:1] if _MEAN.fullmatch(label)}
    if not found:
        return found
    statistics = {line for line, label, _ in tail if _STATISTIC.fullmatch(label)}
    below = {line for line, _, bare in tail if line > min(found) and (bare or line in statistics)}
    return found | below | (statistics if len(statistics) > 1 else set())  # one alone above could be Max


def summary_rows(labels: Sequence[str], array: np.ndarray) -> np.ndarray:
    """Mark the rows that are labelled like a summary and whose numbers are one, and the notes below the last."""
    named = np.array([bool(_SUMMARY.fullmatch(label)) for label in labels])
    found = np.zeros(len(labels), bool)
    if not named.any():
        return found
    statistic = np.array([bool(_STATISTIC.fullmatch(label)) for label in labels])
    empty = np.isnan(array).all(axis=1)
    plain = np.flatnonzero(~(named | statistic | empty))
    if len(plain) < 2:
        return found
    others, marks = array[plain], np.flatnonzero(named)
    edges = [-1, *marks, len(labels)]
    for before, i, after in zip(edges, edges[1:], edges[2:], strict=False):
        outside = not plain[0] < i < plain[-1]  # in between, "average" is a grade
        blocks = array[before + 1 : i], array[i + 1 : after]
        if not _PLAIN.fullmatch(labels[i]):  # "All About Eve" must add up exactly
            found[i] = any(_adds_up(array[i], block) for block in (*blocks, others))
            continue
        found[i] = any(_is_sum(array[i], block) for block in blocks) or (outside and _is_summary(array[i], others))
    end = plain[-1] + 1
    if found[end:].any():
        found[end:] |= statistic[end:] | (empty[end:] & (found[end:].cumsum() > 0))
    return found


def is_margin(name: str, last_label: str, array: np.ndarray) -> bool:
    """Tell whether the last column is a pivot table's margin: named like the last row, and a summary of the others."""
    if label_of([name]) != last_label or not _SUMMARY.fullmatch(last_label) or array.shape[1] < 3:
        return False
    return _is_summary(array[:, -1], array[:, :-1].T) or _is_between(array[:, -1], array[:, :-1].T)


def _is_summary(row: np.ndarray, others: np.ndarray) -> bool:
    """Tell whether a row holds the sums or the means of the other rows."""
    return _is_sum(row, others) or _is_mean(row, others)


def _comparable(row: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns where the row has a number and the others have several, in units of their largest."""
    kept = ~np.isnan(row) & ((~np.isnan(others)).sum(axis=0) > 1)
    kept &= 2 * kept.sum() >= (~np.isnan(row)).sum()  # a few columns could agree by chance
    size = np.fmax.reduce(abs(others[:, kept]), initial=0)
    size[size == 0] = 1
    return row[kept] / size, others[:, kept] / size


def _is_sum(row: np.ndarray, others: np.ndarray) -> bool:
    """A sum may leave the gaps out, or include what they hide. Among signed numbers, that could be anything."""
    row, others = _comparable(row, others)
    total, gaps = np.nansum(others, axis=0), np.isnan(others).sum(axis=0)
    slack, signed = _ROUNDING * np.maximum(abs(total), 1), (others < 0).any(axis=0)
    fits = (row >= total - slack) & (row <= total + slack + 2 * gaps * ~signed)
    telling = ~signed | (gaps == 0)
    return bool(len(row) and (fits.all() or (telling.any() and fits[telling].all())))


def _adds_up(row: np.ndarray, others: np.ndarray) -> bool:
    """Tell whether a row could be the sum in each column, and is the sum or the mean itself in several."""
    fits = _is_sum(row, others)
    row, others = _comparable(row, others)
    if np.count_nonzero(row) < _TELLING:
        return False
    sums, means = (abs(row - each(others, axis=0)) <= _ROUNDING / 10 for each in (np.nansum, np.nanmean))
    return bool((fits and sums.sum() >= _TELLING) or (means.all() and len(row) > _TELLING))


def _is_mean(row: np.ndarray, others: np.ndarray) -> bool:
    """A mean over the underlying records is weighted, and so about a standard error from that of the rows."""
    row, others = _comparable(row, others)
    if not len(row):
        return False
    error = np.nanstd(others, axis=0) * min(len(others) ** -0.5, _FARTHEST) * (len(row) > 1)
    return bool(np.mean(((row - np.nanmean(others, axis=0)) / np.maximum(error, _ROUNDING / 10)) ** 2) <= 1)


def _is_between(row: np.ndarray, others: np.ndarray) -> bool:
    row, others = _comparable(row, others)
    return bool(len(row) and np.all((np.nanmin(others, axis=0) <= row) & (row <= np.nanmax(others, axis=0))))
