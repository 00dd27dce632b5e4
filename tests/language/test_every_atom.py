"""Every atom, constraint class and variable attribute that cvxpy exports is solved as by Clarabel, or refused by name.

The lists come from cvxpy itself, so one that a new release adds fails here until it has a case.
"""

import inspect
import warnings

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from cvxpy.transforms.partial_optimize import partial_optimize

import lrmodel as lr
from lrmodel.language.trees import bottom_up

rng = np.random.default_rng(0)
C = rng.standard_normal((3, 3))
P = C @ C.T + np.eye(3)
t, s = cp.Variable(name="t"), cp.Variable(nonneg=True, name="s")
x, y, z = cp.Variable(3, name="x"), cp.Variable(3, name="y"), cp.Variable(3, complex=True, name="z")
X, Y, Z = cp.Variable((3, 3), name="X"), cp.Variable((2, 3), name="Y"), cp.Variable((2, 3), complex=True, name="Z")
S, R = cp.Variable((3, 3), symmetric=True, name="S"), cp.Variable((3, 3), symmetric=True, name="R")
H = cp.Variable((2, 2), hermitian=True, name="H")
T, B = cp.Variable((2, 2, 3), name="T"), cp.Variable((2, 2, 2), symmetric=True, name="B")
flag = cp.Variable(2, boolean=True, name="flag")


def along_axes(atom, *more):
    return [atom(Y, *more), atom(Y, *more, axis=1, keepdims=True), atom(T, *more, axis=1)]


