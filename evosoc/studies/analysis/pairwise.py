"""The test between two settings, including their runs without an outcome."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evosoc.numerics.types import Floats
from evosoc.studies.analysis import statistics


@dataclass(frozen=True)
class Sample:
    """One setting's runs, by replicate.

    Attributes
    ----------
    cell
        The setting's index in the design.
    scores
        The outcome, negated if lower is better. NaN where a run is unfinished or unranked.
    unranked
        Where a run finished without an outcome, and no direction says which end is last.
    """

    cell: int
    scores: Floats
    unranked: NDArray[np.bool_]


@dataclass(frozen=True)
class PairwiseTest:
    """A two-sided rank test, ordered so that `first` tends to have the higher scores.

    Attributes
    ----------
    first, second
        The settings' indices in the design.
    a12
        Vargha and Delaney's A12 of `first` over `second`.
    wins, ties, losses
        The pairings in which the score of `first` is higher, equal and lower.
    p_value
        Before any correction for multiple tests.
    """

    first: int
    second: int
    a12: float
    wins: int
    ties: int
    losses: int
    p_value: float

    @classmethod
    def from_samples(cls, first: Sample, second: Sample, paired: bool) -> Self:
        """Test two settings.

        Unranked runs are left out of the counts and of A12. In the p-value each takes the extreme
        that is least favourable to the observed difference, so failures cannot create one.

        Parameters
        ----------
        first, second
            The settings, in either order.
        paired
            Whether the settings share each replicate's seed. That selects the signed-rank test,
            and pairings within a replicate; otherwise the Mann-Whitney test, and all pairings.
        """
        run_test = statistics.run_signed_rank_test if paired else statistics.run_rank_sum_test
        left, right = _drop_missing(first.scores, second.scores, paired)
        p_value, shift = run_test(left, right)
        if shift < 0:
            first, second, left, right = second, first, right, left
        if first.unranked.any() or second.unranked.any():
            lowered = np.where(first.unranked, -np.inf, first.scores)
            raised = np.where(second.unranked, np.inf, second.scores)
            if paired:
                # A seed on which both settings fail is a tie.
                lowered[first.unranked & second.unranked] = np.inf
            p_value, shift = run_test(*_drop_missing(lowered, raised, paired))
            if shift <= 0:
                p_value = 1.0
        counts = statistics.count_pairings(left, right, paired)
        return cls(first.cell, second.cell, statistics.compute_a12(left, right), *counts, p_value)


def _drop_missing(first: Floats, second: Floats, paired: bool) -> tuple[Floats, Floats]:
    has_first, has_second = ~np.isnan(first), ~np.isnan(second)
    if paired:
        has_first = has_second = has_first & has_second
    return first[has_first], second[has_second]
