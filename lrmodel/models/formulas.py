"""The ready models' primal and dual problems, as paragraphs of Markdown with LaTeX."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lrmodel.language.surrogates import LogDet
from lrmodel.models.algebraic.model import AlgebraicModel
from lrmodel.models.approximation.entrywise.form import Entrywise
from lrmodel.models.approximation.model import ApproximationModel
from lrmodel.models.approximation.unitary.form import Unitary
from lrmodel.models.approximation.weighted.form import Weighted
from lrmodel.models.categorical.model import CategoricalModel
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.completion.model import CompletionModel
from lrmodel.models.structured.model import StructuredModel
from lrmodel.models.surrogate.model import SurrogateModel

NO_BOUND = "**No dual.** The objective is not convex, and no bound on its optimum is known."
_OMEGA = r"$B$ holds the data, on the positions $\Omega$."
_FIXED = "An infinite weight fixes its entry."
_LARGEST_MU = r"Here $f$ is the objective, and $\mu$ is as large as keeps the inner problem convex."


def program(heading: str, sense: str, over: str, objective: str, constraints: Sequence[str] = ()) -> str:
    """One optimisation problem under a heading."""
    lines = [rf"\underset{{{over}}}{{\text{{{sense}}}}} \quad & {objective}"]
    lines += [(r"\text{subject to} \quad " if k == 0 else "") + f"& {line}" for k, line in enumerate(constraints)]
    return f"**{heading}**\n\n$$\n\\begin{{aligned}}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}\n$$"


def number(x: float) -> str:
    """A real number in LaTeX."""
    digits, _, exponent = f"{x:.6g}".replace("inf", r"\infty").partition("e")
    return rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else digits


def formulas(model: Any) -> list[str]:
    """The primal, the dual or the bound, and what their symbols stand for."""
    match model:
        case CompletionModel():
            form = model._form
            return [_completion(form, r"\|X\|_*"), _completion_dual(form), _legend(form, model._center)]
        case SurrogateModel():
            function, meaning = _surrogate(model._surrogate)
            return [_completion(model._form, function), NO_BOUND, f"{_legend(model._form, model._center)} {meaning}"]
        case ApproximationModel():
            writers: dict[type, Any] = {Unitary: _unitary, Weighted: _weighted, Entrywise: _entrywise}
            return writers[type(model._stated.form)](model._stated.form) + _centred(model._stated.center)
        case StructuredModel():
            return _structured(model._setting.scaled.form, model._setting.structure.shape)
        case CategoricalModel():
            return _categorical(model._penalty)
        case AlgebraicModel():
            return _algebraic(model._form.degree, model._form.sphere)
    return []


def _misfit(weighted: bool) -> str:
    return rf"\sum_{{\Omega}} {'w_{ij} ' * weighted}|X_{{ij}} - B_{{ij}}|^2"


def _completion(form: Completion, norm: str) -> str:
    misfit, exact = _misfit(form.weights is not None), r"X_{ij} = B_{ij} \text{ on } \Omega"
    objective, constraints = {
        Kind.EXACT: (norm, [exact]),
        Kind.PENALISED: (rf"\tfrac12 {misfit} + \lambda {norm}", []),
        Kind.BALL: (norm, [rf"{misfit} \le \delta^2"]),
        Kind.SVT: (rf"\tau {norm} + \tfrac12 \|X\|_F^2", [exact]),
    }[form.kind]
    return program("Primal", "minimise", "X", objective, constraints)


def _completion_dual(form: Completion) -> str:
    square = r"\sum_{\Omega} |Y_{ij}|^2" + " / w_{ij}" * (form.weights is not None)
    charge, limits = {
        Kind.EXACT: ("", [r"\|Y\|_2 \le 1"]),
        Kind.PENALISED: (rf" - \tfrac12 {square}", [r"\|Y\|_2 \le \lambda"]),
        Kind.BALL: (rf" - \delta \Big({square}\Big)^{{1/2}}", [r"\|Y\|_2 \le 1"]),
        Kind.SVT: (r" - \tfrac12 \sum_k \max(\sigma_k(Y) - \tau, 0)^2", []),
    }[form.kind]
    inner = r"\operatorname{Re} " * (form.values.dtype.kind == "c") + r"\langle B, Y \rangle"
    return program("Dual", "maximise", "Y", inner + charge, [*limits, r"Y_{ij} = 0 \text{ outside } \Omega"])


def _legend(form: Completion, center: str | None) -> str:
    sentences = [_OMEGA, *_centred(center)]
    if symbol := {Kind.PENALISED: r"\lambda", Kind.BALL: r"\delta", Kind.SVT: r"\tau"}.get(form.kind):
        sentences.append(_setting(symbol, form.parameter))
    if form.weights is not None and form.fixed.any():
        sentences.append(_FIXED)
    return " ".join(sentences)


def _setting(symbol: str, x: float | None) -> str:
    return f"${symbol}$ is chosen on held-out entries." if x is None or math.isnan(x) else f"${symbol} = {number(x)}$."


def _centred(center: str | None) -> list[str]:
    mean = "column means" if center == "columns" else "mean"
    return [] if center is None else [f"$B$ and $X$ are taken without the data's {mean}."]


def _surrogate(function: Any) -> tuple[str, str]:
    if not isinstance(function, LogDet):
        return r"\varphi(\sigma(X))", r"$\varphi$ is the given function of the singular values."
    return r"\log\det(I + X^H X / s^2)", _setting("s", function.scale)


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


def _envelope(point: str, matrix: str, rank: int) -> str:
    inner = rf"f({point}) - \tfrac{{\mu}}{{2}} \|{matrix}\|_F^2 + \langle \Lambda, {matrix} \rangle"
    charge = rf"\frac{{1}}{{2\mu}} \sum_{{k \le {rank}}} \sigma_k(\Lambda)^2"
    objective = rf"\min_{{{point}}} \Big[ {inner} \Big] - {charge}"
    return program("Dual, a bound that may leave a gap", "maximise", r"\Lambda", objective)


def _weighted(form: Weighted) -> list[str]:
    coupled = r"\operatorname{vec}(X - B)^H W \operatorname{vec}(X - B)"
    objective = _misfit(bool((form.weights != 1).any())) if form.coupling is None else coupled
    if form.ridge:
        objective += rf" + {number(form.ridge)} \, \|X\|_F^2"
    legend = _OMEGA + f" {_FIXED}" * bool(len(form.fixed))
    if not (form.complete or form.ridge):
        bound = (
            "**No dual.** With gaps and no ridge, the only bound comes from fully observed submatrices, and is weak."
        )
        return [_limited(objective, form.rank), bound, legend]
    return [_limited(objective, form.rank), _envelope("X", "X", form.rank), f"{_LARGEST_MU} {legend}"]


def _entrywise(form: Entrywise) -> list[str]:
    w, error = "w_{ij} " * bool((form.weights != 1).any()), "|X_{ij} - B_{ij}|"
    objective = {
        0: rf"\sum_{{\Omega}} {w}[X_{{ij}} \ne B_{{ij}}]",
        1: rf"\sum_{{\Omega}} {w}{error}",
        math.inf: rf"\max_{{\Omega}} {w}{error}",
    }.get(form.p, rf"\sum_{{\Omega}} {w}{error}^{{{form.p:g}}}")
    bound = "**No dual.** The only bound comes from the singular values of fully observed submatrices, and is weak."
    return [_limited(objective, form.rank), bound, _OMEGA]


def _structured(form: Any, shape: tuple[int, int]) -> list[str]:
    rank = form.rank // form.copies
    objective = r"(\hat p - p)^H W (\hat p - p)" if form.coupling else r"\sum_i w_i |\hat p_i - p_i|^2"
    legend = rf"{_LARGEST_MU} $p$ holds the data, and $S$ maps it affinely to a ${shape[0]} \times {shape[1]}$ matrix."
    return [
        program("Primal", "minimise", r"\hat p", objective, [rf"\operatorname{{rank}} S(\hat p) \le {rank}"]),
        _envelope(r"\hat p", r"S(\hat p)", rank),
        legend + f" {_FIXED}" * bool(np.isinf(form.weights).any()),
        "Where the model is small, the lifted semidefinite relaxation gives a further bound.",
    ]


def _categorical(penalty: float | None) -> list[str]:
    loss = r"-\sum_{\Omega} \log P(B_{ij} \mid X, b) + \tfrac12 \|b\|^2"
    inner = rf"\min_{{X, b}} \Big[ {loss} + \langle Y, X \rangle \Big]"
    return [
        program("Primal", "minimise", "X, b", rf"{loss} + \lambda \|X\|_*"),
        program("Dual", "maximise", "Y", inner, [r"\|Y\|_2 \le \lambda"]),
        f"{_OMEGA} $X$ holds the levels' scores, and $b$ their intercepts. " + _setting(r"\lambda", penalty),
    ]


def _algebraic(degree: int, sphere: bool) -> list[str]:
    polynomial = "the equation of a sphere or a plane" if sphere else f"a polynomial of degree at most {degree}"
    constraints = [r"q(\hat p_i) = 0 \text{ for all } i", r"q \ne 0"]
    return [
        program("Primal", "minimise", r"\hat p, q", r"\sum_i \|\hat p_i - p_i\|^2", constraints),
        "**No dual.** " + ("The SVD gives the optimum." if degree == 1 else "The only bound is 0."),
        f"$p$ holds the points, and $q$ is {polynomial}.",
    ]