ATOMS = {
    "abs": lambda: [cp.abs(Y), cp.abs(Z), cp.abs(T)],
    "block": lambda: [cp.block([[X, Y.T], [Y, np.eye(2)]])],
    "bmat": lambda: [cp.bmat([[X, cp.abs(Y).T], [Y, np.eye(2)]])],
    "broadcast_to": lambda: [cp.broadcast_to(x, (2, 2, 3)), cp.broadcast_to(cp.abs(x), (2, 3))],
    "concatenate": lambda: [cp.concatenate([T, 2 * T], axis=1), cp.concatenate([Y, C], axis=None)],
    "conj": lambda: [cp.conj(Z)],
    "conv": lambda: [cp.conv(C[0], x)],
    "convolve": lambda: [cp.convolve(C[0], x), cp.convolve(C[0] + 1j, z), cp.convolve(P[0] ** 2, cp.abs(x))],
    "cummax": lambda: [cp.cummax(x), cp.cummax(Y, axis=1)],
    "cumsum": lambda: [cp.cumsum(Z, axis=1), cp.cumsum(T, axis=2), cp.cumsum(cp.abs(x))],
    "cvar": lambda: [cp.cvar(x, 0.5)],
    "deep_flatten": lambda: [cp.deep_flatten([Y, [x, t]])],
    "diag": lambda: [cp.diag(x), cp.diag(x, -1), cp.diag(X, 1), cp.diag(z)],
    "diff": lambda: [cp.diff(x, 2), cp.diff(Y, axis=1)],
    "dotsort": lambda: [cp.dotsort(Y, C[0]), cp.dotsort(x, np.ones(2))],
    "einsum": lambda: [cp.einsum("ij,kj->ik", Y, C), cp.einsum("ii", X)],
    "entr": lambda: [cp.entr(Y)],
    "exp": lambda: [cp.exp(T), cp.exp(cp.norm(x))],
    "geo_mean": lambda: [
        cp.geo_mean(x),
        cp.geo_mean(x, [0.2718, 0, 0.7]),
        cp.geo_mean(x, [0, 1, 0]),
        cp.geo_mean(x, [1, 2, np.pi], approx=False),
        cp.geo_mean(Y, axis=1, keepdims=True),
    ],
    "harmonic_mean": lambda: [cp.harmonic_mean(x)],
    "hermitian_wrap": lambda: [cp.hermitian_wrap(2 * H)],
    "hstack": lambda: [cp.hstack([x, 1, cp.norm(y)]), cp.hstack([Y, Z])],
    "huber": lambda: [cp.huber(Y, 0.5), cp.huber(x, cp.Parameter(nonneg=True, value=0.3)), cp.huber(Y, 0.5, t)],
    "imag": lambda: [cp.imag(Z), cp.imag(1j * Y)],
    "inv_pos": lambda: [cp.inv_pos(Y)],
    "inv_prod": lambda: [cp.inv_prod(x), cp.inv_prod(x, approx=False)],
    "kl_div": lambda: [cp.kl_div(x, y), cp.kl_div(Y, 2), cp.kl_div(P[0] ** 2, x)],
    "kron": lambda: [cp.kron(C[:2], Y), cp.kron(Y, C[:2]), cp.kron(1j * C[:2] + 1, Z)],
    "lambda_max": lambda: [cp.lambda_max(M) for M in (S, X, H, B, T[:, :, :2])],
    "lambda_min": lambda: [cp.lambda_min(S), cp.lambda_min(B)],
    "lambda_sum_largest": lambda: [cp.lambda_sum_largest(S, 1.5), cp.lambda_sum_largest(H, 1)],
    "lambda_sum_smallest": lambda: [cp.lambda_sum_smallest(S, 2)],
    "log": lambda: [cp.log(Y), cp.log(cp.min(x))],
    "log1p": lambda: [cp.log1p(x)],
    "log_det": lambda: [cp.log_det(S), cp.log_det(H)],
    "log_normcdf": lambda: [cp.log_normcdf(x)],
    "log_sum_exp": lambda: along_axes(cp.log_sum_exp),
    "loggamma": lambda: [cp.loggamma(t)],
    "logistic": lambda: [cp.logistic(Y)],
    "matmul": lambda: [C @ Y.T, Z @ sp.csr_array(C), x @ C[0], T @ C, C[:2, :2] @ T, P**2 @ cp.abs(x)],
    "matrix_frac": lambda: [cp.matrix_frac(x, S), cp.matrix_frac(Y.T, X), cp.matrix_frac(x, P), cp.matrix_frac(Z, H)],
    "max": lambda: along_axes(cp.max),
    "maximum": lambda: [cp.maximum(Y, x, 0.7)],
    "mean": lambda: along_axes(cp.mean)[:2],
    "min": lambda: along_axes(cp.min),
    "minimum": lambda: [cp.minimum(x, y, 0.7)],
    "mixed_norm": lambda: [cp.mixed_norm(Y, 2, 1), cp.mixed_norm(Y, 1, "inf")],
    "moveaxis": lambda: [cp.moveaxis(T, [0], [2])],
    "multiply": lambda: [cp.multiply(C[0], T), cp.multiply(sp.eye_array(3), X), cp.multiply(1j + C[0], Z), Y / C[0]],
    "neg": lambda: [cp.neg(x - 1)],
    "norm": lambda: [cp.norm(Y, p) for p in (1, 2, "inf", "fro", "nuc")] + [cp.norm(Z, 2, axis=0)],
    "norm1": lambda: [*along_axes(cp.norm1), cp.norm1(Z)],
    "norm2": lambda: [cp.norm2(x)],
    "normNuc": lambda: [cp.normNuc(Y), cp.normNuc(Z), cp.maximum(cp.normNuc(Z), 1)],
    "norm_inf": lambda: [*along_axes(cp.norm_inf), cp.norm_inf(z)],
    "outer": lambda: [cp.outer(x, C[0])],
    "partial_trace": lambda: [cp.partial_trace(cp.kron(C[:2, :2], X), (2, 3), axis=1)],
    "partial_transpose": lambda: [cp.partial_transpose(cp.kron(C[:2, :2], X), (2, 3), axis=1)],
    "permute_dims": lambda: [cp.permute_dims(T, (2, 0, 1))],
    "perspective": lambda: [
        cp.perspective(cp.sum_squares(x - 1), s),
        cp.perspective(cp.sum(cp.log(x)), s),
        cp.perspective(cp.sum(x) + 1, s),
        cp.perspective(cp.sigma_max(Y - 1), s),
    ],
    "pnorm": lambda: [
        *(cp.pnorm(x, p) for p in (3, 1.2345, 0.5, -1)),
        cp.pnorm(z, 3),
        cp.pnorm(x, np.pi, approx=False),
        *along_axes(cp.pnorm, 2),
    ],
    "pos": lambda: [cp.pos(x - 1)],
    "power": lambda: [
        *(cp.power(x - 1, p) for p in (1, 2, 2.0, 3, 4, 4.0, 6, 0.5, 1.5, -1)),
        *(cp.power(x - 1, p, approx=False) for p in (6, np.pi, 0.3, -0.7)),
    ],
    "promote": lambda: [cp.promote(cp.abs(t), (2, 2))],
    "psd_wrap": lambda: [cp.quad_form(x, cp.psd_wrap(P))],
    "ptp": lambda: along_axes(cp.ptp)[:2],
    "quad_form": lambda: [
        cp.quad_form(x, P),
        cp.quad_form(x, -sp.eye_array(3)),
        cp.quad_form(z, P + 0.3j * (C - C.T)),
        cp.quad_form(C[0], X),
        cp.maximum(cp.quad_form(x, P), 1),
    ],
    "quad_over_lin": lambda: [cp.quad_over_lin(Y, 2), cp.quad_over_lin(z, t), cp.quad_over_lin(Y, t, axis=0)],
    "real": lambda: [cp.real((1 + 2j) * Z)],
    "rel_entr": lambda: [cp.rel_entr(x, y), cp.rel_entr(2, x)],
    "reshape": lambda: [cp.reshape(T, (3, 4), order=order) for order in "CF"],
    "scalar_product": lambda: [cp.scalar_product(C[0], x)],
    "scalene": lambda: [cp.scalene(x - 1, 2, 3)],
    "sigma_max": lambda: [cp.sigma_max(Y), cp.sigma_max(Z), cp.square(cp.sigma_max(Y))],
    "skew_symmetric_wrap": lambda: [cp.skew_symmetric_wrap(X - X.T)],
    "sqrt": lambda: [cp.sqrt(Y)],
    "square": lambda: [cp.square(T), cp.square(cp.abs(Z)), cp.square(cp.norm(x)), cp.square(cp.pos(x))],
    "squeeze": lambda: [cp.squeeze(T[:1])],
    "stack": lambda: [cp.stack([x, y, C[0]], axis=1)],
    "std": lambda: [cp.std(x), cp.std(Y, axis=1)],
    "sum": lambda: [*along_axes(cp.sum), cp.sum(cp.abs(T), axis=(0, 2))],
    "sum_largest": lambda: [*along_axes(cp.sum_largest, 1.5), cp.sum_largest(x, 5)],
    "sum_smallest": lambda: [cp.sum_smallest(Y, 2)],
    "sum_squares": lambda: [*along_axes(cp.sum_squares), cp.sum_squares(Z)],
    "suppfunc": lambda: [
        cp.suppfunc(y, [cp.norm(y - 1) <= 1, y[0] <= 1])(x),
        cp.suppfunc(X, [X >> 0, X == X.T, cp.trace(X) <= 1])(S),
    ],
    "swapaxes": lambda: [cp.swapaxes(T, 0, 2)],
    "symmetric_wrap": lambda: [cp.lambda_max(cp.symmetric_wrap(X + X.T))],
    "tr_inv": lambda: [cp.tr_inv(S), cp.tr_inv(X + X.T)],
    "trace": lambda: [cp.trace(X), cp.trace(C @ X), cp.trace(H), cp.trace(cp.abs(X))],
    "transpose": lambda: [T.T, Z.H, Y[::-1, [2, 0, 0]], T[T.shape[0] - 1], X[C > 0]],
    "tv": lambda: [cp.tv(x), cp.tv(X)],
    "upper_tri": lambda: [cp.upper_tri(X), cp.upper_tri(X) - C[:, :1], cp.upper_tri(B)],
    "var": lambda: [cp.var(x)],
    "vdot": lambda: [cp.vdot(C[0] + 1j, z), cp.vdot(z, C[0])],
    "vec": lambda: [cp.vec(Y, order=order) for order in "CF"],
    "vec_to_upper_tri": lambda: [cp.vec_to_upper_tri(x), cp.vec_to_upper_tri(x, strict=True)],
    "von_neumann_entr": lambda: [cp.von_neumann_entr(S), cp.von_neumann_entr(H)],
    "vstack": lambda: [cp.vstack([x, Y, C])],
    "xexp": lambda: [cp.xexp(s)],
}

