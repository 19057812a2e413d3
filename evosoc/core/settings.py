"""Typed settings, validated when they are given. Text from the command line is converted too."""

import annotationlib
import functools
import inspect
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import pydantic
from pydantic import Field

from evosoc.core.compatibility import IncompatibleError
from evosoc.errors import (
    ContractError,
    DataError,
    EvosocError,
    SettingError,
    create_unknown_name_error,
    format_value,
)

Probability = Annotated[float, Field(ge=0, le=1)]
PositiveFloat = Annotated[float, Field(gt=0)]
NonNegativeFloat = Annotated[float, Field(ge=0)]
PositiveInt = Annotated[int, Field(ge=1)]
BoundedCount = Annotated[int, Field(ge=1, le=1_000_000)]
"""A count that multiplies the work or the memory of every individual."""
NonNegativeInt = Annotated[int, Field(ge=0)]


@dataclass(frozen=True)
class AddedSetting:
    """Marks a setting that format 1 lacks, as in `Annotated[int, AddedSetting(0)]`.

    Attributes
    ----------
    format_1_value
        The value that gives format 1's behaviour. A setting with this value is not stored, so a
        directory without the setting reads as having it.
    """

    format_1_value: Any


def convert_array_to_list(value: Any) -> Any:
    """Return a numpy array as a list, for a setting that takes a sequence."""
    return value.tolist() if hasattr(value, "tolist") else value


class Settings(pydantic.BaseModel):
    """Immutable, validated keyword settings. The docstring under a field is its help text.

    Raises
    ------
    SettingError
        If a setting is unknown, invalid or missing.
    """

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        defer_build=True,
        use_attribute_docstrings=True,
        protected_namespaces=(),
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise _convert_error(type(self), error) from None

    def replace(self, **changes: Any) -> typing.Self:
        """Return a validated copy with some settings changed. Defaults stay defaults.

        Examples
        --------
        >>> problems.OneMax(length=10).replace(length=20).length
        20
        """
        return type(self)(**{name: getattr(self, name) for name in self.model_fields_set} | changes)


class Arguments(Settings):
    """Settings that are a function's arguments, so that errors do not name a class."""


def validate_arguments[**Parameters, Returned](
    *names: str,
) -> Callable[[Callable[Parameters, Returned]], Callable[Parameters, Returned]]:
    """Return a decorator that validates the named arguments against their annotations.

    The function receives the converted values. Defaults are not validated, and no other
    annotation is evaluated, so the others may name lazy imports.

    Parameters
    ----------
    *names
        The parameters to validate. An invalid value raises `SettingError` at the call.
    """

    def decorate(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
        @functools.wraps(function)
        def call_validated(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
            model, positions = _create_arguments_class(function, names)
            passed = {name: arguments[index] for name, index in positions if index < len(arguments)}
            passed |= {name: keywords[name] for name in names if name in keywords}
            validated, converted = model(**passed), list(arguments)
            for name, index in positions:
                if index < len(arguments):
                    converted[index] = getattr(validated, name)
            named = keywords | {
                name: getattr(validated, name) for name in names if name in keywords
            }
            return function(*converted, **named)  # type: ignore[arg-type]

        return call_validated

    return decorate


def is_validating_wrapper(function: types.FunctionType) -> bool:
    """Return whether `function` was made by `validate_arguments`."""
    return function.__globals__ is globals() and hasattr(function, "__wrapped__")


@functools.cache
def _create_arguments_class(
    function: Callable[..., Any], names: tuple[str, ...]
) -> tuple[type[Arguments], list[tuple[str, int]]]:
    """Return the model of the named parameters, and the indices of the positional ones."""
    parameters = get_signature(function).parameters
    namespace = inspect.unwrap(function).__globals__
    fields: dict[str, Any] = {
        name: (
            annotationlib.ForwardRef(parameters[name].annotation).evaluate(globals=namespace),
            None,
        )
        for name in names
    }
    positions = [
        (name, index)
        for index, (name, parameter) in enumerate(parameters.items())
        if name in names and parameter.kind is not parameter.KEYWORD_ONLY
    ]
    model = pydantic.create_model(get_callable_name(function), __base__=Arguments, **fields)
    return model, positions


def _convert_error(model: type[Settings], error: pydantic.ValidationError) -> EvosocError:
    # A misspelt name also makes the right one go missing, so it is the better cause to name.
    details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    cause = details["msg"].removeprefix("Value error, ")
    # A validator's error keeps its class, so that a bad file is not reported as a bad setting.
    raised_class: Any = type(details.get("ctx", {}).get("error"))
    is_kept = raised_class in (ContractError, DataError, IncompatibleError)
    error_class: type[EvosocError] = raised_class if is_kept else SettingError
    if not details["loc"]:
        return error_class(cause)
    name = str(details["loc"][0])
    if details["type"] == "extra_forbidden":
        return create_unknown_name_error(f"{model.__name__} setting", name, model.model_fields)
    if details["type"] == "missing" and len(details["loc"]) == 1:
        return IncompatibleError(f"{model.__name__} needs the setting {name!r}.")
    prefix = "" if issubclass(model, Arguments) else f"{model.__name__}: "
    return error_class(
        f"{prefix}{name}={format_value(details['input'])} is not allowed. {cause.rstrip('.')}."
    )


@functools.lru_cache(maxsize=512)
def create_settings_class(
    function: Callable[..., Any], supplied_names: frozenset[str]
) -> type[Settings]:
    """Return the settings class of a function's parameters, apart from `supplied_names`."""
    try:
        hints = typing.get_type_hints(function, include_extras=True)
    except NameError, TypeError:
        # Annotations may name types that were imported only for a type checker.
        hints = {}
    fields: dict[str, Any] = {
        name: (
            hints.get(name, Any),
            ... if parameter.default is parameter.empty else parameter.default,
        )
        for name, parameter in get_signature(function).parameters.items()
        if name not in supplied_names
        and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    return pydantic.create_model(get_callable_name(function), __base__=Settings, **fields)


def get_signature(function: Callable[..., Any], follow_wrapped: bool = True) -> inspect.Signature:
    """Return a signature with annotations as text, since they may name unimported types."""
    return inspect.signature(
        function, follow_wrapped=follow_wrapped, annotation_format=annotationlib.Format.STRING
    )


def validate_call(
    function: object, signature: inspect.Signature, label: str, /, *arguments: Any, **keywords: Any
) -> None:
    """Raise `SettingError` if the arguments do not bind to `signature`.

    The message names a misspelt keyword if there is one, and otherwise starts with `label`.
    """
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        if unknown_names := keywords.keys() - signature.parameters.keys():
            raise create_unknown_name_error(
                f"{get_callable_name(function)} setting", min(unknown_names), signature.parameters
            ) from None
        raise IncompatibleError(f"{label}: {error}.") from None


def get_callable_name(function: object) -> str:
    """Return a callable's name, for messages only."""
    return str(getattr(function, "__name__", type(function).__name__))


def format_call(name: str, settings: Mapping[str, object]) -> str:
    """Return `name(setting=value, ...)` for a plan or a label, or `name` without settings."""
    assignments = ", ".join(f"{key}={_format_setting(value)}" for key, value in settings.items())
    return f"{name}({assignments})" if assignments else name


def _format_setting(value: object) -> str:
    if type(value) in (int, float):
        return repr(value)
    if callable(value):
        return get_callable_name(value)
    if isinstance(value, int | float | str | tuple | list | None):
        return format_value(value)
    return f"<{type(value).__name__}>"
