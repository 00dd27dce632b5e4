"""The record of a search's starts, and the rule for when they suffice."""

import math

import pytest

from lrmodel.core.restarts import Enough, Starts


def recorded(*values, noise=0.0, steps=0):
    starts = Starts(1e-6, noise, steps=steps)
    for value in values:
        starts.record(value)
    return starts


@pytest.mark.parametrize(
    ("values", "hits", "fruitless", "rival"),
    [
        ((2, 2, 1), 1, 0, False),
        ((2, 1 + 1e-7, 3, 1), 2, 2, False),
        ((-1, -0.99, -1), 2, 2, True),
        ((math.inf, math.inf), 0, 1, False),
    ],
)
def test_starts_are_counted_against_the_least_value(values, hits, fruitless, rival):
    starts = recorded(*values)
    assert (starts.hits, starts.fruitless, starts.has_rival) == (hits, fruitless, rival)


def test_exact_fits_agree_within_their_noise():
    assert recorded(1e-30, 5e-30).hits == 1
    assert recorded(1e-30, 5e-30, noise=1e-28).hits == 2


def test_a_better_point_from_elsewhere_leaves_no_hit():
    starts = recorded(2, 2)
    starts.record(2, known=1)
    assert starts.hits == 0


@pytest.mark.parametrize(
    "unmet", [{"starts": 4}, {"hits": 3}, {"fruitless": 3}, {"steps": 31}, {"mean_steps": 9}, {"unrivalled": True}]
)
def test_one_reason_suffices_but_needs_all_its_conditions(unmet):
    starts = recorded(1, 1.01, 1, steps=30)
    met = {"starts": 3, "hits": 2, "fruitless": 2, "steps": 30, "mean_steps": 10, "feasible": True}
    assert not starts.suffice([Enough(**met | unmet)], None)
    assert starts.suffice([Enough(**met | unmet), Enough(**met)], None)


def test_infeasible_starts_do_not_meet_a_reason_that_needs_a_point():
    assert not recorded(math.inf).suffice([Enough(starts=1, feasible=True)], None)


def test_the_users_number_of_restarts_overrides_the_reasons():
    starts = recorded(1, 1, 1)
    assert starts.suffice([], restarts=2)
    assert not starts.suffice([Enough()], restarts=2, planned=2)
