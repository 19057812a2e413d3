"""Executors for local processes and for Dask clusters. Only this module imports loky."""

import contextlib
import math
import multiprocessing
import os
import queue
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from concurrent import futures
from typing import Any, Protocol

lazy import distributed
lazy import joblib
lazy from joblib.externals.loky import ProcessPoolExecutor

from evosoc.errors import EvosocError, EvosocWarning, SettingError, format_value, warn
from evosoc.parallel.sidecar import call_in_sidecar
from evosoc.parallel.subprocess_rpc import initialize_child_process

_THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)
_SHARED_POOL_IDLE_SECONDS = 300.0
_MIN_PENDING_TASKS_PER_WORKER = 2
# An adaptive cluster grows only while its scheduler holds over 5 s of work for each thread, which
# is 25 tasks of a study. Every task carries its job, so the backlog is bounded in bytes too.
_BACKLOG_TASKS_PER_THREAD = 64
_MAX_BACKLOG_TASKS = 2048
_MAX_BACKLOG_BYTES = 2**28
_CLUSTER_POLL_SECONDS = 1.0
_CONNECTION_TIMEOUT_SECONDS = 10
_NO_WORKERS_WARNING_SECONDS = 60.0


class Executor(Protocol):
    """Executes functions in other processes.

    Attributes
    ----------
    worker_count : int
        The number of tasks that can execute at once, and at least 1.
    crash_errors : tuple of type
        The exceptions with which a future reports that its worker died.
    """

    worker_count: int
    crash_errors: tuple[type[Exception], ...]

    def submit[Value](
        self, function: Callable[..., Value], *arguments: object
    ) -> futures.Future[Value]:
        """Schedule `function(*arguments)`, where `function` is a module-level function."""

    def poll_capacity(self, task_bytes: int) -> int:
        """Update `worker_count`, and return how many tasks of that size may be pending at once."""

    def close(self) -> None:
        """Cancel the pending tasks, and release the workers."""


def count_cpus() -> int:
    """Return the number of CPUs that this process may use, within any container's limit."""
    return int(joblib.cpu_count())


class ProcessPool:
    """An `Executor` of local processes, which start with the first task and restart after a crash.

    Parameters
    ----------
    worker_count
        The number of processes.
    thread_limits
        The environment variables that limit the native thread pools of each process. By default
        each pool has one thread.
    idle_timeout
        The seconds after which an idle process exits. It restarts with the next task.
    """

    crash_errors: tuple[type[Exception], ...] = (futures.BrokenExecutor,)

    def __init__(
        self,
        worker_count: int,
        thread_limits: dict[str, str] | None = None,
        idle_timeout: float | None = None,
    ) -> None:
        self.worker_count = worker_count
        self._thread_limits = thread_limits or dict.fromkeys(_THREAD_COUNT_VARIABLES, "1")
        self._idle_timeout = idle_timeout
        self._executor: Any = None

    def submit[Value](
        self, function: Callable[..., Value], *arguments: object
    ) -> futures.Future[Value]:
        """Schedule `function(*arguments)`, and start the processes if necessary."""
        if self._executor is not None:
            with contextlib.suppress(futures.BrokenExecutor):
                future: futures.Future[Value] = self._executor.submit(function, *arguments)
                return future
            self.close()
        self._executor = ProcessPoolExecutor(
            self.worker_count,
            timeout=self._idle_timeout,
            initializer=initialize_child_process,
            initargs=(os.getpid(),),
            env=self._thread_limits,
        )
        return self.submit(function, *arguments)

    def poll_capacity(self, task_bytes: int) -> int:
        """Return how many tasks may be pending at once, whatever `task_bytes` is."""
        return _MIN_PENDING_TASKS_PER_WORKER * self.worker_count

    def close(self) -> None:
        """Kill the processes. A later task starts new ones."""
        executor, self._executor = self._executor, None
        if executor is None:
            return
        # With kill_workers, loky discards the waiting tasks but not their ids, and its manager
        # thread then fails with a KeyError.
        with contextlib.suppress(AttributeError, queue.Empty):
            while True:
                executor._work_ids.get_nowait()
        executor.shutdown(wait=True, kill_workers=True)


_shared_pools: dict[int, ProcessPool] = {}
"""By process id, since a forked process cannot use its parent's pool."""
_shared_pool_lock = threading.RLock()


def map_on_shared_pool[Value](
    function: Callable[..., Value], tasks: Iterable[tuple[object, ...]], worker_count: int
) -> list[Value]:
    """Return `function(*task)` for each task, from a pool that stays open for later calls.

    The first exception is raised at once, and the unfinished tasks are killed.

    Parameters
    ----------
    function
        A module-level function.
    tasks
        The arguments of each call.
    worker_count
        The number of processes.

    Raises
    ------
    concurrent.futures.BrokenExecutor
        If a process died.
    """
    if multiprocessing.current_process().daemon:
        warn(f"workers={worker_count} is ignored: a daemon process cannot start processes.")
        return [function(*task) for task in tasks]
    with _shared_pool_lock:
        pool, submitted = _get_shared_pool(worker_count), []
        try:
            for task in tasks:
                submitted.append(pool.submit(function, *task))
            for future in futures.as_completed(submitted):
                future.result()
        finally:
            if not all(future.done() for future in submitted):
                pool.close()
    return [future.result() for future in submitted]


