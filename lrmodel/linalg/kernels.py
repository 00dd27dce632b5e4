"""Compiled loops over the observed entries, in rows `first` to `last` of a CSR pattern.

Factors are real, contiguous and a multiple of `LANES` wide. Indices are unsigned, which spares numba's
test for a negative one.
"""

import pickle
from contextlib import suppress
from functools import partial
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache

from lrmodel.linalg.arrays import LANES, Array

if numba.config.DISABLE_JIT:
    from lrmodel.linalg.lanes import fma, load, splat, store, total, zeros
else:
    from lrmodel.linalg.simd import fma, load, splat, store, total, zeros

_DAMAGE = EOFError, OSError, pickle.UnpicklingError


class _ForgivingCache(FunctionCache):
    """numba's cache on disk, which compiles afresh where a full disk or a crash has damaged its files."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except _DAMAGE:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(*_DAMAGE):
            super().save_overload(signature, result)


def compiled(function: Any, **options: Any) -> Any:
    """`numba.njit`, cached on disk unless neither the package nor the home folder can be written."""
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # compiled code does not warn either
    dispatcher = numba.njit(function, **options)
    with suppress(RuntimeError):
        dispatcher._cache = _ForgivingCache(function)
    return dispatcher


kernel = partial(compiled, nogil=True, fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")


@kernel
def sample(first: int, last: int, starts: Array, cols: Array, L: Array, R: Array, out: Array) -> None:
    """out = the pattern's entries of L Rᵀ."""
    k, zero = L.shape[1], zeros(L, LANES)
    for i in range(first, last):
        for e in range(starts[i], starts[i + 1]):
            entry = zero
            for b in range(0, k, LANES):
                entry = fma(load(zero, L, i * k + b), load(zero, R, cols[e] * k + b), entry)
            out[e] = total(entry)


@kernel
def sample_line(
    first: int, last: int, starts: Array, cols: Array, L: Array, R: Array, dL: Array, dR: Array,
    y: Array, w: Array, wp: Array, wq: Array,
) -> tuple[float, float, float, float, float]:  # fmt: skip
    """Sample (L + t·dL)(R + t·dR)ᵀ = L Rᵀ + t·p + t²·q.

    Stores w·p and w·q, and returns ⟨y,p⟩, ⟨y,q⟩, ⟨p,wp⟩, ⟨p,wq⟩ and ⟨q,wq⟩.
    """
    k, zero = L.shape[1], zeros(L, LANES)
    for i in range(first, last):
        for e in range(starts[i], starts[i + 1]):
            linear = quadratic = zero
            for b in range(0, k, LANES):
                dl, dr = load(zero, dL, i * k + b), load(zero, dR, cols[e] * k + b)
                linear = fma(dl, load(zero, R, cols[e] * k + b), fma(load(zero, L, i * k + b), dr, linear))
                quadratic = fma(dl, dr, quadratic)
            wp[e], wq[e] = total(linear), total(quadratic)
    yp = yq = pp = pq = qq = 0.0
    for e in range(starts[first], starts[last]):
        p, q = wp[e], wq[e]
        wp[e], wq[e] = w[e] * p, w[e] * q
        yp += y[e] * p
        yq += y[e] * q
        pp += p * wp[e]
        pq += p * wq[e]
        qq += q * wq[e]
    return yp, yq, pp, pq, qq


@partial(kernel, inline="always")
def _panel(
    zero: Any, b: int, first: int, last: int, starts: Array, cols: Array, y: Array, L: Array, R: Array,
    YR: Array, YtL: Array, fused: bool,
) -> None:  # fmt: skip
    """`multiply`, in as many columns from b on as `zero` has lanes."""
    k = YR.shape[1]
    for i in range(first, last):
        row = zero
        if fused:
            left = load(zero, L, i * k + b)
            for e in range(starts[i], starts[i + 1]):
                at, entry = cols[e] * k + b, splat(zero, y[e])
                row = fma(entry, load(zero, R, at), row)
                store(YtL, at, fma(entry, left, load(zero, YtL, at)))
            store(YR, i * k + b, row)
            continue
        if len(YR):
            for e in range(starts[i], starts[i + 1]):
                row = fma(splat(zero, y[e]), load(zero, R, cols[e] * k + b), row)
            store(YR, i * k + b, row)
        if len(YtL):
            left = load(zero, L, i * k + b)
            for e in range(starts[i], starts[i + 1]):
                at = cols[e] * k + b
                store(YtL, at, fma(splat(zero, y[e]), left, load(zero, YtL, at)))


@kernel
def multiply(
    first: int, last: int, starts: Array, cols: Array, y: Array, L: Array, R: Array, YR: Array, YtL: Array, fused: bool
) -> None:
    """YR = Y R, and then YtL = Yᵀ L. An empty output is skipped. L may be YR itself, which gives YᵀY R.

    Otherwise `fused` forms both in one sweep, which takes a quarter less time. Wide panels use whole cache lines,
    and have enough independent sums to hide the latency of an addition.
    """
    k = YR.shape[1]
    YtL[:] = 0
    for b in range(0, k - 31, 32):
        _panel(zeros(y, 32), b, first, last, starts, cols, y, L, R, YR, YtL, fused)
    if k & 16:
        _panel(zeros(y, 16), k - k % 32, first, last, starts, cols, y, L, R, YR, YtL, fused)
    if k & 8:
        _panel(zeros(y, 8), k - 8, first, last, starts, cols, y, L, R, YR, YtL, fused)


@kernel
def add_outer_products(rows: Array, starts: Array, cols: Array, y: Array, G: Array) -> None:
    """Add yᴴy, for each row y of Y that `rows` lists, to the upper triangle of G."""
    for i in rows:
        for e in range(starts[i], starts[i + 1]):
            line, factor = G[cols[e]], np.conj(y[e])
            for f in range(e, starts[i + 1]):
                line[cols[f]] += factor * y[f]


@kernel
def dot(a: Array, b: Array, length: int) -> Any:
    """aᴴb, over the first `length` items."""
    product = a.dtype.type(0)
    for e in range(length):
        product += np.conj(a[e]) * b[e]
    return product


@kernel
def add(factor: Any, a: Array, into: Array, length: int) -> None:
    """into += factor·a, over the first `length` items."""
    for e in range(length):
        into[e] += factor * a[e]
