"""Confidence intervals that keep their nominal coverage in small samples."""

import functools
import math

import numpy as np
from scipy import stats

from evosoc.numerics.types import Floats

type Interval = tuple[float, float]

UNBOUNDED: Interval = (-math.inf, math.inf)
MIN_MEDIAN_SAMPLE_SIZE = 6
"""The smallest sample whose range contains the median with probability 0.95."""

# Chosen by simulation, so that 95% intervals cover for exponential and lognormal samples of 5 to
# 30 values. tests/studies/analysis/test_intervals.py measures that coverage.
_TAIL_EXTRAPOLATION = 20


def compute_proportion_interval(
    success_count: int, trial_count: int, confidence: float = 0.95
) -> Interval:
    """Return the Clopper-Pearson interval of a binomial proportion.

    Parameters
    ----------
    success_count, trial_count
        The observed counts. `trial_count` must be positive.
    confidence
        The minimum coverage, whatever the true proportion.

    Returns
    -------
    low, high : float
    """
    interval = stats.binomtest(success_count, trial_count).proportion_ci(confidence, "exact")
    return float(interval.low), float(interval.high)


def compute_quantile_interval(
    values: Floats, probability: float = 0.5, confidence: float = 0.95
) -> Interval:
    """Return the distribution-free interval of a quantile, from two order statistics.

    Parameters
    ----------
    values
        The sample. Ties and infinities are allowed; NaN is not.
    probability
        The quantile's level; 0.5 is the median.
    confidence
        The minimum coverage, whatever the distribution.

    Returns
    -------
    low, high : float
        A limit is infinite if the sample is too small to bound the quantile on that side.
    """
    padded = np.concatenate([[-np.inf], np.sort(values), [np.inf]])
    tail = (1 - confidence) / 2
    low_rank = _find_lower_limit_rank(len(values), probability, tail)
    high_rank = len(values) + 1 - _find_lower_limit_rank(len(values), 1 - probability, tail)
    return float(padded[low_rank]), float(padded[high_rank])


@functools.lru_cache(maxsize=1024)
def _find_lower_limit_rank(sample_size: int, probability: float, tail: float) -> int:
    """Return the highest rank that exceeds the quantile with probability at most `tail`, or 0."""
    exceedance = stats.binom.cdf(np.arange(sample_size), sample_size, probability)
    return int(np.count_nonzero(exceedance <= tail))


def compute_mean_interval(
    values: Floats, confidence: float = 0.95, support: Interval | None = None
) -> Interval:
    """Return an interval of the mean that allows for skewed and discrete data.

    Parameters
    ----------
    values
        The sample.
    confidence
        The nominal coverage.
    support
        The lowest and highest possible values, if they are known. Without it, a sample of 0 and 1
        is taken as binomial, and a sample of -1, 0 and 1 as having the support (-1, 1).

    Returns
    -------
    low, high : float
        Unbounded if a value is not finite, or if the values are all equal and their support is
        unknown: such a sample does not show how far a rare value can lie.
    """
    if not len(values) or not np.isfinite(values).all():
        return UNBOUNDED
    if support is None and np.isin(values, (0, 1)).all():
        return compute_proportion_interval(int(values.sum()), len(values), confidence)
    if support is None and np.isin(values, (-1, 0, 1)).all():
        support = (-1, 1)
    if support is None and np.ptp(values) == 0:
        return UNBOUNDED
    below, above = compute_mean_margins(values, confidence, support)
    mean = float(values.mean())
    low, high = support or UNBOUNDED
    return max(low, mean - below), min(high, mean + above)


def compute_mean_margins(
    values: Floats, confidence: float = 0.95, support: Interval | None = None
) -> tuple[float, float]:
    """Return the distances from a sample's mean to its lower and upper confidence limits.

    Each is the larger of Student's margin and a Bayesian-bootstrap margin with one added
    observation. That observation stands for the tail that a small sample has probably missed,
    which is what makes Student's and the percentile bootstrap's intervals under-cover.

    Parameters
    ----------
    values
        Finite values; at least one.
    confidence
        The nominal two-sided coverage.
    support
        The lowest and highest possible values, which are then the added observations. By default
        they are extrapolated from the sample's extremes, the further the smaller the sample.

    Returns
    -------
    below, above : float
        Both are 0 if the values are all equal and `support` is None.
    """
    sample_size, tail = len(values), (1 - confidence) / 2
    deviations = values - values.mean()
    if support is None:
        extremes = np.array([deviations.min(), deviations.max()])
        lowest, highest = extremes * (1 + _TAIL_EXTRAPOLATION / sample_size)
    else:
        lowest, highest = np.subtract(support, values.mean())
    student_margin = 0.0
    if sample_size > 1:
        standard_error = deviations.std(ddof=1) / math.sqrt(sample_size)
        student_margin = float(stats.t.isf(tail, sample_size - 1) * standard_error)
    return (
        max(student_margin, _compute_dirichlet_limit(-np.append(deviations, lowest), tail)),
        max(student_margin, _compute_dirichlet_limit(np.append(deviations, highest), tail)),
    )


def _compute_dirichlet_limit(points: Floats, tail: float) -> float:
    """Return the upper `tail` quantile of the mean of `points` under flat Dirichlet weights.

    A Pearson type III curve with the exact first three moments replaces resampling.
    """
    deviation = points.std()
    if deviation == 0:
        return float(points.mean())
    count = len(points)
    standardized = (points - points.mean()) / deviation
    skewness = 2 * np.mean(standardized**3) * math.sqrt(count + 1) / (count + 2)
    scale = deviation / math.sqrt(count + 1)
    return float(stats.pearson3.isf(tail, skewness, loc=points.mean(), scale=scale))
