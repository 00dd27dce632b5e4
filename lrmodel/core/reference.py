"""The further solves that an analysis makes for its own use."""

from typing import Any

from lrmodel.core.form import Form
from lrmodel.core.loop import Outcome, drive
from lrmodel.core.settings import Settings
from lrmodel.core.status import Ending


def reference(form: Form, settings: Settings, start: Any = None) -> Outcome:
    """Solve, and pass Ctrl-C on: the user asked for a verdict, and has no use for this solve's last point."""
    outcome = drive(form, settings, start)
    if outcome.ending is Ending.INTERRUPTED:
        raise KeyboardInterrupt
    return outcome
