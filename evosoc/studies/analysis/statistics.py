"""Estimates and tests for small samples that may hold ties and infinities."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from evosoc.numerics.types import Floats
from evosoc.studies.analysis import intervals, permutation

ALPHA = 0.05
"""The significance level of all tests."""

_MAX_COUNTED_REPLICATES = 500


def compute_median(values: Floats) -> float:
    """Return the median, or NaN if there are no values or it lies between -inf and inf."""
    with np.errstate(invalid="ignore"):
        return float(np.median(values)) if len(values) else math.nan


def estimate_location(
    values: Floats, statistic: Callable[..., Any] = np.median
) -> tuple[float, float, float]:
    """Return a sample's median or mean, with its 95% confidence interval.

    Parameters
    ----------
    values
        The sample.
    statistic
        `numpy.median` or `numpy.mean`.

    Returns
    -------
    value, low, high : float
        The limits are NaN for fewer than 2 values, and infinite if the sample cannot bound the
        statistic. See `compute_quantile_interval` and `compute_mean_interval` in `intervals`.

    Raises
    ------
    ValueError
        If `statistic` is any other function.
    """
    if statistic not in (np.median, np.mean):
        raise ValueError(f"statistic must be numpy.median or numpy.mean, got {statistic!r}.")
    values = np.asarray(values, dtype=float)
    if len(values) < 2:
        return (float(values[0]) if len(values) else math.nan), math.nan, math.nan
    if statistic is np.mean:
        return float(values.mean()), *intervals.compute_mean_interval(values)
    return compute_median(values), *intervals.compute_quantile_interval(values)


def estimate_proportion(success_count: int, trial_count: int) -> tuple[float, float, float]:
    """Return a binomial proportion with its 95% Clopper-Pearson interval.

    Parameters
    ----------
    success_count, trial_count
        The observed counts.

    Returns
    -------
    value, low, high : float
        All NaN if `trial_count` is 0.
    """
    if trial_count == 0:
        return math.nan, math.nan, math.nan
    return success_count / trial_count, *intervals.compute_proportion_interval(
        success_count, trial_count
    )


def compute_differences(first: Floats, second: Floats) -> Floats:
    """Return `first - second`, with 0 where both are the same infinity."""
    differences: Floats = np.subtract(
        first, second, out=np.zeros(len(first)), where=first != second
    )
    return differences


def run_signed_rank_test(first: Floats, second: Floats) -> tuple[float, float]:
    """Run Wilcoxon's signed-rank test, conditional on the ties. Equal pairs are dropped.

    Parameters
    ----------
    first, second
        Paired samples. Infinities are allowed; NaN is not.

    Returns
    -------
    p_value : float
        Two-sided.
    signed_rank_sum : float
        Positive if `first` tends to be higher.
    """
    differences = compute_differences(first, second)
    differences = differences[differences != 0]
    if len(differences) == 0:
        return 1.0, 0.0
    # Rounded, so that 0.3 - 0.1 ties with 0.2 - 0.0.
    magnitudes = [float(f"{difference:.12g}") for difference in np.abs(differences).tolist()]
    _, groups, tie_counts = np.unique(magnitudes, return_inverse=True, return_counts=True)
    positive_counts = np.bincount(groups[differences > 0], minlength=len(tie_counts))
    ranks = permutation.compute_doubled_midranks(tie_counts) / 2
    return (
        permutation.compute_signed_rank_p(tie_counts, positive_counts),
        float(ranks @ (2 * positive_counts - tie_counts)),
    )


def run_rank_sum_test(first: Floats, second: Floats) -> tuple[float, float]:
    """Run the Mann-Whitney test, conditional on the ties.

    Parameters
    ----------
    first, second
        Independent samples. Infinities are allowed; NaN is not.

    Returns
    -------
    p_value : float
        Two-sided.
    excess_a12 : float
        A12 minus 0.5, which is positive if `first` tends to be higher.
    """
    _, groups, tie_counts = np.unique(
        np.concatenate([first, second]), return_inverse=True, return_counts=True
    )
    if len(first) == 0 or len(second) == 0 or len(tie_counts) == 1:
        return 1.0, 0.0
    first_counts = np.bincount(groups[: len(first)], minlength=len(tie_counts))
    return permutation.compute_rank_sum_p(tie_counts, first_counts), compute_a12(
        first, second
    ) - 0.5


def compute_min_p(replicates: int, paired: bool) -> float:
    """Return the p-value of a comparison in which one setting wins every replicate."""
    replicates = min(replicates, _MAX_COUNTED_REPLICATES)
    return min(1.0, 2 / (2**replicates if paired else math.comb(2 * replicates, replicates)))


def compute_min_replicates(test_count: int, paired: bool) -> int:
    """Return the fewest replicates with which one of `test_count` tests can be significant."""
    return next(
        count
        for count in range(1, _MAX_COUNTED_REPLICATES)
        if compute_min_p(count, paired) * test_count <= ALPHA
    )


def count_pairings(first: Floats, second: Floats, paired: bool) -> tuple[int, int, int]:
    """Count the pairings in which `first` is higher than, equal to and lower than `second`.

    Parameters
    ----------
    first, second
        Samples without NaN.
    paired
        Whether only values at the same index are paired. Otherwise all combinations are.

    Returns
    -------
    higher_count, equal_count, lower_count : int
    """
    if paired:
        return (
            int((first > second).sum()),
            int((first == second).sum()),
            int((first < second).sum()),
        )
    ordered = np.sort(second)
    higher_count = int(ordered.searchsorted(first, "left").sum())
    not_lower_count = int(ordered.searchsorted(first, "right").sum())
    return higher_count, not_lower_count - higher_count, len(first) * len(second) - not_lower_count


def compute_a12(first: Floats, second: Floats) -> float:
    """Return Vargha and Delaney's A12: P(first > second) + P(first == second) / 2.

    Parameters
    ----------
    first, second
        Samples without NaN. All combinations of their values are compared.
    """
    if len(first) == 0 or len(second) == 0:
        return math.nan
    higher_count, equal_count, _ = count_pairings(first, second, paired=False)
    return (higher_count + equal_count / 2) / (len(first) * len(second))


def adjust_holm(p_values: Sequence[float] | Floats) -> Floats:
    """Return the p-values after Holm's correction, which bounds the family-wise error rate."""
    unadjusted = np.asarray(p_values, dtype=float)
    order = unadjusted.argsort()
    adjusted = np.empty(len(unadjusted))
    multipliers = np.arange(len(unadjusted), 0, -1)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(unadjusted[order] * multipliers))
    return adjusted


def run_friedman_test(outcomes: Floats) -> tuple[Floats, float]:
    """Run Friedman's test by permuting the ranks within each block, ties included.

    Parameters
    ----------
    outcomes
        Shape (blocks, settings). Infinities are allowed; NaN is not.

    Returns
    -------
    mean_ranks : ndarray
        For each setting; rank 1 is the lowest outcome.
    p_value : float
    """
    ranks = stats.rankdata(outcomes, axis=1)
    return ranks.mean(axis=0), permutation.compute_column_effect_p(ranks[:, :, None], blocked=True)
