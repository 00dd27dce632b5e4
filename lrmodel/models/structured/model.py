"""Structured low-rank approximation."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from lrmodel.core.answer import Posed
from lrmodel.core.cross_check import CrossCheck
from lrmodel.core.loop import drive
from lrmodel.core.result import Result
from lrmodel.core.settings import Settings
from lrmodel.data import containers
from lrmodel.data.checks import one_of, whole_number
from lrmodel.data.labels import Labels
from lrmodel.linalg.arrays import Array, adjoint
from lrmodel.models.completion.normalise import unit_of
from lrmodel.models.ready import ReadyModel
from lrmodel.models.structured.answer import StructuredAnswer, StructuredDetails, StructuredSetting
from lrmodel.models.structured.form.affine import NotAffineError, StructureMap
from lrmodel.models.structured.form.scaling import StructuredScaling, read_coupling, read_weights
from lrmodel.models.structured.form.shifts import Polynomials
from lrmodel.models.structured.formulas import formulas
from lrmodel.models.structured.times.indexes import index_of, require_even, require_same_rows

if TYPE_CHECKING:
    import cvxpy as cp

    from lrmodel.core.verdict import Standard, Verdict


def structured(
    p: Any, structure: Callable[[Array], Any], rank: int, weights: Any = None, weight_matrix: Any = None
) -> "StructuredModel":
    """A model that minimises Σ w·|p̂ − p|² subject to rank structure(p̂) ≤ `rank`.

    The solution is p̂, in p's container. `details` gives the kernel, and for series their poles.

    Parameters
    ----------
    p
        Real or complex, of any shape, and never changed. NaN, None, NA or masked values are missing.
        If a Hankel-like structure meets an index of times, they must be evenly spaced.
    structure
        An affine function from arrays like p to matrices, such as `lambda p: lrmodel.hankel(p, 4)`.
    weights
        One for each parameter, or anything that broadcasts to them: 0 means missing, and infinity fixed.
        "frobenius" minimises ‖structure(p̂) − structure(p)‖² instead.
    weight_matrix
        A dense or sparse W ⪰ 0 for the cost (p̂ − p)ᴴW(p̂ − p), where p is flattened by rows.
    """
    values, labels = read_parameters(p, "p")
    rank = whole_number("rank", rank)
    if not callable(structure):
        raise TypeError(f"structure must be a function such as lambda p: lrmodel.hankel(p, 4), not {structure!r:.60}")
    if weights is not None and weight_matrix is not None:
        raise ValueError("give weights or weight_matrix, not both")
    if frobenius := isinstance(weights, str):
        one_of("weights, as a word,", weights, ["frobenius"])
    coupling = None if weight_matrix is None else read_coupling(weight_matrix, values)
    if coupling:
        weights = coupling[0].diagonal().real.reshape(values.shape)
    w = read_weights(values, None if frobenius else weights, "p")
    affine, split = _read_structure(structure, values, unit_of(values[w > 0]))
    if np.ndim(weights) == values.ndim:
        require_same_rows(p, "p", weights, "weights")
    if index_of(p) is not None and _has_shifts(affine):
        require_even(p, "p")
    if split:
        w = np.repeat(w, 2)
        coupling = coupling and (_of_parts(coupling[0]), _of_parts(coupling[1]))
    if frobenius:
        # A value that is not in the matrix keeps a weight of its own, so that it stays as it is.
        unused = sp.diags_array((abs(affine.linear).sum(axis=0) == 0) * 1.0)
        root = sp.vstack([affine.linear, unused]) @ sp.diags_array(w.ravel())
        if root.dtype.kind == "c" and (split or values.dtype.kind != "c"):
            root = sp.vstack([root.real, root.imag])
        coupling = (adjoint(root) @ root).tocsr(), root.tocsc()
        w = coupling[0].diagonal().real
    m, n = affine.shape
    title = f"structured approximation of {values.size:,} parameters in {m:,} × {n:,}, at rank {rank}"
    return StructuredModel(values, w, affine, rank, title, labels, coupling=coupling)


def read_parameters(data: Any, name: str) -> tuple[Array, Labels]:
    """A copy of the numbers, with NaN in the gaps, and how to put others back in the same container."""
    pandas, xarray = sys.modules.get("pandas"), sys.modules.get("xarray")
    labels = Labels()
    if pandas and isinstance(data, pandas.Series):
        labels = Labels(container=partial(pandas.Series, index=data.index, name=data.name))
    elif xarray and isinstance(data, xarray.DataArray):
        labels = Labels(container=partial(data.copy().copy, False))
    elif hasattr(data, "columns"):
        entries = containers.read(data, name)
        data, labels = entries.values, Labels(container=entries.labels.container)
    values = np.array(containers.numbers(data, name), order="C")
    if not values.ndim or np.isnan(values).all():
        raise ValueError(f"{name} must be an array with at least one observed value")
    return values, labels


def _has_shifts(affine: StructureMap) -> bool:
    """Whether the middle parameter recurs in other rows and columns, as a sample does in a Hankel matrix."""
    uses = affine.linear[:, [affine.linear.shape[1] // 2]].nonzero()[0]
    return all(len(set(lines)) > 1 for lines in np.divmod(uses, affine.shape[1]))


def _of_parts(matrix: Any) -> Any:
    """The real matrix that acts on real and imaginary parts in turn."""
    return (sp.kron(matrix.real, np.eye(2)) + sp.kron(matrix.imag, [[0, -1], [1, 0]])).tocsc()


def _read_structure(structure: Callable[[Array], Any], values: Array, unit: float) -> tuple[StructureMap, bool]:
    """The map, and whether it had to be taken as one of the parameters' real and imaginary parts."""

    def function(flat: Array) -> Array:
        with np.errstate(all="ignore"):
            matrix = structure(flat.view(values.dtype).reshape(values.shape))
        if sp.issparse(matrix) or "cvxpy" in type(matrix).__module__:
            matrix = matrix.toarray() if sp.issparse(matrix) else matrix.value
        matrix = containers.numbers(matrix, "structure(p)")
        if matrix.ndim != 2 or not matrix.size:
            raise ValueError(f"structure(p) must be a matrix, but has the shape {matrix.shape}")
        return matrix

    try:
        return StructureMap.of(function, values.size, values.dtype, unit), False
    except NotAffineError:
        if values.dtype.kind != "c":
            raise
    return StructureMap.of(function, 2 * values.size, float, unit), True  # it takes conjugates


