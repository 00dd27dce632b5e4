"""Completion problems built backwards from their optimality conditions, so that the answer is known."""

import math
from dataclasses import dataclass, field

import numpy as np
import scipy.optimize

from lrmodel.data.checks import real_number, whole_number
from lrmodel.data.observations import observe
from lrmodel.linalg.arrays import Array, adjoint, frozen, gaussian, inner, power_of_two
from lrmodel.linalg.embedding import Embedding
from lrmodel.linalg.limits import require_dense
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.completion.model import CompletionModel, convex_completion
from lrmodel.models.completion.uniqueness.injectivity import injectivity
from lrmodel.models.completion.uniqueness.tangent import Tangent

# The factors are integers of these lengths, so that the solution's rank is exact although its entries are floats.
_LEFT_BITS, _RIGHT_BITS = 26, 8
_MOST_CONDITION = 1e6  # the ratio of the solution's largest singular value to its least
_MOST_SCALE = 1e100  # its square must be a float too
_MOST_RATIO = 1e10  # between M and λY. The data hold their sum, which then keeps six digits of the smaller
_DEFAULT_ETA = 0.95  # the most that is accepted if none is asked for
_CELLS_TO_TRY = 50_000  # small instances are drawn again until one passes
_MOST_DRAWS = 40  # however small they are


@dataclass(frozen=True, eq=False)
class Planted:
    """A problem with its only solution and a strict dual certificate.

    Attributes
    ----------
    data
        The observations, with NaN in the gaps.
    solution, dual
        Arrays of the same shape. The dual point is 0 in the gaps.
    value
        The optimum.
    eta
        The dual point's spectral norm outside the solution's singular spaces, relative to its limit.
    """

    data: Array = field(repr=False)
    model: CompletionModel
    solution: Array = field(repr=False)
    dual: Array = field(repr=False)
    value: float
    eta: float
    penalty: float | None


