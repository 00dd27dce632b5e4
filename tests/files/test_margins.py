"""Rows around and among the data: further levels of the header, repeated headers, and summaries."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lrmodel.files.answers import read_filled
from lrmodel.files.options import ReadOptions
from lrmodel.files.read import read_matrix

RNG = np.random.default_rng(0)
WHOLE = pd.DataFrame(
    (20 * RNG.random((12, 2)) @ (1 + RNG.random((2, 4)))).round(2),
    index=pd.Index([f"n{k}" for k in range(12)], name="name"),
    columns=list("abcd"),
)
TABLE = WHOLE.mask(np.arange(48).reshape(12, 4) % 7 == 3)
HEAD, BODY = TABLE.to_csv().split("\n", 1)
CLEAN = f"{HEAD}\n{BODY}"


def line(label, values):
    return ",".join([label, *(f"{value:.2f}" for value in values)]) + "\n"


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("below", [[2019, 2020], [1, 2], ["mean", "max"]])
@pytest.mark.parametrize("names", [None, ["kind", "when"]])
@pytest.mark.parametrize("index", [TABLE.index, pd.RangeIndex(12, name="plant")])
def test_two_levels_of_columns_from_pandas(tmp_path, dense, suffix, below, names, index):
    frame = TABLE.set_axis(pd.MultiIndex.from_product([["x", "y"], below], names=names), axis=1).set_axis(index)
    (frame.to_csv if suffix == "csv" else frame.to_excel)(path := tmp_path / f"data.{suffix}")
    matrix = read_matrix(path)
    assert_array_equal(dense(matrix), TABLE)
    assert matrix.row_labels == list(map(str, index))


@pytest.mark.parametrize(
    ("head", "names"),
    [
        (",Sales,,Cost,\nsite,2019,2020,2019,2020", ["Sales 2019", "Sales 2020", "Cost 2019", "Cost 2020"]),
        ("site,a,a,b,b\n,2019,2020,2019,2021", ["a 2019", "a 2020", "b 2019", "b 2021"]),
    ],
)
def test_a_second_row_of_years_is_part_of_the_names(read, dense, head, names):
    matrix = read(f"{head}\n{BODY}")
    assert_array_equal(dense(matrix), TABLE)
    assert matrix.column_labels == names and "Lines 1 to 2 name the columns" in matrix.notes[0]


@pytest.mark.parametrize(
    "head",
    [
        "site,a,a,b,b\ndose,1,2,1,2",
        f"{HEAD}\nyear,1999,2005,2012,2001",
        "site,a,a,b,b\nbig,1850,1999,2020,2100",
        f"{HEAD}\n,kg,kg,m,s",
    ],
)
def test_a_second_row_that_could_be_either_asks(read, dense, head):
    text = f"{head}\n{BODY}"
    with pytest.raises(ValueError, match=r"line 2 could be more column names.*--header-rows 2.*--ignore-line 2"):
        read(text)
    assert_array_equal(dense(read(text, header_rows=2)), TABLE)
    assert_array_equal(dense(read(text, ignore_line=(2,))), TABLE)
    assert read(text, header_rows=1, missing=("kg", "m", "s")).shape == (12 if "kg" in head else 13, 4)


@pytest.mark.parametrize("head", [HEAD, "name,2019,2020,2021,2022", ",x,,y,\nname,2019,2020,2019,2020"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_files_joined_with_their_headers(read, dense, head, mark):
    assert_array_equal(dense(read(f"{mark}{head}\n{BODY}" * 2)), np.vstack([TABLE, TABLE]))


def test_a_second_table_with_other_years_is_refused(read):
    with pytest.raises(ValueError, match="line 14 starts another table"):
        read(f"name,2015,2016,2017,2018\n{BODY}name,2019,2020,2021,2022\n{BODY}")


@pytest.mark.parametrize(
    "text",
    [
        "site,a,a,b,b\nann,1999,1850,2020,2100\nbob,1500,,2600,1900\ncy,900,2400,,1650\n",
        "name,built,sold\nann,1990,2005\nbob,1971,\ncy,,2011\n",
        "gene,a,a,b,b\ng1,1,2,1,3\ng2,4,,0,3\ng3,2,2,5,\n",
        CLEAN + line("Max", TABLE.max()),
        f"{HEAD}\nAlien,2,1,,3\nAliens,1,,2,\nAll About Eve,3,4,,5\nBrazil,1,5,2,\nDune,4,,1,2\n",
        "grade,a,b\nPoor,1,2\nAverage,2,4\nGood,3,6\nBest,,\n",
    ],
)
def test_data_that_only_look_like_names_or_summaries_stay(read, text):
    assert read(text).shape[0] == text.count("\n") - 1


SUMMED = {
    "source": CLEAN + line("Total", TABLE.sum()) + "\nSource: Office,,,,\n",
    "average": CLEAN + line("Total", TABLE.sum()) + line("Average", TABLE.mean()),
    "average first": CLEAN + line("Average", TABLE.mean()) + line("Total:", TABLE.sum()),
    "all": CLEAN + line("All", TABLE.sum()),
    "all, as means": CLEAN + line("All", TABLE.mean()),
    "on top": f"{HEAD}\n{line('All regions', TABLE.sum())}{BODY}",
    "subtotals": CLEAN.replace("n6", line("North Total", TABLE[:6].sum()) + "n6")
    + line("South Total", TABLE[6:].sum())
    + line("Grand Total", TABLE.sum()),
}


@pytest.mark.parametrize("text", SUMMED.values(), ids=SUMMED)
def test_summaries_are_not_data(read, dense, text):
    matrix = read(text)
    assert_array_equal(dense(matrix), TABLE)
    assert matrix.row_labels == list(TABLE.index) and "not read as data" in matrix.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + line("Total", WHOLE.iloc[0]),
        CLEAN + line("All", WHOLE.sum()),
        CLEAN + line("Average", 1.1 * TABLE.mean()),
        CLEAN.replace("n6", line("Total", WHOLE.iloc[0]) + "n6"),
        f"{HEAD}\n{line('All regions', 3 * TABLE.sum())}{BODY}",
    ],
    ids=["a company", "with what the gaps hide", "a weighted mean", "among the others", "on top"],
)
def test_a_summary_that_does_not_add_up_asks(read, dense, text):
    with pytest.raises(ValueError, match=r"line \d+ is labelled .* --totals skip .* --totals keep"):
        read(text)
    assert_array_equal(dense(read(text, totals="skip")), TABLE)
    assert read(text, totals="keep").shape == (13, 4)


def test_max_is_a_summary_only_below_another(read):
    assert read(CLEAN + line("Total", TABLE.sum()) + line("Max", TABLE.max()), totals="skip").shape == (12, 4)
    assert read(f"{HEAD}\nAnn,1,2,3,1\nBob,2,,1,1\nMax,5,1,2,1\nTotal,8,3,6,3\n").shape == (3, 4)


@pytest.mark.parametrize("name", ["All", "Grand Total"])
@pytest.mark.parametrize("function", ["sum", "mean"])
def test_the_margins_of_a_pivot_table(read, dense, function, name):
    rng = np.random.default_rng(0)
    records = pd.DataFrame({"site": rng.choice(list("stuvwxyz"), 70), "kind": rng.choice(list("abcde"), 70)})
    records["x"] = rng.standard_normal(70)
    clean, margins = (records.pivot_table("x", "site", "kind", function, margins=m, margins_name=name) for m in (0, 1))
    assert_allclose(dense(read(margins.to_csv(), totals=None if function == "sum" else "skip")), clean)


def test_a_column_of_totals_that_counts_gaps_as_zeros_is_not_fitted(read, dense):
    text = TABLE.assign(Total=TABLE.sum(axis=1)).to_csv()
    assert_array_equal(dense(read(text)), TABLE)
    for options in {"numbers": ("Total",)}, {"totals": "keep"}, {"series": ("Total",)}:
        assert read(text, **options).column_labels[-1] == "Total"


def test_a_column_of_totals_that_includes_the_gaps_is_data(read):
    assert read(TABLE.assign(Total=WHOLE.sum(axis=1)).to_csv()).column_labels[-1] == "Total"


def test_a_filled_copy_with_a_column_of_totals_can_be_checked(read, tmp_path):
    data = read(TABLE.assign(Total=TABLE.sum(axis=1)).to_csv())
    (tmp_path / "filled.csv").write_text(WHOLE.assign(Total=TABLE.sum(axis=1)).to_csv())
    assert_array_equal(read_filled(tmp_path / "filled.csv", data, ReadOptions()), WHOLE)


def test_a_filled_copy_is_read_without_the_summary(read, tmp_path):
    data, summary = read(SUMMED["all"]), line("All", TABLE.sum())
    (tmp_path / "filled.csv").write_text(WHOLE.to_csv() + summary)
    assert_array_equal(read_filled(tmp_path / "filled.csv", data, ReadOptions()), WHOLE)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("y\n1\n\n\n4\n5\n\n", [1, np.nan, np.nan, 4, 5]),
        ("1\n2\n \n4\n", [1, 2, np.nan, 4]),
        ("y\n\n1\n\n2\n\n", [1, 2]),
    ],
)
def test_blank_lines_inside_one_column_are_gaps(read, dense, text, values):
    assert_array_equal(dense(read(text))[:, 0], values)


def test_columns_without_names_are_not_quoted(read):
    assert "the columns 1, 2 and 3." in read("a,x,1\nb,x,2\na,y,3\n", layout="triplets").notes[-1]
    assert "the columns 'user', 'item' and 'rating'." in read("user,item,rating\na,x,1\n").notes[-1]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_filled_table_of_triplets_is_matched_by_its_ids(read, tmp_path, suffix):
    data = read("user,item,rating\n7,1,4\n7,2,2\n9,1,2\n")
    answer = pd.DataFrame([[1.0, 2], [2, 4]], index=[9, 7], columns=["2", "1"])
    getattr(answer, f"to_{suffix}")(path := tmp_path / f"filled.{suffix}")
    assert_array_equal(read_filled(path, data, ReadOptions()), [[4, 2], [2, 1]])
