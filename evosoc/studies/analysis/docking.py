"""Docking: an equivalence test between two models, or between a model and a table of results."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from evosoc.core.rng import create_rng, draw_seeds, resolve_seed
from evosoc.core.settings import NonNegativeInt, PositiveFloat, PositiveInt, validate_arguments
from evosoc.errors import DataError, SettingError, format_value, look_up
from evosoc.numerics.types import Floats
from evosoc.runner.config import resolve_run_config
from evosoc.runner.settings import RunSettings, is_evolvable
from evosoc.studies.analysis import intervals
from evosoc.studies.analysis.statistics import ALPHA
from evosoc.studies.api import Model, sweep
from evosoc.studies.execution.runner import Workers
from evosoc.studies.reporting.tables import format_text_table
from evosoc.studies.study import Study

type DockingSide = Model | Study | pd.DataFrame | Mapping[str, ArrayLike] | ArrayLike

_QUANTILE_LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
_FEATURES = (
    "mean",
    "10th percentile",
    "lower quartile",
    "median",
    "upper quartile",
    "90th percentile",
)
# A smaller sample may well hold no value from beyond its 10th or 90th percentile.
_MIN_SAMPLE_SIZE = 30


@dataclass(frozen=True, repr=False)
class Docking:
    """The result of `evosoc.dock`.

    Attributes
    ----------
    agree : bool or None
        True if the sides agree within the margin, False if they differ by more, and None if the
        data cannot tell.
    verdict : str
        The finding in words.
    table : pandas.DataFrame
        For the mean and each quantile, both values and the 90% interval of their difference.
    first, second : numpy.ndarray
        The outcomes of each side. Shape (runs,).
    seed : int
        The seed that repeats the test.
    """

    agree: bool | None
    verdict: str
    table: pd.DataFrame
    first: Floats
    second: Floats
    seed: int

    def __repr__(self) -> str:
        return f"{format_text_table(self.table)}\n\n{self.verdict}"


@validate_arguments("margin", "replicates", "seed")
def dock(
    first: DockingSide,
    second: DockingSide,
    *,
    margin: PositiveFloat,
    outcome: str | None = None,
    replicates: PositiveInt = 200,
    seed: NonNegativeInt | None = None,
    workers: Workers = None,
    **settings: Unpack[RunSettings],
) -> Docking:
    """Test whether two models give equivalent distributions of an outcome (model alignment).

    They agree if their means and five quantiles all differ by less than `margin`, by two one-sided
    tests at the 5% level. Each side needs at least 30 results.

    Parameters
    ----------
    first, second
        Each a model as `evosoc.sweep` takes it, a study of one setting, a table with the column
        `outcome`, or a list of numbers.
    margin
        The largest difference that counts as agreement, in the outcome's units.
    outcome
        The name of the value to compare. For a toolbox or a problem the default is "best_fitness".
    replicates
        The number of runs of each model.
    seed, workers
        As for `evosoc.compare`.
    **settings
        Passed to each model.

    Returns
    -------
    Docking

    Raises
    ------
    DataError
        If a run failed or a value is not finite, since the remaining runs would be a biased sample.

    Examples
    --------
    >>> def draw_binomial(rng):
    ...     return rng.binomial(100, 0.3)
    >>> def count_successes(rng):
    ...     return (rng.random(100) < 0.3).sum()
    >>> evosoc.dock(draw_binomial, count_successes, margin=4, seed=1).agree
    True
    """
    seed = resolve_seed(seed)
    first_values, second_values = (
        _collect_outcomes(
            side,
            outcome,
            dict(settings),
            {"replicates": replicates, "seed": side_seed, "workers": workers},
        )
        for side, side_seed in zip((first, second), draw_seeds(create_rng(seed), 2), strict=True)
    )
    first_features, second_features = map(_compute_features, (first_values, second_values))
    # Agreement requires every feature, so each is tested at the full level (two one-sided tests).
    low, high = _compute_difference_intervals(first_values, second_values, 1 - 2 * ALPHA)
    table = pd.DataFrame(
        {
            "feature": _FEATURES,
            "first": first_features,
            "second": second_features,
            "difference": first_features - second_features,
            "low": low,
            "high": high,
        }
    )
    agree, verdict = _decide_agreement(first_values, second_values, table, margin)
    return Docking(agree, verdict, table, first_values, second_values, seed)


def _decide_agreement(
    first: Floats, second: Floats, table: pd.DataFrame, margin: float
) -> tuple[bool | None, str]:
    if min(len(first), len(second)) < _MIN_SAMPLE_SIZE:
        return None, (
            f"The data cannot tell: docking needs at least {_MIN_SAMPLE_SIZE} results on each side."
        )
    max_distances = np.maximum(-table["low"].to_numpy(), table["high"].to_numpy())
    if (max_distances <= margin).all():
        return True, (
            f"They agree within {margin:g}: no feature is likely to differ by more than "
            f"{max_distances.max():.3g}."
        )
    # A difference requires only one feature, so Bonferroni's correction applies.
    low, high = _compute_difference_intervals(first, second, 1 - ALPHA / len(_FEATURES))
    min_distances = np.maximum(low, -high)
    if (min_distances > margin).any():
        index = int(min_distances.argmax())
        return False, (
            f"They differ by more than {margin:g}: the {_FEATURES[index]} differs by "
            f"{table['difference'][index]:.3g}."
        )
    return None, (
        f"The data cannot tell whether they agree within {margin:g}: the "
        f"{_FEATURES[max_distances.argmax()]} may differ by up to {max_distances.max():.3g}. "
        "Add replicates."
    )


def _compute_features(values: Floats) -> Floats:
    return np.concatenate([[values.mean()], np.quantile(values, _QUANTILE_LEVELS)])


def _compute_feature_margins(values: Floats, confidence: float) -> Floats:
    """Return the distances to each feature's lower and upper limit. Shape (2, features)."""
    mean_interval = intervals.compute_mean_interval(values, confidence)
    if np.ptp(values) == 0 and math.isinf(mean_interval[0]):
        # A side that always gives the same number is taken as deterministic.
        mean_interval = (values[0], values[0])
    quantile_intervals = [
        intervals.compute_quantile_interval(values, probability, confidence)
        for probability in _QUANTILE_LEVELS
    ]
    margins: Floats = np.abs(
        np.array([mean_interval, *quantile_intervals]).T - _compute_features(values)
    )
    return margins


