"""A scalar expression as a sum: a constant, a linear part, squares, norms, and whatever else."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lrmodel.language import operators
from lrmodel.language.affine import Affine, Space
from lrmodel.language.atoms import spectral
from lrmodel.language.describing import describe
from lrmodel.language.internals import AffAtom, exponents, kind
from lrmodel.language.jacobians import pulled_back, require_memory
from lrmodel.language.norms import Norm
from lrmodel.language.samples import AGREEMENT
from lrmodel.language.trees import apply, bottom_up
from lrmodel.linalg import limits
from lrmodel.linalg.arrays import EPS, Array, adjoint, dense
from lrmodel.linalg.layouts import Layout, Length, Singular

SPECTRAL = (cp.normNuc, cp.sigma_max)
_PARTS = ("real", "imag", "conj")


class Squares(NamedTuple):
    """Σ weights·|of|², with positive weights."""

    of: Affine
    weights: Array


class SurrogateTerm(NamedTuple):
    """weight·function(the singular values of `of`)."""

    of: Affine
    function: Any
    weight: float


class Normed(NamedTuple):
    """weight·norm(of)."""

    of: Affine
    norm: Norm
    weight: float


class RecognisedTerm(NamedTuple):
    """⟨weights, atom⟩, and the terms that stand for it."""

    weights: Array
    atom: Any
    squares: list[Squares]
    norms: list[Normed]


@dataclass(eq=False)
class Sum:
    """constant + ⟨linear, x⟩ + squares + norms + surrogates + rest.

    Attributes
    ----------
    rest
        Convex cvxpy expressions that are left to cvxpy's own reduction to cones.
    atoms, other_atoms
        Every part that is not affine, as the user wrote it, with its weights; and those that are not squares.
    dropped
        The parts whose weight is 0.
    maps, recognised
        What the squares and norms were made from: their arguments with the maps, and their atoms.
    """

    space: Space
    linear: Array
    constant: float = 0.0
    squares: list[Squares] = field(default_factory=list)
    norms: list[Normed] = field(default_factory=list)
    surrogates: list[SurrogateTerm] = field(default_factory=list)
    rest: list[Any] = field(default_factory=list)
    atoms: list[tuple[Array, Any]] = field(default_factory=list)
    other_atoms: list[tuple[Array, Any]] = field(default_factory=list)
    dropped: list[Any] = field(default_factory=list)
    maps: list[tuple[Any, Affine]] = field(default_factory=list)
    recognised: list[RecognisedTerm] = field(default_factory=list)

    @classmethod
    def of(cls, expression: Any, space: Space, sign: float = 1.0) -> "Sum":
        """Take `sign` times a scalar expression apart. It must be convex."""
        total = cls(space, np.zeros(space.size))
        weights = {id(expression): np.full(1, sign)}
        # From the top down, so that a shared expression has all its weight before its turn comes.
        for node in reversed(list(bottom_up(expression, _is_term, backwards=True))):
            if (own := weights.pop(id(node), None)) is None:
                continue
            if not own.any():
                total.dropped.append(node)
            elif node.is_affine():
                total._add_affine(node, own)
            elif _is_term(node):
                total._add_atom(node, own)
            else:
                for arg, more in total._through(node, own):
                    weights[id(arg)] = weights.get(id(arg), 0) + more
        return total

    def _map(self, expression: Any) -> Affine:
        self.maps.append((expression, self.space.affine(expression)))
        return self.maps[-1][1]

    def _add_affine(self, e: Any, weights: Array) -> None:
        affine = self.space.affine(e)
        if affine.is_lazy:
            self.linear += affine.operator.adjoint(weights).real
        else:  # in time that does not grow with the number of coordinates, since a loop may add many terms
            matrix = affine.matrix
            np.add.at(self.linear, matrix.indices, np.repeat(weights, np.diff(matrix.indptr)) * matrix.data.real)
        self.constant += float(weights @ affine.offset.real)

    def _through(self, e: Any, weights: Array) -> list[tuple[Any, Array]]:
        """Add the constant of ⟨weights, e⟩ for an affine atom e, and give each other argument with its weights."""
        at_zero = [self.space.constant(arg) if arg.is_constant() else np.zeros(arg.shape) for arg in e.args]
        self.constant += float(weights @ apply(e, at_zero).ravel())
        return pulled_back(e, weights, at_zero)

    def _add_atom(self, e: Any, weights: Array) -> None:
        self.atoms.append((weights, e))
        squares, norms = len(self.squares), len(self.norms)
        if not self._recognise(e, weights):
            self.rest.append(cp.sum(cp.multiply(weights.reshape(e.shape), e)))
        elif not isinstance(e, spectral):
            self.recognised.append(RecognisedTerm(weights, e, self.squares[squares:], self.norms[norms:]))
        if len(self.squares) == squares:
            self.other_atoms.append((weights, e))

    def _recognise(self, e: Any, weights: Array) -> bool:
        """Add ⟨weights, e⟩ if the atom e is a square, a surrogate or a norm, and say whether it was."""
        arg = e.args[0]
        inner = arg.args[0] if isinstance(arg, cp.abs) else arg  # |·| makes no difference under a norm or a square
        if kind(e) == "power" and exponents(e)[0] == 2:
            if _is_euclidean(arg):
                inner = arg.args[0]
            return inner.is_affine() and self.add_squares(self._map(inner), weights)
        if isinstance(e, spectral):
            of = self._map(arg)
            self.surrogates.append(SurrogateTerm(of, e.function, float(weights[0])))
            return True
        if not inner.is_affine() or not (e.size == 1 or isinstance(e, cp.abs)):
            return False
        of = self._map(inner)
        if isinstance(e, cp.quad_over_lin) and e.args[1].is_constant():
            divisor = dense(self.space.constant(e.args[1])).item()
            return divisor > 0 and self.add_squares(of, weights / divisor)
        if kind(e) == "quad_form" and inner is arg:
            root, factors = square_root(e, float(weights[0]) * self.space.constant(e.args[1]))
            image = Affine(operators.times(root, of.operator), root @ of.offset, factors.shape, of.name)
            return self.add_squares(image, factors)
        if (normed := _as_norm(e, of, weights, of_moduli=inner is not arg)) is None:
            return False
        if normed.of.offset.size:
            self.norms.append(normed)
        return True

    def add_squares(self, of: Affine, weights: Array) -> bool:
        """Add Σ weights·|of|²."""
        weights = np.broadcast_to(weights, of.offset.shape)
        keep = (weights != 0) & of.occupied()
        if keep.any():
            self.squares.append(Squares(of.where(keep), weights[keep]))
        return True


def _is_term(e: Any) -> bool:
    """Whether weights stop here, rather than pass through an affine atom to its arguments."""
    return e.is_affine() or not isinstance(e, AffAtom) or any(arg.is_complex() for arg in e.args) or kind(e) in _PARTS


def square_root(quad_form: Any, P: Any) -> tuple[Any, Array]:
    """A sparse R and positive w with P = Rᴴ·diag(w)·R, for the semidefinite matrix P of this atom."""
    diagonal = P.diagonal().real
    sizes = np.sqrt(np.where(diagonal != 0, np.abs(diagonal), np.abs(diagonal).max() or 1))  # small is not rounding
    if (P.count_nonzero() if sp.issparse(P) else np.count_nonzero(P)) == np.count_nonzero(diagonal):
        values, vectors = np.sign(diagonal), sp.eye_array(len(diagonal), format="csc")
    else:
        require_memory(quad_form, len(diagonal) ** 2, operators.BYTES_TO_SOLVE)
        limits.spend(len(diagonal) ** 3 / limits.FLOPS_PER_STEP)
        P = dense(P) / np.outer(sizes, sizes)
        values, vectors = np.linalg.eigh((P + adjoint(P)) / 2)
    # cvxpy's own test has an absolute tolerance, which any matrix in small enough units passes.
    if values.min() < -AGREEMENT * values.max():
        raise ValueError(f"the matrix in {describe(quad_form)} is not semidefinite, so the term is not convex")
    keep = np.flatnonzero(values > len(values) * EPS * values.max())
    return sp.csr_array(vectors[:, keep].conj().T * sizes), values[keep]


def _as_norm(e: Any, of: Affine, weights: Array, of_moduli: bool) -> Normed | None:
    """⟨weights, e⟩ as a norm, if it is one. The atom's argument is `of`, or with `of_moduli` it is |of|."""
    weight = float(weights[0])
    if isinstance(e, SPECTRAL) and not of_moduli and e.args[0].ndim == 2:
        return Normed(of, Norm(Singular(of.shape, of.is_complex), isinstance(e, cp.normNuc)), weight)
    if _is_euclidean(e):
        return Normed(of, Norm(Length(of.shape, of.is_complex)), weight)
    if isinstance(e, cp.norm1 | cp.abs):
        if isinstance(e, cp.abs):
            of, weight = of.scaled(weights / weights.max()), float(weights.max())
        of = of.where(of.occupied())
        return Normed(of, Norm(Layout(of.shape, of.is_complex)), weight)
    if isinstance(e, cp.norm_inf) or (isinstance(e, cp.max) and of_moduli):
        return Normed(of, Norm(Layout(of.shape, of.is_complex), sums=False), weight)
    return None


def _is_euclidean(e: Any) -> bool:
    return kind(e) == "pnorm" and e.p == 2 and e.size == 1
