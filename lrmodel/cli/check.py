"""``lrmodel check``."""

import json
from pathlib import Path
from typing import Any

import click

from lrmodel.cli.errors import CERTIFIED, NOT_CERTIFIED, blaming
from lrmodel.cli.options import ATOL
from lrmodel.cli.reading import INPUT_FILE, load_matrix, read_options

_POSITIVE = click.FloatRange(min=0, min_open=True)


@click.command(short_help="Judge another solver's answer to a completion.")
@click.argument("data", type=INPUT_FILE)
@click.argument("answer", type=INPUT_FILE)
@click.option("--penalty", type=_POSITIVE, metavar="NUMBER", help="Weight of the nuclear norm.")
@click.option("--interpolate", is_flag=True, help="The observed entries are matched exactly.  [default]")
@click.option("--max-residual", type=click.FloatRange(min=0), metavar="NUMBER", help="They are matched to this 2-norm.")
@click.option("--tau", type=_POSITIVE, metavar="NUMBER", help="The SVT model, with this weight.")
@click.option(
    "--center",
    type=click.Choice(["columns", "mean", "none"]),
    default="none",
    show_default=True,
    help="The means that the model subtracts.",
)
@click.option("--scale", is_flag=True, help="The model divides each column by its spread, as in complete.")
@click.option("--dual", "dual_file", type=INPUT_FILE, help="The solver's dual point, as a matrix.")
@click.option("--tol", type=float, default=1e-6, show_default=True, help="The relative gap that counts as optimal.")
@ATOL
@click.option(
    "--feasibility-tol",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The relative miss of a constraint to admit; by default a hundredth of --tol.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as JSON.")
@read_options
def check(
    data: Path,
    answer: Path,
    penalty: float | None,
    interpolate: bool,
    max_residual: float | None,
    tau: float | None,
    center: str,
    scale: bool,
    dual_file: Path | None,
    tol: float,
    atol: float,
    feasibility_tol: float | None,
    as_json: bool,
    duplicates: str | None,
    **options: Any,
) -> None:
    """Say whether ANSWER solves the completion of DATA, and if not, what went wrong.

    ANSWER is the filled matrix, or a .npz file of factors U, s and Vh. The model is exactly the one that the
    options state: nothing is centred or chosen for you.

    Exit status: 0 optimal, 1 any other verdict, 2 bad input.
    """
    import numpy as np

    from lrmodel.cli.report import describe_input
    from lrmodel.data.coverage import Coverage
    from lrmodel.data.observations import observe
    from lrmodel.files.answers import read_factors, read_filled
    from lrmodel.files.options import ReadOptions
    from lrmodel.files.scales import scaled
    from lrmodel.language.surrogates import SVT
    from lrmodel.models.completing import completion
    from lrmodel.models.completion.centring import centred
    from lrmodel.models.completion.form import Completion, Kind

    if sum(value is not None for value in (penalty, max_residual, tau)) + interpolate > 1:
        raise click.UsageError("--penalty, --interpolate, --max-residual and --tau are four models; choose one.")
    if not 0 < tol < 1:
        raise click.BadParameter("it must lie between 0 and 1", param_hint="--tol")
    reading = ReadOptions(**options)
    matrix = load_matrix(data, reading, duplicates)
    if scale:
        matrix = scaled(matrix)
    centring = None if center == "none" else center
    with blaming(data):
        found = observe(matrix.entries, shape=matrix.shape)
        model = completion(
            matrix.entries,
            shape=matrix.shape,
            penalty=penalty,
            max_residual=max_residual,
            surrogate=None if tau is None else SVT(tau),
            center=centring,
        )
    dual = None
    offset = centred(Completion(Kind.EXACT, found.pattern, found.values), centring)[1]
    if dual_file:
        with blaming(dual_file):
            dual = read_filled(dual_file, matrix, reading)
    with blaming(answer):
        given: Any = read_factors(answer, matrix, offset)
        if given is None:  # `complete` leaves the cells empty about which the data say nothing
            given = read_filled(answer, matrix, reading) / matrix.units
            coverage = Coverage.of(found.pattern)
            unknown = (coverage.row_part[:, None] != coverage.column_part) | (coverage.column_part < 0)
            given = np.where(np.isnan(given) & unknown, offset, given)
        verdict = model.check(given, dual=dual, tol=tol, atol=atol, feasibility_tol=feasibility_tol)
    stated = {"penalty": penalty, "max-residual": max_residual, "tau": tau}
    name = next((f"--{option} {value:g}" for option, value in stated.items() if value is not None), "--interpolate")
    report = f"{describe_input(matrix)}\nModel: {name} --center {center}{' --scale' * scale}\n\n{verdict}"
    click.echo(json.dumps(verdict.to_dict(), indent=2) if as_json else report)
    click.get_current_context().exit(CERTIFIED if verdict else NOT_CERTIFIED)
