"""Tells user code from library code, and lists the names that user code reads and writes."""

import contextlib
import dis
import functools
import sys
import sysconfig
import types
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_LIBRARY_DIRECTORIES = tuple(
    sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")
)
_APPENDING_METHODS = frozenset({"append", "appendleft", "extend", "add", "update", "clear"})
_GLOBAL_OPERATIONS = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL")


@dataclass(frozen=True)
class NameUsage:
    """The names in a function's bytecode.

    Attributes
    ----------
    global_names
        Globals that it loads or stores.
    imported_modules
        Modules that its `import` statements name.
    read
        Globals, closure variables and attributes whose values it uses.
    written
        Those that it assigns, increments or appends to. These uses do not count as reads.
    read_locals, written_locals
        The same for parameters and local variables.
    """

    global_names: tuple[str, ...]
    imported_modules: tuple[str, ...]
    read: frozenset[str]
    written: frozenset[str]
    read_locals: frozenset[str]
    written_locals: frozenset[str]


def is_library(module_name: str | None, file: str | None = None) -> bool:
    """Return whether a module belongs to evosoc, the standard library or an installed package."""
    if module_name in (None, "__main__"):
        return False
    package = str(module_name).partition(".")[0]
    if package == "evosoc" or package in sys.stdlib_module_names:
        return True
    file = file or str(getattr(sys.modules.get(package), "__file__", ""))
    return file.startswith(_LIBRARY_DIRECTORIES) or "-packages" in file


def is_builtin(function: Any) -> bool:
    """Return whether a callable, with any partials around it removed, is evosoc's."""
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__module__", "")).startswith("evosoc.")


def resolve_lazy_import(value: Any) -> Any:
    """Return the object behind a `lazy import` that is not used yet, or any other value as is."""
    if isinstance(value, types.LazyImportType):
        # An optional library that is missing fails only in the code that uses it.
        with contextlib.suppress(ImportError):
            return value.resolve()
    return value


def read_closure(function: types.FunctionType) -> dict[str, Any]:
    """Return the values of a function's closure variables, apart from unassigned ones."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            values[name] = cell.cell_contents
    return values


def iterate_code(code: types.CodeType) -> Iterator[types.CodeType]:
    """Yield a code object and those of the functions that are nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from iterate_code(constant)


@functools.lru_cache(maxsize=4096)
def find_name_usage(code: types.CodeType) -> NameUsage:
    """Classify the names in `code` and in the functions that are nested in it."""
    instructions = [
        instruction for nested in iterate_code(code) for instruction in dis.get_instructions(nested)
    ]
    # In `log.append(x)`, `count += 1` and `table[key] = x`, the load of the target starts at the
    # same source position as the instruction that writes.
    write_positions = {
        _get_start_position(instruction) for instruction in instructions if _is_write(instruction)
    } - {None}
    names: dict[tuple[bool, bool], set[str]] = {
        (is_local, is_write): set() for is_local in (False, True) for is_write in (False, True)
    }
    for instruction in instructions:
        if instruction.opname.startswith(("LOAD_", "STORE_", "IMPORT_FROM")):
            is_write = (
                instruction.opname.startswith("STORE_")
                or _get_start_position(instruction) in write_positions
            )
            # A combined instruction has two names, and the source position of the first.
            first, *others = (
                instruction.argval
                if instruction.opname.count("FAST") == 2
                else [instruction.argval]
            )
            if isinstance(first, str):
                names["FAST" in instruction.opname, is_write].add(first)
                names[True, False].update(others)
    return NameUsage(
        _list_arguments(instructions, _GLOBAL_OPERATIONS),
        _list_arguments(instructions, ("IMPORT_NAME",)),
        *map(frozenset, names.values()),
    )


def _list_arguments(
    instructions: list[dis.Instruction], operations: tuple[str, ...]
) -> tuple[str, ...]:
    return tuple(
        sorted(
            {instruction.argval for instruction in instructions if instruction.opname in operations}
        )
    )


def _get_start_position(instruction: dis.Instruction) -> tuple[int | None, int] | None:
    if instruction.positions is None or instruction.positions.col_offset is None:
        return None
    return instruction.positions.lineno, instruction.positions.col_offset


def _is_write(instruction: dis.Instruction) -> bool:
    return (
        instruction.opname in ("STORE_SUBSCR", "STORE_ATTR", "STORE_SLICE")
        or (instruction.opname == "BINARY_OP" and instruction.argrepr.endswith("="))
        or (instruction.opname == "LOAD_ATTR" and instruction.argval in _APPENDING_METHODS)
    )
