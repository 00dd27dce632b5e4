"""Consoles, settings and paths that a user's machine may have."""

import io
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, redirect_stdout
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
import pytest

import lrmodel as lr
from lrmodel.sweeps.store import _uri

B = [[4.75, 2.5], [2.5, None]]


def printed(thing, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    with redirect_stdout(stream):
        print(thing, flush=True)
    return stream.buffer.getvalue().decode(encoding)


def python(*arguments, **environment):
    return subprocess.run([sys.executable, *arguments], env=os.environ | environment, capture_output=True, check=False)


def test_everything_prints_on_a_windows_console():
    model = lr.completion(pd.DataFrame([*B, [None, None]], index=["α", "β", "Győr"], dtype=float), penalty=1)
    result = model.solve()
    wrong = model.check(np.zeros((3, 2)), dual=np.ones((3, 2)))
    proofs = [lr.verify(path) for path in (Path(__file__).parent / "ground_truth" / "format_1").iterdir()]
    for thing in (model, result, wrong, result.prove(), result.uniqueness(), model.cross_check(), *proofs):
        assert "\\" not in printed(thing, "cp1252")
    assert "Omega" in printed(wrong, "cp1252") and "Ω" in printed(wrong, "utf-8")
    assert "Gyor" in printed(model.identifiability(1), "cp1252")


def test_a_command_spells_out_what_the_console_lacks(tmp_path):
    (path := tmp_path / "data.csv").write_text("name,a,b\nα,4.75,2.5\nβ,2.5,\nγ,,\n", "utf-8")
    run = python("-m", "lrmodel", "complete", path, "--penalty", "1", PYTHONIOENCODING="cp1252")
    assert run.returncode == 0 and b"'gamma'" in run.stdout + run.stderr


def test_models_solve_without_numbas_compiler():
    script = """
import numpy as np, lrmodel as lr
rng = np.random.default_rng(0)
M = np.where(rng.random((90, 80)) < 0.15, np.outer(rng.random(90), rng.random(80)), np.nan)
assert lr.completion(M, penalty=1).solve(tol=1e-3).status == "optimal"
assert lr.completion(M, rank=1).solve().status == "optimal"
assert lr.structured(np.cos(np.arange(20)), lambda p: lr.hankel(p, 3), 2).solve().status == "optimal"
"""
    run = python("-W", "error", "-c", script, NUMBA_DISABLE_JIT="1")
    assert run.returncode == 0, run.stderr.decode()


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_emptied_cache_files_are_replaced(suffix, tmp_path, monkeypatch):
    from lrmodel.linalg.kernels import compiled

    def double(x):
        return 2 * x

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert compiled(double)(1) == 2
    (file,) = tmp_path.rglob(f"*{suffix}")
    file.write_bytes(b"")
    assert compiled(double)(2) == 4
    assert (again := compiled(double))(3) == 6 and again.stats.cache_hits


def test_a_store_opens_on_a_network_path(tmp_path):
    assert _uri(PureWindowsPath(r"\\server\share\a b.sweep")) == "file:////server/share/a%20b.sweep"
    assert _uri(PureWindowsPath(r"C:\runs\50%?.sweep")) == "file:///C:/runs/50%25%3F.sweep"
    if os.name == "posix":  # where //a/b is /a/b, so that SQLite can be shown such a URI
        with closing(sqlite3.connect(_uri(PureWindowsPath(f"/{tmp_path}/runs")) + "?mode=rwc", uri=True)) as database:
            database.execute("CREATE TABLE tasks (key)")
        assert (tmp_path / "runs").exists()
