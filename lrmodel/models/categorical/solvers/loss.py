"""The loss and its gradient in one compiled pass. Certificates use the form's own, plainer evaluation."""

import math

import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.kernels import kernel
from lrmodel.models.categorical.form import Categorical

_FAINTEST = 1e-150  # below this sum of a cell's odds, some of them may have underflowed


class Loss:
    """−Σ log P(chosen) + ½‖b‖², as a `SmoothLoss`. After a call, `q` holds the slots' probabilities."""

    safe_step = 2.0  # the curvature in x is at most ½

    def __init__(self, form: Categorical) -> None:
        self._choices = choices = form.choices
        slots = choices.starts, form.chosen, choices.loadings.indices, choices.option
        self._slots = (*(indices.astype(np.uint32) for indices in slots), choices.loadings.data)
        self.q = np.empty(len(choices.option))

    def __call__(self, x: Array, c: Array) -> tuple[float, Array, Array]:
        """The loss, and its negative gradients in x and in the options' intercepts c."""
        y, pull = np.zeros(len(x)), np.zeros(len(c))
        value = _sweep(*self._slots, x, c, self.q, y, pull)
        own, shared = self._choices.least(c)
        return value + float(own @ own + shared @ shared) / 2, y, pull - own

    def curvatures(self) -> tuple[Array, Array]:
        """In x and in c."""
        choices, q = self._choices, self.q
        return choices.variances(q), 1 + np.bincount(choices.option, q * (1 - q), choices.by_option.shape[0])


@kernel
def _sweep(
    starts: Array, chosen: Array, entry: Array, option: Array, loading: Array,
    x: Array, c: Array, q: Array, y: Array, pull: Array,
) -> float:  # fmt: skip
    """An ordinal cell's scores rise in equal steps, so one exponential gives all its odds."""
    c = c - c.max()
    odds, value, one = np.exp(c), 0.0, np.uint64(1)
    for cell in range(len(chosen)):
        first, end, seen = np.uint64(starts[cell]), np.uint64(starts[cell + 1]), chosen[cell]
        total = top = 0.0
        if end > first + one and entry[first] == entry[first + one]:
            score = x[entry[first]]
            ratio, top = math.exp(score * (loading[first + one] - loading[first])), score * loading[first]
            power = 1.0
            for slot in range(first, end):
                q[slot] = odds[option[slot]] * power
                total += q[slot]
                power *= ratio
        if not _FAINTEST < total < 1 / _FAINTEST:
            total, top = 0.0, -math.inf
            for slot in range(first, end):
                q[slot] = loading[slot] * x[entry[slot]] + c[option[slot]]
                top = max(top, q[slot])
            for slot in range(first, end):
                q[slot] = math.exp(q[slot] - top)
                total += q[slot]
        value += math.log(total) + top - loading[seen] * x[entry[seen]] - c[option[seen]]
        share = 1 / total
        for slot in range(first, end):
            q[slot] *= share
            surprise = (slot == seen) - q[slot]
            y[entry[slot]] += loading[slot] * surprise
            pull[option[slot]] += surprise
    return value
