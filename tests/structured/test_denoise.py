import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from lrmodel.cli.denoise import denoise
from tests.structured.helpers import cosine

TABLE = "day,t,y\nMo,0.50,1\nTu,1.50,2\nWe,2.50,\nTh,3.50,8\nFr,4.50,16\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text(TABLE)

    def run(arguments, status=0):
        outcome = CliRunner().invoke(denoise, arguments.split(), catch_exceptions=False)
        assert outcome.exit_code == status, outcome.output
        return outcome.output

    return run


@pytest.mark.parametrize("name", ["y", "3"])
def test_only_the_series_changes(run, name):
    assert "optimal" in run(f"data.csv --rank 1 --series {name} -o out.csv -o out.xlsx")
    assert_allclose(pd.read_csv("out.csv")["y"], [1, 2, 4, 8, 16])
    assert_allclose(pd.read_excel("out.xlsx")["y"], [1, 2, 4, 8, 16])
    assert Path("out.csv").read_text().splitlines()[3].startswith("We,2.50,")


@pytest.mark.parametrize("name", ["y.txt", "y.npy"])
def test_a_bare_column(run, name):
    (np.savetxt if name == "y.txt" else np.save)(name, cosine(30, 0.02)[:, None])
    report = json.loads(run(f"{name} --rank 2 --dt 0.5 --json -o out.npy"))
    assert report["details"]["frequencies"] == pytest.approx([0.7 / np.pi], rel=1e-2)
    assert_allclose(np.load("out.npy")[:, 0], cosine(30, 0), atol=0.02)


def test_an_open_gap_is_status_one(run, rng):
    np.savetxt("noise.txt", rng.standard_normal(100))
    assert "feasible" in run("noise.txt --rank 2 --restarts 0 -o out.txt", status=1)
    assert len(np.loadtxt("out.txt")) == 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--rank 1", "Say which with --series"),
        ("--rank 1 --series day", "column 'day': 'Mo' is not a finite number"),
        ("--rank 1 --series y --timezone Paris", "not the name of a time zone"),
        ("--rank 1 --series y --where day Xmas", "no row has 'Xmas' in 'day'"),
        ("--rank 1 --series y --time day --time-format %d%d", "is not a format of times"),
        ("--rank 3 --series y", "would fit exactly"),
        ("--rank 1 --series y -o out.npz", "must end in"),
        ("--rank 1 --series y --dt 0", "dt must be positive"),
        ("--rank 1 --series y -o data.csv", "data.csv"),
    ],
)
def test_bad_input(run, arguments, message):
    assert message in run(f"data.csv {arguments}", status=2)
    assert Path("data.csv").read_text() == TABLE


def test_a_vector_stays_a_vector(run):
    np.save("y.npy", [1, 2, np.nan, 8, 16])
    run("y.npy --rank 1 -o out.npy -o out.csv")
    assert_allclose(np.load("out.npy"), [1, 2, 4, 8, 16])
    assert np.load("out.npy").shape == (5,)
