"""Upper bounds on the leading singular values of a matrix too large to factorise."""

from typing import cast

import numpy as np

from lrmodel.core.certificate import Evidence
from lrmodel.core.spectral_norm import SpectralNorm
from lrmodel.linalg.arrays import Array, adjoint
from lrmodel.linalg.implicit import Implicit
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import Operator, outside


def ceilings(A: Implicit, vectors: Array, count: int, tol: float, rng: np.random.Generator) -> tuple[Array, Evidence]:
    """Upper bounds on the first `count` + 1 singular values of A, which has no more columns than rows.

    Split AᴴA by V, the first `count` of `vectors`, into [[H, Cᴴ], [C, D]], and test that D ⪯ t. Then for any
    δ > 0, AᴴA ⪯ diag(H + CᴴC/δ, t + δ); and by interlacing σ²_{count+1} ≤ t. Poor vectors loosen the bounds
    and never falsify them.
    """
    V = np.linalg.qr(vectors[:, :count])[0]
    image = A.times(V)
    H, C = adjoint(image) @ image, outside(V, A.adjoint_times(image))
    least = np.linalg.svd(image, compute_uv=False).min(initial=np.inf)
    rest, evidence = _beyond(A, V, least, vectors[:, count:], tol, rng)
    delta = max(least**2 - rest**2, np.linalg.norm(C)) or 1e-300
    values = np.linalg.eigvalsh(H + adjoint(C) @ C / delta)[::-1]
    return np.append(np.sqrt(np.maximum(values, rest**2 + delta)), rest), evidence


def shortfall(
    A: Implicit, X: LowRank, rank: int, hint: Array, tol: float, rng: np.random.Generator
) -> tuple[float, Array, Evidence]:
    """At most how much nearer than its projection X = A V Vᴴ a matrix of this rank is to A, in squared distance.

    Also gives upper bounds on the first `rank` + 1 singular values. In the splitting of `ceilings`, H = S² is diagonal.
    For any diagonal G ⪰ H − t with positive entries, AᴴA − t ⪯ [[G, Cᴴ], [C, C G⁻¹Cᴴ]], which is semidefinite. So its
    trace bounds the sum of the leading eigenvalues. No large singular value is subtracted from another here.
    """
    s = np.pad(X.s, (0, rank - X.rank))
    rest, evidence = _beyond(A, X.V, s.min(initial=np.inf), hint, tol, rng)
    C = outside(X.V, outside(X.V, A.adjoint_times(X.U))) * X.s
    couplings = np.pad(np.linalg.norm(C, axis=0), (0, rank - X.rank))
    gaps = s**2 - rest**2
    G = np.maximum(gaps, couplings)
    excess = float(np.sum(G - gaps + couplings**2 / np.where(G > 0, G, 1)))
    return excess, np.append(np.sqrt(s**2 + excess), rest), evidence


def _beyond(
    A: Implicit, V: Array, least: float, hint: Array, tol: float, rng: np.random.Generator
) -> tuple[float, Evidence]:
    """An upper bound on ‖A (I − V Vᴴ)‖₂, where `least` is the smallest singular value of A V."""
    norm = SpectralNorm(cast(Operator, A.deflated(V)), hint, rng)
    # A test with room to spare is short, and room below the least value that is kept costs nothing.
    margin = float(np.clip(0.5 * (least - norm.estimate) / (norm.estimate or 1), 0.05 * tol, 0.1))
    return next(t for t in norm.trials(margin) if not np.isfinite(t) or norm.at_most(t)), norm.evidence
