"""Write floats as the exact numbers of a proof."""

import math
from collections.abc import Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from flint import fmpq, fmpq_mat

from lrmodel.checker.exact import ProofError, Vector, decimal
from lrmodel.checker.proof import FORMAT, Proof, in_objective
from lrmodel.linalg.arrays import Array, as_real, power_of_two

Json: TypeAlias = dict[str, Any]

_BITS = 50  # what is kept of a witness: nearly all that floats know, and still one machine word
_SHORT = 10**18  # a fraction with a longer denominator is of no use to a reader


def exactly(values: Array, unit: Fraction | int = 1) -> Json:
    """`unit` times these floats, without any rounding. A complex number becomes two."""
    fractions, exponents = np.frexp(as_real(np.ascontiguousarray(values).ravel()))
    digits = np.ldexp(fractions, 53).astype(np.int64)
    zeros = np.maximum(np.frexp(digits & -digits)[1] - 1, 0)
    exponents = exponents + zeros - 53
    least = int(exponents[digits != 0].min()) if digits.any() else 0
    integers = (digits >> zeros).astype(object) << np.maximum(exponents - least, 0).astype(object)
    return {"unit": str(unit * Fraction(2) ** least), "integers": integers.tolist()}


def rounded(values: Array, unit: Fraction | int = 1) -> Json:
    """`unit` times these real floats, to `_BITS` bits of the largest."""
    top = 2 * power_of_two(float(np.abs(values).max(initial=0)))
    integers = np.rint(np.ldexp(values / top, _BITS)).astype(np.int64)
    return {"unit": str(unit * Fraction(top) / 2**_BITS), "integers": integers.ravel().tolist()}


def fractions(values: Iterable[Any], unit: Fraction | int = 1) -> Json:
    """`unit` times these fractions, Python's or FLINT's."""
    pairs = [(int(x.numerator), int(x.denominator)) for x in values]
    denominator = math.lcm(*{q for _, q in pairs})
    return {"unit": str(Fraction(unit, denominator)), "integers": [p * (denominator // q) for p, q in pairs]}


def as_vector(vector: Json) -> Vector:
    """A vector of a proof, for exact arithmetic."""
    return Vector(Fraction(vector["unit"]), vector["integers"])


def as_json(vector: Vector) -> Json:
    """An exact vector, for a proof."""
    return {"unit": str(vector.unit), "integers": vector.integers}


def entries(vector: Vector) -> Array:
    """An array of fractions."""
    return np.array(vector.integers, object) * vector.unit


def floats(vector: Json, factor: Fraction | int = 1) -> Array:
    """The floats nearest to `factor` times a vector."""
    p, q = (Fraction(vector["unit"]) * factor).as_integer_ratio()
    return np.array([x * p / q for x in vector["integers"]], float)


def rational_matrix(entries: Array) -> Any:
    """A FLINT matrix from an array of fractions or floats."""
    return fmpq_mat(*entries.shape, [fmpq(*x.as_integer_ratio()) for x in entries.ravel().tolist()])


def simplest(x: float | Fraction, tolerance: float) -> Fraction:
    """A fraction with a small denominator within `tolerance` of x."""
    exact, most = Fraction(x), 1
    while abs((near := exact.limit_denominator(most)) - exact) > tolerance:
        most *= 10
    return near


def claim(bound: Fraction, upward: bool) -> str:
    """A bound as it is written in a proof: rounded to the safe side if it is long."""
    if bound.denominator > _SHORT:
        bound = Fraction(decimal(bound, ROUND_CEILING if upward else ROUND_FLOOR, 20))
    return str(bound)


def concluded(
    kind: str,
    problem: Json,
    witness: Json,
    lower: Fraction,
    upper: Fraction | None,
    scale: Fraction,
    constant: float = 0,
    **uniqueness: Json | None,
) -> Proof:
    """The checked proof that claims these bounds on the problem, for the objective constant + scale·optimum."""
    low, high = in_objective(lower, upper, scale, Fraction(constant))
    claims = [None if x is None else str(x) if low == high else claim(x, x is high) for x in (low, high)]
    head: Json = {"format": FORMAT, "kind": kind, "lower": claims[0], "upper": claims[1]}
    head |= {"scale": str(scale), "constant": str(Fraction(constant)), "problem": problem, "witness": witness}
    return Proof.of(head | {"tangent": None, "face": None} | uniqueness)


def room(order: int) -> float:
    """The least eigenvalue, relative to the size of a matrix's terms, from which `factor` succeeds."""
    return 3 * (order + 16) * 2.0 ** (2 - _BITS)


def factor(S: Array, size: float, unit: Fraction | int = 1) -> Json:
    """The evidence that unit²·S ⪰ 0, for an S summed from terms whose norms are at most `size`.

    The shift stays on the diagonal of S − CCᵀ, where it outweighs a row's worth of rounding errors.
    """
    try:
        C = np.linalg.cholesky(S - np.eye(len(S)) * (size * room(len(S)) / 3))
    except np.linalg.LinAlgError:
        raise ProofError("a matrix that must be positive definite is too close to singular") from None
    return rounded(C[np.tri(len(S), dtype=bool)], unit)
