"""Exception classes, and helpers for their messages."""

import contextlib
import contextvars
import difflib
import os
import reprlib
import warnings
from collections.abc import Iterable, Iterator, Mapping

_ARE_WARNINGS_SUPPRESSED = contextvars.ContextVar("are_warnings_suppressed", default=False)
_PACKAGE_DIRECTORY = os.path.dirname(__file__)


class EvosocError(ValueError):
    """The base of evosoc's errors. The command line prints one and exits with status 2."""


class SettingError(EvosocError):
    """A setting or an argument is unknown, has an invalid value, or conflicts with another."""


class ContractError(EvosocError):
    """A user's toolbox, operator or other callback breaks the contract of its role."""


class DataError(EvosocError):
    """An input file or table cannot be read, or is ambiguous."""


class StorageError(EvosocError):
    """An output directory cannot be read, written or resumed."""


class DirectoryLockedError(StorageError):
    """Another process is working in the output directory."""


class EvosocWarning(UserWarning):
    """A condition that changes how a result should be read."""


def warn(message: str) -> None:
    """Issue an `EvosocWarning` at the user's line, unless this thread suppresses them."""
    if not _ARE_WARNINGS_SUPPRESSED.get():
        warnings.warn(message, EvosocWarning, skip_file_prefixes=(_PACKAGE_DIRECTORY,))


@contextlib.contextmanager
def suppress_warnings() -> Iterator[None]:
    """Silence `warn` in this thread. `warnings.catch_warnings` would affect all threads."""
    token = _ARE_WARNINGS_SUPPRESSED.set(True)
    try:
        yield
    finally:
        _ARE_WARNINGS_SUPPRESSED.reset(token)


def create_unknown_name_error(kind: str, name: str, known: Iterable[str]) -> SettingError:
    """Return the error for a name that is not among `known`, with the nearest one that is."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    if nearest:
        return SettingError(f"Unknown {kind} {name!r}. Did you mean {nearest[0]!r}?")
    return SettingError(f"Unknown {kind} {name!r}. Choose from: {', '.join(names) or 'none'}.")


def look_up[Value](kind: str, name: str, table: Mapping[str, Value]) -> Value:
    """Return the entry called `name`, whatever its letter case, hyphens or underscores."""
    for key, value in table.items():
        if _normalize_name(key) == _normalize_name(name):
            return value
    raise create_unknown_name_error(kind, name, table)


def _normalize_name(name: str) -> str:
    return name.strip().lower().replace("_", "-").replace(" ", "-")


def format_value(value: object) -> str:
    """Return `value` on one short line, for a message."""
    shortener = reprlib.Repr()
    shortener.maxlist = shortener.maxtuple = 24
    shortener.maxother = shortener.maxstring = 120
    return " ".join(shortener.repr(getattr(value, "tolist", lambda: value)()).split())
