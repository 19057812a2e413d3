"""A study gives the same results on any workers, and after crashes and storage errors."""

import contextlib
import itertools
import json
import math
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import toolboxes
from deap import creator

import evosoc
from evosoc import problems
from evosoc.core import registry
from evosoc.parallel import executors
from evosoc.runner import checkpoint
from evosoc.studies.execution import jobs, records, runner

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

STARTUP_TIMEOUT_SECONDS = 600


def serialize_results(study):
    return study.runs.drop(columns="seconds").to_csv() + study.history.to_csv()


def read_scheduler_address(scheduler_file):
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while True:
        with contextlib.suppress(OSError, ValueError):
            return json.loads(scheduler_file.read_text())["address"]
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(scope="module")
def scheduler_address(tmp_path_factory):
    scheduler_file = tmp_path_factory.mktemp("dask") / "scheduler.json"
    options = [
        *("--scheduler-file", scheduler_file, "--host", "127.0.0.1"),
        *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    ]
    environment = os.environ | {"PYTHONPATH": str(Path(toolboxes.__file__).parent)}
    with contextlib.ExitStack() as stack:
        for command in (["scheduler", "--port", "0"], ["worker", "--nthreads", "2"]):
            process = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-P", "-m", "dask", *command, *options],
                    stderr=subprocess.DEVNULL,
                    env=environment,
                    start_new_session=True,
                )
            )
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
        yield read_scheduler_address(scheduler_file)


@pytest.mark.slow
def test_one_worker_two_workers_and_dask_agree(scheduler_address):
    from distributed import Client

    noisy_toolbox = toolboxes.create_string_toolbox()
    noisy_toolbox.register("evaluate", lambda individual: (sum(individual) + random.random(),))
    subjects = {
        "noisy": noisy_toolbox,
        "trees": toolboxes.create_tree_toolbox(),
        "sets": toolboxes.create_set_toolbox(),
        "axelrod": problems.Axelrod(),
    }
    factors = {"select": {"own": lambda pool, k: random.choices(pool, k=k), "rank": "rank"}}

    def run_study(workers):
        study = evosoc.compare(
            subjects, factors, population=10, generations=4, replicates=4, seed=1, workers=workers
        )
        return serialize_results(study)

    expected = run_study(1)
    with Client(scheduler_address, set_as_default=False) as client:
        assert [run_study(workers) == expected for workers in (2, scheduler_address, client)] == [
            True
        ] * 3


@pytest.mark.parametrize("uses_cluster", [False, True])
@pytest.mark.slow
def test_runs_are_retried_after_a_crash_and_a_run_that_always_crashes_fails(
    uses_cluster, scheduler_address, tmp_path
):
    def model(x, rng):
        print("Models may print.")
        marker_path = tmp_path / "died"
        if x == 13 or (x == 5 and not marker_path.exists()):
            if x == 5:
                marker_path.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return x + rng.random()

    with pytest.warns(evosoc.EvosocWarning, match="1 of 16 runs failed.*worker died"):
        study = evosoc.sweep(
            model,
            {"x": range(16)},
            replicates=1,
            seed=1,
            workers=scheduler_address if uses_cluster else 2,
        )
    expected = evosoc.sweep(
        lambda x, rng: x + rng.random(), {"x": range(16)}, replicates=1, seed=1, workers=1
    )
    assert study.runs["value"].drop(13).equals(expected.runs["value"].drop(13))


