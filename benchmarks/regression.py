"""Symbolic regression against pyoperon with constant tuning, in equal time on one core."""

import argparse
import math
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from timing import add_interpreter_option, pin_to_one_core

import evosoc
from evosoc import problems

# Each table's target, and how many of its first rows are for training.
TABLES = {
    "AirfoilSelfNoise": ("Y", 1000),
    "Nikuradse_1": ("target", 230),
    "Flow_stress": ("target", 4200),
    "FrictionDyn-OneHot": ("target", 1010),
}
# Each problem's variable count, range, training rows, noise in standard deviations, and function.
FUNCTIONS = {
    "Gravity model": (4, (1, 10), 500, 0.02, lambda x: x[0] * x[1] / (x[2] + x[3]) ** 1.5),
    "Cobb-Douglas": (3, (1, 50), 300, 0.05, lambda x: x[0] ** 0.3 * x[1] ** 0.6 * x[2] ** 0.1),
    "Logit share": (4, (-2, 2), 1000, 0.03, lambda x: 1 / (1 + np.exp(x[0] * x[1] - x[2] + x[3]))),
    "Inhibited enzyme": (3, (0.1, 8), 200, 0, lambda x: x[0] * x[1] / (x[1] + 2 + 1.5 * x[2])),
    "Damped wave": (2, (0, 3), 400, 0.02, lambda x: np.exp(-x[0] * x[1] / 3) * np.cos(3 * x[0])),
    "Distance": (4, (-3, 3), 2000, 0.01, lambda x: np.hypot(x[0] - x[1], x[2] - x[3])),
    "Annuity": (3, (1, 9), 150, 0.01, lambda x: x[0] * (1 - (1 + x[1] / 50) ** -(3 * x[2])) / x[1]),
    "Threshold": (6, (0, 1), 5000, 0.1, lambda x: np.maximum(x[0], x[1] * x[2]) + x[3] ** 3),
    "Few of 20 columns": (20, (-1, 2), 400, 0.2, lambda x: x[3] * x[11] + np.sin(2 * x[17]) - x[6]),
    "Entropy": (3, (0.05, 1), 600, 0, lambda x: -(x / x.sum(0) * np.log(x / x.sum(0))).sum(0)),
}
TEST_ROW_COUNT = 2000
UNREACHED_FACTOR = 10
"""An error that a run does not reach counts as taking this many times the limit."""


def generate_tables(directory):
    for name, (target, train_count) in TABLES.items():
        table = pd.read_csv(directory / f"{name}.csv")
        yield name, table.drop(columns=target).assign(y=table[target]).astype(float), train_count
    rng = np.random.default_rng(0)
    for name, (variable_count, bounds, train_count, noise, function) in FUNCTIONS.items():
        inputs = rng.uniform(*bounds, (variable_count, train_count + TEST_ROW_COUNT))
        targets = function(inputs)
        targets += rng.normal(0, noise * targets.std(), len(targets))
        yield name, pd.DataFrame(inputs.T).add_prefix("x").assign(y=targets), train_count


def fit_table(table, train_count, limit, seed):
    """Return the seconds and the test R2 of each generation that ends within `limit`."""
    start = time.perf_counter()
    problem = problems.Regression(data=table, train_rows=train_count)
    metrics = problem.toolbox().metrics | {"elapsed": lambda _: time.perf_counter() - start}
    history = evosoc.run(problem, seconds=limit, seed=seed, metrics=metrics).history
    return history[history["elapsed"] <= limit]


def find_lasting_time(history, score):
    """Return the seconds after which the test R2 never falls below `score`."""
    later_minima = history["test_r2"][::-1].cummin()[::-1]
    return min(history["elapsed"][later_minima >= score], default=math.inf)


def compare_accuracy(older, directory, limit, seed_count):
    print(
        "| Table | evosoc's median test R2 | Its worst | pyoperon's median | Its worst "
        "| Seconds to pyoperon's median |\n|---|--:|--:|--:|--:|--:|"
    )
    durations = []
    for name, table, train_count in generate_tables(directory):
        values, histories, peer_scores = table.to_numpy(), [], []
        for seed in range(seed_count):
            arguments = (seed, limit, values[:, :-1], values[:, -1], train_count)
            peer_scores.append(older.call("fit_operon", *arguments)[1])
            histories.append(fit_table(table, train_count, limit, seed))
        scores = [history["test_r2"].iloc[-1] for history in histories]
        peer_median = statistics.median(peer_scores)
        duration = statistics.median(find_lasting_time(each, peer_median) for each in histories)
        durations.append(min(duration, UNREACHED_FACTOR * limit))
        print(
            f"| {name} | {statistics.median(scores):.5f} | {min(scores):.5f} | {peer_median:.5f} "
            f"| {min(peer_scores):.5f} | {duration:.2f} |",
            flush=True,
        )
    print(
        f"\nThe geometric mean of the ratios is {limit / statistics.geometric_mean(durations):.1f}."
    )


def count_recoveries(limit, polynomial_count):
    """Fit random polynomials of 4 to 7 terms of degree up to 4 in ten variables, once each."""
    rng, variables, recovered_count = np.random.default_rng(1), sympy.symbols("x:10"), 0
    for seed in range(polynomial_count):
        polynomial = sum(
            sympy.Rational(rng.choice([-1, 1]) * rng.integers(5, 40), 10)
            * math.prod(rng.choice(variables, rng.integers(1, 5)))
            for _ in range(rng.integers(4, 8))
        )
        inputs = rng.uniform(*[(-1, 1), (-3, 3), (0, 2), (1, 5)][seed % 4], (10, 500))
        targets = sympy.lambdify(variables, polynomial)(*inputs)
        problem = problems.Regression(data=pd.DataFrame(inputs.T).add_prefix("x").assign(y=targets))
        formula = problem.formula(evosoc.run(problem, seconds=limit, seed=seed).best)
        difference = sympy.expand(sympy.sympify(str(formula)) - polynomial)
        coefficients = difference.as_coefficients_dict().values()
        recovered_count += bool(max(map(abs, coefficients)) < 1e-7)
    print(f"{recovered_count} of {polynomial_count} polynomials were recovered exactly.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="holds the tables from Operon's repository")
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=5)
    add_interpreter_option(parser, "--older", required=True)
    options = parser.parse_args()
    pin_to_one_core()
    evosoc.run(problems.Regression(), generations=2)
    compare_accuracy(options.older, options.directory, options.seconds, options.seeds)
    count_recoveries(options.seconds, 20)


if __name__ == "__main__":
    main()
