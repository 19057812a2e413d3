"""`run` and `evolve`."""

import contextlib
import os
from collections.abc import Iterator
from typing import Unpack

from evosoc.core.signals import handle_interrupts
from evosoc.errors import EvosocError, warn
from evosoc.runner.checkpoint import Checkpoint
from evosoc.runner.config import RunConfig, resolve_run_config
from evosoc.runner.driver import attach_result, keep_partial_result, run_to_completion
from evosoc.runner.generation import Generation
from evosoc.runner.options import ExecutionOptions
from evosoc.runner.progress import ProgressBar
from evosoc.runner.report import export_result
from evosoc.runner.result import PartialResult, Result
from evosoc.runner.resuming import CannotResumeError, resume_checkpoint
from evosoc.runner.revisions import list_revisions
from evosoc.runner.run import Run
from evosoc.runner.settings import (
    AlgorithmChoice,
    Evolvable,
    PopulationChoice,
    RunSettings,
    merge_arguments,
)
from evosoc.storage.fingerprint import compute_fingerprint
from evosoc.storage.output_directory import OutputDirectory, lock_output_directory

CHECKPOINT_FILE_NAME = "state.npz"


def run(
    problem: Evolvable,
    /,
    *,
    algorithm: AlgorithmChoice | None = None,
    population: PopulationChoice | None = None,
    generations: int | None = None,
    evaluations: int | None = None,
    seconds: float | None = None,
    target: float | str | None = None,
    stall: int | None = None,
    seed: int | None = None,
    workers: int = 1,
    out: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    **settings: Unpack[RunSettings],
) -> Result:
    """Evolve a problem or a DEAP toolbox until a termination criterion is met.

    The run ends at the first of `generations`, `evaluations`, `seconds`, `target` and `stall`. If
    the call gives none, those of `toolbox.defaults` apply, or else 100 generations. Ctrl-C ends
    the run early, and returns the finished generations.

    Parameters
    ----------
    problem
        A DEAP toolbox, or a problem as an instance, a class or a name such as "onemax". It is not
        modified.
    algorithm
        A name in `evosoc.algorithms.ALGORITHMS`, an algorithm class or a configured instance. By
        default it is the problem's, or else "simple", which is DEAP's `eaSimple`.
    population
        The population size, or the initial individuals or genomes. By default it is the problem's
        size, or else 100.
    generations
        The number of generations after generation 0.
    evaluations
        The evaluation budget. A generation that might exceed it is not started.
    seconds
        The time limit, which is checked between generations.
    target
        The best fitness at which to stop. A string is instead the setting `target` of a problem
        that reads a table.
    stall
        The number of generations without improvement after which to stop.
    seed
        The random seed. By default a new one is drawn, and stored in `result.seed`.
    workers
        The number of processes that call `evaluate` in parallel. It does not affect the result.
    out
        A directory for results and checkpoints. The same call resumes there, and may raise the
        budget.
    progress
        Whether to show a progress bar. By default one appears in a terminal after two seconds.
    **settings
        The settings under Other Parameters, and those of the problem and of the algorithm. A name
        that both have is the problem's; write `**{"algorithm.steps": ...}` for the algorithm's.
        A name such as "select.size" changes one setting of an operator.

    Returns
    -------
    Result
        The last generation, with the best individual and the history.

    Other Parameters
    ----------------
    select, mate, mutate, evaluate, improve : operator, callable or str
        A replacement for that slot of the toolbox, such as `"tournament(size=3)"`.
    cxpb, mutpb : float
        The probabilities of crossover and of mutation, for a genetic algorithm.
    elite : int
        The number of best individuals that survive unchanged (elitism).
    islands : int or networkx.Graph
        The number of islands over which the population is divided, or their graph.
    metrics : dict or list
        Further columns of the history: functions of a `Generation` by name, or names of entries
        of `toolbox.metrics`.
    fitness : {"deterministic", "noisy", "relative"}
        The type of fitness, if `evaluate` does not declare it. By default it is detected.
    rescores : int
        Under noisy fitness, the number of fresh scores whose mean is `best_fitness`.
    size_independent : bool
        Whether a relative score is independent of the number of genomes that are scored together.
    constraints : callable or None
        A function that returns True, or numbers of at most 0, for a feasible individual. None
        removes the constraints of the toolbox.
    penalty : float
        The cost of each unit of violation. Without it, feasible individuals always rank first.
    bounds : (low, high) or None
        The bounds of real genes. None declares that there are none.
    local_search : {"lamarck", "baldwin"}
        Hill climbing from each new genome, which keeps the improved genes or only their score.
    tries : int
        The number of steps of local search.
    reference : array_like
        With several objectives, the reference point of the `hypervolume` column.
    budget_unit : {"evaluations", "simulations"}
        Whether `evaluations` counts each trial of a `simulated` fitness.
    on_error : {"raise", "worst"}
        Whether an exception or a NaN in `evaluate` ends the run, or gives the worst score. An
        exception that ends a run has the finished generations in its attribute `result`.
    repeats : bool
        Whether genomes that start as permutations may later contain an item twice.
    accelerate : bool
        Whether DEAP's operators are replaced by their compiled equivalents.

    Raises
    ------
    SettingError
        If a setting is unknown or invalid.
    ContractError
        If the toolbox or one of its functions breaks the contract of its slot.
    StorageError
        If `out` cannot be written, or holds other work.

    See Also
    --------
    evolve : The same run, one generation at a time.
    Optimiser : The same algorithms, with scores that the caller supplies.
    compare : Replicated runs of several settings.

    Examples
    --------
    >>> result = evosoc.run(problems.OneMax(length=10), population=20, target=10, seed=1)
    >>> result.best_fitness, result.stopped_by
    (10.0, 'target')
    """
    execution = ExecutionOptions(seed=seed, workers=workers, progress=progress)
    all_settings = merge_arguments(
        settings,
        algorithm=algorithm,
        population=population,
        generations=generations,
        evaluations=evaluations,
        seconds=seconds,
        target=target,
        stall=stall,
    )
    config = resolve_run_config(problem, all_settings)
    with (
        handle_interrupts(out is not None) as is_outermost,
        _open_directory(out, config, execution.seed) as directory,
    ):
        try:
            result = _execute_run(config, execution, directory)
        except BaseException as error:
            partial_result = getattr(error, "result", None)
            if not isinstance(partial_result, Result):
                raise
            if directory is not None:
                with contextlib.suppress(EvosocError):
                    export_result(partial_result, directory.path)
            if type(error) is not KeyboardInterrupt or not is_outermost:
                raise
            warn(f"Interrupted after generation {partial_result.generations}.")
            return Result.copy_from(partial_result)
        try:
            if directory is not None:
                export_result(result, directory.path)
        except EvosocError as error:
            attach_result(error, PartialResult.copy_from(result))
            raise
    if result.error_count:
        warn(f"{result.error_count:,} evaluations failed and were scored worst. See result.notes.")
    if result.violation > 0:
        warn(result.notes[-1])
    return result


