"""Generators and counters in user code give one result for a seed, on any workers and threads."""

import importlib
import itertools
import random
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numba
import numpy as np
import pytest
import toolboxes
from deap import tools
from toolboxes import create_bit_toolbox

import evosoc
from evosoc import problems
from evosoc.core.rng import get_global_state_token
from evosoc.errors import ContractError, StorageError
from evosoc.studies.execution.runner import reuse_workers

pytestmark = pytest.mark.usefixtures("send_test_module_by_value")

TIMEOUT_SECONDS = 600
SMALL_RUN = {"population": 8, "generations": 3, "seed": 1}
MODULE_SOURCE = """
    import itertools, random
    import numpy as np

    rng = np.random.default_rng(42)
    draw_normal = rng.normal
    seeds = np.random.SeedSequence(1)
    late_rng = None
    ticket = itertools.count()
    call_count = 0
    offset = 0

    class World:
        legacy = np.random.RandomState(0)
        def __init__(self):
            self.agents = [random.Random(index) for index in range(3)]

    world = World()

    def use_generator(): return rng.random()
    def use_bound_method(): return draw_normal()
    def use_object(): return world.agents[2].random()
    def use_class(): return World.legacy.rand()
    def use_spawn(): return np.random.default_rng(seeds.spawn(1)[0]).random()
    def use_late_generator():
        global late_rng
        if late_rng is None:
            late_rng = np.random.default_rng(0)
        return late_rng.random()
    def use_counters():
        global call_count
        call_count += 1
        return call_count + next(ticket) + offset
    def evaluate(individual): return (sum(individual) + rng.normal() + offset,)
"""


@pytest.fixture(scope="module")
def user_module(tmp_path_factory):
    directory = tmp_path_factory.mktemp("modules")
    (directory / "stateful_model.py").write_text(textwrap.dedent(MODULE_SOURCE))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        yield importlib.import_module("stateful_model")


@pytest.fixture(scope="module")
def pool(user_module):
    with reuse_workers(2) as workers:
        yield workers


def sweep_values(function, workers):
    return evosoc.sweep(function, {}, replicates=12, seed=1, workers=workers).runs["value"].tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["generator", "bound_method", "object", "class", "spawn", "late_generator"]
)
def test_module_generator_gives_distinct_replicates_on_any_workers(name, user_module, pool):
    function = getattr(user_module, f"use_{name}")
    values = sweep_values(function, 1)
    assert len(set(values)) == 12
    assert sweep_values(function, pool) == values


@pytest.mark.slow
def test_each_run_starts_from_the_current_variables(user_module, pool, monkeypatch):
    monkeypatch.setattr(user_module, "offset", 100)
    assert sweep_values(user_module.use_counters, 1) == [101] * 12
    assert sweep_values(user_module.use_counters, pool) == [101] * 12
    assert (user_module.call_count, next(user_module.ticket)) == (0, 0)


def test_numba_generator_follows_the_seed():
    draw = numba.njit(lambda: np.random.random())
    values = sweep_values(lambda: draw(), 1)
    assert len(set(values)) == 12
    assert sweep_values(lambda: draw(), 1) == values


@pytest.mark.slow
def test_generator_in_evaluate_follows_the_seed_and_is_restored(user_module, monkeypatch):
    monkeypatch.setattr(user_module, "offset", 100)
    toolbox, state = create_bit_toolbox(user_module.evaluate), user_module.rng.bit_generator.state
    results = [evosoc.run(toolbox, fitness="noisy", workers=n, **SMALL_RUN) for n in (1, 1, 2)]
    assert len({(result.best_fitness, result.history.to_csv()) for result in results}) == 1
    assert user_module.rng.bit_generator.state == state


def create_decaying_mutation():
    call_count = 0

    def mutate(individual):
        nonlocal call_count
        call_count += 1
        return tools.mutFlipBit(individual, 0.9**call_count)

    return mutate


class DecayingMutation:
    __slots__ = ("rates",)

    def __init__(self):
        self.rates = np.ones(1)

    def __call__(self, individual):
        self.rates *= 0.9
        return tools.mutFlipBit(individual, self.rates[0])


def create_listing_mutation():
    private_rng = random.Random(0)

    def mutate(individual, history=[]):  # noqa: B006
        history.append(private_rng.random())
        return tools.mutFlipBit(individual, max(history) / len(history))

    return mutate


