"""A user's own algorithm gets budgets, re-evaluation, checkpoints and islands without any code."""

import random

import numpy as np
import pytest
import toolboxes

import evosoc
from evosoc import problems
from evosoc.algorithms import IncompatibleError, select_pairwise_survivors
from evosoc.core.registry import unregister
from evosoc.lab.request import RunRequest
from evosoc.lab.session import LabSession
from evosoc.runner.compatibility import list_compatible_algorithms
from evosoc.runner.config import resolve_run_config

SPHERE = problems.Sphere(length=3, shifted=True)


class ParticleSwarm(evosoc.Algorithm):
    """The population is the personal bests, so their scores are renewed when they expire."""

    inertia: float = 0.7
    attraction: float = 1.5

    def initialize_state(self, population, context):
        positions = context.to_array(population)
        return population, {"positions": positions, "velocities": np.zeros(positions.shape)}

    def ask(self, state, context):
        memory, bests = state.memory, context.to_array(state.population)
        swarm_best = bests[context.objectives.find_best_index(state.population.scores)]
        weights = self.attraction * context.rng.random((2, *bests.shape))
        memory["velocities"] *= self.inertia
        memory["velocities"] += weights[0] * (bests - memory["positions"])
        memory["velocities"] += weights[1] * (swarm_best - memory["positions"])
        return memory["positions"] + memory["velocities"]

    def update_state(self, state, offspring, context):
        candidates = state.population.join(offspring)
        memory = state.memory | {"positions": context.to_array(offspring)}
        return candidates.take(select_pairwise_survivors(candidates, context)), memory


class Metropolis(evosoc.Algorithm):
    temperature: float = 0.5

    def ask(self, state, context):
        return context.rng.normal(context.to_array(state.population), 0.7)

    def update_state(self, state, offspring, context):
        candidates, size = state.population.join(offspring), len(offspring)
        old, new = context.objectives.compute_sort_keys(candidates.scores).reshape(2, size)
        is_accepted = new - old > self.temperature * np.log(context.rng.random(size))
        return candidates.take(np.arange(size) + size * is_accepted), state.memory


class VariableBatch(evosoc.Algorithm):
    """Its batch size is random, from both the run's generator and the global one."""

    def ask(self, state, context):
        return context.sample_offspring(int(context.rng.integers(1, 30)) + random.randrange(30))


