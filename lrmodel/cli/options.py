"""What the commands that solve a model share: their output files, and the settings of the solve."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

OUTPUT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)

ATOL = click.option(
    "--atol", type=click.FloatRange(min=0), default=0.0, help="A gap, in the objective's units, that is close enough."
)

_OPTIONS = [
    click.option("--tol", type=float, default=1e-6, show_default=True, help="The relative gap to certify."),
    ATOL,
    click.option("--time-limit", type=click.FloatRange(min=0), metavar="SECONDS", help="Stop after this long."),
    click.option("--max-iterations", type=click.IntRange(min=1), metavar="N", help="Stop after this many."),
    click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="For all random choices."),
]


def solve_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the settings that every solve takes to a command."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def take_settings(options: dict[str, Any], *own: str) -> dict[str, Any]:
    """Remove those settings and the command's `own` from its options, and return them."""
    return {name: options.pop(name) for name in (*own, "tol", "atol", "time_limit", "max_iterations", "seed")}
