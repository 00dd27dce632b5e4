"""Keep a foreign solver's messages off standard output, and leave those of other threads alone."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_muted: set[int] = set()
_lock = threading.Lock()


class _Filter:
    """A stream without what the muted threads write."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() in _muted else self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def muted() -> Iterator[None]:
    """Drop what this thread prints. The stream belongs to the process, so only the last such thread restores it."""
    with _lock:
        _muted.add(threading.get_ident())
        if sys.stdout is not None and not isinstance(sys.stdout, _Filter):
            sys.stdout = _Filter(sys.stdout)
    try:
        yield
    finally:
        with _lock:
            _muted.discard(threading.get_ident())
            if not _muted and isinstance(sys.stdout, _Filter):
                sys.stdout = sys.stdout.stream
