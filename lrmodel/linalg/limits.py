"""Limits on time and memory, for the long computations that come before a method's first iteration."""

import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

# Work is counted in steps of some tens of microseconds: the handling of one expression, or these amounts of arithmetic.
ENTRIES_PER_STEP = 1_000
FLOPS_PER_STEP = 1_000_000

_STEPS_BETWEEN_LOOKS = 2_000  # at the clock. A small problem is thus always read to its end
MOST_DENSE_CELLS = 1 << 28  # 2 GiB of doubles
_NEGLIGIBLE_BYTES = 32 << 20
_ASSUMED_BYTES = 16 << 30  # where the system does not say what it has
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class TooLargeError(ValueError):
    """The problem is past a stated limit of size."""


class OutOfTime(BaseException):
    """The time limit has passed. Like Ctrl-C, it must get past handlers of ordinary errors."""


@dataclass
class _Timer:
    deadline: float
    steps: float = 0.0


_timer: ContextVar[_Timer | None] = ContextVar("timer", default=None)


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """Within this block, `spend` raises `OutOfTime` once `time.perf_counter` has passed the deadline."""
    token = _timer.set(_Timer(deadline))
    try:
        yield
    finally:
        _timer.reset(token)


def spend(steps: float = 1.0) -> None:
    """Announce work that is about to be done, and give up on it if the time is over."""
    timer = _timer.get()
    if timer is None:
        return
    timer.steps += steps
    if timer.steps >= _STEPS_BETWEEN_LOOKS:
        timer.steps = 0.0
        if time.perf_counter() >= timer.deadline:
            raise OutOfTime


def fits(needed: float) -> bool:
    """Whether this many more bytes can be had."""
    return needed <= _NEGLIGIBLE_BYTES or needed <= available_bytes()


def too_large(what: str, needed: float) -> TooLargeError:
    """The error for a need that does not fit."""
    available = available_bytes()
    return TooLargeError(
        f"{what} would need about {needed / 2**30:,.1f} GiB of memory, and {available / 2**30:,.1f} GiB are available"
    )


def available_bytes() -> float:
    """The memory of the machine or its container, or the process's limit, less what the process holds."""
    if sys.platform == "win32":
        return _ASSUMED_BYTES
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    mapped = resident = 0
    with suppress(OSError):
        mapped, resident = (page * int(pages) for pages in Path("/proc/self/statm").read_text().split()[:2])
    physical = page * os.sysconf("SC_PHYS_PAGES")
    for name in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or no limit
            physical = min(physical, int(Path(name).read_text()))
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    address_space = math.inf if cap == resource.RLIM_INFINITY else cap
    return max(min(physical - resident, address_space - mapped), 0)


def require_dense(shape: tuple[int, int], what: str, instead: str, copies: int = 1) -> None:
    """Refuse to form `copies` matrices of this shape if that is past the limit."""
    m, n = shape
    if copies * m * n > MOST_DENSE_CELLS:
        raise TooLargeError(
            f"{what} would hold all {m:,} × {n:,} entries ({copies * m * n / 2**27:,.1f} GiB); {instead}"
        )