REFUSED_ATOMS = {
    "ceil": lambda: cp.ceil(t),
    "condition_number": lambda: cp.condition_number(S),
    "cumprod": lambda: cp.cumprod(x),
    "diff_pos": lambda: cp.diff_pos(t, s),
    "dist_ratio": lambda: cp.dist_ratio(x, C[0], C[1]),
    "eye_minus_inv": lambda: cp.eye_minus_inv(X),
    "floor": lambda: cp.floor(t),
    "gen_lambda_max": lambda: cp.gen_lambda_max(S, R),
    "gmatmul": lambda: cp.gmatmul(C, cp.Variable(3, pos=True)),
    "length": lambda: cp.length(x),
    "one_minus_pos": lambda: cp.one_minus_pos(t),
    "pf_eigenvalue": lambda: cp.pf_eigenvalue(X),
    "prod": lambda: cp.prod(x),
    "quantum_cond_entr": lambda: -cp.quantum_cond_entr(cp.Variable((4, 4), symmetric=True), (2, 2)),
    "quantum_rel_entr": lambda: cp.quantum_rel_entr(S, R),
    "resolvent": lambda: cp.resolvent(X, 2),
    "sign": lambda: cp.sign(t),
    "partial_optimize": lambda: partial_optimize(cp.Problem(cp.Minimize(cp.abs(t - s))), [s]),
    "indicator": lambda: cp.transforms.indicator([t >= 0]),
}
MADE_OF = {
    "diff_pos": "one_minus_pos",
    "resolvent": "eye_minus_inv",
    "quantum_cond_entr": "quantum_rel_entr",
}

