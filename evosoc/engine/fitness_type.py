"""Classifies an undeclared whole-population fitness as deterministic, noisy or relative."""

from collections.abc import Callable

import numpy as np
lazy from scipy import stats

from evosoc.numerics.types import Floats, Genomes

SeededEvaluate = Callable[[Genomes, int], Floats]
"""Evaluates genomes with the random numbers that a seed determines."""

_SAMPLE_COUNT = 8
_SIGNIFICANCE_LEVEL = 1e-5


def do_scores_agree(first: Floats, second: Floats, scale: float = 0.0) -> bool:
    """Return whether two arrays of scores differ only by rounding, or where one has failed.

    Parameters
    ----------
    first, second
        Scores of equal shape. NaN marks a failure.
    scale
        The magnitude of a typical score. Near an optimum of 0, rounding error is relative to this.
    """
    if (first == second).all():
        return True
    # The last digits of a matrix product depend on its shape and on the number of threads.
    are_close = np.isclose(first, second, rtol=1e-6, atol=1e-7 * scale)
    return bool((are_close | np.isnan(first) | np.isnan(second)).all())


def get_score_scale(scores: Floats) -> float:
    """Return the median magnitude of the finite scores, for `do_scores_agree`."""
    magnitudes = np.abs(scores[np.isfinite(scores)])
    return float(np.median(magnitudes)) if len(magnitudes) else 0.0


def find_dependence(evaluate: SeededEvaluate, genomes: Genomes, scores: Floats) -> str | None:
    """Classify a fitness whose `scores` may not be a function of each genome alone.

    Parameters
    ----------
    evaluate
        The fitness function.
    genomes
        Two or more genomes.
    scores
        The result of `evaluate` for `genomes` and seed 0.

    Returns
    -------
    str or None
        "relative" if scores depend on the other genomes, None if they do not, and "unknown" if
        noise hides the answer.
    """
    half_count, scale = len(genomes) // 2, get_score_scale(scores)
    try:
        if do_scores_agree(evaluate(genomes[:half_count], 0), scores[:half_count], scale):
            return None
    except ValueError, IndexError:
        # It cannot even evaluate a subset of the population.
        return "relative"
    if do_scores_agree(evaluate(genomes, 1), scores, scale):
        return "relative"
    # With as many rows, most simulations give each row the same random numbers as before.
    others_replaced = np.concatenate(
        [genomes[:half_count], genomes[:1].repeat(len(genomes) - half_count, 0)]
    )
    is_same_population = np.array_equal(others_replaced, genomes)
    if not is_same_population and do_scores_agree(
        evaluate(others_replaced, 0)[:half_count], scores[:half_count], scale
    ):
        return None
    full_means, subset_means = (
        np.array(
            [
                evaluate(batch, seed)[:half_count, 0].mean()
                for seed in range(start, start + _SAMPLE_COUNT)
            ]
        )
        for batch, start in ((genomes, 2), (genomes[:half_count], 2 + _SAMPLE_COUNT))
    )
    if not (
        np.isfinite([full_means, subset_means]).all()
        and np.ptp(full_means)
        and np.ptp(subset_means)
    ):
        return "unknown"
    p_value = stats.ttest_ind(full_means, subset_means, equal_var=False).pvalue
    return "relative" if p_value < _SIGNIFICANCE_LEVEL else "unknown"
