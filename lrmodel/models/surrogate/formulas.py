"""The problem and its dual or bound, as a notebook shows them."""

from typing import Any

from lrmodel.core.latex import NO_BOUND, setting
from lrmodel.language.surrogates import LogDet
from lrmodel.models.completion.form import Completion
from lrmodel.models.completion.formulas import legend, primal


def formulas(form: Completion, surrogate: Any, center: str | None) -> list[str]:
    """The primal, the dual or the bound, and what their symbols stand for."""
    function, meaning = _surrogate(surrogate)
    return [primal(form, function), NO_BOUND, f"{legend(form, center)} {meaning}"]


def _surrogate(function: Any) -> tuple[str, str]:
    if not isinstance(function, LogDet):
        return r"\varphi(\sigma(X))", r"$\varphi$ is the given function of the singular values."
    return r"\log\det(I + X^H X / s^2)", setting("s", function.scale)
