"""Operators on bit and integer strings, against DEAP and against theory."""

import copy
import random

import numpy as np
import pytest
from deap import tools
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from toolboxes import assert_same_frequencies, create_individual_class

import evosoc
from evosoc import operators
from evosoc.adapter.equivalents import COMPILED_EQUIVALENTS
from evosoc.core.diversity import compute_diversity
from evosoc.core.population import create_object_array

TRIAL_COUNT = 3000
KEYWORDS = {
    "indpb": 0.3,
    "low": [0, 0, 2, 0, -1],
    "up": [1, 2, 3, 1, 0],
    "tournsize": 3,
    "epsilon": 1.0,
}


DEAP_STRING_OPERATORS = [
    pytest.param(original, marks=[pytest.mark.slow] if "Lexicase" in original.__name__ else [])
    for original, equivalent in COMPILED_EQUIVALENTS.items()
    if "bits" in (equivalent.operator.accepts or ["bits"]) and original is not tools.selNSGA2
]


@pytest.mark.parametrize("original", DEAP_STRING_OPERATORS, ids=lambda function: function.__name__)
def test_compiled_equivalent_has_deaps_distribution(original, rng):
    equivalent = COMPILED_EQUIVALENTS[original]
    keywords = {name: KEYWORDS[name] for name in equivalent.setting_names}
    settings = {equivalent.setting_names[name]: value for name, value in keywords.items()} | dict(
        equivalent.fixed_settings
    )
    random.seed(0)
    if equivalent.operator.slot == "select":
        scores = np.array([[1, 5, 2], [4, 1, 2], [4, 1, 2], [2, 4, 0], [7, 0, 3], [3, 3, 3.5]])
        scores = scores[:, :1] if equivalent.operator.sees == "values" else scores
        individual_type = create_individual_class(weights=(1.0,) * scores.shape[1])
        population = [individual_type([index]) for index in range(6)]
        for individual, values in zip(population, scores.tolist(), strict=True):
            individual.fitness.values = values
        expected = [
            tuple(sorted(selected[0] for selected in original(population, 2, **keywords)))
            for _ in range(TRIAL_COUNT)
        ]
        actual = [
            tuple(sorted(equivalent.operator(scores, 2, rng, **settings).tolist()))
            for _ in range(TRIAL_COUNT)
        ]
    else:
        parents = [[0, 1, 0, 1, 1], [1, 0, 1, 0, 0]][: len(equivalent.operator.parents)]
        expected = [
            tuple(original(*copy.deepcopy(parents), **keywords)[0]) for _ in range(TRIAL_COUNT)
        ]
        children = equivalent.operator(
            *(np.tile(parent, (TRIAL_COUNT, 1)) for parent in parents), rng, **settings
        )
        actual = list(map(tuple, np.reshape(children, (-1, TRIAL_COUNT, 5))[0].tolist()))
    assert_same_frequencies(actual, expected)


def test_swap_has_distribution_of_deaps_shuffle(rng):
    random.seed(0)
    expected = [tuple(tools.mutShuffleIndexes([0, 1, 2, 3], 0.4)[0]) for _ in range(TRIAL_COUNT)]
    actual = operators.swap(np.tile(range(4), (TRIAL_COUNT, 1)), rng, rate=0.4)
    assert_same_frequencies(list(map(tuple, actual.tolist())), expected)


@pytest.mark.parametrize("rate", [0, 1e-300, 0.001, 0.1, 0.5, 0.97, 1])
def test_each_bit_flips_at_the_rate(rate, rng):
    flips = operators.flip_bits(np.zeros((20_000, 7), np.int8), rng, rate=rate)
    for column in flips.T:
        assert (
            stats.binomtest(int(column.sum()), len(column), rate if rate > 1e-9 else 0).pvalue
            > 1e-4
        )


def test_flip_one_flips_at_most_one_bit_anywhere(rng):
    flips = operators.flip_one(np.zeros((20_000, 5), np.int8), rng, chance=0.5)
    assert flips.sum(axis=1).max() == 1
    assert flips.mean(axis=0) == pytest.approx([0.1] * 5, abs=0.01)


def test_creep_steps_both_ways_within_bounds(rng):
    mutated = operators.creep(np.full((4000, 1), 5), rng, low=0, high=6, step=2, rate=1)
    assert np.bincount(mutated[:, 0]) / 4000 == pytest.approx(
        [0, 0, 0, 0.25, 0.25, 0, 0.5], abs=0.03
    )


def test_bounds_outside_the_dtype_are_rejected(rng):
    with pytest.raises(evosoc.EvosocError, match="int8 cannot hold"):
        operators.reset(np.zeros((2, 2), np.int8), rng, high=300)


@given(st.integers(0, 2**63 - 1))
def test_decoding_inverts_encoding(number):
    assert operators.decode([int(bit) for bit in f"{number:063b}"]).item() == number
    assert (
        operators.decode([int(bit) for bit in f"{number ^ (number >> 1):063b}"], gray=True).item()
        == number
    )


def test_decode_scales_to_a_range():
    decoded = operators.decode([[0, 0, 1, 1], [0, 1, 1, 0]], 2, low=-3, high=3)
    assert decoded == pytest.approx(np.array([[-3, 3], [-1, 1]]))
    with pytest.raises(evosoc.EvosocError, match="Cannot split"):
        operators.decode([0, 1, 1], 2)


@given(
    st.sampled_from([2, 3, 20, 300]),
    st.integers(1, 70),
    st.sampled_from([(0, 1), (-1, 1), (-100, 100)]),
    st.sampled_from(["i1", "i8"]),
)
def test_diversity_is_the_mean_normalized_hamming_distance(count, length, limits, dtype):
    genomes = (
        np.random.default_rng(count).integers(*limits, (count, length), endpoint=True).astype(dtype)
    )
    differing = (genomes[:, None] != genomes[None]).mean(axis=2).sum() / (count * (count - 1))
    assert compute_diversity(genomes) == pytest.approx(differing)


def test_diversity_supports_sets_lists_and_reals():
    assert compute_diversity(create_object_array([{1, 2}, {2, 3}])) == pytest.approx(2 / 3)
    assert compute_diversity(create_object_array([[1, 2], [1, 3, 4, 5]])) == 0.75
    assert compute_diversity(np.array([[0.5, 1.0], [0.5, 2.0]])) == 0.5
