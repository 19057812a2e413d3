"""Peers that have no build for evosoc's Python. `timing.PeerInterpreter` runs this file in theirs.

geatpy needs Python 3.10 and numpy 1. pygmo, pyoperon and elkai all install on 3.13.
"""

import os
import pickle
import sys
import time

import numpy as np

RASTRIGIN_BOUND = 5.12


def run_geatpy_onemax(population, length, generations):
    import geatpy

    bits = geatpy.crtbp(population, length)
    ones = bits.sum(axis=1, keepdims=True).astype(float)
    for _ in range(generations):
        parents = bits[geatpy.tour(ones - ones.min(), population, 3)]
        bits = geatpy.mutbin("BG", geatpy.xovdp(parents, 0.6), None, 1 / length)
        ones = bits.sum(axis=1, keepdims=True).astype(float)


def rastrigin(points, library=np):
    return (points**2 - 10 * library.cos(2 * np.pi * points) + 10).sum(axis=-1)


def run_geatpy_rastrigin(population, length, generations):
    import geatpy

    field = np.array([[-RASTRIGIN_BOUND] * length, [RASTRIGIN_BOUND] * length, [0] * length])
    points = np.random.default_rng().uniform(
        -RASTRIGIN_BOUND, RASTRIGIN_BOUND, (population, length)
    )
    costs = rastrigin(points)[:, None]
    for _ in range(generations):
        children = geatpy.xovdp(points[geatpy.tour(costs.max() - costs, population, 3)], 0.6)
        points = geatpy.mutgau("RI", children, field, 1 / length, 1.5)
        costs = rastrigin(points)[:, None]


def run_pygmo_rastrigin(seed, population, length, generations):
    import pygmo

    search = pygmo.sga(
        generations,
        0.6,
        1,
        1 / length,
        0.5 / (2 * RASTRIGIN_BOUND),
        3,
        "single",
        "gaussian",
        seed=seed,
    )
    pygmo.algorithm(search).evolve(pygmo.population(pygmo.rastrigin(length), population, seed=seed))


def run_pygmo_nsga2(seed, population, length):
    import pygmo

    search = pygmo.algorithm(pygmo.nsga2(100, 0.9, 20, 1 / length, 20, seed))
    return search.evolve(pygmo.population(pygmo.zdt(1, length), population, seed=seed)).get_f()


def time_elkai(distances):
    """The seconds of the search alone, without checking the matrix."""
    import elkai

    solver = elkai.DistanceMatrix(distances)
    start_time = time.perf_counter()
    solver.solve_tsp(runs=1)
    return time.perf_counter() - start_time


def run_operon(seed, primitives, inputs, targets):
    from pyoperon.sklearn import SymbolicRegressor

    SymbolicRegressor(
        allowed_symbols=",".join([*primitives, "constant", "variable"]),
        population_size=1000,
        generations=20,
        tournament_size=3,
        optimizer_iterations=0,
        local_search_probability=0.0,
        crossover_probability=0.9,
        mutation_probability=0.1,
        max_length=50,
        initialization_max_length=25,
        objectives=["mse"],
        n_threads=1,
        random_state=seed,
    ).fit(inputs.T, targets)


def count_operon_nodes(*arguments):
    """How many nodes that `operon_run` scores."""
    import pyoperon

    plain, totals = pyoperon.GeneticProgrammingAlgorithm, []

    class Watched(plain):
        def Run(self, rng, callback, *rest, **options):
            def note():
                sizes = [each.Genotype.Length for each in self.Individuals]
                totals.append((sum(sizes[:1000]), sum(sizes)))

            plain.Run(self, rng, note, *rest, **options)

    pyoperon.GeneticProgrammingAlgorithm = Watched
    run_operon(*arguments)
    pyoperon.GeneticProgrammingAlgorithm = plain
    # All that it holds, less the parents of the generation before, are new children.
    parents, everyone = np.transpose(totals)
    return int(parents[0] + (everyone[1:] - parents[:-1]).sum())


def fit_operon(seed, limit, inputs, targets, train_count):
    """Return the test R2 of the most accurate model after `limit` seconds."""
    from pyoperon.sklearn import SymbolicRegressor

    regressor = SymbolicRegressor(
        optimizer_iterations=3,
        objectives=["r2", "length"],
        population_size=300,
        pool_size=300,
        tournament_size=3,
        max_length=50,
        max_time=limit,
        generations=10**6,
        max_evaluations=10**12,
        n_threads=1,
        random_state=seed,
    ).fit(inputs[:train_count].copy(), targets[:train_count].copy())
    best = min(regressor.pareto_front_, key=lambda model: model["objective_values"][0])
    predictions = regressor.evaluate_model(best["tree"], np.asfortranarray(inputs[train_count:]))
    score = 1 - np.mean((predictions - targets[train_count:]) ** 2) / targets[train_count:].var()
    return -np.inf if np.isnan(score) else float(score)


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):
        name, arguments = pickle.load(sys.stdin.buffer)
        start_time = time.perf_counter()
        value = globals()[name](*arguments)
        pickle.dump((time.perf_counter() - start_time, value), replies)
        replies.flush()
