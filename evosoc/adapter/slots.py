"""Parses and validates the entries of a toolbox."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from evosoc.adapter.toolbox import ToolboxSpec
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.operators import Operator
from evosoc.core.partials import unwrap_partial
from evosoc.core.settings import format_call, get_callable_name, get_signature, validate_call
from evosoc.errors import ContractError, SettingError, format_value

ExecutionPath = Literal["evosoc", "twin", "foreign"]
"""How a slot runs: as an evosoc operator, as a compiled equivalent, or per individual."""

_ARGUMENT_COUNTS = {"select": 2, "mate": 2, "mutate": 1, "evaluate": 1}


@dataclass(frozen=True)
class Slot:
    """A toolbox entry, split into its function and the arguments that are bound to it."""

    name: str
    function: Callable[..., Any]
    """Recognised by identity or class only. A name or `__wrapped__` would skip a decorator."""
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]
    operator: Operator | None = None
    """The whole-population form that runs: `function`, its compiled equivalent, or None."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The validated settings of `operator`."""

    @functools.cached_property
    def call(self) -> Callable[..., Any]:
        """The function with its arguments bound, as DEAP would call it."""
        if self.arguments or self.keywords:
            return functools.partial(self.function, *self.arguments, **self.keywords)
        return self.function

    @property
    def path(self) -> ExecutionPath:
        """The execution path, as `result.plan` reports it."""
        if self.operator is None:
            return "foreign"
        return "evosoc" if self.operator is self.function else "twin"

    def bind_operator(self, operator: Operator | None, settings: Mapping[str, Any]) -> Slot:
        """Return a copy that runs `operator`, or runs per individual if it is None."""
        return Slot(self.name, self.function, self.arguments, self.keywords, operator, settings)

    def __str__(self) -> str:
        return self._label

    @functools.cached_property
    def _label(self) -> str:
        return format_call(get_callable_name(self.function), self.keywords)


def parse_slot(spec: ToolboxSpec, name: str, role: str | None = None) -> Slot | None:
    """Return the entry `name` with validated settings, or None if it is not registered.

    Parameters
    ----------
    spec
        The toolbox.
    name
        The name of the entry.
    role
        The slot whose contract the entry must follow. By default, `name`.
    """
    entry, role = spec.get_entry(name), role or name
    if entry is None:
        return None
    if not callable(entry):
        raise ContractError(f"toolbox.{name} must be a function, got {format_value(entry)}.")
    slot = Slot(name, *unwrap_partial(entry))
    operator = slot.function
    if not isinstance(operator, Operator):
        if role in _ARGUMENT_COUNTS:
            _validate_signature(slot, _ARGUMENT_COUNTS[role])
        return slot
    if operator.slot != role:
        raise SettingError(
            f"{get_callable_name(operator)} belongs in the {operator.slot!r} slot, not in {name!r}."
        )
    if slot.arguments:
        raise _create_positional_error(slot)
    fields = operator.settings_class.model_fields
    shared = {key: value for key, value in (spec.shared or {}).items() if key in fields}
    return slot.bind_operator(operator, operator.validate_settings({**shared, **slot.keywords}))


def require_slot(slot: Slot | None, name: str, alternative: str = "") -> Slot:
    """Return `slot`, or raise `IncompatibleError` if it is None.

    Parameters
    ----------
    slot, name
        The result of `parse_slot`, and the name that it was called with.
    alternative
        Another remedy, to append to the error message.
    """
    if slot is None:
        raise IncompatibleError(
            f"The toolbox has no {name!r}. Add it with toolbox.register({name!r}, ...)"
            f"{alternative}."
        )
    return slot


def is_deap_tool(function: object) -> bool:
    """Return whether `function` is defined in `deap.tools`."""
    return str(getattr(function, "__module__", "")).startswith("deap.tools")


def _create_positional_error(slot: Slot) -> SettingError:
    return SettingError(
        f"{slot.name} was registered with the positional arguments {format_value(slot.arguments)}, "
        "which DEAP passes before the individuals. Pass the settings of "
        f"{get_callable_name(slot.function)} as keywords."
    )


def _validate_signature(slot: Slot, argument_count: int) -> None:
    if slot.arguments and is_deap_tool(slot.function):
        raise _create_positional_error(slot)
    try:
        signature = get_signature(slot.function, follow_wrapped=False)
    except TypeError, ValueError:
        return
    label = f"{slot.name} cannot be called as {slot}"
    arguments = (*slot.arguments, *[None] * argument_count)
    validate_call(slot.function, signature, label, *arguments, **slot.keywords)
