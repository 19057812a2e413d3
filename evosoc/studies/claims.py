"""Statistical checks of a source's claims against the measurements of many runs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from evosoc.numerics.types import Floats
from evosoc.studies.analysis import intervals, statistics

Verdict = Literal["reproduced", "partly", "not reproduced"]


@dataclass(frozen=True)
class Claim:
    """The result of checking one published claim. The field names are keys of `claims.json`.

    Attributes
    ----------
    claim : str
        The claim, and what was measured to test it.
    published : str
        What the source reports.
    measured : float or None
        The estimate, if it is finite.
    interval : tuple of float or None
        The 95% confidence interval of `measured`, if it is bounded.
    verdict : {"reproduced", "partly", "not reproduced"}
        How far the measurements support the claim.
    """

    claim: str
    published: str
    measured: float | None
    interval: tuple[float, float] | None
    verdict: Verdict


type ClaimTest = Callable[[int], Claim]
"""Evaluates a claim, given the number of failed replicates that its measurements lack."""


def _create_claim(
    claim: str,
    published: str,
    estimate: tuple[float, float, float],
    is_reproduced: bool,
    is_partly_reproduced: bool,
) -> Claim:
    value, low, high = estimate
    verdict: Verdict = "not reproduced"
    if is_reproduced:
        verdict = "reproduced"
    elif is_partly_reproduced:
        verdict = "partly"
    return Claim(
        claim,
        published,
        value if math.isfinite(value) else None,
        (low, high) if math.isfinite(low) and math.isfinite(high) else None,
        verdict,
    )


def check_proportion(claim: str, published: str, holds: ArrayLike) -> ClaimTest:
    """Check a claim about a typical run: reproduced in two thirds of runs, partly in one third.

    Parameters
    ----------
    claim, published
        The claim with its measure, and what the source reports.
    holds
        Booleans of shape (runs,): whether the claim holds in each independent run. It does not
        hold in a failed replicate.
    """

    def evaluate_claim(failed_count: int) -> Claim:
        successes = np.asarray(holds)
        estimate = statistics.estimate_proportion(
            int(successes.sum()), len(successes) + failed_count
        )
        return _create_claim(claim, published, estimate, estimate[0] >= 2 / 3, estimate[0] >= 1 / 3)

    return evaluate_claim


def check_mean(
    claim: str,
    published: str,
    values: Floats,
    above: float = -math.inf,
    below: float = math.inf,
    partly_above: float = math.inf,
    support: intervals.Interval | None = None,
) -> ClaimTest:
    """Check a claim about a mean: reproduced if its confidence interval lies between two limits.

    A failed replicate leaves the mean unbounded, so the claim is then not reproduced. Values that
    are all equal give no interval, and are treated as a constant if there are at least 6.

    Parameters
    ----------
    claim, published
        The claim with its measure, and what the source reports.
    values
        The measure in each run. Shape (runs,).
    above, below
        The limits that the interval must lie between.
    partly_above
        The claim is partly reproduced if the mean exceeds this value.
    support
        The lowest and highest possible values, if they are known.
    """

    def evaluate_claim(failed_count: int) -> Claim:
        mean = float(np.mean(values))
        if failed_count:
            return _create_claim(claim, published, (mean, *intervals.UNBOUNDED), False, False)
        low, high = interval = intervals.compute_mean_interval(values, support=support)
        is_constant = (
            len(values) >= intervals.MIN_MEDIAN_SAMPLE_SIZE and (values == values[0]).all()
        )
        if is_constant and interval == intervals.UNBOUNDED:
            low = high = mean
        is_reproduced = above < low and high < below
        return _create_claim(
            claim, published, (mean, *interval), is_reproduced, mean > partly_above
        )

    return evaluate_claim


def check_median_range(
    claim: str, published: str, values: Floats, low: float, high: float
) -> ClaimTest:
    """Check an approximate value: reproduced if the median is in a range.

    The claim is partly reproduced if the median is within one width of the range. Failed
    replicates and NaN values take the extreme that moves the median further from the range.

    Parameters
    ----------
    claim, published
        The claim with its measure, and what the source reports.
    values
        The measure in each run. Shape (runs,).
    low, high
        The limits of the range.
    """

    def evaluate_claim(failed_count: int) -> Claim:
        padded = np.append(values, np.full(failed_count, np.nan))
        lowest, highest = (
            statistics.estimate_location(np.where(np.isnan(padded), extreme, padded))
            for extreme in (-np.inf, np.inf)
        )
        median = max(lowest[0], highest[0], key=lambda value: abs(value - (low + high) / 2))
        return _create_claim(
            claim,
            published,
            (median, lowest[1], highest[2]),
            low <= median <= high,
            2 * low - high <= median <= 2 * high - low,
        )

    return evaluate_claim


def check_frequencies_above_chance(
    claim: str, published: str, frequencies: Mapping[str, Floats], chance_level: float
) -> ClaimTest:
    """Check several traits: reproduced if all exceed `chance_level`, partly if some do.

    Parameters
    ----------
    claim, published
        The claim, and what the source reports.
    frequencies
        For each trait, the fraction of each run's population that carries it, with shape (runs,).
        It is 0 in a failed replicate.
    chance_level
        The frequency expected without selection.
    """

    def evaluate_claim(failed_count: int) -> Claim:
        padded = {name: np.pad(values, (0, failed_count)) for name, values in frequencies.items()}
        is_above = [
            intervals.compute_mean_interval(values, support=(0, 1))[0] > chance_level
            for values in padded.values()
        ]
        listing = "; ".join(f"{name} {values.mean():.0%}" for name, values in padded.items())
        text = (
            f"{claim}. At the end they are carried by: {listing}. {sum(is_above)} of these are "
            f"significantly above the {chance_level:.0%} of chance. Measure: how many of them an "
            "individual carries."
        )
        trait_counts = np.sum(list(padded.values()), axis=0)
        interval = intervals.compute_mean_interval(trait_counts, support=(0, len(padded)))
        estimate = (float(trait_counts.mean()), *interval)
        return _create_claim(text, published, estimate, all(is_above), any(is_above))

    return evaluate_claim
