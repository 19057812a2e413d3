"""The results of a study, finished or not, as tidy tables."""

import copy
import dataclasses
import functools
import math
import os
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from matplotlib.figure import Figure

from evosoc.errors import EvosocError, SettingError, create_unknown_name_error, look_up
from evosoc.io.files import write_atomically, write_csv
from evosoc.numerics.types import Floats, Indices
from evosoc.runner.history import create_history_frame
from evosoc.storage.output_directory import get_versions
from evosoc.studies.analysis import intervals, statistics, targets
from evosoc.studies.analysis.directions import resolve_direction
from evosoc.studies.analysis.targets import HITTING_TIME
from evosoc.studies.design import Design, Preference
from evosoc.studies.execution.jobs import Job
from evosoc.studies.execution.records import Record
from evosoc.studies.reporting import report
from evosoc.studies.reporting.content import FigureSpec, Section
from evosoc.studies.reporting.presenters import StudyPresenter
from evosoc.studies.reporting.tables import format_latex_table
lazy from evosoc.plots.style import render_figure


class Study:
    """The runs of a study, as `evosoc.sweep` and `evosoc.load` return them.

    A study prints as a summary, and displays as HTML in a notebook. A setting is one combination
    of the factors' levels.

    Parameters
    ----------
    design
        The factors, cells and replicates.
    records
        The finished runs, by run index.
    job
        What executed the runs, for `rerun`. A loaded study has none.

    Attributes
    ----------
    seed : int
        The seed that repeats the study.
    is_complete : bool
        Whether every run has finished, successfully or not.
    failed_count : int
        The number of runs that raised an exception or crashed their worker.
    versions : dict
        The versions of evosoc and its dependencies that produced the runs.

    Examples
    --------
    >>> study = evosoc.sweep(lambda x: x**2, {"x": [2, 3]}, replicates=2, seed=1)
    >>> study.summary["median"].tolist()
    [4.0, 9.0]
    """

    kind: ClassVar[str] = "sweep"
    """The type of study, as an output directory stores it."""
    _presenter_class: ClassVar[type[StudyPresenter[Any]]] = StudyPresenter

    def __init__(self, design: Design, records: dict[int, Record], job: Job | None = None) -> None:
        self.design = design
        self.seed = design.seed
        self.records = [records[run] for run in sorted(records)]
        self.successful_records = [record for record in self.records if not record.error]
        self.failed_count = len(self.records) - len(self.successful_records)
        self.is_complete = len(self.records) == design.run_count
        self.versions = get_versions()
        self._job = job

    @functools.cached_property
    def outcomes(self) -> list[str]:
        """The names of the recorded numbers. Any of them can be the outcome."""
        names = {
            name: None
            for record in self.successful_records
            for name, value in record.values.items()
            if not isinstance(value, str)
        }
        return list(names) if self.design.target is None else [*names, HITTING_TIME]

    @property
    def outcome(self) -> str:
        """The name of the value that the summary, the tests and the figures describe."""
        name = self.design.outcome or next(iter(self.outcomes), "value")
        if self.successful_records and name not in self.outcomes:
            raise create_unknown_name_error("outcome", name, self.outcomes)
        return name

    def on(self, outcome: str, better: Preference | None = None) -> Self:
        """Return the same runs, analysed by another outcome.

        Parameters
        ----------
        outcome
            One of `outcomes`.
        better
            "higher" or "lower". By default the outcome keeps its own direction, if it has one.

        Raises
        ------
        SettingError
            If `outcome` was not recorded, or `better` has any other value.

        Examples
        --------
        >>> study = evosoc.sweep(lambda x: {"low": x, "high": 10 * x}, {"x": [1]}, seed=1)
        >>> study.on("high").summary["median"].tolist()
        [10.0]
        """
        if outcome not in self.outcomes:
            raise create_unknown_name_error("outcome", outcome, self.outcomes)
        if better not in (None, "higher", "lower"):
            raise create_unknown_name_error("value of better", str(better), ("higher", "lower"))
        if better is None and outcome == self.design.outcome:
            better = self.design.better
        study = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), functools.cached_property):
                delattr(study, name)
        study.design = dataclasses.replace(self.design, outcome=outcome, better=better)
        return study

    def _create_factor_columns(
        self, runs: Sequence[int] | NDArray[Any], result_columns: Container[str]
    ) -> dict[str, Any]:
        """Return each factor's labels for `runs`. A name in `result_columns` gets " (set)"."""
        design, columns = self.design, {}
        cells = np.asarray(runs, dtype=int) % len(design.cells)
        for name, labels in zip(design.factors, zip(*design.cells, strict=True), strict=True):
            column = f"{name} (set)" if name in result_columns else name
            columns[column] = pd.Series(labels).take(cells).reset_index(drop=True)
        return columns

    @functools.cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run, in run order. A failed run has its `error` and no results."""
        indices = [record.run for record in self.records]
        results = pd.DataFrame(
            [record.values for record in self.records], index=range(len(indices))
        )
        if self.design.target is not None:
            results[HITTING_TIME] = [
                self._get_value(record, HITTING_TIME) for record in self.records
            ]
        identifiers = {
            "run": indices,
            "replicate": [self.design.locate_run(run)[0] for run in indices],
            "seed": [self.design.get_seed(run) for run in indices],
        }
        factors = self._create_factor_columns(indices, [*identifiers, *results])
        return pd.concat([pd.DataFrame(identifiers | factors), results], axis=1)

    @property
    def failures(self) -> pd.DataFrame:
        """The failed runs, with their seeds, errors and tracebacks."""
        is_failed = np.array([record.error is not None for record in self.records], dtype=bool)
        table = self.runs[is_failed].dropna(axis=1, how="all")
        return table.assign(traceback=[record.error for record in self.records if record.error])

    def _concatenate_histories(self) -> dict[str, Floats]:
        records = [record for record in self.successful_records if record.columns]
        lengths = [record.history.shape[1] for record in records]
        table = {"run": np.repeat([record.run for record in records], lengths).astype(float)}
        for name in {name: None for record in records for name in record.columns}:
            table[name] = np.concatenate(
                [
                    record.get_column(name) if name in record.columns else np.full(length, np.nan)
                    for record, length in zip(records, lengths, strict=True)
                ]
            )
        return table

    @functools.cached_property
    def history(self) -> pd.DataFrame:
        """A row for each generation of each run, with the run's levels."""
        table = self._concatenate_histories()
        factors = self._create_factor_columns(table["run"], table)
        return create_history_frame({"run": table["run"], **factors, **table})

    def _get_value(self, record: Record, name: str) -> float:
        if name == HITTING_TIME and self.design.target is not None:
            maximise = self.design.maximise[self.design.locate_run(record.run)[1]]
            return targets.compute_hitting_time(record, self.design.target, maximise)
        value = record.values.get(name, math.nan)
        return math.nan if isinstance(value, str) else float(value)

    def _get_outcome(self, record: Record) -> float:
        return self._get_value(record, self.outcome)

    @functools.cached_property
    def values(self) -> Floats:
        """The outcome, with shape (replicates, settings). NaN where a run is missing or failed."""
        values = np.full(self.design.run_count, np.nan)
        for record in self.records:
            values[record.run] = self._get_outcome(record)
        return values.reshape(self.design.replicates, -1)

    @property
    def budget_unit(self) -> str:
        """What the `evaluations` columns count: "evaluations" or "simulations"."""
        return self.design.budget_unit

    @property
    def measure(self) -> str:
        """The name of the score in columns such as `best_fitness`: "fitness", "profit", ..."""
        return self.design.measure

    def get_directions(self, name: str) -> Indices:
        """Return for each setting 1 if higher is better, -1 if lower is, and 0 if neither is.

        Parameters
        ----------
        name
            An outcome, or a column of the history.
        """
        directions = np.zeros(len(self.design.cells), dtype=int)
        if self.design.better is not None and name == self.outcome:
            return directions + (1 if self.design.better == "higher" else -1)
        for cells in self.design.group_cells_by_block().values():
            has_relative_fitness = any(
                record.values.get("fitness") == "relative"
                for cell in cells
                for record in self.records_by_cell[cell]
            )
            directions[cells] = resolve_direction(self.design, name, cells, has_relative_fitness)
        return directions

    @functools.cached_property
    def directions(self) -> Indices:
        """The direction of the outcome for each setting, as `get_directions` gives it."""
        return self.get_directions(self.outcome)

    @functools.cached_property
    def without_outcome(self) -> NDArray[np.bool_]:
        """Where a run failed or has no number for the outcome. Shape (replicates, settings).

        A setting that does not record the outcome at all has only its failed runs marked.
        """
        name, mask = self.outcome, np.zeros(self.values.shape, dtype=bool)
        for records in self.records_by_cell:
            is_recorded = any(name in record.values for record in records)
            for record in records:
                index = self.design.locate_run(record.run)
                mask[index] = bool(record.error) or (is_recorded and math.isnan(self.values[index]))
        return mask

    @functools.cached_property
    def unranked(self) -> NDArray[np.bool_]:
        """Where `without_outcome` holds and the outcome has no direction, so no end is last."""
        mask: NDArray[np.bool_] = self.without_outcome & (self.directions == 0)
        return mask

    @functools.cached_property
    def ranked_values(self) -> Floats:
        """`values`, with the worst infinity for each run without an outcome, unless unranked."""
        worst = np.where(self.directions > 0, -np.inf, np.inf)
        return np.where(self.without_outcome & ~self.unranked, worst, self.values)

    def get_sample(self, cell: int) -> Floats:
        """Return the `ranked_values` of the setting `cell`, less unfinished and unranked runs."""
        column: Floats = self.ranked_values[:, cell]
        return column[~np.isnan(column)]

    @functools.cached_property
    def records_by_cell(self) -> list[list[Record]]:
        """The finished runs of each setting."""
        cells: list[list[Record]] = [[] for _ in self.design.cells]
        for record in self.records:
            cells[self.design.locate_run(record.run)[1]].append(record)
        return cells

    def _prepend_factors(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return `table`, which has a row for each setting, after the columns of the factors."""
        factors = self._create_factor_columns(range(len(table)), table)
        return pd.DataFrame(factors | dict(table.items()))

    @functools.cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each setting: the outcome's median with its 95% interval, and its mean.

        A run that failed or has no number counts as the worst infinity. If the outcome has no
        direction, such a run is left out of `runs`, `median` and `mean`, and the interval from
        `low` to `high` holds wherever its outcome would have been.
        """
        failed_counts = [
            sum(bool(record.error) for record in records) for records in self.records_by_cell
        ]
        undefined_counts = self.without_outcome.sum(axis=0) - failed_counts
        table = pd.DataFrame(map(self._summarize_cell, range(len(self.design.cells))))
        if self.failed_count:
            table["failed"] = failed_counts
        if undefined_counts.any():
            table["undefined"] = undefined_counts
        return self._prepend_factors(table)

    def _summarize_cell(self, cell: int) -> dict[str, float]:
        sample = self.get_sample(cell)
        median, low, high = statistics.estimate_location(sample)
        if unranked_count := self.unranked[:, cell].sum():
            extremes = np.full(unranked_count, np.inf)
            low = intervals.compute_quantile_interval(np.append(sample, -extremes))[0]
            high = intervals.compute_quantile_interval(np.append(sample, extremes))[1]
        with np.errstate(invalid="ignore"):
            mean = float(sample.mean()) if len(sample) else math.nan
        if len(sample) and self.directions[cell]:
            # A statistic between the two infinities takes the worse one.
            worst = -math.inf * self.directions[cell]
            median, mean = (worst if math.isnan(value) else value for value in (median, mean))
        return {"runs": len(sample), "median": median, "low": low, "high": high, "mean": mean}

    def success(self, target: float | None = None) -> pd.DataFrame:
        """Return each setting's success rate and expected running time.

        Parameters
        ----------
        target
            The fitness that counts as success. By default, the study's `target`.

        Returns
        -------
        pandas.DataFrame
            `success_rate` with its 95% interval from `low` to `high`, and `expected_evaluations`:
            the evaluations of all runs, including unsuccessful ones, per success.

        Examples
        --------
        >>> study = evosoc.sweep(problems.OneMax(length=8), {}, generations=5, replicates=3, seed=1)
        >>> study.success(target=7)["success_rate"].tolist()
        [1.0]
        """
        target = self._resolve_target(target)
        rows = [
            targets.summarize_success(records, target, maximise)
            for records, maximise in zip(self.records_by_cell, self.design.maximise, strict=True)
        ]
        return self._prepend_factors(pd.DataFrame(rows))

    def ecdf(self, target: float | None = None) -> pd.DataFrame:
        """Return each setting's empirical distribution function of the evaluations to a target.

        Parameters
        ----------
        target
            The fitness that counts as success. By default, the study's `target`.

        Returns
        -------
        pandas.DataFrame
            `share` is the fraction of all runs that reach the target within `evaluations`.
        """
        target = self._resolve_target(target)
        steps = [
            targets.compute_ecdf(records, target, maximise)
            for records, maximise in zip(self.records_by_cell, self.design.maximise, strict=True)
        ]
        cells = np.repeat(range(len(steps)), [len(counts) for counts, _ in steps])
        counts, fractions = map(np.concatenate, zip(*steps, strict=True))
        table = {"evaluations": counts.astype(int), "share": fractions}
        return pd.DataFrame(self._create_factor_columns(cells, table) | table)

    def _resolve_target(self, target: float | None) -> float:
        target = self.design.target if target is None else target
        if not self.design.maximise:
            raise SettingError("A target requires runs of a toolbox or a problem, not a function.")
        if target is None:
            raise SettingError("This study has no target. Pass target= a value of best_fitness.")
        return target

    def rerun(self, run: int) -> Any:
        """Repeat one run exactly.

        Parameters
        ----------
        run
            The run's index, as in the column `run` of `runs`.

        Returns
        -------
        Result or object
            The run's `Result`, or the return value if the model is a function.

        Examples
        --------
        >>> study = evosoc.sweep(lambda rng: rng.random(), {}, replicates=3, seed=1)
        >>> study.rerun(2) == study.runs["value"].tolist()[2]
        True
        """
        design = self.design
        if not 0 <= run < design.run_count:
            raise SettingError(f"run must be from 0 to {design.run_count - 1}, got run={run}.")
        if self._job is None:
            raise EvosocError(
                "A loaded study holds no code. Repeat the call that created it, or pass "
                f"seed={design.get_seed(run)} and the run's settings to evosoc.run."
            )
        return self._job.rerun(design.locate_run(run)[1], design.get_seed(run))

    def create_presenter(self) -> StudyPresenter[Self]:
        """Return the object that chooses this study's text, tables and figures."""
        return self._presenter_class(self)

    @property
    def status(self) -> str:
        """A description of the unfinished and failed runs, which is empty if there are none."""
        return self.create_presenter().describe_status()

    @property
    def notes(self) -> list[str]:
        """The caveats that affect how the results should be read."""
        return self.create_presenter().list_notes()

    @functools.cached_property
    def verdict(self) -> str:
        """The finding in words. It is empty for a sweep, which tests nothing."""
        return self.create_presenter().describe_verdict()

    def get_sections(self) -> list[Section]:
        """Return the tables of the report. The first is the main one."""
        return self.create_presenter().get_sections()

    def get_figures(self) -> dict[str, FigureSpec]:
        """Return the figures of the report, by name. The first is the main one."""
        return self.create_presenter().get_figures()

    def plot(self, kind: str | None = None, path: str | os.PathLike[str] | None = None) -> Figure:
        """Draw one figure of the study.

        Parameters
        ----------
        kind
            "convergence", "box", "heat", "ecdf" or "response". Which ones exist depends on the
            design, and `get_figures` lists them. By default, the first.
        path
            A PNG, SVG or PDF file to write. Without it the figure is left for `pyplot.show`.
        """
        figures = self.get_figures()
        if not figures:
            raise EvosocError("There is nothing to plot: no run has finished.")
        return render_figure(look_up("plot", kind or next(iter(figures)), figures).draw, path)

    def to_latex(self) -> str:
        """Return the main table as LaTeX, for the booktabs package."""
        return format_latex_table(self.get_sections()[0].table)

    def export(self, output_directory: Path) -> None:
        """Write the tables, the figures and `report.html` into `output_directory`."""
        write_csv(output_directory / "runs.csv", self.runs)
        if self.design.maximise:
            write_csv(
                output_directory / "history.csv",
                create_history_frame(self._concatenate_histories()),
            )
        report.write_report_files(self, output_directory)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the report to `path`, as one self-contained HTML page."""
        write_atomically(Path(path), report.render_page([self]).encode())

    def __repr__(self) -> str:
        return report.render_text(self)

    def _repr_html_(self) -> str:
        return report.render_fragment(self)
