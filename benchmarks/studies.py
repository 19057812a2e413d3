"""Studies against a DEAP loop, and their overhead. It needs two idle cores and a few minutes."""

import itertools
import multiprocessing
import tempfile
import tracemalloc

import peers
from timing import compare_timings, create_timer, measure_seconds, print_header, run_python

import evosoc
from evosoc import problems

CROSSOVERS = ("cxOnePoint", "cxTwoPoint")


def run_deap(size, crossover, seed, arrays):
    from deap import tools

    toolbox = peers.create_deap_onemax(100, arrays)
    toolbox.register("select", tools.selTournament, tournsize=size)
    toolbox.register("mate", getattr(tools, crossover))
    return peers.run_ea_simple(toolbox, seed, 300, 200)


def run_deap_study(arrays):
    with multiprocessing.Pool(2) as pool:
        pool.starmap(run_deap, itertools.product((2, 3, 5), CROSSOVERS, range(30), [arrays]), 1)


def run_command_line_study(seed):
    with tempfile.TemporaryDirectory() as directory:
        run_python(
            "-m",
            "evosoc",
            "compare",
            "onemax",
            "--vary",
            "select.size=2,3,5",
            "--vary",
            "mate=one_point,two_point",
            "--population",
            300,
            "--generations",
            200,
            "--workers",
            2,
            "--seed",
            seed,
            "--out",
            directory,
        )


def create_long_study_timer(workers):
    factors = {"select": ["tournament", "rank"]}
    return create_timer(
        lambda seed: evosoc.compare(
            problems.NK(length=100),
            factors,
            population=500,
            generations=4000,
            workers=workers,
            seed=seed,
        )
    )


def run_tiny_study(count, out=None, **size):
    settings = {"population": 10, "generations": 1, "workers": 1, "seed": 1} | size
    return evosoc.compare(
        problems.OneMax(), {"cxpb": [0.4, 0.6]}, replicates=count // 2, out=out, **settings
    )


def measure_retained_bytes(population):
    tracemalloc.start()
    study = run_tiny_study(1000, population=population)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return kept / len(study.records)


def main():
    print_header()
    for name, arrays, target in (("lists", False, "20x"), ("arrays with a quick clone", True, "")):
        once = measure_seconds(run_deap_study, arrays)
        compare_timings(
            f"3 x 2 x 30 on OneMax with its report, 2 workers: DEAP on {name}",
            create_timer(run_command_line_study),
            lambda _, once=once: once,
            target,
            repeats=3,
        )
    compare_timings(
        "A long study on 2 workers: on 1",
        create_long_study_timer(2),
        create_long_study_timer(1),
        "1.7x",
        repeats=1,
    )
    run_tiny_study(10)
    with tempfile.TemporaryDirectory() as directory:
        print(
            f"\nTiny runs take {measure_seconds(run_tiny_study, 10_000, directory) / 10:.2f} "
            "ms each, saved and reported (target: 2)."
        )
    print(
        f"A finished run keeps {measure_retained_bytes(10):,.0f} bytes with 10 individuals, and "
        f"{measure_retained_bytes(5000):,.0f} with 5,000."
    )


if __name__ == "__main__":
    main()
