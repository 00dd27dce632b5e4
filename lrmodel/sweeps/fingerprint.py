"""Digests of values and functions that are the same in every process.

A pickle will not do: it names a function without its code, and depends on the order of sets and on which
objects are shared.
"""

import copyreg
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from lrmodel.sweeps.first_release import MODULES

_LIBRARIES = ("site-packages", "dist-packages", sysconfig.get_path("stdlib"))


class Fingerprint:
    """The digests of format 1. They must never change, since stores hold them and seeds follow from them."""

    def ingredients(self, function: Callable[..., Any]) -> dict[str, str]:
        """A digest of each thing that decides what `function` returns, under a name for a message.

        These are its code and the values that it is bound to or reads. The user's own functions and classes are
        followed, and those of libraries count by their names.
        """
        # A plain function counts as one with nothing bound, or the store of a partial would accept it too.
        return {name: self.digest(value, (id(function),)) for name, value in self._ingredients(partial(function))}

    def digest(self, value: Any, within: tuple[int, ...] = ()) -> str:
        """A digest of the content of `value`. `within` are the objects that lead to it, which it may refer to."""
        if isinstance(value, np.number | np.bool_ | np.str_):
            value = value.item()
        if isinstance(value, str | int | float | complex | None):
            content: Any = ascii(value).encode()
        elif isinstance(value, bytes):
            content = b"bytes" + value
        elif type(value) is np.ndarray and not value.dtype.hasobject:
            content = f"{value.dtype}{value.shape}".encode() + hashlib.sha256(value.tobytes()).digest()
        elif id(value) in within:
            content = b"cycle"
        else:
            parts = [self.digest(part, (*within, id(value))) for part in self._parts(value)]
            content = " ".join(
                [type(value).__name__, *(sorted(parts) if isinstance(value, set | frozenset) else parts)]
            )
            content = content.encode()
        return hashlib.sha256(content).hexdigest()

    def _ingredients(self, function: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(function, partial):
            while isinstance(inner := function.func, partial):  # `partial` merges only those without attributes
                function = partial(inner.func, *inner.args, *function.args, **inner.keywords | function.keywords)
            yield from self._ingredients(function.func)
            yield from ((f"its bound argument {name!r}", value) for name, value in sorted(function.keywords.items()))
            yield "what is bound to it", (function.args, sorted(function.keywords))
        elif isinstance(function, FunctionType):
            yield "its code", function.__code__
            yield "a default value", (function.__defaults__, function.__kwdefaults__)
            names = sorted(set(_names(function.__code__)))
            read = {name: function.__globals__[name] for name in names if name in function.__globals__}
            for name, value in (read | _enclosed(function)).items():
                if isinstance(value, ModuleType) and _is_users(value.__name__):
                    value = {used: vars(value)[used] for used in names if used in vars(value)}
                yield f"the variable {name!r} that it reads", value
        else:
            yield "its code or state", [type(function), *self._parts(function)]

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, list | tuple | set | frozenset):
            return list(value)
        if isinstance(value, dict):
            return list(value.items())
        if isinstance(value, pd.DataFrame):  # not its blocks, which pandas rearranges
            return [value.index, value.columns, *(column.to_numpy() for _, column in value.items())]
        if isinstance(value, CodeType):
            return self._code(value)
        if isinstance(value, ModuleType):
            return [value.__name__]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, FunctionType) and _is_users(value.__globals__.get("__name__")):
            return list(self._ingredients(value))
        if isinstance(value, type) and _is_users(value.__module__):
            return [value.__qualname__, value.__bases__, self._members(value)]
        if isinstance(value, FunctionType | type):
            return [
                self._module(value),
                value.__qualname__,
                _enclosed(value) if isinstance(value, FunctionType) else None,
            ]
        if isinstance(value, property | cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        if "__wrapped__" in dir(value):  # compiled, cached or static
            return [value.__wrapped__]
        return self._state(value)

    def _code(self, code: CodeType) -> list[Any]:
        return [code.co_code, code.co_consts, code.co_names, code.co_varnames]

    def _members(self, cls: type) -> list[tuple[str, Any]]:
        return [(name, member) for name, member in vars(cls).items() if name[:1] != "_" or inspect.isroutine(member)]

    def _module(self, named: FunctionType | type) -> str:
        """Where a library's function or class is defined. lrmodel's own stay where they were first released."""
        if package(named.__module__) != "lrmodel":
            return named.__module__
        outermost = named.__qualname__.partition(".")[0]
        return MODULES.get(outermost, named.__module__)

    def _state(self, value: Any) -> list[Any]:
        """What a pickle would hold."""
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            recipe: Any = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:  # each type refuses in its own way
            # A lock has no content. Anything else may have, and then counts as the same only while it prints the same.
            return [] if type(value).__module__ == "_thread" else [repr(value)]
        if isinstance(recipe, str):
            return [recipe]
        make, arguments, state, *items = tuple(recipe) + (None,) * (5 - len(recipe))
        if isinstance(state, dict):
            state = self._attributes(type(value), state)
        return [make, arguments, state, *(list(part) for part in items[:2] if part is not None)]

    def _attributes(self, cls: type, state: dict[Any, Any]) -> dict[Any, Any]:
        return {k: v for k, v in state.items() if not isinstance(getattr(cls, str(k), None), cached_property)}


def package(module: str | None) -> str:
    """The first part of a module's name."""
    return (module or "").partition(".")[0]


def _enclosed(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            values[name] = cell.cell_contents
    return values


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_users(module: str | None) -> bool:
    if package(module) in ("lrmodel", *sys.stdlib_module_names):
        return False
    return not any(folder in (getattr(sys.modules.get(module or ""), "__file__", "") or "") for folder in _LIBRARIES)
