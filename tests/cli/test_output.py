import datetime
import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import scipy.io
from numpy import nan
from numpy.testing import assert_allclose

EXACT = "--interpolate --center none"
RATINGS = "user,item,rating\nann,007,4\nann,y,2\nbob,007,2\ncy,z,3\n"


def rounded(name):
    """Return a file's text with its long numbers, the estimates, to two decimals and then no zeros."""

    def shorten(match):
        return f"{round(float(match[0].replace(',', '.')), 2):g}".replace(".", match[1])

    return re.sub(r"\d+([.,])\d{5,}", shorten, Path(name).read_bytes().decode())


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("6,3\n3,?\n", "1.5"),
        ('Title\n\nname,a,note,b\n007,6.00,"x, y",3e0\n\n008,+3,"two\nlines",?\n', "1.5"),
        ("\ufeffOrt;a;b\r\nKöln;6,0;3\r\nBonn;3;?\r\n", "1,5"),
        ("# two by two\n6 3\n3 ?\n", "1.5"),
        ("n,a,b\nx,6%,3%\ny,3%,?\n", "1.5%"),
        ("n,a,b\nx,$6,$3\ny,$3,?\n", "$1.5"),
        ("a\tb\n-6\t3\n-3\t?\n", "1.5"),
    ],
)
def test_only_the_gaps_change(complete, text, filled):
    complete(f"data.csv {EXACT} -o out.csv", text)
    assert rounded("out.csv") == text.replace("?", filled)
    assert Path("data.csv").read_bytes() == text.encode()


def test_a_line_of_spaces_does_not_become_a_row(complete):
    complete(f"data.csv {EXACT} -o out.csv", "n,a,b\nx,6,3\n   \ny,3,\n")
    assert rounded("out.csv") == "n,a,b\nx,6,3\n\ny,3,1.5\n"


def test_rows_and_columns_with_no_data_stay_empty(complete):
    report = complete(f"data.csv {EXACT} -o out.tsv", "n,a,b,c\nx,4,2,\ny,2,,NA\nz\x1b,,,\n").stdout
    assert rounded("out.tsv") == "n\ta\tb\tc\nx\t4\t2\t\ny\t2\t1\tNA\nz\x1b\t\t\t\n"
    assert "rows with no data: 'z\\x1b'" in report
    assert "columns with no data: 'c'" in report
    assert report.count("no data") == 2  # and not once more by position


def test_disconnected_parts_are_not_joined(complete):
    report = json.loads(complete(f"data.csv {EXACT} -o out.csv --json", "3,?\n?,4\n").stdout)
    assert (report["value"], report["unfilled"]["cells"]) == (pytest.approx(7, rel=1e-5), 2)
    assert rounded("out.csv") == "3,?\n?,4\n"


def test_triplets_become_a_labelled_table(complete):
    complete(f"data.csv {EXACT} -o out.csv", RATINGS)
    assert rounded("out.csv") == ",007,y,z\nann,4,2,\nbob,2,1,\ncy,,,3\n"


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ("bob,y\nbob,7\ncy,y\n", "bob,y,1\nbob,7,\ncy,y,\n"),
        ("dan,w1\nbob,y\n", "dan,w1,\nbob,y,1\n"),
        ("n;ITEM;user\n1;y;bob\n2;y;dan\n", "n;ITEM;user;prediction\n1;y;bob;1\n2;y;dan;\n"),
    ],
)
def test_pairs_get_predictions_only_where_there_is_an_estimate(complete, pairs, expected):
    Path("pairs.csv").write_text(pairs)
    report = json.loads(complete(f"data.csv {EXACT} --pairs pairs.csv -o out.csv --json", RATINGS).stdout)
    assert rounded("out.csv") == expected
    assert report["unfilled"]["unknown_pairs"] == 1


def test_large_sparse_data_give_factors_and_pairs_but_no_table(complete):
    Path("m.mtx").write_text("%%MatrixMarket matrix coordinate real symmetric\n9000 9000 2\n1 1 4\n2 1 2\n")
    assert "--pairs" in complete(f"m.mtx {EXACT} -o out.csv", status=2).stderr
    Path("pairs.txt").write_text("2 2\n9001 1\n")
    report = complete(f"m.mtx {EXACT} --pairs pairs.txt -o out.txt -o out.npz").stdout
    assert "rows with no data: 3, 4, 5, 6, 7, 8, 9, 10 and 8,990 more" in report
    assert rounded("out.txt") == "2 2 1\n9001 1 NA\n"
    with np.load("out.npz") as factors:
        assert factors["U"].shape == (9000, 1)


def test_the_factors_file_gives_the_filled_matrix(complete):
    complete("data.csv --penalty 0.1 -o out.npz -o out.npy", "n,a,b\nx,1,10\ny,2,\nz,4,30\n")
    with np.load("out.npz") as f:
        assert (f["format_version"], f["row_labels"].tolist()) == (1, ["x", "y", "z"])
        assert ((f["U"] * f["s"]) @ f["Vh"] + f["offset"])[1, 1] == pytest.approx(np.load("out.npy")[1, 1])
    assert "factors of an answer" in complete("out.npz", status=2).stderr


def test_complex_arrays_in_every_format(complete):
    np.save("b.npy", [[4, 2j, nan], [2, nan, nan]])
    complete(f"b.npy {EXACT} -o out.npy -o out.mat -o out.mtx")
    for filled in (
        np.load("out.npy"),
        scipy.io.loadmat("out.mat")["X"],
        scipy.io.mmread("out.mtx", spmatrix=False),
    ):
        assert_allclose(filled, [[4, 2j, nan], [2, 1j, nan]], atol=5e-3)


def test_labels_never_become_formulas(complete):
    complete(f"data.csv {EXACT} -o out.csv -o out.xlsx", "n,@a,b\n=1+1,-4,2\n-2+3,-2,\n")
    assert rounded("out.csv") == "n,'@a,b\n'=1+1,-4,2\n'-2+3,-2,1\n"
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet[2]] == [("=1+1", "s"), (-4, "n"), (2, "n")]


def test_a_workbook_keeps_its_dates_and_codes(complete):
    day = datetime.datetime(2024, 1, 2)
    book = openpyxl.Workbook()
    for row in ["day", "code", 2020, 2021], [day, "007", 4, 2], [day, "012", 2, None]:
        book.active.append(row)
    book.save("book.xlsx")
    complete(f"book.xlsx {EXACT} -o out.xlsx")
    header, _, last = openpyxl.load_workbook("out.xlsx").active.values
    assert (header, last) == (("day", "code", 2020, 2021), (day, "012", 2, pytest.approx(1, abs=5e-3)))
