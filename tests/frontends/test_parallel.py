import pickle
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest

import lrmodel as lr

RNG = np.random.default_rng(3)
FULL = RNG.standard_normal((9, 8))
DATA = np.where(RNG.random((9, 8)) < 0.7, FULL, np.nan)
NOISY = RNG.random((70, 65)) + np.where(RNG.random((70, 65)) < 0.15, np.arange(65), np.nan)  # too large for a stack


def _written():
    X = cp.Variable((3, 3))
    return lr.Model(cp.Problem(cp.Minimize(cp.sum_squares(X - FULL[:3, :3])), [X >= 0, lr.rank(X) <= 1]))


MODELS = {
    "weighted": lambda: lr.completion(DATA, rank=2, ridge=0.01),
    "entrywise": lambda: lr.approximation(FULL[:5, :4], 1, norm="l1"),
    "structured": lambda: lr.structured(FULL[0], lambda p: lr.hankel(p, 3), 2),
    "written": _written,
}


class Counting(ThreadPoolExecutor):
    count = 0

    def submit(self, *arguments):
        self.count += 1
        return super().submit(*arguments)


@pytest.mark.parametrize("name", MODELS)
def test_restarts_give_one_result_on_every_executor(name, pool):
    with Counting(2) as threads:
        one, other = (MODELS[name]().solve(restarts=8, executor=executor) for executor in (threads, pool))
    assert threads.count == 2
    assert (one.value, one.bound, one.status, one.iterations) == (
        other.value,
        other.bound,
        other.status,
        other.iterations,
    )
    np.testing.assert_array_equal(one.solution, other.solution)
    assert one.bound <= one.value <= MODELS[name]().solve(restarts=4).value


def test_the_best_of_all_starts_is_kept():
    model, seen = lr.completion(DATA, rank=2, ridge=0.01), []
    with ThreadPoolExecutor(2) as threads:
        result = model.solve(restarts=17, executor=threads, callback=lambda iterate: seen.append(iterate.value))
    assert len(result.details.minima) == 18
    assert result.value == pytest.approx(min(result.details.minima), rel=1e-12)
    assert result.value == pytest.approx(np.nansum((result.solution - DATA) ** 2) + 0.01 * np.sum(result.solution**2))
    assert seen == sorted(seen, reverse=True)
    assert len(seen) == 4


def _interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("limit", "reason"),
    [({"time_limit": 0}, "time_limit"), ({"max_iterations": 3}, "max_iter"), ({"callback": _interrupt}, "interrupted")],
)
def test_limits_hold_for_all_tasks_together(limit, reason):
    with ThreadPoolExecutor(1) as threads, pytest.warns(lr.StoppedWarning, match=reason):
        result = lr.completion(DATA, rank=2, ridge=0.01).solve(restarts=16, executor=threads, **limit)
    assert result.status == "stopped"
    assert result.iterations <= limit.get("max_iterations", np.inf)


def test_a_convex_model_stays_here():
    with Counting(1) as threads:
        assert lr.completion(DATA, penalty=1).solve(restarts=16, executor=threads).status == "optimal"
    assert threads.count == 0


def test_folds_give_the_same_path_as_without_an_executor(pool):
    model = lr.completion(NOISY, penalty="auto", center="columns")
    serial = model.solve()
    with Counting(2) as threads:
        for executor in (threads, pool):
            result = model.solve(executor=executor)
            np.testing.assert_array_equal(result.details.path.errors, serial.details.path.errors)
            np.testing.assert_array_equal(result.solution, serial.solution)
    assert threads.count == serial.details.path.folds * len(serial.details.path.penalties)


def test_a_completion_and_its_result_pickle():
    model = lr.completion(DATA, penalty=1)
    result = model.solve()
    assert pickle.loads(pickle.dumps(model)).solve().value == result.value
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).solution, result.solution)


def test_the_path_ends_where_a_smaller_penalty_changes_no_gap():
    rng = np.random.default_rng(0)
    data = rng.standard_normal((60, 3)) @ (1 + np.eye(3))
    model = lr.completion(np.where(rng.random(data.shape) < 0.9, data, np.nan), penalty="auto")
    path = model.path()
    further = model.path([*path.penalties, path.penalties[-1] / 10])
    assert path.ranks[-1] == 3
    assert further.errors[-1] == pytest.approx(path.errors[-1], rel=5e-3)
