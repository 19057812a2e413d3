"""Directories written by commit 0730b4e load whole, resume and extend."""

import importlib
import json
import operator
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from format1_programs import (
    RUNS,
    STUDIES,
    create_noisy_toolbox,
    create_regression,
    create_subset_toolbox,
    define_run,
)

import evosoc
from evosoc import operators, problems
from evosoc.algorithms import ALGORITHMS, GenerationalGA
from evosoc.errors import StorageError
from evosoc.runner.config import resolve_run_config
from evosoc.storage import fingerprint, stable_ids
from evosoc.storage.fingerprint import INPUT_FILES_KEY, compute_fingerprint

FIXTURES = Path(__file__).parent.parent / "fixtures" / "format1"
EXTENDED = json.loads((FIXTURES / "extended.json").read_text())
IDENTITIES = json.loads((FIXTURES / "identities.json").read_text())
COMPUTED_DATA = ("tsp", "digits", "digits-design", "crowd-calibration")

pytestmark = pytest.mark.filterwarnings("ignore:.* was begun with")


def copy_fixture(name, tmp_path):
    return shutil.copytree(FIXTURES / name, tmp_path / name)


def assert_columns_equal(table, expected):
    # The last digits of float arithmetic depend on the processor.
    expected = pd.DataFrame(expected)
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False, rtol=1e-7)


@pytest.mark.parametrize("name", [*RUNS, *STUDIES])
def test_load_returns_every_stored_row(name):
    study = evosoc.load(FIXTURES / name)
    assert study.is_complete
    # A run's CSV file was written a moment after its checkpoint.
    stored_runs = pd.read_csv(FIXTURES / name / "runs.csv").drop(columns="seconds")
    assert_columns_equal(study.runs, stored_runs)
    if name not in ("sweep", "sensitivity"):
        assert_columns_equal(study.history, pd.read_csv(FIXTURES / name / "history.csv"))


def test_load_returns_stored_claims():
    stored = json.loads((FIXTURES / "reproduction" / "claims.json").read_text())["claims"]
    claims = evosoc.load(FIXTURES / "reproduction").claims
    assert [(claim.claim, claim.measured, claim.verdict) for claim in claims] == [
        (claim["claim"], claim["measured"], claim["verdict"]) for claim in stored
    ]


@pytest.mark.parametrize("name", RUNS)
def test_run_resumes_and_extends(name, tmp_path):
    directory = copy_fixture(name, tmp_path)
    stored_seconds = pd.read_csv(directory / "runs.csv")["seconds"].item()
    assert_columns_equal(
        RUNS[name](directory, 1).history,
        pd.read_csv(FIXTURES / name / "history.csv").drop(columns="run"),
    )
    result = RUNS[name](directory, 2)
    assert_columns_equal(result.history, EXTENDED[name])
    assert_columns_equal(evosoc.load(directory).history, EXTENDED[name])
    assert result.seconds > stored_seconds


@pytest.mark.parametrize("name", STUDIES)
def test_study_resumes_and_extends(name, tmp_path):
    directory = copy_fixture(name, tmp_path)
    stored_seconds = pd.read_csv(directory / "runs.csv")["seconds"]
    # Equal timings show that the stored runs were read, and not made again.
    np.testing.assert_allclose(STUDIES[name](directory, 1).runs["seconds"], stored_seconds)
    expected = dict(EXTENDED[name])
    generation_ends = expected.pop("evaluations_to_target", None)
    for study in (STUDIES[name](directory, 2), evosoc.load(directory)):
        assert_columns_equal(study.runs, expected)
        if generation_ends is not None:
            # New runs count the exact evaluation, in generations of 10.
            exact_counts = study.runs["evaluations_to_target"]
            assert (np.ceil(exact_counts / 10) * 10).tolist() == generation_ends


@pytest.mark.parametrize("name", RUNS)
def test_stored_population_starts_a_new_run(name):
    stored = evosoc.load(FIXTURES / name)
    assert len(stored.scores) == len(stored.population)
    assert stored.scores.mean() == pytest.approx(stored.history["mean"].iloc[-1])
    subject = {
        "arrays": problems.OneMax(length=40),
        "objects": create_subset_toolbox(),
        "islands": problems.Trap(),
        "cma": problems.Sphere(length=3),
    }.get(name)
    if subject is not None:
        result = evosoc.run(subject, population=stored.population, generations=0, seed=1)
        np.testing.assert_allclose(result.scores, stored.scores)
        best = evosoc.run(subject, population=[stored.best], generations=0, seed=1).best_fitness
        assert best == pytest.approx(stored.runs["best_fitness"].item())


def describe_builtin(key):
    category, name = key.split()
    if category == "problem":
        return compute_fingerprint(resolve_run_config(problems.PROBLEMS[name](), {}).get_identity())
    if category == "algorithm":
        return compute_fingerprint({"algorithm": ALGORITHMS[name]()})
    builtin = operators.catalogue()[name]
    return compute_fingerprint({builtin.slot: builtin})


