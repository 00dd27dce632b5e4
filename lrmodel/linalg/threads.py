"""Run compiled kernels on all cores.

The kernels release the GIL and run on plain threads. Unlike numba's parallel backends, these are safe both
after a fork and under callers that have threads of their own.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
_MOST_SHARES = 16  # of one job; each may need an output array of its own
_serial = ContextVar("serial", default=False)


def _most_threads() -> int:
    import numba

    return int(numba.config.NUMBA_NUM_THREADS)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_most_threads(), "lrmodel")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def shares(worthwhile: int) -> int:
    """Into how many pieces to cut a job. It goes by size alone, so that no result depends on the cores."""
    return 1 << (max(1, min(worthwhile, _MOST_SHARES)).bit_length() - 1)


def added(results: list[Any]) -> Any:
    """The sums, place by place, of the pieces' tuples of numbers."""
    return results[0] if len(results) == 1 or results[0] is None else tuple(map(sum, zip(*results, strict=True)))


def run(task: Callable[[int], T], count: int) -> list[T]:
    """`[task(0), …, task(count − 1)]`, on as many threads as NUMBA_NUM_THREADS allows."""
    if count == 1:
        return [task(0)]
    threads = 1 if _serial.get() else min(count, _most_threads())

    def share(thread: int) -> list[T]:
        return [task(k) for k in range(thread * count // threads, (thread + 1) * count // threads)]

    others = [_pool().submit(share, thread) for thread in range(1, threads)]
    results = share(0)
    for other in others:
        results += other.result()
    return results


@contextmanager
def serial_kernels() -> Iterator[None]:
    """Keep the kernels that this thread starts on this thread."""
    token = _serial.set(True)
    try:
        yield
    finally:
        _serial.reset(token)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


_holders: list[Any] = []
_holders_lock = Lock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread: its idle workers spin on the cores that the kernels need.

    The setting belongs to the process, so only the last of several concurrent solves restores it.
    """
    with _holders_lock:
        _holders.append(_holders[0] if _holders else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _holders_lock:
            limit = _holders.pop()
            if not _holders:
                limit.restore_original_limits()
