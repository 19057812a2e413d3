"""Maps simulations to their stored descriptions.

Format 1 describes a built-in simulation as three operators, which take the model as keywords, with
the time step in the `mutate` slot. The functions' stored names are in `STABLE_IDS`.
"""

import functools
from collections.abc import Callable
from typing import Any

from evosoc.storage.stable_ids import get_stable_id

_STORED_KEYWORDS: dict[str, Callable[[Any], tuple[dict[str, Any], dict[str, Any]]]] = {
    "mill": lambda crowd: ({"crowd": crowd}, {}),
    "talk": lambda lexicon: ({"model": lexicon}, {"model": lexicon}),
    "imitate": lambda society: ({"society": society}, {"society": society}),
    "next_date": lambda world: ({"world": world, "mind": world.create_learner()}, {"world": world}),
}
"""By the stored name of `step`: the keywords of the sampler and the step, and of `evaluate`."""


def map_simulation_identity(identity: dict[str, Any]) -> dict[str, Any]:
    """Return the identity of a run with its time step, if it has one, under the stored keys."""
    step = getattr(identity["algorithm"], "step_function", None)
    if step is None:
        return identity
    step_id = get_stable_id(getattr(step, "func", step))
    if step_id == "backpropagation":
        return identity | {"mutate": step}
    if step_id not in _STORED_KEYWORDS:
        return identity | {"step": step}
    simulation = step.__self__
    simulation_class = type(simulation)
    keywords, evaluate_keywords = _STORED_KEYWORDS[step_id](simulation)
    mapped_identity = identity | {
        "sampler": functools.partial(simulation_class.create_agents, **keywords),
        "mutate": functools.partial(simulation_class.step, **keywords),
    }
    # A call may have replaced `evaluate`, which is then described as in any other run.
    if getattr(identity["evaluate"], "keywords", {}).get("simulation") is simulation:
        mapped_identity |= {
            "evaluate": functools.partial(simulation_class.measure_agents, **evaluate_keywords),
            "evaluate kind": "relative",
            "evaluate weights": identity["sampler"].keywords["weights"],
        }
    return mapped_identity
