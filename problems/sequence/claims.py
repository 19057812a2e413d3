"""Evolutionary programming, on the primes and in the prisoner's dilemma."""

lazy from matplotlib.figure import Figure

from evosoc.problems.dilemma import Fogel
from evosoc.problems.sequence import Primes
from evosoc.studies.claims import ClaimTest, check_mean, check_proportion
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.curves import draw_mean_with_bands
lazy from evosoc.plots.style import COLOURS

_UNIFORM_CASE, _WEIGHTED_CASE, _DILEMMA_CASE = (
    "each prediction counts the same",
    "primes count for more",
    "dilemma",
)


def _evaluate_claims(study: Reproduction) -> list[ClaimTest]:
    payoff = study.get_histories("mean", _DILEMMA_CASE) / Fogel().rounds
    return [
        check_mean(
            "Machines learn to predict the primes. Measure: the best one's share of right "
            "predictions on 1 to 719.",
            "about 82%",
            study.get_histories("accuracy", _UNIFORM_CASE)[:, -1],
            above=0.8,
        ),
        check_proportion(
            "That is no better than always saying 'not prime'. Measure: the share of runs that "
            "end within half a point of that rule's 82.2%.",
            "machines shrink to one state",
            abs(
                study.get_histories("accuracy", _UNIFORM_CASE)
                - study.get_histories("baseline", _UNIFORM_CASE)
            )[:, -1]
            < 0.005,
        ),
        check_mean(
            "When rare events count for more, they find that multiples of 2 and 3 are not prime. "
            "Measure: the mean of the hit rates for primes and for others, on 720 to 1,438. "
            "Skipping the even numbers gives 0.79, and those of 3 too gives 0.89.",
            "multiples of 2, and then of 3",
            study.get_histories("test_accuracy", _WEIGHTED_CASE)[:, -1],
            above=0.85,
            partly_above=0.75,
        ),
        check_proportion(
            "In the prisoner's dilemma, the mean payoff falls at first. Measure: the share of "
            "runs in which it is lower within ten generations.",
            "an early fall",
            payoff[:, 1:11].min(axis=1) < payoff[:, 0],
        ),
        check_proportion(
            "Cooperation then takes over. Measure: the share of runs whose last 50 generations "
            "earn over 2.75 a move.",
            "the mean payoff nears 3",
            payoff[:, -50:].mean(axis=1) > 2.75,
        ),
    ]


def _draw_figure(study: Reproduction, figure: Figure) -> None:
    figure.set_size_inches(10, 3.8)
    left, right = figure.subplots(1, 2)
    for colour, case in enumerate((_UNIFORM_CASE, _WEIGHTED_CASE)):
        draw_mean_with_bands(left, study.get_histories("accuracy", case), case, colour_index=colour)
        left.axhline(
            study.get_histories("baseline", case)[0, 0], color=COLOURS[colour], linestyle=":"
        )
    left.set(title="Primes: the best score, and always 'not prime' (dotted)", xlabel="generation")
    left.legend(loc="center right")
    draw_mean_with_bands(
        right,
        study.get_histories("mean", _DILEMMA_CASE) / Fogel().rounds,
        _DILEMMA_CASE,
        colour_index=2,
    )
    right.set(title="The prisoner's dilemma: mean payoff a move", xlabel="generation")


FOGEL = ReproductionSpec(
    "fogel",
    "a reconstruction of Fogel, Owens and Walsh (1966), and of Fogel (1993)",
    Primes(),
    _evaluate_claims,
    "The mean of all runs. The bands hold 50% and 90% of them.",
    _draw_figure,
    runs=40,
    settings={"generations": 200},
    cases={
        _UNIFORM_CASE: {},
        _WEIGHTED_CASE: {"payoff": "rare"},
        _DILEMMA_CASE: {"problem": Fogel()},
    },
)
