"""The docstrings of operators, which `help`, `evosoc list` and the API reference show."""

import doctest
import json

import numpy as np
import pytest

from evosoc import operators
from evosoc.cli.listing import print_catalogue
from evosoc.operators.docstrings import parse_parameter_descriptions

OPERATOR_NAMES = [
    name for name in operators.__all__ if hasattr(getattr(operators, name), "settings_class")
]


@pytest.mark.parametrize("name", OPERATOR_NAMES)
def test_operator_documents_exactly_its_settings(name):
    operator = getattr(operators, name)
    descriptions = parse_parameter_descriptions(operator.__doc__)
    assert descriptions.keys() == operator.settings_class.model_fields.keys()
    assert all(descriptions.values())


@pytest.mark.parametrize("name", OPERATOR_NAMES)
def test_operator_example_gives_documented_output(name):
    namespace = {"np": np, "operators": operators}
    docstring = getattr(operators, name).__doc__
    example = doctest.DocTestParser().get_doctest(docstring, namespace, name, None, 0)
    failed_count, attempted_count = doctest.DocTestRunner().run(example)
    assert attempted_count > 0
    assert failed_count == 0


def test_parser_reads_shared_typed_and_multiline_entries():
    docstring = """Summary.

    Parameters
    ----------
    low, high
        The bounds.
    rate : float
        The first line,
        and the second.

    Returns
    -------
    result
        Not a parameter.
    """
    assert parse_parameter_descriptions(docstring) == {
        "low": "The bounds.",
        "high": "The bounds.",
        "rate": "The first line, and the second.",
    }
    assert parse_parameter_descriptions("Only a summary.") == {}
    assert parse_parameter_descriptions(None) == {}


def test_list_command_shows_setting_descriptions(capsys):
    print_catalogue("sbx", as_json=True)
    settings = json.loads(capsys.readouterr().out)["operators"][0]["settings"]
    assert settings["eta"]["help"].startswith("The distribution index.")
    print_catalogue("sbx", as_json=False)
    text = capsys.readouterr().out
    assert "The distribution index." in text
    assert max(map(len, text.splitlines())) <= 100
