"""The direction in which an outcome improves, if it has a preferred one."""

from typing import Literal

from evosoc.studies.analysis.targets import HITTING_TIME
from evosoc.studies.design import Design

type Direction = Literal[-1, 0, 1]
"""1 if higher is better, -1 if lower is better, and 0 if neither is preferred."""

FITNESS_OUTCOMES = ("best_fitness", "best_observed", "best", "mean", "worst")
COST_OUTCOMES = (HITTING_TIME, "evaluations", "generations", "seconds", "error_count")
_BENEFIT_OUTCOMES = ("hypervolume", "feasible")
# Format 1 does not store the benefits that the built-in problems declare.
_FORMAT_1_BENEFITS = (
    *("accuracy", "train_accuracy", "test_accuracy", "reward", "test_reward", "test_r2"),
    *("panel", "first_profit", "last_profit", "mean_utility"),
)


def resolve_direction(
    design: Design, outcome: str, cells: list[int], has_relative_fitness: bool = False
) -> Direction:
    """Return the direction of an outcome on one problem, ignoring `design.better`.

    Parameters
    ----------
    design
        The study's design.
    outcome
        The name of a recorded value or of a column of the history.
    cells
        The indices of the problem's settings.
    has_relative_fitness
        Whether a genome's fitness depends on the rest of its population. The best fitness then
        rises as the rest get worse, so it has no preferred direction.
    """
    if design.maximise:
        name, _, suffix = outcome.rpartition("_")
        if not suffix.isdecimal():
            name, suffix = outcome, "1"
        if name == "best_fitness" and has_relative_fitness:
            return 0
        default_signs = [1 if design.maximise[cells[0]] else -1]
        signs = (design.objective_signs or {}).get(str(cells[0]), default_signs)
        is_objective = name == outcome or 2 <= int(suffix) <= len(signs)
        if name in (*FITNESS_OUTCOMES, "best_ever") and is_objective:
            return 1 if signs[int(suffix) - 1] > 0 else -1
        benefits, costs = design.benefits, design.costs
        if benefits is None:
            benefits = _FORMAT_1_BENEFITS
            # Format 1 lists all of the crowd model's metrics as costs.
            if outcome == "clustering" and "fights" in costs:
                return 0
        if outcome in costs:
            return -1
        if outcome in (*_BENEFIT_OUTCOMES, *benefits):
            return 1
    return -1 if outcome in COST_OUTCOMES else 0