KILL_SCRIPT = """
import itertools, multiprocessing, os, random, signal, sys
from unittest import mock
import evosoc
from evosoc import problems
from evosoc.runner import checkpoint
from evosoc.studies.execution import records

# Every generation and every run is saved, so that most kills are inside a save.
mock.patch.multiple(checkpoint, MIN_SAVE_INTERVAL_SECONDS=0, _RUN_TIME_PER_SAVE_TIME=0).start()
mock.patch.multiple(records, _SAVE_INTERVAL_SECONDS=0).start()

def execute(output_directory):
    settings = {"noise": 0.01, "seed": 1, "out": output_directory}
    if sys.argv[1] == "run":
        evosoc.run(problems.Axelrod(), generations=150, **settings)
    else:
        settings |= {"replicates": 100, "generations": 10, "workers": 1}
        evosoc.compare(problems.Axelrod(), {"cxpb": [0.2, 0.8]}, **settings)

def execute_until_killed(write_count, event_count):
    # The kill comes after a number of writes and then of profiler events, whatever the load.
    write_numbers, event_numbers = itertools.count(1), itertools.count()

    def count_event(*arguments):
        if next(event_numbers) == event_count:
            os.kill(os.getpid(), signal.SIGKILL)

    def count_write(descriptor):
        if next(write_numbers) == write_count:
            sys.setprofile(count_event)

    os.fsync = count_write
    execute("killed")

execute("uninterrupted")
rng = random.Random(0)
for index in range(int(sys.argv[2])):
    # With an event count of 0, the file has been written but not yet renamed.
    arguments = rng.randint(3, 8), rng.randrange(3000) if index % 3 else 0
    # A fork starts with everything imported.
    process = multiprocessing.get_context("fork").Process(
        target=execute_until_killed, args=arguments
    )
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
assert 0 < len(evosoc.load("killed").history) < len(evosoc.load("uninterrupted").history)
execute("killed")
"""


@pytest.mark.slow
@pytest.mark.parametrize(("result_type", "kill_count"), [("study", 20), ("run", 6)])
def test_resuming_after_kills_at_random_points_gives_identical_results(
    result_type, kill_count, tmp_path
):
    command = [sys.executable, "-c", KILL_SCRIPT, result_type, str(kill_count)]
    subprocess.run(command, cwd=tmp_path, check=True)
    actual, expected = tmp_path / "killed", tmp_path / "uninterrupted"
    assert serialize_results(evosoc.load(actual)) == serialize_results(evosoc.load(expected))
    assert (actual / "history.csv").read_bytes() == (expected / "history.csv").read_bytes()


@pytest.mark.slow
def test_study_resumes_after_a_full_disk(tmp_path, monkeypatch):
    def run_study(output_directory):
        settings = {"replicates": 9, "generations": 3, "seed": 1, "workers": 1}
        return evosoc.compare(
            problems.Trap(), {"cxpb": [0.2, 0.8]}, out=output_directory, **settings
        )

    def fail_from_seventh_write(descriptor):
        if next(write_numbers) > 6:
            raise OSError(28, "No space left on device")

    write_numbers = itertools.count(1)
    with monkeypatch.context() as patch:
        patch.setattr(records, "_SAVE_INTERVAL_SECONDS", 0)
        patch.setattr(os, "fsync", fail_from_seventh_write)
        with pytest.raises(evosoc.EvosocError, match="No space left"):
            run_study(tmp_path)
    assert 0 < len(evosoc.load(tmp_path).runs) < 18
    assert not list(tmp_path.rglob("*.partial"))
    assert serialize_results(run_study(tmp_path)) == serialize_results(run_study(None))


