"""The process pool, and the assumptions that it makes about joblib's copy of loky."""

import concurrent.futures
import contextlib
import functools
import multiprocessing
import operator
import os
import signal
import time

import psutil
import pytest

import evosoc
from evosoc.parallel.executors import ProcessPool, map_on_shared_pool

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("send_test_module_by_value")]


def test_loky_sends_closures_sets_the_environment_and_runs_the_initializer():
    name = "OMP_NUM_THREADS"
    with contextlib.closing(ProcessPool(1, {name: "3"})) as pool:
        future = pool.submit(lambda: (os.environ[name], signal.getsignal(signal.SIGINT)))
        assert future.result() == ("3", signal.SIG_IGN)


def test_loky_reports_a_crash_as_a_broken_executor_and_the_pool_restarts():
    with contextlib.closing(ProcessPool(1)) as pool:
        assert isinstance(pool.submit(os._exit, 1).exception(), concurrent.futures.BrokenExecutor)
        assert pool.submit(abs, -2).result() == 2


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_loky_kills_a_busy_worker_and_discards_waiting_tasks_on_close():
    with contextlib.closing(ProcessPool(1)) as pool:
        pid = pool.submit(os.getpid).result()
        futures = [pool.submit(time.sleep, 3600) for _ in range(10)]
    assert not psutil.pid_exists(pid)
    assert all(future.done() for future in futures)


def test_shared_pool_keeps_task_order_and_reuses_its_processes():
    assert map_on_shared_pool(operator.mul, [(2, 3), (4, 5), (6, 7)], 1) == [6, 20, 42]
    pids = [map_on_shared_pool(os.getpid, [()], 1)[0] for _ in range(2)]
    assert pids[0] == pids[1] != os.getpid()


def test_shared_pool_raises_an_error_without_waiting_for_other_tasks():
    tasks = [(functools.partial(time.sleep, 3600),), (functools.partial(divmod, 1, 0),)]
    with pytest.raises(ZeroDivisionError):
        map_on_shared_pool(operator.call, tasks, 2)
    assert map_on_shared_pool(abs, [(-1,)], 2) == [1]


def test_daemon_process_runs_the_tasks_itself(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    with pytest.warns(evosoc.EvosocWarning, match="workers=2 is ignored"):
        assert map_on_shared_pool(os.getpid, [()], 2) == [os.getpid()]
