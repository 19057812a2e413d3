"""Each misuse of a DEAP toolbox gives a correct result, or an error that names the cause."""

import math
import random
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
import toolboxes
from deap import tools

import evosoc
from evosoc import operators, problems


def assert_rejected(expected_message, toolbox, **settings):
    with pytest.raises(evosoc.EvosocError, match=expected_message):
        evosoc.run(toolbox, **{"generations": 3, "seed": 1} | settings)


@pytest.mark.parametrize(
    ("value", "expected_message"),
    [
        ((math.nan,), r"NaN for the genome \[[01], "),
        (None, "real number"),
        ((1j,), "real number"),
        (("3",), "real number"),
        ((np.ones(3),), "real number"),
        ((1, 2), "2 values"),
        ((), "0 values"),
    ],
)
def test_run_rejects_invalid_fitness_values(value, expected_message):
    assert_rejected(
        expected_message, toolboxes.create_string_toolbox(), evaluate=lambda individual: value
    )


@pytest.mark.parametrize(
    "convert",
    [
        float,
        np.uint8,
        Fraction,
        np.array,
        lambda value: (np.array([value]),),
        lambda value: [value],
    ],
)
def test_run_accepts_any_real_number_as_score(convert):
    result = evosoc.run(
        toolboxes.create_string_toolbox(weights=(-0.1,)),
        evaluate=lambda individual: convert(sum(individual)),
        generations=3,
        seed=1,
    )
    assert result.best_fitness == sum(result.best) == result.history["best"].min()


def test_run_rejects_distinct_integers_that_are_equal_as_floats():
    assert_rejected(
        r"2\*\*53",
        toolboxes.create_string_toolbox(),
        evaluate=lambda individual: (2**60 + sum(individual),),
    )
    result = evosoc.run(
        toolboxes.create_string_toolbox(),
        evaluate=lambda individual: (-(10**30) if individual[0] else sum(individual),),
        generations=3,
        seed=1,
    )
    assert result.best[0] == 0


@pytest.mark.parametrize("weights", [(0.0,), (), (math.nan,)])
def test_run_rejects_invalid_weights(weights):
    assert_rejected("weights", toolboxes.create_string_toolbox(weights=weights))


@pytest.mark.parametrize("accelerate", [True, False])
@pytest.mark.parametrize("select", [tools.selRoulette, tools.selStochasticUniversalSampling])
def test_proportional_selection_requires_positive_maximised_scores(select, accelerate):
    settings = {"select": select, "accelerate": accelerate}
    assert_rejected("minimised", toolboxes.create_string_toolbox(weights=(-1.0,)), **settings)
    assert_rejected(
        "not negative",
        toolboxes.create_string_toolbox(),
        evaluate=lambda individual: (sum(individual) - 15,),
        **settings,
    )
    assert_rejected(
        "not all zero",
        toolboxes.create_string_toolbox(),
        evaluate=lambda individual: (0,),
        **settings,
    )
    assert_rejected(
        "infinite",
        toolboxes.create_string_toolbox(),
        evaluate=lambda individual: (math.inf,),
        **settings,
    )
    scores = evosoc.run(
        toolboxes.create_string_toolbox(), generations=1, cxpb=0, mutpb=0, seed=1, **settings
    ).scores
    assert (np.diff(scores) > 0).any()


def create_permutation_toolbox(start=0):
    toolbox = toolboxes.create_string_toolbox()
    individual_class = toolboxes.create_individual_class()
    toolbox.register(
        "individual", lambda: individual_class(random.sample(range(start, start + 8), 8))
    )
    toolbox.unregister("population")
    toolbox.register("mutate", tools.mutShuffleIndexes, indpb=0.1)
    return toolbox


def create_real_toolbox(container=list):
    toolbox = toolboxes.create_string_toolbox(container, length=4, gene=(random.random,))
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=1, indpb=0.5)
    return toolbox


