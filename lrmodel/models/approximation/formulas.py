"""The problem and its dual or bound, as a notebook shows them."""

import math
from typing import Any

from lrmodel.core.latex import FIXED, LARGEST_MU, OMEGA, centred, envelope, misfit, number, program
from lrmodel.models.approximation.entrywise.form import Entrywise
from lrmodel.models.approximation.forms.fit import Approximation
from lrmodel.models.approximation.unitary.form import Unitary
from lrmodel.models.approximation.weighted.form import Weighted


def formulas(form: Approximation, center: str | None) -> list[str]:
    """The primal, the dual or the bound, and what their symbols stand for."""
    writers: dict[type, Any] = {Unitary: _unitary, Weighted: _weighted, Entrywise: _entrywise}
    return writers[type(form)](form) + centred(center)


def _limited(objective: str, rank: int) -> str:
    return program("Primal", "minimise", "X", objective, [rf"\operatorname{{rank}} X \le {rank}"])


def _unitary(form: Unitary) -> list[str]:
    norm = form.norm

    def of(matrix: str, skipped: int) -> str:
        if norm.count == 1 or norm.p == math.inf:
            return rf"\sigma_{{{skipped + 1}}}({matrix})"
        last = "" if norm.count is None else f"^{{{skipped + norm.count}}}"
        power = "" if norm.p == 1 else f"^{{{norm.p:g}}}"
        total = rf"\sum_{{k = {skipped + 1}}}{last} \sigma_k({matrix}){power}"
        return total if norm.p == norm.degree else rf"\Big({total}\Big)^{{1/{norm.p:g}}}"

    error, data = ("L (B - X) R^H", "L B R^H") if form.sides else ("B - X", "B")
    legend = "$B$ holds the data." + " $L$ and $R$ are roots of the row and column weights." * bool(form.sides)
    optimum = f"**Optimum** (Eckart, Young and Mirsky)\n\n$$\n{of(data, form.rank)}\n$$"
    return [_limited(of(error, 0), form.rank), optimum, legend]


def _weighted(form: Weighted) -> list[str]:
    coupled = r"\operatorname{vec}(X - B)^H W \operatorname{vec}(X - B)"
    objective = misfit(bool((form.weights != 1).any())) if form.coupling is None else coupled
    if form.ridge:
        objective += rf" + {number(form.ridge)} \, \|X\|_F^2"
    legend = OMEGA + f" {FIXED}" * bool(len(form.fixed))
    if not (form.complete or form.ridge):
        bound = (
            "**No dual.** With gaps and no ridge, the only bound comes from fully observed submatrices, and is weak."
        )
        return [_limited(objective, form.rank), bound, legend]
    return [_limited(objective, form.rank), envelope("X", "X", form.rank), f"{LARGEST_MU} {legend}"]


def _entrywise(form: Entrywise) -> list[str]:
    w = "w_{ij} " * bool((form.weights != 1).any())
    error = "|X_{ij} - B_{ij}|"
    objective = {
        0: rf"\sum_{{\Omega}} {w}[X_{{ij}} \ne B_{{ij}}]",
        1: rf"\sum_{{\Omega}} {w}{error}",
        math.inf: rf"\max_{{\Omega}} {w}{error}",
    }.get(form.p, rf"\sum_{{\Omega}} {w}{error}^{{{form.p:g}}}")
    bound = "**No dual.** The only bound comes from the singular values of fully observed submatrices, and is weak."
    return [_limited(objective, form.rank), bound, OMEGA]
