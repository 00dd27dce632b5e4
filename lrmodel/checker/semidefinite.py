"""Show that a symmetric matrix is positive semidefinite."""

from dataclasses import dataclass

from lrmodel.checker.exact import Matrix, Vector, require
from lrmodel.checker.fields import Fields

MOST_ORDER = 4000
DIRECT_ORDER = 40
_DIRECT_BITS = 1 << 16  # order × bits, which bounds the length of a characteristic polynomial's coefficients


@dataclass(frozen=True)
class ExactSemidefinite:
    """The evidence for a matrix S: a triangular C that leaves S − CCᵀ diagonally dominant, or nothing if S is small."""

    order: int
    factor: Vector | None

    @classmethod
    def read(cls, fields: Fields, key: str, order: int) -> "ExactSemidefinite":
        """Read the evidence. Do so before forming S, so that a short file cannot ask for a large matrix."""
        require(order <= MOST_ORDER, f"the proof needs a matrix of order {order:,}, and the limit is {MOST_ORDER:,}")
        fields.require(key, fields.has(key) or order <= DIRECT_ORDER, f"be given for an order above {DIRECT_ORDER}")
        return cls(order, fields.vector(key, order * (order + 1) // 2) if fields.has(key) else None)

    def confirm(self, S: Matrix, claim: str) -> None:
        """Raise unless S ⪰ 0."""
        n = self.order
        if self.factor is None:
            require(n * S.bits <= _DIRECT_BITS, f"the numbers are too long to show without a factor that {claim}")
            # The eigenvalues are real, so none is negative exactly if the coefficients alternate in sign.
            coefficients = S.integers.charpoly().coeffs()
            holds = all((-1) ** (n - k) * coefficient >= 0 for k, coefficient in enumerate(coefficients))
        else:
            packed, entries = self.factor.integers, []
            for i in range(n):
                entries += packed[i * (i + 1) // 2 : (i + 1) * (i + 2) // 2] + [0] * (n - i - 1)
            C = Vector(self.factor.unit, entries).matrix(n, n)
            holds = S.plus(C @ C.T, -1).least_eigenvalue() >= 0
        require(holds, f"the witness does not show that {claim}")
