"""Lomborg's findings, as the textbook reports them."""

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc.numerics.types import Floats
from evosoc.problems.dilemma import classics
from evosoc.problems.lomborg import Lomborg
from evosoc.runner.api import run
from evosoc.runner.generation import Generation
from evosoc.studies.claims import ClaimTest, check_mean, check_proportion
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.curves import draw_mean_with_bands
lazy from evosoc.problems.lomborg.plots import draw_mixture

_POPULATION_SIZE, _GENERATION_COUNT, _LATE_GENERATION_COUNT = 2000, 600, 100
_CASES = {f"{noise:.0%} misperceived": {"misperception": noise} for noise in (0.01, 0.05, 0.1)}
_LOW_NOISE_CASE, _HIGH_NOISE_CASE, _ = _CASES
_MODEL = Lomborg()


def _compute_tit_for_tat_payoff(misperception: float) -> float:
    """Return tit-for-tat's mean payoff per move against itself."""
    players = classics("tit-for-tat")[[0] * 10_000]
    game = _MODEL.replace(misperception=misperception)
    return float(
        game.play_pairs(players, players, np.random.default_rng(0))[0].mean() / game.rounds
    )


def _compute_failing_fraction(generation: Generation) -> float:
    """Return the fraction of common strategies that fail alone, in the last generation only."""
    if generation.number < _GENERATION_COUNT:
        return np.nan
    return float(1 - _MODEL.alone(generation)["succeeds"].mean())


def _evaluate_claims(study: Reproduction) -> list[ClaimTest]:
    def compute_late_mean(column: str, case: str) -> Floats:
        return study.get_histories(column, case)[:, -_LATE_GENERATION_COUNT:].mean(axis=1)

    return [
        check_proportion(
            "Cooperation develops. Measure: the share of runs with 1% misperception that end "
            "nearer to mutual cooperation's 3 a move than to mutual defection's 1.",
            "cooperation is likely",
            compute_late_mean("mean", _LOW_NOISE_CASE) > 2,
        ),
        check_mean(
            "It survives substantial noise, better than tit-for-tat does. Measure: the mean "
            "payoff with 5% misperception, less that of tit-for-tat among its own kind.",
            "above tit-for-tat's level",
            compute_late_mean("mean", _HIGH_NOISE_CASE)
            - _compute_tit_for_tat_payoff(_CASES[_HIGH_NOISE_CASE]["misperception"]),
            above=0,
            partly_above=0,
        ),
        check_proportion(
            "No one strategy dominates. Measure: the share of runs with 1% misperception whose "
            "commonest strategy holds under three quarters of the last 100 generations.",
            "stable mixtures",
            compute_late_mean("largest", _LOW_NOISE_CASE) < 0.75,
        ),
        check_proportion(
            "Members of a mixture may fail alone. Measure: the share of those runs with a common "
            "strategy that, among its own kind, earns less or can be invaded.",
            "they might not succeed alone",
            study.get_histories("failing_alone", _LOW_NOISE_CASE)[:, -1] > 0,
        ),
    ]


def _draw_figure(study: Reproduction, figure: Figure) -> None:
    figure.set_size_inches(11, 4.4)
    left_figure, right_figure = np.ravel(np.array(figure.subfigures(1, 2)))
    axes = left_figure.subplots()
    for colour, case in enumerate(_CASES):
        draw_mean_with_bands(axes, study.get_histories("mean", case), case, colour_index=colour)
    axes.set(xlabel="generation", ylabel="mean payoff per move")
    left_figure.legend(loc="outside lower center", ncols=3)
    seed = study.design.get_seed(study.get_records(_LOW_NOISE_CASE)[0].run)
    first_result = run(
        _MODEL,
        population=_POPULATION_SIZE,
        generations=_GENERATION_COUNT,
        seed=seed,
        progress=False,
    )
    draw_mixture(right_figure, _MODEL.mix(first_result))


LOMBORG = ReproductionSpec(
    "lomborg",
    "a reconstruction of Lomborg (1996), from Gilbert and Troitzsch's chapter 10",
    _MODEL,
    _evaluate_claims,
    "Left: the mean of all runs; the bands hold 50% and 90% of them. Right: the first run's "
    "strategies with 1% misperception.",
    _draw_figure,
    runs=20,
    settings={"population": _POPULATION_SIZE, "generations": _GENERATION_COUNT},
    cases=_CASES
    | {
        _LOW_NOISE_CASE: _CASES[_LOW_NOISE_CASE]
        | {"metrics": {"failing_alone": _compute_failing_fraction}}
    },
)