@pytest.mark.slow
def test_long_runs_of_a_study_resume_from_their_own_checkpoints(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "MIN_SAVE_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(jobs, "_MIN_CHECKPOINTED_SECONDS", 0)
    generation_numbers = []
    metrics = {"log": lambda generation: generation_numbers.append(generation.number) or 0}

    def run_study(generations, output_directory):
        settings = {"generations": generations, "metrics": metrics, "out": output_directory}
        return evosoc.sweep(problems.Trap(), {}, replicates=1, seed=1, workers=1, **settings)

    run_study(4, tmp_path)
    extended = run_study(6, tmp_path)
    assert generation_numbers == list(range(7))
    assert serialize_results(extended) == serialize_results(run_study(6, None))


@pytest.mark.parametrize(
    ("durations", "remaining_count", "expected"),
    [
        ([], 1000, False),
        ([5.0], 1000, False),
        ([9.0], 2, True),
        ([9.0], 1, False),
        ([30.0, 0.001, 0.001], 1000, False),
        ([30.0, 0.01, 0.01], 1000, True),
    ],
)
def test_parallelism_depends_on_remaining_work_without_compilation(
    durations, remaining_count, expected
):
    assert runner._should_parallelize(durations, remaining_count) == expected


@pytest.mark.slow
def test_long_study_uses_workers_by_default_if_its_job_is_picklable(monkeypatch):
    def collect_pids(model):
        return set(evosoc.sweep(model, {"x": range(10)}, replicates=1, seed=1).runs["value"])

    monkeypatch.setattr(executors, "count_cpus", lambda: 2)
    monkeypatch.setattr(runner, "_MIN_PARALLEL_SECONDS", math.inf)
    assert collect_pids(lambda x: os.getpid()) == {os.getpid()}
    monkeypatch.setattr(runner, "_MIN_PARALLEL_SECONDS", 0)
    assert collect_pids(lambda x: os.getpid()) - {os.getpid()}
    lock = threading.Lock()
    assert collect_pids(lambda x: lock and os.getpid()) == {os.getpid()}
    with pytest.raises(evosoc.EvosocError, match="workers=1"):
        evosoc.sweep(lambda x: lock and x, {"x": range(10)}, seed=1, workers=2)


@pytest.fixture
def register_components():
    """Return a function that registers an operator, an algorithm and a problem."""

    def register(shift):
        @evosoc.register
        @evosoc.mutation
        def rotate_genes(genomes, rng):
            return genomes[:, [*range(shift, genomes.shape[1]), *range(shift)]]

        @evosoc.register
        class ElitistSearch(evosoc.algorithms.ALGORITHMS["simple"]):
            elite: int = 2

        @evosoc.register
        class ShortOneMax(problems.OneMax):
            length: int = 12

    yield register
    registry.unregister("operator", "rotate_genes")
    registry.unregister("algorithm", "elitist-search")
    registry.unregister("problem", "short-one-max")


@pytest.mark.slow
def test_registered_components_reach_the_workers(register_components):
    register_components(shift=1)
    factors = {"mutate": ["flip_bits", "rotate_genes"]}
    settings = {"algorithm": "elitist-search", "generations": 3, "population": 8}

    def run_by_name(seed):
        return evosoc.run("short-one-max", mutate="rotate_genes", seed=seed, **settings)

    def run_studies(workers):
        options = {"replicates": 2, "seed": 1, "workers": workers}
        return [
            serialize_results(evosoc.compare("short-one-max", factors, **options, **settings)),
            serialize_results(evosoc.sweep(run_by_name, {}, **options)),
        ]

    with runner.reuse_workers(2) as pool:
        assert run_studies(pool) == run_studies(1)


@pytest.mark.slow
def test_study_does_not_resume_after_a_registered_operator_changes(register_components, tmp_path):
    def run_study():
        factors = {"mutate": ["flip_bits", "rotate_genes"]}
        options = {"generations": 1, "replicates": 1, "seed": 1, "workers": 1, "out": tmp_path}
        return evosoc.sweep(problems.OneMax(), factors, **options)

    register_components(shift=1)
    assert serialize_results(run_study()) == serialize_results(run_study())
    register_components(shift=2)
    with pytest.raises(evosoc.EvosocError, match="rotate_genes"):
        run_study()


@pytest.mark.slow
def test_classes_named_through_creator_reach_the_workers():
    name = toolboxes.create_individual_class().__name__
    toolbox = toolboxes.create_string_toolbox()
    toolbox.unregister("population")
    toolbox.register("individual", lambda: getattr(creator, name)(random.choices((0, 1), k=9)))
    serial, parallel = (
        evosoc.compare(
            toolbox, {"cxpb": [0, 1]}, generations=2, replicates=2, seed=1, workers=count
        )
        for count in (1, 2)
    )
    assert serialize_results(serial) == serialize_results(parallel)
