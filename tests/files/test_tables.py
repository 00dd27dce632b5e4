import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy import nan
from numpy.testing import assert_array_equal

from lrmodel.files.options import ReadOptions
from lrmodel.files.read import read_matrix

CLEAN = "site,a,b,c\nNorth,1.5,,3\nSouth,-2,4.25,\nWest,,1000,6\n"
VALUES = [[1.5, nan, 3], [-2, 4.25, nan], [nan, 1000, 6]]
SEMICOLONS = CLEAN.replace(",", ";")

SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("4.25", '"4,25"'),
    "separator line": "sep=;\n" + SEMICOLONS,
    "spaces after commas": CLEAN.replace(",", ", "),
    "aligned": "site   a    b     c\nNorth  1.5  NA    3\nSouth  -2   4.25  NA\nWest   NA   1e3   6\n",
    "R row names": '"a" "b" "c"\n"North" 1.5 NA 3\n"South" -2 4.25 NA\n"West" NA 1000 6\n',
    "markers": "site,a,b,c\nNorth,1.5,#N/A,3\nSouth,−2,4.25,?\nWest,n/a,1000,6\n",
    "title": "Survey of 2024, by site\n\n" + CLEAN,
    "padded title": "Survey,,,\nExported,today,,\n" + CLEAN,
    "comment": "# 3 sites, 3 probes\n" + CLEAN,
    "blank rows": CLEAN.replace("South", "\n,,,\n  \nSouth") + ",,,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "units": CLEAN.replace("North", ",-,-,-\nNorth"),
    "source": CLEAN + "\nSource: the survey\n* provisional,,,\n",
    "thousands": CLEAN.replace("1000", '"1,000.0"'),
    "apostrophes": CLEAN.replace("1000", "1'000"),
    "percent": "site,a,b,c\nNorth,1.5%,,3 %\nSouth,-2%,4.25%,\nWest,,1000%,6 %\n",
    "currencies": "site;a;b;c\nNorth;$1,5;;3 €\nSouth;-$2;£4,25;\nWest;;£1.000,00;6\n",
    "total": CLEAN + "Total,-0.5,1004.25,9\n",
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(read, dense, text):
    matrix = read(text)
    assert_array_equal(dense(matrix), VALUES)
    assert matrix.row_labels == ["North", "South", "West"]
    assert matrix.column_labels == ["a", "b", "c"]


def test_compressed_files(read, dense):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("data.csv", CLEAN)
        archive.writestr("__MACOSX/._data.csv", "x")
    assert_array_equal(dense(read(packed.getvalue(), "data.ZIP")), VALUES)
    assert_array_equal(dense(read(gzip.compress(CLEAN.encode()), "data.csv.gz")), VALUES)
    with pytest.raises(ValueError, match="ended before"):
        read(gzip.compress(CLEAN.encode())[:-12], "data.csv.gz")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("4,2\n2,\n", [[4, 2], [2, nan]]),
        ("4,2,?\n2,1,?\n", [[4, 2, nan], [2, 1, nan]]),
        ("1,2,3\n2,4,?\n3,6,9\n", [[1, 2, 3], [2, 4, nan], [3, 6, 9]]),
        (",2\n,\n3,4\n", [[nan, 2], [nan, nan], [3, 4]]),
        ("1,5;2,5\n3,5;\n", [[1.5, 2.5], [3.5, nan]]),
        ("1,5 2\n3,5 NA\n", [[1.5, 2], [3.5, nan]]),
        ("7\n", [[7]]),
        ("# by hand\n# a b c\n4 2 1\n2 nan 3\n", [[4, 2, 1], [2, nan, 3]]),
        ("4,2,\n2,,\n", [[4, 2], [2, nan]]),
        ("ann,1.5,0.2,3.1\nbob,2.5,,1\n", [[1.5, 0.2, 3.1], [2.5, nan, 1]]),
        ("Title,\n,\n4,2\n2,\n", [[4, 2], [2, nan]]),
        ("ann,,,\nbob,5,1,\ncy,2,,4\n", [[nan, nan, nan], [5, 1, nan], [2, nan, 4]]),
        ("007,1,5\n012,,2\n", [[1, 5], [nan, 2]]),
    ],
)
def test_a_first_row_of_data_is_not_taken_for_a_header(read, dense, text, values):
    assert_array_equal(dense(read(text)), values)


