"""Tests of the published claims about learning in these markets."""

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc.numerics.types import Floats
from evosoc.problems.markets import Cobweb, Cournot
from evosoc.studies.claims import ClaimTest, check_mean, check_proportion
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.curves import create_median_curve, draw_curves
lazy from evosoc.plots.style import GREY

_EQUILIBRIUM_PRICE = 1.12
_COMMUNITIES = {
    "a genome each": "genome",
    "a population each": "population",
    "one population for all": "shared",
}
_STABLE_SETTINGS = {"intercept": 2.184, "slope": 0.0152}


def _evaluate_cournot_claims(study: Reproduction) -> list[ClaimTest]:
    def compute_late_mean(column: str, case: str) -> Floats:
        return np.asarray(study.get_histories(column, case)[:, 100:].mean(axis=1))

    market = Cournot(firms=4)
    competitive, nash = market.compute_equilibria().values()
    return [
        *(
            check_mean(
                f"Modest intelligence in one of two firms raises {owner} profit. Measure: the "
                f"gain in dates 100 to 200, against two firms that choose at random.",
                "both firms gain",
                compute_late_mean(column, "one learner") - compute_late_mean(column, "no learner"),
                above=0,
            )
            for owner, column in (("its own", "first_profit"), ("its rival's", "last_profit"))
        ),
        check_mean(
            "How a community is modelled decides the result. Each of four firms makes "
            + ", ".join(
                f"{compute_late_mean('output', case).mean():.1f} with {case}"
                for case in _COMMUNITIES
            )
            + f"; Cournot's equilibrium is {nash:g} and competition {competitive:g}. Measure: "
            f"how much more they make with a genome each than with a population each.",
            "no figure; in theory, imitation leads to competition, and own learning to "
            "Cournot's equilibrium",
            compute_late_mean("output", "a genome each")
            - compute_late_mean("output", "a population each"),
            above=0,
        ),
    ]


def _evaluate_cobweb_claims(study: Reproduction) -> list[ClaimTest]:
    def compute_max_price_error(case: str) -> Floats:
        return np.asarray(
            np.abs(study.get_histories("price", case)[:, -20:] - _EQUILIBRIUM_PRICE).max(axis=1)
        )

    measure = (
        f"Measure: the share of runs whose price {{}} within 0.005 of {_EQUILIBRIUM_PRICE} in the "
        f"last 20 of 200 generations."
    )
    return [
        *(
            check_proportion(
                f"With election, the price converges in the {case} case. {measure.format('stays')}",
                f"it converges on {_EQUILIBRIUM_PRICE}",
                compute_max_price_error(f"{case}, election") < 0.005,
            )
            for case in ("stable", "unstable")
        ),
        check_proportion(
            "Without election it keeps fluctuating, in both cases. "
            + measure.format("does not stay"),
            "no exact convergence",
            # The cases share each replicate's seed, so a replicate counts once.
            np.minimum(compute_max_price_error("stable"), compute_max_price_error("unstable"))
            >= 0.005,
        ),
    ]


def _draw_median_curves(
    study: Reproduction,
    figure: Figure,
    column: str,
    cases: list[str],
    reference_lines: dict[str, float],
) -> None:
    runs = [study.get_histories(column, case) for case in cases]
    curves = [
        create_median_curve(
            case, np.arange(histories.shape[1], dtype=float), histories, (index, index)
        )
        for index, (case, histories) in enumerate(zip(cases, runs, strict=True))
    ]
    draw_curves(figure, {"": curves}, "date", column)
    for label, value in reference_lines.items():
        figure.axes[0].axhline(value, color=GREY, linewidth=0.8)
        figure.axes[0].annotate(
            label, (1.01, value), xycoords=("axes fraction", "data"), color=GREY, va="center"
        )


def _draw_cournot(study: Reproduction, figure: Figure) -> None:
    market = Cournot(firms=4)
    _draw_median_curves(study, figure, "output", list(_COMMUNITIES), market.compute_equilibria())


def _draw_cobweb(study: Reproduction, figure: Figure) -> None:
    _draw_median_curves(
        study,
        figure,
        "price",
        ["unstable, election", "unstable"],
        {"equilibrium": _EQUILIBRIUM_PRICE},
    )


COURNOT = ReproductionSpec(
    "cournot",
    "a reconstruction of learning in a Cournot market",
    Cournot(),
    _evaluate_cournot_claims,
    "The median output of each of four firms. Bands hold the middle half of the runs.",
    _draw_cournot,
    runs=50,
    cases={"no learner": {"learners": 0}, "one learner": {"learners": 1}}
    | {case: {"firms": 4, "community": community} for case, community in _COMMUNITIES.items()},
)
COBWEB = ReproductionSpec(
    "cobweb",
    "a reconstruction of Arifovic's cobweb model (1994)",
    Cobweb(),
    _evaluate_cobweb_claims,
    "The median price in the unstable case. Bands hold the middle half of the runs.",
    _draw_cobweb,
    runs=100,
    cases={
        "stable": _STABLE_SETTINGS,
        "stable, election": _STABLE_SETTINGS | {"election": True},
        "unstable": {},
        "unstable, election": {"election": True},
    },
)
