"""What Gilbert and Troitzsch report of the budgeting agents, tested on fresh histories."""

import json

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc import operators
from evosoc.core.rng import create_rng
from evosoc.numerics.types import Floats
from evosoc.operators import trees
from evosoc.problems.budgeting import FIXED_RULE, Budgeting
from evosoc.studies.claims import ClaimTest, check_mean, check_proportion
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.summaries import Box, draw_boxes

_RANDOM_FORMULA_COUNT = 200


def _evaluate_on_new_lives(study: Reproduction) -> dict[str, tuple[Floats, Floats]]:
    """Return each formula's fraction of needs met and survival rate, on 200 held-out lives."""
    problem, rng = Budgeting(), create_rng(study.seed, 99)
    pset = problem.create_pset()
    texts = [
        FIXED_RULE,
        *(json.loads(record.values["best_genome"]) for record in study.successful_records),
    ]
    parsed_formulas = trees.from_deap(
        [trees.parse(text, pset).to_deap() for text in texts], pset, 40
    )
    formulas = np.concatenate(
        [
            operators.random_trees(_RANDOM_FORMULA_COUNT, rng, pset=pset, max_size=40),
            parsed_formulas,
        ]
    )
    met_fractions, survival_rates = (
        values.mean(axis=1) for values in problem.simulate_lives(formulas, pset, rng, lives=200)
    )
    groups = {
        "random": slice(_RANDOM_FORMULA_COUNT),
        "fixed rule": slice(_RANDOM_FORMULA_COUNT, _RANDOM_FORMULA_COUNT + 1),
        "evolved": slice(_RANDOM_FORMULA_COUNT + 1, None),
    }
    return {name: (met_fractions[rows], survival_rates[rows]) for name, rows in groups.items()}


def _evaluate_claims(study: Reproduction) -> list[ClaimTest]:
    results = _evaluate_on_new_lives(study)
    evolved, random, rule = (results[name][0] for name in ("evolved", "random", "fixed rule"))
    return [
        check_proportion(
            "Most first formulas starve. Measure: the share of random formulas that starve in "
            "most lives.",
            "most",
            results["random"][1] < 0.5,
        ),
        check_mean(
            f"Breeding improves performance. Evolved formulas meet {evolved.mean():.0%} of "
            f"needs and survive {results['evolved'][1].mean():.0%} of "
            f"fresh lives; random ones meet {random.mean():.0%}. Measure: the gain in the "
            f"share of needs met.",
            "an improvement",
            evolved - random.mean(),
            above=0,
        ),
        check_mean(
            f"They budget effectively on a low income with irregular demands. A fixed "
            f"rule meets {rule[0]:.0%} of needs. Measure: their share as a ratio to the rule's.",
            "effectively (taken as at least 95% of the rule)",
            evolved / rule[0],
            above=0.95,
            partly_above=0.8,
        ),
    ]


def _draw_figure(study: Reproduction, figure: Figure) -> None:
    boxes = [
        Box(name, met_fractions, (index, 0))
        for index, (name, (met_fractions, _)) in enumerate(_evaluate_on_new_lives(study).items())
    ]
    draw_boxes(figure, {"": boxes}, "share of needs met")


BUDGETING = ReproductionSpec(
    "budgeting",
    "a reconstruction of Chattoe and Gilbert's budgeting agents",
    Budgeting(),
    _evaluate_claims,
    "Each formula's mean over 200 fresh lives.",
    _draw_figure,
    runs=20,
)
