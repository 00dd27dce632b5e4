"""The library's messages, with its arguments spelled as options."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lrmodel.cli.errors import blaming

_SPELLINGS = {  # of the library's arguments
    r", or go on with start=result| Go on with start=result\.": "",
    r"""\b(method|penalty)=["'](\w+)["']""": r"--\1 \2",
    r"\b(max|time)_(iterations|residual|limit)\b": r"--\1-\2",
    r"\b(a?tol)\b": r"--\1",
    r"use result\.predict\(rows, cols\) or result\.factors": "use --pairs, or write the factors to a .npz file",
}


@contextmanager
def solving(path: Path) -> Iterator[None]:
    """Like `blaming`, around the library's models. An early stop is left for the report to tell."""
    from lrmodel.core.status import StoppedWarning

    with blaming(path), warnings.catch_warnings(action="ignore", category=StoppedWarning):
        try:
            yield
        except ValueError as error:
            raise ValueError(as_options(str(error))) from error


def as_options(message: str) -> str:
    """Return a message of the library with its arguments spelled as on the command line."""
    for argument, option in _SPELLINGS.items():
        message = re.sub(argument, option, message)
    return message
