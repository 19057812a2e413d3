"""Parses `--set` and `--vary`. A value is converted only if its text determines its type."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from evosoc.errors import SettingError, format_value

FILE_SETTINGS = ("data", "test_data", "tour")
"""The settings of a problem that can name an input file."""
_LITERALS = {"true": True, "false": False, "none": None}
_MAX_INTEGER_DIGITS = 18
# The algorithm's name keeps its comma, and so does anything in brackets or double quotes.
_ITEM = re.compile(r'(?:"[^"]*"|mu,\s*lambda|\([^()]*\)|\[[^\[\]]*\]|[^,])+', re.IGNORECASE)


def parse_settings(assignments: Iterable[str] | None) -> dict[str, Any]:
    """Return the settings in `--set NAME=VALUE` arguments. Commas in a value make a list."""
    return {
        name: values[0] if len(values) == 1 else values
        for name, values in _parse_assignments(assignments, "--set").items()
    }


def parse_factors(assignments: Iterable[str] | None) -> dict[str, list[Any]]:
    """Return the levels of each factor in `--vary NAME=A,B` arguments."""
    return _parse_assignments(assignments, "--vary")


def split_items(text: str) -> list[str]:
    """Split `text` at the commas outside brackets and double quotes."""
    return [item.strip() for item in _ITEM.findall(text) if item.strip()]


def _parse_assignments(assignments: Iterable[str] | None, option: str) -> dict[str, list[Any]]:
    values_by_name: dict[str, list[Any]] = {}
    for assignment in assignments or ():
        name, _, text = (part.strip() for part in assignment.partition("="))
        if not name or not split_items(text):
            raise SettingError(f"{option} {assignment} has no value. Write {option} NAME=VALUE.")
        name = name.lower().replace("-", "_")
        if name.removeprefix("algorithm.") == "lambda":
            name += "_"
        if name in values_by_name:
            raise SettingError(f"{option} names {name} twice. Give it once.")
        is_path = name.removeprefix("problem.") in FILE_SETTINGS
        if option == "--set" and is_path and not text.startswith('"'):
            # It is one path, whatever characters it contains.
            values_by_name[name] = [None if text.lower() == "none" else text]
        else:
            values_by_name[name] = [_parse_value(item) for item in split_items(text)]
    return values_by_name


def _parse_value(text: str) -> Any:
    if re.fullmatch('"[^"]*"', text):
        return text[1:-1]
    if text.lower() in _LITERALS:
        return _LITERALS[text.lower()]
    if text.startswith("[") and text.endswith("]"):
        return [_parse_value(item) for item in split_items(text[1:-1])]
    # As a number, a string of symbols would lose its leading zeros.
    if text.isdecimal() and (len(text) > _MAX_INTEGER_DIGITS or text != str(int(text))):
        return text
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return text


def parse_call(text: str) -> tuple[str, dict[str, Any]]:
    """Return the name and keywords in "name" or "name(keyword=value, ...)", executing nothing."""
    name, parenthesis, arguments = text.partition("(")
    if not parenthesis:
        return name.strip(), {}
    try:
        call = ast.parse(f"call({arguments}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            return name.strip(), {
                str(keyword.arg): keyword.value.id
                if isinstance(keyword.value, ast.Name)
                else ast.literal_eval(keyword.value)
                for keyword in call.keywords
            }
    except SyntaxError, ValueError, RecursionError, MemoryError:
        pass
    raise SettingError(f"Cannot read {format_value(text)}. Write it like tournament(size=3).")
