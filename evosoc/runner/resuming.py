"""Checks that stored work still matches the code and data, in cases that digests miss."""

import dataclasses
import types
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from deap import gp

from evosoc.core.user_state import UserState
from evosoc.engine.fitness_type import do_scores_agree
from evosoc.errors import StorageError, suppress_warnings
from evosoc.numerics.types import Floats
from evosoc.runner.audit import audit_scores
from evosoc.runner.checkpoint import Checkpoint
from evosoc.runner.config import RunConfig
from evosoc.runner.fresh_scores import AUDIT_STREAM
from evosoc.runner.history import STATISTICS
from evosoc.runner.run import AUDIT_SIZE, Run
from evosoc.runner.termination import TerminationCriteria

CHANGED_SCORES_MESSAGE = (
    "the model no longer gives the stored scores, so its data or code has changed (a file that it "
    "reads, for instance)"
)
_CONFIRMATION_COUNT = 3
_SHARED_TYPES = (gp.PrimitiveSetTyped, type, types.FunctionType, types.ModuleType)


class CannotResumeError(StorageError):
    """A checkpoint from which the run would not continue as an uninterrupted one does."""


def resume_checkpoint(checkpoint: Checkpoint, is_state_in_memory: bool = False) -> None:
    """Restore the checkpoint, if there is one, with the variables of user code.

    Parameters
    ----------
    is_state_in_memory
        Whether user code still holds what the stored run left in its variables.

    Raises
    ------
    CannotResumeError
        With the cause alone, if scores have changed or the run needs state that was not stored.
    """
    run = checkpoint.run
    assert run.pending is not None
    example = None if run.engine.uses_arrays else run.pending.genomes[0]
    metadata = checkpoint.restore()
    if metadata is None:
        return
    changes = metadata.get("user_state", {"values": {}, "dropped": []})
    assert run.engine.evaluator is not None
    if not run.engine.evaluator.is_builtin:
        # Format 1 did not seed a user's generators, and a replay needs the variables as they began.
        is_seeded = "user_state" in metadata or not run.engine.user_state.generators
        _verify_scores(run, is_seeded and not (changes["values"] or changes["dropped"]))
    if changes["dropped"] and not is_state_in_memory:
        _validate_dropped_variables(run, changes["dropped"])
    _recreate_attributes(run, metadata.get("dropped_attributes", ()), example)
    run.engine.user_state.import_values(changes["values"])
    checkpoint.take_snapshot(force=True)


def _verify_scores(run: Run, can_replay: bool) -> None:
    engine = run.engine
    assert engine.evaluator is not None
    if engine.fitness_type != "deterministic":
        stored, workers = run.history.get_record(0), engine.evaluator.workers
        if can_replay and has_changed(
            stored,
            lambda: replay_first_generation(run.config, run.seed, workers),
        ):
            raise CannotResumeError(CHANGED_SCORES_MESSAGE)
    elif audit_scores(engine, run.state, AUDIT_SIZE, run.history.score_scale) == "changed":
        raise CannotResumeError(CHANGED_SCORES_MESSAGE)


def replay_first_generation(
    config: RunConfig, seed: int, workers: int = 1, user_state: UserState | None = None
) -> dict[str, float]:
    """Return the statistics of generation 0 of a new run with that seed."""
    config = dataclasses.replace(config, metrics={})
    run = Run(
        config, seed, workers=workers, termination=TerminationCriteria(), user_state=user_state
    )
    with suppress_warnings():
        run.advance()
    return {name: run.history.get_record(0)[name] for name in STATISTICS}


def has_changed(stored: Mapping[str, Any], replay: Callable[[], Mapping[str, float]]) -> bool:
    """Return whether `replay` gives other numbers than are `stored`, and the same ones each time.

    Code with noise that no seed reaches gives new numbers in each replay, which shows no change.
    """
    first_replay = replay()

    def to_array(values: Mapping[str, Any]) -> Floats:
        return np.array([values.get(name, np.inf) for name in first_replay], float)

    replayed = to_array(first_replay)
    scale = float(np.abs(replayed[np.isfinite(replayed)]).max(initial=0))
    if do_scores_agree(replayed, to_array(stored), scale):
        return False
    return all(
        do_scores_agree(replayed, to_array(replay()), scale) for _ in range(_CONFIRMATION_COUNT)
    )


def _validate_dropped_variables(run: Run, dropped: list[list[str]]) -> None:
    """Raise `CannotResumeError` if a variable that was not stored carries state between calls.

    A simulation may keep its world in attributes, and rebuild it in each call of `evaluate`.
    """
    engine = run.engine
    paths = [path for root, path in dropped if root != "evaluate"]
    if not paths:

        def evaluate_sample() -> None:
            with engine.streams.use_side_stream(AUDIT_STREAM):
                engine.evaluate_copies(run.state.population.genomes[:sample_size])

        assert engine.evaluator is not None
        sample_size = 1 if engine.evaluator.operator is None else len(run.state.population)
        if engine.user_state.find_accumulating_path(evaluate_sample):
            paths = [path for _, path in dropped]
    if paths:
        raise CannotResumeError(
            f"your code keeps state of its own in {paths[0]!r}, which is not plain data and was "
            "not saved"
        )


def _recreate_attributes(run: Run, dropped_names: list[str], example: Any) -> None:
    """Evaluate again for the attributes that could not be stored, if user code reads them."""
    engine, state = run.engine, run.state
    required_names = [
        name
        for name in dropped_names
        if name in engine.user_state.read_names
        and not isinstance(getattr(example, name, None), _SHARED_TYPES)
    ]
    if not required_names:
        return
    with engine.streams.use_side_stream(AUDIT_STREAM):
        for members in (state.population, state.best_so_far):
            engine.evaluate_uncounted(members.genomes)
    for name in required_names:
        is_recreated = any(
            name in vars(individual) or name in vars(individual.fitness)
            for individual in (*state.population.genomes, *state.best_so_far.genomes)
        )
        if hasattr(example, name) or not is_recreated:
            raise CannotResumeError(
                f"your code reads the individuals' attribute {name!r}, which is not plain data "
                "and was not saved"
            )
