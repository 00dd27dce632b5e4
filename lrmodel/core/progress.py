"""One updating line on the terminal, for solves that take a while."""

import sys
import time
from typing import Any

_PATIENCE = 1.0  # seconds before a solve counts as long


class Progress:
    """Shows text on standard error: always, never, or (None) on a terminal once the solve has run a while."""

    def __init__(self, wanted: bool | None) -> None:
        self.enabled = bool(sys.stderr and sys.stderr.isatty()) if wanted is None else wanted
        self._transient = wanted is None
        self._began = time.perf_counter()
        self._display: Any = None

    def show(self, text: str) -> None:
        """Replace the line."""
        elapsed = time.perf_counter() - self._began
        if not self.enabled or (self._transient and elapsed < _PATIENCE):
            return
        if self._display is None:
            from rich import console, progress

            columns = progress.SpinnerColumn(), progress.TextColumn("{task.description}", markup=False)
            self._display = progress.Progress(
                *columns,
                console=console.Console(stderr=True),
                transient=self._transient,
                redirect_stdout=False,
            )
            self._task = self._display.add_task("")
            self._display.start()
        self._display.update(self._task, description=f"{text} ({elapsed:.0f} s)")

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._display is not None:
            self._display.stop()