class StructuredModel(ReadyModel):
    """What `structured` and its applications return. `weights` has one entry for each column of the structure."""

    def __init__(
        self,
        values: Array,
        weights: Array,
        structure: StructureMap,
        rank: int,
        title: str,
        labels: Labels | None = None,
        *,
        coupling: tuple[Any, Any] | None = None,
        polynomials: Polynomials | None = None,
        describe: Callable[[StructuredAnswer, StructuredDetails], Any] | None = None,
    ) -> None:
        if not weights.any():
            raise ValueError("there is nothing to fit: every value is missing or has the weight 0")
        super().__init__(labels or Labels())
        scaled = StructuredScaling.of(
            self._flat(values, weights.size), weights.ravel(), structure, rank, coupling, polynomials
        )
        self._setting = StructuredSetting(scaled, structure, values, title, self._labels, describe)

    @staticmethod
    def _flat(values: Array, size: int) -> Array:
        return values.ravel() if size == values.size else values.ravel().view(float)

    def _new_variable(self) -> "cp.Variable":
        import cvxpy as cp

        like = self._setting.like
        return cp.Variable(like.shape, name="p", complex=like.dtype.kind == "c")

    @cached_property
    def problem(self) -> "cp.Problem":
        """The model in cvxpy, in the data's units."""
        import cvxpy as cp

        from lrmodel.language.atoms import rank
        from lrmodel.models.recipes.fitting import fit

        scaled, S, form = self._setting.scaled, self._setting.structure, self._setting.scaled.form
        p = self.variable if self.variable.ndim == 1 else self.variable.flatten(order="C")
        if p.size < len(form.data):
            p = cp.vstack([cp.real(p), cp.imag(p)]).flatten(order="F")
        if S.index is not None and S.index.min() >= 0:
            matrix = p[S.index]
        else:
            matrix = cp.reshape(S.linear @ p, S.shape, order="C") + S.offset
        data = form.data * scaled.unit
        objective, constraints = fit(p, data, form.weights * scaled.weight_unit)
        if form.coupling:
            objective = cp.sum_squares((form.coupling[1] * scaled.weight_unit**0.5) @ (p - data))
        return cp.Problem(cp.Minimize(objective), [*constraints, rank(matrix) <= form.rank // form.copies])

    def __repr__(self) -> str:
        return f"<Model: {self._setting.title}>"

    def _check(self, answer: Any, dual: Any, standard: "Standard") -> "Verdict":
        """A small singular value is not enough: a point of exact rank must confirm the cost."""
        verdict, tol = super()._check(answer, dual, standard), standard.tol
        if verdict.status in ("violates", "suboptimal"):
            return verdict
        given = self.variable.value if answer is None else answer
        settings = Settings(tol=tol, restarts=0, options={"lifted": False})
        posed = self._pose(settings, given[self.variable] if isinstance(given, Mapping) else given, lambda _: None)
        found = drive(posed.form, replace(settings, atol=standard.atol, objective=posed.objective), posed.start)
        nearest, claimed = found.upper.value, posed.objective.inverse(verdict.value)
        if found.tolerance.gap(nearest, claimed, found.enclosed().enclosure) <= tol:
            return verdict
        reason = (
            "its matrix has a small singular value, but no parameters of exactly this rank were found near it: "
            f"a descent from it ends at the cost {self._setting.scaled.objective(nearest):.6g}."
        )
        return replace(verdict, status="violates", reason=reason)

    def cross_check(self, methods: Sequence[str] | None = None, *, tol: float = 1e-6, atol: float = 0.0) -> CrossCheck:
        """See `Model.cross_check`. By default against ADMM, since Cadzow's iteration does not reach an optimum."""
        return super().cross_check(("varpro", "admm") if methods is None else methods, tol=tol, atol=atol)

    def _formulas(self) -> list[str]:
        return formulas(self._setting.scaled.form, self._setting.structure.shape)

    def _pose(self, settings: Settings, start: Any, show: Callable[[str], None]) -> Posed:
        scaled, like, point = self._setting.scaled, self._setting.like, None
        if isinstance(start, Result) and start.outcome.form is scaled.form:
            point = start.outcome.upper.point
        elif (given := start.answer.matrix() if isinstance(start, Result) else start) is not None:
            values = containers.numbers(given, "start")
            if values.shape != like.shape or not np.isfinite(values).all():
                raise ValueError(f"start must be finite and have the solution's shape {like.shape}, not {values.shape}")
            if values.dtype.kind == "c" and like.dtype.kind != "c":
                raise TypeError("start is complex, but the data are real")
            point = scaled.inward(self._flat(values.astype(like.dtype, order="C"), len(scaled.form.data)))
        return Posed(scaled.form, partial(StructuredAnswer, self._setting, variables=self._variables), point)
