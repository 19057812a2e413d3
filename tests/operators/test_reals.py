"""Operators on real vectors, against DEAP and against theory."""

import random

import numpy as np
import pytest
import toolboxes
from deap import algorithms, base, tools
from scipy import stats

import evosoc
from evosoc import operators, problems

REAL_OPERATORS = {
    name: operator
    for name, operator in operators.catalogue().items()
    if operator.function.__module__.startswith("evosoc.operators.reals") and operator.accepts
}
LOW, HIGH = [0.0, -2.0, 5.0], [1.0, 3.0, 5.5]
PARENTS = [[0.05, 2.9, 5.2], [0.6, -1.0, 5.3]]
TRIAL_COUNT = 3000


@pytest.mark.parametrize(
    ("original", "keywords"),
    [
        (tools.cxBlend, {"alpha": 0.4}),
        (tools.cxSimulatedBinary, {"eta": 2}),
        (tools.cxSimulatedBinaryBounded, {"eta": 1.5, "low": LOW, "up": HIGH}),
        (tools.mutGaussian, {"mu": [0, 1, -1], "sigma": [1, 2, 0.1], "indpb": 0.6}),
        (tools.mutPolynomialBounded, {"eta": 2.5, "low": LOW, "up": HIGH, "indpb": 0.6}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_compiled_equivalent_has_deaps_distribution(original, keywords):
    slot = "mate" if original.__name__.startswith("cx") else "mutate"
    individual_class, toolbox = toolboxes.create_individual_class(), base.Toolbox()
    toolbox.register(slot, original, **keywords)
    toolbox.register("select", lambda members, count: members)
    toolbox.register("evaluate", toolboxes.sum_genes)
    rates = {"cxpb": slot == "mate", "mutpb": slot == "mutate"}
    start = [individual_class(genes) for genes in PARENTS * TRIAL_COUNT]
    result = evosoc.run(toolbox, population=start, generations=1, seed=1, **rates)
    assert result.plan[slot] == "twin"
    random.seed(1)
    actual, expected = (
        np.reshape(genes, (TRIAL_COUNT, 2, 3)).round(12)
        for genes in (result.genomes, algorithms.varAnd(start, toolbox, **rates))
    )
    # The sum of two children shows whether they share their random numbers as DEAP's do.
    for view in (
        lambda pairs: pairs.reshape(TRIAL_COUNT, -1),
        lambda pairs: pairs.sum(axis=1).round(9),
    ):
        assert stats.ks_2samp(view(actual), view(expected)).pvalue.min() > 1e-4


@pytest.mark.parametrize("shape", [(0, 3), (2, 1), (7, 33)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", REAL_OPERATORS)
def test_children_are_in_bounds_and_repeatable_and_parents_unchanged(name, dtype, shape, rng):
    operator, parents = (
        REAL_OPERATORS[name],
        rng.random((2, *shape)).astype(dtype)[: len(REAL_OPERATORS[name].parents)],
    )
    before = parents.copy()
    bounds = {"low": 0, "high": 1} if "low" in operator.settings_class.model_fields else {}
    children, repeated = (
        np.array(operator(*parents, np.random.default_rng(1), **bounds)) for _ in range(2)
    )
    assert children.dtype == dtype
    assert ((children >= 0) & (children <= 1)).all()
    assert (children == repeated).all()
    assert (parents == before).all()
    assert shape != (7, 33) or (children != parents).any()


def shift_out_of_bounds(individual):
    individual[:] = [gene + 50 for gene in individual]
    return (individual,)


@pytest.mark.parametrize(
    "settings",
    [
        {"mutate": "gaussian(sigma=9, rate=1)"},
        {"mutate": "gaussian(sigma=9, rate=1, low=-99, high=99)"},
        {"mutate": "mutGaussian(mu=0, sigma=9, indpb=1)"},
        {"mutate": "swap"},
        {"mutate": shift_out_of_bounds},
        {"mutate": evosoc.mutation(lambda genomes, rng: genomes + 50)},
        {"mate": "cxBlend(alpha=9)", "accelerate": False},
        *({"algorithm": name} for name in ("es", "ep", "de", "cma", "cultural", "one-fifth")),
    ],
)
def test_run_enforces_bounds_for_any_operator_or_algorithm(settings):
    def evaluate_within_bounds(individual):
        assert all(
            low <= gene <= high for low, gene, high in zip(LOW, individual, HIGH, strict=True)
        )
        return (sum(individual),)

    toolbox = problems.Sphere().toolbox()
    toolbox.register("population", operators.random_reals, low=LOW, high=HIGH)
    result = evosoc.run(
        toolbox, evaluate=evaluate_within_bounds, population=20, generations=30, seed=1, **settings
    )
    assert result.best_fitness > result.history["best"][0]


def test_vectors_keep_their_bounds_in_deaps_loop():
    toolbox = problems.Rastrigin(length=3).toolbox()
    toolbox.register("mutate", operators.gaussian, sigma=50)
    random.seed(1)
    start = toolbox.population(n=20)
    genes = np.array(algorithms.eaSimple(start, toolbox, 0.5, 1, 3, verbose=False)[0])
    assert np.abs(genes).max() == 5.12
    assert start[0].fitness.weights == (-1.0,)


def test_unbounded_vectors_may_leave_the_initial_range():
    toolbox = problems.Sphere().toolbox()
    toolbox.register(
        "population",
        operators.random_reals,
        length=3,
        low=5,
        high=6,
        bounded=False,
        weights=(-1.0,),
    )
    assert evosoc.run(toolbox, algorithm="cma", target=1e-9, seed=1).stopped_by == "target"


def test_gaussian_spread_uses_population_standard_deviation(rng):
    genomes = 1e6 + rng.normal(0, [1e-3, 1, 50], (4000, 3))
    offsets = operators.gaussian_spread(genomes, rng, rate=1) - genomes
    assert offsets.std(axis=0) == pytest.approx(genomes.std(axis=0), rel=0.05)
    with pytest.raises(evosoc.EvosocError, match="whole population"):
        operators.gaussian_spread([1.0, 2.0])


def test_arithmetic_children_lie_on_the_line(rng):
    first, second = operators.arithmetic([[0.0, 4.0]], [[4.0, 0.0]], rng, share=0.25)
    assert (first.tolist(), second.tolist()) == ([[1, 3]], [[3, 1]])


@pytest.mark.parametrize(
    ("message", "settings"),
    [
        ("outside the bounds", {"population": np.full((4, 10), 6.0)}),
        ("does not fit 10 genes", {"mutate": "gaussian(sigma=(1, 2))"}),
        ("above high", {"mate": "sbx(low=9)"}),
        ("works on integers|works on bits", {"mutate": "reset(high=3)"}),
        ("works on permutations", {"mate": "order"}),
    ],
)
def test_run_rejects_invalid_real_settings(message, settings):
    with pytest.raises(evosoc.EvosocError, match=message):
        evosoc.run(problems.Sphere(), generations=2, seed=1, **settings)