def _get_shared_pool(worker_count: int) -> ProcessPool:
    pool = _shared_pools.get(os.getpid())
    if pool is not None and pool.worker_count == worker_count:
        return pool
    if pool is not None:
        pool.close()
    thread_count = str(max(count_cpus() // worker_count, 1))
    thread_limits = {name: os.environ.get(name, thread_count) for name in _THREAD_COUNT_VARIABLES}
    pool = ProcessPool(worker_count, thread_limits, _SHARED_POOL_IDLE_SECONDS)
    _shared_pools[os.getpid()] = pool
    return pool


class ClusterInterrupt(KeyboardInterrupt):
    """Dask cancelled the tasks of a study. As after Ctrl-C, its finished runs are kept."""

    def __init__(self) -> None:
        super().__init__(
            "Dask cancelled the remaining runs: client.cancel, client.restart or client.close was "
            "called, or the connection to the scheduler was lost."
        )


class DaskExecutor:
    """An `Executor` on a Dask cluster, whose number of workers may change and may be 0.

    `submit` and `poll_capacity` raise `ClusterInterrupt` if the client is closed or has lost its
    scheduler.

    Parameters
    ----------
    cluster
        A Dask client, which stays open, or the address of a scheduler.
    """

    def __init__(self, cluster: distributed.Client | str) -> None:
        self._owns_client = isinstance(cluster, str)
        self._client = _connect_client(cluster)
        self._executor = self._client.get_executor(pure=False)
        self._next_poll_time = 0.0
        self._warning_time = time.monotonic() + _NO_WORKERS_WARNING_SECONDS
        self.worker_count = 1
        self.crash_errors: tuple[type[Exception], ...] = (
            distributed.KilledWorker,
            futures.BrokenExecutor,
        )

    @property
    def _is_connected(self) -> bool:
        return bool(self._client.status == "running")

    def submit[Value](
        self, function: Callable[..., Value], *arguments: object
    ) -> futures.Future[Value]:
        """Schedule `function(*arguments)` in the sidecar process of a worker thread."""
        try:
            future: futures.Future[Value] = self._executor.submit(
                call_in_sidecar, function, *arguments
            )
        except Exception as error:
            if not self._is_connected:
                raise ClusterInterrupt from error
            raise
        return future

    def poll_capacity(self, task_bytes: int) -> int:
        """Update `worker_count`, and return how many tasks of that size may be pending at once."""
        if time.monotonic() >= self._next_poll_time and self._is_connected:
            # A lost connection shows in the client's status.
            with contextlib.suppress(OSError):
                self._update_worker_count(sum(self._client.nthreads().values()))
            self._next_poll_time = time.monotonic() + _CLUSTER_POLL_SECONDS
        if not self._is_connected:
            raise ClusterInterrupt
        backlog = min(
            _BACKLOG_TASKS_PER_THREAD * self.worker_count,
            _MAX_BACKLOG_TASKS,
            _MAX_BACKLOG_BYTES // task_bytes,
        )
        return max(_MIN_PENDING_TASKS_PER_WORKER * self.worker_count, backlog)

    def _update_worker_count(self, thread_count: int) -> None:
        self.worker_count = max(thread_count, 1)
        if thread_count:
            self._warning_time = time.monotonic() + _NO_WORKERS_WARNING_SECONDS
        elif time.monotonic() >= self._warning_time:
            self._warning_time = math.inf
            # A batch queue can take hours to start a worker, so this is not an error.
            warnings.warn(
                f"The Dask cluster has had no workers for {_NO_WORKERS_WARNING_SECONDS:g} s, and "
                "the study is still waiting. Start one with `dask worker`, or press Ctrl-C.",
                EvosocWarning,
                stacklevel=2,
            )

    def close(self) -> None:
        """Cancel the pending tasks, and close the client if this object created it."""
        if self._is_connected:
            self._executor.shutdown(wait=False)
        if self._owns_client:
            self._client.close()


def _connect_client(cluster: object) -> distributed.Client:
    try:
        client_class = distributed.Client
    except ImportError:
        raise EvosocError(
            'A Dask cluster requires the extra "dask": pip install ".[dask]"'
        ) from None
    client = cluster
    if isinstance(cluster, str):
        try:
            client = client_class(
                cluster, timeout=_CONNECTION_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise SettingError(f"Cannot reach a Dask scheduler at {cluster}: {error}") from error
    if not isinstance(client, client_class):
        raise SettingError(
            "workers must be an integer, a Dask client or a scheduler's address, got "
            f"workers={format_value(cluster)}."
        )
    if client.status != "running":
        raise SettingError(f"workers must be a running Dask client, got status={client.status!r}.")
    return client