STATEFUL_MUTATIONS = pytest.mark.parametrize(
    "create_mutation", [create_decaying_mutation, DecayingMutation, create_listing_mutation]
)


@STATEFUL_MUTATIONS
def test_run_of_a_study_equals_a_run_with_new_state(create_mutation):
    toolbox, settings = create_bit_toolbox(), {"population": 8, "generations": 5, "mutpb": 1}
    study = evosoc.sweep(toolbox, {}, mutate=create_mutation(), replicates=3, seed=1, **settings)
    seed = int(study.runs["seed"][2])
    expected = evosoc.run(toolbox, mutate=create_mutation(), seed=seed, **settings).history
    assert study.history.query("run == 2")["mean"].tolist() == expected["mean"].tolist()
    assert study.rerun(2).history.equals(expected)


@STATEFUL_MUTATIONS
def test_resumed_run_continues_operator_state(create_mutation, tmp_path):
    def run(generations, out):
        settings = SMALL_RUN | {"generations": generations, "mutpb": 1, "out": out}
        return evosoc.run(create_bit_toolbox(), mutate=create_mutation(), **settings)

    for generations in (2, 2, 4):
        run(generations, tmp_path)
    assert run(7, tmp_path).history.equals(run(7, None).history)


class GrowingPenalty:
    def __init__(self):
        self.call_count = 0

    def __call__(self, individual):
        self.call_count += 1
        return (sum(individual) - self.call_count / 100 * individual[0],)


def test_counter_in_evaluate_is_resumed_and_disables_workers(tmp_path):
    def run(**settings):
        return evosoc.run(
            create_bit_toolbox(GrowingPenalty()), fitness="noisy", **SMALL_RUN | settings
        )

    run(generations=1, out=tmp_path)
    assert run(out=tmp_path).history.equals(run().history)
    with pytest.warns(evosoc.EvosocWarning, match="one process: each call changes"):
        assert run(workers=2).history.equals(run().history)


class Agent:
    wealth = 0


class Simulation:
    """Unless `is_persistent`, it recreates its agents in each call."""

    def __init__(self, is_persistent):
        self.is_persistent, self.agents = is_persistent, []

    def __call__(self, individual):
        self.agents = [*(self.agents if self.is_persistent else ()), Agent()]
        return (sum(individual) + len(self.agents) + random.random(),)


def test_unstorable_state_prevents_a_resume_only_if_it_persists(tmp_path):
    def run(is_persistent, generations, out):
        toolbox = create_bit_toolbox(Simulation(is_persistent))
        return evosoc.run(
            toolbox, fitness="noisy", out=out, **SMALL_RUN | {"generations": generations}
        )

    run(False, 1, tmp_path / "scratch")
    assert run(False, 3, tmp_path / "scratch").history.equals(run(False, 3, None).history)
    run(True, 1, tmp_path / "persistent")
    with pytest.raises(StorageError, match=r"state of its own in 'evaluate agents'"):
        run(True, 3, tmp_path / "persistent")


def test_study_leaves_write_only_logs_and_counters_unrestored():
    log, counters = [], {"calls": 0}

    def model(x):
        log.append(x)
        counters["calls"] += 1
        return x

    evosoc.sweep(model, {"x": [1, 2]}, replicates=2, workers=1, seed=1)
    assert (log, counters) == ([1, 2, 1, 2], {"calls": 4})


def test_iterator_that_cannot_be_rewound_is_rejected():
    rates = itertools.cycle([0.1, 0.2])
    with pytest.raises(ContractError, match="rates is an iterator"):
        evosoc.sweep(lambda: next(rates), {}, seed=1)


def test_problem_that_draws_its_instance_is_the_same_in_each_setting():
    class RandomWeights(evosoc.Problem):
        def toolbox(self):
            weights = np.random.random(20)
            return create_bit_toolbox(lambda individual: (weights @ individual,))

    factors = {"cxpb": [0.1, 0.9]}
    study = evosoc.compare(RandomWeights(), factors, generations=0, replicates=3, seed=1, workers=1)
    assert study.values[:, 0].tolist() == study.values[:, 1].tolist()


