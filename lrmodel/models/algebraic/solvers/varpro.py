"""Levenberg–Marquardt on the kernel θ, with each point eliminated by its projection onto the curve."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.spatial import KDTree

from lrmodel.core.form import Candidate
from lrmodel.core.restarts import Enough, Starts
from lrmodel.core.rounding import ROUNDING
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.core.tolerance import FEASIBILITY
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.marquardt import Expansion, descend
from lrmodel.models.algebraic.form import Algebraic, Curve

_ENOUGH = [Enough(starts=4)]
_NEWTON_STEPS = 30  # to land a point on the curve
_SLIDES = 20  # along the curve, to the foot of the perpendicular
_UNEVEN = 1e2  # coordinates whose sizes differ by more are each taken in its own unit for a start
_UPRIGHT = 1e-6  # the sine of a correction's angle to the normal; the cost errs by its square


def _land(form: Algebraic, kernel: Array, P: Array) -> tuple[Array, Array]:
    """Newton's method along the gradient: points on the curve, NaN where it failed, and the unit normals."""
    Q = P.copy()
    normals = np.full(P.shape, np.nan)
    flying = np.arange(len(P))
    with np.errstate(all="ignore"):
        for _ in range(_NEWTON_STEPS):
            f, gradient, on = form.level(kernel, Q[flying])
            length = np.linalg.norm(gradient, axis=1, keepdims=True)
            normals[flying[on]] = np.nan_to_num(gradient / length)[on]
            flying = flying[~on]
            step = (f[:, None] * gradient / length**2)[~on]
            if not len(flying):
                break
            Q[flying] -= step
    Q[flying] = np.nan
    return Q, normals


def _project(form: Algebraic, kernel: Array) -> Array | None:
    """Each point's foot on the curve, or None if the curve was not found."""
    P = form.points
    Q, normals = _land(form, kernel, P)
    if not (landed := np.isfinite(Q).all(axis=1)).any():
        return None
    # Another point's foot may be nearer than a point's own, on another branch.
    nearest = np.flatnonzero(landed)[KDTree(Q[landed]).query(P)[1]]
    Q = Q[nearest]
    normals = normals[nearest]
    reach = np.ones((len(P), 1))
    for _ in range(_SLIDES):
        e = P - Q
        along = e - normals * np.sum(e * normals, axis=1, keepdims=True)
        distance = np.linalg.norm(e, axis=1)
        k = np.flatnonzero(np.linalg.norm(along, axis=1) > _UPRIGHT * distance + 1e-12)
        if not len(k):
            break
        moved, turned = _land(form, kernel, Q[k] + reach[k] * along[k])
        nearer = np.linalg.norm(P[k] - moved, axis=1) < distance[k]
        Q[k[nearer]], normals[k[nearer]] = moved[nearer], turned[nearer]
        reach[k[~nearer]] /= 2
    return Q


@dataclass(frozen=True, eq=False)
class _CurveTrial:
    form: Algebraic
    curve: Curve
    cost: float

    @classmethod
    def at(cls, form: Algebraic, kernel: Array) -> "_CurveTrial":
        kernel = kernel / np.linalg.norm(kernel)
        if (Q := _project(form, kernel)) is None:
            return cls(form, Curve(kernel, form.points), math.inf)
        return cls(form, Curve(kernel, Q), float(np.sum((Q - form.points) ** 2)))

    def expansion(self) -> Expansion:
        """A change of θ moves a point's signed distance by φ(p̂)ᵀδθ / ‖∇f‖."""
        phi, slopes = self.form.features(self.curve.points)
        gradient = (slopes @ self.curve.kernel).T
        length = np.linalg.norm(gradient, axis=1).clip(1e-12)
        distance = np.sum((self.form.points - self.curve.points) * gradient, axis=1) / length
        J = phi @ self._tangents() / length[:, None]
        return Expansion(distance @ J, J.T @ J, J.T @ J, np.ones(J.shape[1]))

    def moved(self, step: Array) -> "_CurveTrial":
        return self.at(self.form, self.curve.kernel + self._tangents() @ step)

    def _tangents(self) -> Array:
        return scipy.linalg.null_space(self.curve.kernel[None])


def _taubin(form: Algebraic, P: Array) -> Array:
    """The θ that minimises Σf² / Σ‖∇f‖², which is exact for points on a curve."""
    uneven = not form.sphere and 0 < _UNEVEN * form.typical.min() < form.typical.max()
    units = form.typical if uneven else np.ones(P.shape[1])
    phi, slopes = form.features(P / units)
    mean = phi[:, 1:].mean(axis=0)
    G = slopes.reshape(-1, phi.shape[1])[:, 1:]
    weights, axes = np.linalg.eigh(G.T @ G)
    whitening = axes / np.sqrt(weights.clip(1e-12 * weights[-1]))
    theta = whitening @ np.linalg.svd(np.linalg.qr((phi[:, 1:] - mean) @ whitening, mode="r"))[2][-1]
    theta = np.concatenate([[-mean @ theta], theta])
    return theta / np.prod(units**form.exponents, axis=1) if uneven else theta


def _run(form: Algebraic, request: Request) -> Candidates:
    P, size = form.points, form.basis.shape[1]
    noise = len(P) * (ROUNDING * form.typical.min()) ** 2
    yield Candidate(None, (), steps=0, final=form.degree == 1)  # the hyperplane may be optimal already
    starts = Starts(request.tol, noise)
    while not starts.suffice(_ENOUGH, request.restarts):
        if len(starts) > 0:
            kernel = _taubin(form, request.rng.permutation(P)[:size])  # about as few points as determine a curve
        else:
            kernel = request.start.kernel if request.start else _taubin(form, P)
        trial = first = _CurveTrial.at(form, kernel)
        yield Candidate(first.curve, None, promising=False, final=first.cost <= noise)
        for trial in descend(first, FEASIBILITY * request.tol, noise):
            yield Candidate(trial.curve, None, promising=False)
        yield Candidate(None, None, promising=False, steps=0, final=True)
        starts.record(trial.cost)
    return True


SOLVER = Solver("varpro", _run, lambda form: True, max_iterations=10_000)