@pytest.mark.parametrize(
    ("expected_message", "create_toolbox", "settings"),
    [
        ("permutations", create_permutation_toolbox, {}),
        ("integers 0 to 7", partial(create_permutation_toolbox, 1), {"mate": tools.cxOrdered}),
        (
            "works on bits",
            toolboxes.create_integer_toolbox,
            {"mutate": partial(tools.mutFlipBit, indpb=0.1)},
        ),
        ("works on bits", toolboxes.create_integer_toolbox, {"mutate": "flip_bits"}),
        ("works on bits", problems.OneMax, {"mutate": "reset(high=5)"}),
        ("works on bits", problems.OneMax, {"mutate": "mutGaussian(mu=0, sigma=1, indpb=0.1)"}),
        ("sequences of one length", toolboxes.create_set_toolbox, {"mate": "two_point"}),
        (
            "would truncate",
            toolboxes.create_ndarray_toolbox,
            {"mutate": "mutGaussian(mu=0, sigma=1, indpb=0.1)"},
        ),
        (
            "finite bounds",
            create_real_toolbox,
            {"mutate": "mutPolynomialBounded(eta=1, low=1, up=1, indpb=1)", "accelerate": False},
        ),
        (
            "outside its bounds",
            create_real_toolbox,
            {"mutate": "mutPolynomialBounded(eta=1.5, low=0, up=0.5, indpb=1)"},
        ),
        (
            "at least two genes",
            partial(toolboxes.create_string_toolbox, length=1),
            {"accelerate": False},
        ),
        ("belongs in the 'mutate' slot", problems.OneMax, {"mate": operators.flip_bits}),
        (
            r"return \(individual,\)",
            toolboxes.create_string_toolbox,
            {"mutate": lambda individual: individual},
        ),
        (
            "return first, second",
            toolboxes.create_string_toolbox,
            {"mate": lambda first, second: None},
        ),
        (
            "returned 3 individuals",
            toolboxes.create_string_toolbox,
            {"select": lambda population, k: population[:3]},
        ),
        (
            "crowding distances",
            toolboxes.create_two_objective_toolbox,
            {"select": tools.selTournamentDCD},
        ),
        (
            "two objectives",
            toolboxes.create_string_toolbox,
            {"select": partial(tools.selNSGA2, nd="log")},
        ),
        (
            "infinite",
            toolboxes.create_two_objective_toolbox,
            {"evaluate": lambda individual: (math.inf, 1)},
        ),
        ("one objective", toolboxes.create_two_objective_toolbox, {"select": "roulette"}),
        (
            "positional",
            toolboxes.create_string_toolbox,
            {"select": partial(tools.selTournament, 3)},
        ),
        ("tournsize", toolboxes.create_string_toolbox, {"select": tools.selTournament}),
        (
            "Did you mean 'tournsize'",
            toolboxes.create_string_toolbox,
            {"select": partial(tools.selTournament, tournsiz=3)},
        ),
        ("indpb=5", toolboxes.create_string_toolbox, {"mutate.indpb": 5}),
        ("Did you mean 'size'", problems.OneMax, {"select.siz": 3}),
        ("Did you mean 'tournament'", problems.OneMax, {"select": "turnament"}),
        ("Did you mean 'generations'", problems.OneMax, {"generation": 3}),
        ("use generations", problems.OneMax, {"ngen": 3}),
        ("belongs to the algorithms", problems.OneMax, {"lambda_": 3}),
        ("Cannot read", problems.OneMax, {"select": "tournament(size=__import__('os'))"}),
        ("cxpb=50", problems.OneMax, {"cxpb": 50}),
        ("mutpb=-1", problems.OneMax, {"mutpb": -1}),
        ("cxpb=nan", problems.OneMax, {"cxpb": math.nan}),
        ("population=0", problems.OneMax, {"population": 0}),
        ("must be of shape", problems.OneMax, {"population": [[0, 1]] * 4}),
        ("row of genes", problems.OneMax, {"population": [1, 0, 1]}),
        ("empty", toolboxes.create_string_toolbox, {"population": []}),
        ("more than 1", problems.OneMax, {"algorithm": "mu+lambda", "cxpb": 0.8, "mutpb": 0.3}),
        ("two parents", problems.OneMax, {"algorithm": "mu+lambda", "mu": 1}),
        ("too few", problems.OneMax, {"algorithm": "mu,lambda", "lambda_": 5}),
        ("no children", problems.OneMax, {"elite": 100}),
        ("too small for the initial population", problems.OneMax, {"evaluations": 5}),
        (
            "would never be reached",
            problems.OneMax,
            {"cxpb": 0, "mutpb": 0, "generations": None, "evaluations": 500},
        ),
        ("GB of memory", problems.OneMax, {"population": 10**11}),
        ("GB of memory", problems.OneMax, {"length": 10**12}),
        ("GB of memory", toolboxes.create_set_toolbox, {"population": 10**10}),
        ("GB of memory", problems.OneMax, {"algorithm": "mu+lambda", "lambda_": 10**11}),
        ("no 'mate'", problems.OneMax, {"mate": None}),
        ("Expected a DEAP toolbox", dict, {}),
    ],
)
def test_run_rejects_invalid_settings(expected_message, create_toolbox, settings):
    assert_rejected(expected_message, create_toolbox(), **settings)


