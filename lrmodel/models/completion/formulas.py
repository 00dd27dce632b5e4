"""The problem and its dual or bound, as a notebook shows them."""

from lrmodel.core.latex import FIXED, OMEGA, centred, misfit, program, setting
from lrmodel.models.completion.form import Completion, Kind


def formulas(form: Completion, center: str | None) -> list[str]:
    """The primal, the dual or the bound, and what their symbols stand for."""
    return [primal(form, r"\|X\|_*"), _dual(form), legend(form, center)]


def primal(form: Completion, norm: str) -> str:
    """The problem, with this function of X in place of the nuclear norm."""
    errors = misfit(form.weights is not None)
    exact = r"X_{ij} = B_{ij} \text{ on } \Omega"
    objective, constraints = {
        Kind.EXACT: (norm, [exact]),
        Kind.PENALISED: (rf"\tfrac12 {errors} + \lambda {norm}", []),
        Kind.BALL: (norm, [rf"{errors} \le \delta^2"]),
        Kind.SVT: (rf"\tau {norm} + \tfrac12 \|X\|_F^2", [exact]),
    }[form.kind]
    return program("Primal", "minimise", "X", objective, constraints)


def _dual(form: Completion) -> str:
    square = r"\sum_{\Omega} |Y_{ij}|^2" + " / w_{ij}" * (form.weights is not None)
    charge, limits = {
        Kind.EXACT: ("", [r"\|Y\|_2 \le 1"]),
        Kind.PENALISED: (rf" - \tfrac12 {square}", [r"\|Y\|_2 \le \lambda"]),
        Kind.BALL: (rf" - \delta \Big({square}\Big)^{{1/2}}", [r"\|Y\|_2 \le 1"]),
        Kind.SVT: (r" - \tfrac12 \sum_k \max(\sigma_k(Y) - \tau, 0)^2", []),
    }[form.kind]
    inner = r"\operatorname{Re} " * (form.values.dtype.kind == "c") + r"\langle B, Y \rangle"
    return program("Dual", "maximise", "Y", inner + charge, [*limits, r"Y_{ij} = 0 \text{ outside } \Omega"])


def legend(form: Completion, center: str | None) -> str:
    """What the symbols stand for."""
    sentences = [OMEGA, *centred(center)]
    if symbol := {Kind.PENALISED: r"\lambda", Kind.BALL: r"\delta", Kind.SVT: r"\tau"}.get(form.kind):
        sentences.append(setting(symbol, form.parameter))
    if form.weights is not None and form.fixed.any():
        sentences.append(FIXED)
    return " ".join(sentences)