ALPHA = np.outer([0.2, 0.3, 0.5], np.ones(3))
CONSTRAINTS = {
    "Equality": lambda: [cp.sum(T, axis=1) == 1, cp.sum(Z) == 1j],
    "Inequality": lambda: [x - 1 >= Y, cp.exp(Y) <= 2, cp.norm(Z, axis=0) <= t - 1],
    "Zero": lambda: [cp.Zero(x - 2 * y)],
    "NonNeg": lambda: [cp.NonNeg(x - 2 * y), cp.NonNeg(cp.log(Y) - 0.2)],
    "NonPos": lambda: [cp.NonPos(x - 0.8), cp.NonPos(cp.norm(x) - 1)],
    "PSD": lambda: [X >> 2 * np.eye(3), H << 0.5 * np.eye(2), B << 0.5, cp.PSD(0.5 - T[:, :, :2])],
    "SOC": lambda: [cp.SOC(t, x), cp.SOC(x - 1, Y), cp.SOC(y - 1, X, axis=1), cp.SOC(t, z)],
    "RSOC": lambda: [cp.RSOC(t - 1, s, x), cp.RSOC(x - 1, y, Y), cp.RSOC(x - 1, y, X, axis=1)],
    "ExpCone": lambda: [cp.ExpCone(x, y, Y[0]), cp.ExpCone(Y, T[0], T[1])],
    "RelEntrConeQuad": lambda: [cp.RelEntrConeQuad(x, y, Y[0] - 2, m, k) for m, k in [(1, 1), (3, 2)]],
    "PowCone3D": lambda: [cp.PowCone3D(x, y, 2 * Y[0], [0.2, 0.5, 0.9]), cp.PowCone3D(Y, T[0], -2 * T[1], 0.3)],
    "PowCone3DApprox": lambda: [cp.PowCone3DApprox(x[:1], y[:1], 3 * Y[0, :1], 0.25)],
    "PowConeND": lambda: [cp.PowConeND(X, 2 * y, ALPHA), cp.PowConeND(X, 2 * y, ALPHA.T, axis=1)],
}
REFUSED_CONSTRAINTS = {
    "FiniteSet": lambda: cp.FiniteSet(x, [0, 1]),
    "OpRelEntrConeQuad": lambda: cp.OpRelEntrConeQuad(S, R, S + R, 2, 2),
    "SvecPSD": lambda: cp.constraints.SvecPSD(x, 2),
}

