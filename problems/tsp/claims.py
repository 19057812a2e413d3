"""The textbook's delivery van: a genetic algorithm that starts from random routes.

The book gives no data, so this uses 30 generated cities and its default algorithm.
"""

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc.problems.tsp import TSP
from evosoc.runner.api import run
from evosoc.studies.claims import ClaimTest, check_mean, check_proportion
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.curves import draw_mean_with_bands
lazy from evosoc.plots.style import GREY

_PROBLEM = TSP(cities=30, preset="textbook")
_CASES = {
    "the textbook's GA": {},
    "parents picked at random": {"select": "random", "elite": 0},
    "new random routes": {"algorithm": "random"},
}
_GA_CASE, _DRIFT_CASE, _RANDOM_CASE = _CASES


def _compute_solver_length() -> float:
    return float(
        np.min(run(_PROBLEM.replace(preset="solver"), seed=0, progress=False).best_fitness)
    )


def _evaluate_claims(study: Reproduction) -> list[ClaimTest]:
    best = {case: study.get_histories("best_ever", case)[:, -1] for case in _CASES}
    mean = study.get_histories("mean", _GA_CASE)
    return [
        check_proportion(
            "Successive generations hold better and better routes. Measure: the share of runs "
            "whose mean length falls from generation 0 to 10, to 30, to 100.",
            "better and better routes",
            (np.diff(mean[:, [0, 10, 30, 100]]) < 0).all(axis=1),
        ),
        check_mean(
            "It is selection that shortens them. Measure: the best route when parents are picked "
            "at random, as a multiple of the GA's.",
            "selection discards long routes",
            best[_DRIFT_CASE] / best[_GA_CASE],
            above=1,
        ),
        check_mean(
            "The method is efficient. Measure: the best of as many random routes, as a multiple "
            "of the GA's.",
            "an efficient method",
            best[_RANDOM_CASE] / best[_GA_CASE],
            above=1,
        ),
        check_proportion(
            "It finds a good route. Measure: the share of runs that end within 10% of the route "
            "that evosoc's solver finds.",
            "a good route",
            best[_GA_CASE] <= 1.1 * _compute_solver_length(),
        ),
    ]


def _draw_figure(study: Reproduction, figure: Figure) -> None:
    axes = figure.subplots()
    for colour, case in enumerate(_CASES):
        draw_mean_with_bands(
            axes, study.get_histories("best_ever", case), case, colour_index=colour
        )
    axes.axhline(_compute_solver_length(), color=GREY, linestyle=":", label="the solver's route")
    axes.set(xlabel="generation", ylabel="shortest route so far")
    figure.legend(loc="outside lower center", ncols=2)


DELIVERY_VAN = ReproductionSpec(
    "tsp",
    "a reconstruction of Gilbert and Troitzsch's delivery van (chapter 10)",
    _PROBLEM,
    _evaluate_claims,
    "The shortest route so far, as the mean of all runs. The bands hold 50% and 90% of the runs.",
    _draw_figure,
    runs=60,
    settings={"generations": 300},
    cases=_CASES,
)
