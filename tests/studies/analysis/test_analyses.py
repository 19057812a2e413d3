"""Sweeps, sensitivity analysis, docking, selection pressure and ancestors."""

import math
import random

import numpy as np
import pandas as pd
import pytest
import toolboxes
from deap import algorithms

import evosoc
from evosoc import problems


def test_sweep_of_a_function_shares_seeds_within_a_replicate():
    def model(slope, x, rng, offset):
        return {"line": slope * x + offset, "noise": rng.random() + random.random()}

    factors = {"slope": [1, 2], "x": np.linspace(0, 1, 11)}
    study = evosoc.sweep(model, factors, offset=5, replicates=3, seed=1, workers=1)
    runs = study.runs
    assert runs["line"].tolist() == pytest.approx((runs["slope"] * runs["x"] + 5).tolist())
    assert runs.groupby("replicate")["noise"].nunique().tolist() == [1, 1, 1]
    assert runs["noise"].nunique() == 3
    assert study.rerun(30)["noise"] == runs["noise"][30]
    assert study.plot("response").axes[0].lines[1].get_ydata()[-1] == 7
    with pytest.raises(evosoc.EvosocError, match="Did you mean 'slope'"):
        evosoc.sweep(model, {"slop": [1], "x": [1]}, offset=0, seed=1)


def test_sweep_varies_a_problem_setting():
    study = evosoc.sweep(
        problems.OneMax(),
        {"length": range(5, 20, 5)},
        replicates=2,
        generations=30,
        seed=1,
        workers=1,
    )
    assert study.summary["median"].tolist() == [5, 10, 15]


def evaluate_ishigami(a, b, c):
    return math.sin(a) * (1 + 0.1 * c**4) + 7 * math.sin(b) ** 2


@pytest.mark.slow
def test_sobol_indices_of_the_ishigami_function():
    study = evosoc.sensitivity(
        evaluate_ishigami,
        dict.fromkeys("abc", (-math.pi, math.pi)),
        samples=2048,
        seed=1,
        workers=1,
    )
    indices = study.indices.set_index("setting").sort_index()
    assert indices["first_order"].tolist() == pytest.approx([0.3139, 0.4424, 0], abs=0.03)
    assert indices["total"].tolist() == pytest.approx([0.5576, 0.4424, 0.2437], abs=0.03)


@pytest.mark.parametrize("method", ["sobol", "morris"])
@pytest.mark.slow
def test_unused_setting_scores_zero_despite_noise(method, tmp_path):
    def model(strong, weak, unused, rng):
        assert type(unused) is int
        return 4 * strong - weak + rng.normal()

    ranges = {"unused": range(1, 9), "weak": (0, 1), "strong": (0, 1)}
    study = evosoc.sensitivity(
        model, ranges, method=method, samples=64, seed=1, workers=1, out=tmp_path
    )
    assert study.indices["setting"].tolist() == ["strong", "weak", "unused"]
    assert study.indices.iloc[2, 1] == 0
    assert evosoc.load(tmp_path).indices.equals(study.indices)
    # Without a seed, the stored one is used.
    resumed = evosoc.sensitivity(model, ranges, method=method, samples=64, workers=1, out=tmp_path)
    assert resumed.runs.equals(study.runs)
    if method == "morris":
        assert study.indices["mu"].tolist() == pytest.approx([4, -1, 0])


def test_sensitivity_ranks_the_settings_of_a_problem():
    study = evosoc.sensitivity(
        problems.OneMax(),
        {"length": range(10, 200), "cxpb": (0.4, 0.6)},
        method="morris",
        generations=3,
        seed=1,
        workers=1,
    )
    assert study.verdict.startswith("length matters most to best_fitness")


@pytest.mark.slow
def test_docking_finds_evosoc_equivalent_to_deap():
    toolbox = toolboxes.create_string_toolbox()

    def run_with_deap(population, generations):
        individuals, _ = algorithms.eaSimple(
            toolbox.population(n=population), toolbox, 0.5, 0.2, generations, verbose=False
        )
        return np.mean([individual.fitness.values for individual in individuals])

    docking = evosoc.dock(
        toolbox,
        run_with_deap,
        outcome="mean",
        margin=1,
        population=20,
        generations=3,
        seed=1,
        workers=1,
    )
    assert docking.agree


def test_docking_detects_a_difference_in_variance(rng):
    table = pd.DataFrame({"Fights": rng.normal(0, 1, 500), "other": 0})
    agreement = [
        evosoc.dock(
            lambda rng, spread=spread: rng.normal(0, spread),
            table,
            outcome="fights",
            margin=margin,
            replicates=runs,
            seed=1,
            workers=1,
        ).agree
        for spread, margin, runs in ((1, 0.5, 500), (3, 0.5, 500), (1, 0.01, 500), (1, 50, 5))
    ]
    assert agreement == [True, False, None, None]


def test_docking_rarely_accepts_a_difference_at_the_margin(rng):
    accepted_count = sum(
        bool(evosoc.dock(rng.normal(0.5, 1, 60), rng.normal(0, 1, 60), margin=0.5, seed=1).agree)
        for _ in range(60)
    )
    assert accepted_count <= 3


@pytest.mark.slow
def test_selection_pressure_agrees_with_theory():
    schemes = [
        "tournament",
        "tournament(size=4)",
        "selTournament(tournsize=3)",
        "rank(pressure=1.6)",
        "truncation(share=0.25)",
    ]
    table = evosoc.selection_pressure(schemes, population=200, replicates=60, seed=1)
    for name, tolerance in (("intensity", 0.05), ("loss_of_diversity", 0.03), ("takeover", 0.2)):
        assert table[name].tolist() == pytest.approx(
            table[f"{name}_theory"].tolist(), rel=tolerance
        )
    # The mean of the larger of two normal draws, and of the top quarter.
    assert table["intensity_theory"][[0, 4]].tolist() == pytest.approx(
        [math.pi**-0.5, 1.271], abs=0.01
    )


def test_loss_of_the_best_under_drift_agrees_with_theory():
    row = evosoc.selection_pressure(["random"], population=5, replicates=600, seed=1).iloc[0]
    assert row["best_lost"] == pytest.approx(0.77, abs=0.06)
    assert row["loss_of_diversity"] == pytest.approx(0.8**5, abs=0.02)


def test_against_ancestors_repeats_the_run_and_shows_progress():
    ancestry = evosoc.against_ancestors(problems.Axelrod(), generations=10, seed=1)
    assert (
        np.diag(ancestry.table).tolist()
        == evosoc.run(problems.Axelrod(), generations=10, seed=1).history["best"].tolist()
    )
    assert ancestry.plot().axes[0].images[0].get_array().count() == 66

    relative_fitness = evosoc.fitness(
        lambda genomes, rng: genomes.sum(axis=1) - genomes.sum(axis=1).mean(), kind="relative"
    )
    table = evosoc.against_ancestors(
        problems.OneMax(length=500), evaluate=relative_fitness, generations=100, seed=1
    ).table
    assert len(table) == 51
    assert table.loc[100, 0] > table.loc[50, 0] > table.loc[0, 0]
