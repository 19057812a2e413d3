"""The calls that wrote `fixtures/format1` under commit 0730b4e.

The directories hold digests of the bytecode of the user functions here, so those must not change.
Each program takes an output directory and a budget scale. The directories were written at scale 1,
and `extended.json` holds what 0730b4e gave at scale 2.
"""

import random

import pandas as pd
from deap import base, creator, tools

import evosoc
from evosoc import operators, problems

creator.create("Format1Fitness", base.Fitness, weights=(1.0,))
creator.create("Format1Set", set, fitness=creator.Format1Fitness)


def evaluate_subset(subset):
    subset.total = sum(subset)
    return (-abs(subset.total - 400),)


def cross_subsets(first, second):
    shared = first & second
    first |= second
    second &= shared
    return first, second


def mutate_subset(subset):
    subset ^= {random.randrange(50)}
    return (subset,)


def sample_item():
    return random.randrange(50)


@evosoc.fitness(kind="noisy")
def count_ones_with_noise(genomes, rng):
    return genomes.sum(axis=1) + rng.integers(-2, 3, len(genomes))


def simulate_adoption(contacts, probability, rng):
    return rng.binomial(100, 1 - (1 - probability) ** contacts)


def create_subset_toolbox():
    toolbox = base.Toolbox()
    toolbox.register("individual", tools.initRepeat, creator.Format1Set, sample_item, 4)
    toolbox.register("evaluate", evaluate_subset)
    toolbox.register("mate", cross_subsets)
    toolbox.register("mutate", mutate_subset)
    toolbox.register("select", tools.selTournament, tournsize=2)
    return toolbox


def create_noisy_toolbox():
    toolbox = base.Toolbox()
    toolbox.register("population", operators.random_bits, length=20)
    toolbox.register("evaluate", count_ones_with_noise)
    toolbox.register("mate", operators.one_point)
    toolbox.register("mutate", operators.flip_bits)
    toolbox.register("select", operators.tournament)
    return toolbox


def define_run(create_subject, **settings):
    def run(out, scale):
        return evosoc.run(create_subject(), generations=3 * scale, seed=1, out=out, **settings)

    return run


def run_comparison(out, scale):
    return evosoc.compare(
        problems.OneMax(length=20),
        {"select": ["tournament", "rank"]},
        population=10,
        evaluations=60,
        target=16,
        control=True,
        replicates=3 * scale,
        seed=1,
        workers=1,
        out=out,
    )


def run_sweep(out, scale):
    factors = {"contacts": [1, 4], "probability": [0.05, 0.1]}
    return evosoc.sweep(
        simulate_adoption, factors, replicates=2 * scale, seed=1, workers=1, out=out
    )


def run_sensitivity(out, scale):
    ranges = {"contacts": range(1, 9), "probability": (0.0, 0.2)}
    return evosoc.sensitivity(
        simulate_adoption, ranges, samples=4, replicates=scale, seed=1, workers=1, out=out
    )


def run_reproduction(out, scale):
    return evosoc.reproduce("axelrod", runs=2 * scale, seed=1, workers=1, out=out)


RUNS = {
    "arrays": define_run(lambda: problems.OneMax(length=40), population=10),
    "objects": define_run(create_subset_toolbox, population=10),
    "noisy": define_run(create_noisy_toolbox, population=10),
    "cma": define_run(lambda: problems.Sphere(length=3), algorithm="cma"),
    "islands": define_run(lambda: problems.Trap(), population=12, islands=3, interval=2),
    "xcs": define_run(lambda: problems.Multiplexer(bits=6, system="xcs", trials=50), population=30),
}
STUDIES = {
    "comparison": run_comparison,
    "sweep": run_sweep,
    "sensitivity": run_sensitivity,
    "reproduction": run_reproduction,
}


def create_regression():
    rows = range(20)
    table = {
        "mass": [500 + 90 * row for row in rows],
        "year": [1990 + row * 7 % 20 for row in rows],
    }
    table["cost"] = [mass * mass for mass in table["mass"]]
    return problems.Regression(data=pd.DataFrame(table), train_rows=15)
