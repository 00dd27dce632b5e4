"""A store outlives the release and the Python that wrote it, and still refuses another function."""

import runpy
import shutil
import sqlite3
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import lrmodel as lr
from lrmodel.sweeps import adopt_store, read_store
from lrmodel.sweeps.fingerprint import Fingerprint
from lrmodel.sweeps.portable import PortableFingerprint
from tests.frontends.stored_sweeps import FUNCTION, GRID

on_python_3_11 = pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="format 1 holds the bytecode of 3.11")


def frozen(name, folder):
    return Path(shutil.copy(Path(__file__).with_name(name), folder))


def version(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def change_bytecode(monkeypatch):
    """As another version of Python does."""
    monkeypatch.setattr(Fingerprint, "_code", lambda self, code: ["other", code.co_code, code.co_consts])


def assert_resumes(path):
    table = lr.sweep(FUNCTION, GRID, store=path)
    assert list(table["run"]) == ["frozen"] * 6
    assert list(table["twice"]) == list(2 * table["seed"])
    assert len(read_store(path)) == 6


@on_python_3_11
def test_a_store_of_the_first_release_resumes_and_is_then_portable(tmp_path, monkeypatch):
    path = frozen("format_1_names.sweep", tmp_path)
    assert list(read_store(path)["seed"]) == list(lr.sweep(FUNCTION, GRID)["seed"])
    assert version(path) == 1
    lr.sweep(FUNCTION, {"choice": [1]}, store=path)  # tasks outside this grid must not be lost
    assert version(path) == 2
    assert_resumes(path)
    change_bytecode(monkeypatch)
    assert_resumes(path)


def test_format_2_resumes_on_other_bytecode(tmp_path, monkeypatch):
    change_bytecode(monkeypatch)
    assert_resumes(frozen("format_2.sweep", tmp_path))


@pytest.mark.parametrize("name", ["format_1_names.sweep", "format_2.sweep"])
def test_a_frozen_store_refuses_another_function_and_is_left_alone(tmp_path, name):
    path = frozen(name, tmp_path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="another function"):
        lr.sweep(partial(FUNCTION, data=np.arange(4.0)), GRID, store=path)
    assert path.read_bytes() == before


def test_a_store_that_cannot_be_recognised_can_be_adopted(tmp_path, monkeypatch):
    path = frozen("format_1_names.sweep", tmp_path)
    change_bytecode(monkeypatch)
    with pytest.raises(ValueError, match="adopt_store"):
        lr.sweep(FUNCTION, GRID, store=path)
    adopt_store(path, FUNCTION)
    assert list(lr.sweep(FUNCTION, {"choice": GRID["choice"][:4]}, store=path)["run"]) == ["frozen"] * 4
    with pytest.raises(ValueError, match="another function"):
        lr.sweep(partial(FUNCTION, data=np.arange(4.0)), GRID, store=path)
    with pytest.raises(ValueError, match="unable to open"):
        adopt_store(tmp_path / "absent", FUNCTION)


def test_moving_a_module_changes_no_digest(monkeypatch):
    public, model = [lr.completion, lr.LogDet(1.0), lr.Model.solve], lr.completion([[1.0, 2.0]])
    before = Fingerprint().digest(public), PortableFingerprint().digest([public, model])
    for moved in (lr.completion, lr.LogDet, lr.Model.solve, type(model)):
        monkeypatch.setattr(moved, "__module__", "lrmodel.elsewhere")
    assert (Fingerprint().digest(public), PortableFingerprint().digest([public, model])) == before


def load(path, source):
    path.write_text(source, encoding="utf-8")
    return runpy.run_path(str(path))["f"]


def portable(path, source):
    return PortableFingerprint().ingredients(load(path, source))


_DATACLASS = (
    "import dataclasses as d\n@d.dataclass\nclass C:\n    x: list = d.field(default_factory={})\nf = lambda: C()"
)
_TUPLE = "import typing\nclass C(typing.NamedTuple):\n    x: int = {}\nf = lambda: C()"


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("def f(k): return k + {}", "1", "1.0"),
        ("def f(k): return {}", "0", "None"),
        ("def f(k): return f'{{k:{}}}'", ".2f", ".3f"),
        ("def f(k): return [j {} 2 for j in k]", "*", "**"),
        ("def f({}): return a - b", "a, b", "b, a"),
        ("f = [lambda k: k + 1, lambda k: k + 2][{}]", "0", "1"),
        ("f = [lambda: 1, lambda: 2][{}]", "0", "1"),
        ("f = (lambda: lambda: 1){}", "", "()"),
        ("class C:\n    def _g(self): return {}\nf = lambda: C()._g()", "1", "2"),
        ("from lrmodel import {} as g\nf = lambda: g", "hankel", "toeplitz"),
        ("import pathlib\np = pathlib.Path('{}')\nf = lambda: p", "a", "b"),
        (_DATACLASS, "list", "dict"),
        (_TUPLE, "1", "2"),
    ],
)
def test_a_change_of_meaning_counts_and_one_of_layout_does_not(tmp_path, monkeypatch, template, one, other):
    first = portable(tmp_path / "a.py", template.format(one))
    assert portable(tmp_path / "b.py", template.format(other)) != first
    change_bytecode(monkeypatch)
    assert portable(tmp_path / "c.py", f"# a comment\n\n{template.format(one)}  # another\n") == first


def test_a_file_edited_after_its_import_does_not_speak_for_the_old_code(tmp_path):
    old = load(tmp_path / "script.py", "def f(k): return k + 1")
    new = load(tmp_path / "script.py", "def f(k): return k + 2")
    lr.sweep(old, {"k": [1]}, store=tmp_path / "store")
    with pytest.raises(ValueError, match="its code is not the same"):
        lr.sweep(new, {"k": [1]}, store=tmp_path / "store")


def test_a_function_without_source_is_known_by_its_bytecode(tmp_path):
    run = partial(lr.sweep, grid={"k": [1]}, store=tmp_path / "store")
    run(load(tmp_path / "script.py", "f = lambda k: k + 1"))
    assert run(eval("lambda k: k + 1"))["result"][0] == 2
    with pytest.raises(ValueError, match="its code is not the same"):
        run(eval("lambda k: k + 2"))
