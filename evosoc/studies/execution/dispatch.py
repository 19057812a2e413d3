"""Dispatch of a study's runs to an executor, with retries after a worker's crash."""

import collections
import time
from collections.abc import Iterator
from concurrent import futures

from evosoc.parallel import pickling
from evosoc.parallel.executors import ClusterInterrupt, Executor
from evosoc.parallel.pickling import WorkerSerializationError
from evosoc.studies.execution.jobs import Job, Task, execute_tasks
from evosoc.studies.execution.records import Record

# Long enough to amortize the cost of a message, and short enough that a crash loses little.
_CHUNK_SECONDS = 0.2
_MAX_CHUNK_GROWTH = 4
_POLL_SECONDS = 0.5
_MAX_RETRIES = 2
_CRASH_MESSAGE = "The worker died in every attempt at this run: it crashed or ran out of memory."

type _ChunkResult = tuple[list[Record], float] | str


def _execute_chunk(packed_job: bytes, tasks: list[Task]) -> _ChunkResult:
    """Return the records and the seconds that they took, or why the job cannot be loaded."""
    try:
        job = pickling.unpack_job(packed_job)
    except WorkerSerializationError as error:
        return str(error)
    start_time = time.perf_counter()
    return execute_tasks(job, tasks), time.perf_counter() - start_time


def dispatch_tasks(
    executor: Executor, job: Job, tasks: collections.deque[Task]
) -> Iterator[list[Record]]:
    """Dispatch `tasks` to `executor` in chunks, and yield batches of finished runs in any order.

    Parameters
    ----------
    executor
        The workers. The caller closes it.
    job
        What each task runs.
    tasks
        The runs to execute. They are removed as they are submitted.

    Yields
    ------
    list of Record
        Empty if no run finished within half a second. Every run that has been received is
        yielded before any exception is raised.

    Raises
    ------
    ClusterInterrupt
        If Dask cancelled a task.
    WorkerSerializationError
        If the job cannot run in another process.
    """
    packed_job = pickling.pack_job(job)
    pending: dict[futures.Future[_ChunkResult], list[Task]] = {}
    # Runs that were pending when a worker died. They are retried singly, to isolate the cause.
    retries: collections.deque[Task] = collections.deque()
    crash_counts: collections.Counter[int] = collections.Counter()
    chunk_size = 1

    def submit_chunk(chunk: list[Task]) -> None:
        pending[executor.submit(_execute_chunk, packed_job, chunk)] = chunk

    while tasks or retries or pending:
        capacity = executor.poll_capacity(len(packed_job))
        if retries and not pending:
            submit_chunk([retries.popleft()])
        is_retrying = retries or any(crash_counts[chunk[0].run] for chunk in pending.values())
        while tasks and not is_retrying and len(pending) < capacity:
            task_count = max(1, min(chunk_size, len(tasks) // (2 * executor.worker_count)))
            submit_chunk([tasks.popleft() for _ in range(task_count)])
        done, _ = futures.wait(pending, _POLL_SECONDS, futures.FIRST_COMPLETED)
        finished: list[Record] = []
        fatal_error: BaseException | None = None
        for future in done:
            chunk = pending.pop(future)
            if future.cancelled():
                fatal_error = ClusterInterrupt()
            elif isinstance(future.exception(), executor.crash_errors):
                crash_counts.update(task.run for task in chunk)
                if crash_counts[chunk[0].run] <= _MAX_RETRIES:
                    retries.extend(chunk)
                else:
                    values = {"error": _CRASH_MESSAGE}
                    finished.append(Record(chunk[0].run, values, error=_CRASH_MESSAGE))
            elif future.exception() is not None:
                fatal_error = future.exception()
            elif isinstance(result := future.result(), str):
                fatal_error = WorkerSerializationError(result)
            else:
                records, seconds = result
                finished += records
                ideal_size = int(_CHUNK_SECONDS * len(chunk) / max(seconds, 1e-6))
                chunk_size = min(_MAX_CHUNK_GROWTH * chunk_size, max(1, ideal_size))
        yield finished
        if fatal_error is not None:
            raise fatal_error
