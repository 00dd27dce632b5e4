"""What every command that reads a matrix shares: the fields of ``ReadOptions``, and ``--duplicates``."""

from __future__ import annotations

import codecs
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lrmodel.cli.errors import blaming

if TYPE_CHECKING:
    from lrmodel.files.matrix import FileMatrix
    from lrmodel.files.options import ReadOptions

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _separator(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    return value and {"tab": "\t", "\\t": "\t", "space": " "}.get(value, value)


def _encoding(context: click.Context, parameter: click.Parameter, value: str) -> str:
    try:
        return codecs.lookup(value).name
    except LookupError as error:
        raise click.BadParameter(str(error)) from error


_OPTIONS = [
    click.option("--duplicates", type=click.Choice(["mean", "first", "last"]), help="For a pair with several values."),
    click.option("--layout", type=click.Choice(["table", "triplets"]), help="What the lines of FILE are."),
    click.option("--header/--no-header", default=None, help="Whether the first row names the columns."),
    click.option("--header-rows", type=click.IntRange(1, 20), metavar="N", help="The rows that name the columns."),
    click.option(
        "--missing",
        multiple=True,
        metavar="TEXT|none",
        help="One more marker for a gap, such as 99; or none if numbers like -999 are data.",
    ),
    click.option(
        "--labels",
        multiple=True,
        metavar="COLUMN",
        help="Keep a table's column (name, or number from 1) as text.",
    ),
    click.option("--numbers", multiple=True, metavar="COLUMN", help="Fit a column that looks like ids or dates."),
    click.option("--totals", type=click.Choice(["skip", "keep"]), help="For rows labelled Total, Mean or the like."),
    click.option("--columns", nargs=3, metavar="ROW COLUMN VALUE", help="The columns that hold the triplets."),
    click.option("--skip-rows", type=click.IntRange(min=0), metavar="N", help="Lines above the table."),
    click.option(
        "--ignore-line", multiple=True, type=click.IntRange(min=1), metavar="N", help="A line that is not data."
    ),
    click.option("--separator", callback=_separator, help="Between cells: 'tab', 'space' or any text."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", default="utf-8", show_default=True, callback=_encoding, help="Of text files."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--variable", metavar="NAME", help="The matrix in a .npz or .mat file."),
    click.option("--mask", metavar="NAME", help="The variable that is 1 at observed entries, or 'none'."),
    click.option("--gap-mask", metavar="NAME", help="The variable that is 1 at gaps."),
]


def read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reading options to a command."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def load_matrix(file: Path, options: ReadOptions, duplicates: str | None) -> FileMatrix:
    """Read a file, and merge its repeated positions as the models do."""
    from lrmodel.data.observations import DuplicateError, observe
    from lrmodel.files.read import read_matrix

    with blaming(file):
        matrix = read_matrix(file, options)
        try:
            found = observe((matrix.rows, matrix.cols, matrix.values), shape=matrix.shape, duplicates=duplicates)
        except DuplicateError as error:
            pair = matrix.row_labels[error.row], matrix.column_labels[error.column]
            raise ValueError(
                f"the pair {pair} has the values {error.values[0]} and {error.values[1]}. "
                "Say which counts with --duplicates mean, first or last"
            ) from error
    return replace(matrix, rows=found.pattern.rows, cols=found.pattern.cols, values=found.values)