def _compute_difference_intervals(
    first: Floats, second: Floats, confidence: float
) -> tuple[Floats, Floats]:
    """Return the limits of each feature's difference, adding the sides' margins in quadrature."""
    first_below, first_above = _compute_feature_margins(first, confidence)
    second_below, second_above = _compute_feature_margins(second, confidence)
    differences = _compute_features(first) - _compute_features(second)
    return (
        differences - np.hypot(first_below, second_above),
        differences + np.hypot(first_above, second_below),
    )


def _collect_outcomes(
    side: Any, outcome: str | None, settings: dict[str, Any], options: dict[str, Any]
) -> Floats:
    """Return the outcomes of one side. A model is swept with `settings` and `options`."""
    if isinstance(side, str | os.PathLike):
        raise SettingError(
            f"dock does not read files. Read {side} with pandas.read_csv or evosoc.load, and pass "
            "the result."
        )
    if is_evolvable(side):
        # The length of run that `run` would use, since the other side has no study's budget.
        settings = settings | dict(resolve_run_config(side, settings).get_termination())
        side = sweep(side, {}, outcome=outcome or "best_fitness", **options, **settings)
    elif callable(side):
        side = sweep(side, {}, **options, **settings)
    if isinstance(side, Study):
        if side.status or len(side.design.cells) > 1:
            raise DataError(f"Docking needs all the runs of one setting. {side.status}".strip())
        # A function that returns a bare number has no other outcome.
        is_bare_number = side.outcomes[:1] == ["value"] and outcome not in side.outcomes
        side = (side if outcome is None or is_bare_number else side.on(outcome)).values[:, 0]
    elif isinstance(side, pd.DataFrame | Mapping):
        columns = {str(name): side[name] for name in side}
        default_outcome = next(iter(columns)) if len(columns) == 1 else "best_fitness"
        side = look_up("outcome", outcome or default_outcome, columns)
    try:
        values = np.array(side, dtype=float)
    except TypeError, ValueError:
        values = np.empty(0)
    if values.ndim != 1 or len(values) < 2 or not np.isfinite(values).all():
        raise DataError(
            f"Docking needs a list of finite numbers on each side, got {format_value(side)}."
        )
    return values
