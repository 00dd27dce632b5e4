"""Sums of products in twice the working precision, for terms that cancel or roundings that add up."""

import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.kernels import compiled

_SPLITTER = 2.0**27 + 1


@compiled
def _halves(a: float) -> tuple[float, float]:
    """a as the sum of two numbers whose products with their like are exact (Dekker)."""
    scaled = _SPLITTER * a
    high = scaled - (scaled - a)
    return high, a - high


@compiled
def _add_product(total: float, lost: float, a: float, b: float) -> tuple[float, float]:
    """total + a·b, rounded, and `lost` plus all that the rounding loses."""
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    product = a * b
    lost += a_low * b_low - (((product - a_high * b_high) - a_low * b_high) - a_high * b_low)
    rounded = total + product
    taken = rounded - total
    return rounded, lost + ((total - (rounded - taken)) + (product - taken))


@compiled
def impulse_response(diagonal: Array, above: Array, length: int) -> Array:
    """The states of x ← Jx from x = e₁, for a tridiagonal J with ones below its diagonal and real numbers above."""
    size = len(diagonal)
    out = np.empty((size, length), np.complex128)
    x, lost = np.zeros(size + 1, np.complex128), np.zeros(size + 1, np.complex128)
    x[0] = 1
    for t in range(length):
        feed = feed_lost = 0j
        for j in range(size):
            own, own_lost, pole = x[j], lost[j], diagonal[j]
            out[j, t] = own + own_lost
            carried = pole * own_lost + above[j] * lost[j + 1] + feed_lost
            real, real_lost = _add_product(feed.real, carried.real, pole.real, own.real)
            real, real_lost = _add_product(real, real_lost, -pole.imag, own.imag)
            real, real_lost = _add_product(real, real_lost, above[j], x[j + 1].real)
            imag, imag_lost = _add_product(feed.imag, carried.imag, pole.real, own.imag)
            imag, imag_lost = _add_product(imag, imag_lost, pole.imag, own.real)
            imag, imag_lost = _add_product(imag, imag_lost, above[j], x[j + 1].imag)
            x[j] = complex(real, imag)
            lost[j] = complex(real_lost, imag_lost)
            feed = own
            feed_lost = own_lost
    return out


def accurate_product(A: Array, B: Array) -> Array:
    """A B, right to its own last place even where its terms cancel."""
    if A.dtype.kind != "c" and B.dtype.kind != "c":
        return _real_product(np.ascontiguousarray(A), np.ascontiguousarray(B))
    left = np.block([[A.real, -A.imag], [A.imag, A.real]])
    real, imag = np.split(accurate_product(left, np.vstack([B.real, B.imag])), 2)
    return real + 1j * imag


@compiled
def _real_product(A: Array, B: Array) -> Array:
    total, lost = np.zeros((len(A), B.shape[1])), np.zeros((len(A), B.shape[1]))
    for i in range(len(A)):
        for k in range(len(B)):
            for j in range(B.shape[1]):
                total[i, j], lost[i, j] = _add_product(total[i, j], lost[i, j], A[i, k], B[k, j])
    return total + lost
