"""The parts of a report, and the names that it gives to outcomes."""

from dataclasses import dataclass

import pandas as pd

from evosoc.studies.design import DEFAULT_MEASURE
lazy from evosoc.plots.style import DrawFunction
lazy from evosoc.studies.study import Study

# An alias, because a dataclass reads its annotations and would import matplotlib.
type _DrawFunction = DrawFunction

_STATISTIC_NAMES = {
    "best_fitness": "best",
    "best_observed": "best observed",
    "best": "best final",
    "mean": "mean",
    "worst": "worst",
}
"""For each outcome that is a statistic of the score, the words before the score's name."""


@dataclass(frozen=True)
class Section:
    """A table of a report.

    Attributes
    ----------
    name
        The stem of its CSV file, and its key in JSON output.
    title, text
        Its heading and its explanation.
    table
        The data.
    """

    name: str
    title: str
    text: str
    table: pd.DataFrame


@dataclass(frozen=True)
class FigureSpec:
    """A figure of a report: its caption, and a function that draws it into an empty figure."""

    caption: str
    draw: _DrawFunction


def format_outcome(study: Study) -> str:
    """Return the outcome's name for prose, such as "mean profit" if the measure is "profit"."""
    if study.measure == DEFAULT_MEASURE or study.outcome not in _STATISTIC_NAMES:
        return study.outcome
    return f"{_STATISTIC_NAMES[study.outcome]} {study.measure}"
