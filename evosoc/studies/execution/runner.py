"""Execution of the runs of a design that are not yet stored."""

import collections
import contextlib
import os
import shutil
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

lazy import distributed

from evosoc.core.rng import resolve_seed
from evosoc.core.settings import Arguments, NonNegativeInt, PositiveInt
from evosoc.core.signals import Terminated, handle_interrupts
from evosoc.errors import SettingError, warn
from evosoc.parallel import executors
from evosoc.parallel.executors import DaskExecutor, ProcessPool
from evosoc.parallel.pickling import WorkerSerializationError
from evosoc.runner.driver import attach_result
from evosoc.runner.progress import ProgressBar
from evosoc.runner.resuming import CHANGED_SCORES_MESSAGE
from evosoc.storage.fingerprint import compute_fingerprint
from evosoc.storage.output_directory import (
    MANIFEST_NAME,
    OutputDirectory,
    lock_output_directory,
    read_manifest,
)
from evosoc.studies.design import Design
from evosoc.studies.execution.dispatch import dispatch_tasks
from evosoc.studies.execution.jobs import Job, Task, execute_tasks
from evosoc.studies.execution.records import (
    CHECKPOINTS_DIRECTORY,
    Record,
    RecordStore,
    read_records,
)
from evosoc.studies.planning import StudyPlan
from evosoc.studies.study import Study

type Workers = int | str | distributed.Client | ProcessPool | None
"""A number of processes, a Dask scheduler's address, a Dask client, or None for automatic."""
type OutputPath = str | os.PathLike[str] | None

DEFAULT_REPLICATES = 30

# A worker takes about a second to import its modules, so less work than this runs serially.
_MIN_PARALLEL_SECONDS = 4.0
_MIN_TIMED_RUNS, _MAX_TIMED_RUNS = 3, 9


class StudyOptions(Arguments):
    """The execution options that all studies share. `evosoc.compare` documents them."""

    replicates: PositiveInt = DEFAULT_REPLICATES
    seed: NonNegativeInt | None = None
    workers: Any = None
    progress: bool | None = None
    out: Any = None


def execute_study[StudyType: Study](
    study_class: type[StudyType], plan: StudyPlan, options: StudyOptions, **keywords: Any
) -> StudyType:
    """Execute the missing runs of `plan`, and write the results if `options.out` is set.

    Parameters
    ----------
    study_class
        The class of the result.
    plan, options
        What to run, and how.
    **keywords
        Further arguments of `study_class`.

    Returns
    -------
    Study
        After Ctrl-C, it holds the runs that had finished.
    """
    design, job = plan.design, plan.job
    workers = _parse_workers(options.workers)
    budget = {**plan.budget, "replicates": design.replicates}
    with (
        handle_interrupts(options.out is not None) as is_outermost,
        contextlib.ExitStack() as stack,
    ):
        directory = None
        design.seed = resolve_study_seed(options)
        if options.out is not None:
            directory = stack.enter_context(
                lock_output_directory(
                    options.out,
                    study_class.kind,
                    design.seed,
                    lambda: compute_fingerprint(plan.identity),
                    budget,
                    plan.revisions,
                )
            )
            _prepare_directory(directory, plan, budget)
            # The workers of a cluster may have no access to this file system.
            if isinstance(workers, int | ProcessPool | None):
                job.checkpoint_directory = directory.path.resolve() / CHECKPOINTS_DIRECTORY
        store = RecordStore(directory, design.run_count)
        interrupt = None
        try:
            _execute_missing_runs(design, job, store, workers, options.progress)
        except KeyboardInterrupt as error:
            if isinstance(error, Terminated) or not is_outermost:
                raise
            interrupt = error
        except Exception as error:
            attach_result(error, study_class(design, store.records, job, **keywords))
            raise
        study = study_class(design, store.records, job, **keywords)
        if directory is not None:
            _export_study(study, directory, budget, is_interrupted=interrupt is not None)
    if interrupt:
        message = f"Interrupted after {len(store.records)} of {design.run_count} runs. {interrupt}"
        warn(message.strip())
    elif study.failed_count:
        warn(study.status)
    return study


def _prepare_directory(directory: OutputDirectory, plan: StudyPlan, budget: dict[str, Any]) -> None:
    _verify_stored_runs(directory, plan)
    if budget in directory.manifest.get("finished", []):
        # The checkpoints may be from a larger budget that was abandoned.
        shutil.rmtree(directory.path / CHECKPOINTS_DIRECTORY, ignore_errors=True)
    directory.save(design=plan.design.to_manifest_entry())


def _export_study(
    study: Study, directory: OutputDirectory, budget: dict[str, Any], is_interrupted: bool
) -> None:
    finished_budgets = directory.manifest.get("finished", [])
    # A finished study's tables and report remain until a larger study has finished too.
    if is_interrupted and finished_budgets:
        return
    study.export(directory.path)
    if not is_interrupted and budget not in finished_budgets:
        directory.save(finished=[*finished_budgets, budget])


