"""Convex models with a nuclear norm, drawn from a table of losses, maps, further terms and constraints.

Each has a planted matrix of low rank, data drawn from the loss's own noise, and a penalty near the level of that noise.
"""

from collections.abc import Callable
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy.special import expit, softmax

import lrmodel as lr

LOSSES = (
    "squares", "Huber", "L1", "quantile", "hinge", "logistic", "softmax", "Poisson", "Poisson with the identity link",
    "Kullback–Leibler", "log_det", "Euclidean norm",
)  # fmt: skip
MAPS = ("X", "sampled entries", "masked entries", "A @ X", "A @ X @ B", "a dense map", "Hankel", "unfoldings")
BESIDE = ("nothing", "effects", "a sparse part", "row norms", "column norms", "total variation", "smoothness")
UNDER = (
    "nothing", "bounds", "row sums", "column sums", "both sums", "monotone rows", ">> 0", "a ball on the loss",
    "a ball on the norm",
)  # fmt: skip

_POSITIVE = ("Poisson with the identity link", "Kullback–Leibler")
_MOST_FOR_A_DENSE_MAP = 3000  # entries; its matrix has about a third of their square


class Choice(NamedTuple):
    loss: str
    of: str
    beside: str
    under: str

    @property
    def makes_sense(self):
        if self.loss == "softmax" and self.of not in ("X", "A @ X", "A @ X @ B"):
            return False
        if self.loss == "log_det":
            return self.of in ("X", "A @ X @ B") and self.beside != "effects" and self.under != "monotone rows"
        if self.of in ("Hankel", "unfoldings"):
            matrix_only = ("effects", "row norms", "column norms", "column sums", "both sums", ">> 0")
            return self.beside not in matrix_only and self.under not in matrix_only
        return True


class Drawn(NamedTuple):
    choice: Choice
    shape: tuple
    build: Callable[[], cp.Problem]

    def __str__(self):
        loss, of, beside, under = self.choice
        return f"{loss} of {of}, beside {beside}, under {under}, {' × '.join(map(str, self.shape))}"


def draw(seed, entries=(2000, 20_000), choice=None):
    rng = np.random.default_rng([seed, 14])
    loss = choice.loss if choice else str(rng.choice(LOSSES))
    while choice is None or not choice.makes_sense:
        choice = Choice(loss, *(str(rng.choice(options)) for options in (MAPS, BESIDE, UNDER)))
    most = min(entries[1], _MOST_FOR_A_DENSE_MAP) if choice.of == "a dense map" else entries[1]
    size = np.exp(rng.uniform(np.log(entries[0]), np.log(most)))
    symmetric = choice.under == ">> 0" or loss == "log_det"
    aspect = 1 if symmetric or rng.random() < 0.5 else rng.uniform(3, 15)
    n = max(int(np.ceil(np.sqrt(size / aspect))), 3)
    shape = (round(n * aspect), n)
    if choice.of == "unfoldings":
        shape = (int(np.ceil(size ** (1 / 3))),) * 3
    return Drawn(choice, shape, _model(rng, choice, shape, symmetric))


def _planted(rng, choice, shape, symmetric):
    """A point of low rank with entries near 1 in size, that meets the constraints."""
    rank = int(rng.integers(2, 6))
    positive = choice.loss in _POSITIVE or "sums" in choice.under
    monotone = choice.under == "monotone rows"
    if choice.of == "Hankel":
        t = np.linspace(0, 1, sum(shape) - 1)
        waves = sum(np.exp(-rng.random() * t) * np.cos(rng.uniform(5, 60) * t + rng.uniform(0, 6)) for _ in range(2))
        truth = np.exp(rng.uniform(0.5, 3) * t) + 2 * t if monotone else waves + 2.5 * positive
    else:
        factors = [rng.gamma(1, 1, (k, rank)) if positive or monotone else rng.normal(size=(k, rank)) for k in shape]
        if monotone:
            factors[-1] = np.sort(factors[-1], axis=0)
        if symmetric:
            factors[1] = factors[0]
        truth = np.einsum("ir,jr,kr->ijk" if len(shape) == 3 else "ir,jr->ij", *factors)
    return truth / np.sqrt(np.mean(truth**2))


