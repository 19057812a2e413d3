"""User code gets the genomes, bounds and population sizes that it expects."""

import array
import random

import numpy as np
import pytest
import toolboxes
from deap import base, tools
from toolboxes import create_bit_toolbox

import evosoc
from evosoc import operators, problems
from evosoc.algorithms import ALGORITHMS


def create_toolbox(sampler, evaluate, **settings):
    toolbox = base.Toolbox()
    toolbox.register("population", sampler, **settings)
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", operators.tournament)
    toolbox.register("mate", operators.uniform)
    return toolbox


def test_user_functions_get_bits_as_int64(rng):
    dtypes = {}

    def record_dtype(name, genomes, value):
        dtypes[name] = genomes.dtype
        return value

    @evosoc.selection
    def select(fitness, k, rng, *, genomes):
        return record_dtype("select", genomes, np.arange(k))

    @evosoc.mutation
    def mutate(genomes, rng, *, population):
        return record_dtype("population", population, record_dtype("mutate", genomes, genomes))

    result = evosoc.run(
        problems.OneMax(length=300),
        evaluate=evosoc.simulated(lambda genome, seed: record_dtype("simulated", genome, 0)),
        constraints=evosoc.fitness(
            lambda genomes, rng: record_dtype("fitness", genomes, genomes - 1)
        ),
        mate=evosoc.crossover(
            lambda first, second, rng: record_dtype("mate", first, (first, second))
        ),
        metrics={"check": lambda generation: record_dtype("metric", generation.genomes, 0)},
        select=select,
        mutate=mutate,
        generations=1,
        seed=1,
    )
    dtypes |= {
        "result": result.genomes.dtype,
        "sampler": operators.random_bits(1, rng, length=1).dtype,
    }
    assert (len(dtypes), set(dtypes.values())) == (9, {np.dtype(np.int64)})


@pytest.mark.parametrize("typecode", [None, "b", "B"])
def test_sums_of_asked_genomes_do_not_overflow(typecode):
    container = {"container": array.array, "typecode": typecode} if typecode else {}
    genomes = evosoc.Optimiser(
        toolboxes.create_string_toolbox(length=800, **container), seed=1
    ).ask()
    assert [sum(genome) for genome in genomes] == [sum(genome) for genome in genomes.tolist()]


def create_market(batch_sizes, **options):
    @evosoc.fitness(**options)
    def compute_profit(genomes, rng):
        batch_sizes.append(len(genomes))
        return genomes[:, 0] * (90 - genomes.sum())

    toolbox = create_toolbox(operators.random_reals, compute_profit, length=1, low=0, high=10)
    toolbox.register("mutate", operators.gaussian)
    return toolbox


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": name}
        for name in sorted(ALGORITHMS.keys() - {"eax", "islands", "brigade", "zcs", "xcs"})
    ]
    + [{"algorithm": name, "lambda_": 20, "mu": 5} for name in ("mu,lambda", "es", "mu+lambda")]
    + [{"algorithm": "cellular", "replacement": "always"}],
    ids=str,
)
def test_relative_fitness_is_rejected_only_if_its_batch_would_change(settings):
    batch_sizes, settings = [], settings | {"population": 20, "generations": 2, "seed": 1}
    evosoc.run(create_market(batch_sizes, kind="relative", size_independent=True), **settings)
    if set(batch_sizes) == {20}:
        evosoc.run(create_market(batch_sizes, kind="relative"), **settings)
        return
    rejected_batch_sizes = []
    with pytest.raises(evosoc.EvosocError, match=f"scores {batch_sizes[1]} genomes together"):
        evosoc.run(create_market(rejected_batch_sizes, kind="relative"), **settings)
    assert rejected_batch_sizes == []


def test_undeclared_relative_fitness_is_rejected_once_it_is_detected():
    with pytest.warns(evosoc.EvosocWarning), pytest.raises(evosoc.EvosocError, match="40 genomes"):
        evosoc.run(create_market([]), algorithm="de", population=20, seed=1)


@pytest.mark.parametrize(
    "build_toolbox",
    [
        toolboxes.create_string_toolbox,
        toolboxes.create_decorated_toolbox,
        toolboxes.create_set_toolbox,
        toolboxes.create_ragged_toolbox,
    ],
)
def test_edits_to_asked_genomes_take_effect(build_toolbox):
    optimiser = evosoc.Optimiser(build_toolbox(), population=6, seed=1)
    for _ in range(3):
        genomes = optimiser.ask()
        if isinstance(genomes[0], set):
            genomes[0].add(1000)
        else:
            genomes[0][:] = [1] * len(genomes[0])
        expected = [sorted(genome) for genome in genomes]
        optimiser.tell([sum(genome) for genome in genomes])
        assert [sorted(member) for member in optimiser.current.population] == expected


