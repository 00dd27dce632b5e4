"""What a file cannot tell about itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """One field per command-line option of the same name. None or empty means: tell from the file.

    `series` is None unless the file is read for its series, and then empty if none is named.
    """

    layout: str | None = None
    header: bool | None = None
    header_rows: int | None = None
    skip_rows: int | None = None
    ignore_line: tuple[int, ...] = ()
    totals: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    missing: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    columns: tuple[str, str, str] | None = None
    series: tuple[str, ...] | None = None
    sheet: str | None = None
    variable: str | None = None
    mask: str | None = None
    gap_mask: str | None = None


@dataclass(frozen=True)
class TimeOptions:
    """Which rows of a table form a series, and when they were taken. Each field is the option of that name."""

    time: str | None = None
    time_format: str | None = None
    timezone: str | None = None
    where: tuple[tuple[str, str], ...] = ()
