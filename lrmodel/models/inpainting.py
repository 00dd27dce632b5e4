"""Fill the missing pixels of an image by log-determinant completion."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.ndimage

from lrmodel.data import containers
from lrmodel.language.surrogates import LogDet
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.threads import serial_blas
from lrmodel.models.completing import completion

_TILE = 512  # the longest side that is completed at once, so that the time grows only with the pixels
_TOLERANCE = 1e-3  # the solver's error is then far below the model's own


@dataclass(frozen=True, eq=False)
class Inpainted:
    """An image without gaps. Nothing is proved about it.

    Attributes
    ----------
    image
        In the shape and dtype of the input.
    copied
        Where the model has no estimate, as in a row with no known pixel, and the nearest pixel was copied.
    scales
        The scale chosen for each tile and channel with gaps, in the pixels' unit.
    """

    image: Array
    copied: Array
    scales: list[float]


def inpaint(image: Any, missing: Any, *, seed: int = 0, show: Callable[[str], None] | None = None) -> Inpainted:
    """Complete each channel of an image as a matrix, in tiles of up to 512 × 512. Known pixels stay as they are.

    Parameters
    ----------
    image
        Height × width, or height × width × channels, in any unit.
    missing
        Booleans, height × width. What `image` holds there is ignored.
    show
        Is told which tile is being filled.
    """
    dtype = np.asarray(image).dtype
    values = containers.numbers(image, "image")
    missing = np.asarray(missing)
    if values.ndim not in (2, 3) or values.dtype.kind == "c":
        raise ValueError(f"image must be real, and height × width or height × width × channels, not {values.shape}")
    if missing.dtype != bool or missing.shape != values.shape[:2]:
        raise ValueError(f"missing must be booleans of shape {values.shape[:2]}, not {missing.dtype} {missing.shape}")
    if missing.all():
        raise ValueError("every pixel is missing")
    filled = np.atleast_3d(values).copy()
    known = filled[~missing]
    if not np.isfinite(known).all():
        raise ValueError("image must be finite wherever it is not missing")
    filled[missing], copied, scales = np.nan, missing.copy(), []
    tiles = [tile for tile in itertools.product(*map(_cuts, missing.shape)) if 0 < missing[tile].mean() < 1]
    for k, (tile, channel) in enumerate(itertools.product(tiles, np.moveaxis(filled, 2, 0))):
        if show:
            show(f"filling part {k + 1} of {len(tiles) * filled.shape[2]}")
        with serial_blas():  # a tile is too small for threads, between the fits as within them
            model = completion(channel[tile], surrogate=LogDet(), center="mean")
            result = model.solve(tol=_TOLERANCE, seed=seed, progress=False)
            channel[tile], details = result.solution, result.details
        if result.outcome.ending.name == "INTERRUPTED":
            raise KeyboardInterrupt
        copied[tile] &= (details.row_part[:, None] != details.column_part) | (details.column_part < 0)
        scales.append(details.scale)
    if copied.any():
        filled = filled[
            tuple(scipy.ndimage.distance_transform_edt(copied, return_distances=False, return_indices=True))
        ]
    filled = filled.clip(known.min(axis=0), known.max(axis=0)).reshape(values.shape)
    return Inpainted((filled.round() if dtype.kind in "biu" else filled).astype(dtype), copied, scales)


def psnr(image: Any, reference: Any, peak: float) -> float:
    """The peak signal-to-noise ratio over all pixels and channels, in decibels; infinite for equal images."""
    error = np.mean(((np.asarray(image, float) - reference) / peak) ** 2)
    return -10 * math.log10(error) if error else math.inf


def _cuts(length: int) -> list[slice]:
    count = -(-length // _TILE)
    return [slice(k * length // count, (k + 1) * length // count) for k in range(count)]
