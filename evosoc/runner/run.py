"""`Run`, the only class that advances an algorithm or owns a run's random streams."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from evosoc.algorithms.generate_update import GenerateUpdate
from evosoc.algorithms.state import State
from evosoc.core.context import Offspring
from evosoc.core.individuals import ObjectFallbackRequired
from evosoc.core.rng import RandomStreams, resolve_seed
from evosoc.core.user_code import is_builtin
from evosoc.core.user_state import UserState
from evosoc.engine.context import Engine
from evosoc.errors import SettingError
from evosoc.numerics.clock import get_search_time
from evosoc.numerics.types import Floats
from evosoc.runner.audit import audit_scores
from evosoc.runner.config import RunConfig, resolve_run_config
from evosoc.runner.fresh_scores import FINAL_STREAM, Estimate, compute_fresh_means
from evosoc.runner.generation import Generation
from evosoc.runner.history import History
from evosoc.runner.hitting_times import HittingTimes
from evosoc.runner.options import ExecutionOptions
from evosoc.runner.preparation import create_engine, validate_batch_size
from evosoc.runner.result import Result
from evosoc.runner.settings import get_problem_class
from evosoc.runner.termination import StallCounter, TerminationCriteria
from evosoc.runner.toolbox_watcher import ToolboxWatcher

AUDIT_SIZE, _FINAL_AUDIT_SIZE = 4, 8
_FIRST_AUDITED_GENERATION = 4
_MAX_IDLE_GENERATIONS = 10_000


class Run:
    """One run of a configuration, as a context manager and an iterable of generation numbers.

    Inside `with run:`, Python's and numpy's global generators are streams of this run. The first
    `with` builds the engine and samples the initial population, so it raises any remaining setting
    error. A run can be entered again after it was left, and `advance` enters it if necessary.

    Parameters
    ----------
    config
        The result of `resolve_run_config`.
    seed
        By default a new seed is drawn.
    workers
        The number of processes for `evaluate`.
    termination
        By default, `config.get_termination()`.
    user_state
        The `UserState` of `config.user_roots`, if the caller has it already.
    is_resumable
        Whether a new `UserState` takes the snapshot that a checkpoint needs.
    is_evaluated_externally
        Whether the caller supplies the scores, through `ask` and `tell`. The toolbox then needs
        no `evaluate`, and the run has no history.
    is_entered_once
        Whether the run is discarded after its first `with`.

    Attributes
    ----------
    state : State
        The last finished generation.
    pending : Offspring or None
        The candidates that await scores: the initial population, or the result of `ask`.
    stopped_by : str or None
        The criterion that ended the iteration.

    Examples
    --------
    >>> from evosoc.runner.config import resolve_run_config
    >>> from evosoc.runner.run import Run
    >>> config = resolve_run_config(problems.OneMax(), {"generations": 2})
    >>> with Run(config, seed=1) as run:
    ...     list(run)
    [0, 1, 2]
    """

    engine: Engine
    history: History
    state: State

    def __init__(
        self,
        config: RunConfig,
        seed: int | None = None,
        *,
        workers: int = 1,
        termination: TerminationCriteria | None = None,
        user_state: UserState | None = None,
        is_resumable: bool = False,
        is_evaluated_externally: bool = False,
        is_entered_once: bool = False,
    ) -> None:
        execution = ExecutionOptions(seed=seed, workers=workers)
        self.config, self.algorithm = config, config.algorithm
        self.seed, self._worker_count = resolve_seed(execution.seed), execution.workers
        self.termination = config.get_termination() if termination is None else termination
        self.hitting_times = HittingTimes(self.termination.target, config.options.rescores)
        self.pending: Offspring | None = None
        self.stopped_by: str | None = None
        self._streams = RandomStreams(self.seed)
        self._user_state, self._is_resumable = user_state, is_resumable
        self._is_evaluated_externally = is_evaluated_externally
        self._is_entered_once = is_entered_once
        self._activation: contextlib.ExitStack | None = None
        self._is_initialized = self._has_state = False
        self._audited_generation = 0
        inner_algorithm = self.algorithm.get_inner_algorithm()
        self._has_user_defined_ask = inner_algorithm.has_user_defined_ask
        self._has_builtin_algorithm = is_builtin(type(inner_algorithm))

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as activation:
            activation.enter_context(
                self._streams.use_as_global_rng(is_last_use=self._is_entered_once)
            )
            if not self._is_initialized:
                self._initialize()
            self._activation = activation.pop_all()
        return self

    def __exit__(self, *exception_info: object) -> None:
        activation, self._activation = self._activation, None
        if activation is not None:
            activation.close()

    def __iter__(self) -> Iterator[int]:
        """Advance until a termination criterion is met, and yield each generation's number."""
        self.initialize()
        while (reason := self.get_stop_reason()) is None:
            self.advance()
            yield self.generation
        self.stopped_by = reason

    def initialize(self) -> None:
        """Build the engine and sample the initial population, unless that has been done."""
        if not self._is_initialized:
            with self:
                pass

    def _initialize(self) -> None:
        config, user_state = self.config, self._user_state
        if user_state is None:
            user_state = UserState(config.user_roots)
            if self._is_resumable:
                user_state.take_snapshot()
        self._started_at = get_search_time()
        self.engine, self.pending = create_engine(
            config,
            self._streams,
            self._worker_count,
            user_state=user_state,
            is_evaluated_externally=self._is_evaluated_externally,
        )
        self.initial_size = len(self.pending)
        self._watcher = ToolboxWatcher(config, self.initial_size)
        if not self._is_evaluated_externally:
            self.engine.require_slots("evaluate")
            metrics = {**config.metrics, **self.algorithm.get_added_metrics()}
            self.history = History(self.engine, metrics)
            self.engine.set_observer(self.hitting_times.observe)
            self._stall_counter = StallCounter(self.engine.objectives.count)
        self._is_initialized = True

    @property
    def generation(self) -> int:
        """The number of the last finished generation, or -1."""
        return len(self.history) - 1

    @property
    def seconds(self) -> float:
        """The search time so far."""
        return get_search_time() - self._started_at

    @property
    def best_score(self) -> float:
        """The first objective of the best genome."""
        scores = self.state.get_best(self.engine).scores
        return float(self.engine.objectives.get_reported_scores(scores).item(0))

    def yield_to_waiting_thread(self) -> None:
        """Let a run in another thread use the global generators, without counting that time."""
        self._started_at += self._streams.yield_to_waiting_thread()

    def resume(self, state: State, seconds: float) -> None:
        """Continue from a stored state, whose rows are in `history` already."""
        self.state, self.pending, self._has_state = state, None, True
        self._started_at -= seconds
        self._audited_generation = self.generation
        validate_batch_size(self.algorithm, self.engine, self.initial_size)
        if self.termination.stall is not None:
            # The stored run may have had no `stall`, so a checkpoint holds no count.
            for number in range(len(self.history)):
                self._count_stall(number)

    def advance(self) -> None:
        """Evaluate generation 0, or produce the next generation. An interrupt loses only that."""
        if self._activation is None:
            with self:
                return self.advance()
        number = self.generation + 1
        if number:
            self.engine, self.state = self._watcher.update(self.engine, self.state)
        fitness_type = self.engine.fitness_type
        state = self._call_with_fallback(self._step if number else self._evaluate_first_generation)
        if hit := self.hitting_times.hit:
            state = dataclasses.replace(state, best_so_far=hit.member, reports_best_so_far=True)
        if number >= _FIRST_AUDITED_GENERATION and number.bit_count() == 1:
            self._audit(state, number, AUDIT_SIZE)
        if self.engine.fitness_type != fitness_type:
            validate_batch_size(self.algorithm, self.engine, self.initial_size)
        row = self.history.create_row(number, state, self.engine)
        end = len(self.history.values)
        # One statement with no call in it, so that Ctrl-C cannot come between the two.
        self.state, self.history.values[end:] = state, row
        self.pending, self._has_state = None, True
        termination = self.termination
        if termination.target is not None and self._needs_audit() and self._has_reached_target():
            self._audit(state, number, _FINAL_AUDIT_SIZE)
        if termination.stall is not None:
            self._count_stall(number)
        return None

    def _evaluate_first_generation(self) -> State:
        assert self.pending is not None
        self.hitting_times.rewind(0)
        scores = self.algorithm.evaluate_offspring(self.pending, self.engine)
        return self.algorithm.create_initial_state(self.pending, scores, self.engine)

    def _step(self) -> State:
        self.hitting_times.rewind(self.state.evaluations)
        return self.algorithm.advance_generation(self.state, self.engine)

    def _call_with_fallback[Value](self, function: Callable[[], Value]) -> Value:
        """Call `function`, and again with genomes as objects if a typed array would lose edits."""
        try:
            return function()
        except ObjectFallbackRequired:
            if self.pending is not None:
                converted = self.engine.convert_to_objects(
                    self.pending, with_fitness=self._has_state
                )
                self.pending.genomes = converted.genomes
            if self._has_state:
                self.state = self.state.convert_to_objects(self.engine)
            return function()

    def ask(self) -> Offspring:
        """Return the candidates that await scores. Call it outside `with run:`."""
        if self.pending is None:
            if self._watcher.has_changed():
                with self:
                    self.engine, self.state = self._watcher.update(self.engine, self.state)
            with self._activate_for_user_code():
                self.pending = self._call_with_fallback(
                    lambda: self.algorithm.propose_offspring(self.state, self.engine)
                )
        return self.pending

    def tell(self, scores: Floats) -> None:
        """Finish the last `ask`, with scores of shape (unevaluated candidates, objectives)."""
        offspring, engine = self.pending, self.engine
        assert offspring is not None
        if engine.tolerates_errors:
            engine.objectives.replace_failures(scores)
        with self._activate_for_user_code():
            scores = engine.append_ranking_column(
                offspring.genomes[offspring.unevaluated_indices], scores
            )
            self.state = self._call_with_fallback(
                lambda: (
                    self.algorithm.tell(self.state, offspring, scores, engine)
                    if self._has_state
                    else self.algorithm.create_initial_state(offspring, scores, engine)
                )
            )
        self.pending, self._has_state = None, True

    def _activate_for_user_code(self) -> contextlib.AbstractContextManager[object]:
        # Swapping the global generators costs more than a small generation, and the caller has
        # them between calls anyway.
        calls_user_code = (
            self.engine.calls_user_code
            or isinstance(self.algorithm, GenerateUpdate)
            or not self._has_builtin_algorithm
        )
        return self if calls_user_code else contextlib.nullcontext()

    def _needs_audit(self) -> bool:
        evaluator = self.engine.evaluator
        assert evaluator is not None
        is_assumed = evaluator.fitness_type == "deterministic" and not evaluator.declared_type
        return is_assumed and self._audited_generation < self.generation

    def _audit(self, state: State, number: int, sample_size: int) -> None:
        """Look for noise that starts late, in a fitness that only seems deterministic."""
        engine = self.engine
        assert engine.evaluator is not None
        if engine.evaluator.declared_type or engine.fitness_type != "deterministic":
            return
        self._audited_generation = number
        if audit_scores(engine, state, sample_size, self.history.score_scale) != "same":
            engine.evaluator.classify_fitness(
                state.population.genomes,
                state.population.scores[:, : engine.objectives.count],
                f"gave genomes other scores in generation {number} than before",
            )

    def _has_reached_target(self) -> bool:
        target = self.termination.target
        if target is None or self.engine.fitness_type == "noisy":
            return self.hitting_times.hit is not None
        best_score = self.best_score
        return best_score >= target if self.engine.objectives.maximise else best_score <= target

    def _count_stall(self, number: int) -> None:
        statistic = "best" if self.engine.fitness_type == "deterministic" else "mean"
        self._stall_counter.update(self.history.get_signed_statistic(number, statistic))

    def get_stop_reason(self) -> str | None:
        """Return the name of a termination criterion that is met, "converged", or None."""
        generation = self.generation
        if generation < 0:
            return None
        termination, state, engine = self.termination, self.state, self.engine
        next_evaluation_count = state.evaluations
        if termination.evaluations is not None:
            next_evaluation_count += self._get_max_evaluations() * engine.cost_per_genome
            self._validate_progress()
        reason = termination.get_stop_reason(
            generation,
            next_evaluation_count,
            0.0 if termination.seconds is None else self.seconds,
            self._stall_counter.count,
            termination.target is not None and self._has_reached_target(),
        )
        if reason is None and not termination.has_budget and self.algorithm.has_converged(state):
            return "converged"
        return reason

    def _get_max_evaluations(self) -> int:
        if not self._has_user_defined_ask:
            return self.algorithm.get_max_evaluations(self.state, self.engine)
        # The bound comes from a dry run of the user's `ask`.
        with self if self._activation is None else contextlib.nullcontext():
            return self._call_with_fallback(
                lambda: self.algorithm.get_max_evaluations(self.state, self.engine)
            )

    def _validate_progress(self) -> None:
        """Reject a run that evaluates nothing, if only `evaluations` could end it."""
        earlier_number = len(self.history) - _MAX_IDLE_GENERATIONS
        if (
            earlier_number > 0
            and self.termination.generations is None
            and self.termination.seconds is None
            and self.history.get_value(earlier_number, "evaluations") == self.state.evaluations
        ):
            raise SettingError(
                f"No new genomes were evaluated in {_MAX_IDLE_GENERATIONS:,} generations, so "
                f"evaluations={self.termination.evaluations} would never be reached. Raise cxpb "
                "or mutpb, or set generations."
            )

    def get_generation(self, number: int | None = None, state: State | None = None) -> Generation:
        """Return the last generation, or the earlier one with that `number` and `state`."""
        number = self.generation if number is None else number
        generation = Generation(number, state or self.state, self.engine)
        generation.record = self.history.get_record(number)
        if self.engine.fitness_type != "deterministic":
            del generation.record["best_ever"]
        return generation

    def get_result(
        self,
        stopped_by: str,
        estimate: Estimate | None = None,
        *,
        number: int | None = None,
        state: State | None = None,
    ) -> Result:
        """Return the run up to now, or up to the generation with that `number` and `state`.

        It calls no user code.
        """
        row_count = len(self.history) if number is None else number + 1
        return Result(
            state or self.state,
            self.engine,
            self.history.get_table(row_count, self.engine.fitness_type == "deterministic"),
            metric_names=self.history.metric_names,
            seed=self.seed,
            seconds=self.seconds,
            stopped_by=stopped_by,
            estimate=estimate,
            hitting_times=self.hitting_times,
            measure=self.config.defaults.measure,
        )

    def finish(self) -> Result:
        """Return the result after the iteration has ended. Call it inside `with run:`."""
        assert self.stopped_by is not None
        if self._needs_audit():
            self._audit(self.state, self.generation, _FINAL_AUDIT_SIZE)
        seconds = self.seconds
        estimate = self.estimate_best(self.config.options.rescores)
        self._started_at += self.seconds - seconds
        return self.get_result(self.stopped_by, estimate)

    def estimate_best(self, sample_count: int) -> Estimate | None:
        """Return the best genome's mean over that many fresh scores, if fitness is noisy."""
        engine, state, fresh_count = self.engine, self.state, self.hitting_times.fresh_count
        if engine.fitness_type != "noisy":
            return None
        if (hit := self.hitting_times.hit) and hit.evaluation <= state.evaluations:
            return Estimate(hit.fresh_scores, fresh_count)
        if sample_count == 0:
            return Estimate(np.full(engine.objectives.column_count, np.nan), fresh_count)
        members = state.population.take(np.arange(len(state.population)))
        index = engine.objectives.find_best_index(members.scores)
        members.genomes[index : index + 1] = state.get_best(engine).genomes
        with self._streams.use_side_stream(FINAL_STREAM, self.generation):
            means, evaluation_count = compute_fresh_means(engine, members, [index], sample_count)
        return Estimate(means[0], fresh_count + evaluation_count)


def resolve_config_reproducibly(subject: Any, settings: Mapping[str, Any]) -> RunConfig:
    """Call `resolve_run_config` with fixed random streams.

    A user's problem whose `toolbox` draws random numbers is then the same in every process.
    """
    problem_class = get_problem_class(subject)
    if problem_class is None or is_builtin(problem_class):
        return resolve_run_config(subject, settings)
    streams, user_state = RandomStreams(0), UserState({"model": subject})
    with streams.use_as_global_rng():
        streams.set_user_generators(user_state.generators, user_state.code)
        return resolve_run_config(subject, settings)
