import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import lrmodel as lr
from lrmodel.core.form import Candidate
from lrmodel.models.categorical import certificate as certificate
from lrmodel.models.categorical.solvers.loss import Loss


def ratings(shape, cuts):
    rng = np.random.default_rng(0)
    scores = rng.standard_normal((shape[0], 2)) @ rng.standard_normal((2, shape[1]))
    truth = np.digitize(scores + 0.2 * rng.standard_normal(shape), cuts)
    return truth, np.where(rng.random(shape) < 0.7, truth, np.nan)


@pytest.mark.parametrize(
    ("shape", "cuts", "kind"), [((8, 5), [0], None), ((5, 8), [-1, 0, 1], None), ((7, 3), [-1, 1], "categorical")]
)
def test_it_agrees_with_the_conic_solver(shape, cuts, kind):
    model = lr.categorical_completion(ratings(shape, cuts)[1], penalty=0.3, kind=kind)
    result = model.solve()
    assert result.status == "optimal" and result.rank > 0
    assert model.problem.objective.value == pytest.approx(result.value)
    assert model.problem.solve(solver="CLARABEL") == pytest.approx(result.value, rel=2e-6)
    assert np.linalg.norm(result.dual.toarray(), 2) <= 0.3 and result.dual.shape == model.variable.shape
    assert model.cross_check().agree


def test_one_binary_entry_has_a_closed_form():
    # Its logit is x + c, where c costs c²/404 through the four intercepts; X = 0 while the slope is below λ.
    optimum = minimize_scalar(lambda c: np.logaddexp(0, -c) + c**2 / 404).fun
    result = lr.categorical_completion([[1]], levels=[0, 1], penalty=1).solve()
    assert result.status == "optimal" and result.value == pytest.approx(optimum)


@given(st.integers(0, 1000), st.sampled_from([0, 1e-3, 1, 100]))
def test_no_dual_point_bounds_above_the_optimum(seed, size):
    result = lr.categorical_completion(ratings((5, 4), [-1, 1])[1], penalty=0.3).solve()
    form, point, rng = result.outcome.form, result.outcome.upper.point, np.random.default_rng(seed)
    q = np.exp(form.choices.at(point))
    q += size * rng.random(len(q)) ** 8
    assert certificate.lower(form, Candidate(point, q), 1e-6, rng, lambda _: True).bound <= result.value
    assert certificate.lower(form, Candidate(point, -q), 1e-6, rng, lambda _: True).bound == -np.inf


@pytest.mark.parametrize(("cuts", "accuracy"), [([0], 0.85), ([-1, 0, 1], 0.65)])
def test_a_chosen_penalty_predicts_levels_with_probabilities(cuts, accuracy):
    truth, data = ratings((50, 30), cuts)
    result, gaps = lr.categorical_completion(data).solve(), np.nonzero(np.isnan(data))
    P = result.details.probabilities(*gaps)
    assert result.status == "optimal" and (result.solution[gaps] == truth[gaps]).mean() > accuracy
    np.testing.assert_allclose(P.sum(axis=1), 1)
    np.testing.assert_array_equal(result.details.levels[P.argmax(axis=1)], result.predict(*gaps))
    assert abs(P.max(axis=1).mean() - (result.predict(*gaps) == truth[gaps]).mean()) < 0.1


def test_a_mixed_table_keeps_its_labels_and_levels():
    size = pd.Categorical(["S", "L", "S", "L", None, "L"], ["S", "M", "L"], ordered=True)
    pets, barks = ["cat", "dog", "cat", None, "cat", "dog"], [False, True, False, True, False, None]
    frame = pd.DataFrame({"pet": pets, "size": size, "barks": barks}, index=list("abcdef"))
    result = lr.categorical_completion(frame, penalty=0.1).solve()
    assert result.solution.to_numpy().tolist()[3:] == [["dog", "L", True], ["cat", "S", False], ["dog", "L", True]]
    P = dict(zip(result.details.levels, result.details.probabilities("e", "size"), strict=True))
    assert P["S"] > P["M"] > 0 == P["cat"] and result.solution.index.equals(frame.index)
    assert json.loads(json.dumps(result.to_dict()))["details"]["levels"][:2] == ["cat", "dog"]


def test_containers_and_units_agree():
    data = ratings((6, 5), [-1, 1])[1]
    i, j = np.nonzero(~np.isnan(data))
    masked = np.ma.array(np.nan_to_num(data), mask=np.isnan(data))
    containers = [data * 1e-8, pd.DataFrame(data), masked, (i, j, data[i, j]), data.tolist()]
    containers += [
        scipy.sparse.coo_array((data[i, j], (i, j))),
        dict(zip(zip(i, j, strict=True), data[i, j], strict=True)),
    ]
    values = [lr.categorical_completion(each, penalty=0.3).solve().value for each in [data, *containers]]
    np.testing.assert_allclose(values, values[0], rtol=1e-6)


