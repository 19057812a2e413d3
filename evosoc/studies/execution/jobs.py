"""Jobs, which execute the individual runs of a study. Each worker receives the whole job."""

import abc
import contextlib
import copy
import json
import numbers
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evosoc.core.operators import Operator
from evosoc.core.partials import unwrap_partial
from evosoc.core.registry import import_registrations
from evosoc.core.rng import create_rng, seed_user_code
from evosoc.core.rng_lock import RNG_LOCK
from evosoc.core.serialization import NotStorableError, to_json_value
from evosoc.core.settings import get_callable_name, get_signature, validate_call
from evosoc.core.signals import handle_interrupts
from evosoc.core.user_state import UserState
from evosoc.errors import ContractError, SettingError, format_value, suppress_warnings
from evosoc.runner.checkpoint import Checkpoint
from evosoc.runner.config import RunConfig, find_registered_components
from evosoc.runner.driver import run_to_completion
from evosoc.runner.fresh_scores import compute_fresh_hypervolume
from evosoc.runner.result import Result
from evosoc.runner.resuming import (
    CannotResumeError,
    has_changed,
    replay_first_generation,
    resume_checkpoint,
)
from evosoc.runner.run import Run, resolve_config_reproducibly
from evosoc.runner.settings import Evolvable
from evosoc.runner.termination import TerminationCriteria
from evosoc.studies.execution.records import Record

_MAX_CACHED_CELLS = 256
_MIN_CHECKPOINTED_SECONDS = 1.0
_RESERVED_COLUMNS = ("run", "replicate", "seed", "error")


class Task(NamedTuple):
    """One run to execute: its index, the index of its cell, and its seed."""

    run: int
    cell: int
    seed: int


class CellSpec(NamedTuple):
    """The toolbox or problem of one cell, and its settings."""

    subject: Evolvable
    settings: dict[str, Any]


