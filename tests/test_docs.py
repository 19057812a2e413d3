"""The manual's code and the docstrings' examples run, and the manual's links resolve."""

import doctest
import importlib
import json
import pkgutil
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import evosoc
from evosoc import operators, problems

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
CODE_PAGES = [page for page in PAGES if "```python" in page.read_text()]
MODULE_NAMES = {
    module.name
    for package in (evosoc, operators, problems)
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
} - {"evosoc.__main__", "evosoc.problems.dilemma.export"}  # The latter needs the axelrod library.
EXPECTED_OUTPUT = {
    "own_simulation": r"Order \d+ when the stock is below \d+\.",
    "which_selection": r"(?s)smooth.*rugged.*",
    "noise_and_cooperation": r"(?s)noise.*0\.05",
}

pytestmark = pytest.mark.usefixtures("restore_registry")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        linked_path = page.parent / target if target else page
        assert linked_path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked_path.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


@pytest.mark.slow
@pytest.mark.parametrize("page", CODE_PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(block, namespace)


@pytest.mark.slow
def test_docstring_examples_give_their_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"evosoc": evosoc, "operators": operators, "problems": problems, "np": np}
    results = [
        doctest.testmod(
            importlib.import_module(name),
            extraglobs=names,
            optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE,
        )
        for name in sorted(MODULE_NAMES)
    ]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 200


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED_OUTPUT)
def test_example_prints_its_result(name, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert re.search(EXPECTED_OUTPUT[name], capsys.readouterr().out)


@pytest.mark.slow
def test_notebook_runs():
    namespace = {}
    for cell in json.loads((ROOT / "examples" / "cooperation.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), namespace)
    namespace["lab"].stop()
    assert namespace["study"].verdict


@pytest.mark.parametrize("module", [evosoc, evosoc.algorithms, operators, problems])
def test_public_callables_have_docstrings(module):
    values = {name: getattr(module, name) for name in module.__all__}
    assert [name for name, value in values.items() if callable(value) and not value.__doc__] == []
