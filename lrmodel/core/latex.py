"""The parts of which models build their formulas, as paragraphs of Markdown with LaTeX."""

import math
from collections.abc import Sequence

NO_BOUND = "**No dual.** The objective is not convex, and no bound on its optimum is known."
OMEGA = r"$B$ holds the data, on the positions $\Omega$."
FIXED = "An infinite weight fixes its entry."
LARGEST_MU = r"Here $f$ is the objective, and $\mu$ is as large as keeps the inner problem convex."


def program(heading: str, sense: str, over: str, objective: str, constraints: Sequence[str] = ()) -> str:
    """One optimisation problem under a heading."""
    lines = [rf"\underset{{{over}}}{{\text{{{sense}}}}} \quad & {objective}"]
    lines += [(r"\text{subject to} \quad " if k == 0 else "") + f"& {line}" for k, line in enumerate(constraints)]
    return f"**{heading}**\n\n$$\n\\begin{{aligned}}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}\n$$"


def number(x: float) -> str:
    """A real number in LaTeX."""
    digits, _, exponent = f"{x:.6g}".replace("inf", r"\infty").partition("e")
    return rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else digits


def misfit(weighted: bool) -> str:
    """The sum of squared errors on the observed entries."""
    return rf"\sum_{{\Omega}} {'w_{ij} ' * weighted}|X_{{ij}} - B_{{ij}}|^2"


def setting(symbol: str, x: float | None) -> str:
    """A parameter's value, or that it is still to be chosen."""
    return f"${symbol}$ is chosen on held-out entries." if x is None or math.isnan(x) else f"${symbol} = {number(x)}$."


def centred(center: str | None) -> list[str]:
    """A sentence on the centring, if there is any."""
    mean = "column means" if center == "columns" else "mean"
    return [] if center is None else [f"$B$ and $X$ are taken without the data's {mean}."]


def envelope(point: str, matrix: str, rank: int) -> str:
    """The dual of the perspective relaxation."""
    inner = rf"f({point}) - \tfrac{{\mu}}{{2}} \|{matrix}\|_F^2 + \langle \Lambda, {matrix} \rangle"
    charge = rf"\frac{{1}}{{2\mu}} \sum_{{k \le {rank}}} \sigma_k(\Lambda)^2"
    objective = rf"\min_{{{point}}} \Big[ {inner} \Big] - {charge}"
    return program("Dual, a bound that may leave a gap", "maximise", r"\Lambda", objective)


def verbatim(text: str) -> str:
    """Markdown for text in which nothing counts as markup. Only raw HTML can keep a typesetter from its dollars."""
    escaped = "".join(c if c.isalnum() or c in " ,.:" else f"&#{ord(c)};" for c in " ".join(text.split()))
    return f'<div class="tex2jax_ignore mathjax_ignore">{escaped}</div>'
