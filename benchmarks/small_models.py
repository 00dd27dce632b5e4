"""Small random convex models, against cvxpy with Clarabel: the verdicts, and the time from a freshly built problem."""

import sys
import time
import warnings
from collections import Counter
from functools import partial

import cvxpy as cp
import numpy as np

import lrmodel as lr
from benchmarks.common import against, duration, table
from tests.language.drawn_models import draw
from tests.language.random_models import build
from tests.language.unplanted_models import unplanted

WARM_UP, SEEDS = range(20_000, 20_040), range(30_000, 30_400)
TARGET = 1.5
MOST_STEPS = 6000  # a model whose optimum is not attained would otherwise take seconds to give up on


def planted(seed):
    model = draw(seed)
    return None if model.limited else model.problem


def in_a_matrix(seed):
    model = build(seed)
    return None if model.rank else model.problem


KINDS = {"Any atoms, a planted point": planted, "Norms of one matrix": in_a_matrix, "Any atoms, any data": unplanted}


def by_lrmodel(problem):
    return str(lr.solve(problem, max_iterations=MOST_STEPS).status)


def by_clarabel(problem):
    try:
        problem.solve(solver="CLARABEL")
    except cp.SolverError:
        return "error"
    return problem.status.removesuffix("_inaccurate")


def timed(solve, make):
    problem = make()
    began = time.process_time()
    status = solve(problem)
    return time.process_time() - began, status


def compare(generator, seeds):
    """For each model: lrmodel's time, Clarabel's, and lrmodel's on a second copy. And the pairs of statuses."""
    times, statuses = [], Counter()
    for seed in seeds:
        make = partial(generator, seed)
        if make() is None:
            continue
        (first, ours), (peer, theirs), (again, _) = (timed(f, make) for f in (by_lrmodel, by_clarabel, by_lrmodel))
        times.append([first, peer, again])
        statuses[ours, theirs] += 1
        if ours != theirs:
            print(f"{generator.__name__}({seed}): {ours}, and Clarabel {theirs}", file=sys.stderr)
    return np.array(times), statuses


def agreeing(statuses, status):
    return f"{statuses[status, status]} of {sum(n for (_, theirs), n in statuses.items() if theirs == status)}"


def tables():
    rows = []
    with warnings.catch_warnings(action="ignore"):
        for name, generator in KINDS.items():
            compare(generator, WARM_UP)
            times, statuses = compare(generator, SEEDS)
            first, peer, again = times.T
            median = np.median(first / peer)
            ratios = (f"{ratio:.2f}×" for ratio in (median, np.median(again / peer), np.quantile(first / peer, 0.9)))
            verdicts = (agreeing(statuses, status) for status in ("optimal", "infeasible"))
            worst, target = f"{(first / peer).max():.0f}×", against(f"{TARGET}×", median <= TARGET)
            rows.append([name, len(times), *verdicts, duration(np.median(first)), *ratios, worst, target])
    header = ["Models", "Count", "`optimal`", "`infeasible`", "Median time", "Median ratio", "Second time"]
    yield table([*header, "9 in 10 within", "Worst", "Target"], rows)
