"""Among settings that are truly equal, a winner is named no more often than the tests' level."""

import collections
import random

import numpy as np
import pytest
from deap import base

import evosoc
from evosoc import operators
from evosoc.studies.execution.runner import reuse_workers

pytestmark = pytest.mark.usefixtures("send_test_module_by_value")

STUDY_COUNT = 2000
MODULE_RNG = np.random.default_rng(0)
PLACE_VALUES = 2.0 ** -np.arange(1, 21)


@evosoc.fitness(kind="deterministic")
def decode_fraction(genomes, rng):
    return genomes @ PLACE_VALUES


@evosoc.fitness(kind="deterministic")
def count_ones(genomes, rng):
    return genomes.sum(axis=1)


@evosoc.fitness(kind="noisy")
def draw_noise(genomes, rng):
    return rng.normal(size=len(genomes))


def add_module_noise(genomes, rng):
    return genomes.sum(axis=1) + MODULE_RNG.normal(0, 2, len(genomes))


# Under the function's own name, a worker would look for the operator in this module.
count_ones_with_noise = evosoc.fitness(add_module_noise, kind="noisy")


def crash_at_random(generation):
    if random.random() < 0.1:
        raise RuntimeError("A simulated crash.")
    return 0


SIZES = {"population": [8, 40]}
LOCAL_SEARCH = {"variant": {"plain": {}, "learning": {"local_search": "lamarck", "tries": 4}}}
CRASHES = {"metrics": {"crash": crash_at_random}}
# Random search is one algorithm at any population size, and nothing can learn from pure noise.
SCENARIOS = {
    "unspent budget": (decode_fraction, SIZES, {"evaluations": 72}),
    "target with ties": (count_ones, SIZES, {"target": 14, "evaluations": 80}),
    "noise": (count_ones_with_noise, SIZES, {"evaluations": 40}),
    "noisy target": (count_ones_with_noise, SIZES, {"target": 12, "evaluations": 40}),
    "local search": (draw_noise, LOCAL_SEARCH, {"population": 4, "evaluations": 20}),
    "local search to a target": (
        draw_noise,
        LOCAL_SEARCH,
        {"population": 4, "evaluations": 20, "target": -0.5},
    ),
    "failures": (count_ones, {"cxpb": [0.5, 0.5]}, {"population": 8, "generations": 2} | CRASHES),
    "workers": (count_ones_with_noise, SIZES, {"evaluations": 40}),
}


def find_winner(name, seed, pool):
    evaluate, factors, settings = SCENARIOS[name]
    toolbox = base.Toolbox()
    toolbox.register("population", operators.random_bits, length=20)
    toolbox.register("select", operators.tournament)
    toolbox.register("mate", operators.one_point)
    toolbox.register("mutate", operators.flip_bits)
    toolbox.register("evaluate", evaluate)
    return evosoc.compare(
        toolbox,
        factors,
        algorithm="simple" if name == "failures" else "random",
        replicates=10,
        rescores=3,
        paired=name != "failures" and seed % 2 == 0,
        workers=pool if name == "workers" else 1,
        seed=seed,
        **settings,
    ).winner


@pytest.mark.filterwarnings("ignore:.* runs failed")
@pytest.mark.slow
def test_equal_settings_have_a_winner_in_at_most_6_5_percent_of_studies():
    studies_per_scenario = STUDY_COUNT // len(SCENARIOS)
    winner_counts = collections.Counter()
    with reuse_workers(2) as pool:
        for index, name in enumerate(SCENARIOS):
            for seed in range(index * studies_per_scenario, (index + 1) * studies_per_scenario):
                winner_counts[name] += find_winner(name, seed, pool) is not None
    assert winner_counts.total() <= 0.065 * STUDY_COUNT
    # 5% and over three standard errors, so that one biased scenario cannot hide among the others.
    assert max(winner_counts.values()) <= 0.1 * studies_per_scenario
