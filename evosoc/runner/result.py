"""`Result`, the last generation of a run with its history."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from deap import tools
lazy import pandas as pd
lazy from matplotlib.figure import Figure

from evosoc.algorithms.state import State
from evosoc.engine.context import Engine
from evosoc.numerics.types import Floats
from evosoc.runner.fresh_scores import Estimate
from evosoc.runner.generation import Generation
from evosoc.runner.history import COUNT_COLUMNS, create_history_frame, list_objective_columns
from evosoc.runner.hitting_times import HittingTimes
lazy from evosoc.plots.curves import draw_run_history
lazy from evosoc.plots.style import render_figure

_DEFAULT_MEASURE = "fitness"


class Result(Generation):
    """The last generation of a run, with the history of the run.

    `run` returns a result. It can be pickled, even if the toolbox cannot.

    Attributes
    ----------
    generations : int
        The number of generations after generation 0.
    seed : int
        The seed that repeats the run.
    seconds : float
        The duration of the search, without compilation.
    stopped_by : str
        The name of the termination criterion, or "converged", "interrupt" or "error".
    measure : str
        The name of the score, from `toolbox.defaults["measure"]`. By default, "fitness".
    table : dict of ndarray
        The columns of `history`, which need no pandas.
    plan : ExecutionPlan
        How each slot of the toolbox was executed.
    notes : tuple of str
        Remarks that affect how the result should be read.
    improvements : ndarray, shape (improvements, 2)
        For each new best, the evaluation count and the first objective. Under noisy fitness only
        `best` has a row, and under relative fitness there are none.
    fresh_scores : int
        Under noisy fitness, the number of evaluations outside the budget that gave `best_fitness`
        and confirmed a `target`.
    error_count : int
        The number of evaluations that failed and were scored worst, under `on_error="worst"`.

    Examples
    --------
    >>> result = evosoc.run(problems.OneMax(length=8), generations=2, seed=1)
    >>> result.history["generation"].tolist()
    [0, 1, 2]
    """

    def __init__(
        self,
        state: State,
        engine: Engine,
        table: dict[str, Floats],
        *,
        metric_names: Sequence[str],
        seed: int,
        seconds: float,
        stopped_by: str,
        estimate: Estimate | None,
        hitting_times: HittingTimes,
        measure: str | None,
    ) -> None:
        self.generations = len(table["generation"]) - 1
        super().__init__(self.generations, state, engine)
        self.table = table
        self.record = {name: column.item(-1) for name, column in table.items()}
        self.seed, self.seconds, self.stopped_by = seed, seconds, stopped_by
        self.measure = measure or _DEFAULT_MEASURE
        self.plan = engine.create_plan()
        self.estimate = estimate
        self.fresh_scores = estimate.evaluation_count if estimate else 0
        self.error_count = engine.evaluator.error_count if engine.evaluator else 0
        self.improvements = self._compute_improvements(engine, hitting_times)
        self.notes = (*engine.notes, *self._list_result_notes(engine))
        self._metric_names, self._tolerates_errors = metric_names, engine.tolerates_errors

    def _compute_improvements(self, engine: Engine, hitting_times: HittingTimes) -> Floats:
        if engine.fitness_type == "deterministic":
            return hitting_times.get_improvements(self.evaluations)
        hit = hitting_times.hit
        if self.estimate is None or (
            # An estimate that reaches the target without confirmation is not a hit.
            hitting_times.target is not None
            and hit is None
            and hitting_times.reaches_target(engine, self.estimate.scores[None])[0]
        ):
            return np.empty((0, 2))
        evaluation = hit.evaluation if hit else self.evaluations
        return np.array([[evaluation, np.ravel(self.best_fitness)[0]]])

    def _list_result_notes(self, engine: Engine) -> list[str]:
        notes = []
        if self.estimate and np.isnan(self.estimate.scores[0]):
            notes.append(
                "Fitness is noisy, and the run ended before `best` could be scored again, so "
                "best_fitness is unknown."
            )
        if self.error_count and engine.evaluator:
            notes.append(
                "Some evaluations failed and were scored worst. The first gave: "
                + (engine.evaluator.first_error or "NaN")
            )
        if self.violation > 0:
            notes.append(
                "No genome met the constraints, so best_fitness is infinite, and best is the "
                "genome with the smallest violation."
            )
        elif self.violations.min() > 0:
            notes.append("No member of the last generation is feasible. Raise the penalty.")
        return notes

    @classmethod
    def copy_from(cls, result: Result) -> Self:
        """Return a shallow copy of `result` as an instance of this class."""
        duplicate = cls.__new__(cls)
        vars(duplicate).update(vars(result))
        return duplicate

    @property
    def best_fitness(self) -> float | tuple[float, ...]:
        """The score of `best`. Under noisy fitness, the mean of its fresh scores."""
        if self.estimate is None:
            return self.best_observed
        return self._objectives.to_user_score(self.estimate.scores)

    @property
    def best_observed(self) -> float | tuple[float, ...]:
        """The score for which `best` was selected. Under noisy fitness it is optimistic."""
        return super().best_fitness

    @property
    def metrics(self) -> dict[str, float]:
        """The last value of each metric."""
        return {name: self.record[name] for name in self._metric_names}

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each generation, with its fitness statistics, diversity and metrics."""
        return create_history_frame(self.table)

    @cached_property
    def logbook(self) -> tools.Logbook:
        """The history as a DEAP `Logbook`, with DEAP's columns `gen` and `nevals`."""
        columns = {
            "gen": list(range(self.generations + 1)),
            "nevals": np.diff(self.table["evaluations"], prepend=0).astype(int).tolist(),
        }
        for name, column in self.table.items():
            if name not in COUNT_COLUMNS:
                columns[name] = column.tolist()
        logbook = tools.Logbook()
        logbook.header = list(columns)
        for row in zip(*columns.values(), strict=True):
            logbook.record(**dict(zip(columns, row, strict=True)))
        return logbook

    def get_summary(self) -> dict[str, Any]:
        """Return the run as one table row: its best fitness, its cost and its last statistics."""
        best_values = np.ravel(self.best_fitness).tolist()
        best_columns = list_objective_columns("best_fitness", len(best_values))
        summary = {
            **dict(zip(best_columns, best_values, strict=True)),
            "generations": self.generations,
            "evaluations": self.evaluations,
            "seconds": self.seconds,
            "stopped_by": self.stopped_by,
        }
        for name, value in self.record.items():
            if name not in (*COUNT_COLUMNS, "best_ever"):
                summary[name] = value
        if self.estimate is not None:
            summary["best_observed"] = np.ravel(self.best_observed).item(0)
            summary["fresh_scores"] = self.fresh_scores
        if self._tolerates_errors:
            summary["error_count"] = self.error_count
        return summary

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """Plot the score, the diversity and the metrics by generation, and any Pareto front.

        Parameters
        ----------
        path
            A file in which to save the figure too. Its suffix selects the format.

        Returns
        -------
        matplotlib.figure.Figure
        """
        trade_offs = (self.scores, self.front_scores) if self.scores.ndim > 1 else None
        return render_figure(
            lambda figure: draw_run_history(figure, self.table, trade_offs, measure=self.measure),
            path,
        )

    def __repr__(self) -> str:
        return (
            f"<Result: best {self.measure} {self.best_fitness} after {self.generations} "
            f"generations and {self.evaluations:,} evaluations; seed {self.seed}; stopped by "
            f"{self.stopped_by}>"
        )


class PartialResult(Result):
    """The result that an exception carries. It is dropped if the exception is pickled."""

    def __reduce__(self) -> tuple[Any, ...]:
        # A failure to pickle the user's individuals would hide the exception.
        return type(None), ()
