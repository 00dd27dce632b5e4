"""Keep a job on the workers of a Dask cluster."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from distributed import Client, WorkerPlugin, get_worker
from distributed.cfexecutor import ClientExecutor


class _Holder(WorkerPlugin):
    def __init__(self, job: Any) -> None:
        self.job = job


def client_of(executor: Any) -> Client | None:
    """The client behind `client.get_executor()`; None for any other executor."""
    if isinstance(executor, Client):
        raise TypeError("executor must be a concurrent.futures executor: pass client.get_executor(), not the client")
    return executor._client if isinstance(executor, ClientExecutor) else None


@contextmanager
def on_workers(job: Any, client: Client) -> Iterator[Callable[[], Any]]:
    """Send `job` to each worker. Unlike scattered data, a plugin outlives a worker and reaches those that join."""
    name = f"lrmodel-{uuid.uuid4().hex}"
    try:
        client.register_plugin(_Holder(job), name=name)
        yield partial(_held, name)
    finally:
        # A worker that dies at this moment must not cost the results.
        with suppress(OSError, ValueError):
            client.unregister_worker_plugin(name)


def _held(name: str) -> Any:
    return get_worker().plugins[name].job
