"""Confirm a local optimum by the lifted relaxation without solving it, and read points off its solution."""

import numpy as np
import scipy.linalg

from lrmodel.linalg.arrays import Array
from lrmodel.models.structured.form.lifting import LiftedDual, Lifting, skew_blocks

_MARGIN = 0.05  # the search aims this far inside the cone, so that it gets in after finitely many steps
_KERNEL = 1e-9  # singular values of S(p̂) below this, relative to the largest, belong to its kernel


def _lack(K: Array, basis: Array) -> Array:
    """What K lacks of being at least the margin on the span of `basis`."""
    values, vectors = np.linalg.eigh(basis.T @ K @ basis)
    short = values < _MARGIN
    root = basis @ (vectors[:, short] * np.sqrt(_MARGIN - values[short]))
    return root @ root.T


def confirm(lifting: Lifting, values: Array, steps: int) -> LiftedDual | None:
    """A dual point whose bound is the cost of this local optimum, if one is easy to find.

    The slack matrix must vanish on the optimum's own vectors a ⊗ z. That fixes one part of the skew blocks. The
    rest is sought by Douglas–Rachford splitting, between that affine set and the cone.
    """
    m, stack, (a, S) = lifting.m, lifting.stack, lifting.lift(values)
    level = a @ lifting.objective[::m, ::m] @ a
    a = a / np.linalg.norm(a)
    U, s, _ = np.linalg.svd(S)
    Z = U[:, min(np.count_nonzero(s > _KERNEL * s[0]), m - 1) :]
    X, base = np.kron(a[:, None], Z), lifting.objective - level * lifting.first

    def skew_for(image: Array) -> Array:
        """The least matrix with skew blocks that maps X to `image`, if there is one."""
        blocks = image.reshape(len(a), m, -1)
        blocks = blocks - Z @ (Z.T @ blocks) / 2
        return 4 * skew_blocks(blocks.reshape(X.shape) @ X.T, m)

    def obstacle(image: Array) -> Array:
        """Linear functions that vanish on such images. Leading axes are kept."""
        blocks = image.reshape(*image.shape[:-2], len(a), m, -1)
        inside = Z.T @ blocks
        parts = np.einsum("i,...ijk->...jk", a, blocks), inside + inside.swapaxes(-1, -2)
        return np.concatenate([part.reshape(*image.shape[:-2], -1) for part in parts], axis=-1)

    images = np.einsum("ij,kl->jkil", stack, np.eye(Z.shape[1])).reshape(-1, *X.shape)
    multipliers = np.linalg.lstsq(obstacle(images).T, obstacle(base @ X), rcond=1e-11)[0]
    K = centre = base + skew_for(np.tensordot(multipliers, images, 1) - base @ X)
    basis = scipy.linalg.null_space(np.hstack([stack / np.linalg.norm(stack, 2), X]).T, rcond=1e-10)
    for _ in range(steps):
        skew = skew_blocks(K - centre, m)
        slack = centre + skew - skew_for(skew @ X)
        if scipy.linalg.lapack.dpotrf(basis.T @ slack @ basis)[1] == 0:
            return LiftedDual(lifting, level, slack - base)
        K = K + 1.7 * (slack + _lack(2 * slack - K, basis) - K)
    return None


def suggested(lifting: Lifting, lifted: Array) -> list[Array]:
    """Parameters near which the leading eigenvectors of a lifted matrix point."""
    leading = np.linalg.eigh(lifted)[1][:, :-3:-1].T.reshape(-1, len(lifting.present), lifting.m)
    vectors = [leading[0], leading[0] + leading[-1], leading[0] - leading[-1], leading[-1]]
    return [lifting.lower(x @ x[0]) for x in vectors if np.linalg.norm(x[0]) > 1e-8]
