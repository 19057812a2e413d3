"""The controls of a run, generated from the settings of its problem, algorithm and operators."""

import inspect
import types
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic.fields import FieldInfo

from evosoc import operators
from evosoc.algorithms import ALGORITHMS
from evosoc.core.operators import Operator
from evosoc.core.partials import unwrap_partial
from evosoc.core.settings import get_callable_name
from evosoc.lab.request import RunRequest
from evosoc.runner.compatibility import (
    get_slot_function,
    list_compatible_algorithms,
    list_compatible_operators,
    list_configurable_slots,
)
from evosoc.runner.config import RunConfig
from evosoc.runner.settings import ALGORITHM_PREFIX, Evolvable, get_problem_field

_DATA_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".dat",
    ".tsp",
    ".atsp",
    ".tour",
    ".tra",
    ".tes",
    ".data",
    ".kp",
    ".gz",
    ".xlsx",
    ".xlsm",
)
_DEFAULT_CHOICE = "default"
_MAX_LISTED_FILES = 200
_MAX_SLIDER_STEPS = 200
"""A wider integer range is a safety limit, and not a range to explore."""


@dataclass(frozen=True)
class Control:
    """The specification of one setting's widgets."""

    name: str
    section: str
    default: str
    """The default value, as `--set` text."""
    help: str = ""
    choices: tuple[str, ...] = ()
    """The options of a menu. If there are none, the value is typed."""
    slider: tuple[float, float, float] | None = None
    """The start, end and step of a slider. A typed value may be outside that range."""
    limits: str = ""


@dataclass
class Form:
    """Builds controls in stages: the problem, the algorithm, the operators, and their settings.

    Each stage depends on the choices before it. An override is dropped if its control no longer
    exists or no longer offers that choice.
    """

    user_problem: Evolvable | None
    data_paths: tuple[str, ...] = ()
    """The paths given to `open_lab`. The page can name only these and the working directory's."""
    controls: dict[str, Control] = field(default_factory=dict)
    """If `resolve` has raised, only the controls that were built before the error."""

    def resolve(self, request: RunRequest) -> tuple[RunRequest, RunConfig]:
        """Rebuild `controls`, and return the overrides that still apply and their configuration."""
        self.controls = {}
        subject = request.get_subject(self.user_problem)
        current_values = {} if isinstance(subject, type) else vars(subject)
        self._add_controls(
            self._create_field_controls(
                "Model", request.get_problem_fields(self.user_problem), current_values
            )
        )
        for create_controls in (
            self._create_algorithm_menu,
            self._create_algorithm_controls,
            self._create_operator_controls,
        ):
            config = self._drop_stale_overrides(request).resolve_config(self.user_problem)
            self._add_controls(create_controls(config))
        request = self._drop_stale_overrides(request)
        return request, request.resolve_config(self.user_problem)

    def _add_controls(self, controls: Iterator[Control]) -> None:
        for control in controls:
            self.controls.setdefault(control.name, control)

    def _drop_stale_overrides(self, request: RunRequest) -> RunRequest:
        return request.filter_overrides(
            [
                name
                for name, text in request.overrides.items()
                if name in self.controls and text in (self.controls[name].choices or [text])
            ]
        )

    def _create_algorithm_menu(self, config: RunConfig) -> Iterator[Control]:
        if names := list_compatible_algorithms(config):
            # A problem's default may be an algorithm instance, whose settings no name implies.
            default_name = config.defaults.algorithm or "simple"
            default = default_name if default_name in names else _DEFAULT_CHOICE
            choices = tuple(dict.fromkeys([default, *names]))
            yield Control("algorithm", "Evolution", default, "The search algorithm.", choices)

    def _create_algorithm_controls(self, config: RunConfig) -> Iterator[Control]:
        algorithm, size = config.algorithm, config.options.population
        section = "Evolution" if not algorithm.is_model_specific else "Run"
        if size is not None and not config.defaults.sized_by:
            slider = _compute_slider_range(size, 1, None, is_integer=True)
            yield Control("population", section, str(size), "The population size.", (), slider)
        fields = type(algorithm).model_fields
        for control in self._create_field_controls(section, fields, vars(algorithm), True):
            if get_problem_field(config.problem, control.name):
                yield replace(control, name=ALGORITHM_PREFIX + control.name)
            else:
                yield control
        for slot in list_configurable_slots(config):
            default = get_callable_name(get_slot_function(config, slot))
            if get_slot_function(config, slot) is not operators.catalogue(slot).get(default):
                default = f"your {default}"
            choices = tuple(dict.fromkeys([default, *list_compatible_operators(config, slot)]))
            yield Control(slot, slot.capitalize(), default, "", choices)

    def _create_operator_controls(self, config: RunConfig) -> Iterator[Control]:
        for slot in list_configurable_slots(config):
            operator, _, keywords = unwrap_partial(config.toolbox.get_entry(slot))
            self.controls[slot] = replace(self.controls[slot], help=get_docstring_summary(operator))
            if isinstance(operator, Operator):
                fields = operator.settings_class.model_fields
                shared_settings = config.toolbox.shared or {}
                configurable_fields = {
                    name: fields[name] for name in fields if name not in shared_settings
                }
                for control in self._create_field_controls(
                    slot.capitalize(), configurable_fields, keywords, True
                ):
                    yield replace(control, name=f"{slot}.{control.name}")
        if "algorithm" in self.controls and type(config.algorithm) in ALGORITHMS.values():
            help_text = get_docstring_summary(type(config.algorithm))
            self.controls["algorithm"] = replace(self.controls["algorithm"], help=help_text)

    def _create_field_controls(
        self,
        section: str,
        fields: Mapping[str, FieldInfo],
        values: Mapping[str, Any],
        skip_text_fields: bool = False,
    ) -> Iterator[Control]:
        for name, field_info in fields.items():
            value = values.get(name, None if field_info.is_required() else field_info.default)
            member_types, constraints = _flatten_annotation(
                field_info.annotation, field_info.metadata
            )
            default_text = _format_setting(value)
            control = Control(name, section, default_text or "", field_info.description or "")
            choices = [
                _format_setting(value_choice) or ""
                for member_type in member_types
                for value_choice in _list_literal_values(member_type)
            ]
            if name == "data" or Path in member_types:
                yield _create_menu(
                    control, [*self.data_paths, *_list_data_files()], _DEFAULT_CHOICE
                )
            elif default_text is None:
                continue
            elif int in member_types or float in member_types:
                yield _create_number_control(
                    control, value, constraints, is_integer=float not in member_types
                )
            elif choices:
                if types.NoneType in member_types:
                    choices.append("none")
                yield _create_menu(control, choices, "none")
            elif not skip_text_fields:
                yield control


