"""Hand out the tasks of a sweep, and gather their rows."""

import os
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, closing
from queue import SimpleQueue
from typing import Any

import pandas as pd

from lrmodel.core.progress import Progress
from lrmodel.core.settings import Settings
from lrmodel.core.workers import submitting
from lrmodel.sweeps.grid import FAILURE, Grid, failure
from lrmodel.sweeps.store import Store, opened

_MOST_WAITING = 4096  # tasks with the executor at a time: enough for a large cluster, and little to cancel


def sweep(
    function: Callable[..., Any],
    grid: Mapping[str, Iterable[Any]],
    executor: Any = None,
    store: str | os.PathLike[str] | None = None,
    *,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Call `function` with every combination of the values in `grid`. Every executor gives the same table.

    Parameters
    ----------
    function
        Takes the grid's names as keywords, and returns a dict of columns, a `Result`, or one value. If it requires
        a `seed` that the grid lacks, each task gets one that follows from its values. The function, with the data
        bound to it, goes to each worker once.
    grid
        A list of values for each argument.
    executor
        Any `concurrent.futures` executor, such as Dask's `client.get_executor()`. By default, this process.
    store
        A file that keeps each finished task, so that it is not run again. It belongs to one function and its data.
    progress
        Whether to show progress on standard error. By default, on a terminal after a second.

    Returns
    -------
    DataFrame
        A row for each task in the grid's order: its arguments, what it returned, and in the column "failure" the
        exception if it raised one. A returned name that is taken gets the prefix "result_".
    """
    Settings(executor=executor)  # the same check as in `solve`
    tasks = Grid.of(function, grid, stored=store is not None)
    with ExitStack() as stack:
        kept = None if store is None else stack.enter_context(opened(store, function))
        if kept is not None:
            kept.rekey(tasks.changed_keys())
        rows = [kept and kept.get(tasks.key(task), tasks.seeded) for task in range(len(tasks))]
        missing = [task for task, row in enumerate(rows) if row is None]
        display, failed = stack.enter_context(Progress(progress)), 0
        finished = stack.enter_context(closing(_finished(tasks, missing, executor)))
        for done, (task, row) in enumerate(finished, len(tasks) - len(missing) + 1):
            rows[task] = row = row if kept is None or FAILURE in row else _keep(kept, tasks, task, row)
            failed += FAILURE in row
            display.show(f"sweep: {done:,} of {len(tasks):,} tasks, {failed:,} failed")
    table = pd.DataFrame([tasks.arguments(task) | (row or {}) for task, row in enumerate(rows)])
    names = dict.fromkeys([*tasks.axes, *table.columns.drop(FAILURE, errors="ignore"), FAILURE])
    return table.reindex(columns=list(names)).astype({FAILURE: "string"})


def _keep(store: Store, tasks: Grid, task: int, row: dict[str, Any]) -> dict[str, Any]:
    try:
        store.put(tasks.key(task), tasks.arguments(task), row)
    except TypeError as error:
        return failure(error)
    return row


def _finished(tasks: Grid, missing: list[int], executor: Any) -> Generator[tuple[int, dict[str, Any]], None, None]:
    """Each task with its row, as they finish."""
    if not missing:
        return
    done: SimpleQueue[Future[Any]] = SimpleQueue()
    waiting: dict[Future[Any], int] = {}

    def collect() -> tuple[int, dict[str, Any]]:
        task = waiting.pop(future := done.get())
        try:
            return task, future.result()
        except Exception as error:  # the executor's own: the task killed its worker, or its row could not be sent
            return task, failure(error)

    with submitting(tasks, executor) as submit:
        for task in missing:
            try:
                future = submit(task)
            except BrokenExecutor as error:
                yield task, failure(error)
                continue
            waiting[future] = task
            future.add_done_callback(done.put)
            while len(waiting) >= _MOST_WAITING or not done.empty():
                yield collect()
        while waiting:
            yield collect()
