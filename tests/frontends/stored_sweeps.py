"""The sweep that made format_1_names.sweep and format_2.sweep. Neither it nor those files may ever change.

Release 0.1.0 wrote the first, and both were written on Python 3.11.
"""

import enum
import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

import lrmodel as lr
from lrmodel import Status, completion


class Mode(enum.Enum):
    FAST = 1


class Shape(NamedTuple):
    rows: int
    cols: int = 2


@dataclass(frozen=True)
class Setup:
    mode: Mode = Mode.FAST
    sizes: list = field(default_factory=list)

    def __len__(self):
        return len(self.sizes)


class Count(lr.Surrogate):
    def value(self, s):
        return np.count_nonzero(s)

    def prox(self, h, rho):
        return h * (rho * h * h > 2)


def trial(choice, seed, *, setup, folder, surrogates, data):
    """Its column `run` tells a stored row from a new one."""
    squares = [k**2 for k in Shape(len(setup)) if k >= 0]
    text = f"{folder.name!r:>{len(surrogates)}} {squares} {Status.OPTIMAL} {callable(completion)} é"
    return {"text": text, "twice": 2 * seed, "sum": data.sum(), "run": os.getenv("SWEEP_RUN")}


FUNCTION = partial(
    trial,
    setup=Setup(sizes=[1, 2]),
    folder=PurePosixPath("data/ratings"),
    surrogates=(lr.LogDet(2.0), lr.SVT(), Count(), lr.Model.solve),
    data=np.arange(3.0),
)
GRID = {"choice": [1, lr.LogDet(1.0), lr.approximation, partial(lr.structured, rank=2), lambda x: -x, lambda x: 0]}
