"""Permutation distributions of test statistics, conditional on the ties in the data."""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np
from scipy import stats

from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Indices

MAX_EXACT_PAIRS = 500
MAX_EXACT_SAMPLE_PRODUCT = 150 * 150
_MAX_ENUMERATED_COLUMNS = 7
_MAX_ENUMERATED_VALUES = 2_000_000
_MIN_RESAMPLES, _MAX_RESAMPLES = 1_999, 49_999
_RESAMPLED_VALUES = 10_000_000
_BATCH_VALUES = 1_000_000
_RELATIVE_TOLERANCE = 1e-9


def compute_doubled_midranks(tie_counts: Indices) -> Indices:
    """Return twice the midrank of each group of tied values, which is always an integer.

    Parameters
    ----------
    tie_counts
        The size of each group, in ascending order of value.
    """
    return 2 * np.cumsum(tie_counts) - tie_counts + 1


def compute_signed_rank_p(tie_counts: Indices, positive_counts: Indices) -> float:
    """Return the two-sided p-value of Wilcoxon's signed-rank test.

    It is exact for up to `MAX_EXACT_PAIRS` differences, and for any number of one magnitude.
    Otherwise it is a normal approximation whose continuity correction grows with the ties.

    Parameters
    ----------
    tie_counts
        The number of nonzero differences of each magnitude, in ascending order of magnitude.
    positive_counts
        How many of those are positive.
    """
    ranks = compute_doubled_midranks(tie_counts)
    pair_count = int(tie_counts.sum())
    total = int(ranks @ tie_counts)
    positive_sum = int(ranks @ positive_counts)
    statistic = min(positive_sum, total - positive_sum)
    if pair_count <= MAX_EXACT_PAIRS:
        tail = _get_signed_rank_cdf(tuple(tie_counts.tolist()))[statistic]
    elif len(ranks) == 1:
        tail = stats.binom.cdf(statistic // ranks[0], pair_count, 0.5)
    else:
        variances = tie_counts * (ranks / 2) ** 2
        # The statistic moves in steps of about the rank of the group that dominates its variance.
        step = (ranks * variances).max() / variances.sum()
        tail = stats.norm.cdf(statistic + step / 2, total / 2, math.sqrt(variances.sum()))
    return min(1.0, 2 * float(tail))


@functools.lru_cache(maxsize=64)
def _get_signed_rank_cdf(tie_counts: tuple[int, ...]) -> Floats:
    """Return the lower half of the CDF of the doubled sum of the positive ranks."""
    ranks = np.repeat(compute_doubled_midranks(np.array(tie_counts)), tie_counts)
    pattern_counts = np.zeros(ranks.sum() // 2 + 1)
    pattern_counts[0] = 1
    for rank in ranks.tolist():
        pattern_counts[rank:] += pattern_counts[:-rank]
    return np.ldexp(np.cumsum(pattern_counts), -len(ranks))


def compute_rank_sum_p(tie_counts: Indices, first_counts: Indices) -> float:
    """Return the two-sided p-value of the Mann-Whitney test, as twice the smaller tail.

    It is exact if the product of the sample sizes is at most `MAX_EXACT_SAMPLE_PRODUCT`, or if
    there are two distinct values. Otherwise it is a normal approximation whose continuity
    correction grows with the ties.

    Parameters
    ----------
    tie_counts
        The number of observations of each value in both samples, in ascending order of value.
        There must be at least two values.
    first_counts
        How many of those are in the first sample.
    """
    total_size = int(tie_counts.sum())
    if 2 * first_counts.sum() > total_size:
        first_counts = tie_counts - first_counts
    size = int(first_counts.sum())
    pair_count = size * (total_size - size)
    ranks = compute_doubled_midranks(tie_counts)
    doubled_u = int(ranks @ first_counts) - size * (size + 1)
    if pair_count <= MAX_EXACT_SAMPLE_PRODUCT:
        probabilities = _get_rank_sum_pmf(tuple(tie_counts.tolist()), size)
        tail = min(probabilities[: doubled_u + 1].sum(), probabilities[doubled_u:].sum())
    elif len(ranks) == 2:
        distribution = stats.hypergeom(total_size, tie_counts[0], size)
        tail = min(distribution.cdf(first_counts[0]), distribution.sf(first_counts[0] - 1))
    else:
        rank_variance = tie_counts @ (ranks - total_size - 1.0) ** 2 / total_size
        deviation = math.sqrt(rank_variance * pair_count / (total_size - 1))
        tail = stats.norm.sf((abs(doubled_u - pair_count) - np.diff(ranks).max() / 2) / deviation)
    return min(1.0, 2 * float(tail))


@functools.lru_cache(maxsize=64)
def _get_rank_sum_pmf(tie_counts: tuple[int, ...], size: int) -> Floats:
    """Return the probability of each value of 2U, for a random subset of `size` observations."""
    subset_counts = _count_subsets_by_u(np.array(tie_counts), size, sum(tie_counts) - size)
    probabilities: Floats = subset_counts / subset_counts.sum()
    return probabilities


@jit_kernel
def _count_subsets_by_u(tie_counts: Indices, size: int, other_size: int) -> Floats:
    # counts[k, u] is the number of ways to select k of the observations so far with 2U = u.
    counts = np.zeros((size + 1, 2 * size * other_size + 1))
    counts[0, 0] = 1.0
    seen = 0
    for tie_count in tie_counts:
        # Descending, so that each row is read before a lower row adds to it.
        for selected in range(min(seen, size), max(0, seen - other_size) - 1, -1):
            unselected = seen - selected
            source = counts[selected]
            combinations = 1.0
            for added in range(1, min(tie_count, size - selected) + 1):
                combinations *= (tie_count - added + 1) / added
                if unselected + tie_count - added <= other_size:
                    target = counts[
                        selected + added, added * (2 * unselected + tie_count - added) :
                    ]
                    for doubled_u in range(2 * selected * unselected + 1):
                        target[doubled_u] += combinations * source[doubled_u]
        seen += tie_count
    subset_counts: Floats = counts[size].copy()
    return subset_counts


def compute_column_effect_p(table: Floats, blocked: bool) -> float:
    """Return the permutation p-value of the sum of squares between the columns of a table.

    Small blocked tables are enumerated. Otherwise the p-value is a Monte Carlo estimate that counts
    the observed table as one resample, so the test keeps its level. Its seed is fixed.

    Parameters
    ----------
    table
        Finite values of shape (rows, columns, components). Components are permuted together.
    blocked
        Whether values are exchangeable only within their row.
    """
    if blocked:
        table = table - table.mean(axis=1, keepdims=True)
        table = table[np.ptp(table, axis=1).any(axis=1)]
    else:
        table = table - table.mean(axis=(0, 1))
    if not table.any():
        return 1.0
    row_count, _, component_count = table.shape
    threshold = np.square(table.sum(axis=0)).sum() * (1 - _RELATIVE_TOLERANCE)
    if blocked and component_count == 1:
        p_value = _enumerate_block_permutations(table[:, :, 0], threshold)
        if p_value is not None:
            return p_value
    groups = table if blocked else table.reshape(1, -1, component_count)
    group_count, group_size, _ = groups.shape
    rng = np.random.default_rng(0)

    def count_extreme(batch_size: int) -> int:
        orders = np.broadcast_to(np.arange(group_size), (batch_size, group_count, group_size))
        permuted = groups[np.arange(group_count)[:, None], rng.permuted(orders, axis=2)]
        sums = permuted.reshape(batch_size, row_count, -1).sum(axis=1)
        return int(np.count_nonzero(np.square(sums).sum(axis=1) >= threshold))

    return _estimate_tail_probability(count_extreme, table.size)


def _estimate_tail_probability(count_extreme: Callable[[int], int], table_size: int) -> float:
    resample_count = min(max(_RESAMPLED_VALUES // table_size, _MIN_RESAMPLES), _MAX_RESAMPLES)
    batch_size = max(1, _BATCH_VALUES // table_size)
    extreme_count = sum(
        count_extreme(min(batch_size, resample_count - start))
        for start in range(0, resample_count, batch_size)
    )
    return (extreme_count + 1) / (resample_count + 1)


def _enumerate_block_permutations(rows: Floats, threshold: float) -> float | None:
    """Return P(sum of squared column sums >= `threshold`), or None if there are too many states.

    A state is a sorted vector of column sums, since the statistic ignores the columns' order.
    """
    column_count = rows.shape[1]
    if column_count == 2 and np.ptp(np.abs(rows)) == 0:
        higher_count = int(np.count_nonzero(rows[:, 0] > 0))
        return float(stats.binomtest(higher_count, len(rows)).pvalue)
    if column_count > _MAX_ENUMERATED_COLUMNS:
        return None
    orders = np.array(list(itertools.permutations(range(column_count))))
    resolution = np.abs(rows).max() * 1e-12
    states, probabilities = np.sort(rows[:1]), np.ones(1)
    remaining_values = _MAX_ENUMERATED_VALUES
    for row in rows[1:]:
        arrangements = np.unique(row[orders], axis=0)
        remaining_values -= len(states) * arrangements.size
        if remaining_values < 0:
            return None
        states = np.sort((states[:, None] + arrangements).reshape(-1, column_count))
        probabilities = np.repeat(probabilities / len(arrangements), len(arrangements))
        keys = np.rint(states / resolution)
        order = np.lexsort(keys.T)
        starts = np.flatnonzero(np.append(True, np.diff(keys[order], axis=0).any(axis=1)))
        states, probabilities = states[order[starts]], np.add.reduceat(probabilities[order], starts)
    return min(1.0, float(probabilities[np.square(states).sum(axis=1) >= threshold].sum()))
