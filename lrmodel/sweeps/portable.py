"""Digests that stay the same in another version of Python, and when lrmodel's modules move."""

import dataclasses
import inspect
import sys
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any

from lrmodel.sweeps.fingerprint import Fingerprint, package
from lrmodel.sweeps.syntax import syntax

# These modules add methods to a user's class, and each version of Python adds others.
_CLASS_BUILDERS = ("abc", "collections", "copyreg", "dataclasses", "enum", "functools", "typing")


class PortableFingerprint(Fingerprint):
    """The digests of format 2. For numbers, text, arrays and containers of them, they equal those of format 1."""

    def _code(self, code: CodeType) -> list[Any]:
        tree = syntax(code)
        return super()._code(code) if tree is None else [tree]

    def _members(self, cls: type) -> list[tuple[str, Any]]:
        """Those that the user wrote, and the declarations from which Python generates the others."""
        members = {name: member for name, member in super()._members(cls) if not _is_generated(name, member)}
        if dataclasses.is_dataclass(cls):
            members["dataclass fields"] = [_declaration(field) for field in dataclasses.fields(cls)]
            members["dataclass equality"] = vars(cls).get("__eq__") is not None
        if issubclass(cls, tuple):
            members["tuple defaults"] = getattr(cls, "_field_defaults", None)
        return sorted(members.items())

    def _module(self, named: FunctionType | type) -> str:
        """Only the package, for lrmodel and the standard library, which both move things among their modules."""
        top = package(named.__module__)
        return top.lstrip("_") if top == "lrmodel" or top in sys.stdlib_module_names else named.__module__

    def _state(self, value: Any) -> list[Any]:
        if isinstance(value, PurePath):  # each version pickles a path in its own way
            return [str(value)]
        return super()._state(value)

    def _attributes(self, cls: type, state: dict[Any, Any]) -> dict[Any, Any]:
        attributes = super()._attributes(cls, state)
        return dict(sorted(attributes.items())) if package(cls.__module__) == "lrmodel" else attributes


def _declaration(field: dataclasses.Field[Any]) -> list[Any]:
    default, factory = (
        None if part is dataclasses.MISSING else part for part in (field.default, field.default_factory)
    )
    return [field.name, default, factory, field.init, field.compare]


def _is_generated(name: str, member: Any) -> bool:
    if not name.startswith("_"):
        return False
    if name in ("__annotate__", "__annotate_func__", "_new_member_"):
        return True
    function = inspect.unwrap(getattr(member, "__func__", member))
    if not isinstance(function, FunctionType):
        return inspect.ismethoddescriptor(function) and getattr(function, "__objclass__", None) is object
    home = function.__globals__.get("__name__", "")
    by_dataclass = function.__code__.co_qualname.startswith("__create_fn__.")
    return by_dataclass or home in _CLASS_BUILDERS or home.startswith("namedtuple_")
