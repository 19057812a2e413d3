"""Tests of the textbook's claims about Hutchins and Hazlehurst's shared lexicon."""

import collections

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc.problems.lexicon import Lexicon
from evosoc.runner.api import run
from evosoc.runner.generation import Generation
from evosoc.studies.claims import ClaimTest, check_mean, check_proportion
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.curves import draw_mean_with_bands

_MODEL = Lexicon()
_CASES = {
    "talking": {},
    "no verbal error": {"conformity": 0},
    "squared verbal error": {"verbal_error": "squared"},
}
_DEFAULT_CASE, _NO_VERBAL_ERROR_CASE, _ = _CASES


def _encode_lexicon(generation: Generation) -> float:
    """Return the community's twelve words, rounded to 48 bits, as one number."""
    bits = _MODEL.words(generation.genomes).mean(axis=0).ravel() > 0.5
    return float(bits @ 2.0 ** np.arange(len(bits)))


def _evaluate_claims(study: Reproduction) -> list[ClaimTest]:
    distinctness, disagreement = (
        study.get_histories(name, _DEFAULT_CASE) for name in ("distinctness", "disagreement")
    )
    lexicon_codes = study.get_histories("spelling", _DEFAULT_CASE)[:, -1].tolist()
    counts = collections.Counter(lexicon_codes)
    return [
        check_mean(
            "Agents learn to tell the scenes apart. Measure: the rise, over 2,000 interactions, "
            "in the gap between an agent's words.",
            "distinctions are learnt",
            distinctness[:, -1] - distinctness[:, 0],
            above=0.1,
        ),
        check_mean(
            "They come to share their words. Measure: the gap between agents on one scene, as a "
            "share of the gap between scenes. Strangers have 1.",
            "a shared lexicon",
            disagreement[:, -1] / distinctness[:, -1],
            below=0.5,
        ),
        check_proportion(
            "After 2,000 interactions their words are almost identical. Measure: the share of "
            "runs in which agents differ by under 0.1 in a verbal unit.",
            "almost identical (Fig. 10.4)",
            disagreement[:, -1] < 0.1,
        ),
        check_mean(
            "There is no consensus without the verbal error. Measure: the gap between agents "
            "without it, as a share of the gap between scenes.",
            "each agent has its own lexicon",
            study.get_histories("disagreement", _NO_VERBAL_ERROR_CASE)[:, -1]
            / study.get_histories("distinctness", _NO_VERBAL_ERROR_CASE)[:, -1],
            above=0.8,
        ),
        check_proportion(
            "The words are arbitrary. Measure: the share of runs whose lexicon, rounded to bits, "
            "no other run has.",
            "differs from run to run",
            [counts[code] == 1 for code in lexicon_codes],
        ),
    ]


def _draw_figure(study: Reproduction, figure: Figure) -> None:
    figure.set_size_inches(10, 5.6)
    left_figure, right_figure = np.ravel(np.array(figure.subfigures(1, 2)))
    curve_axes = left_figure.subplots(2, sharex=True)
    titles = {
        "distinctness": "Gap between an agent's words",
        "disagreement": "Gap between agents on one scene",
    }
    for axes, (column, title) in zip(curve_axes, titles.items(), strict=True):
        for colour, case in enumerate(_CASES):
            draw_mean_with_bands(axes, study.get_histories(column, case), case, colour_index=colour)
        axes.set(title=title, ylim=(0, None))
    curve_axes[0].legend(loc="lower right")
    curve_axes[1].set_xlabel(f"generations of {_MODEL.interactions} interactions")
    first_result = run(
        _MODEL, seed=study.design.get_seed(study.get_records(_DEFAULT_CASE)[0].run), progress=False
    )
    _MODEL.draw(first_result.genomes, right_figure)


LEXICON = ReproductionSpec(
    "lexicon",
    "a reconstruction of Hutchins and Hazlehurst (1995), from Gilbert and Troitzsch's chapter 10",
    _MODEL,
    _evaluate_claims,
    "Left: both measures, as the mean of all runs; the bands hold 50% and 90% of them. Right: "
    "the first run's four agents after 2,000 interactions, as in Fig. 10.4.",
    _draw_figure,
    runs=100,
    settings={"metrics": {"spelling": _encode_lexicon}},
    cases=_CASES,
)
