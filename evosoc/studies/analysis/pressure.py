"""The selection pressure of selection operators, measured and in theory."""

import math
from collections.abc import Collection, Mapping
from typing import Annotated, Any

import numpy as np
import pandas as pd
from deap import base
from pydantic import Field
from scipy import stats

from evosoc import operators
from evosoc.core.population import Population
from evosoc.core.rng import resolve_seed
from evosoc.core.settings import NonNegativeInt, PositiveInt, validate_arguments
from evosoc.engine.context import Engine
from evosoc.numerics.types import Floats, Genomes
from evosoc.runner.config import RunConfig, resolve_run_config
from evosoc.runner.run import Run
from evosoc.runner.settings import OperatorChoice
from evosoc.studies.design import parse_levels

# Drift alone fixes a population of n individuals in about 2n generations.
_MAX_GENERATIONS_PER_INDIVIDUAL = 50
# Far above zero, for operators that use unscaled fitness. The standard deviation is 1.
_MEAN_FITNESS = 10


@validate_arguments("population", "replicates", "seed")
def selection_pressure(
    schemes: Collection[OperatorChoice] | Mapping[str, OperatorChoice],
    *,
    population: Annotated[int, Field(ge=4, le=100_000)] = 100,
    replicates: PositiveInt = 100,
    seed: NonNegativeInt | None = None,
) -> pd.DataFrame:
    """Measure the takeover time, selection intensity and loss of diversity of selection operators.

    Parameters
    ----------
    schemes
        The operators, as a list or as `{label: operator}`, in any form that `select` accepts.
    population
        The population size n.
    replicates
        The number of trials of each operator.
    seed
        The seed, which all operators share. By default a new one is drawn.

    Returns
    -------
    pandas.DataFrame
        A row for each operator. `takeover` is the number of generations of selection alone until
        the best of the fitnesses 1..n has n - 1 copies, and `best_lost` is the fraction of trials
        in which it died out instead. `intensity` is the gain in mean fitness from one selection,
        in standard deviations of normally distributed fitness. `loss_of_diversity` is the
        fraction of the population that one selection does not pick. The columns that end in
        `_theory` hold the theoretical values, or NaN where none is known.

    Examples
    --------
    >>> table = evosoc.selection_pressure(["tournament(size=2)"], replicates=5, seed=1)
    >>> table["intensity_theory"].round(2).tolist()
    [0.56]
    """
    seed = resolve_seed(seed)
    rows = []
    for label, scheme in parse_levels({"select": schemes})["select"].items():
        with Run(_create_config(scheme, population), seed, is_evaluated_externally=True) as run:
            assert run.pending is not None
            measurements = _measure_pressure(run.engine, run.pending.genomes, replicates)
        predictions = _predict_pressure(run.engine, population)
        row: dict[str, Any] = {"scheme": label}
        for name, value in measurements.items():
            row[name] = value
            if name != "best_lost":
                row[f"{name}_theory"] = predictions.get(name, math.nan)
        rows.append(row)
    return pd.DataFrame(rows)


def _create_config(scheme: OperatorChoice, population_size: int) -> RunConfig:
    toolbox = base.Toolbox()
    toolbox.register("population", operators.random_bits, length=32)
    settings = {"select": scheme, "population": population_size, "cxpb": 0, "mutpb": 0}
    return resolve_run_config(toolbox, settings)


def _measure_pressure(engine: Engine, genomes: Genomes, trial_count: int) -> dict[str, float]:
    size, rng = len(genomes), engine.streams.environment
    takeover_times, gains, losses = [], [], []
    for _ in range(trial_count):
        fitness = rng.normal(_MEAN_FITNESS, 1, (size, 1))
        selected = engine.select(Population(genomes, fitness), size)
        gains.append(fitness[selected].mean() - fitness.mean())
        losses.append(1 - len(np.unique(selected)) / size)
        ranks = (1 + rng.permutation(size)).astype(float)[:, None]
        takeover_times.append(_measure_takeover_time(engine, Population(genomes, ranks)))
    defined_times = [time for time in takeover_times if not math.isnan(time)]
    return {
        "takeover": float(np.mean(defined_times)) if defined_times else math.nan,
        "intensity": float(np.mean(gains)),
        "loss_of_diversity": float(np.mean(losses)),
        "best_lost": 1 - len(defined_times) / trial_count,
    }


def _measure_takeover_time(engine: Engine, population: Population) -> float:
    """Return NaN if the best individual dies out, and infinity if it never takes over."""
    size = len(population)
    for round_count in range(1, _MAX_GENERATIONS_PER_INDIVIDUAL * size):
        population = population.take(engine.select(population, size))
        copy_count = np.count_nonzero(population.scores == size)
        if copy_count == 0 or copy_count >= size - 1:
            return round_count if copy_count else math.nan
    return math.inf


def _predict_pressure(engine: Engine, size: int) -> dict[str, float]:
    """Return the theoretical values that are known for the engine's selection operator.

    Takeover times are Goldberg and Deb's (1991), except for truncation's geometric growth. The
    other values follow from the probability that one selection picks each rank.
    """
    slot = engine.slots["select"]
    operator = slot.operator
    if operator is None:
        return {}
    settings: Any = operator.settings_class(**slot.settings)
    rank_fractions = np.arange(size + 1) / size
    takeover_time = math.nan
    if operator is operators.tournament or operator is operators.random:
        tournament_size = settings.size if operator is operators.tournament else 1
        probabilities: Floats = np.diff(rank_fractions**tournament_size)
        miss_probabilities = (1 - probabilities) ** size
        if tournament_size > 1:
            takeover_time = (math.log(size) + math.log(math.log(size))) / math.log(tournament_size)
    elif operator is operators.rank:
        slope = settings.pressure - 1
        probabilities = (1 + slope * np.linspace(-1, 1, size)) / size
        miss_probabilities = np.maximum(0, 1 - size * probabilities)
        if slope == 1:
            takeover_time = math.log2(size * math.log(size))
        elif slope > 0:
            takeover_time = 2 * math.log(size - 1) / slope
    elif operator is operators.truncation:
        probabilities = np.diff(np.maximum(0, 1 - (1 - rank_fractions) / settings.share))
        miss_probabilities = np.maximum(0, 1 - size * probabilities)
        if settings.share < 1:
            takeover_time = math.log(size - 1) / -math.log(settings.share)
    elif (
        operator in (operators.roulette, operators.stochastic_universal)
        and settings.scaling == "raw"
    ):
        # The intensity is the coefficient of variation. The takeover time ignores drift.
        return {"takeover": size * math.log(size) - 1, "intensity": 1 / _MEAN_FITNESS}
    else:
        return {}
    # Blom's approximation of the expected normal order statistics.
    order_statistics = stats.norm.ppf((np.arange(1, size + 1) - 0.375) / (size + 0.25))
    return {
        "takeover": takeover_time,
        "intensity": float(probabilities @ order_statistics),
        "loss_of_diversity": float(miss_probabilities.mean()),
    }
