"""The history of a run: a row of statistics for each generation."""

import array
import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
lazy import pandas as pd

from evosoc.algorithms.state import State
from evosoc.core.user_code import is_builtin
from evosoc.engine.context import Engine
from evosoc.errors import ContractError, SettingError, format_value
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats
from evosoc.runner.generation import Generation, Metric

STATISTICS = ("mean", "best", "worst", "std")
"""The columns of each objective. Those of the second have the suffix "_2", and so on."""
COUNT_COLUMNS = ("generation", "evaluations")
"""The columns that hold integers."""
_SUMMARY_COLUMNS = (
    *("run", "replicate", "seed", "best_fitness"),
    *("generations", "seconds", "stopped_by", "error"),
)


def list_objective_columns(name: str, objective_count: int) -> list[str]:
    """Return the column `name` for each objective: "best", "best_2" and so on."""
    return [name, *(f"{name}_{number}" for number in range(2, objective_count + 1))]


class History:
    """The rows of a run, stored at 8 bytes for each number.

    Attributes
    ----------
    columns : list of str
        The names of all columns.
    metric_names : tuple of str
        The names of the columns that metrics add.
    values : array.array
        The rows, concatenated.
    """

    def __init__(self, engine: Engine, metrics: Mapping[str, Metric]) -> None:
        self._signs = engine.objectives.signs
        self._metrics = [(name, metric, is_builtin(metric)) for name, metric in metrics.items()]
        self._builtin_flags = {is_builtin_metric for _, _, is_builtin_metric in self._metrics}
        self._statistic_columns = {
            name: list_objective_columns(name, len(self._signs)) for name in STATISTICS
        }
        by_objective = zip(*self._statistic_columns.values(), strict=True)
        statistic_columns = [column for columns in by_objective for column in columns]
        builtin_columns = [*COUNT_COLUMNS, *statistic_columns, "diversity", "best_ever"]
        if clashes := metrics.keys() & {*builtin_columns, *_SUMMARY_COLUMNS}:
            raise SettingError(
                f"The history already has a column {min(clashes)!r}. Rename your metric."
            )
        self.metric_names = tuple(metrics)
        self.columns = [*builtin_columns, *metrics]
        self._column_indices = {name: index for index, name in enumerate(self.columns)}
        self.values = array.array("d")

    def __len__(self) -> int:
        return len(self.values) // len(self.columns)

    def create_row(self, number: int, state: State, engine: Engine) -> array.array[float]:
        """Return the row of generation `number`, without adding it."""
        objectives, scores = engine.objectives, state.population.scores
        if objectives.is_constrained or engine.tolerates_errors:
            is_counted = objectives.get_violations(scores) == 0
            if engine.tolerates_errors:
                is_counted &= scores[:, 0] != -np.inf * self._signs[0]
            scores = scores[is_counted] if is_counted.any() else scores
        row = [
            number,
            state.evaluations,
            *_compute_statistics(objectives.get_reported_scores(scores), self._signs).tolist(),
            engine.compute_diversity(state.population.genomes),
            objectives.get_reported_scores(state.best_so_far.scores).item(0),
        ]
        if self._metrics:
            generations = {
                is_builtin_metric: Generation(number, state, engine, keeps_dtype=is_builtin_metric)
                for is_builtin_metric in self._builtin_flags
            }
            row += [
                _compute_metric(name, metric, generations[is_builtin_metric])
                for name, metric, is_builtin_metric in self._metrics
            ]
        return array.array("d", row)

    def get_value(self, number: int, column: str) -> float:
        """Return one column of the row of generation `number`."""
        return self.values[number * len(self.columns) + self._column_indices[column]]

    def get_record(self, number: int) -> dict[str, float]:
        """Return the row of generation `number` by column."""
        start = number * len(self.columns)
        row = self.values[start : start + len(self.columns)]
        record: dict[str, float] = dict(zip(self.columns, row, strict=True))
        for name in COUNT_COLUMNS:
            record[name] = int(record[name])
        return record

    def get_signed_statistic(self, number: int, statistic: str) -> list[float]:
        """Return that statistic of each objective, signed so that larger is better."""
        columns = self._statistic_columns[statistic]
        return [
            self.get_value(number, column) * sign
            for column, sign in zip(columns, self._signs.tolist(), strict=True)
        ]

    def get_rows(self, row_count: int) -> Floats:
        """Return a copy of the first rows, with shape (row_count, columns)."""
        return np.array(self.values).reshape(-1, len(self.columns))[:row_count]

    def get_table(self, row_count: int, has_best_ever: bool) -> dict[str, Floats]:
        """Return the first rows by column."""
        table = dict(zip(self.columns, self.get_rows(row_count).T, strict=True))
        if not has_best_ever:
            del table["best_ever"]
        return table

    def load_rows(self, columns: list[str], rows: Floats) -> None:
        """Replace the history with stored rows. A column that they lack is filled with NaN."""
        missing = np.full(len(rows), np.nan)
        stored = [
            rows[:, columns.index(name)] if name in columns else missing for name in self.columns
        ]
        self.values = array.array("d", np.column_stack(stored).tobytes())

    @property
    def score_scale(self) -> float:
        """The magnitude of the best score in generation 0, to which rounding error is relative."""
        magnitude = abs(self.get_value(0, "best"))
        return magnitude if math.isfinite(magnitude) else 0.0


def create_history_frame(table: Mapping[str, Any]) -> pd.DataFrame:
    """Return a history table as a data frame, with its counts as integers."""
    counts = {name: table[name].astype(int) for name in table.keys() & {"run", *COUNT_COLUMNS}}
    return pd.DataFrame({**table, **counts})


def _compute_metric(name: str, metric: Metric, generation: Generation) -> float:
    value: Any = metric(generation)
    if not isinstance(value, numbers.Real | np.bool_) and getattr(value, "shape", None) != ():
        raise ContractError(f"The metric {name!r} returned {format_value(value)}, not one number.")
    return float(value)


@jit_kernel
def _compute_statistics(scores: Floats, signs: Floats) -> Floats:
    """Return the values of `STATISTICS` for one objective after another."""
    row_count, objective_count = scores.shape
    statistics = np.empty(4 * objective_count)
    for objective in range(objective_count):
        low, high = np.inf, -np.inf
        for row in range(row_count):
            low, high = min(low, scores[row, objective]), max(high, scores[row, objective])
        # Sums and squares of very large or very small scores would overflow or underflow.
        magnitude = max(abs(low), abs(high))
        unit = magnitude if 1e100 < magnitude < np.inf or 1e-300 < magnitude < 1e-100 else 1.0
        total, factor = 0.0, 1 / unit
        for row in range(row_count):
            total += scores[row, objective] * factor
        # Rounding could put the mean of equal scores just outside them.
        mean = low * factor if low == high else total / row_count
        squares = 0.0
        for row in range(row_count):
            squares += (scores[row, objective] * factor - mean) ** 2
        statistics[4 * objective] = low if low == high else mean * unit
        statistics[4 * objective + 1] = high if signs[objective] > 0 else low
        statistics[4 * objective + 2] = low if signs[objective] > 0 else high
        statistics[4 * objective + 3] = np.sqrt(squares / row_count) * unit
    return statistics