@pytest.mark.parametrize(
    "text",
    [
        "country,1990,2000\nChad,4,2\nPeru,2,\n",
        "1990,2000\n4,2\n2,\n",
        ",0,1\n0,4,2\n1,2,\n",
        ",318,50\nann,4,2\nbob,2,\n",
        "id,1,2\n17,4,2\n23,2,\n",
        "a,zone,b\n4,01,2\n2,10,\n",
        "when,a,b\n01.02.2024,4,2\n02.02.2024,2,\n",
        "Year,a,b\n2020,4,2\n2021,2,\n",
    ],
)
def test_numbers_that_name_rows_or_columns_are_not_data(read, dense, text):
    assert_array_equal(dense(read(text)), [[4, 2], [2, nan]])


@pytest.mark.parametrize(
    ("text", "message", "options", "values"),
    [
        ("0,1,2\n4.5,2.5,\n", "--header or --no-header", {"header": True}, [[4.5, 2.5, nan]]),
        ("410,455\n1,2\n3,\n5,6\n", "--header", {"header": True}, [[1, 2], [3, nan], [5, 6]]),
        ("a;b\n1,234;2\n3;\n", "line 2: '1,234'.*--decimal", {"decimal": ","}, [[1.234, 2], [3, nan]]),
        ("a;b\n1.234;2\n3;\n", "line 2: '1.234'.*--decimal", {"decimal": ","}, [[1234, 2], [3, nan]]),
        ('a,b\n"1,234",2.5\n3,\n', "line 2, column 'a'.*--decimal", {"decimal": "."}, [[1234, 2.5], [3, nan]]),
        ("a\tb\n1.200\t900\n980\t\n", "line 2: '1.200'.*--decimal", {"decimal": ","}, [[1200, 900], [980, nan]]),
        ("a,b\n1.200,900\n980,\n", "line 2.*'1.200'.*--decimal", {"decimal": "."}, [[1.2, 900], [980, nan]]),
        ("a,b\n12%,2\n0.3,\n", "line 3.*another unit", {"labels": ("a",)}, [[2], [nan]]),
        ("a,b\n1,2\nfaulty\n3,\n", "line 3 has 1.*--ignore-line 3", {"ignore_line": (3,)}, [[1, 2], [3, nan]]),
        (
            "a,b\n1,x\n2,x\n3,4\n",
            "line 2, column 'b': 'x'",
            {"missing": ("X",)},
            [[1, nan], [2, nan], [3, 4]],
        ),
        ("a,b\n<1,2\n<3,\n", "line 2, column 'a'.*--labels", {"labels": ("A",)}, [[2], [nan]]),
        (
            "Run,7,of,9,done\na,b\n1,2\n3,\n",
            "line 1 has 5 cells.*--skip-rows",
            {"skip_rows": 1},
            [[1, 2], [3, nan]],
        ),
        ("é,b\n1,\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [[1, nan]]),
        ("a,b\n1,\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, [[1, nan]]),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(read, dense, text, message, options, values):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert_array_equal(dense(read(text, **options)), values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no data"),
        ("a,b\n", "no rows of data"),
        ("a,b\n?,?\n", "no observed entries"),
        ("a,b\nx,y\nz,w\n", "no column of numbers"),
        ("a,b\n1,2\n3,inf\n", "line 3, column 'b': 'inf'"),
        ("a,b\n1,2\n3,1e999\n", "line 3, column 'b': '1e999'"),
        ("a,b\n1,2\n3,1_0\n", "line 3, column 'b': '1_0'"),
        ("a,b\n1,2\n3\n5,6\n", "line 3 has 1 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3.*quotation mark"),
        ("%%MatrixMarket matrix array real general\n1 1\n1\n", r"\.mtx"),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_numeric_marker_matches_however_it_is_written(read, dense):
    assert_array_equal(dense(read("a,b\n99.00,1\n2,99\n", missing=("99",))), [[nan, 1], [2, nan]])


@pytest.mark.parametrize("corner", [None, "user", "panelist"])
def test_uneven_ids_from_pandas_are_not_ratings(read, dense, corner):
    rng = np.random.default_rng(0)
    ratings = np.where(rng.random((200, 40)) < 0.3, nan, rng.integers(1, 6, (200, 40)))
    frame = pd.DataFrame(ratings, index=1000 + 7 * np.arange(200), columns=101 + 3 * np.arange(40))
    assert_array_equal(dense(read(frame.rename_axis(corner).to_csv())), ratings)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        (",101,205,307\n7,1,2,3\n12,2,,5\n30,3,4,\n41,4,1,2", (4, 3)),
        (",0\n0,1.5\n1,\n2,7\n", (3, 1)),
        ("user,318,50,2571,296\n" + "".join(f"u{k},1,,5,{k}\n" for k in range(5)), (5, 4)),
    ],
)
def test_a_header_of_numbers_that_can_be_nothing_else(read, text, shape):
    assert read(text).shape == shape


@pytest.mark.parametrize(
    "text",
    [
        ",3,1,2\n7,1,2,3\n12,2,,5\n30,3,4,\n",
        ",0.5,0.7\n0.1,1.5,\n0.2,2.5,0.3\n",
        "gene,0,1,2,4,8,24\nACT,3,0,9,,30,2\nMYC,5,1,,7,2,40\n",
        "dose,0.1,0.5,2.5\nann,1.2,,0.4\nbob,0.3,2.9,1.1\n",
        "0,1,2,4,8,24\n1.5,0.3,,2.2,9.1,0.5\n2.5,0.1,7.5,,1.1,3.5\n",
        "9,2,12,7\n5,,1,2\n3,3,,1\n4,5,5,\n",
        "1,2,3,4,5\n5,,1,2,2\n3,3,,1,4\n",
    ],
)
def test_a_first_row_of_numbers_unlike_the_others_asks(read, text):
    with pytest.raises(ValueError, match="--header or --no-header"):
        read(text)
    assert read(text, header=False).shape[0] == read(text, header=True).shape[0] + 1 == text.count("\n")


def test_options_for_another_kind_of_file_are_refused(read):
    with pytest.raises(ValueError, match="--mask does not apply"):
        read(CLEAN, mask="W")
    with pytest.raises(ValueError, match="--labels: 'z' is neither"):
        read(CLEAN, labels=("z",))


@given(
    arrays(float, st.tuples(st.integers(1, 6), st.integers(4, 6)), elements=st.floats(allow_infinity=False)),
    st.sampled_from([(",", "."), ("\t", "."), (";", ","), ("\t", ",")]),
    st.sampled_from(["", "NA", "?"]),
)
def test_what_pandas_writes_is_read_exactly(tmp_path_factory, dense, values, style, gap):
    values[0, :2] = 0.5, nan
    path = tmp_path_factory.mktemp("table") / "data.csv"
    frame = pd.DataFrame(values).add_prefix("x")
    frame.to_csv(path, sep=style[0], decimal=style[1], na_rep=gap)
    options = ReadOptions(missing=("none",), numbers=tuple(frame), header=True)  # any float may look like a code
    assert_array_equal(dense(read_matrix(path, options)), values)


MEASURED = [[10.5, 20.1], [11.5, nan], [9.0, 18.2], [14.2, 28.0], [nan, 24.4]]


def beside(name, column, place=0):
    frame = pd.DataFrame(MEASURED, columns=["a", "b"])
    frame.insert(place, name, column)
    return frame.to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "column", "place"),
    [
        ("FY", range(2019, 2024), 0),
        ("userid", [100231, 100877, 204410, 350012, 990001], 0),
        ("year", [2007, 2007, 2008, 2009, 2007], 2),
        ("Year", ["2019", "", "", "2020", ""], 0),
        ("Month", [5, 5, 6, 6, 7], 2),
        ("film", ["Alien", "1917", "Dune", "Heat", "Up"], 0),
    ],
)
def test_a_column_named_as_ids_or_dates_is_not_fitted(read, dense, name, column, place):
    assert_array_equal(dense(read(beside(name, column, place))), MEASURED)