CORNERS = ([0, 1, 2], [2, 1, 0])
ATTRIBUTES = {
    "nonneg": [{}, {"symmetric": True}, {"diag": True}],
    "nonpos": [{}],
    "pos": [{}],
    "neg": [{}],
    "complex": [{}, {"PSD": True}],
    "imag": [{}],
    "symmetric": [{}, {"shape": (2, 3, 3)}],
    "diag": [{}],
    "PSD": [{}, {"shape": (2, 3, 3)}],
    "NSD": [{}, {"shape": (2, 3, 3)}],
    "hermitian": [{}],
    "sparsity": [{"sparsity": CORNERS}],
    "bounds": [{"bounds": [-0.2, np.where(C > 0, 0.3, np.inf)]}, {"bounds": [cp.Parameter(value=0.1), None]}],
}
REFUSED_ATTRIBUTES = {
    "integer": {"integer": True},
    "boolean": {"boolean": True},
    "complex and symmetric": {"complex": True, "symmetric": True},
    "imag and hermitian": {"imag": True, "hermitian": True},
}


def written(cases):
    """Each case under its name and number. cvxpy warns of some spellings that it means to drop."""
    with warnings.catch_warnings(action="ignore"):
        made = {name: write() for name, write in cases.items()}
    return {f"{name}-{k}": case for name, own in made.items() for k, case in enumerate(own)}


ATOM_CASES, CONSTRAINT_CASES = written(ATOMS), written(CONSTRAINTS)


def pull(variables, centre=1.0):
    """Squares that hold each variable near its own random point."""
    rng, total = np.random.default_rng(1), 0
    for variable in variables:
        target = centre + rng.uniform(-0.7, 0.7, variable.shape)
        if variable.is_complex():
            target = target + 1j * rng.standard_normal(variable.shape)
        total += cp.sum_squares(variable - target)
    return total


def clarabel(problem):
    with warnings.catch_warnings(action="ignore"):
        problem.solve(solver="CLARABEL", canon_backend="SCIPY")
    assert problem.status == "optimal"
    return problem.solution.opt_val


def assert_as_clarabel(problem):
    expected = clarabel(problem)
    result = lr.solve(problem, tol=1e-5)
    assert result.status == "optimal"
    assert result.value == pytest.approx(expected, rel=2e-5, abs=1e-6)


def test_no_export_is_without_a_case():
    def exports(module):
        return {name: thing for name, thing in vars(module).items() if callable(thing) and not name.startswith("_")}

    cases = [*ATOM_CASES.values(), *(write() for write in REFUSED_ATOMS.values())]
    classes = {
        type(node) for case in cases for node in bottom_up(case, lambda node: not isinstance(node, cp.atoms.atom.Atom))
    }
    atoms = {name for name, thing in exports(cp.atoms).items() if thing not in classes}
    assert atoms <= {*ATOMS, *REFUSED_ATOMS}
    assert set(exports(cp.constraints)) - {"Cone", "Constraint"} == {*CONSTRAINTS, *REFUSED_CONSTRAINTS}
    assert set(cp.Variable().attributes) <= {*ATTRIBUTES, *REFUSED_ATTRIBUTES}


