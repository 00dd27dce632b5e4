"""The terms of a program, each a function φ of z = Ax + b, and the quadratics that lie below them."""

from dataclasses import dataclass
from fractions import Fraction

from lrmodel.checker.exact import ZERO, Matrix, Vector, afford, decimal, identity, require, root
from lrmodel.checker.fields import Fields
from lrmodel.checker.semidefinite import ExactSemidefinite

TERM_KEYS = "kind shape field rows cols values offset parameter weights"
MULTIPLIER_KEYS = "dual curvature level top factor"
_NORMS = [f"{norm} {role}" for norm in ("nuclear", "absolute", "euclidean") for role in ("norm", "ball")]
_KINDS = ["squares", "zero", "nonnegative", "semidefinite", "rank", "semidefinite rank", *_NORMS]


@dataclass(frozen=True)
class ExactTerm:
    """z is a matrix of `shape`, taken by rows. If `parts` is 2, each entry is a real and an imaginary part."""

    kind: str
    shape: tuple[int, int]
    parts: int
    rows: list[int]
    cols: list[int]
    values: Vector
    offset: Vector
    parameter: Fraction
    weights: Vector | None

    @classmethod
    def read(cls, fields: Fields, variables: int) -> "ExactTerm":
        """Read a term. Entries of A at one position add up."""
        kind, (m, n) = fields.choice("kind", _KINDS), fields.indices("shape", 1 << 31, 2)
        parts = 2 if fields.choice("field", ("real", "complex")) == "complex" else 1
        fields.require("shape", m * n > 0 and (m == n or "semidefinite" not in kind), "suit the kind")
        offset = fields.vector("offset", parts * m * n)
        rows = fields.indices("rows", len(offset))
        A = rows, fields.indices("cols", variables, len(rows)), fields.vector("values", len(rows))
        weights = fields.vector("weights", len(offset), least=1) if kind == "squares" else None
        fields.require("weights", fields.has("weights") == (kind == "squares"), "be given for squares only")
        return cls(kind, (m, n), parts, *A, offset, fields.fraction("parameter"), weights)

    @property
    def statement(self) -> str:
        """The term in words."""
        sign = " ≤ " if "rank" in self.kind or "ball" in self.kind else " times " if self.kind in _NORMS else ""
        size = f"{'complex ' * (self.parts - 1)}{self.shape[0]:,} × {self.shape[1]:,}"
        return f"{self.kind}{sign and sign + decimal(self.parameter)} ({size})"

    def at(self, x: Vector) -> Vector:
        """Ax + b."""
        return self._product(self.rows, self.cols, x, len(self.offset)).plus(self.offset, 1)

    def transposed_times(self, y: Vector, variables: int) -> Vector:
        """Aᵀy."""
        return self._product(self.cols, self.rows, y, variables)

    def _product(self, rows: list[int], cols: list[int], x: Vector, size: int) -> Vector:
        afford(len(rows) + size, x.bits + self.values.bits)
        total = [0] * size
        for i, j, a in zip(rows, cols, self.values.integers, strict=True):
            total[i] += a * x.integers[j]
        return Vector(self.values.unit * x.unit, total)

    def multipliers(self, witness: Fields) -> tuple[Vector, Vector]:
        """y and q for which φ(z) ≥ Σ q·z² + ⟨y,z⟩ − `conjugate`. Without a dual, a term is kept or dropped."""
        size = len(self.offset)
        y = witness.vector("dual", size) if witness.has("dual") else Vector(Fraction(1), [0] * size)
        if self.weights is not None and not witness.has("dual"):
            return y, self.weights
        if self.kind == "zero" and witness.has("curvature"):
            return y, witness.vector("curvature", size, least=0)
        borrowed = self._borrowed(witness)
        return y, Vector(Fraction(1, borrowed.denominator), [-borrowed.numerator] * size)

    def _borrowed(self, witness: Fields) -> Fraction:
        if "rank" not in self.kind or not witness.has("curvature"):
            return ZERO
        curvature = witness.vector("curvature", 1, least=0)
        return curvature.unit * curvature.integers[0]

    def conjugate(self, y: Vector, witness: Fields) -> Fraction:
        """An upper bound on the largest Σ q·z² + ⟨y,z⟩ − φ(z). Raises if none is shown."""
        if self.kind == "zero" or not any(y.integers):
            return ZERO
        if self.weights is not None:
            return y.over(self.weights) / 4
        if self.kind == "nonnegative":
            require(max(y.integers) <= 0, "the multiplier of an inequality has the wrong sign")
            return ZERO
        if self.kind in _NORMS:
            size = self._dual_norm(y, witness)
            require("ball" in self.kind or size <= self.parameter, "the multiplier of a norm is too large")
            return size * self.parameter if "ball" in self.kind else ZERO
        if borrowed := self._borrowed(witness):
            return self._leading(y, witness) / (4 * borrowed)
        require(self.kind != "rank", "a rank limit needs curvature to have a multiplier")
        evidence = ExactSemidefinite.read(witness, "factor", self.parts * self.shape[0])
        evidence.confirm(self._spectral(Vector(y.unit, [-x for x in y.integers])), "a multiplier is semidefinite")
        return ZERO

    def _dual_norm(self, y: Vector, witness: Fields) -> Fraction:
        if self.kind.startswith("euclidean"):
            return y.norm()
        if self.kind.startswith("absolute"):
            entries = zip(*(y.integers[k :: self.parts] for k in range(self.parts)), strict=True)
            return y.unit * root(max(sum(x * x for x in entry) for entry in entries))
        n, level = self.parts * min(self.shape), witness.fraction("level")
        evidence = ExactSemidefinite.read(witness, "factor", n)
        evidence.confirm(identity(n, level**2).plus(self._spectral(y), -1), "a multiplier's norm is within its level")
        return level

    def _leading(self, y: Vector, witness: Fields) -> Fraction:
        """The sum of the r largest squared singular values, or positive eigenvalues, from G ⪯ t·I + FFᵀ."""
        n, t, top = self.parts * min(self.shape), witness.fraction("level"), witness.vector("top")
        evidence, r = ExactSemidefinite.read(witness, "factor", n), self.parts * self.parameter
        witness.require("top", len(top) in range(0, n * n + 1, n), f"be a matrix of {n} rows")
        F = top.matrix(n, len(top) // n)
        evidence.confirm(identity(n, t).plus(F @ F.T, 1).plus(self._spectral(y), -1), "the leading values are bounded")
        if self.kind == "rank":
            return (r * t + top.dot(top)) / self.parts
        gram = (F.T @ F).vector()
        return (r * t**2 + 2 * t * top.dot(top) + gram.dot(gram)) / self.parts

    def _spectral(self, y: Vector) -> Matrix:
        """For y as a real matrix Y: its symmetric part if z is semidefinite, and else its smaller Gram matrix."""
        (m, n), entries = self.shape, y.integers
        if self.parts == 2:  # x + iy becomes [[x, −y], [y, x]]
            entries = []
            for row in (y.integers[2 * n * i : 2 * n * (i + 1)] for i in range(m)):
                pairs = list(zip(row[::2], row[1::2], strict=True))
                entries += [x for a, b in pairs for x in (a, -b)] + [x for a, b in pairs for x in (b, a)]
        Y = Vector(y.unit, entries).matrix(self.parts * m, self.parts * n)
        if "semidefinite" in self.kind:
            return Y.plus(Y.T.plus(Y, -1), Fraction(1, 2))
        return Y.T @ Y if m >= n else Y @ Y.T
