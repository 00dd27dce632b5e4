"""Run a function over a grid, here or on an executor, and gather a table."""

from lrmodel.sweeps.run import sweep
from lrmodel.sweeps.store import adopt_store, read_store

__all__ = ["adopt_store", "read_store", "sweep"]
