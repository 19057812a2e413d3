"""Wilson's results for ZCS and XCS, and the textbook's account of the bucket brigade."""

import functools

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc.numerics.types import Floats
from evosoc.operators import rules
from evosoc.problems.classifiers import Multiplexer, Signpost, Woods
from evosoc.runner.generation import Generation
from evosoc.studies.claims import ClaimTest, check_mean, check_median_range, check_proportion
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.curves import create_median_curve, draw_curves, draw_mean_with_bands
lazy from evosoc.plots.style import GREY

_CHAIN_RULES = ["## 00 -> 2", "00 01 -> 4", "00 10 -> 6", "11 11 -> 0"]
"""Each posts the next one's message, and the last turns left at the fork."""
_PADDING_RULES = ["11 00 -> 0"] * 12
_ZCS_CASE, _BRIGADE_CASE, _CHAIN_CASE = "zcs", "brigade", "chain"
_SIGNPOST_CASE, _NO_MESSAGES_CASE = "signpost", "no messages"


def _get_rule_strength(link: int, generation: Generation) -> float:
    return float(generation.scores[link])


def _evaluate_woods_claims(study: Reproduction) -> list[ClaimTest]:
    steps = study.get_histories("steps", _ZCS_CASE)
    strengths = np.array(
        [study.get_histories(f"link_{link + 1}", _CHAIN_CASE) for link in range(len(_CHAIN_RULES))]
    )
    # Until the reward reaches it, a rule's strength only drifts within the range of the start.
    hitting_times = (strengths > 600).argmax(axis=2)
    accuracy_gains = study.get_histories("accuracy", _SIGNPOST_CASE) - study.get_histories(
        "accuracy", _NO_MESSAGES_CASE
    )
    return [
        check_median_range(
            "ZCS soon finds food in Woods1. Measure: steps to food in trials 901 to 1,000. A "
            "random walk takes 27.",
            "about 4 by 1,000 trials",
            steps[:, 10],
            3,
            5,
        ),
        check_mean(
            "It goes on improving. Measure: steps to food in trials 9,001 to 10,000.",
            "about 3 by 10,000 trials",
            steps[:, -10:].mean(axis=1),
            below=3.5,
        ),
        check_proportion(
            "It stays short of the best way. Measure: the share of runs that end over 10% above "
            f"the optimum of {Woods().optimum}.",
            "not optimal",
            steps[:, -10:].mean(axis=1) > 1.1 * Woods().optimum,
        ),
        check_proportion(
            "The bucket brigade passes reward back along a chain. Measure: the share of runs in "
            "which four linked rules grow strong in order, from the last to the first.",
            "rewards are passed back",
            (np.diff(hitting_times, axis=0) < 0).all(axis=0) & (hitting_times[-1] > 0),
        ),
        check_mean(
            "Messages are a working memory. Measure: how much more often the walker takes the "
            "fork that the sign showed, with them than without.",
            "messages hold the agent's state",
            accuracy_gains[:, -10:].mean(axis=1),
            above=0.25,
        ),
    ]


def _draw_woods(study: Reproduction, figure: Figure) -> None:
    figure.set_size_inches(10, 3.8)
    left, right = figure.subplots(1, 2)
    for colour_index, (case, label) in enumerate(
        ((_ZCS_CASE, "ZCS"), (_BRIGADE_CASE, "the bucket brigade"))
    ):
        draw_mean_with_bands(
            left, study.get_histories("steps", case), label, colour_index=colour_index
        )
    left.axhline(Woods().optimum, color=GREY, linestyle=":", label="the optimum")
    left.set(title="Steps to food in Woods1", xlabel="hundreds of trials", ylim=(0, 12))
    for link in reversed(range(len(_CHAIN_RULES))):
        label = f"rule {link + 1}"
        if link == len(_CHAIN_RULES) - 1:
            label += ", which is rewarded"
        draw_mean_with_bands(
            right,
            study.get_histories(f"link_{link + 1}", _CHAIN_CASE),
            label,
            link + 2,
            line_width=1.6,
        )
    right.set(title="Strength along a chain of rules", xlabel="trials, in twos", ylim=(0, None))
    left.legend(loc="upper right")
    right.legend(loc="upper left")


