"""What is published about Axelrod's experiment, and how each claim is tested."""

import functools

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc.numerics.types import Floats
from evosoc.problems.dilemma.model import Axelrod, Axelrod1987
from evosoc.runner.generation import Generation
from evosoc.studies.claims import (
    ClaimTest,
    check_frequencies_above_chance,
    check_mean,
    check_median_range,
    check_proportion,
)
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.curves import draw_mean_with_bands
lazy from evosoc.plots.style import COLOURS, GREY

_FULL_COOPERATION_SCORE = 453
_COOPERATION_THRESHOLD = 400

# The last three outcomes, oldest first and own move first, and the move that is said to evolve.
_ALLELES = {"CC,CC,CC": "C", "CC,CC,CD": "D", "CD,DC,CC": "C", "DC,CC,CC": "C", "DD,DD,DD": "D"}


def _compute_allele_frequency(history: str, generation: Generation) -> float:
    gene = int(history.replace(",", "").translate(str.maketrans("CD", "10")), 2)
    cooperation_frequency = np.count_nonzero(generation.genomes[:, gene]) / len(generation.genomes)
    return cooperation_frequency if _ALLELES[history] == "C" else 1 - cooperation_frequency


def _check_fall_and_rise(means: Floats) -> list[ClaimTest]:
    curve = means.mean(axis=0)
    return [
        check_mean(
            f"Fitness falls at first. The mean of all runs starts at {curve[0]:.0f} and is "
            f"lowest, at "
            f"{curve.min():.0f}, in generation {curve.argmin()}. Measure: the change from "
            f"generation 0 to 5.",
            "a fall",
            means[:, 5] - means[:, 0],
            below=0,
        ),
        check_mean(
            f"Fitness then rises. The mean of all runs ends at {curve[-1]:.0f}. "
            "Measure: the change from generation 0 to 50.",
            "a rise",
            means[:, -1] - means[:, 0],
            above=0,
        ),
        check_proportion(
            "A typical run ends with almost everyone cooperating. "
            f"Measure: the share of runs whose mean is above {_COOPERATION_THRESHOLD} "
            "in generation 50.",
            f"the mean approaches {_FULL_COOPERATION_SCORE}",
            means[:, -1] > _COOPERATION_THRESHOLD,
        ),
    ]


def _evaluate_listing_claims(study: Reproduction) -> list[ClaimTest]:
    means = study.get_histories("mean")
    cooperative_runs = means[means[:, -1] > _COOPERATION_THRESHOLD]
    return [
        *_check_fall_and_rise(means),
        check_median_range(
            "Cooperation takes off in the middle of the run. Measure: the median generation "
            "in which "
            f"the runs that end above {_COOPERATION_THRESHOLD} first pass it.",
            "about 25 (taken as 20 to 30)",
            (cooperative_runs > _COOPERATION_THRESHOLD).argmax(axis=1).astype(float),
            20,
            30,
        ),
        check_proportion(
            f"Mutation keeps some defection alive. Measure: the share of the runs that end "
            f"above {_COOPERATION_THRESHOLD} "
            f"whose mean is below {_FULL_COOPERATION_SCORE} in any of the last 10 generations.",
            "some variation remains",
            (cooperative_runs[:, -10:] < _FULL_COOPERATION_SCORE).any(axis=1),
        ),
    ]


def _evaluate_1987_claims(study: Reproduction) -> list[ClaimTest]:
    means = study.get_histories("mean")
    cooperative_runs = means[means[:, -1] > _COOPERATION_THRESHOLD]
    return [
        *_check_fall_and_rise(means),
        check_median_range(
            "The fall turns into a rise. Measure: the median generation of the lowest mean, in the "
            f"runs that end above {_COOPERATION_THRESHOLD}.",
            "after 10 to 20 generations",
            cooperative_runs.argmin(axis=1).astype(float),
            10,
            20,
        ),
        check_frequencies_above_chance(
            "Five alleles evolve",
            "all five commonly evolve",
            {
                f"{move} after {history}": study.get_histories(history)[:, -1]
                for history, move in _ALLELES.items()
            },
            chance_level=0.5,
        ),
    ]


def _draw_figure(study: Reproduction, figure: Figure) -> None:
    means = study.get_histories("mean")
    figure.set_size_inches(8, 4.2)
    axes, histogram_axes = figure.subplots(1, 2, sharey=True, width_ratios=[5, 1])
    draw_mean_with_bands(axes, means, "mean of all runs", example_count=12)
    axes.set(xlabel="generation", ylabel="mean score a game", ylim=(130, 480))
    for score, label in ((_FULL_COOPERATION_SCORE, "all cooperate"), (151, "all defect")):
        axes.axhline(score, color=GREY, linewidth=0.8, linestyle=":")
        axes.annotate(f"{label}: {score}", (0.5, score + 4), color=GREY)
    histogram_axes.hist(
        means[:, -1], np.linspace(150, 455, 21), orientation="horizontal", color=COLOURS[0]
    )
    histogram_axes.set_xlabel("runs ending here")
    figure.legend(loc="outside lower center", ncols=4)


_CAPTION = "The population's mean score by generation, with the spread of runs and where they end."

AXELROD = ReproductionSpec(
    "axelrod",
    "Gilbert and Troitzsch's listing of Axelrod's experiment (Fig. 10.9)",
    Axelrod(),
    _evaluate_listing_claims,
    _CAPTION,
    _draw_figure,
    runs=1000,
    settings={"generations": 50},
)
AXELROD_1987 = ReproductionSpec(
    "axelrod-1987",
    "a reconstruction of Axelrod's co-evolving population (1987)",
    Axelrod1987(),
    _evaluate_1987_claims,
    _CAPTION,
    _draw_figure,
    runs=1000,
    settings={
        "generations": 50,
        "metrics": {
            history: functools.partial(_compute_allele_frequency, history) for history in _ALLELES
        },
    },
)
