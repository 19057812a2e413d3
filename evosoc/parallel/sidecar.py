"""A sidecar process for each thread of a Dask worker, which executes that thread's tasks.

Dask's own threads draw from the global `random`, which DEAP's operators use too, so a run inside
the worker would not follow its seed. Workers are daemons, which cannot use `multiprocessing`.
"""

import concurrent.futures
import threading
from collections.abc import Callable

lazy import distributed

from evosoc.parallel.subprocess_rpc import RpcProcess

_CANCELLATION_POLL_SECONDS = 0.1

# A sidecar is killed when the thread that holds it ends.
_thread_state = threading.local()


def is_task_cancelled(worker: distributed.Worker, key: str) -> bool:
    """Return whether the result of a task that is executing on `worker` will be discarded.

    Dask does not interrupt a cancelled task, and has no public way to tell it. This is the only
    use of the worker's state machine.
    """
    task = worker.state.tasks.get(key)
    return task is None or task.state == "cancelled" or worker.status.name in ("closing", "closed")


def call_in_sidecar[Value](function: Callable[..., Value], *arguments: object) -> Value:
    """Return `function(*arguments)`, computed in this thread's sidecar. It runs as a Dask task.

    Raises
    ------
    distributed.Reschedule
        If the task was cancelled or its worker is closing. The sidecar has been killed.
    concurrent.futures.BrokenExecutor
        If the sidecar died.
    """
    sidecar = _get_sidecar()
    worker = distributed.get_worker()
    key, finished, cancelled = worker.get_current_task(), threading.Event(), threading.Event()

    def kill_on_cancellation() -> None:
        while not finished.wait(_CANCELLATION_POLL_SECONDS):
            if is_task_cancelled(worker, key):
                cancelled.set()
                sidecar.close()
                return

    watchdog = threading.Thread(target=kill_on_cancellation, daemon=True)
    watchdog.start()
    try:
        return sidecar.call(function, *arguments)
    except concurrent.futures.BrokenExecutor:
        if cancelled.is_set():
            # The scheduler may have requested the task again, and the run has not failed.
            raise distributed.Reschedule from None
        raise
    finally:
        finished.set()
        watchdog.join()


def _get_sidecar() -> RpcProcess:
    sidecar: RpcProcess | None = getattr(_thread_state, "sidecar", None)
    if sidecar is None or not sidecar.is_running:
        sidecar = _thread_state.sidecar = RpcProcess(__name__)
    return sidecar
