"""The names of run settings, and the rule that assigns a name to the problem or to the run."""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, Literal, TypedDict

from deap.base import Toolbox
from numpy.typing import ArrayLike

from evosoc.algorithms import ALGORITHMS, Algorithm
from evosoc.core.context import BREEDING_SLOTS
from evosoc.core.problem import Problem
from evosoc.core.registry import find_problem_class
from evosoc.errors import EvosocError, SettingError
from evosoc.runner.termination import TerminationCriteria

PROBLEM_PREFIX, ALGORITHM_PREFIX = "problem.", "algorithm."
SLOTS = (*BREEDING_SLOTS, "improve", "evaluate")
"""The toolbox slots that a setting can replace."""

type Evolvable = Problem | type[Problem] | str | Toolbox
type AlgorithmChoice = str | Algorithm | type[Algorithm]
type PopulationChoice = int | Sequence[Any] | ArrayLike
type OperatorChoice = str | Callable[..., Any] | tuple[Callable[..., Any], Mapping[str, Any]]


class RunSettings(TypedDict, total=False, extra_items=Any):  # type: ignore[call-arg]
    """The keyword settings that `run`, `evolve`, `Optimiser` and studies share.

    `evosoc.run` documents each of them. Any further key is a setting of the problem or of the
    algorithm, or a dotted name such as "select.size" or "algorithm.steps".
    """

    select: OperatorChoice
    mate: OperatorChoice
    mutate: OperatorChoice
    improve: OperatorChoice
    evaluate: OperatorChoice
    cxpb: float
    mutpb: float
    elite: int
    islands: Any
    metrics: str | Sequence[str] | Mapping[str, str | Callable[[Any], float]] | None
    fitness: Literal["deterministic", "noisy", "relative"] | None
    constraints: Callable[..., Any] | None
    penalty: float | None
    local_search: Literal["lamarck", "baldwin"] | None
    tries: int | None
    reference: ArrayLike | None
    bounds: tuple[ArrayLike, ArrayLike] | None
    rescores: int
    budget_unit: Literal["evaluations", "simulations"]
    on_error: Literal["raise", "worst"]
    size_independent: bool
    repeats: bool
    accelerate: bool


def is_evolvable(subject: object) -> bool:
    """Return whether `subject` is a toolbox, or a problem as an instance, a class or a name."""
    return isinstance(subject, Toolbox) or get_problem_class(subject) is not None


def get_problem_class(subject: object) -> type[Problem] | None:
    """Return the class of a problem, problem class or problem name, and otherwise None."""
    if isinstance(subject, str):
        return find_problem_class(subject)
    subject_class = subject if isinstance(subject, type) else type(subject)
    return subject_class if issubclass(subject_class, Problem) else None


def get_slot_name(name: str) -> str | None:
    """Return the slot of a setting such as "select" or "select.size", or None."""
    slot = name.partition(".")[0]
    return slot if slot in SLOTS else None


def pop_settings(settings: dict[str, Any], names: Container[str]) -> dict[str, Any]:
    """Remove the entries with these names from `settings`, and return them."""
    return {name: settings.pop(name) for name in list(settings) if name in names}


def merge_arguments(settings: Mapping[str, Any], **arguments: Any) -> dict[str, Any]:
    """Return `settings` with those of the `arguments` that are not None.

    A None within `settings` stays, since `bounds=None` differs from not giving `bounds`.
    """
    return {name: value for name, value in arguments.items() if value is not None} | dict(settings)


def create_duplicate_error(name: str) -> SettingError:
    """Return the error for a setting that is given in two ways."""
    return SettingError(f"{name} is given twice. Give it once.")


def get_problem_field(subject: object, name: str) -> str | None:
    """Return the field of the problem that the setting `name` refers to, or None."""
    problem_class = get_problem_class(subject)
    field_name = name.removeprefix(PROBLEM_PREFIX)
    return field_name if problem_class and field_name in problem_class.model_fields else None


def split_settings(
    subject: object, settings: Mapping[str, Any], *, is_text: bool = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Separate the settings of a problem from those of the run and its algorithm.

    A name that the problem has belongs to the problem. The prefix "problem." or "algorithm."
    overrides that rule.

    Parameters
    ----------
    subject
        A problem, a problem class or a name. For a toolbox, all settings belong to the run.
    settings
        The settings by name. They are not modified.
    is_text
        Whether the settings are `--set` assignments. Otherwise a name such as `target`, which is
        also a termination criterion, belongs to the problem only if its value is a string.

    Returns
    -------
    problem_settings : dict
        By field name, without a prefix.
    run_settings : dict
        All other settings.
    """
    problem_class = get_problem_class(subject)
    if problem_class is None:
        return {}, dict(settings)
    problem_settings, run_settings = {}, {}
    for name, value in settings.items():
        is_criterion = name in TerminationCriteria.model_fields and not (
            is_text or isinstance(value, str)
        )
        is_implicit_field = (
            name in problem_class.model_fields
            and not is_criterion
            and PROBLEM_PREFIX + name not in settings
        )
        if is_implicit_field or name.startswith(PROBLEM_PREFIX):
            problem_settings[name.removeprefix(PROBLEM_PREFIX)] = value
        else:
            run_settings[name] = value
    return problem_settings, run_settings


def configure_problem(
    subject: Any, settings: Mapping[str, Any], *, is_text: bool = False
) -> tuple[Any, dict[str, Any]]:
    """Return `subject` with its own settings applied, and the remaining settings.

    The parameters are those of `split_settings`. A problem class is instantiated, and a toolbox
    is returned as it is.
    """
    problem_settings, run_settings = split_settings(subject, settings, is_text=is_text)
    problem_class = get_problem_class(subject)
    try:
        if problem_class is not None and not isinstance(subject, Problem):
            subject = problem_class(**problem_settings)
        elif problem_settings:
            subject = subject.replace(**problem_settings)
    except EvosocError as error:
        assert problem_class is not None
        implicit_names = [name for name in problem_settings if name in settings]
        if hint := _describe_name_clash(problem_class, implicit_names, str(error)):
            raise type(error)(f"{error} {hint}") from None
        raise
    if problem_class is not None:
        translated_settings = subject.translate_settings(dict(run_settings))
        if translated_settings.keys() != run_settings.keys():
            return configure_problem(subject, translated_settings, is_text=is_text)
        run_settings = translated_settings
    return subject, run_settings


def list_algorithms_with_field(name: str) -> list[str]:
    """Return the names of the algorithms that have the setting `name`."""
    return [key for key, candidate in ALGORITHMS.items() if name in candidate.model_fields]


def _describe_name_clash(problem_class: type[Problem], names: list[str], message: str) -> str:
    for name in names:
        if name in message and (algorithm_names := list_algorithms_with_field(name)):
            return (
                f"{name!r} is a setting of both {problem_class.__name__} and the algorithm "
                f"{' or '.join(map(repr, algorithm_names))}. To set the algorithm's, use the name "
                f"'{ALGORITHM_PREFIX}{name}'."
            )
    return ""