@pytest.mark.parametrize("name", ATOM_CASES)
def test_an_atom(name):
    atom = ATOM_CASES[name]
    weights = np.random.default_rng(2).uniform(0.2, 1, atom.shape)
    if atom.is_affine():
        parts = [cp.real(atom), cp.imag(atom)] if atom.is_complex() else [atom]
        term = sum(cp.sum_squares(part - weights) for part in parts)
    else:
        term = cp.sum(cp.multiply(weights, atom if atom.is_convex() else -atom))
    assert_as_clarabel(cp.Problem(cp.Minimize(term + pull(atom.variables()))))


@pytest.mark.parametrize("name", CONSTRAINT_CASES)
def test_a_constraint(name):
    constraint = CONSTRAINT_CASES[name]
    problem = cp.Problem(cp.Minimize(pull(constraint.variables())), [constraint])
    expected = clarabel(problem)
    duals = [dual.value for dual in constraint.dual_variables]
    result = lr.solve(problem)
    assert expected > 1e-2  # the constraint binds
    assert result.status == "optimal"
    assert result.value == pytest.approx(expected, rel=1e-5)
    for ours, theirs in zip(constraint.dual_variables, duals, strict=True):
        if theirs is not None and not name.startswith("PowCone3DApprox"):
            np.testing.assert_allclose(np.ravel(ours.value), np.ravel(theirs), atol=5e-3)


@pytest.mark.parametrize(("name", "more"), [(name, more) for name, own in ATTRIBUTES.items() for more in own], ids=str)
def test_an_attribute(name, more):
    variable = cp.Variable(**({"shape": (3, 3), name: True} | more))
    assert_as_clarabel(cp.Problem(cp.Minimize(pull([variable], centre=0) + 0.1 * cp.sum(cp.abs(variable)))))


@pytest.mark.parametrize(("more", "free"), [({"diag": True}, np.eye(3)), ({"sparsity": CORNERS}, np.eye(3)[::-1])])
def test_a_complex_variable_keeps_its_zeros_which_cvxpy_forgets(more, free):
    target = C + 1j * P
    result = lr.solve(cp.Problem(cp.Minimize(cp.sum_squares(cp.Variable((3, 3), complex=True, **more) - target))))
    np.testing.assert_allclose(result.solution, free * target, atol=1e-6)


@pytest.mark.parametrize("name", REFUSED_ATOMS)
def test_a_refused_atom(name):
    with pytest.raises(ValueError, match=MADE_OF.get(name, name)):
        lr.solve(cp.Problem(cp.Minimize(cp.sum(REFUSED_ATOMS[name]()))))


@pytest.mark.parametrize("name", [name for name, atom in vars(cp.nlp).items() if inspect.isclass(atom)])
def test_an_atom_for_nonlinear_solvers_is_refused(name):
    atom = getattr(cp.nlp, name)
    with pytest.raises(ValueError, match=name):
        lr.solve(cp.Problem(cp.Minimize(atom(t, s) if name == "atan2" else atom(t))))


def test_logic_is_refused_for_its_variables():
    with pytest.raises(ValueError, match="flag is an integer"):
        lr.solve(cp.Problem(cp.Minimize(cp.sum(~flag))))


@pytest.mark.parametrize("name", REFUSED_CONSTRAINTS)
def test_a_refused_constraint(name):
    with pytest.raises(ValueError, match=name):
        lr.solve(cp.Problem(cp.Minimize(0), [REFUSED_CONSTRAINTS[name]()]))


@pytest.mark.parametrize("name", REFUSED_ATTRIBUTES)
def test_a_refused_attribute(name):
    variable = cp.Variable((2, 2), name="V", **REFUSED_ATTRIBUTES[name])
    with pytest.raises(ValueError, match="V is (an integer|both " + name + ")"):
        lr.solve(cp.Problem(cp.Minimize(cp.norm1(variable))))
