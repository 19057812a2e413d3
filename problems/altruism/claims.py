"""Parisi, Cecconi and Cerini's result, across the two settings that the textbook leaves open."""

import itertools

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc.numerics.types import Floats
from evosoc.problems.altruism import Altruism
from evosoc.studies.claims import ClaimTest, check_mean
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.curves import create_median_curve, draw_curves

_GIFTS, _KIN_PROBABILITIES = (0.5, 1, 1.5, 2, 4), (0.04, 0.5, 0.9)
"""Among 100 agents who mix at random, 4% of encounters are with a sister."""


def _format_case(gift: float, kin: float) -> str:
    return f"gift {gift}, kin {kin}"


def _compute_late_mean(study: Reproduction, column: str, gift: float, kin: float = 0.5) -> Floats:
    """Return each run's mean of `column` over its last ten generations."""
    return np.asarray(study.get_histories(column, _format_case(gift, kin))[:, -10:].mean(axis=1))


def _evaluate_claims(study: Reproduction) -> list[ClaimTest]:
    def check_giving(condition: str, gift: float, kin: float = 0.5) -> ClaimTest:
        return check_mean(
            f"Agents come to give to their sisters, when {condition}. Measure: the share who do. "
            "Chance gives 0.5.",
            "altruism towards sisters",
            _compute_late_mean(study, "to_sisters", gift, kin),
            above=2 / 3,
            partly_above=0.5,
        )

    stranger_fractions = [_compute_late_mean(study, "to_strangers", gift) for gift in _GIFTS]
    return [
        check_mean(
            "Agents keep their food from strangers. Measure: the share who give, over all values "
            "of a gift, when half of the encounters are with sisters.",
            "egotism towards others",
            np.mean(stranger_fractions, axis=0),
            below=1 / 3,
        ),
        check_giving("a gift is worth twice its cost", 2),
        check_giving("it is worth only its cost", 1),
        check_giving(
            "it is worth twice its cost, but partners are met at random", 2, _KIN_PROBABILITIES[0]
        ),
    ]


def _draw_figure(study: Reproduction, figure: Figure) -> None:
    groups = {
        title: [
            create_median_curve(
                f"{kin:.0%} of encounters are with sisters",
                np.array(_GIFTS),
                np.column_stack([_compute_late_mean(study, column, gift, kin) for gift in _GIFTS]),
                (style_index, 0),
            )
            for style_index, kin in enumerate(_KIN_PROBABILITIES)
        ]
        for title, column in (("To sisters", "to_sisters"), ("To strangers", "to_strangers"))
    }
    draw_curves(figure, groups, "worth of a gift that costs 1", "share who give")
    for axes in figure.axes:
        axes.set_ylim(-0.02, 1.02)


ALTRUISM = ReproductionSpec(
    "altruism",
    "a reconstruction of Parisi, Cecconi and Cerini (1995), from Gilbert and Troitzsch's chapter "
    "10",
    Altruism(),
    _evaluate_claims,
    "The share who give in generations 41 to 50: the median run, and the middle half of runs.",
    _draw_figure,
    runs=60,
    cases={
        _format_case(gift, kin): {"gift": gift, "kin": kin}
        for gift, kin in itertools.product(_GIFTS, _KIN_PROBABILITIES)
    },
)
