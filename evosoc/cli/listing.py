"""The implementation of `evosoc list`."""

import inspect
import textwrap
from typing import Any

from pydantic.fields import FieldInfo

from evosoc import operators
from evosoc.algorithms import ALGORITHMS
from evosoc.cli.output import print_json
from evosoc.core.context import BREEDING_SLOTS
from evosoc.core.settings import Settings
from evosoc.errors import format_value, look_up
from evosoc.operators.docstrings import parse_parameter_descriptions
from evosoc.problems import PROBLEMS
from evosoc.problems.reproductions import REPRODUCTIONS

type Catalogue = dict[str, list[dict[str, Any]]]

_SLOT_ORDER = ("population", *BREEDING_SLOTS, "evaluate")


def print_catalogue(name: str | None, as_json: bool) -> None:
    """Print all problems, operators, algorithms and reproductions, or the settings of one."""
    catalogue = _create_catalogue()
    if name is not None:
        catalogue = _filter_catalogue(catalogue, name)
    if as_json:
        print_json(catalogue)
        return
    lines_by_heading: dict[str, list[str]] = {}
    for category, entries in catalogue.items():
        for entry in entries:
            heading = category.capitalize() + (f": {entry['slot']}" if "slot" in entry else "")
            lines = lines_by_heading.setdefault(heading, [heading])
            lines.append(f"  {entry['name']:<21} {entry['summary']}")
            if name is not None:
                lines += [_format_field(*item) for item in entry.get("settings", {}).items()]
    print("\n\n".join("\n".join(lines) for lines in lines_by_heading.values()))
    if name is None:
        print("\nFor the settings of any of these: evosoc list NAME")


def _create_catalogue() -> Catalogue:
    sorted_operators = sorted(
        operators.catalogue().items(), key=lambda item: _SLOT_ORDER.index(item[1].slot)
    )
    return {
        "problems": [_create_entry(name, problem, problem) for name, problem in PROBLEMS.items()],
        "operators": [
            _create_entry(name, operator, operator.settings_class, slot=operator.slot)
            for name, operator in sorted_operators
        ],
        "algorithms": [
            _create_entry(name, algorithm, algorithm) for name, algorithm in ALGORITHMS.items()
        ],
        "reproductions": [
            {
                "name": name,
                "summary": reproduction.source[0].upper() + reproduction.source[1:] + ".",
                "runs": reproduction.runs,
            }
            for name, reproduction in REPRODUCTIONS.items()
        ],
    }


def _create_entry(
    name: str, component: object, settings_class: type[Settings], **extra_fields: str
) -> dict[str, Any]:
    summary = inspect.cleandoc(component.__doc__ or "").partition("\n")[0]
    descriptions = parse_parameter_descriptions(component.__doc__)
    fields = {
        key: _describe_field(field, descriptions.get(key, ""))
        for key, field in settings_class.model_fields.items()
    }
    return {"name": name, "summary": summary, **extra_fields, "settings": fields}


def _describe_field(field: FieldInfo, docstring_help: str) -> dict[str, Any]:
    default = field.default
    if field.is_required() or isinstance(default, Settings):
        default = None
    elif not isinstance(default, int | float | str | tuple | list | dict | None):
        # The default of a registered component can be any object.
        default = format_value(default)
    return {
        "default": default,
        "required": field.is_required(),
        "help": field.description or docstring_help,
    }


def _filter_catalogue(catalogue: Catalogue, name: str) -> Catalogue:
    names = {entry["name"]: entry["name"] for entries in catalogue.values() for entry in entries}
    canonical_name = look_up("name", name, names)
    return {
        category: [entry for entry in entries if entry["name"] == canonical_name]
        for category, entries in catalogue.items()
    }


def _format_field(name: str, field: dict[str, Any]) -> str:
    assignment = f"{name} (required)" if field["required"] else f"{name}={field['default']}"
    prefix = f"    {assignment:<25} "
    text = textwrap.fill(field["help"], 100, initial_indent=prefix, subsequent_indent=" " * 30)
    return text or prefix.rstrip()
