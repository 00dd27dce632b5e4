"""The problem and its dual or bound, as a notebook shows them."""

from typing import Any

import numpy as np

from lrmodel.core.latex import FIXED, LARGEST_MU, envelope, program


def formulas(form: Any, shape: tuple[int, int]) -> list[str]:
    """The primal, the dual or the bound, and what their symbols stand for."""
    rank = form.rank // form.copies
    objective = r"(\hat p - p)^H W (\hat p - p)" if form.coupling else r"\sum_i w_i |\hat p_i - p_i|^2"
    legend = rf"{LARGEST_MU} $p$ holds the data, and $S$ maps it affinely to a ${shape[0]} \times {shape[1]}$ matrix."
    return [
        program("Primal", "minimise", r"\hat p", objective, [rf"\operatorname{{rank}} S(\hat p) \le {rank}"]),
        envelope(r"\hat p", r"S(\hat p)", rank),
        legend + f" {FIXED}" * bool(np.isinf(form.weights).any()),
        "Where the model is small, the lifted semidefinite relaxation gives a further bound.",
    ]
