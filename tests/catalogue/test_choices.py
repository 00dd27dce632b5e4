"""What the models of the catalogue say about their answers, and how they choose on held-out entries."""

import numpy as np
import pytest

import lrmodel as lr
from lrmodel.checker import ProofError
from lrmodel.core.held_out.form_folds import FormFolds
from lrmodel.core.settings import Settings
from lrmodel.core.status import Ending

RNG = np.random.default_rng(5)
TRUTH = RNG.standard_normal((23, 2)) @ RNG.standard_normal((2, 14))
DATA = np.where(RNG.random(TRUTH.shape) < 0.6, TRUTH, np.nan)
CHOOSING = [lambda: lr.completion(DATA, surrogate=lr.LogDet()), lambda: lr.categorical_completion(np.sign(DATA))]


@pytest.mark.parametrize(("weight", "error"), [(1e12, 0), (1e-30, 1e9)])
def test_one_extreme_weight_does_not_spoil_the_choice(weight, error):
    data, weights, place = DATA.copy(), np.ones(DATA.shape), tuple(np.argwhere(~np.isnan(DATA))[4])
    data[place] += error
    weights[place] = weight
    result = lr.completion(data, surrogate=lr.LogDet(), weights=weights, penalty="auto").solve()
    assert abs(result.solution - TRUTH).max() < 1e-5


def test_the_effective_rank_is_printed():
    result = lr.completion(DATA + 0.01 * np.cos(np.arange(322) ** 2).reshape(23, 14), surrogate=lr.LogDet()).solve()
    assert result.rank > result.details.effective_rank == 2 and "effective rank 2" in str(result)


@pytest.mark.parametrize("model", CHOOSING)
def test_a_choice_that_ran_out_of_time_warns(model, monkeypatch):
    rough = Settings.rough
    monkeypatch.setattr(Settings, "rough", lambda _, *rest: rough(Settings(time_limit=0), *rest))
    with pytest.warns(lr.StoppedWarning, match="cut short"):
        result = model().solve()
    assert result.status != "stopped" and "cut short" in str(result)


@pytest.mark.parametrize("model", CHOOSING)
def test_ctrl_c_between_fits_keeps_the_best_so_far(model, monkeypatch):
    fit, calls = FormFolds._solve, iter(range(9, -1, -1))

    def interrupted(*arguments):
        if not next(calls):
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(FormFolds, "_solve", interrupted)
    with pytest.warns(lr.StoppedWarning):
        result = model().solve()
    assert result.outcome.ending is Ending.INTERRUPTED and np.isfinite(result.solution).all()


def test_ctrl_c_in_the_first_categorical_fit_still_gives_a_result(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("lrmodel.linalg.nuclear_descent.NuclearDescent.refine", interrupted)
    with pytest.warns(lr.StoppedWarning):
        assert CHOOSING[1]().solve().outcome.ending is Ending.INTERRUPTED


@pytest.mark.parametrize(
    ("model", "reason"),
    [(CHOOSING[0], "no bound to prove"), (CHOOSING[1], "not rational"), (lambda: lr.algebraic_fit(TRUTH, 1), "SVD")],
)
def test_prove_says_why_it_cannot(model, reason):
    with pytest.raises(ProofError, match=reason):
        model().solve().prove()
