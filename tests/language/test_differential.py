"""Drawn models get a true answer, and the same one with offsets, units and rescaled lines."""

import cvxpy as cp
import numpy as np
import pytest

import lrmodel as lr
from tests.language.differential import compare
from tests.language.drawn_models import OF_ANY, OF_DEFINITE, OF_MATRIX, OF_POSITIVE, SPELLINGS, draw

SEEDS = range(5000, 5130)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_spelling_gets_the_plain_one_s_verdict(seed):
    model = draw(seed)
    others = SPELLINGS[1:] if model.unknowns[0].ndim == 2 else SPELLINGS[1:-1]
    runs = compare(seed, ("plain", others[seed % len(others)]))
    assert [run.faults for run in runs] == [[], []]
    expected = ("optimal", "feasible") if model.limited else ("optimal",) if model.feasible else ("infeasible",)
    assert runs[0].result.status in expected
    assert runs[1].result.status == runs[0].result.status


def test_these_seeds_draw_every_atom():
    drawn = {name for seed in SEEDS for name in draw(seed).atoms}
    assert drawn == {*OF_ANY, *OF_POSITIVE, *OF_MATRIX, *OF_DEFINITE}


@pytest.mark.parametrize("seed", range(5200, 5210))
@pytest.mark.parametrize("spelling", ["offsets", "units"])
def test_check_tells_a_solution_from_other_points(seed, spelling):
    model = draw(seed, spelling)
    result = lr.solve(model.problem)
    plain = draw(seed)
    at_planted = dict(zip(plain.unknowns, plain.planted, strict=True))
    moved = {variable: _value_for(unknown, variable, value) for unknown, variable, value in _triples(model)}
    assert lr.check(model.problem, moved).status == lr.check(plain.problem, at_planted).status != "optimal"
    if result.status == "optimal":
        assert lr.check(model.problem, result).status == "optimal"


def _triples(model):
    return ((u, u.variables()[0], value) for u, value in zip(model.unknowns, model.planted, strict=True))


def _value_for(unknown, variable, wanted):
    """The variable's value at which the unknown, which is unit·(variable − offset), has the wanted one."""
    scaled = isinstance(unknown, cp.multiply)
    variable.value = np.zeros(variable.shape)
    return wanted / unknown.args[0].value if scaled else wanted - unknown.value
