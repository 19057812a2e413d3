"""Single runs against their peers, on one core. A peer that is not installed is left out."""

import argparse
import importlib.util

import numpy as np
import peers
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
from evosoc import problems
from evosoc.problems.dilemma import Game, lookup_players

MEMORY_SCRIPT = """
import evosoc
evosoc.run(evosoc.problems.OneMax(length=1000), population=10_000, generations=20).history
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def benchmark_onemax(name, population, length, generations, geatpy, targets):
    problem, size = (
        problems.OneMax(length=length),
        {"population": population, "generations": generations},
    )
    time_evosoc = create_timer(
        lambda seed: evosoc.run(problem.toolbox(), seed=seed, **size).history
    )
    shape = (population, length, generations)
    library, on_arrays, numpy_target = targets
    if geatpy:
        compare_timings(
            f"{name}: geatpy",
            time_evosoc,
            lambda _: geatpy.seconds("run_geatpy_onemax", *shape),
            library,
        )
    if importlib.util.find_spec("evosax"):
        compare_timings(
            f"{name}: evosax",
            time_evosoc,
            create_timer(peers.create_evosax_onemax(*shape)),
            library,
            repeats=3,
        )
    if on_arrays:
        toolbox = peers.create_deap_onemax(length, arrays=True)
        compare_timings(
            f"{name}: DEAP on arrays",
            time_evosoc,
            create_timer(lambda seed: peers.run_ea_simple(toolbox, seed, **size)),
            on_arrays,
        )
    compare_timings(
        f"{name}: a numpy loop",
        time_evosoc,
        create_timer(lambda seed: peers.run_numpy_onemax(seed, *shape)),
        numpy_target,
    )


def benchmark_toolbox(name, toolbox, target, **settings):
    time_evosoc = create_timer(lambda seed: evosoc.run(toolbox, seed=seed, **settings).history)
    compare_timings(
        f"{name}: eaSimple",
        time_evosoc,
        create_timer(lambda seed: peers.run_ea_simple(toolbox, seed, **settings)),
        target,
    )


def create_round_robin_timer(noise):
    def play(seed):
        rng = np.random.default_rng(seed)
        genomes = rng.integers(0, 2, (1000, 70))
        return measure_seconds(
            lambda: Game(noise=noise).play_round_robin(lookup_players(genomes), rng)
        )

    return play


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_interpreter_option(parser, "--geatpy")
    geatpy = parser.parse_args().geatpy
    pin_to_one_core()
    print_header()
    settings = {"population": 300, "generations": 200, "cxpb": 0.6, "mutpb": 1.0}
    lists, arrays = peers.create_deap_onemax(100), peers.create_deap_onemax(100, arrays=True)
    benchmark_toolbox("OneMax, an unchanged DEAP toolbox", lists, "10x", **settings)
    benchmark_toolbox(
        "The same at DEAP's tutorial settings",
        lists,
        "10x",
        population=300,
        generations=40,
        cxpb=0.5,
        mutpb=0.2,
    )
    benchmark_toolbox(
        "OneMax, nothing to accelerate", peers.hide_operators(lists), "1x", **settings
    )
    benchmark_toolbox(
        "The same on arrays with a quick clone", peers.hide_operators(arrays), "1x", **settings
    )
    benchmark_toolbox(
        "The same with 20 individuals",
        peers.hide_operators(arrays),
        "1x",
        **settings | {"population": 20},
    )
    compare_timings(
        "Axelrod: DEAP",
        create_timer(lambda seed: evosoc.run(problems.Axelrod().toolbox(), seed=seed).history),
        create_timer(peers.run_deap_axelrod),
        "30x",
    )
    games = 1000 * 999 / 2
    compare_timings(
        "Round robin of 1,000: DEAP's rate",
        create_round_robin_timer(0),
        lambda seed: measure_seconds(peers.run_deap_axelrod, seed) * games / (50 * 190),
        "400x",
    )
    compare_timings(
        "`evosoc --help`: `import numpy`",
        create_timer(lambda _: run_python("-m", "evosoc", "--help")),
        create_timer(lambda _: run_python("-c", "import numpy")),
        "0.33x",
    )
    benchmark_onemax("OneMax", 300, 100, 200, geatpy, ("3x", "40x", ""))
    benchmark_onemax("Large OneMax", 10_000, 1000, 20, geatpy, ("20x", "", "2x"))
    if importlib.util.find_spec("axelrod"):
        compare_timings(
            "The round robin with 5% noise: axelrod's rate",
            create_round_robin_timer(0.05),
            lambda seed: peers.time_axelrod_library(seed, 0.05) * games / 190,
            "1,000x",
            repeats=3,
        )
    print(
        f"\nLarge OneMax peaks at {int(run_python('-c', MEMORY_SCRIPT)) / 1024:.0f} MB "
        "(target: 300)."
    )


if __name__ == "__main__":
    main()
