"""A resumed run equals an uninterrupted one, and a directory never mixes different work."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest
import toolboxes

import evosoc
from evosoc import problems

ONEMAX = problems.OneMax(length=40)
SMALL = {"population": 10, "seed": 1}
pytestmark = pytest.mark.usefixtures("skip_figures")


@pytest.fixture
def skip_figures(monkeypatch):
    monkeypatch.setattr(evosoc.Study, "get_figures", lambda self: {})


@pytest.mark.filterwarnings("ignore::evosoc.EvosocWarning")
@pytest.mark.parametrize(
    ("create_subject", "settings"),
    [
        (problems.Axelrod, {"noise": 0.05}),
        (problems.OneMax, {"algorithm": "random"}),
        (toolboxes.create_string_toolbox, {"evaluate": toolboxes.sum_genes_with_noise}),
        (toolboxes.create_array_toolbox, {"accelerate": False}),
        (toolboxes.create_ndarray_toolbox, {"accelerate": False}),
        (toolboxes.create_set_toolbox, {"algorithm": "steady-state"}),
        (toolboxes.create_ragged_toolbox, {}),
        (toolboxes.create_two_objective_toolbox, {"algorithm": "mu+lambda"}),
    ],
)
def test_extended_run_equals_uninterrupted_run(create_subject, settings, tmp_path):
    subject, settings = create_subject(), SMALL | settings
    evosoc.run(subject, generations=4, out=tmp_path, **settings)
    resumed = evosoc.run(subject, generations=9, out=tmp_path, **settings)
    uninterrupted = evosoc.run(subject, generations=9, **settings)
    assert resumed.history.equals(uninterrupted.history)
    assert list(map(sorted, resumed.population)) == list(map(sorted, uninterrupted.population))
    assert type(resumed.best) is type(uninterrupted.best)
    loaded = evosoc.load(tmp_path)
    assert loaded.history.drop(columns="run").equals(uninterrupted.history)
    assert loaded.runs["seed"][0] == 1


def test_run_resumes_after_ctrl_c_without_repeating_evaluations(tmp_path):
    calls = []

    def evaluate(individual):
        calls.append(1)
        if len(calls) == 55:
            raise KeyboardInterrupt
        return (sum(individual),)

    toolbox, settings = (
        toolboxes.create_string_toolbox(),
        {"population": 10, "generations": 9, "mutpb": 1, "fitness": "deterministic", "seed": 1},
    )
    with pytest.warns(evosoc.EvosocWarning, match="Interrupted"):
        evosoc.run(toolbox, evaluate=evaluate, out=tmp_path, **settings)
    assert not evosoc.load(tmp_path).is_complete
    resumed = evosoc.run(toolbox, evaluate=evaluate, out=tmp_path, **settings | {"seed": None})
    # Five calls of the interrupted generation, and four that score stored genomes again.
    assert len(calls) == 100 + 5 + 4
    assert resumed.history.equals(evosoc.run(toolbox, **settings).history)


def test_unstorable_genes_are_rejected_before_evaluation(tmp_path):
    toolbox = toolboxes.create_string_toolbox(gene=(object,))
    with pytest.raises(evosoc.EvosocError, match="cannot be stored"):
        evosoc.run(toolbox, evaluate=pytest.fail, mutate="swap", seed=1, out=tmp_path)


def run_comparison(out, subject=ONEMAX, levels=("rank", "random"), **settings):
    defaults = SMALL | {"generations": 4, "replicates": 3, "workers": 1}
    return evosoc.compare(subject, {"select": list(levels)}, out=out, **defaults | settings)


def serialize_results(study):
    return study.runs.drop(columns="seconds").to_csv() + study.history.to_csv()


def test_study_extends_replicates_and_budget(tmp_path):
    first = run_comparison(tmp_path)
    more = run_comparison(tmp_path, replicates=5)
    assert more.runs["seconds"][:6].tolist() == first.runs["seconds"].tolist()
    assert serialize_results(more) == serialize_results(run_comparison(None, replicates=5))
    longer = run_comparison(tmp_path, replicates=5, generations=8)
    assert (
        serialize_results(longer)
        == serialize_results(run_comparison(None, replicates=5, generations=8))
        == serialize_results(evosoc.load(tmp_path))
    )


@pytest.mark.parametrize(
    "start_work",
    [
        run_comparison,
        lambda out, **settings: evosoc.run(
            ONEMAX, out=out, **SMALL | {"generations": 4} | settings
        ),
    ],
)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 2}, "seed was 1 and is now 2"),
        ({"cxpb": 0.3}, "cxpb was .* and is now 0.3"),
        ({"length": 41}, "length was 40 and is now 41"),
        ({"generations": 3}, "can only grow"),
        ({"mate": "uniform"}, "mate was .* and is now .?uniform"),
        ({"mutate.rate": 0.1}, "rate"),
    ],
)
def test_changed_settings_are_rejected_without_modifying_files(
    start_work, change, message, tmp_path
):
    start_work(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(evosoc.EvosocError, match=message):
        start_work(tmp_path, **change)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}


def test_changed_levels_are_rejected(tmp_path):
    run_comparison(tmp_path)
    with pytest.raises(evosoc.EvosocError, match="levels of select"):
        run_comparison(tmp_path, levels=["random", "rank"])


SOURCE = """
import numpy as np
WEIGHTS = np.ones(30)
class Scale:
    def __init__(self): self.factor = 2
    def apply(self, value): return value * self.factor
