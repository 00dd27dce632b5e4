import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import lrmodel as lr
from lrmodel.sweeps import adopt_store, read_store
from lrmodel.sweeps.fingerprint import Fingerprint

B = np.array([[4, 2], [2, np.nan]])


def test_rows_follow_the_grid_and_a_failure_is_a_row():
    table = lr.sweep(lambda a, b: {"ratio": a / b, "a": -a}, {"a": np.array([1, 2]), "b": range(3)})
    assert list(table) == ["a", "b", "ratio", "result_a", "failure"]
    np.testing.assert_array_equal(table["ratio"], [np.nan, 1, 0.5, np.nan, 2, 1])
    assert table["failure"].dropna().to_dict() == dict.fromkeys([0, 3], "ZeroDivisionError: division by zero")
    assert list(lr.sweep(lambda a: a, {"a": []})) == ["a", "failure"]


def test_a_result_becomes_columns(tmp_path):
    def solve(unit):
        return lr.completion(B * unit).solve()

    first, again = (lr.sweep(solve, {"unit": [1, 2]}, store=tmp_path / "store") for _ in range(2))
    assert list(first["status"]) == ["optimal"] * 2
    np.testing.assert_allclose(first["value"], [5, 10], rtol=1e-6)
    assert_frame_equal(first, again)


def test_a_seed_follows_from_the_values_of_its_task():
    def draw(a, b, seed):
        return np.random.default_rng(seed).random()

    small, large = lr.sweep(draw, {"a": [2], "b": ["y"]}), lr.sweep(draw, {"b": ["x", "y"], "a": [1, 2]})
    assert large["result"].is_unique
    assert small["result"][0] == large["result"][3]
    assert lr.sweep(lambda a, seed=7: seed, {"a": [1]})["result"][0] == 7


def test_every_executor_gives_the_same_table(pool):
    def trial(rank, fraction, seed):
        return lr.planted((14, 12), rank, fraction, seed=seed).model.solve()

    grid = {"rank": [1, 2, 13], "fraction": [0.9, 1]}
    serial = lr.sweep(trial, grid)
    assert list(serial["failure"].notna()) == [False] * 4 + [True] * 2
    with ThreadPoolExecutor(3) as threads:
        for executor in (threads, pool):
            assert_frame_equal(lr.sweep(trial, grid, executor), serial, check_exact=True)


def test_a_pool_reads_the_data_once_and_keeps_to_one_thread(pool):
    def look(data, k):
        import threading

        import threadpoolctl

        from lrmodel.linalg import threads

        data.append(k)
        blas = max(i["num_threads"] for i in threadpoolctl.threadpool_info() if i["user_api"] == "blas")
        kernels = len(set(threads.run(lambda _: threading.get_ident(), 8)))
        return {"worker": os.getpid(), "uses": len(data), "threads": max(blas, kernels)}

    table = lr.sweep(partial(look, []), {"k": range(8)}, pool)
    assert table.groupby("worker")["uses"].max().sum() == 8
    assert set(table["threads"]) == {1}


def test_an_interrupted_sweep_resumes(tmp_path):
    calls = []

    def square(k):
        calls.append(k)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return k * k / (len(calls) != 2)

    with pytest.raises(KeyboardInterrupt):
        lr.sweep(square, {"k": range(5)}, store=tmp_path / "store")
    table = lr.sweep(square, {"k": range(6)}, store=tmp_path / "store")
    assert calls == [0, 1, 2, 3, 1, 3, 4, 5]
    assert list(table["result"]) == [0, 1, 4, 9, 16, 25]


