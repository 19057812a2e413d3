"""The contract that every operator must meet."""

import pickle
import random

import numpy as np
import pytest
from deap import algorithms

import evosoc
from evosoc import operators, problems
from evosoc.errors import SettingError

# Operators for trees, machines, rules, real vectors and permutations have separate suites.
VARIATIONS = {
    name: operator
    for slot in ("mate", "mutate")
    for name, operator in operators.catalogue(slot).items()
    if "bits" in operator.accepts and name != "rule_mutation"
}
CROSSOVERS = [name for name, operator in VARIATIONS.items() if operator.slot == "mate"]
SELECTIONS = operators.catalogue("select")


def get_required_settings(operator):
    return {"high": 1} if "high" in operator.settings_class.model_fields else {}


def apply_variation(operator, genomes, seed):
    parents = [genomes, genomes[::-1]][: len(operator.parents)]
    children = operator(*parents, np.random.default_rng(seed), **get_required_settings(operator))
    return np.array(children).reshape(len(parents), *genomes.shape)


@pytest.mark.parametrize("shape", [(0, 5), (1, 5), (7, 1), (7, 2), (7, 33)])
@pytest.mark.parametrize("dtype", [np.int8, np.int64, bool])
@pytest.mark.parametrize("name", VARIATIONS)
def test_variation_is_valid_repeatable_and_does_not_modify_its_input(name, dtype, shape, rng):
    genomes = rng.integers(0, 2, shape).astype(dtype)
    original_genomes = genomes.copy()
    children = apply_variation(VARIATIONS[name], genomes, 1)
    assert children.dtype == dtype
    assert np.isin(children, (0, 1)).all()
    assert (genomes == original_genomes).all()
    assert (children == apply_variation(VARIATIONS[name], genomes, 1)).all()


@pytest.mark.parametrize("name", CROSSOVERS)
def test_crossover_conserves_the_genes_at_each_position(name, rng):
    first, second = rng.random((2, 50, 12))
    children = VARIATIONS[name](first, second, rng)
    assert (np.sort(children, axis=0) == np.sort([first, second], axis=0)).all()
    assert (children[0] != first).any()


@pytest.mark.parametrize("name", CROSSOVERS)
def test_crossover_keeps_the_type_of_any_gene(name):
    random.seed(1)
    first, second = VARIATIONS[name](["a", 1, 2.5, None] * 4, ["b", 2, 3.5, ()] * 4)
    assert [type(gene) for gene in first[:3] + second[:3]] == [str, int, float] * 2
    assert sorted(map(str, first + second)) == sorted(
        map(str, ["a", 1, 2.5, None, "b", 2, 3.5, ()] * 4)
    )


@pytest.mark.parametrize("name", operators.catalogue())
def test_operator_pickles_by_reference(name):
    operator = operators.catalogue()[name]
    assert pickle.loads(pickle.dumps(operator)) is operator


@pytest.mark.parametrize("name", [*VARIATIONS, *SELECTIONS])
def test_operator_runs_in_deaps_loop_and_follows_its_seed(name):
    operator = operators.catalogue()[name]
    toolbox = problems.OneMax(length=20).toolbox()
    toolbox.register(operator.slot, operator, **get_required_settings(operator))

    def evolve_population():
        random.seed(3)
        population, _ = algorithms.eaSimple(
            toolbox.population(n=12), toolbox, 0.6, 0.5, 4, verbose=False
        )
        return population

    population = evolve_population()
    assert population == evolve_population()
    assert [individual.fitness.values for individual in population] == [
        (sum(individual),) for individual in population
    ]


@pytest.mark.parametrize(
    "fitness",
    [
        [0, 0, 0],
        [-1, -2, -7],
        [-5, 1, 7],
        [1, np.inf, 3],
        [-np.inf, 1, 2],
        [-np.inf] * 3,
        [1e308, -1e308, 0],
        [4],
    ],
)
@pytest.mark.parametrize("name", SELECTIONS)
def test_selection_accepts_any_fitness_and_never_favours_the_worse(name, fitness, rng):
    keywords = (
        {"genomes": np.eye(len(fitness), dtype=int)} if SELECTIONS[name].needs_genomes else {}
    )
    indices = np.concatenate(
        [SELECTIONS[name](fitness, len(fitness), rng, **keywords) for _ in range(300)]
    )
    counts = np.bincount(indices, minlength=len(fitness))
    assert len(counts) == len(fitness)
    assert len(SELECTIONS[name](fitness, 0, rng, **keywords)) == 0
    if name == "selective_breeding":
        assert counts[np.argmax(fitness)] == counts.max()
    elif name in ("best", "nsga2", "random") or len(set(fitness)) == 1:
        assert counts.min() > 200
    else:
        assert counts[np.argmax(fitness)] > counts[np.argmin(fitness)] + 100


@pytest.mark.parametrize("name", sorted(SELECTIONS.keys() - {"best", "nsga2", "random"}))
def test_selection_minimises_with_negative_weights(name):
    @evosoc.fitness(weights=(-1.0,), kind="deterministic")
    def compute_cost(genomes, rng):
        return genomes.sum(axis=1) - 20

    history = evosoc.run(
        problems.OneMax(length=40), evaluate=compute_cost, select=name, generations=15, seed=1
    ).history
    assert history["mean"].iloc[-1] < history["mean"].iloc[0] - 5


@pytest.mark.parametrize("name", SELECTIONS)
def test_selection_rejects_nan(name, rng):
    with pytest.raises(SettingError, match="NaN"):
        SELECTIONS[name]([1, np.nan], 2, rng)