def _verify_stored_runs(directory: OutputDirectory, plan: StudyPlan) -> None:
    """Reject stored runs that new ones would not match, although the digests are equal."""
    design, stored = plan.design, []
    if not directory.manifest["empty"]:
        stored_budget = read_manifest(directory.path)["budget"]
        records = read_records(directory.path, stored_budget, design.run_count)
        stored = [record for _, record in sorted(records.items()) if not record.error]
    is_noisy = any(record.values.get("fitness") == "noisy" for record in stored)
    directory.validate_revisions(plan.revisions | (plan.noisy_revisions if is_noisy else set()))
    directory.manifest["revisions"] = sorted(plan.revisions | plan.noisy_revisions)
    first_records = {design.locate_run(record.run)[1]: record for record in reversed(stored)}
    cells = [cell for cell in plan.problem_cells if cell in first_records]
    for cell in cells or list(first_records)[-1:]:
        record = first_records[cell]
        if plan.job.has_changed(record, cell, design.get_seed(record.run)):
            raise directory.create_resume_error(CHANGED_SCORES_MESSAGE)


def resolve_study_seed(options: StudyOptions) -> int:
    """Return `options.seed`, or else the seed stored in the output directory, or a new one."""
    if options.seed is None and options.out is not None:
        path = Path(options.out).expanduser()
        if (path / MANIFEST_NAME).exists():
            return int(read_manifest(path)["seed"])
    return resolve_seed(options.seed)


@contextlib.contextmanager
def reuse_workers(workers: Workers) -> Iterator[Workers]:
    """Yield a value for `workers` whose processes start once, for several consecutive studies."""
    workers = executors.count_cpus() if workers is None else _parse_workers(workers)
    if isinstance(workers, int) and workers > 1:
        with contextlib.closing(ProcessPool(workers)) as pool:
            yield pool
    else:
        yield workers


def _parse_workers(workers: Any) -> Workers:
    if isinstance(workers, str) and ":" not in workers:
        if not workers.strip().isdecimal():
            raise SettingError(
                f"workers={workers!r} is neither a number nor a scheduler's tcp://host:port."
            )
        workers = int(workers)
    workers = workers.__index__() if hasattr(workers, "__index__") else workers
    if isinstance(workers, int) and workers < 1:
        raise SettingError(f"workers must be at least 1, got workers={workers}.")
    return workers


def _execute_missing_runs(
    design: Design, job: Job, store: RecordStore, workers: Workers, progress: bool | None
) -> None:
    """Add the missing runs to `store`. Those that finish are saved, whatever ends the study."""
    run_count = design.run_count
    tasks = collections.deque(
        Task(run, design.locate_run(run)[1], design.get_seed(run))
        for run in range(run_count)
        if run not in store.records
    )
    try:
        with (
            ProgressBar("Running", progress) as bar,
            contextlib.closing(_generate_batches(job, tasks, workers)) as batches,
        ):
            for records in batches:
                store.add(records)
                done_count = len(store.records)
                if bar.is_due() or (progress and done_count == run_count):
                    bar.update(done_count / run_count, f"{done_count:,} of {run_count:,} runs")
    finally:
        store.flush()


def _generate_batches(
    job: Job, tasks: collections.deque[Task], workers: Workers
) -> Generator[list[Record]]:
    if workers is None:
        yield from _run_with_automatic_parallelism(job, tasks)
    elif workers == 1:
        while tasks:
            yield execute_tasks(job, [tasks.popleft()])
    elif isinstance(workers, ProcessPool):
        yield from dispatch_tasks(workers, job, tasks)
    elif tasks:
        executor = (
            ProcessPool(min(workers, len(tasks)))
            if isinstance(workers, int)
            else DaskExecutor(workers)
        )
        with contextlib.closing(executor):
            yield from dispatch_tasks(executor, job, tasks)


def _run_with_automatic_parallelism(
    job: Job, tasks: collections.deque[Task]
) -> Iterator[list[Record]]:
    """Run serially until the timings show that the remaining work justifies worker processes."""
    durations: list[float] = []
    while tasks and not _should_parallelize(durations, len(tasks)):
        start_time = time.perf_counter()
        records = execute_tasks(job, [tasks.popleft()])
        durations.append(time.perf_counter() - start_time)
        yield records
    if not tasks:
        return
    try:
        yield from _generate_batches(job, tasks.copy(), executors.count_cpus())
    except WorkerSerializationError:
        yield from _generate_batches(job, tasks, 1)


def _should_parallelize(durations: list[float], remaining_count: int) -> bool:
    if not durations or remaining_count < 2:
        return False
    # The first runs load or compile kernels, so they count only if they are very slow.
    if len(durations) < _MIN_TIMED_RUNS:
        return min(durations) > 2 * _MIN_PARALLEL_SECONDS
    recent = sorted(durations[-_MAX_TIMED_RUNS:])[:-1]
    return sum(recent) / len(recent) * remaining_count > _MIN_PARALLEL_SECONDS
