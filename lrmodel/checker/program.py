"""A lower bound on the least cᵀx + Σ φ(Ax + b) over real x, where some φ are constraints or rank limits.

Each φ lies above a quadratic. Their sum is value + gᵀd + dᵀHd at the witness's centre plus d. With H ⪰ diag(D)
its minimum is at least value − Σ g²/4D, provided that g is exactly 0 wherever D is.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

from lrmodel.checker.exact import ZERO, Vector, afford, identity, require, root
from lrmodel.checker.fields import Fields
from lrmodel.checker.semidefinite import ExactSemidefinite
from lrmodel.checker.terms import MULTIPLIER_KEYS, TERM_KEYS, ExactTerm

PROGRAM_KEYS = "linear terms power"
WITNESS_KEYS = "centre terms least factor"
_NAMED = 8  # kinds of term in a statement


@dataclass(frozen=True)
class ExactProgram:
    """If `rooted`, the objective is the square root of the sum."""

    linear: Vector
    terms: list[ExactTerm]
    rooted: bool

    @classmethod
    def read(cls, fields: Fields) -> "ExactProgram":
        """Read a program."""
        linear = fields.vector("linear")
        terms = [ExactTerm.read(term, len(linear)) for term in fields.parts("terms", TERM_KEYS)]
        afford(len(linear) * len(terms), 0, 1 << 25)
        return cls(linear, terms, fields.choice("power", ("1", "1/2")) == "1/2")

    @property
    def statement(self) -> str:
        """The problem, in words."""
        counts = Counter(term.statement for term in self.terms)
        terms = [f"{count:,} × " * (count > 1) + term for term, count in counts.items()]
        terms[_NAMED:] = [f"and {len(terms) - _NAMED:,} more"] * (len(terms) > _NAMED)
        return "the square root of " * self.rooted + (
            f"the file's program in {len(self.linear):,} real unknowns, with the terms {', '.join(terms) or 'none'}"
        )

    def quadratic(self, witness: Fields) -> tuple[Fraction, Vector, Vector]:
        """The value before the conjugates are taken off, g, and D."""
        n = len(self.linear)
        x, multipliers = witness.vector("centre", n), witness.parts("terms", MULTIPLIER_KEYS)
        witness.require("terms", len(multipliers) == len(self.terms), "match the problem's terms")
        value, g, curved = self.linear.dot(x), self.linear, []
        for term, fields in zip(self.terms, multipliers, strict=True):
            (y, q), z = term.multipliers(fields), term.at(x)
            value = _bounded(value + z.dot(y.plus(q.times(z), 1)))
            g = g.plus(term.transposed_times(y.plus(q.times(z), 2), n), 1)
            curved += [(term, q)] if any(q.integers) else []
        return value, g, _by_factor(curved, n, witness) if witness.has("least") else _by_dominance(curved, n)

    def lower(self, witness: Fields) -> Fraction:
        """The bound."""
        value, g, D = self.quadratic(witness)
        require(min(D.integers, default=0) >= 0, "a rank limit borrows more curvature than the objective has")
        flat = (slope for slope, curvature in zip(g.integers, D.integers, strict=True) if not curvature)
        require(not any(flat), "the dual point has a residual in a direction without curvature")
        for term, fields in zip(self.terms, witness.parts("terms", MULTIPLIER_KEYS), strict=True):
            value = _bounded(value - term.conjugate(term.multipliers(fields)[0], fields))
        value -= g.over(D) / 4
        return value if not self.rooted else 1 / root(1 / value) if value > 0 else ZERO


def _bounded(total: Fraction) -> Fraction:
    """A running sum, whose denominator could otherwise grow with every term."""
    afford(1, total.denominator.bit_length())
    return total


def _by_dominance(curved: list[tuple[ExactTerm, Vector]], n: int) -> Vector:
    """A row with one entry adds to the diagonal. Any other has 0 ≤ (aᵀd)² ≤ ‖a‖₁·Σ |a|·d²."""
    D = Vector(Fraction(1), [0] * n)
    for term, q in curved:
        counts, sizes = Counter(term.rows), replace(term.values, integers=list(map(abs, term.values.integers)))
        lengths = [0] * len(q)
        for i, a in zip(term.rows, sizes.integers, strict=True):
            lengths[i] += a if counts[i] == 1 or q.integers[i] < 0 else 0
        D = D.plus(replace(term, values=sizes).transposed_times(q.times(Vector(sizes.unit, lengths)), n), 1)
    return D


def _by_factor(curved: list[tuple[ExactTerm, Vector]], n: int, witness: Fields) -> Vector:
    """H ⪰ least·I on the unknowns that it involves."""
    involved = {j for term, q in curved for i, j in zip(term.rows, term.cols, strict=True) if q.integers[i]}
    place, order, least = {j: k for k, j in enumerate(sorted(involved))}, len(involved), witness.fraction("least")
    evidence, H = ExactSemidefinite.read(witness, "factor", order), identity(order, -least)
    afford(order**2 * len(curved), 0)
    for term, q in curved:
        rows, entries = defaultdict[int, list[tuple[int, int]]](list), [0] * order**2
        for i, j, a in zip(term.rows, term.cols, term.values.integers, strict=True):
            rows[i] += [(place[j], a)] if q.integers[i] else []
        afford(sum(len(row) ** 2 for row in rows.values()), q.bits + 2 * term.values.bits, 1 << 29)
        for i, row in rows.items():
            for (j, a), (k, b) in product(row, row):
                entries[j * order + k] += q.integers[i] * a * b
        H = H.plus(Vector(q.unit * term.values.unit**2, entries).matrix(order, order), 1)
    evidence.confirm(H, "what is left of the objective is convex")
    return Vector(Fraction(1, least.denominator), [least.numerator * (j in involved) for j in range(n)])
