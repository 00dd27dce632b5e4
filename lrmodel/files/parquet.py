"""Tables from and to Parquet files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import pandas as pd

from lrmodel.data.extras import needs_extra
from lrmodel.files.cells import Row, TypedCell
from lrmodel.files.limits import MAX_ENTRIES, check_size
from lrmodel.files.streams import open_bytes, parsing

with needs_extra("parquet", "reading and writing Parquet"):
    import pyarrow.parquet

_BATCH = 1000  # rows that are turned into text at a time


def read_frame(path: Path) -> tuple[Any, int]:
    """Return the file's table, and how many of its first columns are an index that pandas stored."""
    with parsing("a Parquet file"), open_bytes(path) as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        check_size(file.metadata.num_rows * file.metadata.num_columns, MAX_ENTRIES, "cells")
        frame = file.read(use_pandas_metadata=True).to_pandas(integer_object_nulls=True)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    frame = frame.set_axis(names, axis=1)
    if frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame))):
        return frame, 0
    index_names = ["" if name is None else str(name) for name in frame.index.names]
    return frame.reset_index(names=index_names, allow_duplicates=True), len(index_names)


def read_rows(frame: Any) -> Iterator[list[str]]:
    """Yield the column names, and then the cells of each row."""
    yield list(frame.columns)
    for start in range(0, len(frame), _BATCH):
        batch = frame.iloc[start : start + _BATCH].astype(object)
        for row in batch.where(batch.notna(), "").to_numpy().tolist():
            yield [as_cell(value) for value in row]


def as_cell(value: Any) -> str:
    """Return the text of a value. A list or a record is only text, since no other format could hold it."""
    return TypedCell(value) if pd.api.types.is_scalar(value) and not isinstance(value, str | bytes) else str(value)


def write_rows(stream: IO[bytes], names: Sequence[str], rows: Sequence[Row]) -> None:
    """Write rows under these names. A column keeps its numbers or dates if it has one type, and is otherwise text."""
    columns: dict[str, Any] = {}
    for k, (name, cells) in enumerate(zip(names, zip(*rows, strict=True), strict=True), 1):
        values = [None if cell == "" else getattr(cell, "value", cell) for cell in cells]
        try:
            column = pyarrow.array(values, from_pandas=True)  # NaN becomes null
        except pyarrow.ArrowException:
            column = pyarrow.array([None if cell == "" else str(cell) for cell in cells])
        columns[f"{name} ({k})" if name in columns else str(name)] = column  # most readers need distinct names
    pyarrow.parquet.write_table(pyarrow.table(columns), stream)