def _open_directory(
    out: str | os.PathLike[str] | None, config: RunConfig, seed: int | None
) -> contextlib.AbstractContextManager[OutputDirectory | None]:
    if out is None:
        return contextlib.nullcontext()
    return lock_output_directory(
        out,
        "run",
        seed,
        lambda: compute_fingerprint(config.get_identity()),
        dict(config.get_termination()),
        config.problem.list_revisions() if config.problem else (),
    )


def _execute_run(
    config: RunConfig, execution: ExecutionOptions, directory: OutputDirectory | None
) -> Result:
    seed = execution.seed if directory is None else directory.manifest["seed"]
    with (
        Run(
            config, seed, workers=execution.workers, is_resumable=directory is not None
        ) as current_run,
        ProgressBar("Evolving", execution.progress) as bar,
    ):

        def finish_generation() -> None:
            if bar.is_due():
                _update_progress(bar, current_run)
            current_run.yield_to_waiting_thread()

        checkpoint = _open_checkpoint(current_run, directory) if directory else None
        result = run_to_completion(current_run, checkpoint, finish_generation)
        if execution.progress:
            _update_progress(bar, current_run)
    return result


def _open_checkpoint(current_run: Run, directory: OutputDirectory) -> Checkpoint:
    checkpoint = Checkpoint(
        directory.path / CHECKPOINT_FILE_NAME, current_run, lambda: directory.save(empty=False)
    )
    directory.validate_revisions(list_revisions(current_run))
    try:
        resume_checkpoint(checkpoint, directory.is_state_in_memory)
    except CannotResumeError as error:
        raise directory.create_resume_error(str(error)) from None
    directory.save(
        maximise=current_run.engine.objectives.maximise, measure=current_run.config.defaults.measure
    )
    return checkpoint


def _update_progress(bar: ProgressBar, current_run: Run) -> None:
    number, measure = current_run.generation, current_run.config.defaults.measure
    fraction = current_run.termination.compute_progress(
        number, current_run.state.evaluations, current_run.seconds
    )
    if measure is None:
        status = f"best {current_run.best_score:.6g}"
    else:
        status = f"mean {measure} {current_run.history.get_value(number, 'mean'):.6g}"
    bar.update(fraction, f"generation {number:,}, {status}")


def evolve(
    toolbox: Evolvable,
    *,
    algorithm: AlgorithmChoice | None = None,
    population: PopulationChoice | None = None,
    generations: int | None = None,
    evaluations: int | None = None,
    seconds: float | None = None,
    target: float | str | None = None,
    stall: int | None = None,
    seed: int | None = None,
    workers: int = 1,
    **settings: Unpack[RunSettings],
) -> Iterator[Generation]:
    """Iterate over the generations that `run` would produce, starting with generation 0.

    If neither the call nor the toolbox gives a termination criterion, the iterator is infinite.
    A call of `toolbox.register` between two generations applies from the next one.

    Parameters
    ----------
    toolbox
        A DEAP toolbox, or a problem as an instance, a class or a name.
    algorithm
        A name in `evosoc.algorithms.ALGORITHMS`, an algorithm class or a configured instance.
    population
        The population size, or the initial individuals or genomes.
    generations, evaluations, seconds, target, stall
        The termination criteria, as for `run`.
    seed
        The random seed. By default a new one is drawn.
    workers
        The number of processes that call `evaluate` in parallel.
    **settings
        Any further settings of `run`, except `out` and `progress`.

    Returns
    -------
    iterator of Generation
        Invalid settings raise an error at the call, before the first generation.

    Examples
    --------
    >>> for generation in evosoc.evolve(problems.OneMax(length=10), population=20, seed=1):
    ...     if generation.best_fitness == 10:
    ...         break
    >>> sum(generation.best)
    10
    """
    all_settings = merge_arguments(
        settings,
        algorithm=algorithm,
        population=population,
        generations=generations,
        evaluations=evaluations,
        seconds=seconds,
        target=target,
        stall=stall,
    )
    config = resolve_run_config(toolbox, all_settings)
    termination = config.get_termination(allow_unlimited=True)
    current_run = Run(config, seed, workers=workers, termination=termination)
    current_run.initialize()
    return _iterate_generations(current_run)


def _iterate_generations(current_run: Run) -> Iterator[Generation]:
    try:
        for _ in current_run:
            yield current_run.get_generation()
    except Exception as error:
        with current_run:
            keep_partial_result(error, current_run, None)
        raise
