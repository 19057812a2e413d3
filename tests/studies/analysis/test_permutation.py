"""Rank tests and analysis of variance under ties, against enumeration and theory."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evosoc.studies.analysis import effects, permutation, statistics

TIED_VALUES = st.sampled_from([-np.inf, 0.0, 1.0, 2.0, 3.0, np.inf])


def compute_two_sided_p(distribution, observed):
    distribution = np.array(distribution)
    return min(1, 2 * min(np.mean(distribution <= observed), np.mean(distribution >= observed)))


@given(st.lists(st.tuples(TIED_VALUES, TIED_VALUES), min_size=1, max_size=11))
def test_signed_rank_equals_enumeration(pairs):
    differences = np.array([first - second for first, second in pairs if first != second])
    ranks = stats.rankdata(np.abs(differences))
    sums = [ranks @ signs for signs in itertools.product((0, 1), repeat=len(ranks))]
    expected = compute_two_sided_p(sums, ranks[differences > 0].sum())
    assert statistics.run_signed_rank_test(*np.array(pairs).T)[0] == pytest.approx(expected)


@given(*[st.lists(TIED_VALUES, min_size=1, max_size=8)] * 2)
def test_rank_sum_equals_enumeration(first, second):
    ranks = stats.rankdata(first + second).tolist()
    sums = list(map(sum, itertools.combinations(ranks, len(first))))
    expected = compute_two_sided_p(sums, sum(ranks[: len(first)]))
    assert statistics.run_rank_sum_test(np.array(first), np.array(second))[0] == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("win_count", "pair_count"), [(11, 14), (15, 21), (65, 100), (540, 1000)])
def test_signed_rank_of_one_magnitude_is_the_sign_test(win_count, pair_count):
    first = (np.arange(pair_count) < win_count).astype(float)
    assert statistics.run_signed_rank_test(first, 1 - first)[0] == pytest.approx(
        stats.binomtest(win_count, pair_count).pvalue
    )


@pytest.mark.parametrize(("counts", "size"), [((4, 0), 30), ((20, 12), 30), ((9, 2), 1000)])
def test_rank_sum_of_binary_outcomes_is_fishers_test(counts, size):
    first, second = ((np.arange(size) < count).astype(float) for count in counts)
    expected = stats.fisher_exact([[count, size - count] for count in counts]).pvalue
    assert statistics.run_rank_sum_test(first, second)[0] == pytest.approx(expected)


def test_untied_samples_equal_scipys_exact_tests(rng):
    first, second = rng.normal(0.5, 1, 60), rng.normal(0, 1, 60)
    assert statistics.run_signed_rank_test(first, second)[0] == pytest.approx(
        stats.wilcoxon(first, second, method="exact").pvalue
    )
    assert statistics.run_rank_sum_test(first, second)[0] == pytest.approx(
        stats.mannwhitneyu(first, second, method="exact").pvalue
    )


@pytest.mark.parametrize(
    "run_test", [statistics.run_signed_rank_test, statistics.run_rank_sum_test]
)
@pytest.mark.parametrize("weights", [(1, 1, 1), (90, 3, 3), (1,) * 50])
def test_large_sample_approximation_is_not_liberal(run_test, weights, rng, monkeypatch):
    probabilities = np.divide(weights, sum(weights))
    samples = rng.choice(len(weights), (60, 2, 80), p=probabilities).astype(float)
    exact = np.array([run_test(*pair)[0] for pair in samples])
    monkeypatch.setattr(permutation, "MAX_EXACT_PAIRS", 0)
    monkeypatch.setattr(permutation, "MAX_EXACT_SAMPLE_PRODUCT", 0)
    approximate = np.array([run_test(*pair)[0] for pair in samples])
    is_small = exact < 0.2
    assert (approximate[is_small] >= 0.9 * exact[is_small]).all()
    assert (approximate[is_small] <= 3 * exact[is_small] + 0.01).all()


@given(st.lists(st.tuples(TIED_VALUES, TIED_VALUES, TIED_VALUES), min_size=2, max_size=5))
def test_friedman_equals_enumeration(outcomes):
    ranks = stats.rankdata(outcomes, axis=1)
    tables = np.array(list(itertools.product(*map(itertools.permutations, ranks))))
    expected = np.mean((tables.sum(axis=1) ** 2).sum(axis=1) >= (ranks.sum(axis=0) ** 2).sum())
    assert statistics.run_friedman_test(np.array(outcomes))[1] == pytest.approx(expected)


@pytest.mark.parametrize("setting_count", [3, 10])
def test_friedman_is_not_inflated_by_tied_problems(setting_count):
    outcomes = np.zeros((12, setting_count))
    outcomes[:2, 0] = 1
    # Only two problems are informative, and they agree with probability 1 / setting_count.
    assert statistics.run_friedman_test(outcomes)[1] == pytest.approx(1 / setting_count, abs=0.005)


@pytest.mark.parametrize("paired", [True, False])
def test_anova_of_binary_outcomes_is_the_exact_test(paired):
    outcomes = np.zeros((30, 2))
    outcomes[:4, 0] = 1
    expected = 2 / 2**4 if paired else stats.fisher_exact([[4, 26], [0, 30]]).pvalue
    assert effects.analyse_variance(outcomes, ["a"], paired)[0]["p"] == pytest.approx(
        expected, abs=0.005
    )


def test_anova_without_residual_variance_has_a_positive_p():
    outcomes = np.arange(4.0)[:, None] * 10 + [0, 1]
    assert effects.analyse_variance(outcomes, ["a"], paired=True)[0]["p"] == pytest.approx(2 / 2**4)


@pytest.mark.parametrize("paired", [True, False])
def test_anova_under_ties_separates_the_effects(paired, rng):
    outcomes = rng.integers(0, 2, (20, 3, 4)) + np.array([0.0, 1.0, 2.0])[:, None]
    p_values = [row["p"] for row in effects.analyse_variance(outcomes, ["a", "b"], paired)]
    assert p_values[0] < 0.001
    assert min(p_values[1:]) > 0.05
    outcomes[:, 0, 0] += 2
    assert effects.analyse_variance(outcomes, ["a", "b"], paired)[2]["p"] < 0.001
