"""The textbook's advice on designing a GA, one choice at a time.

The book names no problem. Traps have the building blocks and local maxima that it speaks of, and
with blocks of one bit they have neither.
"""

from typing import Any

lazy from matplotlib.figure import Figure

from evosoc.numerics.types import Floats
from evosoc.problems.trap import Trap
from evosoc.studies.claims import ClaimTest, check_mean
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.summaries import Box, draw_boxes

_RECOMMENDED_SETTINGS = {
    "population": 200,
    "mate": "one_point",
    "mutate.rate": 0.001,
    "select": "tournament(size=2)",
}
_SMALL_POPULATION = {"population": 10, "block": 1}
_CASES: dict[str, dict[str, Any]] = {
    "as advised": {},
    "only the best breeds": {"select": "truncation(share=0.005)"},
    "two-point crossover": {"mate": "two_point"},
    "related genes far apart": {"scattered": True},
    "no epistasis": {"block": 1},
    "mutation at 0.1": {"mutate.rate": 0.1},
    "10 individuals": {"population": 10},
    "10, no epistasis": _SMALL_POPULATION,
    "10, no epistasis or mutation": _SMALL_POPULATION | {"mutate.rate": 0},
}


def _get_final_best(study: Reproduction, case: str) -> Floats:
    return study.get_histories("best", case)[:, -1]


def _evaluate_claims(study: Reproduction) -> list[ClaimTest]:
    def check_difference(
        claim: str, published: str, better_case: str, worse_case: str, **bounds: Any
    ) -> ClaimTest:
        return check_mean(
            f"{claim}. Measure: the lead in best fitness of '{better_case}' over '{worse_case}'.",
            published,
            _get_final_best(study, better_case) - _get_final_best(study, worse_case),
            **bounds or {"above": 0},
        )

    baseline_case = "as advised"
    return [
        check_difference(
            "Breeding from the best alone fails",
            "a local maximum",
            baseline_case,
            "only the best breeds",
        ),
        check_difference(
            "The kind of crossover is not critical, taken as within 2 points",
            "often not critical",
            "two-point crossover",
            baseline_case,
            above=-2,
            below=2,
        ),
        check_difference(
            "Related genes should be close",
            "blocks survive",
            baseline_case,
            "related genes far apart",
        ),
        check_difference(
            "Epistasis should be low", "a more effective GA", "no epistasis", baseline_case
        ),
        check_difference(
            "Without mutation, wrong genes become fixed",
            "it fails to optimise",
            "10, no epistasis",
            "10, no epistasis or mutation",
        ),
        check_difference(
            "Too much mutation undoes selection",
            "it is counteracted",
            baseline_case,
            "mutation at 0.1",
        ),
        check_difference(
            "A small population risks a local maximum",
            "a higher risk",
            baseline_case,
            "10 individuals",
        ),
    ]


def _draw_figure(study: Reproduction, figure: Figure) -> None:
    boxes = [
        Box(case, _get_final_best(study, case), (index > 0, 0)) for index, case in enumerate(_CASES)
    ]
    draw_boxes(figure, {"": boxes}, "best fitness in the last generation, of 100")


GA_DESIGN = ReproductionSpec(
    "ga-design",
    "Gilbert and Troitzsch's advice on designing a GA (chapter 10), tried on traps",
    Trap(length=100),
    _evaluate_claims,
    "Each run's result, when one choice departs from the advice.",
    _draw_figure,
    runs=30,
    settings={"algorithm": "textbook", "generations": 500},
    cases={name: _RECOMMENDED_SETTINGS | changes for name, changes in _CASES.items()},
)