@pytest.mark.parametrize(("problem", "gene"), [(problems.OneMax(), 2), (problems.Sphere(), 6)])
def test_edit_outside_the_range_is_rejected(problem, gene):
    optimiser = evosoc.Optimiser(problem, population=4, seed=1)
    optimiser.ask()[2, 0] = gene
    with pytest.raises(evosoc.EvosocError, match=r"Row 2 .* outside the range"):
        optimiser.tell([0] * 4)
    optimiser.ask()[2, 0] = 1
    optimiser.tell([0] * 4)


def set_to_ones(individual):
    individual[:] = [1] * len(individual)
    return (individual,)


@pytest.mark.parametrize(
    "change",
    [
        lambda toolbox: toolbox.register("mutate", tools.mutUniformInt, low=1, up=1, indpb=1),
        lambda toolbox: toolbox.register("mutate", set_to_ones),
        lambda toolbox: toolbox.mutate.keywords.update(low=1, up=1),
    ],
)
def test_register_takes_effect_in_the_next_generation(change):
    def build_toolbox():
        toolbox = create_bit_toolbox()
        toolbox.register("mutate", tools.mutUniformInt, low=0, up=0, indpb=1)
        return toolbox

    toolbox, means = build_toolbox(), []
    for generation in evosoc.evolve(toolbox, generations=4, mutpb=1, seed=1):
        means.append(generation.record["mean"])
        if generation.number == 2:
            change(toolbox)
    assert means[1:] == [0, 0, 20, 20]
    toolbox = build_toolbox()
    optimiser = evosoc.Optimiser(toolbox, mutpb=1, seed=1)
    optimiser.tell(optimiser.ask().sum(axis=1))
    change(toolbox)
    assert optimiser.ask().all()


def test_new_evaluate_replaces_old_scores():
    toolbox = create_bit_toolbox()
    generations = evosoc.evolve(toolbox, elite=5, seed=1)
    next(generations)
    toolbox.register("evaluate", lambda individual: (-sum(individual),))
    generation = next(generations)
    assert generation.scores.tolist() == (-generation.genomes.sum(axis=1)).tolist()
    assert generation.best_fitness == -sum(generation.best)


def test_register_of_an_overridden_slot_is_rejected():
    toolbox = create_bit_toolbox()
    generations = evosoc.evolve(toolbox, mutate="swap", seed=1)
    next(generations)
    toolbox.register("mutate", set_to_ones)
    with pytest.raises(evosoc.EvosocError, match="was given mutate="):
        next(generations)


@evosoc.mutation
def wrapped_creep(genomes, rng):
    return operators.creep(genomes, rng)


@pytest.mark.parametrize(
    "mutate",
    [
        "creep",
        "reset",
        "creep(high=9)",
        wrapped_creep,
        lambda individual: operators.reset(individual),
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_integer_operators_take_the_samplers_range(mutate, sign):
    builtin_toolbox = create_toolbox(operators.random_integers, sum, length=4, low=3, high=9)
    for toolbox in (
        builtin_toolbox,
        toolboxes.create_string_toolbox(length=4, gene=(random.randint, 3, 9)),
    ):
        settings = {"mutate": mutate, "mutpb": 1, "generations": 30, "seed": 1}
        result = evosoc.run(toolbox, evaluate=lambda genome: sign * sum(genome), **settings)
        assert result.best == [9 if sign > 0 else 3] * 4


def test_integer_operator_without_a_range_is_rejected():
    with pytest.raises(evosoc.EvosocError, match="reset needs the setting 'high'"):
        evosoc.evolve(problems.OneMax(), mutate="reset", seed=1)


def test_wrapped_operator_equals_the_operator():
    toolbox = create_toolbox(operators.random_reals, sum, low=[-1000, 0], high=[1000, 5])
    wrapped = evosoc.mutation(lambda genomes, rng: operators.gaussian(genomes, rng))
    direct, forwarded = (
        evosoc.run(toolbox, mutate=mutate, generations=5, seed=1).history
        for mutate in (operators.gaussian, wrapped)
    )
    assert forwarded.equals(direct)


def test_wrapped_operator_on_other_values_ignores_the_bounds():
    toolbox = create_toolbox(operators.random_reals, sum, low=[10, 10], high=[20, 30])

    @evosoc.mutation
    def mutate_logarithms(genomes, rng):
        return np.exp(operators.gaussian(np.log(genomes), rng, sigma=1e-9))

    settings = {"generations": 1, "cxpb": 0, "mutpb": 1, "seed": 1}
    assert evosoc.run(toolbox, mutate=mutate_logarithms, **settings).genomes.std(axis=0).min() > 1
    with pytest.raises(evosoc.EvosocError, match="got 1 genes, but the sampler's bounds are for 2"):
        evosoc.run(
            toolbox,
            mutate=evosoc.mutation(lambda genomes, rng: operators.gaussian(genomes[:, :1], rng)),
            **settings,
        )


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ((0, 0.5), [0.5, 0.5, 0.5]),
        (([0, 0, 0], [0.2, 0.4, 3]), [0.2, 0.4, 3]),
        ([(0, 0.2), (0, 0.4), (None, 3)], [0.2, 0.4, 3]),
        ({"high": 2}, [2, 2, 2]),
    ],
)
def test_bounds_setting_holds_from_the_start(bounds, expected):
    toolbox = toolboxes.create_string_toolbox(length=3, gene=(random.random,))
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=1, indpb=1)
    for algorithm in ("simple", "es"):
        result = evosoc.run(toolbox, algorithm=algorithm, bounds=bounds, generations=80, seed=1)
        assert result.best == pytest.approx(expected)


