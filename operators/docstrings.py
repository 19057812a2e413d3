"""Reads the descriptions of an operator's settings from its numpydoc docstring."""

import inspect
import re

_PARAMETERS_SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=^\S[^\n]*\n-+$|\Z)", re.M | re.S)
_ENTRY = re.compile(r"^(\w[\w, ]*?)(?: *:.*)?\n((?:(?: +.*)?\n)*)", re.M)


def parse_parameter_descriptions(docstring: str | None) -> dict[str, str]:
    """Return the description of each name in the Parameters section of `docstring`, as one line."""
    section = _PARAMETERS_SECTION.search(inspect.cleandoc(docstring or "") + "\n")
    return {
        name.strip(): " ".join(description.split())
        for names, description in _ENTRY.findall(section[1] if section else "")
        for name in names.split(",")
    }
