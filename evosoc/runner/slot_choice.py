"""Applies settings such as `select="rank"` and "select.size" to a toolbox."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from deap import tools

from evosoc import operators
from evosoc.adapter.toolbox import ToolboxSpec
from evosoc.algorithms import Algorithm
from evosoc.core.operators import Operator
from evosoc.core.overrides import parse_call
from evosoc.core.partials import unwrap_partial
from evosoc.errors import SettingError, format_value, look_up
from evosoc.runner.settings import SLOTS, create_duplicate_error, get_slot_name, pop_settings

_DEAP_PREFIXES = {"select": "sel", "mate": "cx", "mutate": "mut"}


def validate_slots_are_used(
    settings: Mapping[str, Any], algorithm: Algorithm, has_local_search: bool
) -> None:
    """Reject a setting for a slot that `algorithm` never calls.

    A comparison of operators for such a slot would otherwise report that they are all equal.
    """
    used_slots = {*algorithm.slots, "mutate"} if has_local_search else set(algorithm.slots)
    unused_slots = (_DEAP_PREFIXES.keys() - used_slots).intersection(map(get_slot_name, settings))
    if unused_slots:
        advice = (
            ""
            if algorithm.is_model_specific
            else ", or choose an algorithm that does, such as 'simple'"
        )
        raise SettingError(
            f"{type(algorithm).__name__} does not use {min(unused_slots)!r}. Leave it out{advice}."
        )


def apply_slot_settings(toolbox: ToolboxSpec, settings: dict[str, Any]) -> ToolboxSpec:
    """Remove the slot settings from `settings`, and return `toolbox` with them applied."""
    for slot, choice in pop_settings(settings, SLOTS).items():
        if isinstance(choice, str):
            choice = _parse_operator(toolbox, slot, choice, settings)
        toolbox = toolbox.replace(**{slot: _bind_settings(slot, choice)})
    for name in [name for name in settings if get_slot_name(name)]:
        slot, _, keyword = name.partition(".")
        function = toolbox.get_entry(slot)
        if not callable(function):
            raise SettingError(f"Cannot set {name}, since the toolbox has no {slot!r}.")
        function = functools.partial(function, **{keyword: settings.pop(name)})
        toolbox = toolbox.replace(**{slot: function})
    return toolbox


def _parse_operator(
    toolbox: ToolboxSpec, slot: str, text: str, settings: Mapping[str, Any]
) -> tuple[Callable[..., Any], dict[str, Any]]:
    name, keywords = parse_call(text)
    operator = _find_operator(slot, name)
    for keyword in keywords:
        if f"{slot}.{keyword}" in settings:
            raise create_duplicate_error(f"{slot}.{keyword}")
    current_function, _, current_keywords = unwrap_partial(toolbox.get_entry(slot))
    # Naming the operator that is already in the slot keeps its settings.
    return operator, (current_keywords if operator is current_function else {}) | keywords


def _bind_settings(slot: str, choice: Any) -> Any:
    if isinstance(choice, Operator):
        return functools.partial(choice)
    if isinstance(choice, list | tuple) and not (
        len(choice) == 2 and isinstance(choice[1], Mapping)
    ):
        raise SettingError(
            f"{slot}={format_value(choice)} is not one operator. Give its settings as (operator, "
            f"{{name: value}}); to compare several, make them a factor: {{{slot!r}: [...]}}."
        )
    return functools.partial(choice[0], **choice[1]) if isinstance(choice, tuple) else choice


def _find_operator(slot: str, name: str) -> Callable[..., Any]:
    slot = "mutate" if slot == "improve" else slot
    candidates: dict[str, Callable[..., Any]] = dict(operators.catalogue(slot))
    prefix = _DEAP_PREFIXES.get(slot)
    if prefix and name.startswith(prefix):
        candidates |= {
            key: value
            for key, value in vars(tools).items()
            if key.startswith(prefix) and callable(value)
        }
    return look_up(f"{slot} operator", name, candidates)