class UnivariateEDA(evosoc.Algorithm):
    compares_with_parents = False

    def initialize_state(self, population, context):
        return population, {"frequencies": [0.5] * context.gene_count}

    def ask(self, state, context):
        return context.rng.random(state.population.genomes.shape) < state.memory["frequencies"]

    def update_state(self, state, offspring, context):
        best = context.objectives.argsort_by_fitness(offspring.scores)[: len(offspring) // 2]
        return offspring, {"frequencies": offspring.genomes[best].mean(axis=0).clip(0.05, 0.95)}


class MutationOnly(evosoc.Algorithm):
    slots = ("mutate",)

    def ask(self, state, context):
        indices = np.arange(len(state.population))
        no_pairs = indices[:0], indices[:0]
        return context.create_offspring(state.population, indices, no_pairs, indices)

    def update_state(self, state, offspring, context):
        candidates = state.population.join(offspring)
        return candidates.take(select_pairwise_survivors(candidates, context)), state.memory


@pytest.mark.parametrize("islands", [None, 2, 8])
def test_particle_swarm_finds_optimum_and_resumes(islands, tmp_path):
    settings = {"algorithm": ParticleSwarm, "population": 12, "islands": islands, "seed": 1}
    evosoc.run(SPHERE, generations=15, out=tmp_path, **settings)
    resumed = evosoc.run(SPHERE, generations=120, out=tmp_path, **settings)
    assert resumed.history.equals(evosoc.run(SPHERE, generations=120, **settings).history)
    # Islands of one or two particles are no swarm.
    assert resumed.best == pytest.approx(SPHERE.get_optimum(), abs=3 if islands == 8 else 1e-3)


@pytest.mark.parametrize("temperature", [0.2, 1.0])
def test_metropolis_samples_boltzmann_distribution(temperature):
    # By equipartition, the mean of a sum of 3 squares is 3 T / 2.
    result = evosoc.run(
        problems.Sphere(length=3),
        algorithm=Metropolis,
        temperature=temperature,
        generations=400,
        seed=1,
    )
    assert result.history["mean"][150:].mean() == pytest.approx(1.5 * temperature, rel=0.06)


@pytest.mark.parametrize("islands", [None, 3])
@pytest.mark.parametrize("budget", [100, 333, 500])
def test_budget_is_never_exceeded_and_changes_no_generation(budget, islands):
    settings = {"algorithm": VariableBatch, "population": 6, "islands": islands, "seed": budget}
    limited = evosoc.run(SPHERE, evaluations=budget, **settings)
    longer = evosoc.run(SPHERE, generations=limited.generations + 1, **settings)
    assert limited.evaluations <= budget < longer.evaluations
    assert limited.history.equals(longer.history[:-1])


def test_dry_run_does_not_repeat_edits_to_memory(tmp_path):
    settings = {"algorithm": ParticleSwarm, "population": 10, "seed": 1}
    evosoc.run(SPHERE, evaluations=55, out=tmp_path, **settings)
    resumed = evosoc.run(SPHERE, evaluations=210, out=tmp_path, **settings)
    assert resumed.history.equals(evosoc.run(SPHERE, generations=20, **settings).history)


@evosoc.fitness(kind="noisy", weights=(-1.0,))
def pure_noise(genomes, rng):
    return rng.standard_normal(len(genomes))


@pytest.mark.parametrize(("reevaluates", "batch_size"), [(True, 100), (False, 50)])
def test_parents_do_not_keep_lucky_scores(reevaluates, batch_size):
    class Swarm(ParticleSwarm):
        compares_with_parents = reevaluates

    result = evosoc.run(
        SPHERE, algorithm=Swarm, evaluate=pure_noise, population=50, evaluations=3000, seed=1
    )
    assert set(np.diff(result.history["evaluations"])) == {batch_size}
    assert result.evaluations <= 3000
    mean = result.history["mean"][10:].mean()
    # The expected minimum of two standard normals; stale scores give the minimum of many.
    assert mean == pytest.approx(-1 / np.sqrt(np.pi), abs=0.08) if reevaluates else mean < -1.5


@evosoc.fitness(kind="relative", weights=(1.0,))
def lead_over_mean(genomes, rng):
    return genomes.sum(axis=1) - genomes.sum(axis=1).mean()


def test_relative_fitness_compares_parents_and_children_in_one_batch():
    settings = {"algorithm": MutationOnly, "evaluate": lead_over_mean, "population": 10, "seed": 1}
    with pytest.raises(evosoc.EvosocError, match="size_independent=True"):
        evosoc.run(problems.OneMax(length=12), **settings)
    run = evosoc.evolve(problems.OneMax(length=12), size_independent=True, **settings)
    totals = np.array([generation.genomes.sum(axis=1) for generation in run])
    assert (np.diff(totals, axis=0) >= 0).all()
    assert totals[-1].mean() > 11


def test_relative_fitness_accepts_only_a_batch_of_the_population_size():
    settings = {"evaluate": lead_over_mean, "population": 70, "generations": 20, "seed": 1}
    result = evosoc.run(problems.OneMax(length=12), algorithm=UnivariateEDA, **settings)
    assert result.genomes.mean() > 0.9
    with pytest.raises(IncompatibleError, match=r"VariableBatch.ask needs \d+ genomes"):
        evosoc.run(problems.OneMax(length=12), algorithm=VariableBatch, **settings)


def test_optimiser_matches_run():
    settings = {"algorithm": ParticleSwarm, "population": 10, "seed": 1}
    optimiser = evosoc.Optimiser(problems.Sphere(length=3), fitness="deterministic", **settings)
    for _ in range(21):
        optimiser.tell((optimiser.ask() ** 2).sum(axis=1))
    expected = evosoc.run(problems.Sphere(length=3), generations=20, **settings)
    assert optimiser.best == expected.best


def test_deap_toolbox_with_objects_works_with_its_own_mutate():
    result = evosoc.run(
        toolboxes.create_set_toolbox(), algorithm=MutationOnly, generations=20, seed=1
    )
    assert result.history["mean"].nunique() > 5
    assert "mate" not in result.plan.paths


def test_array_from_ask_is_clipped_to_bounds_that_must_be_known():
    settings = {"algorithm": Metropolis, "generations": 10, "seed": 1}
    with pytest.raises(IncompatibleError, match=r"bounds=\(low, high\)"):
        evosoc.run(toolboxes.create_decorated_toolbox(), **settings)
    genomes = evosoc.run(toolboxes.create_decorated_toolbox(), bounds=(0, 1), **settings).genomes
    assert (genomes.min(), genomes.max()) == (0, 1)


@pytest.fixture
def registered_swarm():
    evosoc.register(ParticleSwarm)
    yield
    unregister("algorithm", "particle-swarm")


@pytest.mark.usefixtures("registered_swarm")
def test_registered_algorithm_is_offered_to_the_lab():
    assert "particle-swarm" in list_compatible_algorithms(resolve_run_config(SPHERE, {}))


@pytest.mark.slow
@pytest.mark.usefixtures("registered_swarm")
def test_lab_session_advances_registered_algorithm():
    session = LabSession(None, ())
    overrides = {"algorithm": "particle-swarm", "inertia": "0.5"}
    session.set_up(RunRequest.create("sphere", None, 7, overrides), {})
    assert session.advance(-1, 0, True).generation == 0
    assert session.advance(0, 1, True).generation == 1


@pytest.mark.slow
@pytest.mark.usefixtures("registered_swarm")
@pytest.mark.usefixtures("send_test_module_by_value")
def test_compare_gives_the_same_results_on_workers():
    factors = {"algorithm": ["particle-swarm", Metropolis]}
    serial, parallel = (
        evosoc.compare(
            SPHERE, factors, population=10, evaluations=1000, replicates=8, seed=1, workers=workers
        )
        for workers in (1, 2)
    )
    medians = serial.runs.groupby("algorithm")["best_fitness"].median()
    assert medians["particle-swarm"] < 1e-6 < medians["Metropolis"]
    assert serial.runs["best_fitness"].equals(parallel.runs["best_fitness"])


@pytest.mark.parametrize(
    ("problem", "result", "expected_message"),
    [
        (SPHERE, None, r"shape \(n, 3\)"),
        (SPHERE, np.zeros(3), r"shape \(n, 3\)"),
        (SPHERE, np.zeros((0, 3)), "n >= 1"),
        (SPHERE, [[0, 0, 0], [0]], r"shape \(n, 3\)"),
        (SPHERE, np.full((2, 3), np.nan), "NaN"),
        (problems.OneMax(length=2), [[1, 0.5]], "the gene 0.5"),
    ],
)
def test_invalid_result_of_ask_is_rejected(problem, result, expected_message):
    class Invalid(evosoc.Algorithm):
        def ask(self, state, context):
            return result

    with pytest.raises(evosoc.ContractError, match=f"Invalid.ask .*{expected_message}"):
        evosoc.run(problem, algorithm=Invalid, seed=1)


@pytest.mark.parametrize(
    ("create_result", "expected_message"),
    [
        (lambda offspring: offspring, r"\(population, memory\)"),
        (lambda offspring: (offspring.genomes, {}), r"\(population, memory\)"),
        (lambda offspring: (offspring, {"best": None}), r"memory\['best'\]=None"),
    ],
)
def test_invalid_result_of_update_state_is_rejected(create_result, expected_message):
    class Invalid(Metropolis):
        def update_state(self, state, offspring, context):
            return create_result(offspring)

    with pytest.raises(evosoc.ContractError, match=f"Invalid.update_state .*{expected_message}"):
        evosoc.run(SPHERE, algorithm=Invalid, seed=1)