SCALE = Scale()
def helper(genes): return SCALE.apply(float(WEIGHTS @ genes))
def evaluate(individual): return (helper(individual) + 1,)
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("+ 1", "+ 2", "evaluate: code has changed"),
        ("float(", "-float(", "helper: code has changed"),
        ("ones", "zeros", "WEIGHTS has changed"),
        ("= 2", "= 3", "SCALE has changed"),
        ("value *", "value +", "SCALE has changed"),
        (
            "def evaluate(individual):",
            '\n\n# A comment\ndef evaluate(individual):\n    """Words."""\n   ',
            None,
        ),
    ],
)
def test_changed_code_is_rejected_and_changed_comments_are_accepted(old, new, message, tmp_path):
    def compare_source(source):
        namespace = {"__name__": "__main__"}
        exec(source, namespace)
        toolbox.register("evaluate", namespace["evaluate"])
        return run_comparison(tmp_path, toolbox)

    toolbox = toolboxes.create_string_toolbox()
    first = compare_source(SOURCE)
    if message is None:
        assert compare_source(SOURCE.replace(old, new)).runs.equals(first.runs)
    else:
        with pytest.raises(evosoc.EvosocError, match=message):
            compare_source(SOURCE.replace(old, new))


def test_code_may_change_if_every_run_failed(tmp_path):
    toolbox = toolboxes.create_string_toolbox()
    with pytest.warns(evosoc.EvosocWarning, match="6 of 6 runs failed"):
        assert "no run has succeeded" in str(
            run_comparison(tmp_path, toolbox, evaluate=lambda individual: 1 / 0)
        )
    assert run_comparison(tmp_path, toolbox).failed_count == 0
    assert not (tmp_path / "failures.csv").exists()


