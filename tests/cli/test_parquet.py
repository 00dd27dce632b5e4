import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import lrmodel.files
from lrmodel.cli import main

EXACT = "--interpolate --center none"
TABLE = pd.DataFrame(
    {
        "when": pd.to_datetime(["2024-01-01", "2024-01-02"], utc=True),
        "site": ["=x", None],
        "a": pd.array([4, 2], "Int64"),
        "b": np.array([2, np.nan], "f4"),
    },
    index=pd.Index([17, 5], name="plant"),
)


def test_a_table_keeps_its_labels_and_their_types(complete):
    TABLE.to_parquet("data.parquet")
    complete(f"data.parquet {EXACT} -o out.parquet -o out.csv -o out.xlsx")
    for filled in pd.read_parquet("out.parquet"), pd.read_csv("out.csv"), pd.read_excel("out.xlsx"):
        assert (list(filled), filled["plant"].tolist()) == (["plant", *TABLE], [17, 5])
        assert_allclose(filled[["a", "b"]], [[4, 2], [2, 1]], atol=5e-3)
    filled = pd.read_parquet("out.parquet")
    assert filled["when"].tolist() == TABLE["when"].tolist()
    assert filled["site"].isna().tolist() == [False, True]
    assert CliRunner().invoke(main, ["check", "data.parquet", "out.parquet", "--tol", "1e-4"]).exit_code == 0


def test_only_the_rows_of_a_text_file_reach_parquet(complete):
    complete(f"data.csv {EXACT} -o out.parquet", "Title\n\nn;a;a\n007;4,0;2\n008;2;\nTotal;6;2\n")
    filled = pd.read_parquet("out.parquet")
    assert filled.to_dict("list") == {"n": ["007", "008"], "a": [4, 2], "a (3)": [2, pytest.approx(1, abs=5e-3)]}


def test_triplets_and_pairs(complete):
    pd.DataFrame({"item": ["x", "y", "x"], "user": [7, 7, 30], "rating": [4, 2, 2]}).to_parquet("data.parquet")
    pd.DataFrame({"user": [30, 31], "item": ["y", "y"]}).to_parquet("pairs.parquet")
    report = json.loads(complete(f"data.parquet {EXACT} --pairs pairs.parquet -o out.parquet --json").stdout)
    assert (report["layout"], report["shape"]) == ("triplets", [2, 2])
    assert_allclose(pd.read_parquet("out.parquet")[["user", "prediction"]], [[30, 1], [31, np.nan]], atol=5e-3)
    complete(f"data.parquet {EXACT} -o out.parquet")
    assert_allclose(pd.read_parquet("out.parquet").set_index("user").loc["30"], [2, 1], atol=5e-3)


def test_what_cannot_be_written_is_refused_before_the_solve(complete, monkeypatch):
    np.save("data.npy", [[4, 2j], [2, np.nan]])
    assert "no complex numbers" in complete(f"data.npy {EXACT} -o out.parquet", status=2).stderr
    monkeypatch.delitem(sys.modules, "lrmodel.files.parquet")
    monkeypatch.delattr(lrmodel.files, "parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    run = complete(f"data.csv {EXACT} -o out.parquet", "4,2\n2,\n", status=2)
    assert "lrmodel[parquet]" in run.stderr
    assert not run.stdout and not Path("out.parquet").exists()
