"""Coverage of the confidence intervals, by enumeration or seeded simulation."""

import math

import numpy as np
import pytest
from scipy import stats

import evosoc
from evosoc.studies.analysis import intervals, statistics
from evosoc.studies.analysis.sensitivity import Sensitivity, _sample_unit_points
from evosoc.studies.design import Design
from evosoc.studies.execution.records import Record

DISTRIBUTIONS = {
    "normal": stats.norm(),
    "exponential": stats.expon(),
    "lognormal": stats.lognorm(1),
    "poisson": stats.poisson(2),
}


def assert_coverage(is_covered, confidence=0.95):
    """Fail if any column covers significantly less often than `confidence`."""
    covered_count = int(np.min(np.sum(is_covered, axis=0)))
    assert stats.binom.cdf(covered_count, len(is_covered), confidence) > 0.005


@pytest.mark.parametrize("size", [2, 5, 6, 9, 12, 17, 30, 200])
@pytest.mark.parametrize("probability", [0.1, 0.5, 0.75])
def test_quantile_interval_is_the_narrowest_with_exact_tails(size, probability):
    limits = intervals.compute_quantile_interval(np.arange(1.0, size + 1), probability)
    low_rank, high_rank = np.clip(limits, 0, size + 1)
    count_below = stats.binom(size, probability)
    assert count_below.cdf(low_rank - 1) <= 0.025 < count_below.cdf(low_rank)
    assert count_below.sf(high_rank - 1) <= 0.025 < count_below.sf(high_rank - 2)


def test_median_interval_uses_the_tabulated_order_statistics():
    assert statistics.estimate_location(np.arange(1.0, 6)) == (3, -math.inf, math.inf)
    assert statistics.estimate_location(np.arange(1.0, 7)) == (3.5, 1, 6)
    assert statistics.estimate_location(np.arange(1.0, 31)) == (15.5, 10, 21)


@pytest.mark.parametrize("size", [5, 12, 30])
def test_binary_data_are_covered_at_every_proportion(size):
    counts = np.arange(size + 1)
    limits = np.array([statistics.estimate_proportion(count, size)[1:] for count in counts])
    for probability in np.linspace(0.001, 0.999, 200):
        is_covered = (limits[:, 0] <= probability) & (probability <= limits[:, 1])
        assert stats.binom.pmf(counts[is_covered], size, probability).sum() >= 0.95
    means = [statistics.estimate_location(np.arange(size) < count, np.mean)[1:] for count in counts]
    np.testing.assert_allclose(means, limits)


@pytest.mark.parametrize("size", [5, 12, 30])
@pytest.mark.parametrize("name", DISTRIBUTIONS)
@pytest.mark.slow
def test_mean_interval_covers(name, size, rng):
    distribution = DISTRIBUTIONS[name]
    samples = distribution.rvs((600, size), random_state=rng)
    low, high = np.array(
        [statistics.estimate_location(sample, np.mean)[1:] for sample in samples]
    ).T
    assert_coverage((low <= distribution.mean()) & (distribution.mean() <= high))


@pytest.mark.parametrize(("size", "max_ratio"), [(12, 2.2), (30, 1.5), (1000, 1.1)])
def test_mean_interval_approaches_students(size, max_ratio):
    sample = stats.norm.ppf((np.arange(size) + 0.5) / size)
    student_width = np.ptp(stats.ttest_1samp(sample, 0).confidence_interval())
    assert 1 <= np.ptp(intervals.compute_mean_interval(sample)) / student_width < max_ratio


def test_mean_interval_of_equal_values_needs_a_support():
    assert intervals.compute_mean_interval(np.full(20, 7.0)) == (-math.inf, math.inf)
    low, high = intervals.compute_mean_interval(np.full(20, 7.0), support=(0, 7))
    assert (low, high) == (pytest.approx(7 * 0.025 ** (1 / 20), rel=0.01), 7)


@pytest.mark.parametrize("name", ["normal", "lognormal"])
@pytest.mark.slow
def test_docking_intervals_cover(name, rng):
    distribution = DISTRIBUTIONS[name]
    # The second side is a constant, so the whole error is in one side's tails.
    expected = [distribution.mean(), *distribution.ppf([0.1, 0.25, 0.5, 0.75, 0.9])] - np.array(2)
    tables = [
        evosoc.dock(distribution.rvs(30, random_state=rng), [2] * 30, margin=1, seed=1).table
        for _ in range(300)
    ]
    assert_coverage(
        [(table["low"] <= expected) & (expected <= table["high"]) for table in tables], 0.9
    )


def test_docking_deterministic_sides():
    assert evosoc.dock([3] * 30, [3] * 30, margin=0.1, seed=1).agree is True
    assert evosoc.dock([3] * 30, [4] * 30, margin=0.1, seed=1).agree is False


def compute_indices(method, model, sample_count, seed):
    points = _sample_unit_points(method, ["a", "b"], sample_count, seed)
    design = Design(
        "", ["a", "b"], points.tolist(), 1, sensitivity_method=method, unit_points=points.tolist()
    )
    records = {run: Record(run, {"value": value}) for run, value in enumerate(model(*points.T))}
    return Sensitivity(design, records).indices.sort_values("setting")


@pytest.mark.slow
def test_sobol_margins_cover(rng):
    def model(a, b):
        # The four points of a sample share their noise, as they share a seed in a study.
        return (a - 0.5) * np.repeat(rng.normal(size=len(a) // 4), 4) + b

    # Each term has variance 1/12, and the first has no main effect.
    tables = [compute_indices("sobol", model, 16, seed) for seed in range(200)]
    for name, expected in (("total", [0.5, 0.5]), ("first_order", [0, 0.5])):
        assert_coverage(
            [abs(table[name] - expected) <= table[f"{name}_margin"] for table in tables]
        )


@pytest.mark.slow
def test_morris_margins_cover():
    tables = [compute_indices("morris", lambda a, b: a * b**3, 10, seed) for seed in range(300)]
    # The levels are 0, 1/3, 2/3 and 1, and a step is 2/3.
    expected = [np.mean(np.linspace(0, 1, 4) ** 3), 0.5 * (8 / 27 + 26 / 27) / 2 * 1.5]
    assert_coverage(
        [abs(table["mu_star"] - expected) <= table["mu_star_margin"] for table in tables]
    )