def test_a_store_survives_a_kill_during_a_write(tmp_path):
    script = """if True:
        import os, sqlite3, sys, lrmodel as lr
        def task(k, names={"a", "b", "c"}):
            if k == 2 and sys.argv[1] == "die":
                database = sqlite3.connect("store")
                database.execute("PRAGMA cache_size = 1")  # so that the unfinished change reaches the file
                database.execute("UPDATE tasks SET columns = zeroblob(1000000)")
                os._exit(9)
            return sys.argv[1]
        print(*lr.sweep(task, {"k": range(4)}, store="store")["result"])
    """
    run = partial(subprocess.run, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert run([sys.executable, "-c", script, "die"]).returncode == 9
    assert (tmp_path / "store-journal").exists()
    assert run([sys.executable, "-c", script, "live"]).stdout == "die die live live\n"


def test_stored_values_come_back_as_they_were(tmp_path):
    def task(k):
        plain = {"z": 1 + 2j, "inf": -np.inf, "text": "=1+1", "big": 2**70, "single": np.float32(0.1), "no": None}
        return {"object": object()} if k else plain | {"A": np.eye(2), "nested": [{"array": (1, np.int8(2))}]}

    first, again = (lr.sweep(task, {"k": [0, 1]}, store=tmp_path / "store") for _ in range(2))
    assert_frame_equal(first, again, check_exact=True)
    assert again["nested"][0] == [{"array": (1, 2)}]
    assert "not object" in again["failure"][1]


_FROZEN_GRID = {"k": [1, 2.5, "é", None, (3, 4), np.arange(2.0)], "flag": [True]}


def _frozen(k, flag, seed):
    """With `_FROZEN_GRID`, this made format_1.sweep, which must never be made again."""
    return {"twice": 2 * seed, "z": complex(1, np.inf), "no": np.nan, "deep": {1: [(None, "a")]}, "A": np.eye(2)}


def test_format_1_is_read_and_resumed(tmp_path):
    path = shutil.copy(Path(__file__).with_name("format_1.sweep"), tmp_path / "a #1?.db")
    fresh, stored = lr.sweep(_frozen, _FROZEN_GRID), read_store(path)
    assert list(stored["k"]) == [1, 2.5, "é", None, (3, 4), "array([0., 1.])"]
    assert_frame_equal(stored.drop(columns="k"), fresh.drop(columns=["k", "failure"]), check_exact=True)
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT min(json_valid(columns)) FROM tasks").fetchone() == (1,)
    adopt_store(path, failing := lambda k, flag, seed: 1 / 0)  # so every row must come from the file
    assert_frame_equal(lr.sweep(failing, _FROZEN_GRID, store=path), fresh)


def test_a_missing_or_damaged_store_is_named(tmp_path):
    with pytest.raises(ValueError, match="unable to open"):
        read_store(path := tmp_path / "store")
    assert not path.exists()
    table = lr.sweep(lambda k: 10**k, {"k": [1, 5000]}, store=path)
    assert list(table["failure"].notna()) == [False, True]
    for text in ("[1]", '{"dict": 1}', "{", None):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE tasks SET columns = ?", [text])
        with pytest.raises(ValueError, match="a row is damaged"):
            read_store(path)


def _noisy(k, noise=0):
    return k + noise


def _closure(data):
    return lambda k: k + np.nansum(data)


def _calling(helper):
    return lambda k: helper(k)


def _solve(model, k):
    return model.solve()


@pytest.mark.parametrize(
    ("make", "one", "other"),
    [
        (lambda f: f, lambda k: k + 1, lambda k: k + 2),
        (lambda f: f, partial(_noisy, noise=1), _noisy),
        (_calling, lambda k: k + 1, lambda k: k - 1),
        (_closure, np.arange(5000), np.arange(5000) + (np.arange(5000) == 2500)),
        (_closure, pd.DataFrame(B), pd.DataFrame(2 * B)),
        (lambda data: partial(_solve, lr.completion(data)), B, 2 * B),
    ],
)
def test_a_store_refuses_another_function(tmp_path, make, one, other):
    run = partial(lr.sweep, grid={"k": [1]}, store=tmp_path / "store")
    first = run(make(one))
    assert first["failure"].isna().all()
    with pytest.raises(ValueError, match="another function"):
        run(make(other))
    assert_frame_equal(run(make(one)), first)


def test_a_store_tells_grid_values_apart(tmp_path):
    values = [1, 1.0, True, "1", (1,), [1], np.ones(1), np.ones((1, 1)), lr.SVT(1.0), lr.SVT(2.0), np.sin, np.cos]
    for value in values:
        assert lr.sweep(lambda x: repr(x), {"x": [value]}, store=tmp_path / "store")["result"][0] == repr(value)


_VALUES = st.recursive(st.none() | st.integers(0, 2) | st.text("a ", max_size=2), st.lists, max_leaves=4)


@given(_VALUES, _VALUES)
def test_digests_are_equal_exactly_for_equal_values(a, b):
    digest = Fingerprint().digest
    assert (digest(a) == digest(b)) == (a == b)


@pytest.mark.parametrize(
    ("change", "message"),
    [("PRAGMA user_version = 3", "format 3"), ("PRAGMA application_id = 0", "another program"), (None, "not a data")],
)
def test_other_files_are_refused_and_left_alone(tmp_path, change, message):
    run = partial(lr.sweep, lambda k: k, {"k": [1]}, store=(path := tmp_path / "store"))
    if change:
        run()
        with closing(sqlite3.connect(path)) as database:
            database.execute(change)
    else:
        path.write_text("a,b\n1,2\n")
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        run()
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"function": 3}, "callable"),
        ({"grid": [1]}, "dict"),
        ({"grid": {"k": "abc"}}, "list"),
        ({"grid": {"k": 1}}, "list"),
        ({"grid": {"j": [1]}}, "does not fit"),
        ({"grid": dict.fromkeys("abcd", range(100))}, "limit"),
        ({"executor": 2}, "executor"),
        ({"store": 2}, "store"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        lr.sweep(**{"function": lambda k: k, "grid": {"k": [1]}} | arguments)
