"""What a solve can establish, and why it ended."""

from enum import StrEnum


class Status(StrEnum):
    """What is established about an answer. Each member equals its string."""

    OPTIMAL = "optimal"
    """The point is feasible and the gap is at most `tol`. With a rank constraint: globally optimal."""
    FEASIBLE = "feasible"
    """The method converged to a feasible point, but no known bound closes the gap."""
    STOPPED = "stopped"
    """A limit, a stall or Ctrl-C came first. The best point is returned with its true gap."""
    NOT_FOUND = "not_found"
    """No point that meets the constraints was found. This proves nothing."""
    INFEASIBLE = "infeasible"
    """A certificate shows that no point meets the constraints."""
    UNBOUNDED = "unbounded"
    """A certificate shows that the objective has no limit."""


class Ending(StrEnum):
    """Why the loop ended, in words that follow "stopped because"."""

    CLOSED = "the gap closed"
    CONVERGED = "the method converged"
    STALLED = "the method made no more progress"
    ITERATIONS = "max_iterations was reached"
    TIME = "time_limit was reached"
    INTERRUPTED = "it was interrupted"
    RUNNING = "this iterate is not the last"


CUT_SHORT = (Ending.TIME, Ending.INTERRUPTED)  # these end a whole series of trial fits


class StoppedWarning(RuntimeWarning):
    """A solve ended before its gap closed."""
