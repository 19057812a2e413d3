"""Jager, Popping and van de Sande's design of 80 runs, and their random walk."""

import itertools
from collections.abc import Sequence

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc.numerics.types import Floats
from evosoc.problems.crowd import Crowd
from evosoc.problems.crowd.scene import KINDS
from evosoc.studies.claims import ClaimTest, check_mean
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.curves import draw_mean_with_bands
lazy from evosoc.plots.style import COLOURS

_FACTORIAL_CASES = {
    f"{agents} agents, {1 - minority:.0%}:{minority:.0%}, {hardcore:.0%} hardcore": {
        "agents": agents,
        "minority": minority,
        "hardcore": hardcore,
        "hangers_on": 2 * hardcore,
    }
    for agents, minority, hardcore in itertools.product((100, 400), (0.5, 0.25), (0.01, 0.05))
}
_MOST_VIOLENT_CASE = list(_FACTORIAL_CASES)[-1]
_RANDOM_WALK_CASE = "random walk"


def _get_final_values(study: Reproduction, column: str) -> Floats:
    """Return the last values of `column`, with shape (runs, agents, minority, hardcore)."""
    values = [study.get_histories(column, case)[:, -1] for case in _FACTORIAL_CASES]
    return np.column_stack(values).reshape(-1, 2, 2, 2)


def _evaluate_claims(study: Reproduction) -> list[ClaimTest]:
    fights = _get_final_values(study, "fights")

    def check_effect(claim: str, published: str, axis: int) -> ClaimTest:
        differences = np.diff(fights, axis=axis).reshape(len(fights), -1).mean(axis=1)
        return check_mean(
            f"{claim} Measure: the mean rise in fights in 1,000 steps.",
            published,
            differences,
            above=0,
        )

    def compute_fraction(field: str, kinds: Sequence[str]) -> Floats:
        counts = sum(_get_final_values(study, f"{kind}_{field}") for kind in kinds)
        return np.asarray(
            np.sum(counts, axis=(1, 2, 3)) / np.maximum(fights.sum(axis=(1, 2, 3)), 1)
        )

    def compute_late_clustering(case: str) -> Floats:
        return np.asarray(study.get_histories("clustering", case)[:, -10:].mean(axis=1))

    activist_attacks = sum(
        study.get_histories(f"{kind}_attacks", _MOST_VIOLENT_CASE)[:, -1] for kind in KINDS[:2]
    )
    activist_fraction = (
        _FACTORIAL_CASES[_MOST_VIOLENT_CASE]["hardcore"]
        + _FACTORIAL_CASES[_MOST_VIOLENT_CASE]["hangers_on"]
    )
    return [
        check_mean(
            "Parties cluster. Measure: the clustering index, as a multiple of a random walk's.",
            "clusters form",
            compute_late_clustering(_MOST_VIOLENT_CASE)
            / compute_late_clustering(_RANDOM_WALK_CASE),
            above=1.5,
        ),
        check_effect("Large crowds fight more.", "fights in large crowds", 1),
        check_effect("Uneven crowds fight more.", "fights in asymmetric crowds", 2),
        check_effect("Crowds with many hardcore fight more.", "fights where hardcore are many", 3),
        check_mean(
            "Most attackers are hardcore or hangers-on. Measure: their share of all attacks.",
            "mostly hardcore and hangers-on",
            compute_fraction("attacks", KINDS[:2]),
            above=0.5,
        ),
        check_mean(
            "They attack more than their numbers explain. Measure: their share of attacks over "
            "their share of the large, uneven, hardcore crowd.",
            "they start the fights",
            activist_attacks / np.maximum(fights[:, 1, 1, 1], 1) / activist_fraction,
            above=1,
        ),
        check_mean(
            "Most victims are bystanders. Measure: their share of the attacked. They are 85% or "
            "97% of a crowd.",
            "mostly bystanders",
            compute_fraction("attacked", KINDS[2:]),
            above=0.5,
        ),
    ]


def _draw_figure(study: Reproduction, figure: Figure) -> None:
    figure.set_size_inches(10, 3.8)
    fight_axes, clustering_axes = figure.subplots(1, 2)
    fights = _get_final_values(study, "fights").reshape(-1, len(_FACTORIAL_CASES))
    fight_axes.barh(list(_FACTORIAL_CASES), fights.mean(axis=0), color=COLOURS[0], alpha=0.3)
    fight_axes.plot(
        fights, np.broadcast_to(range(len(_FACTORIAL_CASES)), fights.shape), ".", color=COLOURS[0]
    )
    fight_axes.invert_yaxis()
    fight_axes.set(title="Fights in 1,000 steps")
    for colour, (case, label) in enumerate(
        ((_MOST_VIOLENT_CASE, "the full model"), (_RANDOM_WALK_CASE, _RANDOM_WALK_CASE)), 1
    ):
        draw_mean_with_bands(
            clustering_axes, study.get_histories("clustering", case), label, colour_index=colour
        )
    clustering_axes.set(
        title="Clustering in the last crowd", xlabel="generations of 20 steps", ylim=(0, None)
    )
    clustering_axes.legend(loc="center right")


CROWD = ReproductionSpec(
    "crowd",
    "a reconstruction of Jager, Popping and van de Sande (2001), from Gilbert and Troitzsch's "
    "chapter 9",
    Crowd(),
    _evaluate_claims,
    "Left: each run, and the mean as a bar. Right: the mean; the bands hold 50% and 90% of runs.",
    _draw_figure,
    runs=80,
    settings={
        "metrics": [f"{kind}_{field}" for kind in KINDS for field in ("attacks", "attacked")]
    },
    cases=_FACTORIAL_CASES
    | {_RANDOM_WALK_CASE: {"approach": False, "mood": False, "fights": False}},
)
