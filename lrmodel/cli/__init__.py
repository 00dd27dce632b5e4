"""The ``lrmodel`` command, one file per subcommand.

Subcommands import numpy and the models inside their bodies, so that ``--help`` does not wait for them.
"""

import atexit
import gc
import io
import sys

import click

from lrmodel.cli.check import check
from lrmodel.cli.complete import complete
from lrmodel.cli.denoise import denoise
from lrmodel.cli.inpaint import inpaint
from lrmodel.cli.verify import verify
from lrmodel.core.console import SPELL_OUT


@click.group(
    commands=[complete, denoise, inpaint, check, verify], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="lrmodel")
def main() -> None:
    """Low-rank models for data in files. Every answer says what is proved about it."""
    # Collecting among the libraries' objects, while they load and at exit, would take a quarter of a small run.
    gc.set_threshold(10_000, 100)
    atexit.register(gc.freeze)
    # A report is not worth losing to a λ that the console cannot encode.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=SPELL_OUT)