class Job(abc.ABC):
    """Executes runs that are independent of each other and of the process that they are in.

    Attributes with a leading underscore are caches, which are not sent to workers.

    Attributes
    ----------
    checkpoint_directory : Path or None
        Where long runs save their checkpoints.
    """

    checkpoint_directory: Path | None = None

    @property
    @abc.abstractmethod
    def user_roots(self) -> dict[str, Any]:
        """The objects that the user supplied, by name."""

    @abc.abstractmethod
    def execute_task(self, task: Task) -> Record:
        """Execute one run, and return its record."""

    @abc.abstractmethod
    def rerun(self, cell: int, seed: int) -> Any:
        """Repeat one run after the study has ended, and return its whole result."""

    @abc.abstractmethod
    def has_changed(self, record: Record, cell: int, seed: int) -> bool:
        """Return whether a stored run would now give other values, by repeating its start."""

    @abc.abstractmethod
    def _reset_caches(self) -> None: ...

    def __getstate__(self) -> dict[str, Any]:
        # A worker imports user modules anew, without the values that were assigned since.
        state = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return state | {"parameters": UserState(self.user_roots).export_parameters()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        parameters = state.pop("parameters")
        vars(self).update(state)
        self._reset_caches()
        UserState(self.user_roots).import_values(parameters)


def execute_tasks(job: Job, tasks: Sequence[Task]) -> list[Record]:
    """Return a record for each task. That of a run that raises an exception holds the error."""
    records = []
    # The study reports each warning once, from the notes of the runs.
    with suppress_warnings():
        for task in tasks:
            try:
                records.append(job.execute_task(task))
            except (Exception, SystemExit) as error:
                message = " ".join("".join(traceback.format_exception_only(error)).split())
                records.append(Record(task.run, {"error": message}, error=traceback.format_exc()))
    return records


def _call_isolated[Value](user_state: UserState, function: Callable[[], Value]) -> Value:
    """Call `function`, and then restore the variables of user code from their snapshot."""
    with RNG_LOCK.hold():
        while True:
            try:
                value = function()
            finally:
                has_new_generator = user_state.restore()
            if not has_new_generator:
                return value


@contextlib.contextmanager
def _rewind_to_snapshot(user_state: UserState, roots: Mapping[str, Any]) -> Iterator[None]:
    """Give the variables of user code their values from the study, until the context ends."""
    with RNG_LOCK.hold():
        current_state = UserState(roots)
        current_state.take_snapshot()
        user_state.restore()
        try:
            yield
        finally:
            current_state.restore()


def _name_distinct_objects(values: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return each distinct object under its setting's name, with a number if that name is taken."""
    named: dict[str, Any] = {}
    distinct = {
        id(value): (name, value)
        for name, value in values
        if not isinstance(value, int | float | str | None)
    }
    for name, value in distinct.values():
        named[f"{name} {len(named)}" if name in named else name] = value
    return named


class _ResolvedCell(NamedTuple):
    config: RunConfig
    termination: TerminationCriteria
    user_state: UserState


class EvolutionJob(Job):
    """A job whose runs evolve a toolbox or a problem.

    Parameters
    ----------
    cells
        The subject and the settings of each cell.

    Attributes
    ----------
    registered_components : dict
        The registered operators and algorithms that the settings name, by "category name".
    """

    def __init__(self, cells: list[CellSpec]) -> None:
        self.cells = cells
        self.registered_components: dict[str, object] = {}
        for cell in cells:
            self.registered_components |= find_registered_components(cell.settings)
        self._reset_caches()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # The names must refer to these copies, which have just received the user's parameters.
        import_registrations(
            (key.partition(" ")[2], component)
            for key, component in self.registered_components.items()
        )

    @property
    def user_roots(self) -> dict[str, Any]:
        """The subjects, the settings and the registered components of all cells, by name."""
        return self.registered_components | _name_distinct_objects(
            pair
            for subject, settings in self.cells
            for pair in (("model", subject), *settings.items())
        )

    def _reset_caches(self) -> None:
        self._resolved_cells: dict[int, _ResolvedCell] = {}
        self._snapshots: dict[Any, Any] = {}

    def _resolve_cell(self, cell: int) -> _ResolvedCell:
        if cell not in self._resolved_cells:
            if len(self._resolved_cells) >= _MAX_CACHED_CELLS:
                self._reset_caches()
            config = resolve_config_reproducibly(*self.cells[cell])
            user_state = UserState(config.user_roots)
            user_state.validate_restorable()
            user_state.take_snapshot(self._snapshots)
            self._resolved_cells[cell] = _ResolvedCell(config, config.get_termination(), user_state)
        return self._resolved_cells[cell]

    def get_config(self, cell: int) -> RunConfig:
        """Return the configuration of a cell's runs."""
        return self._resolve_cell(cell).config

    def get_termination(self, cell: int) -> TerminationCriteria:
        """Return the termination criteria of a cell's runs."""
        return self._resolve_cell(cell).termination

    def call_with_run[Value](self, cell: int, seed: int, function: Callable[[Run], Value]) -> Value:
        """Call `function` on a new, entered `Run` of a cell, with user code isolated."""
        config, termination, user_state = self._resolve_cell(cell)

        def call_function() -> Value:
            with Run(
                config, seed, termination=termination, user_state=user_state, is_entered_once=True
            ) as run:
                return function(run)

        return _call_isolated(user_state, call_function)

    def rerun(self, cell: int, seed: int) -> Result:
        """Repeat one run, and return its `Result`."""
        config, _, user_state = self._resolve_cell(cell)
        with _rewind_to_snapshot(user_state, config.user_roots):
            return self.call_with_run(cell, seed, lambda run: run_to_completion(run, None))

    def execute_task(self, task: Task) -> Record:
        """Execute one run, from its checkpoint if it has a usable one."""
        path = self.checkpoint_directory and self.checkpoint_directory / f"{task.run}.npz"
        try:
            return self.call_with_run(
                task.cell, task.seed, lambda run: _record_run(task.run, run, path)
            )
        except CannotResumeError:
            assert path is not None
            path.unlink()
            return self.execute_task(task)

    def has_changed(self, record: Record, cell: int, seed: int) -> bool:
        """Return whether the first generation of a stored run would now differ."""
        config, _, user_state = self._resolve_cell(cell)
        evaluate = unwrap_partial(config.toolbox.evaluate)[0]
        # Digests cover all that built-in functions read. Format 1 seeded no user generators.
        if (isinstance(evaluate, Operator) and evaluate.is_builtin) or (
            record.improvements is None and user_state.generators
        ):
            return False
        return has_changed(
            dict(zip(record.columns, record.history[:, 0], strict=True)),
            lambda: _call_isolated(
                user_state, lambda: replay_first_generation(config, seed, 1, user_state)
            ),
        )


def _record_run(run_index: int, run: Run, checkpoint_path: Path | None) -> Record:
    checkpoint = None
    # If the genes are not plain data, an interrupted run restarts from its seed.
    with contextlib.suppress(NotStorableError):
        checkpoint = Checkpoint(checkpoint_path, run) if checkpoint_path else None
    if checkpoint:
        resume_checkpoint(checkpoint)
    result = run_to_completion(run, checkpoint, min_saved_seconds=_MIN_CHECKPOINTED_SECONDS)
    values = result.get_summary() | {"fitness": run.engine.fitness_type}
    options = run.config.options
    if run.engine.fitness_type == "noisy" and options.reference:
        values["hypervolume"] = compute_fresh_hypervolume(
            run.engine, run.state.population, options.reference, options.rescores
        )
    values["best_genome"] = json.dumps(to_json_value(result.best))
    history = np.array(list(result.table.values()))
    return Record(
        run_index, values, tuple(result.table), history, result.notes, None, result.improvements
    )


class FunctionJob(Job):
    """A job whose runs call a plain function.

    Parameters
    ----------
    function
        The model. It is passed `seed` or `rng` if it has such a parameter.
    cells
        The keyword arguments of each cell.
    """

    def __init__(self, function: Callable[..., Any], cells: list[dict[str, Any]]) -> None:
        if not callable(function):
            raise SettingError(
                f"model must be a problem, a toolbox or a function, got {format_value(function)}."
            )
        self.function, self.cells = function, cells
        self._reset_caches()
        signature, label = get_signature(function), f"Cannot call {get_callable_name(function)}"
        for cell in {tuple(settings): cell for cell, settings in enumerate(cells)}.values():
            validate_call(function, signature, label, **self._create_arguments(cell, 0))
        self._get_user_state()

    @property
    def user_roots(self) -> dict[str, Any]:
        """The function and the arguments of all cells, by name."""
        arguments = (pair for cell in self.cells for pair in cell.items())
        return _name_distinct_objects([("model", self.function), *arguments])

    def _reset_caches(self) -> None:
        parameters = get_signature(self.function).parameters
        self._random_parameters = [name for name in ("seed", "rng") if name in parameters]
        self._user_state: UserState | None = None

    def _get_user_state(self) -> UserState:
        if self._user_state is None:
            self._user_state = UserState(self.user_roots)
            self._user_state.validate_restorable()
            self._user_state.take_snapshot()
        return self._user_state

    def _create_arguments(self, cell: int, seed: int) -> dict[str, Any]:
        # numpy's legacy seeding, which many models use, accepts only 32 bits.
        random_arguments = {
            name: seed % 2**32 if name == "seed" else create_rng(seed, 2)
            for name in self._random_parameters
        }
        return random_arguments | self.cells[cell]

    def _call_model[Value](self, cell: int, seed: int, convert: Callable[[Any], Value]) -> Value:
        """Call the function, and `convert` its return value before its variables are restored."""
        user_state = self._get_user_state()

        def call_function() -> Value:
            # A run inside the function must not handle Ctrl-C itself and return a partial result.
            with (
                handle_interrupts(False),
                seed_user_code(user_state.generators, user_state.code, seed),
            ):
                return convert(self.function(**self._create_arguments(cell, seed)))

        return _call_isolated(user_state, call_function)

    def rerun(self, cell: int, seed: int) -> Any:
        """Repeat one call, and return a copy of its return value."""
        with _rewind_to_snapshot(self._get_user_state(), self.user_roots):
            return self._call_model(cell, seed, copy.copy)

    def has_changed(self, record: Record, cell: int, seed: int) -> bool:
        """Return whether a stored call would now return other numbers."""

        def replay_call() -> dict[str, float]:
            values = self.execute_task(Task(record.run, cell, seed)).values
            del values["seconds"]
            return {name: value for name, value in values.items() if not isinstance(value, str)}

        # Format 1 seeded no user generators.
        if record.improvements is None and self._get_user_state().generators:
            return False
        try:
            with suppress_warnings():
                return has_changed(record.values, replay_call)
        except Exception:
            # The function may work only on the workers of a cluster.
            return False

    def execute_task(self, task: Task) -> Record:
        """Call the function once, and record its values and its duration."""
        start_time = time.perf_counter()
        values = self._call_model(task.cell, task.seed, self._parse_return_value)
        values.setdefault("seconds", time.perf_counter() - start_time)
        return Record(task.run, values, improvements=np.empty((0, 2)))

    def _parse_return_value(self, returned: Any) -> dict[str, Any]:
        if isinstance(returned, Result):
            returned = returned.get_summary()
        values: dict[str, Any] = {}
        named_values = returned if isinstance(returned, Mapping) else {"value": returned}
        for name, value in named_values.items():
            if isinstance(value, np.generic | np.ndarray) and value.size == 1:
                value = value.item()
            if not isinstance(value, numbers.Real | str) or name in _RESERVED_COLUMNS:
                raise ContractError(
                    f"{get_callable_name(self.function)} returned {format_value(returned)}. It "
                    "must return a number, or a dict of numbers without the keys "
                    f"{', '.join(_RESERVED_COLUMNS)}."
                )
            values[str(name)] = value if isinstance(value, str | int) else float(value)
        return values
