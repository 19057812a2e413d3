"""Iterates a run to its end, and keeps the finished generations if an exception stops it."""

import contextlib
from collections.abc import Callable
from typing import Any

from evosoc.core.signals import Terminated
from evosoc.core.user_code import is_builtin
from evosoc.errors import EvosocError
from evosoc.runner.checkpoint import Checkpoint
from evosoc.runner.fresh_scores import Estimate
from evosoc.runner.result import PartialResult, Result
from evosoc.runner.run import Run

_MAX_RESCORING_SECONDS = 2.0
"""The time that an interrupted noisy run may spend on fresh scores."""


def run_to_completion(
    run: Run,
    checkpoint: Checkpoint | None,
    after_generation: Callable[[], None] | None = None,
    min_saved_seconds: float = 0.0,
) -> Result:
    """Return the result once a termination criterion is met. Call it inside `with run:`.

    Any exception, including `KeyboardInterrupt`, propagates after `keep_partial_result`.

    Parameters
    ----------
    run
        A new or resumed run.
    checkpoint
        The file in which to save its state, or None.
    after_generation
        A function that is called after each generation.
    min_saved_seconds
        A run that is shorter than this is not saved, since it is quicker to repeat.
    """

    def take_snapshot(checkpoint: Checkpoint, force: bool) -> None:
        if checkpoint.saved_generation >= 0 or run.seconds >= min_saved_seconds:
            checkpoint.take_snapshot(force)

    try:
        for _ in run:
            if checkpoint:
                take_snapshot(checkpoint, force=False)
            if after_generation:
                after_generation()
        if checkpoint:
            take_snapshot(checkpoint, force=True)
        result = run.finish()
        if checkpoint:
            checkpoint.save(result.stopped_by, result.estimate, result.seconds)
            result.notes = tuple(dict.fromkeys(run.engine.notes + result.notes))
    except BaseException as error:
        keep_partial_result(error, run, checkpoint)
        raise
    return result


def keep_partial_result(error: BaseException, run: Run, checkpoint: Checkpoint | None) -> None:
    """Save the last finished generation, and set `error.result` to it, or to None without one."""
    result = None
    if run.generation >= 0:
        reason = "interrupt" if isinstance(error, KeyboardInterrupt) else "error"
        estimate = run.estimate_best(0)
        _save_after_error(error, checkpoint, reason, estimate)
        if estimate and not isinstance(error, Terminated):
            evaluation_rate = run.state.evaluations / max(run.seconds, 1e-9)
            sample_count = int(_MAX_RESCORING_SECONDS * evaluation_rate)
            with contextlib.suppress(Exception):
                estimate = run.estimate_best(min(sample_count, run.config.options.rescores))
                _save_after_error(error, checkpoint, reason, estimate)
        result = PartialResult.copy_from(run.get_result(reason, estimate))
        if isinstance(error, Exception):
            error.add_note(
                f"The run up to generation {run.generation} is in this exception's `result`."
            )
    attach_result(error, result)


def attach_result(error: Any, result: object) -> None:
    """Set `error.result`, unless the exception has a `result` with another meaning."""
    existing = getattr(error, "result", None)
    if existing is None or is_builtin(type(existing)):
        with contextlib.suppress(AttributeError):
            error.result = result


def _save_after_error(
    error: BaseException, checkpoint: Checkpoint | None, reason: str, estimate: Estimate | None
) -> None:
    if checkpoint is None:
        return
    try:
        checkpoint.save(reason, estimate)
    except EvosocError as save_error:
        if isinstance(error, KeyboardInterrupt):
            checkpoint.run.engine.warn_once(str(save_error))
        elif str(save_error) != str(error):
            error.add_note(str(save_error))
