"""Random models over all of cvxpy's convex atoms, each in spellings that must get the same verdict and value."""

from typing import NamedTuple

import cvxpy as cp
import numpy as np

import lrmodel as lr

SPELLINGS = ("plain", "offsets", "units", "both", "lines")

# Convex scalar functions of a vector e, which may be anywhere.
OF_ANY = {
    "sum_squares": cp.sum_squares,
    "square": lambda e: cp.sum(cp.square(e)),
    "power": lambda e: cp.sum(e**4),
    "abs": lambda e: cp.sum(cp.abs(e)),
    "norm1": cp.norm1,
    "norm2": cp.norm2,
    "norm_inf": cp.norm_inf,
    "pnorm": lambda e: cp.pnorm(e, 3),
    "exact pnorm": lambda e: cp.pnorm(e, 1.7, approx=False),
    "huber": lambda e: cp.sum(cp.huber(e, 0.5)),
    "max": lambda e: cp.max(cp.square(e)),
    "min": lambda e: -cp.min(e),
    "maximum": lambda e: cp.sum(cp.maximum(e, -2 * e)),
    "minimum": lambda e: -cp.sum(cp.minimum(e, 0.3)),
    "pos": lambda e: cp.sum(cp.pos(e)),
    "neg": lambda e: cp.sum_squares(cp.neg(e)),
    "scalene": lambda e: cp.sum(cp.scalene(e, 0.2, 0.8)),
    "exp": lambda e: cp.sum(cp.exp(e)),
    "logistic": lambda e: cp.sum(cp.logistic(e)),
    "log_sum_exp": cp.log_sum_exp,
    "sum_largest": lambda e: cp.sum_largest(e, 2),
    "sum_smallest": lambda e: -cp.sum_smallest(e, 2),
    "dotsort": lambda e: cp.dotsort(e, [1.0, 3.0]),
    "cummax": lambda e: cp.sum(cp.cummax(e)),
    "cvar": lambda e: cp.cvar(e, 0.5),
    "ptp": cp.ptp,
    "std": cp.std,
    "var": cp.var,
    "tv": cp.tv,
    "quad_form": lambda e: cp.quad_form(e, np.eye(e.size) + 0.5),
    "matrix_frac": lambda e: cp.matrix_frac(e, np.eye(e.size) + 0.5),
    "log_normcdf": lambda e: -cp.sum(cp.log_normcdf(e)),
}
# Of a vector p that must be positive.
OF_POSITIVE = {
    "log": lambda p: -cp.sum(cp.log(p)),
    "log1p": lambda p: -cp.sum(cp.log1p(p)),
    "entr": lambda p: -cp.sum(cp.entr(p)),
    "sqrt": lambda p: -cp.sum(cp.sqrt(p)),
    "exact power": lambda p: cp.sum(cp.power(p, 1.5, approx=False)),
    "inv_pos": lambda p: cp.sum(cp.inv_pos(p)),
    "inv_prod": lambda p: cp.inv_prod(p[:2]),
    "geo_mean": lambda p: -cp.geo_mean(p),
    "harmonic_mean": lambda p: -cp.harmonic_mean(p),
    "kl_div": lambda p: cp.sum(cp.kl_div(p, 1.5)),
    "rel_entr": lambda p: cp.sum(cp.rel_entr(p[1:], p[:-1])),
    "xexp": lambda p: cp.sum(cp.xexp(cp.pos(p))),
    "loggamma": lambda p: cp.sum(cp.loggamma(p)),
    "quad_over_lin": lambda p: cp.quad_over_lin(p[1:], p[0]),
}
OF_MATRIX = {
    "normNuc": cp.normNuc,
    "sigma_max": cp.sigma_max,
    "frobenius": lambda E: cp.norm(E, "fro"),
    "matrix squares": cp.sum_squares,
    "mixed_norm": lambda E: cp.mixed_norm(E, 2, 1),
    "column sums": lambda E: cp.norm(E, 1),
    "matrix tv": cp.tv,
}
OF_DEFINITE = {
    "lambda_max": cp.lambda_max,
    "lambda_min": lambda S: -cp.lambda_min(S),
    "lambda_sum_largest": lambda S: cp.lambda_sum_largest(S, 2),
    "lambda_sum_smallest": lambda S: -cp.lambda_sum_smallest(S, 2),
    "log_det": lambda S: -cp.log_det(S),
    "tr_inv": cp.tr_inv,
    "matrix fraction": lambda S: cp.matrix_frac(np.ones(S.shape[0]), S),
    "trace": cp.trace,
}


class Drawn(NamedTuple):
    problem: cp.Problem
    unknowns: list  # the model's own quantities, as expressions in the variables of this spelling
    planted: list  # values of those that meet every constraint, unless the model is infeasible
    feasible: bool
    limited: object  # the matrix under a rank limit and that limit, or None
    resolution: float  # what the offsets leave of the unknowns' accuracy
    atoms: list


