"""A scikit-learn imputer."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lrmodel.data.checks import one_of
from lrmodel.data.extras import needs_extra
from lrmodel.data.observations import observe
from lrmodel.linalg.arrays import EPS, Array
from lrmodel.linalg.rowfit import RowFit
from lrmodel.models.completing import completion

with needs_extra("sklearn", "lrmodel.estimators"):
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

__all__ = ["LowRankImputer", "NoDataWarning"]

# Of a column's mean: a smaller spread, as between 0.3 and 0.1 + 0.2, is that of a constant.
_CONSTANT_SPREAD = 8 * EPS


class NoDataWarning(UserWarning):
    """The data say nothing about a column, or about some gaps."""


class LowRankImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill the gaps (NaN) of a table from a low-rank model of its columns.

    `fit` minimises ½‖e‖² + λ‖X‖_*, where e is the error on the observed cells of the standardised table. With
    X = U S Vᵀ and R = V √S, `transform` gives a row b the values R l, where l minimises ½‖b − R l‖² + ½λ‖l‖² over
    its observed cells. Each row of X solves that problem, so training rows get the values of the fit. Observed
    cells are never changed.

    Parameters
    ----------
    penalty
        λ, for the standardised table, or "auto" to choose it on held-out cells.
    center, scale
        Whether to subtract each column's mean, and to divide by its root mean square after that.
    without_data
        What to put in a gap that the row's other cells say nothing about, as in an empty row: the column's
        "mean", with a `NoDataWarning`, or "nan".
    keep_empty_features
        A column without data in `fit` is dropped, with a `NoDataWarning`. If True, it passes through unfilled.
    tol
        The relative gap to which the fit is certified.
    random_state
        Chooses the held-out cells.

    Attributes
    ----------
    result_
        The `Result` for the standardised table, with its status, bound, gap, `prove()` and `details.path`.
    penalty_, rank_
        λ, and the rank of the fit.
    components_
        Rᵀ, of shape (rank_, n_features_in_).
    mean_, scale_
        Each column's mean (NaN without data), and what it was divided by.
    empty_features_
        The positions of the columns without data.
    """

    def __init__(
        self,
        penalty: float | str = "auto",
        *,
        center: bool = True,
        scale: bool = True,
        without_data: str = "mean",
        keep_empty_features: bool = False,
        tol: float = 1e-6,
        random_state: Any = 0,
    ) -> None:
        self.penalty = penalty
        self.center = center
        self.scale = scale
        self.without_data = without_data
        self.keep_empty_features = keep_empty_features
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "LowRankImputer":
        """Learn the model from X, of shape (n_samples, n_features). `y` is ignored."""
        one_of("without_data", self.without_data, ["mean", "nan"])
        for name in ("center", "scale", "keep_empty_features"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise TypeError(f"{name} must be True or False, not {getattr(self, name)!r}")
        if not isinstance(self.penalty, str | Real):
            raise TypeError(f'penalty must be a positive number or "auto", not {self.penalty!r}')
        X = validate_data(self, _with_nan(X), dtype=np.float64, ensure_all_finite="allow-nan")
        seen = ~np.isnan(X)
        if not seen.any():
            raise ValueError("X has no observed cells")
        self._measure(X, seen)
        # A cell can be held out only if its row and its column have others. With no such cell, λ cannot be chosen.
        choosable = (seen & (seen.sum(axis=0) > 1) & (seen.sum(axis=1) > 1)[:, None]).any()
        penalty = 1.0 if self.penalty == "auto" and not choosable else self.penalty
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(1 << 31)
        self.result_ = completion((X - self._offset) / self.scale_, penalty=penalty).solve(tol=self.tol, seed=seed)
        _, s, Vh = self.result_.factors
        self.components_, self.rank_, self.penalty_ = np.sqrt(s)[:, None] * Vh, len(s), self.result_.details.penalty
        self.empty_features_ = np.flatnonzero(~seen.any(axis=0))
        if len(self.empty_features_) and not self.keep_empty_features:
            names = super().get_feature_names_out()[self.empty_features_]
            message = f"no data in the columns {_some(names)}: they are dropped, unless keep_empty_features=True"
            warnings.warn(message, NoDataWarning, stacklevel=2)
        return self

    def transform(self, X: Any) -> Any:
        """X with its gaps filled, without refitting. Each row's values depend on that row alone."""
        check_is_fitted(self)
        X = validate_data(
            self, _with_nan(X), dtype=[np.float64, np.float32], ensure_all_finite="allow-nan", reset=False, copy=True
        )
        gaps = np.isnan(X)
        rows = np.flatnonzero(gaps.any(axis=1))
        if len(rows):
            X[rows] = np.where(gaps[rows], self._estimates(X[rows], rows), X[rows])
        return X[:, self._kept]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that `transform` returns."""
        return super().get_feature_names_out(input_features)[self._kept]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _kept(self) -> Any:
        return slice(None) if self.keep_empty_features or not len(self.empty_features_) else ~np.isnan(self.mean_)

    def _measure(self, X: Array, seen: Array) -> None:
        """Set the columns' means and scales."""
        count = np.maximum(seen.sum(axis=0), 1)
        # The mean of the differences from one cell is exact for a constant column, whose scale is then no noise.
        first = X[seen.argmax(axis=0), np.arange(X.shape[1])]
        self.mean_ = first + np.nansum((X - first) / count, axis=0)
        self._offset = np.nan_to_num(self.mean_) * self.center
        deviations = np.nan_to_num(X - self._offset)
        largest = np.where(deviations.any(axis=0), np.abs(deviations).max(axis=0), 1)  # so that no square overflows
        spread = largest * np.sqrt(np.sum((deviations / largest) ** 2, axis=0) / count)
        level = np.abs(self._offset)
        spread = np.where(spread <= _CONSTANT_SPREAD * level, level, spread)
        self.scale_ = np.where((spread > 0) & self.scale, spread, 1.0)

    def _estimates(self, X: Array, rows: Array) -> Array:
        """The model's values for all cells of X, which holds these `rows` of the user's table."""
        Z, R = (X - self._offset) / self.scale_, self.components_.T
        Z[:, self.empty_features_] = np.nan
        seen, fitted = ~np.isnan(Z), np.zeros_like(Z)
        if self.rank_ and seen.any():
            found = observe(Z)
            fitted = RowFit(found.pattern, found.values, np.ones_like(found.values), self.penalty_).fit(R).L @ R.T

        # A row tells about a column only if it has a cell in that column's part of the training pattern.
        part, parts = self.result_.details.column_part, self.result_.details.parts
        reached = np.zeros((len(Z), parts + 1), bool)  # the last is for the empty columns, whose part is −1
        i, j = np.nonzero(seen)
        reached[i, part[j]] = True
        informed = reached[:, part]
        if self.without_data == "mean" and len(blind := rows[(~informed & (part >= 0)).any(axis=1)]):
            warnings.warn(
                f"the data say nothing about gaps in the rows {_some(blind)}: they get their columns' means, which "
                'are not estimates for those rows. without_data="nan" leaves them empty',
                NoDataWarning,
                stacklevel=4,  # past scikit-learn's wrapper
            )
        fallback = self.mean_ if self.without_data == "mean" else np.nan
        return np.where(informed, fitted * self.scale_ + self._offset, fallback)


def _with_nan(X: Any) -> Any:
    """X with NaN in its gaps. scikit-learn reads what lies under a mask, fails on NA, and takes NaT for a number."""
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data)
    if isinstance(X, pd.DataFrame):
        if dates := [name for name, dtype in X.dtypes.items() if dtype.kind in "mM"]:
            raise TypeError(f"X must hold numbers, and its column {dates[0]!r} holds dates or durations")
        for name, column in X.items():
            if column.dtype.kind not in "biufc":
                _refuse_text(name, column.dropna().astype(object))
        if any(map(pd.api.types.is_object_dtype, X.dtypes)):
            return pd.DataFrame(X.to_numpy(object, copy=True, na_value=np.nan), X.index, X.columns)
    elif hasattr(X, "iter_columns"):  # polars
        for column in X.iter_columns():
            if not column.dtype.is_numeric():
                _refuse_text(column.name, column.drop_nulls())
    return X


def _refuse_text(name: Any, cells: Any) -> None:
    for cell in (cell for cell in cells if isinstance(cell, str)):
        try:
            float(cell)
        except ValueError:
            raise TypeError(
                f"X must hold numbers, and its column {name!r} holds text such as {cell!r:.40}. Select the columns "
                "of numbers, as a ColumnTransformer does, or fill categories with lrmodel.categorical_completion"
            ) from None


def _some(names: Array) -> str:
    return ", ".join(map(repr, names[:5].tolist())) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
