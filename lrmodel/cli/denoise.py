"""``lrmodel denoise``."""

import json
import zoneinfo
from pathlib import Path
from typing import Any

import click

from lrmodel.cli.errors import CERTIFIED, NOT_CERTIFIED, blaming
from lrmodel.cli.options import OUTPUT_FILE, solve_options, take_settings
from lrmodel.cli.reading import INPUT_FILE, load_matrix, read_options
from lrmodel.cli.spelling import solving


def _timezone(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value is not None and value not in zoneinfo.available_timezones():
        raise click.BadParameter(f"{value!r} is not the name of a time zone, such as America/New_York or UTC")
    return value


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
    help="Write the table with the fitted series (.csv, .tsv, .xlsx, .parquet, .npy, .mat, .mtx). Repeatable.",
)
@click.option("--dt", type=float, default=1.0, show_default=True, help="The length of a time step.")
@click.option(
    "--time",
    metavar="COLUMN|none",
    help="The column of times, or none to take the rows as evenly spaced.  [default: dates, or a name like time]",
)
@click.option("--time-format", metavar="FORMAT", help="How the times are written, such as %d.%m.%Y.")
@click.option("--timezone", callback=_timezone, metavar="ZONE", help="Of times without one, such as Europe/Paris.")
@click.option("--where", nargs=2, multiple=True, metavar="COLUMN VALUE", help="Fit only the rows with this label.")
@click.option("--restarts", type=click.IntRange(min=0), metavar="N", help="Further starts to try.")
@solve_options
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@read_options
def denoise(
    file: Path,
    rank: int,
    outputs: tuple[Path, ...],
    dt: float,
    time: str | None,
    time_format: str | None,
    timezone: str | None,
    where: tuple[tuple[str, str], ...],
    duplicates: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Replace a series in FILE by the nearest one whose Hankel matrix has this rank, and fill its gaps.

    The series is a column of a table (text, .xlsx or .parquet) or of an array, or a .npy vector. Its rows must be
    evenly spaced in time. Steps that a column of dates or times skips are gaps. Without -o, only
    the report is printed.

    Exit status: 0 certified as the best fit, 1 not certified, 2 bad input.
    """
    from lrmodel.files import series
    from lrmodel.files.arrays import read_vector
    from lrmodel.files.options import ReadOptions, TimeOptions
    from lrmodel.files.read import ARRAYS
    from lrmodel.files.streams import check_writable, format_of
    from lrmodel.models.structured.identify import identify

    settings = take_settings(options, "restarts")
    with blaming(file):
        if format_of(file) not in ARRAYS:
            options["layout"] = options["layout"] or "table"
        reading = ReadOptions(**options)
        vector = read_vector(file, reading)
    matrix = vector or load_matrix(file, reading, duplicates)
    for path in outputs:
        with blaming(path):
            check_writable(path, [file])
            series.check_format(path, matrix)
    with blaming(file):
        selection = series.select_series(matrix, reading, TimeOptions(time, time_format, timezone, where))
        data = selection.on_grid()
        rows, count = len(data) - selection.skipped, len(selection.places)
        if rows * count <= rank * (count + 1):
            raise ValueError(f"has {rows} rows, which --rank {rank} would fit exactly; lower it")
    with solving(file):
        result = identify(data, lag=rank, dt=dt).solve(**settings)

    fitted = result.solution
    written = outputs if fitted is not None else ()
    for path in written:
        with blaming(path):
            series.write_series(path, selection, fitted, flat=vector is not None)
    labels = [matrix.column_labels[k] for k in selection.places]
    if as_json:
        files = {"series": labels, "rows": rows, "time": selection.time, "skipped": selection.skipped}
        files |= {"written": [str(path) for path in written]}
        click.echo(json.dumps(result.to_dict() | files, indent=2))
    else:
        lines = [f"Read {rows:,} rows of {', '.join(map(repr, labels))}."]
        lines += [f"  {note}" for note in matrix.notes if "not read as data" in note]
        if selection.skipped:
            lines.append(
                f"  Column {selection.time!r} skips {selection.skipped:,} time step(s), which are taken as gaps."
            )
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
