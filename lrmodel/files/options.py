"""What a file cannot tell about itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """One field per command-line option of the same name. None or empty means: tell from the file."""

    layout: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    missing: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    columns: tuple[str, str, str] | None = None
    sheet: str | None = None
    variable: str | None = None
    mask: str | None = None
    gap_mask: str | None = None
