"""The problem and its dual or bound, as a notebook shows them."""

from lrmodel.core.latex import OMEGA, program, setting


def formulas(penalty: float | None) -> list[str]:
    """The primal, the dual or the bound, and what their symbols stand for."""
    loss = r"-\sum_{\Omega} \log P(B_{ij} \mid X, b) + \tfrac12 \|b\|^2"
    inner = rf"\min_{{X, b}} \Big[ {loss} + \langle Y, X \rangle \Big]"
    return [
        program("Primal", "minimise", "X, b", rf"{loss} + \lambda \|X\|_*"),
        program("Dual", "maximise", "Y", inner, [r"\|Y\|_2 \le \lambda"]),
        f"{OMEGA} $X$ holds the levels' scores, and $b$ their intercepts. " + setting(r"\lambda", penalty),
    ]
