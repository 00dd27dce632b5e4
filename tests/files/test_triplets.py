import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrmodel.files import grid, triplets
from lrmodel.files.read import read_matrix

RATINGS = {(str(i), f"{j:03}"): (i * j) % 5 + 0.5 for i in range(1, 13) for j in range(4) if (i + j) % 3}


def lines(template):
    return "".join(template.format(i, j, value) + "\n" for (i, j), value in RATINGS.items())


def entries(matrix):
    assert matrix.layout == "triplets"
    triplets = zip(matrix.rows, matrix.cols, matrix.values, strict=True)
    return {(matrix.row_labels[i], matrix.column_labels[j]): value for i, j, value in triplets}


SAVED_AS = {
    "bare": lines("{},{},{}"),
    "header": "s,d,y\n" + lines("{},{},{}"),
    "spaces": lines("{}  {}\t{} ").replace("\t", " "),
    "colons and a time": lines("{}::{}::{}::1365029107"),
    "decimal commas": lines("{};{};{}").replace(".", ","),
    "spaces and decimal commas": lines("{} {} {}").replace(".", ","),
    "usual names in another order": ",Rating,movieId,userId\n" + lines("0,{2},{1},{0}"),
    "title and blank rows": "Ratings\n\ns,d,y\n" + lines("{},{},{}\n,,"),
    "padded ids": lines("{} , {} ,{}") + "1,000,0.5\n",
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_triplets_read_the_same_however_they_were_saved(read, text):
    assert entries(read(text)) == RATINGS


@pytest.mark.parametrize(
    "text",
    ["0,0,4\n0,1,2\n1,0,2\n", "1,2,3\n2,4,6\n3,6,9\n", lines("{},{},{}") + "13,001,\n", lines("{2},{1},{0}")],
    ids=["short", "no gaps", "a gap", "reversed"],
)
def test_a_file_that_could_be_either_asks(read, text):
    with pytest.raises(ValueError, match="--layout table or --layout triplets"):
        read(text)
    assert read(text, layout="table", numbers=("1",)).layout == "table"
    assert read(text, layout="triplets").layout == "triplets"


def test_usual_names_beside_other_numbers_with_gaps_ask(read):
    with pytest.raises(ValueError, match=r"column 'age'.*--layout"):
        read("user,item,score,age\n1,1,5,30\n2,1,4,\n")


def test_whole_ratings_before_the_ids_ask(read):
    with pytest.raises(ValueError, match="--columns"):
        read("".join(f"{k % 5 + 1},{k % 41},{k // 3}\n" for k in range(200)))


@pytest.mark.parametrize("count", [4, 12, 21, 30])
@pytest.mark.parametrize("template", ["{2},{1},{0}", "{0},{2},{1}", "{2}.5,{1},{0}"])
def test_a_short_file_in_another_order_asks(read, count, template):
    with pytest.raises(ValueError, match="--columns"):
        read("".join(template.format(k // 7 + 1, k % 7 + 1, k % 5 + 1) + "\n" for k in range(2, count + 2)))


@pytest.mark.parametrize(
    ("header", "template", "chosen"),
    [
        ("user,item,timestamp,score_5\n", "{0},{1},17{0}{1},{2}", ("user", "item", "score_5")),
        ("student,year,course,grade\n", "{0},{1},{1}.5,{2}", ("student", "year", "grade")),
        ("", "{0},{1},1365029107,{2}", ("1", "2", "4")),
        ("user,item,a,b,score_5\n", "{0},{1},7,8,{2}", ("user", "item", "score_5")),
    ],
)
@pytest.mark.parametrize("layout", [None, "triplets"])
def test_the_column_of_values_is_not_guessed(read, header, template, chosen, layout):
    with pytest.raises(ValueError, match="--columns"):
        read(header + lines(template), layout=layout)
    assert entries(read(header + lines(template), columns=chosen)) == RATINGS


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_of_many_chunks_reads_the_same(read, monkeypatch, name):
    monkeypatch.setattr(triplets, "_CHUNK", 1)
    if name != "title and blank rows":  # all others are regular, and so left to pandas
        monkeypatch.delattr(triplets, "_body_chunks")
    assert entries(read("\ufeff" + SAVED_AS[name])) == RATINGS


@pytest.mark.parametrize("ids", [("1234567a", "1234567b"), ("x" * 20, "x" * 21), ("é", "李"), (' "a"', '"b,c"')])
@pytest.mark.parametrize("first", ["1", "0123456789"])
def test_late_ids_of_a_large_file_stay_whole(read, monkeypatch, ids, first):
    monkeypatch.setattr(grid, "_SAMPLE_CELLS", 0)
    text = "user,item,rating\n" + f"{first},1,5\n" * 60 + "".join(f"{name},1,4\n" for name in ids)
    assert set(read(text).row_labels) == {first, *(name.strip(' "') for name in ids)}


@pytest.mark.parametrize("line", ["2,2", "2,2,3,4", "2,2,3,4,5", "2,2,inf", "2,2,1_0", "2,2,0x1", ",2,3", '2,"2,3'])
@pytest.mark.parametrize("above", [7, 8, 9])
def test_a_faulty_line_is_named_wherever_it_is_in_its_chunk(read, monkeypatch, line, above):
    monkeypatch.setattr(triplets, "_CHUNK", 1)
    with pytest.raises(ValueError, match=f"line {above + 2}"):
        read("user,item,rating\n" + "1,1,5\n" * above + f"{line}\n3,1,4\n")


@pytest.mark.parametrize("value", ["4", "4.5"])
def test_a_gap_is_not_a_short_line(read, monkeypatch, value):
    with pytest.raises(ValueError, match="line 3 has 2 cells"):
        read(f"user,item,rating\nNA,1,{value}\nUS,2\nUS,1,3\n")
    monkeypatch.delattr(triplets, "_body_chunks")
    matrix = read(f"user,item,rating\nNA,1,{value}\nUS,2,\nUS,1,NA\n")
    assert (entries(matrix), matrix.shape) == ({("NA", "1"): float(value)}, (2, 2))


def test_a_late_gap_also_asks(read):
    text = "".join(f"{k // 7},{k % 7},3\n" for k in range(12_000)) + "9999,1,NA\n"
    with pytest.raises(ValueError, match=r"line 12001.*--layout"):
        read(text)
    matrix = read(text, layout="triplets")
    assert (len(matrix.values), matrix.row_labels[-1]) == (12_000, "9999")


def test_columns_can_be_chosen(read):
    assert entries(read("y,d,s\n" + lines("{2},{1},{0}"), columns=("S", "2", "y"))) == RATINGS


def test_ids_are_text(read):
    matrix = read("user,item,rating\n007,NA,1\n7,é,0\n10,e\u0301,2\n")
    assert entries(matrix) == {("007", "NA"): 1, ("7", "é"): 0, ("10", "é"): 2}
    assert any("'7', '007' count as different" in note for note in matrix.notes)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (",2,3", "line 3 has no id in column 'user'"),
        ("2,?,3", "line 3 has no id"),
        ("2,2,good", "line 3.*'good'"),
        ("2,2,-999", "--missing -999"),
    ],
)
def test_a_faulty_line_is_named(read, line, message):
    with pytest.raises(ValueError, match=message):
        read(f"user,item,rating\n1,1,5\n{line}\n3,1,4\n")


@given(st.permutations(lines("{},{},{}").splitlines()))
def test_the_order_of_lines_does_not_matter(tmp_path_factory, shuffled):
    path = tmp_path_factory.mktemp("triplets") / "data.csv"
    path.write_text("\n".join(shuffled))
    matrix = read_matrix(path)
    assert entries(matrix) == RATINGS
    assert matrix.row_labels == [str(i) for i in range(1, 13)]


def test_values_are_rounded_correctly(read):
    values = np.random.default_rng(0).standard_normal(500) * 10.0 ** np.arange(-250, 250)
    text = "user,item,rating\n" + "".join(f"{k},1,{value!r}\n" for k, value in enumerate(values.tolist()))
    assert read(text).values.tolist() == values.tolist()