@pytest.mark.parametrize("name", ["notes.txt", "settings.json"])
def test_directory_with_unrelated_files_is_not_modified(name, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(evosoc.EvosocError):
        run_comparison(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


@pytest.mark.slow
def test_locked_directory_rejects_second_process_and_still_loads(tmp_path):
    observations = []

    def run_model(x):
        if x == 1:
            command = [sys.executable, "-m", "evosoc", "run", "onemax", "--out", tmp_path]
            observations.append(
                (subprocess.run(command, capture_output=True, text=True), evosoc.load(tmp_path))
            )
        return x

    evosoc.sweep(run_model, {"x": [0, 1]}, replicates=1, seed=1, workers=1, out=tmp_path)
    [(second, partial)] = observations
    assert (second.returncode, "Another process" in second.stderr) == (2, True)
    assert (partial.is_complete, partial.runs["value"].tolist()) == (False, [0])
    assert "Only 1 of 2 runs" in str(partial)


def test_load_executes_no_pickle_and_reports_invalid_files(tmp_path):
    class SideEffectOnLoad:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    run_comparison(tmp_path)
    np.savez(next(tmp_path.rglob("*.npz")), notes=np.array([SideEffectOnLoad()]))
    with pytest.raises(evosoc.EvosocError, match="damaged"):
        evosoc.load(tmp_path)
    assert not (tmp_path / "ran").exists()
    (tmp_path / "settings.json").write_text(json.dumps({"evosoc_format": 99}))
    with pytest.raises(evosoc.EvosocError, match="newer evosoc"):
        evosoc.load(tmp_path)


@pytest.mark.parametrize("container", [str, tuple])
def test_immutable_genomes_are_restored(container, tmp_path):
    individual_class = toolboxes.create_individual_class(container)
    toolbox = toolboxes.create_string_toolbox()
    toolbox.unregister("population")
    toolbox.unregister("mutate")
    toolbox.register("individual", lambda: individual_class("".join(random.choices("ab", k=8))))
    settings = SMALL | {
        "evaluate": lambda individual: individual.count("a"),
        "cxpb": 0,
        "mutpb": 0,
        "generations": 1,
    }
    first, resumed = (evosoc.run(toolbox, out=tmp_path, **settings) for _ in range(2))
    assert first.population == resumed.population
    assert type(resumed.best) is individual_class


def test_interrupted_budget_increase_can_be_reverted(tmp_path):
    def raise_interrupt(generation):
        if generation.number > 4:
            raise KeyboardInterrupt
        return 0

    first = run_comparison(tmp_path, metrics={"stop": raise_interrupt})
    table = (tmp_path / "runs.csv").read_bytes()
    with pytest.warns(evosoc.EvosocWarning, match="Interrupted"):
        run_comparison(tmp_path, metrics={"stop": raise_interrupt}, generations=10**6)
    assert (tmp_path / "runs.csv").read_bytes() == table
    assert run_comparison(tmp_path, metrics={"stop": raise_interrupt}).runs.equals(first.runs)


def test_budget_is_tracked_for_each_problem(tmp_path):
    subjects = [problems.OneMax(), problems.Axelrod()]
    evosoc.compare(subjects, replicates=1, seed=1, workers=1, out=tmp_path)
    assert set(
        evosoc.compare(
            subjects, replicates=1, seed=1, workers=1, evaluations=10_100, out=tmp_path
        ).runs["evaluations"]
    ) == {10_100}


def test_function_level_import_is_fingerprinted(tmp_path, monkeypatch):
    def model():
        from imported_late import VALUE

        return VALUE

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "imported_late.py").write_text("VALUE = 1")
    evosoc.sweep(model, {}, replicates=1, seed=1, out=tmp_path / "out")
    (tmp_path / "imported_late.py").write_text("VALUE = 2")
    with pytest.raises(evosoc.EvosocError, match="import imported_late has changed"):
        evosoc.sweep(model, {}, replicates=1, seed=1, out=tmp_path / "out")


@pytest.mark.parametrize(
    "source",
    [
        "lazy from {name} import value\ndef model(): return value()",
        "lazy import {name}\ndef model(): return {name}.value()",
    ],
)
@pytest.mark.slow
def test_lazy_import_is_fingerprinted_and_reaches_workers(source, tmp_path, monkeypatch):
    def run_sweep(directory, workers=1):
        sys.modules.pop("imported_lazily", None)
        script = {"__name__": "__main__"}
        exec(source.format(name="imported_lazily"), script)
        return evosoc.sweep(
            script["model"], {}, replicates=2, seed=1, workers=workers, out=directory
        )

    monkeypatch.syspath_prepend(tmp_path)
    module = tmp_path / "imported_lazily.py"
    module.write_text("def value(): return 1")
    assert list(run_sweep(None, workers=2).runs["value"]) == [1, 1]
    assert run_sweep(tmp_path / "out").runs.equals(run_sweep(tmp_path / "out").runs)
    module.write_text("def value(): return 222")
    with pytest.raises(evosoc.EvosocError, match="has changed"):
        run_sweep(tmp_path / "out")


def test_unresolvable_annotations_do_not_prevent_resuming(tmp_path):
    script = {"__name__": "__main__"}
    exec(
        "class Scale:\n    factor: Unknown = 2\n"
        "def evaluate(individual: Unknown) -> Unknown: return (Scale.factor * sum(individual),)",
        script,
    )
    toolbox = toolboxes.create_string_toolbox()
    toolbox.register("evaluate", script["evaluate"])
    result = evosoc.run(toolbox, generations=2, seed=0, out=tmp_path)
    assert result.best_fitness == 2 * sum(result.best)
    assert evosoc.run(toolbox, generations=4, seed=0, out=tmp_path).generations == 4
