"""Results and models as a notebook shows them. Nothing here solves, or builds a cvxpy problem."""

import math
from typing import TYPE_CHECKING

from lrmodel.core.cards import card, number, row
from lrmodel.general.model import Model
from lrmodel.models.formulas import formulas

if TYPE_CHECKING:
    from lrmodel.core.result import Result


def result_html(result: "Result") -> str:
    """The status in words, the numbers, and what is not established."""
    bound = number(result.bound)
    if math.isfinite(result.bound):
        bound += f" (evidence: {result.evidence})"
    rows = [
        ("model", result.answer.title()),
        ("value", number(result.value)),
        ("bound", bound),
        ("gap", f"{result.gap:.1e}" if math.isfinite(result.value - result.bound) else "none"),
        *([("rank", str(result.rank))] if math.isfinite(result.value) and result.rank is not None else []),
        ("method", f"{result.method}: {result.iterations:,} iterations, {result.seconds:.3g} s"),
    ]
    return card(result.status, result.verdict(), [row([text], name) for name, text in rows], result.answer.notes())


def model_markdown(model: Model) -> str:
    """The primal problem, and the dual or the bound that stands in for one, as Markdown with LaTeX."""
    if type(model) is not Model:
        title = repr(model).removeprefix("<Model: ").removesuffix(">")
        return "\n\n".join([_verbatim(title), *formulas(model)])
    from lrmodel.general.typeset import typeset

    paragraphs, names = typeset(model.problem)
    return "\n\n".join([*paragraphs, *map(_verbatim, names)])


def _verbatim(text: str) -> str:
    """Markdown for text in which nothing counts as markup. Only raw HTML can keep a typesetter from its dollars."""
    escaped = "".join(c if c.isalnum() or c in " ,.:" else f"&#{ord(c)};" for c in " ".join(text.split()))
    return f'<div class="tex2jax_ignore mathjax_ignore">{escaped}</div>'
