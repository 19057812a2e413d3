"""Calibration of the crowd's settings to observed statistics."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator
from pydantic import BeforeValidator
lazy import pandas as pd
lazy from matplotlib.figure import Figure

from evosoc.core.operators import fitness
from evosoc.core.population import REALS
from evosoc.core.rng import create_rng, draw_seeds
from evosoc.core.settings import BoundedCount, PositiveInt
from evosoc.errors import DataError, SettingError, look_up, warn
from evosoc.io.tables import TableSettings, load_table
from evosoc.numerics.types import Floats, Genomes
from evosoc.problems.crowd.environment import Environment

SETTING_RANGES = {
    "minority": (0.05, 0.5),
    "hardcore": (0.0, 0.3),
    "hangers_on": (0.0, 0.5),
    "circle": (1, 30),
    "view": (2, 20),
    "margin": (2, 20),
    "confront_above": (0.0, 30.0),
    "fight_above": (0.0, 30.0),
    "fight_length": (10, 300),
}
"""The settings that can be unknown. Those with integer bounds are rounded."""
STATISTIC_NAMES = ("fights", "hardcore_attacks", "aggression", "clustering")
_SYNTHETIC_RUN_COUNT = 200


@fitness(kind="noisy", weights=(-1.0,), accepts=REALS)
def evaluate_moment_distance(
    genomes: Genomes, rng: Generator, *, problem: Calibration, trials: PositiveInt
) -> Floats:
    """Return the sum of squared, standardised differences of simulated from observed means."""
    seeds, (target, scale) = draw_seeds(rng, trials), problem.moments
    means = [
        problem.simulate_statistics(problem.decode_settings(genome), seeds).mean(axis=0)
        for genome in genomes
    ]
    return np.asarray((((np.array(means) - target) / scale) ** 2).sum(axis=1))


class Calibration(TableSettings, Environment):
    """Evolve the crowd's settings until it gives observed statistics.

    This is the method of simulated moments.

    Examples
    --------
    >>> problems.Calibration(unknown=["minority", "view"]).decode_settings([0.2, 7.6])
    {'minority': 0.2, 'view': 8}
    """

    measure = "moment distance"

    data: Path | None = None
    """A row for each observed crowd. Without it, data are simulated from the current settings."""
    unknown: Annotated[tuple[str, ...], BeforeValidator(lambda names: np.ravel(names).tolist())] = (
        "minority",
        "hardcore",
    )
    """The settings to estimate."""
    trials: BoundedCount = 12
    """The number of runs per evaluation. All candidates of a generation get the same seeds."""

    def _resolve_unknown_names(self) -> list[str]:
        names = [
            look_up("setting to calibrate", name, {key: key for key in SETTING_RANGES})
            for name in self.unknown
        ]
        if not names or len(set(names)) < len(names):
            raise SettingError(
                f"unknown must name one or more settings, once each, got unknown={self.unknown}."
            )
        return names

    def decode_settings(self, genome: Iterable[float]) -> dict[str, float]:
        """Return the values of the `unknown` settings in `genome`."""
        return {
            name: round(gene) if isinstance(SETTING_RANGES[name][0], int) else float(gene)
            for name, gene in zip(self._resolve_unknown_names(), genome, strict=True)
        }

    def simulate_statistics(
        self, settings: dict[str, float], seeds: list[int], names: Iterable[str] | None = None
    ) -> Floats:
        """Return the statistics `names`, by default the observed ones, with a row for each seed."""
        crowd, obstacle_mask = self.replace(**settings), self.create_obstacle_mask()
        runs = [
            crowd.compute_statistics(
                crowd.simulate_final_agents(seed, obstacle_mask), obstacle_mask
            )
            for seed in seeds
        ]
        return np.array([[run[name] for name in names or self.observed] for run in runs])

    @functools.cached_property
    def observed(self) -> dict[str, Floats]:
        """The observed values of each statistic."""
        if self.data is None:
            runs = self.simulate_statistics(
                {}, draw_seeds(create_rng(0, 8), _SYNTHETIC_RUN_COUNT), STATISTIC_NAMES
            )
            return dict(zip(STATISTIC_NAMES, runs.T, strict=True))

        table = load_table(self.data, self)
        headings = [name.lower().replace(" ", "_").replace("-", "_") for name in table.headings]
        indices = {name: headings.index(name) for name in headings if name in STATISTIC_NAMES}
        if len(indices) < len(self.unknown):
            raise DataError(
                f"{self.data} has {len(indices)} of the columns {', '.join(STATISTIC_NAMES)}, but "
                f"{len(self.unknown)} settings are unknown. Give at least as many statistics."
            )
        observed = {}
        for name, index in indices.items():
            values = table.read_numbers(index)
            observed[name] = values[np.isfinite(values)]
            if not len(observed[name]):
                raise DataError(f"{self.data}: the column {table.names[index]!r} has no values.")
            if len(observed[name]) < len(values):
                warn(
                    f"{self.data}: {name} is the mean of {len(observed[name])} of {len(values)} "
                    "rows, since the others have no value."
                )
        return observed

    @functools.cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The observed means, and the standard deviations of the statistics between model runs."""
        ranges = np.array([SETTING_RANGES[name] for name in self._resolve_unknown_names()])
        rng = create_rng(0, 7)
        # Averaged over several settings, since some give no fights and so no variance.
        variances = [
            self.simulate_statistics(
                self.decode_settings(rng.uniform(*ranges.T)), draw_seeds(rng, 8)
            ).var(axis=0, ddof=1)
            for _ in range(8)
        ]
        scale = np.sqrt(np.mean(variances, axis=0))
        return np.array([values.mean() for values in self.observed.values()]), np.where(
            scale > 0, scale, 1
        )

    def toolbox(self) -> Toolbox:
        """Create the toolbox, with a gene for each of the `unknown` settings."""
        low, high = zip(
            *(SETTING_RANGES[name] for name in self._resolve_unknown_names()), strict=True
        )
        # Both ends, so that a range which does not fit the other settings is refused now.
        for extreme_values in (low, high):
            self.replace(**self.decode_settings(extreme_values))
        if not np.isfinite(self.moments).all():
            raise SettingError(
                f"The clustering index is undefined with agents={self.agents}. Raise agents."
            )
        toolbox = self._create_toolbox(evaluate_moment_distance, low=low, high=high)
        toolbox.defaults |= {"population": 16, "generations": 12, "mutpb": 0.2}
        return toolbox

    def assess(self, genome: Any, runs: int = 100, seed: int = 0) -> pd.DataFrame:
        """Return the observed means beside the model's under `genome`, on `runs` new seeds."""
        statistics = self.simulate_statistics(
            self.decode_settings(genome), draw_seeds(create_rng(seed, 9), runs)
        )
        columns = {
            "observed": self.moments[0],
            "model": statistics.mean(axis=0),
            "its deviation": statistics.std(axis=0),
        }
        return pd.DataFrame(columns, list(self.observed))

    def get_json_fields(self, genome: Any) -> dict[str, Any]:
        """Return the genome, and the settings that it encodes."""
        return super().get_json_fields(genome) | {"settings": self.decode_settings(genome)}

    def describe(self, genome: Any) -> str:
        """Return the estimated settings as text, with the true ones if the data are simulated."""
        texts = []
        for name, value in self.decode_settings(genome).items():
            true_value = f" (planted: {getattr(self, name)})" if self.data is None else ""
            texts.append(f"{name}={value:.3g}{true_value}")
        return ", ".join(texts)

    def draw(self, genome: Any, figure: Figure) -> None:
        """Draw one episode of the crowd under `genome`."""
        self.create_crowd(**self.decode_settings(genome)).simulate(0).draw(figure)
