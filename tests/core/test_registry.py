"""`evosoc.register`: user components by name in runs, studies, resumes and menus."""

import pytest

import evosoc
from evosoc import operators, problems
from evosoc.algorithms import ALGORITHMS
from evosoc.core import registry
from evosoc.runner.compatibility import list_compatible_algorithms, list_compatible_operators
from evosoc.runner.config import resolve_run_config

pytestmark = pytest.mark.usefixtures("send_test_module_by_value")

SMALL_RUN = {"population": 8, "generations": 2, "seed": 1}


class ElitistSearch(ALGORITHMS["simple"]):
    """A generational GA that keeps three elites."""

    elite: int = 3


class ShortOnes(problems.OneMax):
    """OneMax on seven bits."""

    length: int = 7


def create_fill_operator(value):
    @evosoc.mutation
    def fill_genes(genomes, rng):
        return genomes * 0 + value

    return fill_genes


@pytest.fixture(autouse=True)
def _register_components(monkeypatch):
    monkeypatch.setattr(evosoc.Study, "get_figures", lambda self: {})
    evosoc.register(create_fill_operator(1))
    evosoc.register(ElitistSearch)
    evosoc.register(name="short")(ShortOnes)
    yield
    for category in ("operator", "algorithm", "problem"):
        for name in registry.get_registered(category):
            registry.unregister(category, name)


def test_registered_components_appear_in_tables_and_menus():
    assert problems.PROBLEMS["short"] is ShortOnes
    assert ALGORITHMS["elitist-search"] is ElitistSearch
    assert "fill_genes" in operators.catalogue("mutate")
    assert "fill_genes" not in operators.catalogue("mate")
    config = resolve_run_config("short", {})
    assert "elitist-search" in list_compatible_algorithms(config)
    assert "fill_genes" in list_compatible_operators(config, "mutate")


def test_run_uses_and_resumes_registered_names(tmp_path):
    settings = SMALL_RUN | {"algorithm": "elitist-search", "mutate": "fill_genes"}
    evosoc.run("short", out=tmp_path, **settings | {"generations": 1})
    result = evosoc.run("short", out=tmp_path, **settings)
    assert result.best == [1] * 7
    assert result.logbook.select("nevals") == [8, 5, 5]


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_compare_uses_registered_names(workers):
    study = evosoc.compare(
        "short",
        {"algorithm": ["elitist-search", "simple"]},
        mutate="fill_genes",
        replicates=2,
        workers=workers,
        **SMALL_RUN,
    )
    assert study.runs["best_fitness"].tolist() == [7] * 4
    assert set(study.runs["evaluations"]) == {18, 24}


def test_study_detects_changed_code_behind_a_registered_name(tmp_path):
    def run_comparison():
        factors = {"mutate": ["fill_genes", "flip_bits"]}
        return evosoc.compare("short", factors, replicates=2, workers=1, out=tmp_path, **SMALL_RUN)

    assert run_comparison().runs.equals(run_comparison().runs)
    evosoc.register(create_fill_operator(0))
    with pytest.raises(evosoc.StorageError, match="fill_genes"):
        run_comparison()


def test_registering_another_spelling_replaces_the_entry():
    evosoc.register(problems.Trap, name="SHORT")
    assert registry.get_registered("problem") == {"SHORT": problems.Trap}
    assert "short" not in problems.PROBLEMS


@pytest.mark.parametrize(
    ("component", "name", "expected_message"),
    [
        (ShortOnes, "Royal_Road", "'royal-road' is the name of a built-in problem"),
        (create_fill_operator(1), "swap", "built-in operator"),
        (ElitistSearch, "a,b", "name='a,b' is not allowed"),
        (sum, None, "Cannot register"),
        (ShortOnes(), None, "Cannot register"),
    ],
)
def test_register_rejects_invalid_arguments(component, name, expected_message):
    with pytest.raises(evosoc.SettingError, match=expected_message):
        evosoc.register(component, name=name)