WOODS = ReproductionSpec(
    "woods",
    "Wilson's ZCS (1994), and Gilbert and Troitzsch's classifier system (chapter 10)",
    Woods(),
    _evaluate_woods_claims,
    "The mean of all runs. The bands hold 50% and 90% of them.",
    _draw_woods,
    runs=40,
    cases={
        _ZCS_CASE: {},
        _BRIGADE_CASE: {"system": "brigade"},
        _CHAIN_CASE: {
            "problem": Signpost(corridor=2, message_bits=2, trials=2),
            "population": rules.parse(_CHAIN_RULES + _PADDING_RULES),
            "metrics": {
                f"link_{link + 1}": functools.partial(_get_rule_strength, link)
                for link in range(len(_CHAIN_RULES))
            },
            "turnover": 0,
            "rate": 0.1,
            "generations": 60,
        },
        _SIGNPOST_CASE: {"problem": Signpost()},
        _NO_MESSAGES_CASE: {"problem": Signpost(message_bits=0)},
    },
)

_TRIALS_PER_GENERATION = Multiplexer().trials
_XCS_CASES = {"XCS, 6 bits": 6, "XCS, 11 bits": 11, "XCS, 20 bits": 20}
_STRENGTH_BASED_CASES = {"ZCS, 11 bits": "zcs", "the bucket brigade, 11 bits": "brigade"}


def _compute_general_fraction(generation: Generation) -> float:
    """Return the fraction of the numerosity in accurate rules that specify only address and bit."""
    conditions, (_, numerosity, error, *_) = (
        generation.genomes[:, :-1],
        generation.memory["figures"],
    )
    is_maximally_general = (conditions != rules.WILDCARD).sum(axis=1) == conditions.shape[
        1
    ].bit_length()
    return float(numerosity[is_maximally_general & (error < 10)].sum() / numerosity.sum())


def _evaluate_multiplexer_claims(study: Reproduction) -> list[ClaimTest]:
    def get_final_values(column: str, case: str) -> Floats:
        return study.get_histories(column, case)[:, -1]

    def count_trials(case: str) -> int:
        generations: int = study.get_histories("accuracy", case).shape[1] - 1
        return generations * _TRIALS_PER_GENERATION

    solution_claims = [
        check_proportion(
            f"XCS solves the multiplexer of {bits} bits. Measure: the share of runs that pass a "
            f"whole test within {count_trials(case):,} trials.",
            "100% correct",
            (study.get_histories("accuracy", case) == 1).any(axis=1),
        )
        for case, bits in _XCS_CASES.items()
    ]
    return [
        *solution_claims,
        check_mean(
            "It evolves the most general accurate rules. Measure: their share of all rules, at "
            "11 bits.",
            "maximally general rules prevail",
            get_final_values("general", "XCS, 11 bits"),
            above=0.5,
            partly_above=0.25,
        ),
        check_mean(
            "Breeding by accuracy beats breeding by strength. Measure: XCS's lead over ZCS in "
            "accuracy, at 11 bits.",
            "strength lets over-general rules thrive",
            get_final_values("accuracy", "XCS, 11 bits")
            - get_final_values("accuracy", "ZCS, 11 bits"),
            above=0,
        ),
    ]


def _draw_multiplexer(study: Reproduction, figure: Figure) -> None:
    curves = [
        create_median_curve(
            case,
            _TRIALS_PER_GENERATION * np.arange(runs.shape[1], dtype=float),
            runs,
            (colour_index, case in _STRENGTH_BASED_CASES),
        )
        for colour_index, case in enumerate(_XCS_CASES | _STRENGTH_BASED_CASES)
        for runs in [study.get_histories("accuracy", case)]
    ]
    draw_curves(figure, {"": curves}, "trials", "share of right answers")


MULTIPLEXER = ReproductionSpec(
    "multiplexer",
    "a reconstruction of Wilson's XCS (1995)",
    Multiplexer(),
    _evaluate_multiplexer_claims,
    "The median run, and the middle half of the runs.",
    _draw_multiplexer,
    runs=12,
    settings={"metrics": {"general": _compute_general_fraction}},
    cases={case: {"problem": Multiplexer().replace(bits=bits)} for case, bits in _XCS_CASES.items()}
    | {case: {"system": system} for case, system in _STRENGTH_BASED_CASES.items()},
)
