"""A description does not depend on evosoc's Python identifiers or docstrings."""

import dataclasses
import functools
import json

import pytest

import evosoc
from evosoc import operators, problems
from evosoc.core.settings import Settings, validate_arguments
from evosoc.errors import StorageError
from evosoc.storage import stable_ids
from evosoc.storage.fingerprint import compute_fingerprint


@pytest.fixture
def register_builtin(monkeypatch):
    """Return a function that makes a definition the built-in with the stable id "stored"."""

    def register(definition, stable_keys):
        definition.__module__, definition.__qualname__ = "evosoc.example", "example"
        monkeypatch.setitem(stable_ids.STABLE_IDS, "example", {"example": "stored"})
        monkeypatch.setitem(stable_ids.STABLE_KEYS, "stored", stable_keys)
        return definition

    return register


def test_renamed_keyword_is_stored_under_its_stable_key(register_builtin):
    operator = evosoc.mutation(lambda genomes, rng, *, rate, cache: genomes)
    register_builtin(operator, {"rate": "chance", "cache": None})
    fingerprint = compute_fingerprint({"mutate": operator(rate=0.5, cache=1)})
    assert {key: text for key, text in fingerprint.items() if "." in key} == {
        "mutate.chance": "0.5"
    }


def test_renamed_field_and_cached_property_are_stored_under_their_stable_keys(register_builtin):
    class Model(Settings):
        rate: float = 0.5

        @functools.cached_property
        def doubled(self):
            return 2 * self.rate

    model = register_builtin(Model, {"rate": "chance", "doubled": None})()
    assert model.doubled == 1
    fingerprint = compute_fingerprint({"problem": model})
    assert fingerprint == {"problem": "stored", "problem.chance": "0.5"}
    assert fingerprint.default_keys == {"problem.chance"}


def test_renamed_attribute_keeps_the_digest_of_an_object(register_builtin):
    def describe(field_name, stable_keys):
        data_class = dataclasses.make_dataclass("Data", [field_name])
        return compute_fingerprint({"data": register_builtin(data_class, stable_keys)(1)})

    assert describe("old", {}) == describe("new", {"new": "old"}) != describe("new", {})


def test_argument_validation_is_not_described():
    def scale(factor: int):
        return factor

    validated = validate_arguments("factor")(scale)
    assert compute_fingerprint({"f": validated}) == compute_fingerprint({"f": scale})


def wrap_operator(operator):
    @functools.wraps(operator)
    def call(*arguments, **settings):
        return operator(*arguments, **settings)

    return call


def test_wrapped_operator_resumes_without_its_copied_attributes(tmp_path, monkeypatch):
    def run(generations, operator=operators.flip_one, out=tmp_path):
        settings = {"mutate": wrap_operator(operator), "population": 6, "seed": 1, "out": out}
        return evosoc.run(problems.OneMax(length=8), generations=generations, **settings).history

    run(1)
    manifest = json.loads((tmp_path / "settings.json").read_text())
    # Format 1 stored whatever `functools.wraps` had copied from the operator.
    manifest["settings"] |= {"mutate: attribute is_own": "True", "mutate: attribute __doc__": "#0"}
    (tmp_path / "settings.json").write_text(json.dumps(manifest))
    monkeypatch.setattr(operators.flip_one, "__doc__", "Another docstring.")
    with pytest.raises(StorageError, match="was flip_one and is now flip_bits"):
        run(2, operators.flip_bits)
    assert run(2).equals(run(2, out=None))
