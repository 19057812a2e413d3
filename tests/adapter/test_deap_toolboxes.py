"""Plain DEAP toolboxes give the same results as DEAP's own loops."""

import copy
import functools
import random

import numpy as np
import pytest
import toolboxes
from deap import algorithms, base, tools
from scipy import stats

import evosoc
from evosoc.core.cloning import create_clone_function

POPULATION_SIZE, GENERATION_COUNT, RUN_COUNT = 24, 6, 60


def create_toolbox(name):
    return getattr(toolboxes, f"create_{name}_toolbox")()


def run_deap_loop(toolbox, algorithm, seed):
    random.seed(seed)
    population = toolbox.population(n=POPULATION_SIZE)
    loop, sizes = {
        "simple": (algorithms.eaSimple, ()),
        "mu+lambda": (algorithms.eaMuPlusLambda, (POPULATION_SIZE, 2 * POPULATION_SIZE)),
        "mu,lambda": (algorithms.eaMuCommaLambda, (POPULATION_SIZE, 2 * POPULATION_SIZE)),
    }[algorithm]
    _, log = loop(population, toolbox, *sizes, 0.5, 0.3, GENERATION_COUNT, verbose=False)
    values = [individual.fitness.values[0] for individual in population]
    return np.mean(values), np.std(values), sum(log.select("nevals"))


@pytest.mark.parametrize(
    ("name", "algorithm", "is_compiled"),
    [
        ("string", "simple", True),
        ("string", "mu+lambda", True),
        ("string", "mu,lambda", True),
        ("array", "simple", True),
        ("ndarray", "simple", True),
        ("integer", "simple", True),
        ("two_objective", "mu+lambda", True),
        ("set", "simple", False),
        ("set", "mu+lambda", False),
        ("ragged", "simple", False),
        ("decorated", "simple", False),
        ("tree", "simple", False),
    ],
)
@pytest.mark.slow
def test_results_have_same_distribution_as_deap(name, algorithm, is_compiled):
    toolbox = create_toolbox(name)
    settings = {
        "population": POPULATION_SIZE,
        "generations": GENERATION_COUNT,
        "cxpb": 0.5,
        "mutpb": 0.3,
    }
    results = [
        evosoc.run(toolbox, algorithm=algorithm, seed=seed, **settings) for seed in range(RUN_COUNT)
    ]
    actual = np.array(
        [[result.record[key] for key in ("mean", "std", "evaluations")] for result in results]
    )
    expected = np.array([run_deap_loop(toolbox, algorithm, seed) for seed in range(RUN_COUNT)])
    assert stats.mannwhitneyu(actual, expected).pvalue.min() > 1e-3
    result = results[0]
    assert result.plan["mutate"] == ("twin" if is_compiled else "foreign")
    assert type(result.best) is type(toolbox.individual())
    for individual in [result.best, *result.population]:
        assert individual.fitness.values == pytest.approx(toolbox.evaluate(individual))


def test_accelerate_false_disables_compiled_equivalents():
    plan = evosoc.run(
        toolboxes.create_string_toolbox(), generations=1, accelerate=False, seed=1
    ).plan
    assert set(plan.paths.values()) == {"foreign"}


def test_decorator_that_copies_the_name_is_called():
    def replace_with_ones(function):
        @functools.wraps(function)
        def wrapper(individual, **settings):
            individual[:] = [1] * len(individual)
            return (individual,)

        return wrapper

    for toolbox in (toolboxes.create_string_toolbox(), evosoc.problems.OneMax(length=30).toolbox()):
        toolbox.decorate("mutate", replace_with_ones)
        assert evosoc.run(toolbox, generations=1, mutpb=1, seed=1).record["worst"] == 30


def test_mutation_can_convert_integers_to_reals():
    toolbox = toolboxes.create_string_toolbox()
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=1, indpb=0.5)
    assert evosoc.run(toolbox, generations=5, seed=1).best_fitness % 1


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_changes_that_evaluate_makes_to_individual_are_kept(workers):
    def repair(individual):
        # Only from some generations on, so that the run starts on the fast path.
        if sum(individual) >= 26:
            individual[0], individual.repaired = 1, True
        return (sum(individual),)

    result = evosoc.run(
        toolboxes.create_string_toolbox(), evaluate=repair, generations=12, seed=1, workers=workers
    )
    assert result.best.repaired
    assert all(individual[0] == 1 for individual in result.population if sum(individual) >= 26)
    assert result.plan["mate"] == "foreign"


def test_attributes_are_inherited_with_genomes():
    def create_individual(individual_class):
        individual = individual_class(random.random() for _ in range(4))
        individual.strategy = [1.0] * 4
        return individual

    toolbox = toolboxes.create_string_toolbox()
    toolbox.register(
        "individual", create_individual, toolboxes.create_individual_class(strategy=None)
    )
    toolbox.unregister("population")
    toolbox.register("mate", tools.cxESTwoPoint)
    toolbox.register("mutate", tools.mutESLogNormal, c=1, indpb=1)
    result = evosoc.run(toolbox, population=20, generations=5, mutpb=1, seed=1)
    assert len({tuple(individual.strategy) for individual in result.population}) == 20