def get_docstring_summary(component: object) -> str:
    """Return the first paragraph of the docstring of `component`, on one line."""
    return " ".join(inspect.cleandoc(component.__doc__ or "").partition("\n\n")[0].split())


def _flatten_annotation(annotation: Any, metadata: Any = ()) -> tuple[list[Any], list[Any]]:
    """Return the member types of a union, and all the constraints on them."""
    member_types: list[Any] = []
    constraints = [item for entry in metadata for item in getattr(entry, "metadata", [entry])]
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        inner = [_flatten_annotation(arguments[0], arguments[1:])]
    elif origin in (typing.Union, types.UnionType):
        inner = list(map(_flatten_annotation, arguments))
    else:
        return [annotation], constraints
    for inner_types, inner_constraints in inner:
        member_types += inner_types
        constraints += inner_constraints
    return member_types, constraints


def _list_literal_values(member_type: Any) -> tuple[Any, ...]:
    if member_type is bool:
        return (True, False)
    return typing.get_args(member_type) if typing.get_origin(member_type) is Literal else ()


def _format_setting(value: Any) -> str | None:
    """Return `value` as `--set` text, or None if it has no text form."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple | list):
        parts = [
            f'"{item}"' if isinstance(item, str) and "," in item else _format_setting(item)
            for item in value
        ]
        return None if None in parts else ", ".join(map(str, parts))
    if isinstance(value, int | float | str | Path):
        return str(value)
    return "" if value is None else None


def _create_menu(control: Control, choices: list[str], fallback_default: str) -> Control:
    default = control.default or fallback_default
    return replace(control, default=default, choices=tuple(dict.fromkeys([default, *choices])))


def _list_data_files() -> list[str]:
    names = (path.name for path in Path().iterdir() if path.suffix.lower() in _DATA_SUFFIXES)
    return sorted(names)[:_MAX_LISTED_FILES]


def _create_number_control(
    control: Control, value: Any, constraints: list[Any], is_integer: bool
) -> Control:
    phrases = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
    bounds = {
        key: getattr(constraint, key)
        for constraint in constraints
        for key in phrases
        if hasattr(constraint, key)
    }
    limits = " and ".join(f"{phrases[key]} {limit:,}" for key, limit in bounds.items())
    if bounds.keys() == {"ge", "le"}:
        limits = f"from {bounds['ge']:,} to {bounds['le']:,}"
    low, high = bounds.get("ge", bounds.get("gt")), bounds.get("le", bounds.get("lt"))
    if not isinstance(value, int | float) and None in (low, high):
        return replace(control, limits=limits)
    start, end, step = _compute_slider_range(value or 0, low, high, is_integer)
    if "gt" in bounds and start == low:
        start += step
    if "lt" in bounds and end == high:
        end -= step
    return replace(control, limits=limits, slider=(start, end, step))


def _compute_slider_range(
    value: float, low: float | None, high: float | None, is_integer: bool
) -> tuple[float, float, float]:
    span = max(4 * abs(value), 10) if is_integer else 4 * abs(value) or 1
    start = min(0, 4 * value) if low is None else low
    if high is None or high - start > max(span, _MAX_SLIDER_STEPS):
        high = max(span, start + 1) if is_integer or span <= start else span
    if is_integer:
        return start, high, 1
    return start, high, 10.0 ** (int(f"{(high - start) / 40:e}".partition("e")[2]))
