"""Reads and validates `toolbox.defaults`."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from evosoc.adapter.toolbox import ToolboxSpec
from evosoc.algorithms import ALGORITHMS, Algorithm
from evosoc.core.settings import Settings
from evosoc.errors import ContractError, SettingError, create_unknown_name_error, format_value
from evosoc.runner.options import CALL_ONLY_SETTINGS, RunOptions
from evosoc.runner.settings import ALGORITHM_PREFIX, get_slot_name, pop_settings
from evosoc.runner.termination import DEFAULT_GENERATIONS, TerminationCriteria


class RunDefaults(Settings):
    """The contents of `toolbox.defaults`: default run settings, and facts about the model."""

    algorithm: Any = None
    """The default algorithm: a name, an `Algorithm` class or an instance."""
    population: Any = None
    """The default population size, or the initial individuals."""
    metrics: Any = None
    """The metrics that every run records, in addition to those of the call."""
    measure: str | None = None
    """The name of the score in output and plots, such as "profit". By default, "fitness"."""
    outcome: str | None = None
    """The column by which a study compares runs."""
    benefits: tuple[str, ...] = ()
    """The metrics for which higher is better."""
    costs: tuple[str, ...] = ()
    """The metrics for which lower is better."""
    budget: Literal["evaluations", "generations"] = "evaluations"
    """The quantity that a study keeps equal between its settings."""
    sized_by: str | None = None
    """The problem setting that determines the population size, if there is one."""
    to_evolve: str | None = None
    """The advice in the error for `algorithm=`, if the model's algorithm cannot be replaced."""
    termination: TerminationCriteria = TerminationCriteria()
    """The termination criteria. They apply only if the call gives none."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """The remaining keys: run options, operator slots and algorithm settings."""

    @property
    def generation_count(self) -> int:
        """The default number of generations."""
        generations = self.termination.generations
        return DEFAULT_GENERATIONS if generations is None else generations


_NAMED_KEYS = RunDefaults.model_fields.keys() - {"termination", "settings"}


def read_defaults(toolbox: ToolboxSpec) -> RunDefaults:
    """Return the validated `defaults` attribute of a toolbox, which need not have one.

    Raises
    ------
    SettingError
        If a key is unknown or a value is invalid.
    """
    defaults = toolbox.defaults
    if not isinstance(defaults, Mapping):
        raise ContractError(f"toolbox.defaults must be a dict, got {format_value(defaults)}.")
    settings = dict(defaults)
    named_values = pop_settings(settings, _NAMED_KEYS)
    termination = TerminationCriteria(**pop_settings(settings, TerminationCriteria.model_fields))
    for name in settings:
        _validate_key(str(name), named_values.get("algorithm"))
    return RunDefaults(**named_values, termination=termination, settings=settings)


def _validate_key(name: str, default_algorithm: object) -> None:
    if name in RunOptions.model_fields or get_slot_name(name):
        return
    if name in CALL_ONLY_SETTINGS:
        raise SettingError(f"toolbox.defaults cannot set {name!r}. Pass it to each call.")
    algorithm_classes = list(ALGORITHMS.values())
    if isinstance(default_algorithm, Algorithm):
        algorithm_classes.append(type(default_algorithm))
    elif isinstance(default_algorithm, type) and issubclass(default_algorithm, Algorithm):
        algorithm_classes.append(default_algorithm)
    field_name = name.removeprefix(ALGORITHM_PREFIX)
    if any(field_name in candidate.model_fields for candidate in algorithm_classes):
        return
    models: list[type[Settings]] = [RunOptions, TerminationCriteria, *algorithm_classes]
    known_names = _NAMED_KEYS.union(*(model.model_fields for model in models))
    raise create_unknown_name_error("toolbox.defaults key", name, known_names)
