"""Adaptive clusters and cancellation, on loopback clusters that these tests start."""

import _thread
import collections
import concurrent.futures
import contextlib
import os
import subprocess
import sys
import time

import distributed
import psutil
import pytest

import evosoc
from evosoc.parallel import executors, sidecar
from evosoc.studies.execution import dispatch
from evosoc.studies.execution.jobs import FunctionJob, Task
from evosoc.studies.execution.records import Record

pytestmark = pytest.mark.slow

TIMEOUT_SECONDS = 600


@contextlib.contextmanager
def start_cluster(worker_count, processes=False):
    with (
        distributed.LocalCluster(
            n_workers=worker_count,
            threads_per_worker=1,
            processes=processes,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            memory_limit=None,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield cluster, client


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def read_pids(directory):
    return [int(path.name) for path in directory.iterdir()]


def run_sweep(model, run_count, workers, **options):
    factors = {"x": range(run_count)}
    return evosoc.sweep(model, factors, replicates=1, seed=1, workers=workers, **options)


@pytest.fixture
def pid_directory(tmp_path):
    """Models create a file here for each of their processes. Survivors are killed afterwards."""
    directory = tmp_path / "pids"
    directory.mkdir()
    yield directory
    for pid in filter(is_running, read_pids(directory)):
        psutil.Process(pid).kill()


def test_adaptive_cluster_grows_from_no_workers(pid_directory):
    def wait_for_three_processes(x):
        (pid_directory / str(os.getpid())).touch()
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while len(os.listdir(pid_directory)) < 3 and time.monotonic() < deadline:
            time.sleep(0.02)
        return len(os.listdir(pid_directory))

    with start_cluster(0) as (cluster, client):
        cluster.adapt(minimum=0, maximum=3, interval="100ms")
        study = run_sweep(wait_for_three_processes, 40, client)
    assert study.is_complete
    assert study.runs["value"].min() >= 3


def test_backlog_is_large_enough_for_the_scheduler_to_request_several_workers():
    tasks = collections.deque(Task(run, 0, 1) for run in range(100))
    with (
        start_cluster(0) as (cluster, client),
        contextlib.closing(executors.DaskExecutor(client)) as pool,
    ):
        assert next(dispatch.dispatch_tasks(pool, FunctionJob(lambda: 0, [{}]), tasks)) == []
        wait_until(lambda: cluster.sync(cluster.scheduler_comm.adaptive_target) > 1)


def test_cluster_without_workers_warns_and_keeps_waiting(monkeypatch):
    monkeypatch.setattr(executors, "_NO_WORKERS_WARNING_SECONDS", 0)
    tasks = collections.deque([Task(0, 0, 1)])
    with (
        start_cluster(0) as (cluster, client),
        contextlib.closing(executors.DaskExecutor(client)) as pool,
    ):
        batches = dispatch.dispatch_tasks(pool, FunctionJob(lambda: 7, [{}]), tasks)
        with pytest.warns(evosoc.EvosocWarning, match="no workers"):
            assert next(batches) == []
        cluster.scale(1)
        assert [record.values["value"] for batch in batches for record in batch] == [7]


def cancel_futures(client):
    client.cancel([distributed.Future(key, client) for key in list(client.futures)], force=True)


def close_client(client):
    client.close()


def close_cluster(client):
    client.cluster.close()


def interrupt_main_thread(client):
    _thread.interrupt_main()


@pytest.mark.parametrize(
    "interrupt", [cancel_futures, close_client, close_cluster, interrupt_main_thread]
)
def test_interruption_keeps_finished_runs_and_kills_running_ones(
    interrupt, pid_directory, tmp_path, monkeypatch
):
    started_directory = tmp_path / "started"
    started_directory.mkdir()

    def block_from_third_run(x):
        # Dask may execute the runs in any order.
        (started_directory / str(x)).touch()
        if len(os.listdir(started_directory)) > 2 and not (tmp_path / "resumed").exists():
            command = [sys.executable, "-c", "import time; time.sleep(3600)"]
            with subprocess.Popen(command) as simulator:
                for pid in (os.getpid(), simulator.pid):
                    (pid_directory / str(pid)).touch()
        return x

    received_records = []

    def record_batches(*arguments):
        for batch in dispatch.dispatch_tasks(*arguments):
            yield batch
            # By now the study has stored the batch.
            received_records.extend(batch)

    def interrupt_third_run(client):
        wait_until(lambda: len(received_records) == 2 and len(read_pids(pid_directory)) == 2)
        interrupt(client)

    monkeypatch.setattr("evosoc.studies.execution.runner.dispatch_tasks", record_batches)
    output_directory = tmp_path / "study"
    with start_cluster(1) as (_, client), concurrent.futures.ThreadPoolExecutor(1) as executor:
        interruption = executor.submit(interrupt_third_run, client)
        with pytest.warns(evosoc.EvosocWarning, match="Interrupted after 2 of 4 runs"):
            study = run_sweep(block_from_third_run, 4, client, out=output_directory)
        interruption.result()
        expected_values = sorted(record.run for record in received_records)
        wait_until(lambda: not any(map(is_running, read_pids(pid_directory))))
        if interrupt in (cancel_futures, interrupt_main_thread):
            assert run_sweep(lambda x: x, 2, client).is_complete
    assert study.runs["value"].tolist() == expected_values
    assert evosoc.load(output_directory).runs["value"].tolist() == expected_values
    (tmp_path / "resumed").touch()
    resumed_study = run_sweep(block_from_third_run, 4, 1, out=output_directory)
    assert resumed_study.runs["value"].tolist() == [0, 1, 2, 3]


def test_sidecar_exits_when_its_worker_is_killed(pid_directory):
    def kill_worker_once(x):
        if not os.listdir(pid_directory):
            (pid_directory / str(os.getpid())).touch()
            psutil.Process().parent().kill()
            time.sleep(3600)
        return x

    with start_cluster(1, processes=True) as (_, client):
        assert run_sweep(kill_worker_once, 2, client).runs["value"].tolist() == [0, 1]
        wait_until(lambda: not any(map(is_running, read_pids(pid_directory))))


def test_idle_sidecar_exits_with_its_cluster():
    with start_cluster(1) as (_, client):
        pid = int(run_sweep(lambda x: os.getpid(), 1, client).runs["value"].item())
    wait_until(lambda: not is_running(pid))


def test_worker_state_reports_cancellation_of_an_executing_task(tmp_path):
    """The assumption about Dask's private state on which the sidecar relies."""

    def wait_for_release():
        (tmp_path / "started").touch()
        while not (tmp_path / "released").exists():
            time.sleep(0.02)

    with start_cluster(1) as (cluster, client):
        future, worker = client.submit(wait_for_release), cluster.workers[0]
        try:
            wait_until((tmp_path / "started").exists)
            assert not sidecar.is_task_cancelled(worker, future.key)
            future.cancel()
            wait_until(lambda: sidecar.is_task_cancelled(worker, future.key))
        finally:
            (tmp_path / "released").touch()


def test_closed_client_is_rejected():
    with start_cluster(0) as (_, client):
        pass
    with pytest.raises(evosoc.EvosocError, match="status='closed'"):
        run_sweep(lambda x: x, 1, client)


def test_runs_that_finish_beside_a_failed_chunk_are_yielded_before_the_error():
    class FailingPool(executors.ProcessPool):
        def submit(self, function, packed_job, tasks):
            future, run = concurrent.futures.Future(), tasks[0].run
            if run == 0:
                future.set_exception(MemoryError())
            else:
                future.set_result(([Record(run, {})], 1.0))
            return future

    tasks = collections.deque(Task(run, 0, 1) for run in range(4))
    batches = dispatch.dispatch_tasks(FailingPool(2), FunctionJob(lambda: 0, [{}]), tasks)
    assert sorted(record.run for record in next(batches)) == [1, 2, 3]
    with pytest.raises(MemoryError):
        next(batches)
