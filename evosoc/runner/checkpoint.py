"""Saves a run between generations, so that a resumed run equals an uninterrupted one."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evosoc.algorithms.generate_update import GenerateUpdate
from evosoc.algorithms.state import State
from evosoc.core.individuals import set_fitness_values
from evosoc.core.population import Population, create_object_array
from evosoc.core.serialization import (
    NotStorableError,
    create_individual,
    decode_genome,
    decode_value,
    encode_attributes,
    encode_individual,
    to_json_value,
)
from evosoc.io.files import read_arrays, write_arrays
from evosoc.numerics.types import Floats
from evosoc.runner.fresh_scores import Estimate
from evosoc.runner.hitting_times import ConfirmedHit
from evosoc.runner.run import Run

MIN_SAVE_INTERVAL_SECONDS = 2.0
"""The minimum time between saves, in seconds."""
_MEMORY_PREFIX = "memory."
_STORABILITY_SAMPLE_SIZE = 16
_MAX_CHEAP_SNAPSHOT_SECONDS = 0.005
_RUN_TIME_PER_SAVE_TIME = 20
"""Saving is spaced out so that it takes about 5% of the time."""


@dataclass(frozen=True)
class _Snapshot:
    """The state that an interrupt during the next generation would otherwise corrupt."""

    generation: int
    state: State
    stream_state: Any
    evaluator_state: dict[str, Any]
    user_changes: dict[str, Any]
    fresh_count: int
    hit: ConfirmedHit | None


class Checkpoint:
    """The state file of a run. Use it only inside `with run:`.

    It rejects genes that cannot be stored, before any of them is evaluated.

    Parameters
    ----------
    path
        The file.
    run
        A new run, whose `UserState` has taken its snapshot.
    on_first_save
        A function that is called before the first save.

    Attributes
    ----------
    saved_generation : int
        The generation that is on disk, or -1.
    """

    def __init__(
        self, path: Path, run: Run, on_first_save: Callable[[], None] | None = None
    ) -> None:
        self._on_first_save = on_first_save
        self.path = path
        self.run = run
        self.saved_generation = -1
        self._save_due_at = time.perf_counter() + MIN_SAVE_INTERVAL_SECONDS
        self._snapshot_due_at = 0.0
        self._snapshot: _Snapshot | None = None
        if not run.engine.uses_arrays:
            assert run.pending is not None
            for individual in run.pending.genomes[:_STORABILITY_SAMPLE_SIZE]:
                encode_individual(individual, set())
        if isinstance(run.algorithm, GenerateUpdate):
            run.algorithm.validate_storable()

    def take_snapshot(self, force: bool = False) -> None:
        """Record the last finished generation in memory, and save it if a save is due."""
        started_at = time.perf_counter()
        if started_at < self._snapshot_due_at and not force:
            return
        run, engine = self.run, self.run.engine
        assert engine.evaluator is not None
        # Nothing that a deterministic `evaluate` keeps, such as a cache, can change a score.
        skipped_root = "evaluate" if engine.fitness_type == "deterministic" else None
        self._snapshot = _Snapshot(
            run.generation,
            run.state,
            engine.streams.get_state(),
            engine.evaluator.export_state(),
            engine.user_state.export_changes(skipped_root),
            run.hitting_times.fresh_count,
            run.hitting_times.hit,
        )
        now = time.perf_counter()
        if now - started_at > _MAX_CHEAP_SNAPSHOT_SECONDS and engine.user_state.is_large:
            self._snapshot_due_at = now + _RUN_TIME_PER_SAVE_TIME * (now - started_at)
        if now >= self._save_due_at and not force:
            self.save("unfinished", run.estimate_best(0))

    def save(
        self, stopped_by: str, estimate: Estimate | None, seconds: float | None = None
    ) -> None:
        """Write the last snapshot, with the reason for stopping and any noisy `estimate`."""
        snapshot, run, engine = self._snapshot, self.run, self.run.engine
        if snapshot is None:
            return
        assert engine.evaluator is not None
        started_at = time.perf_counter()
        result = run.get_result(
            stopped_by, estimate, number=snapshot.generation, state=snapshot.state
        )
        if seconds is not None:
            result.seconds = seconds
        members = snapshot.state.population.join(snapshot.state.best_so_far)
        arrays = {
            "scores": members.scores,
            "history": run.history.get_rows(snapshot.generation + 1),
            "improvements": result.improvements,
            **{
                _MEMORY_PREFIX + name: np.asarray(value)
                for name, value in snapshot.state.memory.items()
            },
        }
        metadata: dict[str, Any] = {
            "columns": run.history.columns,
            "streams": engine.streams.encode_state(snapshot.stream_state),
            "scorer": engine.evaluator.export_state() if estimate else snapshot.evaluator_state,
            "summary": result.get_summary(),
            "notes": result.notes,
            "best": to_json_value(result.best),
            "best_index": snapshot.state.get_best_index(engine),
            "user_state": snapshot.user_changes,
            "fresh_count": snapshot.fresh_count,
            "hit": snapshot.hit and [snapshot.hit.evaluation, snapshot.hit.fresh_scores.tolist()],
        }
        try:
            self._add_genomes(members, metadata, arrays)
        except NotStorableError as error:
            engine.warn_once(f"The run continues without further checkpoints. {error}")
            self._save_due_at = float("inf")
            return
        if self._on_first_save and self.saved_generation < 0:
            self._on_first_save()
        write_arrays(self.path, metadata, arrays)
        self.saved_generation = snapshot.generation
        now = time.perf_counter()
        self._save_due_at = now + max(
            MIN_SAVE_INTERVAL_SECONDS, _RUN_TIME_PER_SAVE_TIME * (now - started_at)
        )

    def _add_genomes(
        self, members: Population, metadata: dict[str, Any], arrays: dict[str, Any]
    ) -> None:
        engine, dropped_names = self.run.engine, set[str]()
        if members.genomes.dtype != object:
            arrays["genomes"] = members.genomes
        else:
            metadata["individuals"] = [
                encode_individual(individual, dropped_names) for individual in members.genomes
            ]
        if custom := engine.objectives.custom_fitness:
            metadata["fitness_attributes"] = [
                encode_attributes(custom.attribute_table[int(index)], dropped_names)
                for index in members.scores[:, -1]
            ]
        metadata["dropped_attributes"] = sorted(dropped_names)
        for name in metadata["dropped_attributes"]:
            engine.add_note(
                f"The attribute {name!r} is not plain data, so checkpoints leave it out."
            )

    def restore(self) -> dict[str, Any] | None:
        """Restore the saved generation and return its metadata, or None if there is no file."""
        if not self.path.exists():
            return None
        run, engine = self.run, self.run.engine
        assert engine.evaluator is not None
        metadata, arrays = read_arrays(self.path)
        genomes, scores = arrays.get("genomes"), self._read_scores(metadata, arrays["scores"])
        if genomes is None:
            assert run.pending is not None
            example = engine.convert_to_objects(run.pending, with_fitness=False).genomes[0]
            primitive_sets = engine.user_state.primitive_sets
            genomes = create_object_array(
                [
                    create_individual(decode_genome(data), example, primitive_sets)
                    for data in metadata["individuals"]
                ]
            )
            set_fitness_values(genomes, scores, engine.objectives.weights)
        population, best_so_far = (
            Population(genomes[part], scores[part]) for part in (slice(-1), slice(-1, None))
        )
        engine.evaluator.restore_state(metadata["scorer"])
        engine.streams.restore_state(metadata["streams"])
        memory = {
            name.removeprefix(_MEMORY_PREFIX): value.item() if value.ndim == 0 else value
            for name, value in arrays.items()
            if name.startswith(_MEMORY_PREFIX)
        }
        run.history.load_rows(metadata["columns"], arrays["history"])
        evaluations = int(run.history.get_value(run.generation, "evaluations"))
        state = State(population, best_so_far, evaluations, memory, run.algorithm.keeps_best_so_far)
        self._restore_hitting_times(state, metadata, arrays)
        run.resume(state, metadata["summary"]["seconds"])
        self.saved_generation = run.generation
        return dict(metadata)

    def _read_scores(self, metadata: dict[str, Any], scores: Floats) -> Floats:
        objectives = self.run.engine.objectives
        if objectives.custom_fitness is None:
            return scores
        # Format 1 has no attributes of a fitness.
        attributes = map(
            decode_value, metadata.get("fitness_attributes", [{"dict": []}] * len(scores))
        )
        indices = list(map(objectives.custom_fitness.add_attributes, attributes))
        return np.column_stack([scores[:, : objectives.count], indices])

    def _restore_hitting_times(
        self, state: State, metadata: dict[str, Any], arrays: dict[str, Any]
    ) -> None:
        run = self.run
        hitting_times = run.hitting_times
        if metadata["scorer"]["kind"] == "deterministic":
            # Format 1 knows each new best only by the end of its generation.
            indices = list(map(metadata["columns"].index, ("evaluations", "best_ever")))
            history = arrays["history"][:, indices]
            hitting_times.improvements.extend(arrays.get("improvements", history).ravel().tolist())
        hitting_times.fresh_count = metadata.get("fresh_count", 0)
        if metadata.get("hit") and run.termination.target is not None:
            evaluation, fresh_scores = metadata["hit"]
            hitting_times.hit = ConfirmedHit(evaluation, state.best_so_far, np.array(fresh_scores))
            state.reports_best_so_far = True
