"""A completion problem as a proof states it, and the equivalent real problem that the witness is about."""

import hashlib
import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from operator import mul

from lrmodel.checker.exact import ZERO, Matrix, Vector, afford, decimal, require, root, sparse
from lrmodel.checker.fields import Fields

MOST_CELLS = 1 << 25
_MOST_LINES = 1 << 31
_PARAMETERS = {"exact": None, "penalised": "penalty", "noise ball": "max_residual", "SVT": "tau"}
DATA_KEYS = "shape rows cols field values"
PROBLEM_KEYS = "model parameter data offset weights fixed"


@dataclass(frozen=True)
class Data:
    """Observed entries, sorted by position. A complex value is two numbers in a row, and then `parts` is 2."""

    shape: tuple[int, int]
    rows: list[int]
    cols: list[int]
    parts: int
    values: Vector

    @classmethod
    def read(cls, fields: Fields) -> "Data":
        """Read and check the entries."""
        m, n = fields.indices("shape", _MOST_LINES, 2)
        rows = fields.indices("rows", m)
        cols = fields.indices("cols", n, len(rows))
        require(len(rows) > 0, "the data have no entries")
        require(all(a < b for a, b in pairwise(zip(rows, cols, strict=True))), "positions must be sorted and distinct")
        parts = 2 if fields.choice("field", ("real", "complex")) == "complex" else 1
        return cls((m, n), rows, cols, parts, fields.vector("values", parts * len(rows)))

    def digest(self) -> str:
        """The SHA-256 of the shape, the positions and the values, whichever unit they are written in."""
        divisor = math.gcd(*self.values.integers)
        integers = [x // divisor for x in self.values.integers] if divisor > 1 else self.values.integers
        text = f"{list(self.shape)};{self.rows};{self.cols};{self.values.unit * divisor};{integers}"
        return hashlib.sha256(text.encode()).hexdigest()


@dataclass(frozen=True)
class Problem:
    """A real completion with no offset and no empty row or column, at least as tall as wide.

    Attributes
    ----------
    copies
        2 for complex data and otherwise 1. Every squared norm and every objective is this many times the user's.
    weights, fixed
        The weights are 0 at the entries that must be matched exactly. `fixed` is 1 there, and 0 elsewhere.
    """

    data: Data
    statement: str
    model: str
    parameter: Fraction
    copies: int
    shape: tuple[int, int]
    rows: list[int]
    cols: list[int]
    values: Vector
    weights: Vector
    fixed: Vector

    @classmethod
    def read(cls, fields: Fields) -> "Problem":
        """Read a problem and reduce it."""
        model, parameter = fields.choice("model", _PARAMETERS), fields.fraction("parameter")
        fields.require("parameter", (parameter == 0) == (model == "exact"), "be 0 for the exact model and no other")
        data = Data.read(fields.part("data", DATA_KEYS))
        values, count, parts = data.values, len(data.rows), data.parts
        name = _PARAMETERS[model]
        statement = f"{model} completion" + (f" with {name} {decimal(parameter)}" if name else "")

        if fields.has("offset"):
            offset = fields.vector("offset", parts, parts * data.shape[1])
            at = [offset.integers[(parts * j + k) % len(offset)] for j in data.cols for k in range(parts)]
            values = values.plus(Vector(offset.unit, at), -1)
            amount = decimal(offset.unit * offset.integers[0]) if len(offset) == 1 else "a recorded offset"
            statement += f", after subtracting {amount}" + " from each column" * (len(offset) > parts)

        weights, fixed = Vector(Fraction(1), [int(model in ("penalised", "noise ball"))] * count), set[int]()
        if weights.integers[0]:
            fixed = set(fields.indices("fixed", count))
            weights = fields.vector("weights", count, least=1) if fields.has("weights") else weights
            weights = Vector(weights.unit, [0 if k in fixed else w for k, w in enumerate(weights.integers)])
            statement += ", weighted" * fields.has("weights") + f", {len(fixed):,} entries fixed" * bool(fixed)
        else:
            require(not fields.has("weights") and not fields.integers("fixed"), f"the {model} model has no weights")

        (m, rows), (n, cols) = _occupied(data.rows), _occupied(data.cols)
        require(parts**2 * m * n <= MOST_CELLS, f"a proof can cover at most {MOST_CELLS // parts**2:,} cells")
        b, w = values.integers, weights.integers
        if parts == 2:  # x + iy becomes [[x, −y], [y, x]]
            rows = [2 * i + k for i in rows for k in (0, 0, 1, 1)]
            cols = [2 * j + k for j in cols for k in (0, 1, 0, 1)]
            b = [part for x, y in zip(b[::2], b[1::2], strict=True) for part in (x, -y, y, x)]
            m, n, w = 2 * m, 2 * n, [weight for weight in w for _ in range(4)]
        if m < n:
            m, n, rows, cols = n, m, cols, rows
        order = sorted(range(len(rows)), key=[i * n + j for i, j in zip(rows, cols, strict=True)].__getitem__)
        rows, cols, b, w = ([column[k] for k in order] for column in (rows, cols, b, w))
        vectors = Vector(values.unit, b), Vector(weights.unit, w), Vector(Fraction(1), [int(not x) for x in w])
        return cls(data, statement, model, parameter, parts, (m, n), rows, cols, *vectors)

    @property
    def nuclear_weight(self) -> Fraction:
        """The factor of ‖X‖_* in the objective."""
        return self.parameter if self.model in ("penalised", "SVT") else Fraction(1)

    def matrix(self, y: Vector) -> Matrix:
        """The matrix that is y on the observed entries and zero elsewhere."""
        return sparse(self.shape, self.rows, self.cols, y)

    def nuclear_norm(self, y: Vector) -> Fraction:
        """An upper bound on that matrix's nuclear norm: the sum of its row norms, or of its column norms."""
        if not any(y.integers):
            return ZERO
        bounds = []
        for size, lines in zip(self.shape, (self.rows, self.cols), strict=True):
            squares = [0] * size
            for line, x in zip(lines, y.integers, strict=True):
                squares[line] += x * x
            bounds.append(y.unit * sum(map(root, squares)))
        return min(bounds)


@dataclass(frozen=True)
class ExactPoint:
    """X = L·diag(d)·Rᵀ with d > 0."""

    L: Matrix
    d: Vector
    R: Matrix

    @classmethod
    def read(cls, fields: Fields, key: str, shape: tuple[int, int]) -> "ExactPoint":
        """Read a matrix of this shape."""
        point, (m, n) = fields.part(key, "left scales right"), shape
        d = point.vector("scales", least=1)
        point.require("scales", len(d) <= n, f"have at most {n} entries")
        L, R = (point.vector(side, size * len(d)).matrix(size, len(d)) for side, size in (("left", m), ("right", n)))
        return cls(L, d, R)

    def on(self, problem: Problem) -> Vector:
        """X's observed entries."""
        bits = self.L.bits + self.d.bits + self.R.bits
        afford(len(problem.rows), bits)
        afford(len(problem.rows) * len(self.d), bits, 1 << 33)
        L, R = self.L.rows(), [list(map(mul, row, self.d.integers)) for row in self.R.rows()]
        entries = [sum(map(mul, L[i], R[j])) for i, j in zip(problem.rows, problem.cols, strict=True)]
        return Vector(self.L.unit * self.d.unit * self.R.unit, entries)

    def nuclear_norm(self) -> Fraction:
        """An upper bound on ‖X‖_*: the sum of the norms of its rank-one terms."""
        terms = zip(self.d.integers, self.L.T.rows(), self.R.T.rows(), strict=True)
        total = sum(d * root(sum(map(mul, a, a)) * sum(map(mul, b, b))) for d, a, b in terms)
        return self.L.unit * self.d.unit * self.R.unit * total


def _occupied(indices: list[int]) -> tuple[int, list[int]]:
    """How many distinct indices there are, and each one's place among them."""
    place = {index: k for k, index in enumerate(sorted(set(indices)))}
    return len(place), [place[index] for index in indices]
