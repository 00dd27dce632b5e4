"""Answers as a notebook shows them: a status, a reason, a table and notes, in HTML in which all text is escaped."""

import html
import math
from collections.abc import Iterable, Sequence

_GOOD, _OPEN, _BAD = "#1a7f37", "#9a6700", "#cf222e"
_COLOURS = {"optimal": _GOOD, "agree": _GOOD, "feasible": _OPEN, "undecided": _OPEN, "stopped": _OPEN}


def heading(names: Iterable[str]) -> str:
    """A table's row of column names."""
    return "<tr>" + "".join(_cell("th", name) for name in names) + "</tr>"


def number(x: float, spec: str = ".10g") -> str:
    """A number, or "none" if it is not finite."""
    return format(x, spec) if math.isfinite(x) else "none"


def _cell(tag: str, text: str) -> str:
    return f'<{tag} style="text-align:left;padding-right:1em">{html.escape(text)}</{tag}>'


def row(cells: Iterable[str], heading: str) -> str:
    """A row of the table."""
    return "<tr>" + _cell("th", heading) + "".join(_cell("td", cell) for cell in cells) + "</tr>"


def card(status: str, reason: str, rows: Sequence[str], notes: Sequence[str]) -> str:
    """The whole card, from plain text and rows."""
    badge = f"background:{_COLOURS.get(status, _BAD)};color:white;padding:0.1em 0.5em;border-radius:0.3em"
    items = "".join(f"<li>{html.escape(note)}</li>" for note in notes)
    # The classes keep a notebook from reading the dollars in a label as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b style="{badge}">{html.escape(status)}</b> '
        f"{html.escape(reason)}</p><table>{''.join(rows)}</table>{items and f'<ul>{items}</ul>'}</div>"
    )
