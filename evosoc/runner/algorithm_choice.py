"""Builds a run's algorithm from its settings and the toolbox's defaults."""

from collections.abc import Mapping
from typing import Any

from evosoc.adapter.toolbox import ToolboxSpec
from evosoc.algorithms import ALGORITHMS, Algorithm, Islands, MuCommaLambda
from evosoc.algorithms.generate_update import GenerateUpdate
from evosoc.core.overrides import parse_call
from evosoc.errors import SettingError, format_value, look_up
from evosoc.runner.defaults import RunDefaults
from evosoc.runner.options import RunOptions
from evosoc.runner.settings import ALGORITHM_PREFIX, create_duplicate_error
from evosoc.runner.termination import TerminationCriteria

DEFAULT_ALGORITHM = "simple"


def pop_algorithm(
    settings: dict[str, Any], defaults: RunDefaults, toolbox: ToolboxSpec
) -> Algorithm:
    """Remove the algorithm and its settings from `settings`, and return it configured."""
    choice = settings.pop("algorithm", None)
    if choice is None and GenerateUpdate.supports(toolbox):
        assert toolbox.generate
        assert toolbox.update
        choice = GenerateUpdate(generate=toolbox.generate, update=toolbox.update)
    default_settings = {
        name.removeprefix(ALGORITHM_PREFIX): value for name, value in defaults.settings.items()
    }
    choice, keywords = _parse_choice(choice, defaults)
    islands = _pop_fields(settings, {"islands": None})
    if islands.get("islands", default_settings.get("islands")) is None:
        islands = {}
        default_settings.pop("islands", None)
    settings |= islands
    is_islands = _get_algorithm_class(choice) is Islands
    if isinstance(choice, Islands) or not (is_islands or islands or "islands" in default_settings):
        return _configure(choice, keywords, settings, default_settings, defaults)
    island_settings = {
        name: value for name, value in default_settings.items() if name in Islands.model_fields
    } | _pop_fields(settings, Islands.model_fields)
    if is_islands:
        island_settings |= keywords
        choice, keywords = _parse_choice(island_settings.pop("within", None), defaults)
    within = _configure(choice, keywords, settings, default_settings, defaults)
    island_settings.setdefault("within", within)
    return Islands(**island_settings)


def _parse_choice(choice: Any, defaults: RunDefaults) -> tuple[Any, dict[str, Any]]:
    """Return the algorithm to use, and the keywords if it is written as a call."""
    if choice is not None and getattr(defaults.algorithm, "is_model_specific", False):
        raise SettingError(
            f"This model has a fixed algorithm, so algorithm={format_value(choice)} is not "
            f"allowed. {defaults.to_evolve or 'Leave `algorithm` out.'}"
        )
    choice = choice or defaults.algorithm or DEFAULT_ALGORITHM
    return parse_call(choice) if isinstance(choice, str) else (choice, {})


def _get_algorithm_class(choice: Any) -> type[Algorithm]:
    if isinstance(choice, Algorithm):
        return type(choice)
    if isinstance(choice, type) and issubclass(choice, Algorithm):
        return choice
    return look_up("algorithm", str(choice), ALGORITHMS)


def _pop_fields(settings: dict[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Remove and return the values of `fields`, which may have the prefix "algorithm."."""
    values = {}
    for key in list(settings):
        name = key.removeprefix(ALGORITHM_PREFIX)
        if name not in fields:
            continue
        if ALGORITHM_PREFIX + key not in settings and name not in values:
            values[name] = settings.pop(key)
        elif name not in RunOptions.model_fields | TerminationCriteria.model_fields:
            raise create_duplicate_error(name)
    return values


def _configure(
    choice: Any,
    keywords: dict[str, Any],
    settings: dict[str, Any],
    default_settings: Mapping[str, Any],
    defaults: RunDefaults,
) -> Algorithm:
    algorithm_class = _get_algorithm_class(choice)
    values = _pop_fields(settings, algorithm_class.model_fields)
    if duplicates := keywords.keys() & values.keys():
        raise create_duplicate_error(min(duplicates))
    values |= keywords
    inherited_names = default_settings.keys() & algorithm_class.model_fields.keys()
    if issubclass(algorithm_class, MuCommaLambda):
        # A toolbox's probabilities assume that a child can be both crossed and mutated.
        inherited_names -= {"cxpb", "mutpb"}
    if isinstance(choice, Algorithm):
        # An instance that the caller configured is complete.
        is_default = choice is defaults.algorithm
        inherited_names = inherited_names - choice.model_fields_set if is_default else set()
    values = {name: default_settings[name] for name in inherited_names} | values
    if isinstance(choice, Algorithm):
        return choice.replace(**values) if values else choice
    return algorithm_class(**values)
