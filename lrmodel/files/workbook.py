"""Rows of cells from and to Excel workbooks."""

import datetime
import warnings
import zipfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import IO, Any, Self

import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

from lrmodel.files.cells import NUMBER, Row
from lrmodel.files.limits import MAX_CELLS, check_size
from lrmodel.files.streams import check_archive, open_bytes, parsing


class _Typed(str):
    """The text of a cell, together with the number or date that it is written back as."""

    value: Any

    def __new__(cls, text: str, value: Any) -> Self:
        cell = super().__new__(cls, text)
        cell.value = value
        return cell


def read_rows(path: Path, sheet: str | None, decimal: str) -> list[list[str]]:
    """Return the cells of the named sheet, or of the only one with numbers, as rows of equal length."""
    sheets = _load(path, sheet, formulas=False)
    sheets = {name: rows for name, rows in sheets.items() if _has_numbers(rows)} or sheets
    if len(sheets) > 1:
        raise ValueError(f"has the sheets {', '.join(map(repr, sheets))}; choose one with --sheet")
    if not sheets:
        return []
    [(name, rows)] = sheets.items()
    # A program that writes formulas without computing them leaves cells that would pass for gaps.
    for line, (row, formulas) in enumerate(zip(rows, _load(path, name, formulas=True)[name], strict=True), 1):
        if any(value is None and formula is not None for value, formula in zip(row, formulas, strict=True)):
            raise ValueError(f"line {line} has a formula with no saved value; save it from a spreadsheet program")
    while rows and all(value is None for value in rows[-1]):
        rows.pop()
    width = max((k + 1 for row in rows for k, value in enumerate(row) if value is not None), default=0)
    check_size(len(rows) * width, MAX_CELLS, "cells")
    return [[_text(value, decimal) for value in row[:width]] + [""] * (width - len(row)) for row in rows]


def write_rows(stream: IO[bytes], rows: Iterable[Row]) -> None:
    """Write rows as a workbook of one sheet, in which text is never a formula."""
    book = openpyxl.Workbook(write_only=True)

    def cell(content: str | complex) -> Any:
        if content == "" or content != content:
            return None
        if isinstance(content, _Typed | float):
            return getattr(content, "value", content)
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(content)))
        made.data_type = "s"
        return made

    with closing(book.create_sheet()) as sheet:
        for row in rows:
            sheet.append([cell(content) for content in row])
    book.save(stream)


def _load(path: Path, name: str | None, *, formulas: bool) -> dict[str, list[list[Any]]]:
    with parsing("an Excel workbook"), open_bytes(path) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles and extensions, which are not used
        check_archive(zipfile.ZipFile(stream))
        with closing(openpyxl.load_workbook(stream, read_only=True, data_only=not formulas)) as book:
            if name is not None and name not in book.sheetnames:
                raise ValueError(f"--sheet {name!r} is not among {', '.join(map(repr, book.sheetnames))}")
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheets = {sheet.title: _values(sheet) for sheet in (visible if name is None else [book[name]])}
    return {title: rows for title, rows in sheets.items() if any(rows)}


def _values(sheet: Any) -> list[list[Any]]:
    sheet.reset_dimensions()  # the declared size is often wrong
    rows, count = [], 0
    for row in sheet.iter_rows():
        # A formula whose result is the empty text has the type "str" and no value.
        rows.append(["" if cell.data_type == "str" and cell.value is None else cell.value for cell in row])
        count += len(row) or 1
        check_size(count, MAX_CELLS, "cells")
    return rows


def _has_numbers(rows: list[list[Any]]) -> bool:
    return any(NUMBER.fullmatch(str(value)) for row in rows for value in row)


def _text(value: Any, decimal: str) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    text = str(value).replace(".", decimal)
    return _Typed(text.removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else text, value)
