"""Timing, the SVD unit, tables, and the folder of public data sets."""

import os
import time
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

DATA = Path(os.environ.get("LRMODEL_DATA", "data"))
NO_DATA = "Skipped: the public data sets are absent. Set LRMODEL_DATA to their folder."


def timed(function, warm_up=True, budget=1.0, most=15):
    """The median seconds of a call, repeated within `budget` seconds, and its last result."""
    if warm_up:
        function()
    times = []
    while not times or (sum(times) < budget and len(times) < most):
        began = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - began)
    return float(np.median(times)), result


@cache
def svd_unit():
    """The best of five SVDs of a 1000 × 1000 Gaussian matrix on one thread, in seconds."""
    A = np.random.default_rng(0).standard_normal((1000, 1000))
    with threadpool_limits(1):
        return min(timed(lambda: np.linalg.svd(A), warm_up=False, most=1)[0] for _ in range(5))


def duration(seconds):
    """A time, for a table."""
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def against(target, met):
    """A target, marked if it was missed."""
    return target if met else f"{target}, **missed**"


def table(header, rows):
    """A Markdown table."""
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])
