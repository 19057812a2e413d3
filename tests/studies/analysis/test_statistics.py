"""The statistics against published worked examples, enumeration and their nominal error rates."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evosoc.studies.analysis import effects, statistics
from evosoc.studies.analysis.comparison import Comparison
from evosoc.studies.design import Design
from evosoc.studies.execution.records import Record


def test_signed_rank_on_darwins_maize():
    # Fisher's differences in height between crossed and self-fertilised plants.
    differences = np.array([6, 8, 14, 16, 23, 24, 28, 29, 41, -48, 49, 56, 60, -67, 75.0])
    p, signed_rank_sum = statistics.run_signed_rank_test(differences, np.zeros(15))
    assert (p, signed_rank_sum) == (pytest.approx(0.04126, abs=5e-6), 96 - 24)


def test_rank_sum_on_fay_and_malinovskys_diabetes_example():
    men, women = np.array([19, 22, 16, 29, 24.0]), np.array([20, 11, 17, 12.0])
    assert statistics.run_rank_sum_test(men, women)[0] == pytest.approx(1 / 9)
    assert statistics.compute_a12(men, women) == pytest.approx(17 / 20)


def test_holm_on_a_textbook_example():
    assert statistics.adjust_holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx(
        [0.03, 0.06, 0.06, 0.02]
    )


def test_clopper_pearson_interval_on_newcombes_example():
    assert statistics.estimate_proportion(81, 263)[1:] == pytest.approx((0.2527, 0.3676), abs=5e-5)


def test_analysis_of_variance_on_montgomerys_batteries():
    lifetimes = [
        [[130, 155, 74, 180], [34, 40, 80, 75], [20, 70, 82, 58]],
        [[150, 188, 159, 126], [136, 122, 106, 115], [25, 70, 58, 45]],
        [[138, 110, 168, 160], [174, 120, 150, 139], [96, 104, 82, 60]],
    ]
    rows = effects.analyse_variance(
        np.moveaxis(np.array(lifetimes, float), 2, 0), ["material", "heat"], paired=False
    )
    assert [row["effect"] for row in rows] == ["material", "heat", "material x heat"]
    assert [row["F"] for row in rows] == pytest.approx([7.91, 28.97, 3.56], abs=0.005)
    assert rows[2]["p"] == pytest.approx(0.0186, abs=5e-5)
    assert rows[1]["share_of_variance"] == pytest.approx(39118.72 / 77646.97)


def test_repeated_measures_of_two_levels_is_the_paired_t_test(rng):
    outcomes = rng.normal(size=(12, 2)) + rng.normal(size=(12, 1))
    assert effects.analyse_variance(outcomes, ["a"], paired=True)[0]["p"] == pytest.approx(
        stats.ttest_rel(*outcomes.T).pvalue
    )


def test_friedman_equals_the_exact_and_asymptotic_p_values(rng):
    # When all n problems agree on k settings, the exact p is (k!)^(1 - n).
    ranks, p = statistics.run_friedman_test(np.tile([3.0, 1.0, 2.0], (4, 1)))
    assert (ranks.tolist(), p) == ([3, 1, 2], pytest.approx(6.0**-3))
    outcomes = rng.normal(size=(200, 4))
    assert statistics.run_friedman_test(outcomes)[1] == pytest.approx(
        stats.friedmanchisquare(*outcomes.T).pvalue, abs=0.015
    )


@given(*[st.lists(st.sampled_from([0, 1, 2, np.inf]), min_size=1, max_size=8)] * 2)
def test_a12_counts_pairs(first, second):
    wins = [(a > b) + (a == b) / 2 for a, b in itertools.product(first, second)]
    assert statistics.compute_a12(np.array(first, float), np.array(second, float)) == pytest.approx(
        np.mean(wins)
    )


def create_comparison(values, paired):
    replicate_count, cell_count = values.shape
    design = Design(
        "",
        ["a"],
        [[cell] for cell in range(cell_count)],
        replicate_count,
        groups=None if paired else list(range(cell_count)),
        outcome="best_fitness",
        maximise=[True] * cell_count,
    )
    return Comparison(
        design,
        {run: Record(run, {"best_fitness": value}) for run, value in enumerate(values.ravel())},
    )


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("cell_count", [2, 3])
@pytest.mark.slow
def test_false_winner_rate_is_within_the_significance_level(cell_count, paired, rng):
    winner_count = sum(
        create_comparison(rng.integers(0, 6, (30, cell_count)), paired).winner is not None
        for _ in range(600)
    )
    assert stats.binomtest(winner_count, 600, 0.05, alternative="greater").pvalue > 0.01


@pytest.mark.parametrize(("paired", "required_count"), [(True, 6), (False, 4)])
def test_verdict_states_the_minimum_number_of_replicates(paired, required_count):
    def create_unanimous_comparison(replicate_count):
        return create_comparison(np.tile([0.0, 1.0], (replicate_count, 1)), paired)

    assert (
        f"needs at least {required_count}"
        in create_unanimous_comparison(required_count - 1).verdict
    )
    assert create_unanimous_comparison(required_count - 1).winner is None
    assert create_unanimous_comparison(required_count).winner == "a=1"
