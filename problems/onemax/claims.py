"""The textbook's typical run of a GA (Fig. 10.8).

The book names no problem. Its axes run to a fitness of 200 and to generation 40, so this is
OneMax on 200 bits, with the book's default settings.
"""

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc.problems.onemax import OneMax
from evosoc.studies.claims import ClaimTest, check_proportion
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.curves import draw_mean_with_bands


def _evaluate_claims(study: Reproduction) -> list[ClaimTest]:
    mean, best = study.get_histories("mean"), study.get_histories("best")
    gap = best - mean
    return [
        check_proportion(
            "Average fitness rises. Measure: the share of runs whose mean is higher in "
            "generation 40 than in 0.",
            "a rise",
            mean[:, 40] > mean[:, 0],
        ),
        check_proportion(
            "The rate of improvement declines. Measure: the share of runs whose mean gains "
            "less in the "
            "last 10 generations than in the first 10.",
            "a decreasing rate",
            mean[:, 40] - mean[:, 30] < mean[:, 10] - mean[:, 0],
        ),
        check_proportion(
            "The average approaches the best. Measure: the share of runs in which the gap "
            "between them at least halves.",
            "the two lines close in",
            gap[:, 40] <= gap[:, 0] / 2,
        ),
        check_proportion(
            "The best sometimes gets worse for a while. Measure: the share of runs in which "
            "it ever falls.",
            "as from generation 6 to 7",
            (np.diff(best) < 0).any(axis=1),
        ),
    ]


def _draw_figure(study: Reproduction, figure: Figure) -> None:
    axes = figure.subplots()
    draw_mean_with_bands(axes, study.get_histories("mean"), "average fitness")
    draw_mean_with_bands(
        axes, study.get_histories("best"), "best fitness", colour_index=1, line_width=1.1
    )
    axes.set(xlabel="generation", ylabel="fitness")
    figure.legend(loc="outside lower center", ncols=2)


TYPICAL_GA = ReproductionSpec(
    "typical-ga",
    "a reconstruction of Gilbert and Troitzsch's typical run (Fig. 10.8)",
    OneMax(length=200),
    _evaluate_claims,
    "Average and best fitness, as the mean of all runs. The bands hold 50% and 90% of the runs.",
    _draw_figure,
    runs=200,
    settings={
        "algorithm": "textbook",
        "population": 50,
        "generations": 40,
        "select.size": 2,
        "mate": "one_point",
        "mutate.rate": 0.001,
    },
)
