"""Reads a toolbox's attributes. No other module accesses them."""

import copy
import dataclasses
import functools
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from evosoc.core.context import BREEDING_SLOTS

Entry = Callable[..., Any]
"""A registered function, usually a `functools.partial`."""

_WATCHED_SLOTS = (
    *BREEDING_SLOTS,
    *("improve", "evaluate", "constraints", "cases", "clone", "map", "population"),
)


@dataclass(frozen=True)
class ToolboxSpec:
    """The attributes of a toolbox at one moment, under the toolbox's own names.

    An entry is None if it is not registered. `parse_slot` validates an entry when a run uses it,
    so an entry that the algorithm never calls cannot cause an error.
    """

    population: Entry | None = None
    individual: Entry | None = None
    select: Entry | None = None
    mate: Entry | None = None
    mutate: Entry | None = None
    improve: Entry | None = None
    evaluate: Entry | None = None
    constraints: Entry | None = None
    cases: Entry | None = None
    clone: Entry | None = None
    map: Entry | None = None
    generate: Entry | None = None
    update: Entry | None = None
    shared: Mapping[str, Any] | None = None
    """Default settings for every operator that has a parameter of the same name."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Default run settings, not yet validated."""
    metrics: Mapping[str, Entry] = field(default_factory=dict)
    """The metrics that a run can request by name."""
    unfit: Collection[str] = ()
    """The names of operators and algorithms to exclude from the lab's menus."""

    @property
    def sampler(self) -> Entry | None:
        """The `population` entry, or else the `individual` entry."""
        return self.population or self.individual

    def get_entry(self, slot_name: str) -> Any:
        """Return the attribute called `slot_name`, or None if there is none."""
        return getattr(self, slot_name, None)

    def replace(self, **entries: Any) -> ToolboxSpec:
        """Return a copy with these entries replaced."""
        return dataclasses.replace(self, **entries)


_ATTRIBUTE_NAMES = tuple(spec_field.name for spec_field in dataclasses.fields(ToolboxSpec))


def read_toolbox(toolbox: object) -> ToolboxSpec:
    """Return the specification of a DEAP toolbox.

    Examples
    --------
    >>> from evosoc.adapter.toolbox import read_toolbox
    >>> read_toolbox(problems.OneMax().toolbox()).improve is None
    True
    """
    # The methods of a toolbox subclass bind to the copy, so a run does not modify the original.
    toolbox = copy.copy(toolbox)
    names = (name for name in _ATTRIBUTE_NAMES if hasattr(toolbox, name))
    return ToolboxSpec(**{name: getattr(toolbox, name) for name in names})


class ToolboxSnapshot:
    """Detects `toolbox.register`, and edits to an entry's keywords, after its creation."""

    def __init__(self, toolbox: object) -> None:
        self._toolbox = toolbox
        entries = [getattr(toolbox, name, None) for name in _WATCHED_SLOTS]
        self._keyword_dicts = [
            entry.keywords for entry in entries if isinstance(entry, functools.partial)
        ]
        self._slot_values = {name: self._get_slot_values(name) for name in _WATCHED_SLOTS}
        self._all_values = self._get_all_values()

    def has_changed(self) -> bool:
        """Return whether any attribute was replaced. It is fast enough for every generation."""
        return not _are_identical(self._get_all_values(), self._all_values)

    def find_changed_slots(self) -> list[str]:
        """Return the names of the slots whose function or keywords were replaced."""
        return [
            name
            for name, values in self._slot_values.items()
            if not _are_identical(self._get_slot_values(name), values)
        ]

    def _get_slot_values(self, slot_name: str) -> list[Any]:
        entry = getattr(self._toolbox, slot_name, None)
        return [entry, *getattr(entry, "keywords", {}).values()]

    def _get_all_values(self) -> list[Any]:
        values = list(vars(self._toolbox).values())
        for keywords in self._keyword_dicts:
            values += keywords.values()
        return values


def _are_identical(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(map(operator.is_, first, second, strict=True))
