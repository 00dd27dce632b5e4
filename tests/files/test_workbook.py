import datetime
import io

import openpyxl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

ROWS = [
    ["Readings"],
    [],
    ["day", "a", "b"],
    [datetime.date(2024, 1, 1), 1.234, "#N/A"],
    [datetime.date(2024, 1, 2), "2", 3],
    [datetime.date(2024, 1, 3), 4],
]
VALUES = [[1.234, nan], [2, 3], [4, nan]]


def workbook(merged=(), **sheets):
    book = openpyxl.Workbook()  # its first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def test_the_sheet_with_numbers_is_read(read, dense):
    matrix = read(workbook(about=[["Read me"]], data=ROWS), "book.xlsx")
    assert_array_equal(dense(matrix), VALUES)
    assert matrix.row_labels == ["2024-01-01", "2024-01-02", "2024-01-03"]


def test_several_sheets_ask(read, dense):
    content = workbook(old=[[1, 2]], new=ROWS)
    with pytest.raises(ValueError, match="'old', 'new'; choose one with --sheet"):
        read(content, "book.xlsx")
    assert_array_equal(dense(read(content, "book.xlsx", sheet="new")), VALUES)


def test_text_with_decimal_commas_beside_numbers(read, dense):
    content = workbook(data=[["a", "b"], ["1,5", 1.234], [2, None]])
    assert_array_equal(dense(read(content, "book.xlsx", decimal=",")), [[1.5, 1.234], [2, nan]])


def test_a_formula_with_no_value_is_not_a_gap(read):
    with pytest.raises(ValueError, match="cell B2 has a formula"):
        read(workbook(data=[[1, 2], [3, "=A1+B1"]]), "book.xlsx")


def test_merged_cells_are_not_gaps(read, dense):
    rows = [["Sales"], ["year", "q", "a", "b"], [2019, "Q1", 1.5, 2], [None, "Q2", None, None], [2020, "Q1", 3]]
    matrix = read(workbook(["A1:D1", "A3:A4", "C3:C4"], data=rows), "book.xlsx", layout="table")
    assert_array_equal(dense(matrix), [[1.5, 2], [1.5, nan], [3, nan]])
    assert matrix.table.column(0) == ["2019", "2019", "2020"]


def test_a_far_cell_is_refused_before_the_sheet_is_read(read):
    with pytest.raises(ValueError, match="more than the limit"):
        read(workbook(data=[[1, 2], *[[]] * 9999, {"XFD": 1}]), "book.xlsx")
