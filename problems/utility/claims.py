"""Tests of Edmonds and Moss's claims about their agents (Figs. 2 to 4)."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc.agents.api import compute_longest_spells
from evosoc.numerics.types import Floats
from evosoc.operators.trees import parse
from evosoc.problems.utility import BUDGET, SPENDING_GRID, Utility, compute_easy_utility
from evosoc.studies.analysis.intervals import compute_mean_margins
from evosoc.studies.claims import ClaimTest, check_mean
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.curves import create_median_curve
lazy from evosoc.plots.style import COLOURS, GREY, LINE_STYLES, create_panels

_MEMORIES = (10, 20, 30)
_CASES: dict[str, dict[str, Any]] = {
    **{f"memory {memory}": {"memory": memory} for memory in _MEMORIES},
    **{
        f"crossover {memory}": {
            "memory": memory,
            "breeding": {"subtree_crossover": 0.9, "copy": 0.1},
        }
        for memory in _MEMORIES
    },
    "hard": {"curve": "hard"},
    # The difference is small, so each of these runs averages eight agents.
    "easy to hard": {"swap": 50, "population": 8},
    "hard to easy": {"curve": "hard", "swap": 50, "population": 8},
}


def _evaluate_claims(study: Reproduction) -> list[ClaimTest]:
    def get_late_history(column: str, case: str) -> Floats:
        return study.get_histories(column, case)[:, 50:]

    # A model can have extreme errors at actions that were never tried, so errors are taken as logs.
    log_errors = [
        np.log(
            np.median(get_late_history("true_error", f"memory {memory}"), axis=1).clip(1e-3, 1e3)
        )
        for memory in _MEMORIES
    ]
    ratios = [get_late_history("mean", f"memory {memory}") for memory in _MEMORIES]
    mean_ratios, ratio_deviations = (
        [values.mean(axis=1) for values in ratios],
        [values.std(axis=1) for values in ratios],
    )
    crossover_histories = [get_late_history("mean", f"crossover {memory}") for memory in _MEMORIES]
    crossover_ratios = np.mean([values.mean(axis=1) for values in crossover_histories], axis=0)
    inferior_actions = np.where(
        study.get_histories("mean", "hard") < 0.8, study.get_histories("action", "hard"), np.nan
    )

    median_errors = [np.exp(np.median(values)) for values in log_errors]

    def format_list(values: Iterable[float], format_spec: str = ".2f") -> str:
        return ", ".join(format(value, format_spec) for value in values)

    return [
        check_mean(
            "Error falls greatly from memory 10 to 20. At memories 10, 20 and 30, the median "
            "error against the true curve in dates 50 to 99 is "
            f"{format_list(median_errors, '.1f')}. Measure: the mean "
            f"fall in log error.",
            "a great improvement (taken as over 20%)",
            log_errors[0] - log_errors[1],
            above=-np.log(0.8),
        ),
        check_mean(
            "It falls only a little from 20 to 30. Measure: the mean fall in log error.",
            "a marginal improvement (taken as under 20%)",
            log_errors[1] - log_errors[2],
            below=-np.log(0.8),
        ),
        check_mean(
            f"Memory steadies utility more than it raises it. The utility ratio is "
            f"{format_list(map(np.mean, mean_ratios))}, and its spread within a run "
            f"{format_list(map(np.mean, ratio_deviations))}. Measure: from memory 10 to 30, the "
            "relative fall in spread less the relative rise in level.",
            "a dramatic effect on reliability only",
            (ratio_deviations[0] - ratio_deviations[2]) / ratio_deviations[0].mean()
            - (mean_ratios[2] - mean_ratios[0]) / mean_ratios[0].mean(),
            above=0,
        ),
        check_mean(
            "Agents get locked into inferior actions. Measure: the share of agents on the "
            "hard curve that repeat one action for 20 dates at under 80% of the best utility.",
            "sometimes",
            (compute_longest_spells(inferior_actions.T, 1) >= 20).astype(float),
            above=0,
        ),
        check_mean(
            "Combining and growing beat subtree crossover, whose utility ratio is "
            f"{format_list(map(np.mean, crossover_histories))}. "
            f"Measure: the gain in the ratio, over the three memories.",
            "crossover did substantially worse",
            np.mean(mean_ratios, axis=0) - crossover_ratios,
            above=0,
        ),
        check_mean(
            "With a swap at date 50, easy then hard earns more than hard then easy. Measure: "
            "the gain in the mean utility ratio over all dates.",
            "easy to hard earns more (in a sister paper)",
            (
                study.get_histories("mean", "easy to hard")
                - study.get_histories("mean", "hard to easy")
            ).mean(axis=1),
            above=0,
        ),
    ]


def _draw_figure(study: Reproduction, figure: Figure) -> None:
    titles = [
        "Fig. 2: the best model's error",
        "Fig. 3: utility achieved",
        "Fig. 4: the first 6 agents' last models, memory 30",
        "Ways of breeding, dates 50 to 99",
    ]
    error_axes, ratio_axes, model_axes, breeding_axes = create_panels(figure, titles, 3.3)
    for index, memory in enumerate(_MEMORIES):
        for axes, column in ((error_axes, "true_error"), (ratio_axes, "mean")):
            runs = study.get_histories(column, f"memory {memory}")
            curve = create_median_curve("", np.arange(runs.shape[1], dtype=float), runs)
            centre = curve.y if axes is error_axes else runs.mean(axis=0)
            axes.plot(
                curve.x,
                centre,
                color=COLOURS[index],
                linestyle=LINE_STYLES[index],
                label=f"memory {memory}",
            )
            axes.fill_between(
                curve.x, *curve.band or (), color=COLOURS[index], alpha=0.12, linewidth=0
            )
    error_axes.set(xlabel="date", ylabel="median RMS error against the true curve", ylim=(0, None))
    ratio_axes.set(xlabel="date", ylabel="mean utility ratio")
    error_axes.legend()
    pset = Utility().create_learner().pset
    for record in study.get_records("memory 30")[:6]:
        model = parse(json.loads(record.values["best_genome"]), pset)
        model_axes.plot(
            SPENDING_GRID, model(SPENDING_GRID, BUDGET - SPENDING_GRID), color=GREY, linewidth=0.8
        )
    model_axes.plot(
        SPENDING_GRID,
        compute_easy_utility(SPENDING_GRID, BUDGET - SPENDING_GRID),
        color=COLOURS[0],
        linewidth=2.4,
        label="true utility",
    )
    model_axes.set(xlabel="spent on good 1", ylabel="utility", ylim=(0, 140))
    model_axes.legend()
    for index, (case, label) in enumerate(
        (("memory", "combine and grow"), ("crossover", "subtree crossover"))
    ):
        means = np.array(
            [
                study.get_histories("mean", f"{case} {memory}")[:, 50:].mean(axis=1)
                for memory in _MEMORIES
            ]
        )
        margins = np.transpose([compute_mean_margins(runs) for runs in means])
        breeding_axes.errorbar(
            _MEMORIES,
            means.mean(axis=1),
            margins,
            color=COLOURS[index],
            linestyle=LINE_STYLES[index],
            marker="o",
            capsize=3,
            label=label,
        )
    breeding_axes.set(xlabel="memory", ylabel="mean utility ratio", xticks=_MEMORIES)
    breeding_axes.legend()


UTILITY = ReproductionSpec(
    "utility",
    "a reconstruction of Edmonds and Moss's utility learning (Figs. 2 to 4)",
    Utility(),
    _evaluate_claims,
    "On the easy curve. Bands hold the middle half of the runs, and bars are 95% intervals.",
    _draw_figure,
    runs=200,
    cases=_CASES,
)