def test_custom_fitness_order_determines_ranking():
    class NearTenFitness(base.Fitness):
        def __lt__(self, other):
            return abs(self.values[0] - 10) > abs(other.values[0] - 10)

        def __le__(self, other):
            return not other < self

    result = evosoc.run(
        toolboxes.create_string_toolbox(fitness_base=NearTenFitness), generations=15, seed=1
    )
    assert result.best_fitness == 10
    assert result.record["mean"] == pytest.approx(10, abs=1)


def test_selection_can_return_copies():
    toolbox = toolboxes.create_string_toolbox()
    toolbox.register(
        "select",
        lambda population, k: list(map(toolbox.clone, tools.selTournament(population, k, 3))),
    )
    assert evosoc.run(toolbox, generations=30, seed=1).best_fitness == 30


def test_registered_map_is_used():
    batch_sizes = []
    toolbox = toolboxes.create_string_toolbox()
    toolbox.register(
        "map", lambda function, items: batch_sizes.append(len(items)) or map(function, items)
    )
    assert evosoc.run(toolbox, generations=3, fitness="deterministic", seed=1).evaluations == sum(
        batch_sizes
    )


@pytest.mark.parametrize("is_array", [False, True])
def test_initial_population_is_used_and_not_modified(is_array):
    toolbox = toolboxes.create_string_toolbox(weights=(-1.0,))
    initial_population = toolbox.population(n=9)
    genes = [list(individual) for individual in initial_population]
    result = evosoc.run(
        toolbox,
        population=np.array(genes) if is_array else initial_population,
        generations=9,
        seed=1,
    )
    assert result.history["best"][0] == min(map(sum, genes))
    assert initial_population == genes
    assert not any(individual.fitness.valid for individual in initial_population)


@pytest.mark.parametrize("accelerate", [True, False])
@pytest.mark.parametrize("size", [{"n": 7}, 7])
def test_registered_population_size_is_used(size, accelerate):
    toolbox = toolboxes.create_string_toolbox()
    arguments, keywords = ((), size) if isinstance(size, dict) else ((size,), {})
    toolbox.register(
        "population", tools.initRepeat, list, toolbox.individual, *arguments, **keywords
    )
    assert len(evosoc.run(toolbox, generations=0, seed=1, accelerate=accelerate).population) == 7


@pytest.mark.parametrize("name", ["string", "set", "tree"])
def test_seeded_run_is_reproducible_and_restores_global_generators(name):
    toolbox = create_toolbox(name)
    random.seed(5)
    np.random.seed(5)
    first = evosoc.run(toolbox, population=20, generations=4, seed=np.int64(1))
    assert (random.random(), np.random.random()) == (
        random.Random(5).random(),
        np.random.RandomState(5).random(),
    )
    assert first.history.equals(evosoc.run(toolbox, population=20, generations=4, seed=1).history)


@pytest.mark.parametrize("algorithm", ["simple", "random"])
def test_integers_that_start_as_bits_do_not_overflow(algorithm):
    mutate = functools.partial(tools.mutUniformInt, low=0, up=10**6, indpb=0.5)
    result = evosoc.run(
        toolboxes.create_string_toolbox(), mutate=mutate, algorithm=algorithm, generations=2, seed=1
    )
    assert result.genomes.dtype == np.int64
    assert (max(result.best) > 1000) == (algorithm == "simple")


@pytest.mark.parametrize("name", ["string", "array", "ndarray"])
def test_diversity_of_objects_approximates_exact_value(name):
    toolbox = create_toolbox(name)
    result = evosoc.run(toolbox, generations=3, accelerate=False, seed=1)
    one_frequencies = result.genomes.mean(axis=0)
    assert result.record["diversity"] == pytest.approx(
        2 * (one_frequencies * (1 - one_frequencies)).mean(), abs=0.08
    )


def test_injected_individual_is_kept_in_initial_population():
    toolbox = toolboxes.create_string_toolbox()
    assert (
        evosoc.run(
            toolbox, population=[*toolbox.population(n=5), [1] * 30], generations=0, seed=1
        ).best_fitness
        == 30
    )
    optimum = type(toolbox.individual())([1] * 30)
    toolbox.register(
        "population",
        tools.initRepeat,
        lambda individuals: [optimum, *list(individuals)[1:]],
        toolbox.individual,
    )
    assert evosoc.run(toolbox, generations=0, seed=1).best_fitness == 30


@pytest.mark.parametrize("name", ["string", "array", "ndarray", "set", "tree"])
def test_fast_clone_equals_deepcopy(name):
    original = create_toolbox(name).individual()
    original.fitness.values = (2.0,)
    for extra in ({}, {"notes": [1]}):
        vars(original).update(extra)
        actual, expected = create_clone_function(original)(original), copy.deepcopy(original)
        assert (type(actual), vars(actual)) == (type(expected), vars(expected))
        assert sorted(map(repr, actual)) == sorted(map(repr, expected))
        assert not {*map(id, [actual, *vars(actual).values()])} & {
            *map(id, [original, *vars(original).values()])
        }
