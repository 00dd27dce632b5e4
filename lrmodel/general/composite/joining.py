"""Join the many small terms of a model that was written in a loop, so that it costs what a vectorised one does."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from lrmodel.general.composite.form import Term
from lrmodel.general.composite.functions.base import Function
from lrmodel.general.composite.functions.norms import NormPenalty, RowNorms
from lrmodel.language import operators
from lrmodel.language.parts import MOST_SEPARATE
from lrmodel.linalg.layouts import Length


def joined(terms: list[Term]) -> list[Term]:
    """The same sum, with each long run of terms of one kind as one."""
    runs: dict[Any, list[Term]] = {}
    for term in terms:
        runs.setdefault(_kind(term) or term, []).append(term)
    return [term for run in runs.values() for term in ([_join(run)] if len(run) > MOST_SEPARATE else run)]


def _kind(term: Term) -> Any:
    """What terms must share to be joined; None for one that cannot be."""
    function: Any = term.function
    if isinstance(function, NormPenalty) and isinstance(function.norm.layout, Length):
        return RowNorms, len(term.offset)
    varying = function.per_entry
    if not (varying and is_dataclass(function)):
        return None
    others = (each.name for each in fields(function) if each.name not in varying)
    return type(function), *(getattr(function, name) for name in others)


def _join(run: list[Term]) -> Term:
    first: Any = run[0].function
    function: Function
    if isinstance(first, NormPenalty):
        function = RowNorms(np.array([term.function.weight for term in run]))  # type: ignore[attr-defined]
    else:
        function = replace(first, **{name: _along(run, name) for name in first.per_entry})
    operator = operators.stacked([term.operator for term in run], run[0].operator.shape[1])
    return Term(function, operator, np.concatenate([term.offset for term in run]))


def _along(run: list[Term], name: str) -> Any:
    return np.concatenate([np.broadcast_to(getattr(term.function, name), term.offset.shape) for term in run])