class _Speller:
    """Makes the variables of one spelling. It has its own generator, so that the model is the same in all."""

    def __init__(self, seed, spelling):
        self.spelling, self.rng = spelling, np.random.default_rng([seed, SPELLINGS.index(spelling)])
        self.offset = 10 ** self.rng.uniform(3, 9) * (spelling in ("offsets", "both"))

    def unknown(self, shape, symmetric=False):
        rng, variable = self.rng, cp.Variable(shape, symmetric=symmetric)
        offsets = self.offset * (rng.uniform(-1, 1, shape) if rng.random() < 0.5 else np.ones(shape))
        units = np.broadcast_to(10 ** rng.uniform(-6, 6, shape[-1]), shape)
        if symmetric:
            offsets, units = (offsets + offsets.T) / 2, np.sqrt(units * units.T)
        if self.spelling in ("units", "both"):
            return cp.multiply(1 / units, variable - offsets * units)
        return variable - offsets if self.offset else variable

    def lines(self, Z, symmetric):
        if self.spelling != "lines":
            return Z
        rows, columns = (10 ** self.rng.uniform(-4, 4, size) for size in Z.shape)
        return cp.multiply(np.outer(rows, rows if symmetric else columns), Z)


def draw(seed, spelling="plain"):
    """A model with a planted point. One in four has a rank limit, and one in twelve of the others is infeasible."""
    rng, speller = np.random.default_rng(seed), _Speller(seed, spelling)
    n, (m, k), rank = rng.integers(2, 6), rng.integers(3, 5, size=2), int(rng.integers(1, 3))
    kind = rng.choice(["vector", "vector", "matrix", "definite"])
    limited = kind != "vector" and rng.random() < 0.5
    G, H = rng.standard_normal((m, rank)), rng.standard_normal((k, rank))
    if kind == "vector":
        Z, planted = speller.unknown((n,)), rng.standard_normal(n)
    elif kind == "matrix":
        Z, planted = speller.unknown((m, k)), G @ H.T
    else:
        Z, planted = speller.unknown((m, m), symmetric=True), G @ G.T
    y, beside = speller.unknown((2,)), rng.standard_normal(2)
    x, at = cp.hstack([cp.vec(Z, order="C"), y]), np.concatenate([planted.ravel(), beside])
    atoms = []

    def term():
        """A convex term, and its value at the planted point."""
        own = {"vector": [], "matrix": [OF_MATRIX], "definite": [OF_DEFINITE]}[kind]
        tables = [OF_ANY, OF_ANY, OF_POSITIVE, *own, *own]
        table = tables[rng.integers(len(tables))]
        atoms.append(name := list(table)[rng.integers(len(table))])
        if table is OF_MATRIX or table is OF_DEFINITE:
            there = rng.standard_normal(planted.shape) if table is OF_MATRIX else planted + np.eye(m)
            argument = Z + (there - planted)
        else:
            height = rng.integers(3, 8)
            A = rng.standard_normal((height, len(at))) if rng.random() < 0.6 else np.eye(len(at))[:height]
            there = rng.uniform(0.5, 2, len(A)) if table is OF_POSITIVE else 0.5 * rng.standard_normal(len(A))
            argument = A @ x + (there - A @ at)
        return table[name](argument), float(table[name](cp.Constant(there)).value)

    objective = sum(rng.uniform(0.3, 2) * term()[0] for _ in range(rng.integers(1, 3)))
    noisy = at + rng.choice([0.1, 1]) * rng.standard_normal(len(at))
    keeper = rng.integers(5) if not limited or rng.random() < 0.3 else 0  # what keeps the optimum finite
    objective += [cp.sum_squares(x - noisy), cp.norm1(x - noisy) + cp.sum_squares(x - at), 0, 0, noisy @ x][keeper]
    constraints = [[], [], [x >= at - 1, x <= at + 2], [cp.norm(x - at) <= 2], [cp.abs(x - at) <= 1]][keeper]
    for choice in rng.integers(6, size=rng.integers(0, 4)):
        A = rng.standard_normal((rng.integers(1, 3), len(at)))
        if choice < 2:
            expression, value = term()
            constraints.append(expression <= value + rng.uniform(0.05, 0.5))
        else:
            linear = A @ x == A @ at, A @ x <= A @ at + 0.1, x[:2] >= at[:2] - 0.1, x >= -1e6
            constraints.append(linear[choice - 2])
    if kind != "vector":
        matrix = speller.lines(Z, kind == "definite")
        constraints += [matrix >> 0] if kind == "definite" else []
        constraints += [lr.rank(matrix) <= rank] if limited else []
    feasible = limited or rng.random() > 1 / 12
    if not feasible:
        steps = np.eye(len(at))[1:] - np.eye(len(at))[:-1]
        constraints += [steps @ (x - at) >= 1, x[0] >= at[0], x[-1] <= at[-1] + len(at) - 2]
    goal = cp.Maximize(-objective) if rng.random() < 0.2 else cp.Minimize(objective)
    limit = (Z, rank) if limited else None
    return Drawn(
        cp.Problem(goal, constraints), [Z, y], [planted, beside], feasible, limit, 1e-14 * speller.offset, atoms
    )
