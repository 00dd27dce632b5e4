"""What ``lrmodel complete`` prints."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from lrmodel.cli.spelling import as_options
from lrmodel.files.estimates import count_unsupported, is_supported
from lrmodel.files.matrix import LISTED, listing

if TYPE_CHECKING:
    from pathlib import Path

    from lrmodel.core.result import Result
    from lrmodel.files.matrix import FileMatrix
    from lrmodel.files.pairs import Pairs


def describe_input(matrix: FileMatrix) -> str:
    """Say how the file was read, which is worth seeing before a long solve."""
    height, width = matrix.shape
    kind = {"table": "a table", "triplets": "triplets"}.get(matrix.layout, f"a {matrix.layout} matrix")
    observed = len(matrix.values)
    percent = 100 * observed / (height * width)
    summary = f"Read {kind}: {height:,} × {width:,}, {observed:,} observed ({percent:.3g}%)."
    return "\n  ".join([summary, *matrix.notes])


def describe_answer(matrix: FileMatrix, result: Result, pairs: Pairs | None, written: dict[Path, str]) -> str:
    """Give the certificate, then what has no estimate and what was written."""
    unfilled = _unfilled(matrix, result, pairs, LISTED)
    # The result names empty rows and columns by position; below they get the file's own labels.
    lines = ["", *(line for line in as_options(str(result)).splitlines() if not line.startswith("  no data in ")), ""]
    if result.details.path and not result.details.path.complete:
        lines.append("The choice of the penalty was cut short, so a much better one may exist.")
    if unfilled["cells"]:
        lines.append(f"{unfilled['cells']:,} cell(s) get no estimate, because the data say nothing about them:")
        for side, empty in ("rows", result.details.empty_rows), ("columns", result.details.empty_columns):
            if len(empty):
                lines.append(f"  {side} with no data: {listing(unfilled[side], len(empty))}")
        if result.details.parts > 1:
            lines.append(f"  cells between the {result.details.parts:,} parts that no observation connects")
    if unfilled["pairs"]:
        lines.append(
            f"{unfilled['pairs']:,} pair(s) are left empty, {unfilled['unknown_pairs']:,} of them "
            "because an id is not in the data."
        )
    lines += [f"Wrote {what} to {path}." for path, what in written.items()] or ["Nothing written: pass -o FILE."]
    return "\n".join(lines)


def as_json(matrix: FileMatrix, result: Result, pairs: Pairs | None, written: dict[Path, str]) -> str:
    """Give the result's fields, and those that describe the files."""
    files = {
        "layout": matrix.layout,
        "shape": matrix.shape,
        "observed": len(matrix.values),
        "scale": None if matrix.scale is None else matrix.scale.tolist(),
        "notes": matrix.notes,
        "unfilled": _unfilled(matrix, result, pairs),
        "written": [str(path) for path in written],
    }
    return json.dumps(result.to_dict() | files, indent=2)


def _unfilled(matrix: FileMatrix, result: Result, pairs: Pairs | None, most: int | None = None) -> dict[str, Any]:
    return {
        "cells": count_unsupported(result),
        "rows": [matrix.row_labels[i] for i in result.details.empty_rows[:most]],
        "columns": [matrix.column_labels[j] for j in result.details.empty_columns[:most]],
        "pairs": int((~is_supported(result, pairs.rows, pairs.cols)).sum()) if pairs else 0,
        "unknown_pairs": int(((pairs.rows < 0) | (pairs.cols < 0)).sum()) if pairs else 0,
    }