def test_numbers_overrules_a_name(read):
    assert read(beside("Month", [5, 5, 6, 6, 7], 2), numbers=("month",)).column_labels == ["a", "b", "Month"]


@pytest.mark.parametrize(
    ("column", "place"),
    [
        (range(2019, 2024), 0),
        ([2007, 2007, 2008, 2009, 2007], 2),
        ([350012, 100877, 204410, 100231, 990001], 0),
        ([3, 1, 5, 2, 4], 0),
        ([1, 1, 2, 2, 3], 0),
        ([7157, 672, 1956, 207, 4609], 0),
        ([400, 402.5, 405, 407.5, 410], 0),
        ([20240131, 20231201, 20240229, 20240131, 20240615], 2),
        (range(1704067200, 1704067500, 60), 2),
        (range(1704067200000, 1704067500000, 60000), 1),
    ],
)
def test_a_column_that_only_looks_like_ids_or_years_asks(read, dense, column, place):
    text = beside("x", column, place)
    with pytest.raises(ValueError, match=r"column 'x' looks like.*--labels 'x'.*--numbers 'x'"):
        read(text)
    assert_array_equal(dense(read(text, labels=("x",))), MEASURED)
    assert read(text, numbers=("x",)).shape == (5, 3)


@pytest.mark.parametrize(
    "column",
    [[20241331, 20231201, 20240229, 20240131, 20240615], [1.5e9, 1.2e9, 1.9e9, 1.3e9, 1.4e9], [2, 1, 3, 5, 4]],
)
def test_measurements_of_the_size_of_dates_or_counts_are_fitted(read, column):
    assert read(beside("x", column, 2)).shape == (5, 3)


