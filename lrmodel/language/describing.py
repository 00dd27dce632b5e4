"""A cvxpy expression as its author would write it, for messages."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lrmodel.language import internals
from lrmodel.language.internals import kind
from lrmodel.language.printing import Printer, filled, notation, summed

_SHOWN = 6  # entries of an array that is written out


def describe(expression: Any) -> str:
    """The text of an expression, objective or constraint, on one line and of a length that suits a message."""
    return _PlainPrinter().write(expression)


@dataclass(frozen=True, eq=False)
class Name:
    """An expression's text, which is found only if a message needs it."""

    expression: Any

    def __str__(self) -> str:
        return describe(self.expression)


class _PlainPrinter(Printer):
    def __init__(self) -> None:
        # By id. Without it, the work would double at each level of an expression that uses a part twice.
        self._written: dict[int, str] = {}

    def whole(self, node: Any) -> str | None:
        if kind(node) == "partial_optimize":  # its argument is a whole problem
            return "partial_optimize(…)"
        if node.args:
            return self._written.get(id(node))
        return _shortened(_constant(node.value) if isinstance(node, cp.Constant) else str(node))

    def combined(self, node: Any, args: list[str]) -> str:
        self._written[id(node)] = _shortened(_text(node, args))
        return self._written[id(node)]


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 200 else f"{text[:150]} … {text[-40:]}"


def _text(node: Any, args: list[str]) -> str:
    """The text of one node, given that of its arguments."""
    name, known = kind(node), notation(node)
    if name == "add":
        return summed(args)
    operands = [_bracketed(text, arg) for text, arg in zip(args, node.args, strict=True)]
    if known.text is not None:
        return filled(known.text, args if known.role == "function" else operands)
    if name == "index":
        return f"{operands[0]}[{', '.join(map(_slice, node.key, node.args[0].shape))}]"
    if name == "power":
        return f"{operands[0]} ** {describe(node.p)}"
    if name == "perspective":
        return f"perspective({describe(internals.perspective_parts(node)[0])}, {args[0]})"
    if name == "pnorm":
        flat = node.args[0]
        if node.p == 2 and kind(flat) == "reshape" and flat.args[0].ndim == 2 > flat.ndim:
            return f"norm({args[0].removeprefix('reshape(').removesuffix(')')}, 'fro')"
        name, args = "norm", [*args, f"{float(internals.settings(node)[0]):g}"]
    if name == "quad_over_lin" and args[1] == "1":
        name, args = "sum_squares", args[:1]
    if name == "spectral":
        name = repr(node.function)
    axis = [] if getattr(node, "axis", None) is None else [f"axis={node.axis}"]
    return f"{name}({', '.join([*args, *axis])})"


def _bracketed(text: str, node: Any) -> str:
    is_infix = kind(node) == "add" or notation(node).role == "product"
    return f"({text})" if is_infix else text


def _slice(key: slice, length: int) -> str:
    picked = range(length)[key]
    if len(picked) == 1:
        return str(picked[0])
    stop = "" if picked.stop in (-1, length) else picked.stop
    return f"{picked.start or ''}:{stop}" + f":{picked.step}" * (picked.step != 1)


def _constant(value: Any) -> str:
    if sp.issparse(value) or np.size(value) > _SHOWN:
        return f"<array {' × '.join(map(str, value.shape))}>"
    return np.array2string(np.asarray(value), separator=", ", formatter={"all": "{:g}".format})
