"""The textbook's advice on hidden layers and local minima, tried on exclusive or."""

from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc.problems.xor import XOR
from evosoc.studies.claims import ClaimTest, check_mean, check_proportion
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.curves import create_median_curve, draw_curves

_CASES: dict[str, dict[str, Any]] = {
    "a linear task, no hidden layer": {"bits": 1, "hidden": 0, "population": 1},
    "no hidden layer": {"hidden": 0, "population": 1},
    "2 hidden units": {"hidden": 2, "population": 1},
    "2 hidden units, best of 5 starts": {"hidden": 2, "population": 5},
}


def _evaluate_claims(study: Reproduction) -> list[ClaimTest]:
    is_linear_solved, is_solved_without_hidden, is_solved_once, is_solved_with_restarts = (
        study.get_histories("train_accuracy", case)[:, -1] == 1 for case in _CASES
    )
    error = study.get_histories("best", "2 hidden units")
    return [
        check_proportion(
            "A linear task needs no hidden layer. Measure: the share of runs that learn to copy a "
            "bit without one.",
            "none is needed",
            is_linear_solved,
        ),
        check_proportion(
            "Other tasks need one, and one is enough. Measure: the share of runs that learn "
            "exclusive or with one, and fail without.",
            "most need only one",
            is_solved_with_restarts & ~is_solved_without_hidden,
        ),
        check_proportion(
            "The error falls and then levels off. Measure: the share of runs in which the last "
            "fifth of training brings under a twentieth of the fall.",
            "little further improvement",
            error[:, 80] - error[:, 100] < (error[:, 0] - error[:, 100]) / 20,
        ),
        check_mean(
            "Training can end in a local minimum, from which restarts escape. Measure: how much "
            "more often the best of five starts succeeds than one.",
            "repeat from other weights",
            is_solved_with_restarts.astype(float) - is_solved_once,
            above=0,
            support=(-1, 1),
        ),
    ]


def _draw_figure(study: Reproduction, figure: Figure) -> None:
    epochs = XOR().epochs * np.arange(101.0)
    curves = [
        create_median_curve(case, epochs, study.get_histories("best", case), (colour, colour))
        for colour, case in enumerate(_CASES)
    ]
    draw_curves(figure, {"": curves}, "passes through the examples", "root square error")


NETWORK_DESIGN = ReproductionSpec(
    "network-design",
    "Gilbert and Troitzsch's advice on designing a network (chapter 10), tried on exclusive or",
    XOR(),
    _evaluate_claims,
    "The error in the median run, and in the middle half of runs.",
    _draw_figure,
    runs=100,
    settings={"generations": 100},
    cases=_CASES,
)
