"""Inspection of `functools.partial` objects, which is what `toolbox.register` creates."""

import functools
from typing import Any

from evosoc.core.operators import ConfiguredOperator


def unwrap_partial(entry: Any) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """Return the function inside nested partials, and the arguments and keywords they bind."""
    arguments: tuple[Any, ...] = ()
    keywords: dict[str, Any] = {}
    while type(entry) in (functools.partial, ConfiguredOperator):
        arguments, keywords = entry.args + arguments, entry.keywords | keywords
        entry = entry.func
    return entry, arguments, keywords
