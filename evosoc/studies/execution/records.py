"""The record of each run, in memory and on disk. It does not include the population."""

import hashlib
import json
import shutil
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from evosoc.io.files import read_arrays, write_arrays
from evosoc.numerics.types import Floats
from evosoc.storage.output_directory import OutputDirectory

RECORDS_DIRECTORY = "records"
CHECKPOINTS_DIRECTORY = "states"

_SAVE_INTERVAL_SECONDS = 0.5


@dataclass(slots=True)
class Record:
    """The results of one run of a study.

    Attributes
    ----------
    run
        The run's index in the design.
    values
        The final values by name, which are the run's row of `Study.runs`.
    columns
        The names of the rows of `history`.
    history
        Shape (columns, generations).
    notes
        The run's warnings.
    error
        The traceback, if the run failed.
    improvements
        `Result.improvements`, with shape (improvements, 2). None in format 1.
    """

    run: int
    values: dict[str, Any] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    history: Floats = field(default_factory=lambda: np.empty((0, 0)))
    notes: tuple[str, ...] = ()
    error: str | None = None
    improvements: Floats | None = None

    def get_column(self, name: str) -> Floats:
        """Return one column of the history, with shape (generations,)."""
        column: Floats = self.history[self.columns.index(name)]
        return column


def _get_records_directory(output_directory: Path, budget: dict[str, Any]) -> Path:
    """Return a separate directory for each budget, so that runs of different lengths never mix."""
    limits = {name: value for name, value in budget.items() if name != "replicates"}
    key = hashlib.blake2b(json.dumps(limits, sort_keys=True).encode(), digest_size=4).hexdigest()
    return output_directory / RECORDS_DIRECTORY / key


def read_records(
    output_directory: Path, budget: dict[str, Any], run_count: int
) -> dict[int, Record]:
    """Return the stored records of the first `run_count` runs under `budget`, by run index."""
    records: dict[int, Record] = {}
    for path in sorted(_get_records_directory(output_directory, budget).glob("*.npz")):
        entries, arrays = read_arrays(path)
        start = improvements_start = 0
        # Format 1 has no count of improvements.
        for run, values, columns, length, notes, error, *improvement_counts in entries:
            stop = start + len(columns) * length
            history = arrays["history"][start:stop].reshape(len(columns), length)
            improvements = None
            if improvement_counts and improvement_counts[0] is not None:
                improvements = arrays["improvements"][improvements_start:][: improvement_counts[0]]
                improvements_start += improvement_counts[0]
            # A failed run is retried on resuming, and its success then takes precedence.
            if run < run_count and (run not in records or records[run].error):
                records[run] = Record(
                    run, values, tuple(columns), history, tuple(notes), error, improvements
                )
            start = stop
    return records


def _write_records(directory: Path, records: list[Record]) -> None:
    entries = [
        [
            *(record.run, record.values, record.columns, record.history.shape[1]),
            *(record.notes, record.error),
            None if record.improvements is None else len(record.improvements),
        ]
        for record in records
    ]
    improvements = [record.improvements for record in records if record.improvements is not None]
    arrays = {
        "history": np.concatenate([record.history.ravel() for record in records]),
        "improvements": np.concatenate([np.empty((0, 2)), *improvements]),
    }
    write_arrays(directory / f"{records[0].run:07}-{uuid.uuid4().hex[:8]}.npz", entries, arrays)


class RecordStore:
    """Collects finished runs, and streams them to the output directory if there is one.

    Parameters
    ----------
    output_directory
        Its successful runs are loaded.
    run_count
        The number of runs in the design.

    Attributes
    ----------
    records : dict
        The finished runs, by run index.
    """

    def __init__(self, output_directory: OutputDirectory | None, run_count: int) -> None:
        self._directory = output_directory
        self._unsaved: list[Record] = []
        self._next_save_time = 0.0
        self.records: dict[int, Record] = {}
        if output_directory is None:
            return
        path, manifest = output_directory.path, output_directory.manifest
        if manifest["empty"]:
            for name in (RECORDS_DIRECTORY, CHECKPOINTS_DIRECTORY):
                shutil.rmtree(path / name, ignore_errors=True)
        else:
            stored = read_records(path, manifest["budget"], run_count)
            self.records = {run: record for run, record in stored.items() if not record.error}

    def add(self, records: list[Record]) -> None:
        """Add finished runs, and save all unsaved ones if the save interval has elapsed."""
        self.records.update((record.run, record) for record in records)
        if self._directory is not None:
            self._unsaved += records
            if time.perf_counter() >= self._next_save_time:
                self.flush()

    def flush(self) -> None:
        """Write the unsaved runs to one new file."""
        directory = self._directory
        if directory is None or not self._unsaved:
            return
        if directory.manifest["empty"] and not all(record.error for record in self._unsaved):
            directory.save(empty=False)
        _write_records(
            _get_records_directory(directory.path, directory.manifest["budget"]), self._unsaved
        )
        self._unsaved = []
        self._next_save_time = time.perf_counter() + _SAVE_INTERVAL_SECONDS
