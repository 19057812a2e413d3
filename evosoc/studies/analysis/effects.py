"""Main effects and interactions: analysis of variance for a balanced factorial design."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg, stats

from evosoc.numerics.types import Floats
from evosoc.studies.analysis.permutation import compute_column_effect_p

# With fewer distinct values than this fraction of all outcomes, the F distribution fits badly.
_MIN_DISTINCT_FRACTION = 0.75


def analyse_variance(
    outcomes: Floats, factors: Sequence[str], paired: bool
) -> list[dict[str, Any]]:
    """Run an analysis of variance.

    Under heavy ties, or without residual variance, `p` is the larger of the F test's and a
    permutation test's.

    Parameters
    ----------
    outcomes
        Finite values of shape (replicates, levels of factor 1, levels of factor 2, ...).
    factors
        The name of each factor.
    paired
        Whether replicates are repeated measures. Greenhouse and Geisser's correction then applies.

    Returns
    -------
    list of dict
        `effect`, `share_of_variance`, `F` and `p` for each main effect and interaction.
    """
    has_heavy_ties = len(np.unique(outcomes)) <= _MIN_DISTINCT_FRACTION * outcomes.size
    replicate_count, *level_counts = outcomes.shape
    table = outcomes.reshape(replicate_count, -1)
    table = table - table.mean()
    total_squares = float(np.square(table).sum())
    within_squares = float(np.square(table - table.mean(axis=0)).sum())
    varied_axes = [axis for axis, count in enumerate(level_counts) if count > 1]
    rows = []
    for order in range(1, len(varied_axes) + 1):
        for axes in itertools.combinations(varied_axes, order):
            factor_contrasts = (
                linalg.helmert(count) if axis in axes else np.full((1, count), count**-0.5)
                for axis, count in enumerate(level_counts)
            )
            contrasts = table @ functools.reduce(np.kron, factor_contrasts).T
            effect_squares = replicate_count * float(np.square(contrasts.mean(axis=0)).sum())
            effect_df: float = contrasts.shape[1]
            error_squares, error_df = within_squares, float(table.shape[1] * (replicate_count - 1))
            if paired:
                residuals = contrasts - contrasts.mean(axis=0)
                error_squares, error_df = (
                    float(np.square(residuals).sum()),
                    effect_df * (replicate_count - 1),
                )
            # Below this, a sum of squares is rounding error.
            tolerance = 1e-20 * total_squares
            if effect_squares <= tolerance or error_squares <= tolerance:
                f_ratio, p_value = (0.0, 1.0) if effect_squares <= tolerance else (np.inf, 0.0)
            else:
                f_ratio = (effect_squares / effect_df) / (error_squares / error_df)
                epsilon = (
                    error_squares**2 / (effect_df * np.square(residuals.T @ residuals).sum())
                    if paired
                    else 1
                )
                p_value = float(stats.f.sf(f_ratio, effect_df * epsilon, error_df * epsilon))
            if f_ratio > 0 and (has_heavy_ties or f_ratio == np.inf):
                p_value = max(p_value, _compute_permutation_p(outcomes, axes, paired))
            effect = " x ".join(factors[axis] for axis in axes)
            rows.append(
                {
                    "effect": effect,
                    "share_of_variance": effect_squares / total_squares if total_squares else 0.0,
                    "F": f_ratio,
                    "p": p_value,
                }
            )
    return rows


def _compute_permutation_p(outcomes: Floats, axes: tuple[int, ...], paired: bool) -> float:
    """Permute the levels of the largest factor in `axes`, once the other effects are removed."""
    replicate_count, *level_counts = outcomes.shape
    permuted_axis = max(axes, key=level_counts.__getitem__)
    projections = [
        linalg.helmert(count) if axis in axes else np.ones((1, count))
        for axis, count in enumerate(level_counts)
        if axis != permuted_axis
    ]
    projection = functools.reduce(np.kron, [np.ones((1, 1)), *projections])
    by_level = np.moveaxis(outcomes - outcomes.min(), permuted_axis + 1, 1)
    table = by_level.reshape(replicate_count, level_counts[permuted_axis], -1) @ projection.T
    return compute_column_effect_p(table, blocked=paired)
