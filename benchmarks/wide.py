"""Everything at a small size, the default size and ten times that, on one core.

python benchmarks/wide.py [problems] [algorithms] [operators] [toolboxes] [commands]
"""

import functools
import os
import random
import sys
import tempfile
import tracemalloc
import warnings
from pathlib import Path

import peers
from deap import tools
from timing import measure_seconds, pin_to_one_core, run_python

import evosoc
from evosoc import problems
from evosoc.runner.compatibility import list_compatible_algorithms, list_compatible_operators
from evosoc.runner.config import resolve_run_config

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
import toolboxes

SCALES = (0.2, 1, 10)
SIZED = {"tsp": "cities", "crowd": "agents"}


def measure_best_time(work):
    """The best of a few tries, after one that compiles."""
    first = measure_seconds(work)
    return min(measure_seconds(work) for _ in range(3 if first < 1 else 1))


def print_heading(title):
    print(f"\n| {title} | Small | Default | Ten times | Time grows | Memory grows |")
    print("|---|--:|--:|--:|--:|--:|")


def measure_scaling(label, problem, field="population", generations=10, **settings):
    """Milliseconds a generation, and the growth from the default size to ten times it."""
    config = resolve_run_config(problem, settings)
    field = config.defaults.sized_by or field
    default_size = getattr(config.problem, field, None) or config.options.population or 100
    times, peaks = [], []
    for scale in SCALES:
        sizes = {field: max(round(default_size * scale), min(default_size, 20))}
        if field == "agents":
            sizes["side"] = round(config.problem.side * scale**0.5)
        if label == "society":
            sizes[field] = round(sizes[field] ** 0.5) ** 2
        work = functools.partial(
            evosoc.run, problem, seed=0, generations=generations, **settings | sizes
        )
        times.append(1000 * measure_best_time(work) / (generations + 1))
        tracemalloc.start()
        work(generations=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    cells = " | ".join(f"{value:.3g} ms" for value in times)
    print(
        f"| {label} | {cells} | {times[2] / times[1]:.1f}x | {peaks[2] / peaks[1]:.1f}x |",
        flush=True,
    )


def benchmark_problems():
    print_heading("Problem")
    for name, problem in problems.PROBLEMS.items():
        slow = name.startswith(("crowd-", "digits-"))
        measure_scaling(name, problem, SIZED.get(name, "population"), 1 if slow else 10)


def benchmark_algorithms():
    print_heading("Algorithm")
    problem = problems.Ackley(length=20)
    for name in list_compatible_algorithms(resolve_run_config(problem, {})):
        measure_scaling(name, problem, algorithm=name)


def benchmark_operators():
    print_heading("Operator")
    seen = set()
    hosts = (problems.Trap(length=120), problems.Ackley(length=20), problems.TSP(cities=150))
    for problem in (*hosts, problems.Sequence(), problems.Regression()):
        for slot in ("select", "mate", "mutate"):
            for name in list_compatible_operators(
                resolve_run_config(problem, {"algorithm": "simple"}), slot
            ):
                if name not in seen:
                    seen.add(name)
                    measure_scaling(name, problem, algorithm="simple", **{slot: name})


def _generate_deap_toolboxes():
    """DEAP's own operators, and toolboxes of every kind of individual."""
    unit, reals = {"low": 0.0, "up": 1.0, "eta": 20}, {"gene": (random.random,), "length": 30}
    slots = [
        ("select", tools.selRoulette, {}, {}),
        ("select", tools.selStochasticUniversalSampling, {}, {}),
        ("select", tools.selBest, {}, {}),
        ("select", tools.selLexicase, {}, {}),
        (
            "select",
            tools.selDoubleTournament,
            {"fitness_size": 3, "parsimony_size": 1.4, "fitness_first": True},
            {},
        ),
        ("mate", tools.cxOnePoint, {}, {}),
        ("mate", tools.cxUniform, {"indpb": 0.5}, {}),
        ("mutate", tools.mutShuffleIndexes, {"indpb": 0.05}, {}),
        ("mutate", tools.mutInversion, {}, {}),
        ("mate", tools.cxBlend, {"alpha": 0.1}, reals),
        ("mate", tools.cxSimulatedBinary, {"eta": 20}, reals),
        ("mutate", tools.mutPolynomialBounded, unit | {"indpb": 0.1}, reals),
    ]
    for slot, function, settings, genes in slots:
        toolbox = toolboxes.create_string_toolbox(**{"length": 60} | genes)
        if genes:
            toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.1, indpb=0.1)
        toolbox.register(slot, function, **settings)
        yield function.__name__, toolbox
    kinds = ("array", "ndarray", "integer", "set", "ragged", "two_objective", "decorated")
    for kind in (*kinds, "tree"):
        yield kind, getattr(toolboxes, f"create_{kind}_toolbox")()


def sum_seconds_over_seeds(work):
    """The two sides draw different numbers, and tree sizes vary, so one seed would mislead."""
    work(0)
    return sum(measure_seconds(work, seed) for seed in range(1, 9))


def benchmark_toolboxes():
    print("\n| DEAP's time over evosoc's | 20 | 100 | 1,000 |\n|---|--:|--:|--:|")
    for name, toolbox in _generate_deap_toolboxes():
        ratios = []
        for size in (20, 100, 1000):
            run = {
                "population": size,
                "generations": 40 if size < 1000 else 5,
                "cxpb": 0.5,
                "mutpb": 0.2,
            }
            time_evosoc = sum_seconds_over_seeds(
                lambda seed, box=toolbox, run=run: evosoc.run(box, seed=seed, **run)
            )
            ratios.append(
                sum_seconds_over_seeds(functools.partial(peers.run_ea_simple, toolbox, **run))
                / time_evosoc
            )
        print(f"| {name} | {' | '.join(f'{value:.2f}x' for value in ratios)} |", flush=True)


def benchmark_commands():
    print("\n| Command | First use | Later |\n|---|--:|--:|")
    lines = ["list", "compare trap --vary select=tournament,rank", "reproduce axelrod"]
    for line in lines + [f"run {name}" for name in problems.PROBLEMS]:
        with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
            times = [measure_seconds(run_python, "-m", "evosoc", *line.split()) for _ in range(2)]
        print(f"| `evosoc {line}` | {times[0]:.1f} s | {times[1]:.1f} s |", flush=True)


PARTS = {
    "problems": benchmark_problems,
    "algorithms": benchmark_algorithms,
    "operators": benchmark_operators,
    "toolboxes": benchmark_toolboxes,
    "commands": benchmark_commands,
}

if __name__ == "__main__":
    pin_to_one_core()
    warnings.simplefilter("ignore", evosoc.EvosocWarning)
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