def test_repeats_setting_allows_operators_that_break_permutations():
    assert (
        evosoc.run(create_permutation_toolbox(), repeats=True, generations=10, seed=1).best_fitness
        > 28
    )


def test_run_rejects_map_that_drops_results():
    toolbox = toolboxes.create_string_toolbox()
    toolbox.register("map", lambda function, items: list(map(function, items))[1:])
    assert_rejected("a score for each", toolbox)


@pytest.mark.parametrize("accelerate", [True, False])
def test_numpy_individuals_lose_no_genes_in_crossover(accelerate):
    settings = {
        "select": lambda population, k: population,
        "cxpb": 1,
        "mutpb": 0,
        "accelerate": accelerate,
    }
    first, *_, last = evosoc.evolve(
        toolboxes.create_string_toolbox(np.ndarray), generations=3, seed=1, **settings
    )
    assert (first.genomes != last.genomes).any()
    assert (first.genomes.sum(axis=0) == last.genomes.sum(axis=0)).all()


def test_run_rejects_decorated_slice_swap_on_numpy():
    toolbox = create_real_toolbox(np.ndarray)
    toolbox.decorate("mate", toolboxes.clip_children)
    assert_rejected("second child never changes", toolbox)


def test_numpy_arithmetic_preserves_fitness_class():
    toolbox = create_real_toolbox(np.ndarray)
    result = evosoc.run(
        toolbox,
        mutate=lambda individual: (np.clip(individual + 0.2, 0, 1),),
        evaluate=lambda individual: (individual.sum(),),
        mutpb=1,
        generations=6,
        seed=1,
    )
    assert result.best_fitness == 4
    assert isinstance(vars(type(result.best.fitness)).get("values", property()), property)


def test_sigma_array_applies_per_gene():
    result = evosoc.run(
        create_real_toolbox(), **{"mutate.sigma": np.array([0, 0, 0, 5.0])}, generations=10, seed=1
    )
    assert max(result.best[:3]) < 1 < result.best[3]


def test_user_exception_keeps_its_type_and_shows_genome():
    with pytest.raises(ZeroDivisionError) as exception_info:
        evosoc.run(
            toolboxes.create_string_toolbox(),
            evaluate=lambda individual: (1 / individual[0],),
            seed=1,
        )
    assert "on the genome [0, " in exception_info.value.__notes__[0]


def test_run_rejects_fitness_weights_that_contradict_individuals():
    cost = evosoc.fitness(lambda genomes, rng: genomes.sum(axis=1), weights=(-1,))
    assert_rejected("same weights", toolboxes.create_string_toolbox(), evaluate=cost)
    with pytest.raises(evosoc.EvosocError, match="same weights"):
        cost(operators.random_bits(1, length=3)[0])


def test_run_rejects_user_operator_that_breaks_contract():
    assert_rejected(
        "do not fit", problems.OneMax(), mutate=evosoc.mutation(lambda genomes, rng: genomes + 0.5)
    )
    assert_rejected(
        "shape", problems.OneMax(), mutate=evosoc.mutation(lambda genomes, rng: genomes[:, 1:])
    )
    assert_rejected(
        "from 0 to 99",
        problems.OneMax(),
        select=evosoc.selection(lambda fitness, k, rng: np.full(k, -1)),
    )
    noisy_fitness = evosoc.fitness(
        lambda genomes, rng: rng.random(len(genomes)), kind="deterministic"
    )
    assert_rejected("Declare it noisy", problems.OneMax(), evaluate=noisy_fitness)
