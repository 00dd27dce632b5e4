"""Run the tasks of one job here or on an executor, to whose workers the job's data go once."""

import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeAlias

from lrmodel.core.settings import Settings
from lrmodel.linalg.threads import serial_blas, serial_kernels

Job: TypeAlias = Callable[..., Any]
Fetch: TypeAlias = Callable[[], Job]
"""Small enough to go with each task; called on a worker, it returns the job."""


@contextmanager
def submitting(job: Job, executor: Any) -> Iterator[Callable[..., Future[Any]]]:
    """A function that starts `job(*arguments)`. Tasks that still wait at the end are cancelled.

    Each task keeps to one thread, since the executor fills the cores. Without an executor the task is done
    at once, with BLAS on one thread too: its rounding depends on their number.
    """
    if executor is None:
        yield partial(_done, job)
        return
    waiting: set[Future[Any]] = set()
    with _shared(job, executor) as fetch:

        def submit(*arguments: Any) -> Future[Any]:
            # Bound, so that Dask neither searches the arguments for tasks nor takes them for its own.
            future = executor.submit(partial(_work, fetch, arguments))
            waiting.add(future)
            future.add_done_callback(waiting.discard)
            return future

        try:
            yield submit
        finally:
            for future in waiting.copy():
                future.cancel()


def portable(settings: Settings) -> Callable[[], Settings]:
    """Settings for a task. Where it is called, it gives them with the same deadline by the time of day."""
    began = time.time() - (time.perf_counter() - settings.began)
    return partial(_arrived, replace(settings, executor=None), began)


def _arrived(settings: Settings, began: float) -> Settings:
    return replace(settings, began=time.perf_counter() - (time.time() - began))


def _done(job: Job, *arguments: Any) -> Future[Any]:
    future: Future[Any] = Future()
    with serial_blas():
        future.set_result(job(*arguments))
    return future


def _work(fetch: Fetch, arguments: tuple[Any, ...]) -> Any:
    job = fetch()
    with serial_blas(), serial_kernels():
        return job(*arguments)


def _shared(job: Job, executor: Any) -> AbstractContextManager[Fetch]:
    if isinstance(executor, ProcessPoolExecutor):
        return _in_file(job)
    if "distributed" in sys.modules:
        from lrmodel.core import cluster

        if client := cluster.client_of(executor):
            return cluster.on_workers(job, client)
    return nullcontext(partial(_itself, job))


def _itself(job: Job) -> Job:
    return job


@contextmanager
def _in_file(job: Job) -> Iterator[Fetch]:
    """A pool's processes are on this machine, so each can read the job from a folder that only this user can."""
    import cloudpickle  # type: ignore[import-untyped]

    with tempfile.TemporaryDirectory(prefix="lrmodel-") as folder:
        path = Path(folder, "job")
        path.write_bytes(cloudpickle.dumps(job))
        yield partial(_read, path)


@lru_cache(2)
def _read(path: Path) -> Job:
    return pickle.loads(path.read_bytes())
