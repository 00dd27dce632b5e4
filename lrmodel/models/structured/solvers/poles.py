"""Estimate the poles of series, and exchange the least useful ones for better."""

from collections.abc import Sequence

import numpy as np
import scipy.fft
import scipy.linalg

from lrmodel.linalg.arrays import Array, adjoint, gaussian, squares
from lrmodel.linalg.modes import powers

_DENSE = 1 << 23  # rows² × columns up to which a Hankel matrix is formed
_FAR = 1e100  # stands for a pole at infinity
_RATES = (0, 3, -3, 12, 50, -50)  # e-foldings over a series' length at which new modes are looked for


def esprit(series: Sequence[Array], count: int, rows: int, rng: np.random.Generator) -> Array:
    """The poles of the shift within the leading column space of the Hankel matrices with this many rows."""
    series = [y for y in series if len(y) >= rows]
    if rows**2 * sum(len(y) - rows + 1 for y in series) <= _DENSE or rows <= 2 * count + 8:
        H = np.vstack([np.lib.stride_tricks.sliding_window_view(y, rows) for y in series])
        U = np.linalg.svd(np.linalg.qr(H, mode="r"))[2][:count].T
    else:
        U = _leading(series, count, rows, rng)
    if not count:
        return np.zeros(0, complex)
    # As a pencil in total least squares, the shift has no preferred direction, and a pole may be infinite.
    pencil = np.linalg.svd(np.hstack([U[1:], U[:-1]]), full_matrices=False)[2][:count]
    top, bottom = scipy.linalg.eigvals(pencil[:, :count], pencil[:, count:], homogeneous_eigvals=True)
    poles = np.where(abs(bottom) * _FAR > abs(top), top / np.where(bottom == 0, 1, bottom), _FAR)
    if np.iscomplexobj(U):
        return poles
    return np.concatenate([poles[poles.imag == 0], poles[poles.imag > 0], poles[poles.imag > 0].conj()])


def _leading(series: Sequence[Array], count: int, rows: int, rng: np.random.Generator) -> Array:
    """That column space by subspace iteration, with products by the FFT."""
    real = not np.iscomplexobj(series[0])
    forward, back = (scipy.fft.rfft, scipy.fft.irfft) if real else (scipy.fft.fft, scipy.fft.ifft)
    sizes = [scipy.fft.next_fast_len(len(y), real) for y in series]
    spectra = [forward(y, size) for y, size in zip(series, sizes, strict=True)]

    def gram(X: Array) -> Array:
        total = np.zeros_like(X)
        for y, size, spectrum in zip(series, sizes, spectra, strict=True):
            across = back(spectrum * forward(X, size).conj(), size)[:, : len(y) - rows + 1]
            total += back(spectrum * forward(across, size).conj(), size)[:, :rows]
        return total

    image = gaussian(rng, (count + 8, rows), series[0].dtype)
    for _ in range(4):
        Q = scipy.linalg.qr(image.T, mode="economic")[0]
        image = gram(Q.T)
    return Q @ np.linalg.eigh(adjoint(Q) @ image.T)[1][:, : -count - 1 : -1]


def losses(poles: Array, series: Sequence[Array], weights: Sequence[Array]) -> Array:
    """By how much the cost rises without each pole, if the others stay where they are."""
    total = np.zeros(len(poles))
    for y, w in zip(series, weights, strict=True):
        V = powers(poles, len(y))
        V *= np.sqrt(w)
        gram = scipy.linalg.blas.zgemm(1, V.T, V.T, trans_a=2) if len(V) else np.zeros((0, 0))
        sizes = np.sqrt(np.maximum(gram.diagonal().real, 1e-200))
        inverse = np.linalg.inv(gram / np.outer(sizes, sizes) + 1e-12 * np.eye(len(poles)))
        total += squares(inverse @ ((V @ (np.sqrt(w) * y.conj())).conj() / sizes)) / abs(inverse.diagonal())
    return total


def peaks(residuals: Sequence[Array], weights: Sequence[Array], count: int) -> tuple[Array, Array]:
    """Poles whose modes would each explain most of the residuals, and how much, in descending order."""
    length, real = max(map(len, residuals)), not np.iscomplexobj(residuals[0])
    size = scipy.fft.next_fast_len(2 * length, real)
    transform = scipy.fft.rfft if real else scipy.fft.fft
    best, radius = np.zeros(size // 2 + 1 if real else size), np.ones(size // 2 + 1 if real else size)
    for rate in _RATES:
        gains = np.zeros(len(best))
        for e, w in zip(residuals, weights, strict=True):
            envelope = np.exp(-abs(rate) / length * np.arange(len(e)))[:: -1 if rate < 0 else 1]
            gains += squares(transform(w * e * envelope, size)) / max(w @ envelope**2, 1e-200)
        radius[gains > best] = np.exp(-rate / length)
        best = np.maximum(best, gains)
    around = np.pad(best, 1, "reflect" if real else "wrap")
    tops = np.flatnonzero((best >= around[:-2]) & (best >= around[2:]))
    tops = tops[np.argsort(-best[tops])[:count]]
    poles = radius[tops] * np.exp(2j * np.pi * tops / size)
    return np.where(real & (2 * tops % size == 0), poles.real, poles), best[tops]


def without(poles: Array, order: Array, count: int, real: bool) -> Array:
    """The poles less at least `count` of them, taken in this order. Those of a real series leave in pairs."""
    keep = np.ones(len(poles), bool)
    for k in order:
        if keep[k] and (~keep).sum() < count:
            keep[k] = False
            if real and poles[k].imag:
                keep[np.argmax(keep & (poles == poles[k].conj()))] = False
    return poles[keep]
