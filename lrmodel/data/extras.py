"""The message for an optional dependency that is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Wrap the imports of `feature`, so that a missing package says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"{feature} needs {error.name}, which is not installed: pip install 'lrmodel[{extra}]'"
        raise ModuleNotFoundError(message, name=error.name) from error