def planted(
    shape: tuple[int, int],
    rank: int,
    fraction: float,
    penalty: float | None = None,
    seed: int = 0,
    *,
    condition: float = 1,
    eta: float | None = None,
    scale: float = 1,
    complex: bool = False,
) -> Planted:
    """A random instance of (E), or with `penalty` of (P), whose unique solution is known.

    It finds Y on Ω with P_T Y = UVᴴ and η < 1, and confirms that the entries determine the tangent space T.
    Then M = UΣVᴴ is the only solution of (E) for the data P_Ω M, and of (P) for P_Ω M + λY.

    Parameters
    ----------
    fraction
        The share of entries that are observed.
    condition
        σ₁/σ_r, to about 1%. The singular values fall geometrically.
    eta
        The dual point's η, below 1. The closer to 1, the harder (P) is. By default, that of the least dual point.
    scale
        The size of the solution's entries, to a factor of 2.

    Raises
    ------
    ValueError
        If so few entries are observed that no such Y is found.
    """
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be (rows, columns), not {shape!r}")
    m, n = whole_number("shape[0]", shape[0], 1), whole_number("shape[1]", shape[1], 1)
    require_dense((m, n), "a planted instance", "ask for a smaller one", copies=8)
    if (rank := whole_number("rank", rank, 1)) > min(m, n):
        raise ValueError(f"rank must be at most {min(m, n)}, not {rank}")
    if real_number("fraction", fraction) > 1:
        raise ValueError(f"fraction must be at most 1, not {fraction}")
    if not 1 <= real_number("condition", condition) <= _MOST_CONDITION:
        raise ValueError(f"condition must lie between 1 and {_MOST_CONDITION:g}, not {condition}")
    limit = 1.0 if penalty is None else real_number("penalty", penalty)
    goal = _DEFAULT_ETA if eta is None else real_number("eta", eta, below=1)
    unit = real_number("scale", scale)
    rng = np.random.default_rng(whole_number("seed", seed))
    if not 1 / _MOST_SCALE <= unit <= _MOST_SCALE:
        raise ValueError(f"scale must lie between {1 / _MOST_SCALE:g} and {_MOST_SCALE:g}, not {scale}")
    if penalty is not None and not 1 / _MOST_RATIO <= limit / unit <= _MOST_RATIO:
        raise ValueError(
            f"penalty must be within a factor of {_MOST_RATIO:g} of scale, or rounding the data would lose the "
            "planted solution or its dual point"
        )
    if rank == 1 and condition != 1:
        raise ValueError(f"a matrix of rank 1 has the condition 1, not {condition}")

    for draw in range(min(2 + _CELLS_TO_TRY // (m * n), _MOST_DRAWS)):
        M, X = _matrix((max(m, n), min(m, n)), rank, condition, complex, rng, flat=draw % 2 == 1)
        where = np.sort(rng.choice(m * n, max(round(fraction * m * n), 1), replace=False)).astype(np.int32)
        pattern = Pattern(M.shape, *np.divmod(where, np.int32(M.shape[1])))
        if found := _certificate(pattern, X, goal, eta is not None, rng):
            break
    else:
        raise ValueError(
            f"no {m} × {n} matrix of rank {rank} was found that a fraction {fraction:g} of its entries certifies with "
            f"η {'≤' if eta is None else '='} {goal:g}; observe more, or ask for a lower rank or a larger eta"
        )
    y, data = limit * found[0], np.full(M.shape, np.nan, M.dtype)
    unit = power_of_two(unit * math.sqrt(2 * m * n / inner(M, M)))
    M = M * unit
    Y = pattern.dense(y)
    value = limit * unit * float(X.s.sum())
    data[pattern.rows, pattern.cols] = M[pattern.rows, pattern.cols] + (0 if penalty is None else y)
    data, M, Y = (frozen(A if m >= n else adjoint(A)) for A in (data, M, Y))
    value += 0 if penalty is None else 0.5 * inner(y, y)
    return Planted(data, convex_completion(observe(data), penalty), M, Y, value, found[1], penalty)


def _matrix(
    shape: tuple[int, int], rank: int, condition: float, is_complex: bool, rng: np.random.Generator, flat: bool
) -> tuple[Array, LowRank]:
    """A product of integer factors, and its SVD. With `flat`, no row stands out, which needs fewer entries."""
    factors = []
    for size, s, bits in ((shape[0], np.geomspace(1, 1 / condition, rank), _LEFT_BITS), (shape[1], 1, _RIGHT_BITS)):
        G = gaussian(rng, (size, rank), complex if is_complex else float)
        F = np.linalg.qr(G / np.linalg.norm(G, axis=1, keepdims=True) if flat else G)[0] * s
        factors.append(np.round(F * 2**bits / abs(F).max()))
    (P, S), (Q, T) = map(np.linalg.qr, factors)
    U, s, Vh = np.linalg.svd(S @ adjoint(T))
    return factors[0] @ adjoint(factors[1]), LowRank(P @ U, s, Q @ adjoint(Vh))


def _certificate(
    pattern: Pattern, X: LowRank, goal: float, exactly: bool, rng: np.random.Generator
) -> tuple[Array, float] | None:
    """A dual point and its η, which is at most or exactly `goal`; None unless X is the only solution."""
    embedding = Embedding.of(pattern, X.U.dtype)
    real = embedding.point(X)
    tangent = Tangent(embedding.pattern, real.U, real.V)
    if not injectivity(tangent):
        return None
    y, eta = tangent.strictest_dual(goal)
    if eta > goal:
        return None
    if exactly:
        noise = embedding.entries(gaussian(rng, (len(pattern), 1), X.U.dtype).ravel())
        free = tangent.free_part(noise)
        if np.linalg.norm(free) < 1e-6 * np.linalg.norm(noise):  # the dual point is determined
            return None
        free *= 2 * math.sqrt(len(real.V)) / np.linalg.norm(free)  # its spectral norm is now 2 or more
        y = tangent.dual_near(y + free * scipy.optimize.brentq(lambda t: tangent.eta(y + t * free) - goal, 0, 1))
    return embedding.entries_back(y), tangent.eta(y)