def _map(rng, choice, truth):
    """The map whose values the loss sees, its adjoint, and a mask if the loss is to be summed under one."""

    def design(rows, columns):
        if choice.loss in _POSITIVE:
            return rng.dirichlet(np.full(columns, 0.2), rows)
        return rng.normal(size=(rows, columns)) / np.sqrt(columns)

    seen = rng.random(truth.shape) < rng.uniform(0.3, 0.8)
    m, n = truth.shape[0], truth.shape[-1]
    if choice.of in ("sampled entries", "Hankel"):
        places = np.nonzero(seen)

        def spread(values):
            whole = np.zeros(truth.shape)
            whole[places] = values
            return whole

        return lambda X: X[places], spread, None
    if choice.of in ("masked entries", "unfoldings"):
        return lambda X: X, lambda G: G, seen.astype(float)
    if choice.of == "X":
        return lambda X: X, lambda G: G, None
    if choice.of == "a dense map":
        A = design(truth.size // 3, truth.size)
        return lambda X: A @ X.flatten(order="F"), lambda g: (g @ A).reshape(truth.shape, order="F"), None
    A = design(round(m * rng.uniform(0.6, 1.5)), m)
    if choice.of == "A @ X":
        return lambda X: A @ X, lambda G: A.T @ G, None
    B = A.T if choice.loss == "log_det" else design(round(n * rng.uniform(0.6, 1.5)), n).T
    return lambda X: A @ X @ B, lambda G: A.T @ G @ B.T, None


def _loss(rng, name, Z, mask):
    """The loss as a function of an expression, for data drawn around Z, and a subgradient of it at Z."""
    weights = 1.0 if mask is None else mask

    def total(terms):
        return cp.sum(terms if mask is None else cp.multiply(mask, terms))

    def masked(errors):
        return errors if mask is None else cp.multiply(mask, errors)

    noise = 0.1 * (rng.normal(size=Z.shape) if name in ("squares", "Euclidean norm") else rng.standard_t(2, Z.shape))
    B = Z + noise
    if name == "squares":
        return lambda E: cp.sum_squares(masked(E - B)), 2 * weights * noise
    if name == "Euclidean norm":
        errors = weights * noise
        return lambda E: cp.norm(masked(E - B).flatten(order="C"), 2), errors / np.linalg.norm(errors)
    if name == "Huber":
        return lambda E: cp.sum(cp.huber(masked(E - B), 0.2)), 2 * weights * np.clip(noise, -0.2, 0.2)
    if name == "L1":
        return lambda E: cp.sum(cp.abs(masked(E - B))), weights * np.sign(noise)
    if name == "quantile":
        level = rng.uniform(0.2, 0.8)
        B = B - np.quantile(noise, level)
        return lambda E: total(cp.maximum(level * (B - E), (level - 1) * (B - E))), weights * ((B < Z) - level)
    if name in ("hinge", "logistic"):
        labels = np.where(rng.random(Z.shape) < expit(2 * Z), 1.0, -1.0)
        slopes = weights * labels * expit(-2 * labels * Z)
        if name == "hinge":
            return lambda E: total(cp.pos(1 - cp.multiply(labels, E))), 2 * slopes
        return lambda E: total(cp.logistic(-cp.multiply(labels, E))), slopes
    if name == "softmax":
        draws = 5 * Z.shape[1]
        counts = rng.multinomial(draws, softmax(Z, axis=1))
        slopes = draws * softmax(Z, axis=1) - counts
        return lambda E: draws * cp.sum(cp.log_sum_exp(E, axis=1)) - cp.sum(cp.multiply(counts, E)), slopes
    if name == "Poisson":
        rates = np.exp(np.minimum(Z, 4))
        counts = rng.poisson(rates)
        return lambda E: total(cp.exp(E) - cp.multiply(counts, E)), weights * (rates - counts)
    if name == "Poisson with the identity link":
        counts = rng.poisson(10 * Z) / 10
        return lambda E: total(E - cp.multiply(counts, cp.log(E))), weights * (1 - counts / Z)
    if name == "Kullback–Leibler":
        B = Z * rng.gamma(20, 1 / 20, Z.shape)
        return lambda E: total(cp.kl_div(B, E)), weights * (1 - B / Z)
    order = len(Z)
    scale = 4 / np.linalg.norm(Z, 2)
    covariance = np.linalg.inv(np.eye(order) + scale * Z)
    samples = rng.normal(size=(50 * order, order)) @ np.linalg.cholesky(covariance).T
    S = samples.T @ samples / len(samples)
    return lambda E: scale * cp.trace(S @ E) - cp.log_det(np.eye(order) + scale * E), scale * (S - covariance)


def _matrices(choice, shape, X):
    """Those whose nuclear norms are summed."""
    if choice.of == "Hankel":
        return [lr.hankel(X, shape[0])]
    if choice.of == "unfoldings":
        orders = [(0, 1, 2), (1, 0, 2), (2, 0, 1)]
        return [cp.reshape(cp.transpose(X, order), (shape[0], -1), order="C") for order in orders]
    return [X]


def _differences(X):
    def along(axis):
        before = (slice(None),) * axis
        return X[(*before, slice(1, None))] - X[(*before, slice(None, -1))]

    return [along(axis) for axis in range(X.ndim)]


def _model(rng, choice, shape, symmetric):
    truth = _planted(rng, choice, shape, symmetric)
    of, adjoint, mask = _map(rng, choice, truth)
    whole = truth.copy()
    if choice.beside == "effects":
        whole += 0.5 * (rng.random((shape[0], 1)) + rng.random((1, shape[1])))
    if choice.beside == "a sparse part" and choice.loss != "log_det":
        whole += (rng.random(truth.shape) < 0.03) * rng.uniform(1, 3, truth.shape)
    loss, slopes = _loss(rng, choice.loss, of(whole), mask)

    # The noise's gradient sets the penalties, as theory advises.
    gradient = adjoint(slopes)
    typical = np.sqrt(np.mean(gradient**2))
    noises = [np.linalg.norm(M.value, 2) for M in _matrices(choice, shape, cp.Constant(gradient))]
    repeats = np.prod(shape) / truth.size
    penalty = rng.uniform(0.5, 1.1) * np.mean(noises) / len(noises) / repeats
    other = typical * rng.uniform(0.1, 0.5)
    loss_at_truth = loss(cp.Constant(of(whole))).value
    norm_at_truth = sum(cp.normNuc(M).value for M in _matrices(choice, shape, cp.Constant(truth)))
    low, high = np.quantile(truth, [0.02, 0.98])
    nonnegative = rng.random() < 0.5

    def build():
        X = cp.Variable(truth.shape, symmetric=symmetric)
        fitted, extra = X, 0
        if choice.beside == "effects":
            fitted = X + cp.Variable((shape[0], 1)) + cp.Variable((1, shape[1]))
        elif choice.beside == "a sparse part":
            S = cp.Variable(truth.shape, symmetric=choice.loss == "log_det")
            fitted, extra = X + S, (0.5 * typical + 4 * other) * cp.sum(cp.abs(S))
        elif choice.beside in ("row norms", "column norms"):
            axis = int(choice.beside == "row norms")
            extra = other * np.sqrt(shape[axis]) * cp.sum(cp.norm(X, 2, axis=axis))
        elif choice.beside == "total variation":
            extra = 0.5 * other * sum(cp.sum(cp.abs(D)) for D in _differences(X))
        elif choice.beside == "smoothness":
            extra = other * sum(cp.sum_squares(D) for D in _differences(X))
        fit, norm = loss(of(fitted)), sum(cp.normNuc(M) for M in _matrices(choice, shape, X))
        objective, constraints = fit + penalty * norm + extra, []
        if choice.under == "bounds":
            constraints = [low <= X, high >= X]
        elif "sums" in choice.under:
            axes = {"row sums": [X.ndim - 1], "column sums": [0], "both sums": [0, 1]}[choice.under]
            constraints = [cp.sum(X, axis=axis) == truth.sum(axis=axis) for axis in axes] + [X >= 0] * nonnegative
        elif choice.under == "monotone rows":
            constraints = [_differences(X)[-1] >= 0]
        elif choice.under == ">> 0":
            constraints = [X >> 0]
        elif choice.under == "a ball on the loss":
            objective, constraints = penalty * norm + extra, [fit <= loss_at_truth]
        elif choice.under == "a ball on the norm":
            objective, constraints = fit + extra, [norm <= 0.9 * norm_at_truth]
        return cp.Problem(cp.Minimize(objective), constraints)

    return build
