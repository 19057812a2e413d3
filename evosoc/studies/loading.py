"""Loading of an output directory. It neither needs nor executes the code that produced it."""

import functools
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from evosoc.core.population import widen_integers
from evosoc.core.serialization import decode_genome
from evosoc.errors import EvosocError, StorageError
from evosoc.io.files import read_arrays
from evosoc.numerics.types import Floats, Genomes
from evosoc.runner.api import CHECKPOINT_FILE_NAME
from evosoc.storage.output_directory import read_manifest
from evosoc.studies.analysis.comparison import Comparison
from evosoc.studies.analysis.sensitivity import Sensitivity
from evosoc.studies.design import DEFAULT_MEASURE, Design
from evosoc.studies.execution.records import Record, read_records
from evosoc.studies.reproduction import Reproduction
from evosoc.studies.study import Study

_STUDY_CLASSES: dict[str, type[Study]] = {
    study_class.kind: study_class for study_class in (Study, Comparison, Sensitivity, Reproduction)
}
_INCOMPLETE_STOP_REASONS = ("unfinished", "interrupt", "error")


class StoredRun(Study):
    """A single run from an output directory, as a study of one run with its last saved generation.

    Parameters
    ----------
    design
        A design of one run.
    metadata, arrays
        The contents of the run's checkpoint. Both are empty if it has none.
    """

    def __init__(self, design: Design, metadata: dict[str, Any], arrays: dict[str, Any]) -> None:
        super().__init__(design, {0: _create_record(metadata, arrays)} if metadata else {})
        self._metadata, self._arrays = metadata, arrays
        if metadata and metadata["summary"]["stopped_by"] in _INCOMPLETE_STOP_REASONS:
            self.is_complete = False

    @functools.cached_property
    def _genomes(self) -> Genomes | list[Any]:
        """The population, followed by the best genome so far."""
        if not self.records:
            raise StorageError("This run stopped before its first generation was saved.")
        if "genomes" in self._arrays:
            return widen_integers(self._arrays["genomes"])
        return list(map(decode_genome, self._metadata["individuals"]))

    @property
    def population(self) -> Genomes | list[Any]:
        """The genomes, which `evosoc.run` takes as `population`.

        They are an array with a row for each individual, or a list of built-in containers if the
        run kept its individuals as objects.
        """
        return self._genomes[:-1]

    @property
    def scores(self) -> Floats:
        """The scores, with shape (individuals,) or, for several, (individuals, objectives)."""
        population_size = len(self.population)
        objective_count = sum(name.startswith("best_fitness") for name in self._metadata["summary"])
        scores: Floats = self._arrays["scores"][:population_size, :objective_count]
        return scores[:, 0] if objective_count == 1 else scores

    @property
    def best(self) -> Any:
        """The genome of the run's `best`."""
        genomes, values = self._genomes, self.records[0].values
        if "best_index" in self._metadata:
            return genomes[self._metadata["best_index"]]
        # Format 1 has only the best genome's readable form, and the fitness type.
        first_scores = self._arrays["scores"][:-1, 0] * (1 if self.design.maximise[0] else -1)
        return genomes[-1 if values["fitness"] == "deterministic" else first_scores.argmax()]


def load(folder: str | os.PathLike[str]) -> Study:
    """Load the results in an output directory, finished or not.

    Parameters
    ----------
    folder
        The directory that a study or a run was given as `out`.

    Returns
    -------
    Study
        Of the class that the original call returned. A single run loads as a `StoredRun`, a study
        of one run that also has `population`, `scores` and `best`. A loaded study holds no code,
        so it cannot `rerun`.

    Raises
    ------
    StorageError
        If the directory holds no results, or its files are damaged.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     result = evosoc.run(problems.OneMax(), generations=3, seed=1, out=directory)
    ...     stored = evosoc.load(directory)
    >>> stored.history["generation"].tolist()
    [0, 1, 2, 3]
    """
    path = Path(folder).expanduser()
    manifest = read_manifest(path)
    try:
        load_results = _load_run if manifest["kind"] == "run" else _load_study
        study = load_results(path, manifest)
        study.versions = manifest["versions"]
    except EvosocError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise StorageError(
            f"The files in {path} have been changed or damaged ({error!r})."
        ) from error
    return study


def _load_study(path: Path, manifest: dict[str, Any]) -> Study:
    design = Design.from_manifest_entry(manifest["design"])
    records = read_records(path, manifest["budget"], design.run_count)
    study = _STUDY_CLASSES[manifest["kind"]](design, records)
    if isinstance(study, Reproduction):
        study.load_claims(path)
    return study


def _load_run(path: Path, manifest: dict[str, Any]) -> Study:
    design = Design(
        "one run",
        factors=[],
        cells=[[]],
        replicates=1,
        seed=manifest["seed"],
        outcome="best_fitness",
        maximise=[manifest["maximise"]],
        measure=manifest.get("measure") or DEFAULT_MEASURE,
        is_single_run=True,
    )
    checkpoint_path = path / CHECKPOINT_FILE_NAME
    metadata, arrays = read_arrays(checkpoint_path) if checkpoint_path.exists() else ({}, {})
    return StoredRun(design, metadata, arrays)


def _create_record(metadata: dict[str, Any], arrays: dict[str, Any]) -> Record:
    values = metadata["summary"] | {
        "fitness": metadata["scorer"]["kind"],
        "best_genome": json.dumps(metadata["best"]),
    }
    table = dict(zip(metadata["columns"], arrays["history"].T, strict=True))
    if values["fitness"] != "deterministic":
        del table["best_ever"]
    history, notes = np.array(list(table.values())), tuple(metadata.get("notes", ()))
    return Record(0, values, tuple(table), history, notes, None, arrays.get("improvements"))
