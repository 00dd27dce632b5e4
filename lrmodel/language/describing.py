"""A cvxpy expression as its author would write it, for messages."""

from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lrmodel.language import internals
from lrmodel.language.internals import kind
from lrmodel.language.trees import bottom_up, fold

_INFIX = {"add": "+", "multiply": "*", "matmul": "@", "divide": "/"}
_RELATIONS = {
    "Equality": "{} == {}",
    "Inequality": "{} <= {}",
    "Zero": "{} == 0",
    "NonNeg": "{} >= 0",
    "NonPos": "{} <= 0",
    "PSD": "{} >> 0",
    "Minimize": "minimize {}",
    "Maximize": "maximize {}",
}
_AFFIXES = {"transpose": "{}.T", "pick": "{}[…]", "negate": "-{}"}
_SHOWN = 6  # entries of an array that is written out


def describe(expression: Any) -> str:
    """The text of an expression, objective or constraint, on one line and of a length that suits a message."""
    problems = filter(_holds_problem, bottom_up(expression, _holds_problem))
    known = {id(node): (f"{kind(node)}(…)", node) for node in problems}
    return fold(expression, lambda node, args: _shortened(" ".join(_text(node, args).split())), known)


def _holds_problem(node: Any) -> bool:
    return kind(node) == "partial_optimize"


def _shortened(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:150]} … {text[-40:]}"


def _text(node: Any, args: list[str]) -> str:
    """The text of one node, given that of its arguments."""
    name = kind(node)
    if isinstance(node, cp.Constant):
        return _constant(node.value)
    if not args:
        return str(node)
    operands = [f"({text})" if kind(arg) in _INFIX else text for arg, text in zip(node.args, args, strict=True)]
    if name in ("broadcast_to", "wrap"):
        return args[0]
    if name in _RELATIONS:
        return _RELATIONS[name].format(*args)
    if name == "add":
        return " + ".join(args).replace("+ -", "- ")
    if name in _INFIX:
        return f" {_INFIX[name]} ".join(operands)
    if name in _AFFIXES:
        return _AFFIXES[name].format(operands[0])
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
