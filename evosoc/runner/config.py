"""Resolves a toolbox or problem, and one flat set of settings, into a run's configuration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from deap.base import Toolbox

from evosoc.adapter.toolbox import ToolboxSpec, read_toolbox
from evosoc.algorithms import Algorithm
from evosoc.algorithms.generate_update import GenerateUpdate
from evosoc.core.context import BREEDING_SLOTS
from evosoc.core.problem import DEFAULT_POPULATION_SIZE, Problem
from evosoc.core.registry import Category, find_registered
from evosoc.core.settings import Settings
from evosoc.errors import SettingError, create_unknown_name_error, format_value, look_up
from evosoc.runner.algorithm_choice import pop_algorithm
from evosoc.runner.defaults import RunDefaults, read_defaults
from evosoc.runner.generation import Metric
from evosoc.runner.options import CALL_ONLY_SETTINGS, OPTION_PREREQUISITES, RunOptions
from evosoc.runner.settings import (
    ALGORITHM_PREFIX,
    PROBLEM_PREFIX,
    SLOTS,
    configure_problem,
    create_duplicate_error,
    get_slot_name,
    list_algorithms_with_field,
    pop_settings,
)
from evosoc.runner.slot_choice import apply_slot_settings, validate_slots_are_used
from evosoc.runner.termination import DEFAULT_GENERATIONS, TerminationCriteria
from evosoc.storage.fingerprint import INPUT_FILES_KEY, digest_input_files
from evosoc.storage.simulations import map_simulation_identity

_DEAP_EQUIVALENTS = {
    "ngen": "generations",
    "stats": "metrics",
    "halloffame": "result.best",
    "verbose": "progress",
    "n": "population",
    "checkpoint": "out",
}


@dataclass(frozen=True)
class RunConfig:
    """Everything that determines a run, apart from its seed."""

    toolbox: ToolboxSpec
    """The entries of the toolbox, with the slot settings applied."""
    problem: Problem | None
    algorithm: Algorithm
    given_termination: TerminationCriteria
    """The criteria of the call alone. `get_termination` applies the defaults."""
    options: RunOptions
    initial_population: Any
    """The individuals or genomes that the user gave as `population`, or None."""
    metrics: Mapping[str, Metric]
    defaults: RunDefaults
    subject: Any
    """The toolbox or problem as the user gave it."""
    settings: Mapping[str, Any]
    """The settings as the user gave them."""

    @property
    def user_roots(self) -> dict[str, Any]:
        """All the callables of the run, for `UserState`.

        The sampler is first, so that its generators are seeded alike whatever else differs.
        `evaluate` is last, so that the variables under its name are those that only it reaches.
        """
        return {
            "sampler": self.toolbox.sampler,
            **self._get_slots(*BREEDING_SLOTS, "improve", "cases", "clone"),
            "algorithm": self.algorithm,
            "constraints": self.options.constraints,
            **self._get_labelled_metrics(),
            **self._get_slots("evaluate"),
        }

    def _get_slots(self, *names: str) -> dict[str, Any]:
        return {name: self.toolbox.get_entry(name) for name in names}

    def _get_labelled_metrics(self) -> dict[str, Metric]:
        return {f"metric {name}": metric for name, metric in self.metrics.items()}

    def get_termination(self, allow_unlimited: bool = False) -> TerminationCriteria:
        """Return the termination criteria of the call, or else those of the toolbox's defaults.

        Parameters
        ----------
        allow_unlimited
            Whether to return no criteria if neither gives any, instead of 100 generations.
        """
        criteria, default_criteria = self.given_termination, self.defaults.termination
        if criteria.is_empty and default_criteria.model_fields_set - {"generations"}:
            criteria = default_criteria
        if self.algorithm.detects_convergence:
            return criteria
        if not criteria.is_empty:
            return criteria.ensure_budget()
        generations = default_criteria.generations
        if generations is None and not allow_unlimited:
            generations = DEFAULT_GENERATIONS
        if (
            generations
            and self.algorithm.get_default_population_size()
            and self.algorithm.get_inner_algorithm().slots == ()
        ):
            # A strategy's generations are small, so it gets the evaluations of the default run.
            default_size = self.defaults.population
            size = default_size if isinstance(default_size, int) else DEFAULT_POPULATION_SIZE
            size = max(size, self.options.population or 0)
            return TerminationCriteria(evaluations=size * (1 + generations))
        return TerminationCriteria(generations=generations)

    def get_identity(self) -> dict[str, Any]:
        """Return what must not change when a run resumes. The keys are stored."""
        identity = {
            "problem": self.problem,
            "algorithm": self.algorithm,
            "": self.options,
            **self._get_slots(*SLOTS, "cases", "clone", "shared"),
            "sampler": self.toolbox.sampler,
            "start": self.initial_population,
            "columns": list(self.metrics),
            **self._get_labelled_metrics(),
            f"{INPUT_FILES_KEY} of the problem": digest_input_files(self.problem),
        }
        return map_simulation_identity(identity)


def resolve_run_config(subject: Any, settings: Mapping[str, Any]) -> RunConfig:
    """Validate the settings of a run, and combine them with the toolbox's defaults.

    Parameters
    ----------
    subject
        A toolbox, or a problem as an instance, a class or a name. It is not modified.
    settings
        Settings of the problem, slots, slot settings such as "select.size", the algorithm and its
        settings, termination criteria and `RunOptions`.
    """
    configured, remaining = configure_problem(subject, settings)
    problem = configured if isinstance(configured, Problem) else None
    toolbox = configured if problem is None else problem.toolbox()
    if not isinstance(toolbox, Toolbox | ToolboxSpec):
        raise SettingError(f"Expected a DEAP toolbox or a problem, got {format_value(toolbox)}.")
    toolbox = read_toolbox(toolbox)
    defaults = read_defaults(toolbox)
    algorithm = pop_algorithm(remaining, defaults, toolbox)
    if isinstance(inner_algorithm := algorithm.get_inner_algorithm(), GenerateUpdate):
        toolbox = toolbox.replace(population=inner_algorithm.generate)
    population, initial_population = _pop_population(remaining, defaults, algorithm)
    options = RunOptions(population=population, **_pop_options(remaining, defaults, toolbox))
    validate_slots_are_used(remaining, inner_algorithm, options.local_search is not None)
    toolbox = apply_slot_settings(toolbox, dict(defaults.settings))
    toolbox = apply_slot_settings(toolbox, remaining)
    metrics = _find_metrics(toolbox, defaults.metrics, remaining.pop("metrics", None))
    config = RunConfig(
        toolbox,
        problem,
        algorithm,
        TerminationCriteria(**pop_settings(remaining, TerminationCriteria.model_fields)),
        options,
        initial_population,
        {**options.get_metrics(), **algorithm.get_metrics(), **metrics},
        defaults,
        subject,
        settings,
    )
    if remaining:
        raise _create_unknown_setting_error(next(iter(remaining)), config)
    return config


def _pop_population(
    settings: dict[str, Any], defaults: RunDefaults, algorithm: Algorithm
) -> tuple[Any, Any]:
    """Return the population size and the initial population, at least one of which is None."""
    population = settings.pop("population", None)
    if population is None:
        population = algorithm.get_default_population_size() or defaults.population
    is_collection = hasattr(population, "__len__") and not isinstance(population, str)
    return (None, population) if is_collection else (population, None)


def _pop_options(
    settings: dict[str, Any], defaults: RunDefaults, toolbox: ToolboxSpec
) -> dict[str, Any]:
    """Return the values of `RunOptions`, from the call or else from the toolbox."""
    given = pop_settings(settings, RunOptions.model_fields)
    values = pop_settings(dict(defaults.settings), RunOptions.model_fields) | given
    if "local_search" not in given and "improve" in map(get_slot_name, settings):
        values["local_search"] = "lamarck"
    if "improve" in map(get_slot_name, defaults.settings):
        values.setdefault("local_search", "lamarck")
    if callable(toolbox.constraints):
        values.setdefault("constraints", toolbox.constraints)
    for name, prerequisite in OPTION_PREREQUISITES.items():
        # A default `penalty` must not turn `constraints=None` into an error.
        if name not in given and values.get(prerequisite) is None:
            values.pop(name, None)
    return values


def _create_unknown_setting_error(name: str, config: RunConfig) -> SettingError:
    if name in _DEAP_EQUIVALENTS:
        return SettingError(f"Unknown setting {name!r}. In evosoc, use {_DEAP_EQUIVALENTS[name]}.")
    if name in CALL_ONLY_SETTINGS:
        return SettingError(f"{name!r} cannot be used here. It is an option of run and of studies.")
    if name.startswith(PROBLEM_PREFIX):
        return SettingError(f"Cannot set {name!r}, since a toolbox has no problem settings.")
    if PROBLEM_PREFIX + name in config.settings:
        return create_duplicate_error(name)
    if algorithm_names := list_algorithms_with_field(name.removeprefix(ALGORITHM_PREFIX)):
        return SettingError(
            f"{type(config.algorithm).__name__} has no setting {name!r}. It belongs to the "
            f"algorithms {', '.join(map(repr, algorithm_names))}. In a study, put it in a level "
            "that is a dict."
        )
    algorithm_fields = {**type(config.algorithm).model_fields}
    algorithm_fields |= type(config.algorithm.get_inner_algorithm()).model_fields
    if name.startswith(ALGORITHM_PREFIX):
        return create_unknown_name_error(
            "setting", name, [ALGORITHM_PREFIX + field for field in algorithm_fields]
        )
    models: list[type[Settings]] = [TerminationCriteria, RunOptions]
    if config.problem is not None:
        models.append(type(config.problem))
    known_names = {*algorithm_fields, *SLOTS, *CALL_ONLY_SETTINGS, "algorithm", "metrics"}
    return create_unknown_name_error(
        "setting", name, known_names.union(*(model.model_fields for model in models))
    )


def find_registered_components(settings: Mapping[str, Any]) -> dict[str, object]:
    """Return the registered operators and algorithms that `settings` refer to by name.

    A name alone does not show whether the user's code has changed, so a study fingerprints these.
    """
    components = {}
    for name, value in settings.items():
        if isinstance(value, str) and name in (*SLOTS, "algorithm", "within", "algorithm.within"):
            category: Category = "operator" if name in SLOTS else "algorithm"
            component_name = value.partition("(")[0].strip()
            if component := find_registered(category, component_name):
                components[f"{category} {component_name}"] = component
    return components


def parse_metric_choices(metrics: Any) -> dict[str, Metric | str]:
    """Return for each column a function, or the name of an entry of `toolbox.metrics`."""
    if isinstance(metrics, str):
        metrics = metrics.split(",")
    if isinstance(metrics, list | tuple) and all(isinstance(name, str) for name in metrics):
        return {name: name for name in metrics}
    if metrics is None or (
        isinstance(metrics, Mapping)
        and all(callable(metric) or isinstance(metric, str) for metric in metrics.values())
    ):
        return dict(metrics or {})
    raise SettingError(
        "metrics must map each name to a function that takes a generation, got "
        f"{format_value(metrics)}."
    )


def _find_metrics(
    toolbox: ToolboxSpec, default_metrics: Any, given_metrics: Any
) -> dict[str, Metric]:
    available_metrics = toolbox.metrics
    choices = parse_metric_choices(default_metrics) | parse_metric_choices(given_metrics)
    return {
        name: look_up("metric", choice, available_metrics) if isinstance(choice, str) else choice
        for name, choice in choices.items()
    }
