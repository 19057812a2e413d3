"""The base class of operators: validated settings, a signature, and three forms of call."""

import functools
import pkgutil
import sys
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter, Signature
from typing import Any, ClassVar, Self, SupportsIndex

from numpy.random import Generator

from evosoc.core.individuals import Codec
from evosoc.core.population import widen_integers
from evosoc.core.settings import (
    Settings,
    create_settings_class,
    format_call,
    get_callable_name,
    get_signature,
)
from evosoc.errors import ContractError, create_unknown_name_error
from evosoc.numerics.types import Genomes

Keywords = Mapping[str, Any]
CodecFactory = Callable[[Keywords], Codec]
"""Returns a representation's codec, given an operator's settings."""

_POSITIONAL_KINDS = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_INJECTED_KEYWORDS = frozenset({"genomes", "population"})
"""Keyword parameters that a run supplies, and that are therefore not settings."""


class _InstanceSignature:
    """A `__signature__` for instances only. A property would break the class's own signature."""

    def __get__(self, operator: Operator | None, owner: type | None = None) -> Signature | None:
        return None if operator is None else operator._create_signature()


class Operator:
    """A whole-population function, with the metadata that a run needs.

    Parameters
    ----------
    function
        Takes `arguments` by position, and then its settings.
    accepts
        The representations that it supports, or None for all.
    codec
        For a representation whose DEAP individuals are not lists of its numbers.

    Attributes
    ----------
    slot : str
        The toolbox slot that the operator belongs in.
    is_builtin : bool
        Whether `function` is part of evosoc.
    """

    # `Toolbox.register` and `functools.wraps` copy `__dict__` to their wrappers, where `function`
    # would defeat pickle. So `__dict__` holds only the name, the module and the docstring.
    __slots__ = (
        "__dict__",
        "__weakref__",
        "_codec_factory",
        "_supplied_names",
        "accepts",
        "function",
        "is_builtin",
    )
    __signature__ = _InstanceSignature()

    slot: ClassVar[str]
    _input_names: ClassVar[tuple[str, ...]]
    """The parameters before `rng` in a call on arrays."""
    _input_keywords: ClassVar[frozenset[str]] = frozenset()
    """Keywords that pass input, so that a call with one of them is not a configuration."""

    def __init__(
        self,
        function: Callable[..., Any],
        accepts: Collection[str] | None,
        codec: CodecFactory | None = None,
    ) -> None:
        self.function = function
        self.accepts = accepts
        self._codec_factory = codec
        self.__name__ = get_callable_name(function)
        self.__qualname__ = getattr(function, "__qualname__", self.__name__)
        self.__module__ = str(getattr(function, "__module__", "__main__"))
        self.__doc__ = function.__doc__
        self.is_builtin = self.__module__.startswith("evosoc.")
        positional_names = [
            name
            for name, parameter in get_signature(function).parameters.items()
            if parameter.kind in _POSITIONAL_KINDS
        ]
        if len(positional_names) < len(self.arguments):
            raise ContractError(
                f"{self.__name__} must take ({', '.join(self.arguments)}), and then its settings, "
                f"but it takes ({', '.join(positional_names)})."
            )
        self._supplied_names = _INJECTED_KEYWORDS.union(positional_names[: len(self.arguments)])

    def __repr__(self) -> str:
        return f"<evosoc {self.slot} operator {self.__name__}>"

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        # `help`, doctest and Sphinx treat a non-data descriptor as a function.
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # As a decorator, the operator has taken the name under which pickle seeks the function.
        module = sys.modules.get(self.__module__)
        if self.__module__ != "__main__" and getattr(module, self.__name__, None) is self:
            return pkgutil.resolve_name, (f"{self.__module__}:{self.__name__}",)
        return super().__reduce_ex__(protocol)

    @property
    def arguments(self) -> tuple[str, ...]:
        """The positional parameters that `function` takes before its settings."""
        return (*self._input_names, "rng")

    @property
    def settings_class(self) -> type[Settings]:
        """The model that validates the settings of `function`."""
        return create_settings_class(self.function, self._supplied_names)

    def get_codec(self, settings: Keywords) -> Codec | None:
        """Return the representation's codec for these settings, if it has one."""
        return self._codec_factory(settings) if self._codec_factory else None

    def convert_input(self, genomes: Genomes) -> Genomes:
        """Return genomes as `function` receives them. Only built-ins take narrow integers."""
        return genomes if self.is_builtin else widen_integers(genomes)

    def fill_default_settings(self, settings: Keywords, fallbacks: Keywords) -> Keywords:
        """Return `settings`, plus the `fallbacks` for omitted settings that default to None."""
        fields = self.settings_class.model_fields if fallbacks else {}
        names = [name for name in fallbacks if name in fields and fields[name].default is None]
        return {name: fallbacks[name] for name in names} | dict(settings)

    def validate_settings(self, settings: Keywords, *, is_partial: bool = False) -> dict[str, Any]:
        """Return the given settings, converted to their declared types.

        Parameters
        ----------
        settings
            The settings by name.
        is_partial
            Whether required settings may be missing, since the toolbox can still supply them.

        Raises
        ------
        SettingError
            If a setting is unknown, invalid or missing.
        """
        model = self.settings_class
        if is_partial:
            if unknown_names := settings.keys() - model.model_fields.keys():
                raise create_unknown_name_error(
                    f"{self.__name__} setting", min(unknown_names), model.model_fields
                )
            omitted_names = model.model_fields.keys() - settings.keys()
            model = create_settings_class(self.function, self._supplied_names | omitted_names)
        validated = model(**settings)
        return {name: getattr(validated, name) for name in settings}

    def __call__(self, *inputs: Any, rng: Generator | None = None, **settings: Any) -> Any:
        """Apply the operator to arrays or to individuals, or configure it if there is no input."""
        if inputs and isinstance(inputs[-1], Generator):
            inputs, rng = inputs[:-1], inputs[-1]
        if rng is not None:
            return self._apply_to_arrays(*inputs, rng=rng, **settings)
        if inputs or not self._input_keywords.isdisjoint(settings):
            return self._apply_to_individuals(*inputs, **settings)
        self.validate_settings(settings, is_partial=True)
        # The settings stay unconverted, so the stored description is that of the plain partial.
        configured = ConfiguredOperator(self, **settings)
        configured.__doc__ = self.__doc__
        return configured

    def _create_signature(self) -> Signature:
        """Return the signature of a call on arrays, which need not be that of `function`."""
        input_kind = (
            Parameter.POSITIONAL_OR_KEYWORD if self._input_keywords else Parameter.POSITIONAL_ONLY
        )
        parameters = [Parameter(name, input_kind) for name in self._input_names]
        parameters.append(Parameter("rng", Parameter.POSITIONAL_OR_KEYWORD, default=None))
        # A setting with the name of an input cannot be passed in a call.
        taken_names = {parameter.name for parameter in parameters}
        keywords = [entry for entry in self._list_keywords() if entry.name not in taken_names]
        return Signature(parameters + keywords)

    def _list_keywords(self) -> list[Parameter]:
        """Return the keyword-only parameters of a call."""
        parameters = list(get_signature(self.function).parameters.values())
        return [
            parameter.replace(kind=Parameter.KEYWORD_ONLY)
            for parameter in parameters[len(self.arguments) :]
            if parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
            and parameter.name != "population"
        ]

    _apply_to_arrays: Callable[..., Any]
    _apply_to_individuals: Callable[..., Any]


class ConfiguredOperator(functools.partial[Any]):
    """An operator with some of its settings bound, as `operators.tournament(size=3)` returns.

    It is a `functools.partial`: `func` is the operator, and `keywords` holds the settings. It
    can be used wherever the operator can, and calling it with further settings configures it again.

    Examples
    --------
    >>> select = operators.tournament(size=3)
    >>> select
    tournament(size=3)
    >>> select(size=5)
    tournament(size=5)
    """

    def __repr__(self) -> str:
        return format_call(self.__name__, self.keywords)

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        # As a class attribute, a plain partial would bind the instance as its first input.
        return self

    @property
    def __name__(self) -> str:
        return get_callable_name(self.func)
