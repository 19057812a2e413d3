"""The travelling salesman against its peers, on one core.

DIRECTORY holds TSPLIB instances and optima.csv, with the columns name and optimum.
"""

import argparse
import array
import csv
import statistics
from pathlib import Path

import numpy as np
import peers
from timing import (
    add_interpreter_option,
    compare_timings,
    create_timer,
    pin_to_one_core,
    print_header,
    run_python,
)

import evosoc
from evosoc.problems import TSP

MEMORY_SCRIPT = """
import sys, time, evosoc
began = time.perf_counter()
evosoc.run(evosoc.problems.TSP(data=sys.argv[1]), seconds=30, seed=0)
print(time.perf_counter() - began)
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def compute_matrix(problem):
    cities = np.arange(len(problem.places.names))
    return problem.places.distances.compute_between(
        cities, np.broadcast_to(cities, (len(cities),) * 2)
    )


def benchmark_textbook(instances):
    from deap import base, creator, tools

    problem = TSP(data=instances["kroA100"][0], preset="textbook")
    distances, rng = compute_matrix(problem), np.random.default_rng(0)
    creator.create("Shortest", base.Fitness, weights=(-1.0,))
    creator.create("Route", array.array, typecode="i", fitness=creator.Shortest)

    def length(route):
        cities = np.frombuffer(route, np.int32)
        return (distances[cities[:-1], cities[1:]].sum() + distances[cities[-1], cities[0]],)

    def clone_quickly(route):
        clone = creator.Route(route)
        clone.fitness.wvalues = route.fitness.wvalues
        return clone

    toolbox = base.Toolbox()
    toolbox.register(
        "population", lambda n: [creator.Route(rng.permutation(100)) for _ in range(n)]
    )
    toolbox.register("evaluate", length)
    toolbox.register("clone", clone_quickly)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", tools.cxOrdered)
    toolbox.register("mutate", tools.mutInversion)
    settings = {"population": 300, "generations": 500, "cxpb": 0.7, "mutpb": 0.2}
    time_peer = create_timer(lambda seed: peers.run_ea_simple(toolbox, seed, **settings))
    same = settings | {"algorithm": "simple", "select.size": 3, "elite": 0}
    print_header()
    time_evosoc = create_timer(lambda seed: evosoc.run(problem, seed=seed, **same).history)
    compare_timings("The book's GA on kroA100: DEAP on arrays", time_evosoc, time_peer, "40x")
    time_evosoc = create_timer(lambda seed: evosoc.run(toolbox, seed=seed, **settings).history)
    compare_timings("That DEAP toolbox unchanged: eaSimple", time_evosoc, time_peer, "")


def count_optima(instances):
    print("| Instance | Optimum in 10 seeds | Median seconds |\n|---|--:|--:|")
    for name, (path, optimum, size) in instances.items():
        if size <= 1002:
            results = [evosoc.run(TSP(data=path), seed=seed) for seed in range(10)]
            hits = sum(result.best_fitness == optimum for result in results)
            print(f"| {name} | {hits} | {statistics.median(run.seconds for run in results):.2f} |")


def compare_with_elkai(instances, older):
    print("| Instance | evosoc to 0.1% | One elkai run | Ratio |\n|---|--:|--:|--:|")
    ratios = []
    for name, (path, optimum, size) in instances.items():
        if 400 <= size <= 2400:
            goal = {"target": optimum * 1.001, "seconds": 60}
            time_evosoc = create_timer(
                lambda seed, path=path, goal=goal: evosoc.run(TSP(data=path), seed=seed, **goal)
            )
            evosoc_value = statistics.median(map(time_evosoc, range(5)))
            _, peer = older.call("time_elkai", compute_matrix(TSP(data=path)).astype(int).tolist())
            ratios.append(peer / evosoc_value)
            print(
                f"| {name} | {evosoc_value:.2f} s | {peer:.1f} s | {peer / evosoc_value:.0f}x |",
                flush=True,
            )
    print(f"| Geometric mean | | | {statistics.geometric_mean(ratios):.0f}x |")


def compare_with_fast_tsp(instances):
    import fast_tsp

    print("| Over the optimum after 30 s | evosoc | fast-tsp |\n|---|--:|--:|")
    for name, (path, optimum, size) in instances.items():
        if size >= 2000:
            problem = TSP(data=path)
            evosoc_value = evosoc.run(problem, seconds=30, seed=0).best_fitness
            # fast-tsp takes no distance above 65,535, so larger ones are scaled down for it.
            distances = compute_matrix(problem)
            distances *= min(1, 65_535 / distances.max())
            tour = fast_tsp.find_tour(distances.round().astype(np.int32), 30, max_threads=1)
            gaps = (
                f"{length / optimum - 1:.3%}" for length in (evosoc_value, problem.length(tour))
            )
            print(f"| {name} | {' | '.join(gaps)} |", flush=True)


def measure_memory(instances):
    name, (path, _, _) = list(instances.items())[-1]
    elapsed, peak = map(float, run_python("-c", MEMORY_SCRIPT, path).split())
    print(f"{name} with seconds=30 takes {elapsed:.1f} s, and peaks at {peak / 1024:.0f} MB.")


PARTS = {
    result.__name__: result
    for result in (benchmark_textbook, count_optima, compare_with_fast_tsp, measure_memory)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", choices=PARTS, nargs="*", default=PARTS)
    add_interpreter_option(parser, "--older")
    options = parser.parse_args()
    entries = []
    for row in csv.DictReader((options.directory / "optima.csv").read_text().splitlines()):
        for path in options.directory.glob(f"{row['name']}.*tsp"):
            try:
                entries.append(
                    (len(TSP(data=path).places.names), row["name"], path, int(row["optimum"]))
                )
            except evosoc.EvosocError as error:
                print(f"Left out: {error}")
    instances = {name: (path, optimum, size) for size, name, path, optimum in sorted(entries)}
    pin_to_one_core()
    evosoc.run(TSP(cities=400), seed=0)
    for part in options.only:
        print()
        PARTS[part](instances)
    if options.older:
        print()
        compare_with_elkai(instances, options.older)


if __name__ == "__main__":
    main()
