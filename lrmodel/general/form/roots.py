"""Compiled projections onto the cones that need a root for each triple. Only those cones import this, and numba."""

import math

import numpy as np

from lrmodel.linalg.arrays import EPS, Array
from lrmodel.linalg.kernels import kernel

_BISECTIONS = 64
_LARGEST_EXPONENT = 100.0


@kernel
def _exponential_root(r: float, s: float, t: float) -> float:
    """The a for which the projection is a multiple of (a, 1, eᵃ), if it is on the curved part (Friberg, 2023).

    Newton's method, with bisection wherever that leaves the bracket or fails to halve its steps.
    """
    low, high = -_LARGEST_EXPONENT, _LARGEST_EXPONENT
    if r:
        low, high = (max(low, 1 - s / r), high) if r > 0 else (low, min(high, 1 - s / r))
    if s:
        low, high = (low, min(high, r / s)) if s > 0 else (max(low, r / s), high)
    a, last, earlier = min(max(min(0.0, high), low), _LARGEST_EXPONENT), math.inf, math.inf
    if not low < high:
        return a
    for _ in range(2 * _BISECTIONS):
        rise = math.exp(a)
        primal, polar = (a - 1) * r + s, r - a * s
        excess = primal * rise - polar / rise - (a * (a - 1) + 1) * t
        slope = (primal + r) * rise + (polar + s) / rise - (2 * a - 1) * t
        low, high = (low, a) if excess > 0 else (a, high)
        # The step for excess·e^(−|a|), which is nearly linear far from 0.
        step, rounding = excess / (slope - np.sign(a) * excess), 2 * EPS * max(abs(a), 1)
        if abs(step) <= rounding or high - low <= rounding:
            break
        if not (low < a - step < high and abs(step) < 0.5 * earlier):
            step = a - 0.5 * (low + high)
        a, last, earlier = a - step, abs(step), last
    return a


@kernel
def exponential_projection(points: Array) -> Array:
    """For each row, the nearest of three points of the cone: on its flat face, straight above, and on its curve."""
    out = np.empty_like(points)
    for k in range(len(points)):
        r, s, t = points[k, 0], points[k, 1], points[k, 2]
        a = _exponential_root(r, s, t)
        rise = math.exp(a)
        size = max((a * r + s + rise * t) / (a * a + 1 + rise * rise), 0.0)
        above = max(t, s * math.exp(r / s)) if s > 0 else math.inf
        choices = (r, s, above), (size * a, size, size * rise), (min(r, 0.0), 0.0, max(t, 0.0))
        best, least = choices[0], np.inf
        for x, y, z in choices:
            distance = (x - r) * (x - r) + (y - s) * (y - s) + (z - t) * (z - t)
            if distance < least:
                best, least = (x, y, z), distance
        out[k, 0], out[k, 1], out[k, 2] = best
    return out


@kernel
def power_projection(points: Array, alphas: Array) -> Array:
    """The projection's |t| is the root of one equation (Hien, 2015)."""
    out = np.empty_like(points)
    for k, alpha in enumerate(alphas):
        r, s, t = points[k]
        low, high = 0.0, abs(t)
        for _ in range(_BISECTIONS):
            height = 0.5 * (low + high)
            lift = 4 * height * (abs(t) - height)
            a, b = 0.5 * (r + math.sqrt(r * r + alpha * lift)), 0.5 * (s + math.sqrt(s * s + (1 - alpha) * lift))
            low, high = (low, height) if height > max(a, 0) ** alpha * max(b, 0) ** (1 - alpha) else (height, high)
        out[k] = a, b, math.copysign(height, t)
    return out
