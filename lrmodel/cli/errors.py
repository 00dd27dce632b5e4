"""Exit statuses, and bad input as a message instead of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

CERTIFIED, NOT_CERTIFIED, BAD_INPUT = 0, 1, 2


class BadInput(click.ClickException):
    """A file or option that cannot be used."""

    exit_code = BAD_INPUT


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report bad input, or a failure to read or write, as a fault of `path`."""
    name = click.format_filename(path)
    try:
        yield
    except (ValueError, TypeError, ModuleNotFoundError) as error:
        raise BadInput(f"{name}: {error}") from error
    except OSError as error:
        raise BadInput(f"{name}: {error.strerror or error}") from error
    except MemoryError as error:
        raise BadInput(f"{name}: too large for the memory available") from error
