"""GP and learning agents against DEAP and pyoperon, on one core."""

import argparse

import numpy as np
import tree_peers
from deap.base import Toolbox
from timing import (
    add_interpreter_option,
    compare_timings,
    create_timer,
    measure_seconds,
    pin_to_one_core,
    print_header,
    run_python,
)

import evosoc
from evosoc import operators, problems
from evosoc.operators import trees
from evosoc.problems.utility import compute_easy_utility

ARITHMETIC = ["add", "sub", "mul", "div"]
MEMORY_SCRIPT = """
import evosoc, numpy, pandas
table = pandas.DataFrame(numpy.random.default_rng(0).uniform(1, 5, (10**6, 5)))
table["y"] = table[0] / table[1] + table[2]
problem = evosoc.problems.Regression(data=table)
problem.describe(evosoc.run(problem, generations=2).best)
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def generate_pagie(rows):
    inputs = np.random.default_rng(0).uniform(-5, 5, (2, rows))
    return inputs, (1 / (1 + inputs**-4.0)).sum(axis=0)


def run_evosoc(seed, primitives, inputs, targets, **settings):
    pset = trees.primitive_set(["x", "y"], primitives)
    toolbox = Toolbox()
    toolbox.register("population", operators.random_trees, pset=pset, max_size=50)
    toolbox.register("evaluate", operators.squared_error, pset=pset, inputs=inputs, targets=targets)
    toolbox.register("select", operators.tournament, size=3)
    toolbox.register("mate", operators.subtree_crossover, pset=pset)
    toolbox.register("mutate", operators.subtree_mutation, pset=pset)
    return evosoc.run(
        toolbox, population=1000, generations=20, cxpb=0.9, mutpb=0.1, seed=seed, **settings
    )


def benchmark_large(older, name, primitives, target):
    """Seconds for 10^9 node-rows. On both sides the nodes are counted in an untimed twin run."""
    data = generate_pagie(10_000)

    def time_evosoc(seed):
        sizes = {"size": lambda generation: generation.genomes["size"].mean()}
        history = run_evosoc(seed, primitives, *data, metrics=sizes).history
        nodes = history["size"] @ np.diff(history["evaluations"], prepend=0)
        return measure_seconds(run_evosoc, seed, primitives, *data) * 1e5 / nodes

    def time_peer(seed):
        _, nodes = older.call("count_operon_nodes", seed, primitives, *data)
        return older.seconds("run_operon", seed, primitives, *data) * 1e5 / nodes

    compare_timings(
        f"{name}, for 10^9 node-rows: pyoperon", time_evosoc, time_peer, target, repeats=3
    )


def run_agents(seed, count):
    pset = problems.Utility().create_learner().pset
    agents = evosoc.Agents(
        count, pset, (0, 100), memory=30, inputs=lambda elapsed: (elapsed, 100 - elapsed), seed=seed
    )
    for _ in range(100):
        elapsed = agents.act()
        agents.observe(compute_easy_utility(elapsed, 100 - elapsed))


def create_market_timer(firms):
    return lambda seed: (
        measure_seconds(
            lambda: evosoc.run(problems.Cournot(firms=firms, memory=30), generations=99, seed=seed)
        )
        / firms
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_interpreter_option(parser, "--older", required=True)
    options = parser.parse_args()
    older = options.older
    pin_to_one_core()
    print_header()
    data = generate_pagie(100)
    time_evosoc = create_timer(lambda seed: run_evosoc(seed, ARITHMETIC, *data))
    compare_timings(
        "GP: pyoperon",
        time_evosoc,
        lambda seed: older.seconds("run_operon", seed, ARITHMETIC, *data),
        "2x",
    )
    compare_timings(
        "GP: DEAP",
        time_evosoc,
        create_timer(lambda seed: tree_peers.run_regression(seed, *data)),
        "40x",
    )
    benchmark_large(older, "Large GP", ARITHMETIC, "3x")
    benchmark_large(older, "The same with exp and log", [*ARITHMETIC, "exp", "log"], "2x")
    compare_timings(
        "A 30-memory agent: DEAP",
        create_timer(lambda seed: run_agents(seed, 1)),
        create_timer(lambda seed: tree_peers.run_agent(seed, compute_easy_utility)),
        "30x",
        repeats=9,
    )
    compare_timings(
        "Each of 1,000 firms in a market: one alone",
        create_market_timer(1000),
        create_market_timer(1),
        "1x",
        repeats=1,
    )
    print(
        f"\nA million rows peak at {int(run_python('-c', MEMORY_SCRIPT)) / 1024:.0f} MB "
        f"(target: 1,000)."
    )


if __name__ == "__main__":
    main()
