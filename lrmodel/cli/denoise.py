"""``lrmodel denoise``."""

import json
from pathlib import Path
from typing import Any

import click

from lrmodel.cli.errors import CERTIFIED, NOT_CERTIFIED, blaming
from lrmodel.cli.options import OUTPUT_FILE, solve_options, take_settings
from lrmodel.cli.reading import INPUT_FILE, load_matrix, read_options
from lrmodel.cli.spelling import solving

_ARRAYS = (".npy", ".npz", ".mat", ".mtx", ".mm")


@click.command(short_help="Fit a series by a few damped oscillations.")
@click.argument("file", type=INPUT_FILE)
@click.option(
    "--rank",
    required=True,
    type=click.IntRange(min=1),
    metavar="N",
    help="Exponentials to fit: 1 for a level or a decay, 2 for a straight line or an oscillation.",
)
@click.option(
    "--series",
    "names",
    multiple=True,
    metavar="COLUMN",
    help="The column to fit, by name or number from 1. Several share their frequencies and dampings.",
)
@click.option(
    "-o",
    "--output",
    "outputs",
    multiple=True,
    type=OUTPUT_FILE,
    help="Write the table with the fitted series (.csv, .tsv, .xlsx, .npy, .mat, .mtx). Repeatable.",
)
@click.option("--dt", type=float, default=1.0, show_default=True, help="The length of a time step.")
@click.option(
    "--time",
    metavar="COLUMN|none",
    help="The column of times, or none to take the rows as evenly spaced.  [default: dates, or a name like time]",
)
@click.option("--restarts", type=click.IntRange(min=0), metavar="N", help="Further starts to try.")
@solve_options
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@read_options
def denoise(
    file: Path,
    rank: int,
    names: tuple[str, ...],
    outputs: tuple[Path, ...],
    dt: float,
    time: str | None,
    duplicates: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Replace a series in FILE by the nearest one whose Hankel matrix has this rank, and fill its gaps.

    The series is a column of a table (text or .xlsx) or of an array, or a .npy vector. Its rows must be evenly
    spaced in time. Steps that a column of dates or times skips are gaps. Without -o, only the report is printed.

    Exit status: 0 certified as the best fit, 1 not certified, 2 bad input.
    """
    import numpy as np

    from lrmodel.files import series
    from lrmodel.files.arrays import read_vector
    from lrmodel.files.options import ReadOptions
    from lrmodel.files.streams import check_writable, format_of
    from lrmodel.models.structured.identify import identify

    settings = take_settings(options, "restarts")
    if format_of(file) not in _ARRAYS:
        options["layout"] = options["layout"] or "table"
    with blaming(file):
        vector = read_vector(file, ReadOptions(**options))
    matrix = vector or load_matrix(file, ReadOptions(**options), duplicates)
    for path in outputs:
        with blaming(path):
            check_writable(path, [file])
            series.check_format(path, matrix)
    with blaming(file):
        places = series.chosen_columns(matrix, names)
        labels, data = [matrix.column_labels[k] for k in places], series.as_array(matrix)[:, places]
        if empty := [label for label, k in zip(labels, places, strict=True) if k not in matrix.cols]:
            raise ValueError(f"has no data in column {empty[0]!r}")
        if len(data) * len(places) <= rank * (len(places) + 1):
            raise ValueError(f"has {len(data)} rows, which --rank {rank} would fit exactly; lower it")
        steps, clock = series.steps_of(matrix, places, time)
    timed = steps >= 0
    even = np.full((steps.max() + 1, len(places)), np.nan, data.dtype)
    even[steps[timed]] = data[timed]
    skipped = len(even) - int(timed.sum())
    with solving(file):
        result = identify(even, lag=rank, dt=dt).solve(**settings)

    written = outputs if (fitted := result.solution) is not None else ()
    for path in written:
        with blaming(path):
            series.write_series(
                path, matrix, places, np.where(timed[:, None], fitted[steps], np.nan), flat=vector is not None
            )
    if as_json:
        files = {"series": labels, "rows": len(data), "time": clock, "skipped": skipped}
        files |= {"written": [str(path) for path in written]}
        click.echo(json.dumps(result.to_dict() | files, indent=2))
    else:
        lines = [f"Read {len(data):,} rows of {', '.join(map(repr, labels))}."]
        lines += [f"  {note}" for note in matrix.notes if "not read as data" in note]
        lines += [f"  Column {clock!r} skips {skipped:,} time step(s), which are taken as gaps."] * bool(skipped)
        lines += ["", str(result), ""]
        lines += _components(result.details) if fitted is not None else []
        lines += [f"Wrote the fitted series to {path}." for path in written] or ["Nothing written."]
        click.echo("\n".join(lines))
    click.get_current_context().exit(CERTIFIED if result.status == "optimal" else NOT_CERTIFIED)


def _components(details: Any) -> list[str]:
    """A table with one row for each component, and one amplitude for each series."""
    rows = zip(details.frequencies, details.dampings, *details.amplitudes.T, strict=True)
    header = "".join(f"{name:>14}" for name in ("frequency", "damping", "amplitude"))
    return [header, *("".join(f"{number:14.6g}" for number in row) for row in rows), ""]
