"""The generators and variables that user code keeps in modules, closures and objects."""

import contextlib
import functools
import importlib
import importlib.util
import itertools
import random
import sys
import types
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np
from deap import base, creator, gp
from numpy.random import BitGenerator, Generator, RandomState, SeedSequence

from evosoc.core.deap_internals import get_creator_arguments
from evosoc.core.operators import Operator
from evosoc.core.settings import Settings
from evosoc.core.state_variables import SEQUENCES, Elements, Variables
from evosoc.core.user_code import (
    find_name_usage,
    is_library,
    iterate_code,
    read_closure,
    resolve_lazy_import,
)
from evosoc.core.user_generators import NUMBA_GENERATORS
from evosoc.errors import ContractError

_ATOMS = frozenset({bool, int, float, complex, str, bytes, type(None), np.float64, np.int64})
_BUILTIN_CONTAINERS = frozenset({list, tuple, dict, set, frozenset, np.ndarray})
_LOG_TYPES = (int, float, str, dict, np.ndarray, np.number, *SEQUENCES)
_GENERATOR_TYPES = (random.Random, Generator, RandomState, BitGenerator, SeedSequence)
_UNREWINDABLE_ITERATORS = (types.GeneratorType, itertools.cycle)
_OPAQUE_PACKAGES = frozenset({"numpy", "pandas", "matplotlib", "distributed", "deap", "evosoc"})
MAX_ARRAY_BYTES = 16 * 2**20
"""A larger array counts as constant data, since each snapshot would copy it."""
MAX_NESTED_CONTAINERS = 10_000
"""So does a container of more built-in containers than this, apart from its top level."""
MAX_EXPORTED_VALUES = 5000
"""Workers get this many current values of user modules, the least nested first."""
_MAX_SMALL_SIZE = 1000
_MAX_LIBRARY_DEPTH = 6