def test_runs_in_threads_equal_serial_runs():
    toolbox = toolboxes.create_decorated_toolbox()
    toolbox.register("evaluate", toolboxes.sum_genes_with_noise)

    def run(seed):
        result = evosoc.run(toolbox, fitness="noisy", population=20, generations=10, seed=seed)
        return result.best_fitness, result.history.to_csv()

    expected, interval = list(map(run, range(6))), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as executor:
            assert list(executor.map(run, range(6))) == expected
    finally:
        sys.setswitchinterval(interval)


def test_endless_run_yields_to_another_thread():
    has_started, has_finished = threading.Event(), threading.Event()

    def stop_when_finished(generation):
        has_started.set()
        if has_finished.is_set():
            raise InterruptedError
        return 0

    with ThreadPoolExecutor(1) as executor:
        metrics = {"stop": stop_when_finished}
        future = executor.submit(
            evosoc.run, problems.OneMax(), seconds=TIMEOUT_SECONDS, metrics=metrics, seed=1
        )
        assert has_started.wait(TIMEOUT_SECONDS)
        evosoc.run(problems.OneMax(), **SMALL_RUN)
        has_finished.set()
        assert isinstance(future.exception(), InterruptedError)


def test_nested_runs_on_a_thread_pool_do_not_deadlock():
    def evaluate(individual):
        inner = evosoc.run(problems.OneMax(length=sum(individual) + 2), **SMALL_RUN)
        return (inner.best_fitness,)

    toolbox = create_bit_toolbox(evaluate)
    expected = evosoc.run(toolbox, fitness="deterministic", **SMALL_RUN).history
    with ThreadPoolExecutor(2) as executor:
        toolbox.register("map", executor.map)
        assert evosoc.run(toolbox, fitness="deterministic", **SMALL_RUN).history.equals(expected)


def test_other_global_bit_generator_changes_nothing_and_is_restored():
    toolbox = create_bit_toolbox(toolboxes.sum_genes_with_noise)
    expected = evosoc.run(toolbox, fitness="noisy", **SMALL_RUN).history
    original, bit_generator = np.random.get_bit_generator(), np.random.PCG64(1)
    np.random.set_bit_generator(bit_generator)
    try:
        assert evosoc.run(toolbox, fitness="noisy", **SMALL_RUN).history.equals(expected)
        assert np.random.get_bit_generator() is bit_generator
        assert bit_generator.state == np.random.PCG64(1).state
        token = get_global_state_token()
        np.random.random()
        assert get_global_state_token() != token
    finally:
        np.random.set_bit_generator(original)


def test_global_state_token_changes_with_each_draw():
    for draw in (random.random, np.random.random, np.random.normal, np.random.normal):
        token = get_global_state_token()
        assert get_global_state_token() == token
        draw()
        assert get_global_state_token() != token


@pytest.mark.slow
@pytest.mark.parametrize("config", [{"backend": "threading"}, {"require": "sharedmem"}])
def test_joblib_configuration_does_not_change_the_result(config):
    toolbox = create_bit_toolbox(toolboxes.sum_genes_with_noise)
    expected = evosoc.run(toolbox, fitness="noisy", **SMALL_RUN).history
    with joblib.parallel_config(**config):
        result = evosoc.run(toolbox, fitness="noisy", workers=2, **SMALL_RUN)
    assert result.history.equals(expected)


def test_unpicklable_variable_is_named():
    lock = threading.Lock()
    with pytest.raises(evosoc.EvosocError, match="'evaluate: lock' cannot be sent"):
        evosoc.run(create_bit_toolbox(lambda individual: lock and (1,)), workers=2, **SMALL_RUN)
    with pytest.raises(evosoc.EvosocError, match="'model: lock' cannot be sent"):
        evosoc.sweep(lambda: lock and 1, {}, workers=2, seed=1)


@pytest.mark.slow
def test_reused_workers_follow_an_extended_search_path(tmp_path, monkeypatch):
    evosoc.run(create_bit_toolbox(lambda genes: (sum(genes),)), workers=2, **SMALL_RUN)
    (tmp_path / "late_model.py").write_text("def evaluate(genes):\n    return (7,)\n")
    monkeypatch.syspath_prepend(tmp_path)
    toolbox = create_bit_toolbox(importlib.import_module("late_model").evaluate)
    assert evosoc.run(toolbox, workers=2, **SMALL_RUN).best_fitness == 7