@pytest.mark.parametrize(
    ("bounds", "message"),
    [([(0, 1), (2, 5)], "two genes"), (5, r"\(low, high\)"), ((1, 0), "above")],
)
def test_invalid_bounds_are_rejected(bounds, message):
    with pytest.raises(evosoc.EvosocError, match=message):
        evosoc.run(problems.Sphere(length=2), bounds=bounds, seed=1)


def test_toolbox_constraints_apply_unless_disabled():
    toolbox = create_bit_toolbox()
    toolbox.register("constraints", lambda individual: sum(individual) - 5)
    assert evosoc.run(toolbox, generations=30, seed=1).best_fitness == 5
    assert evosoc.run(toolbox, generations=30, seed=1, constraints=None).best_fitness == 20


def test_local_search_worsens_no_objective():
    toolbox, settings = (
        toolboxes.create_two_objective_toolbox(),
        {"algorithm": "random", "generations": 0, "seed": 1},
    )
    before = evosoc.run(toolbox, **settings).scores * [1, -1]
    after = evosoc.run(toolbox, local_search="lamarck", **settings).scores * [1, -1]
    assert (after >= before).all()
    assert (after > before).any()


@pytest.mark.parametrize("penalty", [None, 0.01])
def test_local_search_raises_no_violation(penalty):
    settings = {
        "constraints": lambda individual: sum(individual) - 10,
        "penalty": penalty,
        "generations": 0,
    }
    before = evosoc.run(create_bit_toolbox(), seed=1, **settings)
    after = evosoc.run(create_bit_toolbox(), seed=1, local_search="lamarck", **settings)
    assert (after.violations <= before.violations).all()
    assert (
        after.scores[before.violations == 0].mean() > before.scores[before.violations == 0].mean()
    )


@pytest.mark.parametrize("algorithm", ["cma", "one-fifth", "es", "de", "ep"])
def test_islands_share_the_best_basin_only_through_migrants(algorithm):
    def count_basins(migrants):
        size = {} if algorithm in ("cma", "one-fifth") else {"population": 40}
        settings = {"islands": 4, "links": "complete", "interval": 7, "generations": 400} | size
        problem = problems.Rastrigin(length=5)
        result = evosoc.run(problem, algorithm=algorithm, migrants=migrants, seed=1, **settings)
        islands = np.split(result.genomes, 4)
        return len({tuple(np.median(island, axis=0).round()) for island in islands})

    assert count_basins(1) == 1 < count_basins(0)


def test_islands_report_the_mean_step_size():
    result = evosoc.run(problems.Sphere(), algorithm="one-fifth", islands=2, generations=9, seed=1)
    steps = [result.memory[f"{island}.steps"].item() * 10.24 for island in range(2)]
    assert result.record["step_size"] == pytest.approx(np.mean(steps))


def test_random_search_rejects_migrants():
    with pytest.raises(evosoc.EvosocError, match="no use for migrants"):
        evosoc.run(problems.OneMax(), algorithm="random", islands=2, seed=1)


@pytest.mark.parametrize("scale", [1e306, 1e160, 1e-170])
def test_history_statistics_hold_at_any_scale(scale):
    toolbox = create_bit_toolbox(lambda individual: (sum(individual) * scale,))
    result = evosoc.run(toolbox, generations=0, seed=1)
    ones = result.genomes.sum(axis=1)
    assert [result.record[name] / scale for name in ("mean", "std")] == pytest.approx(
        [ones.mean(), ones.std()]
    )


def test_dict_level_sets_several_parameters_of_a_function():
    levels = [{"size": 2, "rate": 3}, {"size": 4, "rate": 5}]
    unpacked = evosoc.sweep(lambda size, rate: size * rate, {"case": levels}, replicates=1, seed=1)
    packed = evosoc.sweep(lambda case: case["size"], {"case": levels}, replicates=1, seed=1)
    assert (unpacked.values.tolist(), packed.values.tolist()) == ([[6, 20]], [[2, 4]])
