"""``lrmodel complete``."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lrmodel.cli.errors import CERTIFIED, NOT_CERTIFIED, BadInput, blaming
from lrmodel.cli.options import OUTPUT_FILE, solve_options, take_settings
from lrmodel.cli.reading import INPUT_FILE, load_matrix, read_options
from lrmodel.cli.spelling import solving

if TYPE_CHECKING:
    from lrmodel.core.result import Result
    from lrmodel.files.matrix import FileMatrix
    from lrmodel.files.pairs import Pairs


def _penalty(context: click.Context, parameter: click.Parameter, value: str | None) -> float | str | None:
    if value is None or value == "auto":
        return value
    with suppress(ValueError):
        if 0 < float(value) < math.inf:
            return float(value)
    raise click.BadParameter(f"{value} is not a positive number or 'auto'; for no penalty, use --interpolate")


@click.command(short_help="Fill the gaps of a matrix, with a certificate.")
@click.argument("file", type=INPUT_FILE)
@click.option(
    "-o",
    "--output",
    "outputs",
    multiple=True,
    type=OUTPUT_FILE,
    help="Write the filled matrix (.csv, .tsv, .xlsx, .parquet, .npy, .mat, .mtx) or its factors (.npz). Repeatable.",
)
@click.option("--proof", "proof_file", type=OUTPUT_FILE, help="Write an exact proof, for lrmodel verify.")
@click.option("--plot", "plot_file", type=OUTPUT_FILE, help="Draw the result (.png, .svg, .pdf).")
@click.option("--pairs", "pairs_file", type=INPUT_FILE, help="Predict only the (row id, column id) pairs listed here.")
@click.option(
    "--penalty", callback=_penalty, metavar="NUMBER|auto", help="Weight of the nuclear norm.  [default: auto]"
)
@click.option("--interpolate", is_flag=True, help="Match the observed entries exactly, with no penalty.")
@click.option("--max-residual", type=click.FloatRange(min=0), metavar="NUMBER", help="Match them to this 2-norm.")
@click.option(
    "--center",
    type=click.Choice(["columns", "mean", "none"]),
    help="Subtract means first.  [default: columns for a table, mean for triplets]",
)
@click.option(
    "--scale/--no-scale",
    default=None,
    help="Divide each column by its spread.  [default: if the penalty is auto and spreads differ over tenfold]",
)
@click.option(
    "--method",
    type=click.Choice(["auto", "newton", "factored", "accelerated", "proximal", "conic"]),
    default="auto",
    show_default=True,
)
@solve_options
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@read_options
def complete(
    file: Path,
    outputs: tuple[Path, ...],
    proof_file: Path | None,
    plot_file: Path | None,
    pairs_file: Path | None,
    penalty: float | str | None,
    interpolate: bool,
    max_residual: float | None,
    center: str | None,
    scale: bool | None,
    duplicates: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Fill the gaps in FILE with a matrix of low rank, and certify that it solves the model.

    FILE is a table with gaps or (row id, column id, value) triplets, as text, .xlsx or .parquet, or a .mtx,
    .npy, .npz or .mat file. By default the data are centred and the penalty is chosen on held-out entries.
    Without -o, only the report is printed.

    Exit status: 0 certified, 1 not certified or the choice of the penalty was cut short, 2 bad input.
    """
    import numpy as np

    from lrmodel.cli import report
    from lrmodel.files.options import ReadOptions
    from lrmodel.files.pairs import read_pairs
    from lrmodel.files.scales import are_uneven, scaled
    from lrmodel.files.streams import check_writable
    from lrmodel.files.write import TABLES, check_format
    from lrmodel.models.completing import completion

    if (penalty is not None) + interpolate + (max_residual is not None) > 1:
        raise click.UsageError("--penalty, --interpolate and --max-residual are three models; choose one.")
    if pairs_file and not any(path.suffix.lower() in TABLES for path in outputs):
        raise click.UsageError("--pairs needs a table to write the predictions to, such as -o predictions.csv.")
    targets = [*outputs, *filter(None, [proof_file, plot_file])]
    if len({path.resolve() for path in targets}) < len(targets):
        raise click.UsageError("-o, --proof and --plot must name different files.")
    if plot_file:
        _check_plot(plot_file)
    if not interpolate and max_residual is None:
        penalty = penalty or "auto"
    settings = take_settings(options, "method")
    reading = ReadOptions(**options)

    matrix = load_matrix(file, reading, duplicates)
    if penalty == "auto" and min(matrix.shape) == 1:
        side, advice = ("column", "") if matrix.shape[1] == 1 else ("row", "save it as a column and ")
        raise BadInput(
            f"{click.format_filename(file)}: has one {side} of numbers, and completion fills a gap from the other "
            f"{side}s. For a series in time, {advice}use lrmodel denoise"
        )
    center = center or ("columns" if matrix.is_dense else "mean")
    if scale or (scale is None and penalty == "auto" and center == "columns" and are_uneven(matrix)):
        matrix = scaled(matrix)
    pairs = None
    if pairs_file:
        with blaming(pairs_file):
            pairs = read_pairs(pairs_file, matrix, reading)
    for path in targets:
        with blaming(path):
            check_writable(path, [file, pairs_file or file])
            if path in outputs:
                check_format(path, matrix, pairs)
    if proof_file:
        from lrmodel.models.completion.proof.reduced import admit

        with blaming(proof_file):
            admit(len(np.unique(matrix.rows)), len(np.unique(matrix.cols)), matrix.values.dtype)
    if not as_json:
        click.echo(report.describe_input(matrix))

    with solving(file):
        result = completion(
            matrix.entries,
            shape=matrix.shape,
            penalty=penalty,
            max_residual=max_residual,
            center=None if center == "none" else center,
        ).solve(**settings)

    written = _write(result, matrix, pairs, outputs, proof_file, plot_file)
    with blaming(file):
        text = (report.as_json if as_json else report.describe_answer)(matrix, result, pairs, written)
    click.echo(text)
    chosen = result.details.path is None or result.details.path.complete
    click.get_current_context().exit(CERTIFIED if result.status == "optimal" and chosen else NOT_CERTIFIED)


def _check_plot(path: Path) -> None:
    try:
        from lrmodel import plot
    except ModuleNotFoundError as error:
        raise BadInput(str(error)) from error
    with blaming(path):
        plot.check_format(path)


def _write(
    result: "Result",
    matrix: "FileMatrix",
    pairs: "Pairs | None",
    outputs: tuple[Path, ...],
    proof_file: Path | None,
    plot_file: Path | None,
) -> dict[Path, str]:
    """Write every file that was asked for, and return what each one holds."""
    from lrmodel.files.write import write_answer

    written = {}
    for path in outputs:
        with blaming(path):
            written[path] = write_answer(path, matrix, result, pairs)
    if proof_file:
        with blaming(proof_file):
            result.prove().save(proof_file)
        written[proof_file] = "an exact proof"
    if plot_file:
        from lrmodel import plot

        with blaming(plot_file):
            plot.save(_labelled(result, matrix), plot_file)
        written[plot_file] = "a picture"
    return written


def _labelled(result: "Result", matrix: "FileMatrix") -> "Result":
    """The result with the file's labels on its axes, for pictures. The model was given only positions."""
    from lrmodel.data.labels import Labels

    answer: Any = result.answer
    rows, columns = (None if ids == range(len(ids)) else ids for ids in (matrix.row_labels, matrix.column_labels))
    return replace(result, answer=replace(answer, setting=replace(answer.setting, labels=Labels((rows, columns)))))