class UserState:
    """What the callables of a run can reach and change.

    It follows user functions into their globals, closures and defaults, and user objects into
    their attributes and classes. In objects of other libraries it looks for generators only.

    Parameters
    ----------
    roots
        The callables and settings by name. The names start the paths of their variables.

    Attributes
    ----------
    generators : list
        The random number generators, other than the global ones.
    primitive_sets : list
        DEAP's primitive sets.
    code : set
        The code objects of the user functions.
    read_names : set[str]
        The globals, closure variables and attributes whose values the user functions use.
    """

    def __init__(self, roots: Mapping[str, Any]) -> None:
        self.roots = roots
        self._log_names: Collection[str] = ()
        self._log_parameters: Collection[str] = ()
        self._walk()

    def _walk(self) -> None:
        self._restrictions: dict[str, UserState] = {}
        self.generators: list[Any] = []
        self.primitive_sets: list[Any] = []
        self.code: set[types.CodeType] = set()
        self.read_names: set[str] = set()
        self._variables: dict[str, Variables | Elements] = {}
        self._ignored_names: dict[str, Collection[str]] = {}
        self._root_names: dict[str, str] = {}
        self._iterator_paths: list[str] = []
        self._seed_sequences: list[Any] = []
        # The values are held too, so that no id is reused during the walk.
        self._seen: dict[tuple[int, bool], tuple[str, Any]] = {}
        self._pending: list[tuple[str, Any, int]] = []
        for name, root in self.roots.items():
            self._add_root(name, root)
            while self._pending:
                # An object that resists inspection, such as a dead proxy, is taken as constant.
                with contextlib.suppress(Exception):
                    self._visit(*self._pending.pop())
            new_paths = itertools.islice(self._variables, len(self._root_names), None)
            self._root_names |= dict.fromkeys(new_paths, name)
        self._paths_by_depth = sorted(self._variables, key=lambda path: path.count("["))[
            :MAX_EXPORTED_VALUES
        ]
        if "spawn" in self.read_names:
            for seed_sequence in self._seed_sequences:
                self._add_generator(seed_sequence)

    def _add_root(self, name: str, root: Any) -> None:
        function = root
        while isinstance(function, functools.partial | Operator):
            function = (
                function.func if isinstance(function, functools.partial) else function.function
            )
        self._push(name, root, 0)
        if type(function).__module__.startswith("deap.tools"):
            # An operator that remembers, such as selNSGA3WithMemory.
            self._add_variables(name, vars(function), None, ".")

    def _push(self, path: str, value: Any, library_depth: int) -> None:
        """Queue a value. `library_depth` counts the steps since the last user-defined object."""
        value = resolve_lazy_import(value)
        if type(value) in _ATOMS or library_depth > _MAX_LIBRARY_DEPTH:
            return
        if (key := (id(value), library_depth > 0)) not in self._seen:
            self._seen[key] = path, value
            self._pending.append((path, value, library_depth))

    def _push_all(self, prefix: str, values: Mapping[Any, Any], library_depth: int) -> None:
        for name, value in values.items():
            self._push(f"{prefix}{name}", value, library_depth)

    def _visit(self, path: str, value: Any, depth: int) -> None:
        if isinstance(value, _GENERATOR_TYPES):
            self._add_generator(value)
        elif isinstance(value, functools.partial):
            self._visit_partial(path, value, depth)
        elif isinstance(value, Operator):
            self._push(path, value.function, depth)
        elif isinstance(value, types.FunctionType):
            self._visit_function(path, value, depth)
        elif isinstance(
            value, types.MethodType | types.BuiltinMethodType | types.MethodWrapperType
        ):
            self._push(path, getattr(value, "__func__", None), depth)
            if not isinstance(value.__self__, types.ModuleType):
                self._push(f"{path}: self", value.__self__, depth)
        elif isinstance(value, types.ModuleType):
            if not is_library(value.__name__):
                names = [name for name in vars(value) if not name.startswith("__")]
                self._add_variables(f"module {value.__name__}", vars(value), names, ".")
        elif isinstance(value, type):
            self._visit_class(path, value, depth)
        elif isinstance(value, _UNREWINDABLE_ITERATORS):
            if depth == 0:
                self._iterator_paths.append(path)
        else:
            self._visit_contents(path, value, depth)
            if type(value) not in _BUILTIN_CONTAINERS:
                self._visit_object(path, value, depth)

    def _add_generator(self, generator: Any) -> None:
        if isinstance(generator, Generator):
            generator = generator.bit_generator
        is_global = any(generator is draw.__self__ for draw in (random.random, np.random.random))  # type: ignore[attr-defined]
        if is_global or isinstance(generator, random.SystemRandom):
            return
        if not any(generator is known for known in self.generators):
            self.generators.append(generator)
            if isinstance(getattr(generator, "seed_seq", None), SeedSequence):
                self._seed_sequences.append(generator.seed_seq)

    def _visit_partial(self, path: str, partial: functools.partial[Any], depth: int) -> None:
        self._push(path, partial.func, depth)
        function = partial.func.function if isinstance(partial.func, Operator) else partial.func
        depth += _get_package(function) in _OPAQUE_PACKAGES
        self._push_all(f"{path}.", dict(enumerate(partial.args)), depth)
        if depth == 0:
            self._add_variables(path, partial.keywords, None, ".", self._log_parameters)
        else:
            self._push_all(f"{path}.", partial.keywords, depth)

    def _visit_function(self, path: str, function: types.FunctionType, depth: int) -> None:
        code, namespace = function.__code__, function.__globals__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if is_library(namespace.get("__name__")):
            self._push_all(f"{path}: ", read_closure(function), depth + 1)
            package = _get_package(function)
            # A user's model may be an installed package, with a generator in a module.
            if package not in _OPAQUE_PACKAGES and package not in sys.stdlib_module_names:
                for name in sorted(namespace.keys() & code.co_names):
                    if _get_package(namespace[name]) == package or _is_generator(namespace[name]):
                        self._push(f"{path}: {name}", namespace[name], depth + 1)
            return
        usage = find_name_usage(code)
        self.code.update(iterate_code(code))
        self.read_names |= usage.read
        self._add_variables(f"{path}: globals", namespace, usage.global_names, " ")
        for name, value in read_closure(function).items():
            if not self._is_log(name, value, self._log_names):
                self._variables[f"{path}: {name} (closure)"] = Variables(
                    cells[name], ["cell_contents"]
                )
                self._push(f"{path}: {name}", value, 0)
        self._add_variables(f"{path}: attributes", vars(function), None, " ")
        parameter_names = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(parameter_names, reversed(function.__defaults__ or ()), strict=False))
        for name, value in (defaults | (function.__kwdefaults__ or {})).items():
            if not self._is_log(name, value, self._log_parameters):
                self._push(f"{path}: {name}", value, 0)
        for module_name in usage.imported_modules:
            self._push(path, _import_user_module(module_name), 0)

    def _visit_class(self, path: str, cls: type, depth: int) -> None:
        if isinstance(cls, gp.MetaEphemeral):
            self._push(f"{path}.func", vars(cls)["func"], depth)
        elif isinstance(cls, creator.MetaCreator):
            _, base_class, attributes = get_creator_arguments(cls)
            self._push_all(f"{path}.", {"base": base_class, **attributes}, 1)
        elif not is_library(cls.__module__):
            data_names = []
            for name, member in vars(cls).items():
                method = getattr(member, "fget", None) or getattr(member, "__func__", member)
                if isinstance(member, functools.cached_property):
                    method = member.func
                if callable(method) and name != "__annotate_func__":
                    self._push(f"{path}.{name}", method, 0)
                elif not name.startswith(("__", "_abc_", "model_")) and not hasattr(
                    member, "__get__"
                ):
                    data_names.append(name)
            self._add_variables(path, cls, data_names, ".")
            self._push_all(f"{path}.base ", dict(enumerate(cls.__bases__)), 0)

    def _visit_contents(self, path: str, value: Any, depth: int) -> None:
        elements: Iterable[Any]
        if isinstance(value, np.ndarray):
            if depth == 0 and value.flags.writeable and 0 < value.nbytes <= MAX_ARRAY_BYTES:
                self._variables[path] = Elements(value)
            elements = value.ravel() if value.dtype == object else ()
        elif isinstance(value, dict):
            if depth == 0:
                self._variables[f"{path}[]"] = Variables(value)
            elements = value.values()
        elif isinstance(value, (*SEQUENCES, tuple)):
            if depth == 0 and not isinstance(value, tuple):
                self._variables[path] = Elements(value)
            elements = () if isinstance(value, set) else value
        else:
            return
        element_types = set(map(type, elements)) - _ATOMS
        is_table = element_types <= _BUILTIN_CONTAINERS
        if element_types and not (is_table and len(value) > MAX_NESTED_CONTAINERS):
            for index, element in enumerate(elements):
                self._push(f"{path}[{index}]", element, depth)

    def _visit_object(self, path: str, value: Any, depth: int) -> None:
        cls, attributes = type(value), getattr(value, "__dict__", None)
        package = _get_package(cls)
        if isinstance(value, gp.PrimitiveSetTyped):
            if not any(value is known for known in self.primitive_sets):
                self.primitive_sets.append(value)
            ephemerals = {name: node for name, node in value.mapping.items() if callable(node)}
            self._push_all(f"{path}.", ephemerals | value.context | {"__builtins__": None}, 1)
        elif package == "numba":
            if "random" in getattr(getattr(value, "__code__", None), "co_names", ()):
                self._add_generator(NUMBA_GENERATORS)
            self._push(path, getattr(value, "py_func", None), depth)
        elif isinstance(value, Settings):
            self._push(f"{path}: class", cls, 0)
            fields = {name: getattr(value, name) for name in cls.model_fields}
            self._push_all(f"{path}.", fields, depth + is_library(cls.__module__))
        elif not is_library(cls.__module__) or (
            depth == 0 and (package == "networkx" or cls in (types.SimpleNamespace, base.Toolbox))
        ):
            self._push(f"{path}: class", cls, 0)
            if isinstance(attributes, dict):
                self._add_variables(path, attributes, None, ".")
            self._add_variables(f"{path}: slots", value, _list_slots(cls), " ")
        elif isinstance(attributes, dict):
            self._push(path, attributes.get("__wrapped__"), depth)
            if package not in _OPAQUE_PACKAGES and package not in sys.stdlib_module_names:
                self._push_all(f"{path}.", attributes, depth + 1)

    def _add_variables(
        self,
        path: str,
        target: Any,
        names: Collection[str] | None,
        separator: str,
        log_names: Collection[str] | None = None,
    ) -> None:
        if names is not None and not names:
            return
        variables = Variables(target, names)
        values = variables.read()
        log_names = self._log_names if log_names is None else log_names
        ignored = sorted(
            name for name in log_names if self._is_log(name, values.get(name, 0), log_names)
        )
        self._variables[path], self._ignored_names[path] = variables, ignored
        for name, value in values.items():
            if name not in ignored:
                self._push(f"{path}{separator}{name}", value, 0)

    @staticmethod
    def _is_log(name: str, value: Any, log_names: Collection[str]) -> bool:
        return name in log_names and isinstance(value, _LOG_TYPES)

    def restrict(self, root_name: str) -> UserState:
        """Return the state that one of the roots reaches."""
        if root_name not in self._restrictions:
            self._restrictions[root_name] = UserState({root_name: self.roots[root_name]})
        return self._restrictions[root_name]

    def mentions(self, name: str) -> bool:
        """Return whether the user functions read or write a variable or attribute of that name."""
        return name in self.read_names or any(name in code.co_names for code in self.code)

    def list_objects(self) -> list[tuple[str, Any]]:
        """Return the path and the value of each object, in the order in which they were found."""
        return list(self._seen.values())

    def take_snapshot(self, shared: dict[Any, Variables | Elements] | None = None) -> None:
        """Record the variables, apart from logs and tallies that user code writes and never reads.

        Parameters
        ----------
        shared
            Snapshots that are reused and added to, so that the settings of a study need only one
            copy of the data that they have in common.
        """
        usages = list(map(find_name_usage, self.code))
        self._log_names = _unite_names(usage.written for usage in usages) - self.read_names
        self._log_parameters = _unite_names(
            usage.written_locals for usage in usages
        ) - _unite_names(usage.read_locals for usage in usages)
        if self._log_names or self._log_parameters:
            self._walk()
        for path, variables in self._variables.items():
            ignored = tuple(self._ignored_names.get(path, ()))
            if shared is not None:
                self._variables[path] = shared.setdefault((variables.key, ignored), variables)
            if self._variables[path] is variables:
                variables.take_snapshot(ignored)

    def validate_restorable(self) -> None:
        """Raise `ContractError` for state that `restore` could not rewind."""
        if self._iterator_paths:
            raise ContractError(
                f"{self._iterator_paths[0]} is an iterator that cannot be rewound, so each run "
                "would continue where another stopped. Use a counter or `itertools.count`."
            )

    def restore(self) -> bool:
        """Return the variables to the snapshot.

        Returns
        -------
        bool
            Whether user code has created a generator on first use. It is kept, and is now among
            `generators`, so the work that drew from it unseeded must be repeated.
        """
        has_new_generator = False
        for variables in self._variables.values():
            for name, value in (variables.restore() or {}).items():
                assert isinstance(variables, Variables)
                if _is_generator(value) and variables.read().get(name) is None:
                    variables.write(name, value)
                    has_new_generator = True
        if has_new_generator:
            self._walk()
            self.take_snapshot()
        return has_new_generator

    @property
    def is_large(self) -> bool:
        """Whether there are so many variables that comparing them in each generation is slow."""
        return sum(map(len, self._variables.values())) > _MAX_SMALL_SIZE

    def export_changes(self, skipped_root: str | None) -> dict[str, Any]:
        """Return the changes since the snapshot as JSON data.

        Parameters
        ----------
        skipped_root
            Variables that no earlier root than this one reaches are left out.

        Returns
        -------
        dict
            "values" for `import_values`, and "dropped", the root and the path of each variable
            that is not plain data.
        """
        values, dropped = {}, []
        for path, variables in self._variables.items():
            root, unstorable = self._root_names[path], list[Any]()
            if root != skipped_root and (data := variables.export(unstorable)) is not None:
                values[path] = data
            dropped += [[root, f"{path} {name}".strip()] for name in unstorable]
        return {"values": values, "dropped": dropped}

    def export_parameters(self) -> dict[str, Any]:
        """Return the current numbers and texts, for a process that imports user modules anew."""
        parameters, value_count = {}, 0
        for path in self._paths_by_depth:
            variables = self._variables[path]
            if value_count + len(variables) > MAX_EXPORTED_VALUES:
                continue
            value_count += len(variables) + 1
            if (data := variables.export([], changed_only=False)) is not None:
                parameters[path] = data
        return parameters

    def import_values(self, values: Mapping[str, Any]) -> None:
        """Set the variables that `export_changes` or `export_parameters` gave."""
        for path, data in values.items():
            if path in self._variables:
                self._variables[path].import_values(data)

    def find_accumulating_path(self, function: Callable[[], object]) -> str | None:
        """Return the path of variables that each call of `function` moves further, if any.

        A cache or a scratch variable is the same after two equal calls as after one, and a counter
        is not. The variables are restored afterwards.
        """
        summaries = [self._summarize()]
        try:
            for _ in range(2):
                function()
                summaries.append(self._summarize())
                if summaries[-1] == summaries[-2]:
                    return None
        finally:
            for variables in self._variables.values():
                variables.restore()
        return next(path for path in summaries[1] if summaries[1][path] != summaries[2][path])

    def _summarize(self) -> dict[str, Any]:
        return {path: variables.summarize() for path, variables in self._variables.items()}


def _unite_names(name_sets: Iterable[frozenset[str]]) -> set[str]:
    return set[str]().union(*name_sets)


def _is_generator(value: Any) -> bool:
    return isinstance(value, _GENERATOR_TYPES)


def _get_package(value: Any) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _list_slots(cls: type) -> list[str]:
    return [
        name
        for ancestor in cls.__mro__
        if "__slots__" in vars(ancestor) and not is_library(ancestor.__module__)
        for name, member in vars(ancestor).items()
        if isinstance(member, types.MemberDescriptorType)
    ]


def _import_user_module(name: str) -> types.ModuleType | None:
    """Import a module that a user function imports, so it is seeded before the first call."""
    package = name.partition(".")[0]
    # An error is reported by the function's own import, if that is ever reached.
    with contextlib.suppress(Exception):
        spec = None if package in sys.modules else importlib.util.find_spec(package)
        if not is_library(package, spec.origin if spec else None):
            return importlib.import_module(name)
    return None
