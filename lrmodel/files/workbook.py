"""Rows of cells from and to Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import iterparse

import openpyxl
import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

from lrmodel.files.cells import Row, TypedCell
from lrmodel.files.limits import MAX_CELLS, check_size
from lrmodel.files.streams import check_archive, open_bytes, parsing


@dataclass
class _SheetOutline:
    """What pandas does not tell about a sheet, and what must be known before it reads one."""

    height: int = 0
    width: int = 0
    has_numbers: bool = False
    unsaved_formula: str | None = None
    merged: list[str] = field(default_factory=list)


def read_values(path: Path, sheet: str | None) -> list[list[Any]]:
    """Return the cells of the named sheet, or of the only one with numbers, with "" for empty cells and errors."""
    with parsing("an Excel workbook"), open_bytes(path) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles and extensions, which are not used
        check_archive(zipfile.ZipFile(stream))
        name, outline = _choose_sheet(stream, sheet)
        if outline.unsaved_formula:  # it would pass for a gap
            raise ValueError(
                f"cell {outline.unsaved_formula} has a formula with no saved value; "
                "save the workbook from a spreadsheet program"
            )
        frame = pd.read_excel(stream, name, engine="openpyxl", header=None, dtype=object, na_filter=False)
    cells = frame.where(frame.notna(), "").to_numpy(copy=True)
    for merged in outline.merged:
        left, top, right, bottom = range_boundaries(merged)
        block = cells[top - 1 : bottom, left - 1 : right]
        if block.size:  # text merged across columns is a title or a name, and stays one cell
            block[:, : 1 if isinstance(block[0, 0], str) else None] = block[0, 0]
    return cells.tolist()


def write_rows(stream: IO[bytes], rows: Iterable[Row]) -> None:
    """Write rows as a workbook of one sheet, in which text is never a formula."""
    book = openpyxl.Workbook(write_only=True)

    def cell(content: str | complex) -> Any:
        if content == "" or content != content:
            return None
        if isinstance(content, float):
            return content
        if isinstance(content, TypedCell) and getattr(content.value, "tzinfo", None) is None:  # Excel has no zones
            return content.value
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(content)))
        made.data_type = "s"
        return made

    with closing(book.create_sheet()) as sheet:
        for row in rows:
            sheet.append([cell(content) for content in row])
    book.save(stream)


def _choose_sheet(stream: IO[bytes], name: str | None) -> tuple[str, _SheetOutline]:
    reader = ExcelReader(stream, read_only=True, keep_links=False)
    reader.read_manifest()
    reader.read_workbook()
    sheets = list(reader.parser.find_sheets())
    parts = {sheet.name: link.target for sheet, link in sheets}  # the files in the archive
    if name is not None:
        if name not in parts:
            raise ValueError(f"--sheet {name!r} is not among {', '.join(map(repr, parts))}")
        return name, _outline(reader.archive, parts[name])
    visible = [sheet.name for sheet, link in sheets if sheet.state == "visible" and link.Type.endswith("/worksheet")]
    outlines = {title: _outline(reader.archive, parts[title]) for title in visible}
    with_numbers = [title for title, outline in outlines.items() if outline.has_numbers]
    names = with_numbers or [title for title, outline in outlines.items() if outline.height] or list(outlines)[:1]
    if len(names) > 1:
        raise ValueError(f"it has the sheets {', '.join(map(repr, names))}; choose one with --sheet")
    return names[0], outlines[names[0]]


def _outline(archive: zipfile.ZipFile, part: str) -> _SheetOutline:
    """Scan a sheet's XML. openpyxl would need the whole workbook in memory for this, and load it twice."""
    outline, rows = _SheetOutline(), 0
    with archive.open(part) as xml:
        for _, element in iterparse(xml):
            if element.tag.endswith("}mergeCell"):
                outline.merged.append(element.attrib["ref"])
            elif element.tag.endswith("}row"):
                rows += 1
                _scan_row(element, rows, outline)
                element.clear()
    return outline


def _scan_row(row: Any, count: int, outline: _SheetOutline) -> None:
    namespace = row.tag.removesuffix("row")
    last = None
    for position, cell in enumerate(row, 1):
        kind = cell.get("t", "n")
        if cell.findtext(namespace + "v") or kind == "inlineStr":
            last = position, cell.get("r")
            outline.has_numbers |= kind == "n"
        elif cell.find(namespace + "f") is not None and kind != "str":  # "str" with no value is the empty text
            outline.unsaved_formula = outline.unsaved_formula or cell.get("r", f"{position} of row {count}")
    if last:  # a cell may state its address, or simply follow the one before
        outline.height, width = coordinate_to_tuple(last[1]) if last[1] else (count, last[0])
        outline.width = max(outline.width, width)
        check_size(outline.height * outline.width, MAX_CELLS, "cells")
