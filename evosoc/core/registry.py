"""Names for a user's own operators, algorithms and problems."""

import pkgutil
import re
from collections.abc import Callable, Iterable
from typing import Any, Literal, overload

from evosoc.core.operators import Operator
from evosoc.core.problem import Problem
from evosoc.errors import SettingError, format_value, look_up

type Category = Literal["operator", "algorithm", "problem"]

# The built-in tables belong to higher layers, so they are imported by name when they are needed.
_TABLE_PATHS = {
    "algorithm": "evosoc.algorithms:ALGORITHMS",
    "problem": "evosoc.problems:PROBLEMS",
}
_CATALOGUE_PATH = "evosoc.operators:catalogue"
_ALGORITHM_CLASS_PATH = "evosoc.algorithms:Algorithm"
_VALID_NAME = re.compile(r"[^\W\d][\w+-]*")
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_REGISTERED: dict[Category, dict[str, Any]] = {"operator": {}, "algorithm": {}, "problem": {}}


@overload
def register[Component](component: Component, /, *, name: str | None = None) -> Component: ...
@overload
def register[Component](*, name: str | None = None) -> Callable[[Component], Component]: ...
def register(component: Any = None, /, *, name: str | None = None) -> Any:
    """Give an operator, an algorithm or a problem a name, like those of the built-in ones.

    The name then works in `run` and `compare`, and appears in the lab's menus. The command line
    finds it with `--import MODULE`. Registering a name again replaces the earlier entry.

    Parameters
    ----------
    component
        A function decorated with `selection`, `crossover`, `mutation`, `fitness` or `sampler`, a
        subclass of `algorithms.Algorithm`, or a subclass of `Problem`. Without it, the result is
        a decorator.
    name
        By default an operator's own name, or a class name in lower case with hyphens between its
        words: `HillClimber` becomes "hill-climber".

    Returns
    -------
    object
        `component` itself.

    Raises
    ------
    SettingError
        If `component` is of another type, or `name` is that of a built-in one.

    Examples
    --------
    >>> @evosoc.register
    ... @evosoc.mutation
    ... def reverse_genes(genomes, rng):
    ...     return genomes[:, ::-1]
    >>> evosoc.run("onemax", mutate="reverse_genes", generations=2, seed=1).generations
    2
    """
    if component is None:
        return lambda decorated: register(decorated, name=name)
    category = _get_category(component)
    if name is None:
        name = component.__name__
        if category != "operator":
            name = _WORD_BOUNDARY.sub("-", name).lower()
    if not isinstance(name, str) or not _VALID_NAME.fullmatch(name):
        raise SettingError(
            f"name={format_value(name)} is not allowed. Use a letter followed by letters, digits, "
            "hyphens or underscores."
        )
    table = _get_table(category)
    # Lookup ignores letter case and separators, so another spelling of a name is the same name.
    if existing_name := _find_name(name, table):
        if existing_name not in _REGISTERED[category]:
            raise SettingError(
                f"{existing_name!r} is the name of a built-in {category}. Pass another as name=."
            )
        unregister(category, existing_name)
    table[name] = _REGISTERED[category][name] = component
    return component


def unregister(category: Category, name: str) -> None:
    """Remove a name that `register` added."""
    del _REGISTERED[category][name]
    _get_table(category).pop(name, None)


def get_registered(category: Category) -> dict[str, Any]:
    """Return the components of one category that users have registered, by name."""
    return dict(_REGISTERED[category])


def find_registered(category: Category, name: str) -> Any:
    """Return the component that a user has registered under `name`, or None."""
    components = _REGISTERED[category]
    return components.get(_find_name(name, components) or "")


def find_problem_class(name: str) -> type[Problem]:
    """Return the built-in or registered problem with that name."""
    problem_class: type[Problem] = look_up("problem", name, _get_table("problem"))
    return problem_class


def export_registrations() -> list[tuple[str, Any]]:
    """Return the name and component of each registration, to send to another process."""
    return [entry for components in _REGISTERED.values() for entry in components.items()]


def import_registrations(entries: Iterable[tuple[str, Any]]) -> None:
    """Repeat in this process the registrations that `export_registrations` returned."""
    for name, component in entries:
        register(component, name=name)


def list_registered_modules() -> list[str]:
    """Return the importable user modules that define the registered components."""
    module_names = {
        getattr(component, "function", component).__module__
        for _, component in export_registrations()
    }
    return sorted(
        name
        for name in module_names
        if name and name.partition(".")[0] not in ("__main__", "evosoc")
    )


def _get_category(component: object) -> Category:
    if isinstance(component, Operator):
        return "operator"
    if isinstance(component, type):
        if issubclass(component, Problem):
            return "problem"
        if issubclass(component, pkgutil.resolve_name(_ALGORITHM_CLASS_PATH)):
            return "algorithm"
    raise SettingError(
        f"Cannot register {format_value(component)}. Expected a subclass of Problem or Algorithm, "
        "or a function with a decorator such as @evosoc.mutation below @evosoc.register."
    )


def _get_table(category: Category) -> dict[str, Any]:
    """Return the built-in and registered components. For operators it is a copy."""
    table: dict[str, Any] = (
        pkgutil.resolve_name(_CATALOGUE_PATH)()
        if category == "operator"
        else pkgutil.resolve_name(_TABLE_PATHS[category])
    )
    return table


def _find_name(name: str, names: Iterable[str]) -> str | None:
    try:
        return look_up("name", name, {key: key for key in names})
    except SettingError:
        return None
