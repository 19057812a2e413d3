"""Real vectors and several objectives against their peers, on one core.

Rastrigin has 1,000 x 30 genes for 200 generations: tournaments of 3, two-point crossover
at 0.6, and normal noise of 0.5 on one gene a genome. NSGA-II runs on ZDT1 for 100 generations.
"""

import argparse
import array
import random
import statistics

import jax
import moocore
import peers
from deap import algorithms, base, benchmarks, cma, creator, tools
from older_peers import RASTRIGIN_BOUND, rastrigin
from timing import (
    add_interpreter_option,
    compare_timings,
    create_timer,
    pin_to_one_core,
    print_header,
)

import evosoc

SIZE, LENGTH, GENERATIONS = 1000, 30, 200


def create_deap_toolbox(weights, evaluate, low, high):

    name = f"Vector{len(weights)}"
    creator.create(f"{name}Fitness", base.Fitness, weights=weights)
    creator.create(name, array.array, typecode="d", fitness=getattr(creator, f"{name}Fitness"))
    toolbox = base.Toolbox()
    toolbox.register("gene", random.uniform, low, high)
    toolbox.register("individual", tools.initRepeat, getattr(creator, name), toolbox.gene, LENGTH)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", evaluate)
    return toolbox


def benchmark_rastrigin(older, geatpy):

    size = {"population": SIZE, "generations": GENERATIONS}
    settings = size | {"cxpb": 0.6, "mutpb": 1.0}
    operators = {"mate": "two_point", "mutate": "gaussian(sigma=0.5)"}
    problem = evosoc.problems.Rastrigin(length=LENGTH)
    time_evosoc = create_timer(
        lambda seed: evosoc.run(problem, seed=seed, **settings, **operators).history
    )
    shape = (SIZE, LENGTH, GENERATIONS)
    if geatpy:
        compare_timings(
            "Rastrigin: geatpy",
            time_evosoc,
            lambda _: geatpy.seconds("run_geatpy_rastrigin", *shape),
            "2x",
        )
    compare_timings(
        "Rastrigin: pygmo, with its C++ Rastrigin",
        time_evosoc,
        lambda seed: older.seconds("run_pygmo_rastrigin", seed, *shape),
        "2x",
    )
    evosax = peers.create_evosax_run(
        lambda genes: rastrigin(genes, jax.numpy), SIZE, LENGTH, GENERATIONS, 0.02
    )
    compare_timings("Rastrigin: evosax", time_evosoc, create_timer(evosax), "2x")
    toolbox = create_deap_toolbox((-1.0,), benchmarks.rastrigin, -RASTRIGIN_BOUND, RASTRIGIN_BOUND)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.5, indpb=1 / LENGTH)
    compare_timings(
        "Rastrigin as an unchanged DEAP toolbox: eaSimple",
        create_timer(lambda seed: evosoc.run(toolbox, seed=seed, **settings).history),
        create_timer(lambda seed: peers.run_ea_simple(toolbox, seed, **size)),
        "",
        repeats=1,
    )


def benchmark_nsga2(older, size, target):

    volumes = {"evosoc": [], "pygmo": []}

    def time_evosoc(seed):
        result = evosoc.run(evosoc.problems.ZDT1(), population=size, generations=100, seed=seed)
        volumes["evosoc"].append(result.history["hypervolume"].iloc[-1])

    def time_peer(seed):
        elapsed, scores = older.call("run_pygmo_nsga2", seed, size, LENGTH)
        volumes["pygmo"].append(moocore.hypervolume(scores, ref=[1.1, 1.1]))
        return elapsed

    compare_timings(
        f"NSGA-II at {size:,}: pygmo",
        create_timer(time_evosoc),
        time_peer,
        target,
        repeats=30 if size < 500 else 5,
    )
    medians = " | ".join(f"{statistics.median(values):.4f}" for values in volumes.values())
    print(f"| Its hypervolume | {medians} | | |")


def benchmark_cma():

    def toolbox():
        cma_toolbox = base.Toolbox()
        strategy = cma.Strategy([2.0] * LENGTH, 3.0)
        cma_toolbox.register("generate", strategy.generate, creator.Vector1)
        cma_toolbox.register("update", strategy.update)
        cma_toolbox.register("evaluate", benchmarks.rosenbrock)
        return cma_toolbox

    time_peer = create_timer(lambda _: algorithms.eaGenerateUpdate(toolbox(), 500, verbose=False))
    problem = evosoc.problems.Rosenbrock(length=LENGTH)
    time_evosoc = create_timer(
        lambda seed: evosoc.run(problem, algorithm="cma", generations=500, seed=seed).history
    )
    compare_timings("CMA-ES on Rosenbrock: eaGenerateUpdate", time_evosoc, time_peer, "")
    time_evosoc = create_timer(
        lambda seed: evosoc.run(toolbox(), generations=499, seed=seed).history
    )
    compare_timings("The same as an unchanged DEAP toolbox", time_evosoc, time_peer, "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_interpreter_option(parser, "--older", required=True)
    add_interpreter_option(parser, "--geatpy")
    options = parser.parse_args()
    pin_to_one_core()
    print_header()
    benchmark_nsga2(options.older, 100, "2x")
    benchmark_nsga2(options.older, 1000, "10x")
    benchmark_rastrigin(options.older, options.geatpy)
    benchmark_cma()


if __name__ == "__main__":
    main()
