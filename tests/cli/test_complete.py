import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lrmodel.models.completion.folds
from lrmodel.core.status import Ending

EXAMPLE = Path(__file__).parents[2] / "examples" / "fertility.csv"
B = "4,2\n2,?\n"
RATINGS = "user,item,rating\nann,x,4\nann,y,2\nbob,x,2\n"
EXACT = "--interpolate --center none"


def test_the_example_needs_no_option(complete):
    report = json.loads(complete([EXAMPLE, "-o", "out.csv", "--json"]).stdout)
    assert (report["status"], report["shape"], report["observed"]) == ("optimal", [219, 54], 10_284)
    assert (report["details"]["center"], report["scale"]) == ("columns", None)
    assert 0 < report["details"]["held_out_error"] < 0.2
    assert report["unfilled"]["columns"] == ["2012", "2013"]
    before, after = (pd.read_csv(path, dtype=str, keep_default_na=False) for path in (EXAMPLE, "out.csv"))
    assert ((before == after) | (before == "")).all(axis=None)
    assert (after == "").sum().sum().sum() == report["unfilled"]["cells"] == 2 * 219 + 9 * 52


def test_insteval_is_certified(complete, data_dir):
    report = json.loads(complete([data_dir / "ratings" / "insteval.csv", "--penalty", "16", "--json"]).stdout)
    assert (report["status"], report["method"]) == ("optimal", "factored")
    assert report["value"] == pytest.approx(57977.02, rel=1e-6)


@pytest.mark.parametrize("method", ["auto", "newton", "factored", "accelerated", "proximal", "conic"])
def test_the_penalty_reaches_every_method(complete, method):
    report = json.loads(complete(f"data.csv --penalty 1 --center none --json --method {method}", "3,0\n0,0\n").stdout)
    assert report["value"] == pytest.approx(2.5, rel=1e-5)
    assert method in ("auto", report["method"])


def test_the_noise_ball(complete):
    report = json.loads(complete("data.csv --max-residual 1 --center none --json", "3,0\n0,0\n").stdout)
    assert report["value"] == pytest.approx(2, rel=1e-5)


def test_without_an_output_it_only_reports(complete):
    report = complete(f"data.csv {EXACT}", B).stdout
    assert "Read a table: 2 × 2, 3 observed" in report
    assert "optimal" in report.lower()
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_a_run_cut_short_writes_its_best_point_and_exits_with_1(complete):
    arguments = [EXAMPLE, "--penalty", "0.01", "--method", "proximal", "--max-iterations", "1"]
    report = json.loads(complete([*arguments, "--json", "-o", "out.npz"], status=1).stdout)
    assert report["status"] == "stopped"
    with np.load("out.npz") as factors:
        assert (factors["status"], factors["gap"]) == ("stopped", report["gap"])


def test_a_choice_cut_short_exits_with_1_even_if_its_model_is_solved(complete, monkeypatch):
    fit = lrmodel.models.completion.folds._fit
    monkeypatch.setattr(lrmodel.models.completion.folds, "_fit", lambda *arguments: (fit(*arguments)[0], Ending.TIME))
    report = complete([EXAMPLE], status=1).stdout
    assert "optimal: " in report
    assert "The choice of the penalty was cut short" in report


def test_remedies_are_options(complete):
    report = complete([EXAMPLE, "--penalty", "0.01", "--max-iterations", "1"], status=1).stdout
    assert "because --max-iterations was reached. Raise --max-iterations.\n" in report


def test_a_picture(complete):
    assert "Wrote a picture to out.svg" in complete(f"data.csv {EXACT} --plot out.svg", B).stdout
    assert "<svg" in Path("out.svg").read_text()


def test_repeated_pairs(complete):
    assert json.loads(complete(f"data.csv {EXACT} --json", RATINGS + "ann,x,4\n").stdout)["observed"] == 3
    message = complete(f"data.csv {EXACT}", RATINGS + "ann,x,5\n", status=2).stderr
    assert all(part in message for part in ("'ann'", "'x'", "4", "5", "--duplicates"))
    for rule, value in ("mean", 4.5), ("first", 4), ("last", 5):
        complete(f"data.csv {EXACT} --duplicates {rule} -o out.npy")
        assert np.load("out.npy")[0, 0] == value


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "does not exist"),
        ("data.csv --penalty -1", "--penalty"),
        ("data.csv --penalty nan", "--penalty"),
        ("data.csv --penalty 1 --interpolate", "choose one"),
        ("data.csv --interpolate --tol -1", "--tol must"),
        ("data.csv --plot out.doc", "a picture's name"),
        ("data.csv -o a.csv --proof a.csv", "different files"),
        ("data.csv --encoding klingon", "--encoding"),
        ("data.csv --layout triplets", "data.csv: has 2 column"),
        ("data.csv --pairs data.csv", "-o predictions.csv"),
        ("data.csv -o out.pdf", "must end in"),
        ("data.csv -o absent/out.csv", "folder"),
    ],
)
def test_bad_input_exits_with_2_and_prints_no_result(complete, arguments, message):
    run = complete(f"{arguments} --json", B, status=2)
    assert message in run.stderr
    assert not run.stdout


@pytest.mark.parametrize("output", ["data.csv", "./data.csv", "soft.csv", "hard.csv", "pairs.csv"])
def test_no_input_is_overwritten(complete, output):
    Path("data.csv").write_text(B)
    Path("pairs.csv").write_text("2,2\n")
    Path("soft.csv").symlink_to("data.csv")
    Path("hard.csv").hardlink_to("data.csv")
    assert "never overwritten" in complete(f"data.csv --pairs pairs.csv -o {output}", status=2).stderr
    assert (Path("data.csv").read_text(), Path("pairs.csv").read_text()) == (B, "2,2\n")


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "lrmodel", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip() for line in log.splitlines()}


def test_commands_import_only_what_they_use():
    assert imported_by("--help") & {"click", "numpy", "pandas", "numba", "cvxpy"} == {"click"}
    modules = imported_by("complete", str(EXAMPLE), "--penalty", "10")
    assert modules & {"numpy", "pandas", "cvxpy", "openpyxl"} == {"numpy"}


@pytest.mark.parametrize(
    "text", ["y\n1\n2\nNA\n8\n", "date,y\n2020-01-01,1\n2020-01-02,\n2020-01-03,4\n", "1,2,,8,3\n"]
)
def test_a_single_series_is_sent_to_denoise(complete, text):
    assert "use lrmodel denoise" in complete("data.csv", text, status=2).output


def test_the_plot_has_the_labels_of_the_file(complete):
    complete("data.csv --penalty 0.1 --plot out.svg", "site,tin,zinc\nNorth,1,2\nSouth,2,\nWest,3,7\n")
    assert all(f"<!-- {label} -->" in Path("out.svg").read_text() for label in ("South", "zinc"))
