"""The selection frequencies of each scheme, against theory."""

import functools
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import evosoc
from evosoc import operators

FITNESS = np.array([3.0, -1.0, 7.0, 1.0])
RANKS = np.array([2, 0, 3, 1])
Z_SCORES = (FITNESS - FITNESS.mean()) / FITNESS.std()


@pytest.mark.parametrize(
    ("operator", "settings", "weights"),
    [
        (operators.tournament, {"size": 3}, (RANKS + 1) ** 3 - RANKS**3),
        (operators.roulette, {}, FITNESS + 1),
        (operators.stochastic_universal, {}, FITNESS + 1),
        (operators.rank, {"pressure": 1.5}, 0.5 + RANKS / 3),
        (operators.truncation, {"share": 0.5}, [1, 0, 1, 0]),
        (operators.sigma_scaling, {}, 1 + Z_SCORES / 2),
        (operators.boltzmann, {"temperature": 4}, np.exp(FITNESS / 4)),
        (operators.boltzmann, {}, np.exp(Z_SCORES)),
        (operators.axelrod, {}, [1, 0, 2, 1]),
        (operators.random, {}, [1, 1, 1, 1]),
    ],
)
def test_selection_frequencies_equal_theory(operator, settings, weights, rng):
    frequencies = np.bincount(operator(FITNESS, 100_000, rng, **settings), minlength=4) / 100_000
    assert frequencies == pytest.approx(np.divide(weights, np.sum(weights)), abs=0.006)


@given(
    st.lists(st.integers(0, 50), min_size=1, max_size=12).filter(any),
    st.integers(1, 40),
    st.integers(0, 99),
)
def test_universal_sampling_is_within_one_of_expectation(fitness, count, seed):
    indices = operators.stochastic_universal(
        fitness, count, np.random.default_rng(seed), scaling="raw"
    )
    expected = np.array(fitness) * count / sum(fitness)
    assert (abs(np.bincount(indices, minlength=len(fitness)) - expected) < 1).all()


def test_universal_sampling_returns_random_order(rng):
    orders = [tuple(operators.stochastic_universal([1, 1, 1], 3, rng)) for _ in range(1200)]
    assert (
        stats.chisquare([orders.count(order) for order in itertools.permutations(range(3))]).pvalue
        > 1e-3
    )


def test_ties_get_equal_rank(rng):
    assert np.bincount(operators.rank([5, 5, 1], 600, rng)).tolist() == [300, 300]


def test_lexicase_equals_the_average_over_all_case_orders(rng):
    cases = np.array([[2, 0, 1], [2, 0, 1], [0, 2, 1], [1, 1, 2], [2, 1, 0], [1, 1, 1]])
    expected = np.zeros(len(cases))
    for order in itertools.permutations(range(3)):
        keys = [tuple(row[list(order)]) for row in cases]
        winners = np.array([key == max(keys) for key in keys])
        expected += winners / winners.sum() / 6
    frequencies = np.bincount(operators.lexicase(cases, 60_000, rng), minlength=6) / 60_000
    assert frequencies == pytest.approx(expected, abs=0.007)


def test_several_objectives_are_compared_lexicographically(rng):
    assert operators.best([[1, 9], [2, 0], [2, 1]], 3, rng).tolist() == [2, 1, 0]
    with pytest.raises(evosoc.EvosocError, match="one objective"):
        operators.roulette([[1, 9], [2, 0]], 2, rng)


def test_sharing_fills_niches_in_proportion_to_their_fitness(rng):
    genomes = np.repeat([[0] * 10, [1] * 10], [90, 10], axis=0)
    fitness = np.repeat([3.0, 1.0], [90, 10])
    indices = operators.sharing(fitness, 1000, rng, genomes=genomes, scaling="raw")
    assert np.mean(indices >= 90) == pytest.approx(0.25, abs=0.002)
    large_tournament = functools.partial(operators.tournament, size=200)
    assert (
        operators.sharing(fitness, 50, rng, genomes=genomes, scaling="raw", then=large_tournament)
        >= 90
    ).all()
