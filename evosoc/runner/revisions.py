"""The changes to algorithms and models after which stored work cannot be continued.

A directory lists the revisions that its work was begun under. Continuing work that lacks one which
applies would mix two algorithms in one result.
"""

from collections.abc import Callable

from deap import tools

from evosoc.algorithms import Islands
from evosoc.operators import creep, reset
from evosoc.runner.run import Run
from evosoc.storage.stable_ids import get_stable_id


def _uses_compiled_nsga2(run: Run) -> bool:
    slot = run.engine.slots.get("select")
    return bool(slot and slot.function is tools.selNSGA2 and run.config.options.accelerate)


def _uses_multiobjective_local_search(run: Run) -> bool:
    objectives, options = run.engine.objectives, run.config.options
    return bool(options.local_search and (objectives.count > 1 or options.penalty))


def _migrates_whole_islands(run: Run) -> bool:
    islands = run.algorithm
    return isinstance(islands, Islands) and islands.migrates_whole_islands(run.initial_size)


def _inherits_integer_bounds(run: Run) -> bool:
    return any(
        slot.function in (creep, reset)
        and "low" not in slot.keywords
        and slot.settings.get("low") not in (None, 0)
        for slot in run.engine.slots.values()
        if slot.operator
    )


def _wraps_bounded_operator(run: Run) -> bool:
    engine = run.engine
    names = engine.user_state.read_names
    return bool(engine.operator_bounds) and not names.isdisjoint(
        ("gaussian", "sbx", "polynomial", "creep", "reset")
    )


REVISIONS: dict[str, Callable[[Run], bool]] = {
    "the order of ties in selNSGA2": _uses_compiled_nsga2,
    "the ranking by a fitness class of your own": lambda run: (
        run.engine.objectives.has_custom_dominance
    ),
    "local search under several objectives or a penalty": _uses_multiobjective_local_search,
    "migration between these islands": _migrates_whole_islands,
    "the default `low` of integer mutations": _inherits_integer_bounds,
    "the bounds of wrapped operators": _wraps_bounded_operator,
    "the bucket brigade at rate=1": lambda run: (
        get_stable_id(run.algorithm) == "Brigade" and dict(run.algorithm)["rate"] == 1
    ),
    "the budget of settings that differ in `trials`": lambda run: (
        run.engine.cost_per_evaluation > 1
    ),
}
"""What changed, which is stored and so must stay as it is, and whether it applies to a new run."""


def list_revisions(run: Run) -> list[str]:
    """Return the revisions that apply to a run that has not advanced yet."""
    problem = run.config.problem
    revisions = [name for name, applies in REVISIONS.items() if applies(run)]
    return revisions + (problem.list_revisions() if problem else [])
