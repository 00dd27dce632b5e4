"""Drawn convex models with a nuclear norm, written by hand, beside SCS."""

import multiprocessing
import sys
import time
import warnings
from typing import NamedTuple

import cvxpy as cp
import numpy as np

import lrmodel as lr
from benchmarks.common import against, duration, table, timed
from lrmodel.language.reading import read
from tests.composite.drawn import draw

SEEDS = range(6000, 6060)
SCS_TIMES, SCS_SECONDS = 50, 90  # SCS is stopped at this multiple of lrmodel's time, or after these seconds
SCS_BYTES = 12 << 30


class Run(NamedTuple):
    name: str
    optimal: bool
    seconds: float
    scs_seconds: float
    scs_finished: bool

    @property
    def ratio(self):
        return self.scs_seconds / self.seconds

    def __str__(self):
        return f"{'' if self.scs_finished else 'over '}{self.ratio:.{int(self.ratio < 10)}f}×"


def simplices(m, n):
    """Mixtures of three distributions, with heavy-tailed noise."""
    rng = np.random.default_rng(0)
    data = rng.dirichlet(np.ones(3), m) @ rng.dirichlet(np.ones(n), 3) + 0.1 / n * rng.standard_t(2, (m, n))
    X, penalty = cp.Variable((m, n)), 0.25 * (m**0.5 + n**0.5) / n
    objective = cp.sum(cp.huber(X - data, 0.2 / n)) + penalty * cp.normNuc(X)
    return cp.Problem(cp.Minimize(objective), [X >= 0, cp.sum(X, axis=1) == 1])


def _products():
    """Problems whose maps have millions of nonzeros as matrices."""
    rng, X, Y = np.random.default_rng(0), cp.Variable((60, 60)), cp.Variable((50, 50))
    A, D, H = rng.normal(size=(60, 60)), rng.normal(size=(1200, 2500)), cp.Variable((64, 64), hermitian=True)
    C = rng.normal(size=(384, 64, 2)) @ [1, 1j]
    errors = {"`A @ X @ A.T`, 60 × 60": A @ X @ A.T - 1, "`A @ vec(X)`, 1,200 × 2,500": D @ cp.vec(Y, order="F") - 1}
    for name, error in errors.items():
        yield name, cp.Problem(cp.Minimize(cp.sum_squares(error)), [lr.rank(error.variables()[0]) <= 2])
    measured = cp.real(cp.diag(C @ H @ C.conj().T)) == 1
    yield "`diag(A @ X @ A.H)`, 384 × 64", cp.Problem(cp.Minimize(cp.real(cp.trace(H))), [H >> 0, measured])


def _scs(build, connection):
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (SCS_BYTES, SCS_BYTES))
    warnings.simplefilter("ignore")
    began = time.perf_counter()
    try:
        build().solve(solver="SCS", eps=1e-6)
    except (MemoryError, ValueError, cp.SolverError):
        connection.send(None)
    else:
        connection.send(time.perf_counter() - began)


def _run(name, build, times=SCS_TIMES):
    """SCS runs in a process of its own, since cvxpy's compilation of a dense product cannot be cut short."""
    seconds, result = timed(lambda: lr.solve(build()), warm_up=False, most=5)
    limit = min(times * seconds, max(SCS_SECONDS, 6 * seconds))
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_scs, args=(build, theirs))
    process.start()
    scs_seconds = ours.recv() if ours.poll(limit) else None
    process.kill()
    process.join()
    run = Run(name, result.status == "optimal", seconds, scs_seconds or limit, scs_seconds is not None)
    print(f"{name}: {result.status} by {result.method} in {duration(seconds)}, {run}", file=sys.stderr)
    return run


def tables():
    warnings.simplefilter("ignore")
    for seed in range(20):  # loads the libraries and the compiled kernels, on both sides
        problem = draw(seed, (200, 300)).build()
        lr.solve(problem)
        problem.solve(solver="SCS", max_iters=10)
    runs = sorted((_run(str(model), model.build) for model in map(draw, SEEDS)), key=lambda run: run.ratio)
    optimal, middle = sum(run.optimal for run in runs), runs[(len(runs) - 1) // 2]
    times = [run.seconds for run in runs]
    rows = [
        ("`optimal`", f"{optimal} of {len(runs)}", against("All", optimal == len(runs))),
        ("lrmodel's time, median and longest", f"{duration(np.median(times))}, {duration(max(times))}", ""),
        ("Against SCS, median", middle, against("20×", middle.ratio >= 20)),
        ("Against SCS, worst", runs[0], against("5×", runs[0].ratio >= 5)),
        ("SCS finished in its time", f"{sum(run.scs_finished for run in runs)} of {len(runs)}", ""),
    ]
    for shape, target in {(140, 140): 10, (380, 28): 100}.items():
        name = f"Huber loss on row simplices, {shape[0]} × {shape[1]}"
        run = _run(name, lambda shape=shape: simplices(*shape), times=1000)
        rows.append((name, f"{duration(run.seconds)}, {run}", against(f"{target}×", run.ratio >= target)))
    for name, problem in _products():
        seconds, _ = timed(lambda problem=problem: read(problem))
        rows.append((f"Reading {name}", duration(seconds), against("100 ms", seconds < 0.1)))
    yield table(["Measure", "Result", "Target"], rows)
    yield table(
        ["The five worst", "lrmodel", "Against SCS"], [(run.name, duration(run.seconds), run) for run in runs[:5]]
    )
