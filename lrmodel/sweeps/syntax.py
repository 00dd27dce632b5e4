"""A function's syntax tree, which unlike its bytecode is the same in every version of Python."""

import __future__

import ast
import linecache
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_IGNORED_FIELDS = ("ctx", "kind", "type_comment")


def syntax(code: CodeType) -> str | None:
    """The arguments and body of a function, without comments or layout. None if its source cannot be found.

    A file may have been edited since it was imported, so its text counts only if it compiles to this very code.
    """
    source = "".join(linecache.getlines(code.co_filename))
    definitions, compiled = _read(source, code.co_flags & __future__.annotations.compiler_flag)
    if code not in compiled:
        return None
    candidates = [node for node in definitions if _defines(node, code)]
    if not candidates:
        return None
    innermost = max(candidates, key=lambda node: node.col_offset)
    return ascii(_plain([innermost.args, innermost.body]))


@lru_cache(maxsize=32)
def _read(source: str, flags: int) -> tuple[list[_Definition], set[CodeType]]:
    """The functions that a text defines, and all the code that it compiles to."""
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with warnings.catch_warnings(action="ignore"):  # the user has seen them on import
            tree = ast.parse(source)
            # A notebook compiles each statement alone, which gives other bytecode for calls into imported modules.
            units = [tree, *(ast.Module([statement], []) for statement in tree.body)]
            modules = [compile(unit, "", "exec", flags, dont_inherit=True) for unit in units]
    except (SyntaxError, ValueError):
        return [], set()
    definitions = [node for node in ast.walk(tree) if isinstance(node, _Definition)]
    return definitions, {code for module in modules for code in _nested(module)}


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _defines(node: _Definition, code: CodeType) -> bool:
    if not isinstance(node, ast.Lambda):
        first = node.decorator_list[0] if node.decorator_list else node
        return (node.name, first.lineno) == (code.co_name, code.co_firstlineno)
    if (code.co_name, code.co_firstlineno) != ("<lambda>", node.lineno):
        return False
    # One line may have several lambdas. This one's instructions lie in its body, apart from those that set up its
    # frame, which have no place.
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    places = [
        ((line or 0, column), (last_line or 0, last_column))
        for line, last_line, column, last_column in code.co_positions()
        if column is not None and last_column
    ]
    return bool(places) and all(start <= first and last <= end for first, last in places)


def _plain(node: Any) -> Any:
    """Nested lists. Empty fields are left out, since a new version of Python adds its own as empty."""
    if isinstance(node, list):
        return [_plain(item) for item in node]
    if isinstance(node, ast.JoinedStr):  # some versions pad an f-string with empty text
        return ["JoinedStr", *(_plain(part) for part in node.values if getattr(part, "value", None) != "")]
    if not isinstance(node, ast.AST):
        return node
    fields = sorted((name, value) for name, value in ast.iter_fields(node) if name not in _IGNORED_FIELDS)
    return [type(node).__name__, *([name, _plain(value)] for name, value in fields if value not in (None, []))]
