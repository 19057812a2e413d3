"""Validates the agents' arguments, so that numpy never broadcasts along the wrong axis."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evosoc.errors import ContractError, SettingError, format_value
from evosoc.numerics.types import Floats

_COLUMN_ADVICE = "Write a per-agent vector as a column, such as cost[:, None]."


def validate_count(count: object) -> None:
    """Raise `SettingError` unless `count` is a positive integer."""
    if isinstance(count, bool) or not isinstance(count, numbers.Integral) or int(count) < 1:
        raise SettingError(
            f"count must be an integer of at least 1, got count={format_value(count)}."
        )


def validate_actions(actions: Any, has_infer: bool) -> None:
    """Raise `SettingError` if `actions` could mean a set of choices and not an interval.

    With `has_infer` nothing searches the interval, so any ordered pair is unambiguous.
    """
    is_pair = isinstance(actions, tuple | list | np.ndarray) and np.size(actions) == 2
    if is_pair and has_infer:
        return
    if not (is_pair and isinstance(actions, tuple) and np.asarray(actions).dtype != bool):
        raise SettingError(
            f"actions must be a tuple of numbers (lowest, highest), which is searched as a "
            f"continuous interval, got the {type(actions).__name__} {format_value(actions)}. "
            "To choose among discrete actions, also pass infer=, such as evosoc.entailing([0, 1])."
        )


def to_agent_vector(values: ArrayLike, count: int, name: str) -> NDArray[Any]:
    """Return a copy of `values` with shape (1,) or (count,). `name` is for the error."""
    array = np.array(values)
    if array.size not in (1, count) or array.size != max(array.shape, default=1):
        raise ContractError(
            f"{name} must be one number, or one for each agent with shape ({count},), got shape "
            f"{array.shape}."
        )
    return array.reshape(-1)


def call_with_arrays(name: str, function: Callable[..., Any], *arrays: NDArray[Any]) -> Any:
    """Call the setting `name`, and add the shapes of its arguments to a `ValueError`."""
    try:
        return function(*arrays)
    except ValueError as error:
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise ContractError(
            f"{name} failed on arrays of shape {shapes}: {str(error).strip().rstrip('.')}. Rows "
            f"are agents and columns are actions. {_COLUMN_ADVICE}"
        ) from error


def validate_variable(values: ArrayLike, shape: tuple[int, int], name: str) -> None:
    """Raise `ContractError` unless the variable `name` broadcasts to (agents, actions)."""
    actual_shape = np.shape(values)
    if len(actual_shape) > 2 or any(
        actual not in (1, expected)
        for actual, expected in zip(actual_shape[::-1], shape[::-1], strict=False)
    ):
        raise ContractError(
            f"inputs returned shape {actual_shape} for the variable {name!r}, which does not "
            f"broadcast to (agents, actions) = {shape}. {_COLUMN_ADVICE}"
        )


def evaluate_goal(goal: Callable[..., Any], predictions: Floats, actions: Floats) -> Floats:
    """Return `goal(predictions, actions)` in the shape of `predictions`, (agents, actions)."""
    count, action_count = predictions.shape
    # On a square array a per-agent vector would broadcast along the actions. With the last action
    # repeated, it fails as it does for any other count.
    columns = np.minimum(np.arange(action_count + (count == action_count)), action_count - 1)
    shape = count, len(columns)
    with np.errstate(all="ignore"):
        values = call_with_arrays("goal", goal, predictions[:, columns], actions[columns])
    if np.shape(values) not in (shape, shape[1:], (1, shape[1])):
        raise ContractError(
            f"goal must return a value for each agent and action, with shape {shape}, got shape "
            f"{np.shape(values)}: {format_value(values)}."
        )
    goal_values = np.empty(predictions.shape)
    goal_values[:] = np.asarray(values)[..., :action_count]
    return goal_values
