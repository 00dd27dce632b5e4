"""Checks of scalar arguments, with messages that name them."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np


def real_number(name: str, value: Any, *, zero: bool = False, below: float = math.inf) -> float:
    """`value` as a finite float that is positive, or zero if that is allowed."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    if not 0 <= float(value) < below or (value == 0 and not zero):
        limit = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"{name} must be {'zero or positive' if zero else 'positive'} and {limit}, not {value}")
    return float(value)


def whole_number(name: str, value: Any, least: int = 0) -> int:
    """`value` as an int that is at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not (isinstance(value, Integral) or float(value).is_integer()) or value < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value}")
    return int(value)  # type: ignore[call-overload]


def one_of(name: str, value: Any, choices: Sequence[str | None]) -> None:
    """Require `value` to be one of `choices`."""
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
