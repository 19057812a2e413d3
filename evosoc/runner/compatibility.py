"""Lists the algorithms and operators that are compatible with a configuration.

A choice is omitted if its declarations rule it out, if `toolbox.unfit` names it, or if setting up
a run with it raises `IncompatibleError`. Any other error propagates. No generation is run, since
that would compile every operator, so `unfit` must name the choices that would fail only then.
"""

from collections.abc import Iterable
from typing import Any

from evosoc import operators
from evosoc.algorithms import ALGORITHMS
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.operators import Operator
from evosoc.core.partials import unwrap_partial
from evosoc.core.population import PERMUTATIONS
from evosoc.errors import suppress_warnings
from evosoc.runner.config import RunConfig, resolve_run_config
from evosoc.runner.run import Run


def get_slot_function(config: RunConfig, slot: str) -> Any:
    """Return the function or operator in a slot of the toolbox, without its bound arguments."""
    return unwrap_partial(config.toolbox.get_entry(slot))[0]


def list_configurable_slots(config: RunConfig) -> list[str]:
    """Return the slots that the algorithm uses, except those that hold a part of the model."""
    slots = config.algorithm.get_inner_algorithm().slots
    if not config.algorithm.is_model_specific:
        return list(slots)
    named_operators = list(operators.catalogue().values())
    return [slot for slot in slots if get_slot_function(config, slot) in named_operators]


def list_compatible_algorithms(config: RunConfig) -> list[str]:
    """Return the names of the algorithms that can replace that of `config`."""
    if config.algorithm.is_model_specific:
        return []
    names = [name for name, algorithm in ALGORITHMS.items() if not algorithm.is_model_specific]
    return _filter_compatible(config, "algorithm", names)


def list_compatible_operators(config: RunConfig, slot: str) -> list[str]:
    """Return the names of the operators that can fill `slot` without further settings."""
    names = [
        name
        for name, operator in operators.catalogue(slot).items()
        if _has_required_settings(config, slot, operator)
        and (slot == "select" or _matches_representation(config, slot, operator))
    ]
    return _filter_compatible(config, slot, names)


def _has_required_settings(config: RunConfig, slot: str, operator: Operator) -> bool:
    function, _, keywords = unwrap_partial(config.toolbox.get_entry(slot))
    available_names = set(config.toolbox.shared or ())
    if function is operator:
        available_names.update(keywords)
    fields = operator.settings_class.model_fields
    return all(name in available_names for name, field in fields.items() if field.is_required())


def _matches_representation(config: RunConfig, slot: str, operator: Operator) -> bool:
    """Test what the engine does not: operators check labels and record fields only in use."""
    if operator.accepts == PERMUTATIONS:
        return any(
            getattr(get_slot_function(config, name), "accepts", None) == PERMUTATIONS
            for name in ("mate", "mutate")
        )
    if operator.accepts == ("records",) and operator.is_builtin:
        # Each built-in record layout has a package, which holds its sampler and its operators.
        functions = (get_slot_function(config, name) for name in ("population", slot))
        return _get_package_name(operator) in map(_get_package_name, functions)
    return True


def _get_package_name(operator: Any) -> str:
    function = getattr(operator, "function", operator)
    return str(getattr(function, "__module__", "")).rpartition(".")[0]


def _filter_compatible(config: RunConfig, setting: str, names: Iterable[str]) -> list[str]:
    settings: dict[str, Any] = {"population": config.options.population}
    if not config.algorithm.is_model_specific:
        settings["algorithm"] = config.algorithm
    excluded_names = config.toolbox.unfit
    return [
        name
        for name in names
        if name not in excluded_names and _can_initialize(config, settings | {setting: name})
    ]


def _can_initialize(config: RunConfig, settings: dict[str, Any]) -> bool:
    try:
        with suppress_warnings():
            candidate = resolve_run_config(config.toolbox, settings)
            has_evaluate = get_slot_function(candidate, "evaluate") is not None
            Run(candidate, seed=0, is_evaluated_externally=not has_evaluate).initialize()
    except IncompatibleError:
        return False
    return True
