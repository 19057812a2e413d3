"""Creates, closes and inspects instances of an environment with Gymnasium's interface."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from evosoc.core.rng import preserve_global_state, seed_global_rngs
from evosoc.errors import ContractError, format_value
from evosoc.parallel import pickling

DEFAULT_STEP_LIMIT = 200
"""For an environment whose episodes can be infinite."""
MAX_UNDECLARED_STEPS = 10_000
"""For an environment that ends its episodes itself, and does not declare after how many steps."""
_MAX_PROBED_ACTIONS = 8


@contextlib.contextmanager
def open_environment(source: Any) -> Iterator[Any]:
    """Yield a new instance of an environment, and close it on exit.

    Parameters
    ----------
    source
        An environment, which is copied and stays the caller's to close, or a factory: a class or
        a function that takes no arguments and returns a new environment.

    Raises
    ------
    ContractError
        If `source` is an instance that cannot be copied.
    """
    if isinstance(source, type) or (callable(source) and not hasattr(source, "step")):
        environment = source()
    else:
        try:
            environment = pickling.copy_sharing_global_rng(source)
        except (TypeError, ValueError, RuntimeError) as error:
            raise ContractError(
                f"environment={format_value(source)} cannot be copied ({error}). Pass a "
                "function that creates it, such as environment=lambda: gymnasium.make(...)."
            ) from error
    try:
        yield environment
    finally:
        # `__deepcopy__` may return the caller's own instance.
        if environment is not source and hasattr(environment, "close"):
            environment.close()


@contextlib.contextmanager
def open_probe(source: Any) -> Iterator[Any]:
    """Like `open_environment`, but isolated from the global random generators.

    The results of a probe are cached, so only the first run of a problem would otherwise see
    the random numbers that it consumes.
    """
    with preserve_global_state():
        seed_global_rngs(0)
        with open_environment(source) as environment:
            yield environment


def get_actions(environment: Any) -> range:
    """Return the actions of a `Discrete` action space.

    Raises
    ------
    ContractError
        If `environment` lacks `reset` or `step`, or has another type of action space.
    """
    space = getattr(environment, "action_space", None)
    action_count = getattr(space, "n", None)
    # MultiBinary has an `n` too, which is the length of its actions.
    if action_count is None or np.ndim(action_count) or getattr(space, "shape", None):
        raise ContractError(
            "The environment needs a Discrete action_space, got "
            f"action_space={format_value(space)}."
        )
    if not (hasattr(environment, "reset") and hasattr(environment, "step")):
        raise ContractError(
            f"environment={format_value(environment)} needs the methods reset and step."
        )
    start = int(getattr(space, "start", 0))
    return range(start, start + int(action_count))


def infer_step_limit(environment: Any) -> int:
    """Return a step limit that leaves the episodes of `environment` as long as it makes them.

    Parameters
    ----------
    environment
        An instance that may be stepped. If it declares no limit, it is probed with constant
        actions to find out whether an episode can be infinite.
    """
    if _has_time_limit_wrapper(environment):
        return sys.maxsize
    if declared_limit := getattr(getattr(environment, "spec", None), "max_episode_steps", None):
        return int(declared_limit)
    actions = get_actions(environment)[:_MAX_PROBED_ACTIONS]
    if all(_ends_episode(environment, action) for action in actions):
        return MAX_UNDECLARED_STEPS
    return DEFAULT_STEP_LIMIT


def _has_time_limit_wrapper(environment: Any) -> bool:
    """`TimeLimit` publishes its limit in `spec`, which only registered environments have."""
    # Gymnasium is optional, and whoever uses its wrappers has imported it.
    gymnasium = sys.modules.get("gymnasium")
    while gymnasium is not None and isinstance(environment, gymnasium.Wrapper):
        if isinstance(environment, gymnasium.wrappers.TimeLimit):
            return True
        environment = environment.env
    return False


def _ends_episode(environment: Any, action: int) -> bool:
    environment.reset(seed=0)
    for _ in range(MAX_UNDECLARED_STEPS):
        _, _, terminated, truncated, _ = environment.step(action)
        if terminated or truncated:
            return True
    return False
