"""Global sensitivity analysis by Sobol's and Morris's methods, through SALib."""

import functools
import importlib
import math
from collections.abc import Mapping
from types import ModuleType
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from evosoc.core.rng import preserve_global_state
from evosoc.core.settings import PositiveInt, validate_arguments
from evosoc.errors import EvosocError, SettingError, format_value
from evosoc.numerics.types import Floats
from evosoc.runner.settings import RunSettings
from evosoc.studies.analysis.intervals import compute_mean_margins
from evosoc.studies.api import Model
from evosoc.studies.design import Levels, SensitivityMethod, validate_run_count
from evosoc.studies.execution.runner import (
    OutputPath,
    StudyOptions,
    Workers,
    execute_study,
    resolve_study_seed,
)
from evosoc.studies.planning import AnalysisOptions, StudyPlan
from evosoc.studies.reporting.presenters import SensitivityPresenter
from evosoc.studies.study import Study

_MORRIS_LEVELS = 4
_DEFAULT_SAMPLE_COUNTS = {"sobol": 256, "morris": 20}
_COLUMNS = {
    "sobol": ("total", "total_margin", "first_order", "first_order_margin"),
    "morris": ("mu_star", "mu_star_margin", "mu", "sigma"),
}


@validate_arguments("method", "samples")
def sensitivity(
    model: Model,
    ranges: Mapping[str, tuple[float, float] | range],
    *,
    method: Literal["sobol", "morris"] = "sobol",
    samples: PositiveInt | None = None,
    replicates: int = 1,
    seed: int | None = None,
    outcome: str | None = None,
    workers: Workers = None,
    out: OutputPath = None,
    progress: bool | None = None,
    **settings: Unpack[RunSettings],
) -> Sensitivity:
    """Estimate how much each setting influences an outcome: a global sensitivity analysis.

    It requires the extra "sensitivity" (SALib). Points that the method contrasts share a seed, so
    a setting without any effect scores zero even in a stochastic model.

    Parameters
    ----------
    model
        A toolbox, a problem or a function, as for `evosoc.sweep`.
    ranges
        For each setting, `(low, high)` for real numbers or a `range` for integers.
    method
        "sobol" for variance-based indices, or "morris" for screening by elementary effects.
    samples
        With k settings, "sobol" runs `samples * (k + 2)` points and requires a power of 2, by
        default 256. "morris" runs `samples * (k + 1)` points, and the default is 20.
    replicates
        The number of runs at each point. Their mean is analysed.
    seed, outcome, workers, out, progress, **settings
        As for `evosoc.sweep`.

    Returns
    -------
    Sensitivity
        A study with the table `indices`.

    Examples
    --------
    >>> def compute_demand(price, weather):
    ...     return 100 - 8 * price + weather
    >>> ranges = {"price": (0, 1), "weather": (0, 1)}
    >>> study = evosoc.sensitivity(compute_demand, ranges, method="morris", seed=1)
    >>> study.indices["mu"].round(1).tolist()
    [-8.0, 1.0]
    """
    options = StudyOptions(
        replicates=replicates, seed=seed, workers=workers, out=out, progress=progress
    )
    seed = resolve_study_seed(options)
    sample_count = samples or _DEFAULT_SAMPLE_COUNTS[method]
    if not ranges:
        raise SettingError(f"ranges must hold at least one setting, got ranges={ranges!r}.")
    if sample_count < 2 or (method == "sobol" and sample_count.bit_count() != 1):
        raise SettingError(
            f"samples must be at least 2, and a power of 2 for method='sobol', got {samples=}."
        )
    points_per_sample = len(ranges) + (2 if method == "sobol" else 1)
    validate_run_count(sample_count * points_per_sample * options.replicates)
    unit_points = _sample_unit_points(method, list(ranges), sample_count, seed)
    columns = {
        name: _scale_to_range(name, bounds, unit_points[:, index])
        for index, (name, bounds) in enumerate(ranges.items())
    }
    levels: Levels = {name: {value: value for value in column} for name, column in columns.items()}
    cells = [list(point) for point in zip(*columns.values(), strict=True)]
    analysis = AnalysisOptions(outcome=outcome)
    plan = StudyPlan(model, levels, dict(settings), options.replicates, analysis, cells=cells)
    # Common random numbers within each sample, so that a setting without effect scores zero.
    plan.design.groups = [cell // points_per_sample for cell in range(len(cells))]
    plan.design.sensitivity_method, plan.design.unit_points = method, unit_points.tolist()
    plan.identity = {
        "method": method,
        "samples": sample_count,
        **{f"range of {name}": repr(bounds) for name, bounds in ranges.items()},
    } | plan.identity
    return execute_study(Sensitivity, plan, options.replace(seed=seed))


def _import_salib(package: str, method: str) -> ModuleType:
    try:
        return importlib.import_module(f"SALib.{package}.{method}")
    except ImportError:
        raise EvosocError(
            'Sensitivity analysis requires the extra "sensitivity": pip install ".[sensitivity]"'
        ) from None


def _create_unit_problem(names: list[str]) -> dict[str, Any]:
    return {"num_vars": len(names), "names": names, "bounds": [[0, 1]] * len(names)}


def _sample_unit_points(
    method: SensitivityMethod, names: list[str], sample_count: int, seed: int
) -> Floats:
    """Return the method's points in the unit hypercube, with shape (points, settings)."""
    options = {"calc_second_order": False} if method == "sobol" else {"num_levels": _MORRIS_LEVELS}
    with preserve_global_state():
        points: Floats = _import_salib("sample", method).sample(
            _create_unit_problem(names), sample_count, seed=1 + seed % (2**32 - 1), **options
        )
    return points


def _scale_to_range(name: str, bounds: tuple[float, float] | range, fractions: Floats) -> list[Any]:
    if isinstance(bounds, range) and len(bounds) > 1:
        return [bounds[min(int(fraction * len(bounds)), len(bounds) - 1)] for fraction in fractions]
    try:
        low, high = map(float, bounds)
    except TypeError, ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise SettingError(
            f"The range of {name} must be (low, high) or a range of integers, got "
            f"{format_value(bounds)}."
        )
    values: list[float] = np.clip(low + fractions * (high - low), low, high).tolist()
    return values


def _compute_margins(contributions: Floats) -> Floats:
    """Return for each column the 95% margin of its mean: the wider side of its interval."""
    return np.array([max(compute_mean_margins(column)) for column in contributions.T])


def _compute_sobol_indices(settings: list[str], outcomes: Floats) -> dict[str, Floats]:
    """Return SALib's indices, with margins from each sample's first-order influence on them.

    SALib's own margins use normal quantiles, and under-cover with few samples.
    """
    result = _import_salib("analyze", "sobol").analyze(
        _create_unit_problem(settings), outcomes, calc_second_order=False, seed=1
    )
    # Saltelli's design: each sample is a point A, A with each coordinate from B, and B.
    samples = (outcomes - outcomes.mean()).reshape(-1, len(settings) + 2)
    a, mixed, b = samples[:, :1], samples[:, 1:-1], samples[:, -1:]
    mean = (a + b).mean() / 2
    variances = ((a - mean) ** 2 + (b - mean) ** 2) / 2
    columns = {}
    for name, indices, numerators in (
        ("total", result["ST"], (a - mixed) ** 2 / 2),
        ("first_order", result["S1"], b * (mixed - a)),
    ):
        columns[name] = indices
        columns[f"{name}_margin"] = _compute_margins(numerators - indices * variances) / (
            variances.mean() or outcomes.var()
        )
    return columns


def _compute_morris_indices(
    settings: list[str], points: Floats, outcomes: Floats
) -> dict[str, Floats]:
    """Return SALib's statistics, with a margin from the absolute elementary effects."""
    result = _import_salib("analyze", "morris").analyze(
        _create_unit_problem(settings), points, outcomes, num_levels=_MORRIS_LEVELS, seed=1
    )
    # Each step of a trajectory changes one setting.
    steps = np.abs(np.diff(points.reshape(-1, len(settings) + 1, len(settings)), axis=1))
    changes = np.abs(np.diff(outcomes.reshape(len(steps), -1), axis=1))
    effects = np.take_along_axis(changes, steps.argmax(axis=1), axis=1) / steps.max(axis=1)
    return {
        "mu_star": np.ma.filled(result["mu_star"]),
        "mu_star_margin": _compute_margins(effects),
        "mu": np.ma.filled(result["mu"]),
        "sigma": np.ma.filled(result["sigma"]),
    }


class Sensitivity(Study):
    """A study with the table `indices`, as `evosoc.sensitivity` returns it."""

    kind = "sensitivity analysis"
    _presenter_class = SensitivityPresenter

    @property
    def has_finite_outcomes(self) -> bool:
        """Whether every run has a finite outcome, which `indices` requires."""
        return bool(np.isfinite(self.values).all())

    @functools.cached_property
    def indices(self) -> pd.DataFrame:
        """A row for each setting, the most influential first.

        Sobol's method gives the `total` and `first_order` indices, and Morris's gives `mu_star`,
        `mu` and `sigma`. A column that ends in `_margin` is the margin of a 95% interval.
        """
        design, method = self.design, self.design.sensitivity_method
        assert method is not None
        outcomes = self.values.mean(axis=0)
        if not np.isfinite(outcomes).all():
            raise EvosocError(
                f"The indices need a finite {self.outcome} from every run. {self.status}".strip()
            )
        with preserve_global_state():
            if np.ptp(outcomes) == 0:
                columns = dict.fromkeys(_COLUMNS[method], np.zeros(len(design.factors)))
            elif method == "sobol":
                columns = _compute_sobol_indices(design.factors, outcomes)
            else:
                points = np.array(design.unit_points)
                columns = _compute_morris_indices(design.factors, points, outcomes)
        table = pd.DataFrame({"setting": design.factors} | columns)
        return table.sort_values(
            _COLUMNS[method][0], ascending=False, kind="stable", ignore_index=True
        )