@pytest.mark.parametrize("key", [key for key in IDENTITIES if key != "problem regression"])
def test_builtin_has_its_format_1_description(key):
    stored, current = IDENTITIES[key], describe_builtin(key)
    # Digests of computed floats differ between processors.
    has_computed_data = key.removeprefix("problem ") in COMPUTED_DATA
    for name in stored.keys() | current.keys():
        if name not in stored:
            assert name.startswith(INPUT_FILES_KEY) or name in current.default_keys
        elif not (has_computed_data and stored[name].startswith("#")):
            assert current.get(name) == stored[name], name


def test_each_stable_id_belongs_to_a_definition():
    for module_name, ids in stable_ids.STABLE_IDS.items():
        module = importlib.import_module(f"evosoc.{module_name}")
        for name, stable_id in ids.items():
            definition = operator.attrgetter(name)(module)
            assert (
                stable_ids.get_stable_id(getattr(definition, "function", definition)) == stable_id
            )


def test_builtins_are_described_only_by_stable_ids(monkeypatch):
    unregistered_names = set()

    def record_unregistered(value):
        definition = value if hasattr(value, "__name__") else type(value)
        is_builtin = str(getattr(definition, "__module__", "")).startswith("evosoc.")
        if is_builtin and stable_ids.find_stable_id(definition) is None:
            unregistered_names.add(f"{definition.__module__}.{definition.__qualname__}")
        return ""

    monkeypatch.setattr(fingerprint, "get_stable_id", record_unregistered)
    # The calibration simulates its targets, which is slow.
    keys = [f"problem {name}" for name in problems.PROBLEMS if name != "crowd-calibration"]
    keys += [f"operator {name}" for name in operators.catalogue()]
    for key in keys:
        describe_builtin(key)
    compute_fingerprint(dict(ALGORITHMS))
    assert unregistered_names == set()


def test_renamed_class_resumes(tmp_path, monkeypatch):
    class RenamedGA(GenerationalGA):
        pass

    module_name = GenerationalGA.__module__
    RenamedGA.__module__, RenamedGA.__qualname__ = module_name, "RenamedGA"
    monkeypatch.setitem(ALGORITHMS, "simple", RenamedGA)
    module_ids = stable_ids.STABLE_IDS[module_name.removeprefix("evosoc.")]
    monkeypatch.setitem(module_ids, "RenamedGA", "Simple")
    result = RUNS["objects"](copy_fixture("objects", tmp_path), 2)
    assert_columns_equal(result.history, EXTENDED["objects"])


@pytest.mark.parametrize("key", ["penalty", "algorithm.elite"])
def test_missing_setting_reads_as_its_default(key, tmp_path):
    manifest_path = copy_fixture("objects", tmp_path) / "settings.json"
    manifest = json.loads(manifest_path.read_text())
    del manifest["settings"][key]
    manifest_path.write_text(json.dumps(manifest))
    with pytest.raises(StorageError, match=r"algorithm\.elite was .* and is now 1"):
        define_run(create_subset_toolbox, population=10, elite=1)(manifest_path.parent, 2)
    assert_columns_equal(RUNS["objects"](manifest_path.parent, 2).history, EXTENDED["objects"])


def test_added_setting_counts_as_a_change(tmp_path):
    with pytest.raises(StorageError, match="rescores was unset and is now 5"):
        define_run(create_noisy_toolbox, population=10, rescores=5)(
            copy_fixture("noisy", tmp_path), 2
        )


def test_revised_algorithm_is_rejected_and_its_population_starts_a_new_run(tmp_path):
    settings = {"algorithm": "cma", "islands": 2, "seed": 1}
    first = evosoc.run(problems.Sphere(), generations=2, out=tmp_path, **settings)
    manifest = json.loads((tmp_path / "settings.json").read_text())
    del manifest["revisions"]
    (tmp_path / "settings.json").write_text(json.dumps(manifest | {"evosoc_format": 1}))
    with pytest.raises(StorageError, match=r"has changed migration.*\.population"):
        evosoc.run(problems.Sphere(), generations=4, out=tmp_path, **settings)
    population = evosoc.load(tmp_path).population
    second = evosoc.run(problems.Sphere(), population=population, generations=0, **settings)
    np.testing.assert_array_equal(second.scores, first.scores)


def test_regression_loads_its_formulas_and_starts_a_new_run(tmp_path):
    directory, problem = copy_fixture("regression", tmp_path), create_regression()
    stored = evosoc.load(directory)
    expected = pd.read_csv(directory / "front.csv").iloc[-1]
    with pytest.raises(StorageError, match="has changed the fitness and the local search"):
        evosoc.run(problem, population=10, generations=4, seed=1, out=directory)
    result = evosoc.run(problem, population=stored.population, generations=0, seed=1)
    assert problem.scores(result.best)["train_r2"] == pytest.approx(expected["train_r2"])
    formula = problem.formula(result.best)
    point = {"mass": 1234.0, "year": 2000.0}
    assert formula(**point) == pytest.approx(eval(expected["formula"], point.copy()))