def test_one_level_and_an_empty_column():
    result = lr.categorical_completion([[7, 7, None], [7, None, None]]).solve()
    assert result.status == "optimal" and (result.solution == 7).all() and "have no data" in str(result)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([["a"], ["b"]], {"kind": "ordinal"}, "order is not known"),
        ([[1], [2]], {"levels": [0, 1]}, "holds 2"),
        ([[1], [2]], {"levels": [1, 1, 2]}, "distinct"),
        ([[1], [2]], {"kind": {"x": "ordinal"}}, "not a column"),
        ([[1], [2]], {"penalty": 0}, "penalty must be positive"),
        ([[1], [np.inf]], {}, "finite"),
        ([[None]], {}, "no observed"),
        (np.arange(2000).reshape(-1, 2), {}, "2,000 levels"),
        (([0, 0], [0, 0], ["a", "b"]), {}, "more than once, as a and b"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(ValueError, match=message):
        lr.categorical_completion(data, **options)


@pytest.mark.parametrize("kind", ["ordinal", "categorical"])
@pytest.mark.parametrize("size", [1, 300, 1e5])
def test_the_compiled_loss_is_the_forms(kind, size):
    form = lr.categorical_completion(ratings((7, 5), [-1, 0, 1])[1], penalty=1, kind=kind).solve().outcome.form
    choices, rng = form.choices, np.random.default_rng(0)
    x, b = size * rng.standard_normal(len(choices.pattern)), size**0.5 * rng.standard_normal(len(form.zero().b))
    logs, (value, y, pull) = choices.log_probabilities(x, b), Loss(form)(x, choices.by_option @ b)
    r = form.surprise(np.exp(logs))
    least = np.linalg.lstsq(choices.by_option.toarray(), choices.by_option @ b)[0]  # the same intercepts, at least cost
    assert value == pytest.approx(-logs[form.chosen].sum() + least @ least / 2, rel=1e-12)
    np.testing.assert_allclose(
        [*y, *(pull @ choices.by_option)], [*(r @ choices.loadings), *(r @ choices.intercepts - least)], atol=1e-9
    )


def test_a_nearly_separable_table_takes_few_rounds():
    rng = np.random.default_rng(7)
    stars = np.round(2 * np.tanh(rng.standard_normal((126, 5)) @ rng.standard_normal((5, 126))))
    result = lr.categorical_completion(np.where(rng.random(stars.shape) < 0.4, stars, np.nan), penalty=0.35).solve()
    assert result.status == "optimal" and result.iterations <= 20


@pytest.mark.parametrize("true", [True, np.True_])
def test_booleans_and_numbers_keep_their_own_levels(true):
    frame = pd.DataFrame({"bought": [true, False, None, true], "stars": [1, 5, 3, None]})
    result = lr.categorical_completion(frame, penalty=1).solve()
    assert [dtype.kind for dtype in result.solution.dtypes] == ["b", "f"]
    assert result.details.levels.tolist() == [False, True, 1, 3, 5]
    assert (result.details.probabilities(2, ["bought", "stars"]) > 0).tolist() == [[1, 1, 0, 0, 0], [0, 0, 1, 1, 1]]
    assert lr.categorical_completion(frame, penalty=1, levels={"bought": [0, 1]}).solve().solution.iloc[0, 0] == 1


def levels_by_column(data):
    details = lr.categorical_completion(data, penalty=1e3).solve().details
    return [sorted(details.levels[P > 0].tolist()) for P in details.probabilities(0, np.arange(np.shape(data)[1]))]


def test_columns_on_different_scales_keep_their_own_levels():
    rng = np.random.default_rng(0)
    ranges = [(1, 6), (1, 6), (1, 6), (0, 2), (1, 3), (1, 25), (170, 180)]
    data = np.column_stack([rng.integers(*each, 300) for each in ranges])
    assert levels_by_column(data) == [list(range(*each)) for each in ranges]


@pytest.mark.parametrize("rows", [3, 10, 200])
def test_ratings_share_levels_that_a_column_happens_to_lack(rows):
    data = np.random.default_rng(0).integers(1, 6, (rows, 30)).astype(float)
    data[:, 0], data[:, 1], data[:, 2] = data[:, 0].clip(1, 4), np.nan, np.nan
    data[:3, 2] = 5
    assert levels_by_column(data) == [[1, 2, 3, 4, 5]] * 30
    if rows > 3:
        ages = 20 + np.arange(rows) % 50
        assert levels_by_column(np.column_stack([data, ages])) == [[1, 2, 3, 4, 5]] * 30 + [sorted(set(ages))]