def test_a_count_of_the_rows_asks_in_any_place(read):
    text = "a,b,No\n" + "".join(f"{k * 7 % 5}.5,{k % 3 or ''},{k}\n" for k in range(1, 9))
    with pytest.raises(ValueError, match=r"column 'No' looks like the rows' numbers.*--labels 'No'"):
        read(text)
    assert read(text, labels=("No",)).shape == (8, 2)


def test_a_matrix_whose_columns_all_increase_has_no_ids(read):
    assert read("2,4,3\n4,8,6\n6,,9\n8,16,12\n10,20,15\n").shape == (5, 3)


@pytest.mark.parametrize("column", [["1", "refused", "dk", "0", "n.a"], ["ND", "BDL", "1.5", "ND", "ND"]])
@pytest.mark.parametrize("place", [1, 2])
def test_words_among_numbers_ask_however_many_they_are(read, column, place):
    text = beside("x", column, place)
    with pytest.raises(ValueError, match=r"line \d, column 'x'.*--missing.*--labels"):
        read(text)
    assert read(text, missing=("refused", "dk", "n.a", "nd", "bdl")).shape == (5, 3)


@pytest.mark.parametrize("code", ["-999", "9999", "-99.9", "99"])
def test_a_usual_code_for_a_gap_asks(read, dense, code):
    text = pd.DataFrame(MEASURED, columns=["a", "b"]).to_csv(na_rep=code)
    with pytest.raises(ValueError, match=f"2 place.*--missing {code} .*--missing none"):
        read(text)
    assert_array_equal(dense(read(text, missing=(code,))), MEASURED)
    assert np.count_nonzero(read(text, missing=("none",)).values == float(code)) == 2


def test_nines_among_values_of_their_size_are_data(read):
    assert 99 in read(beside("age", [34, 99, 71, 18, 56], 1)).values
    assert 99 in read(beside("score", [98, 99, 98, 98, 97.5], 1)).values
