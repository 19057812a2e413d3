"""Errors and signals lose no finished work, and changed data is never mixed into stored work."""

import json
import os
import pickle
import random
import signal
import subprocess
import sys
import tracemalloc
import types

import numpy as np
import pytest
import toolboxes
from deap import base, creator, gp, tools
from toolboxes import create_bit_toolbox

import evosoc
from evosoc import problems
from evosoc.runner.run import Run

pytestmark = pytest.mark.usefixtures("send_test_module_by_value")

SMALL = {"population": 10, "seed": 1}


@pytest.fixture(autouse=True)
def _skip_figures(monkeypatch):
    monkeypatch.setattr(evosoc.Study, "get_figures", lambda self: {})


def raise_error():
    raise ZeroDivisionError("The model diverged.")


FAILURES = pytest.mark.parametrize("fail", [raise_error, lambda: float("nan")])


@FAILURES
@pytest.mark.parametrize(
    "create_toolbox",
    [
        toolboxes.create_string_toolbox,
        toolboxes.create_array_toolbox,
        toolboxes.create_ndarray_toolbox,
        toolboxes.create_set_toolbox,
        toolboxes.create_ragged_toolbox,
    ],
)
def test_failure_keeps_the_finished_generations(fail, create_toolbox, tmp_path):
    toolbox, settings = (
        create_toolbox(),
        SMALL | {"generations": 30, "mutpb": 1, "fitness": "deterministic"},
    )
    working_evaluate = toolbox.evaluate
    uninterrupted = evosoc.run(toolbox, **settings)
    threshold = uninterrupted.history["best_ever"][:3].max()
    toolbox.register(
        "evaluate",
        lambda individual: (
            fail() if working_evaluate(individual)[0] > threshold else working_evaluate(individual)
        ),
    )
    with pytest.raises((ZeroDivisionError, evosoc.EvosocError)) as caught:
        evosoc.run(toolbox, out=tmp_path, **settings)
    partial, stored = caught.value.result, evosoc.load(tmp_path)
    assert partial.stopped_by == "error"
    assert partial.history.equals(uninterrupted.history.query("best_ever <= @threshold"))
    assert (stored.is_complete, len(stored.history)) == (False, len(partial.history))
    restarted = evosoc.run(
        toolbox, evaluate=working_evaluate, population=stored.population, generations=0, seed=1
    )
    assert list(map(list, map(sorted, restarted.population))) == list(
        map(sorted, partial.population)
    )
    assert type(restarted.best) is type(partial.best)
    assert type(pickle.loads(pickle.dumps(caught.value))) is caught.type


def test_failure_in_evolve_and_under_noise_carries_a_result():
    def evaluate(individual):
        return raise_error() if sum(individual) > 17 else (sum(individual) + random.gauss(0, 0.1),)

    with pytest.raises(ZeroDivisionError) as caught:
        list(evosoc.evolve(create_bit_toolbox(evaluate), fitness="noisy", generations=99, **SMALL))
    result = caught.value.result
    assert result.generations > 0
    assert result.best_fitness == pytest.approx(sum(result.best), abs=0.5)


@FAILURES
@pytest.mark.parametrize(
    "form",
    [
        "per_individual",
        "vectorised",
        "simulated",
        pytest.param("workers", marks=pytest.mark.slow),
        "roulette",
    ],
)
def test_on_error_scores_worst_and_counts(fail, form):
    failures = []

    def compute_score(genome):
        if genome[0]:
            failures.append(1)
            return fail()
        return float(sum(genome))

    vectorised = evosoc.fitness(
        lambda genomes, rng: list(map(compute_score, genomes)), kind="deterministic"
    )
    settings = {
        "per_individual": {"fitness": "deterministic"},
        "vectorised": {"evaluate": vectorised},
        "simulated": {
            "evaluate": evosoc.simulated(lambda genome, seed: compute_score(genome), trials=2)
        },
        "workers": {"workers": 2},
        "roulette": {"select": tools.selRoulette},
    }[form] | {"on_error": "worst", "seed": 1}
    with pytest.warns(evosoc.EvosocWarning, match="evaluations failed"):
        first = evosoc.run(create_bit_toolbox(compute_score), generations=0, **settings)
    has_failed = first.genomes[:, 0] == 1
    assert first.error_count == has_failed.sum()
    assert (first.scores == np.where(has_failed, -np.inf, first.genomes.sum(axis=1))).all()
    assert first.record["mean"] == pytest.approx(first.scores[~has_failed].mean())
    failures.clear()
    with pytest.warns(evosoc.EvosocWarning, match="evaluations failed"):
        result = evosoc.run(
            create_bit_toolbox(compute_score), generations=4, population=20, **settings
        )
    assert (result.best[0], result.best_fitness) == (0, sum(result.best))
    assert form != "per_individual" or result.error_count == len(failures)


def test_failed_run_resumes_with_on_error(tmp_path):
    toolbox = create_bit_toolbox(
        lambda individual: raise_error() if sum(individual) > 16 else sum(individual)
    )
    settings = SMALL | {"generations": 40}
    with pytest.raises(ZeroDivisionError):
        evosoc.run(toolbox, out=tmp_path, **settings)
    with pytest.warns(evosoc.EvosocWarning):
        resumed, uninterrupted = (
            evosoc.run(toolbox, on_error="worst", out=out, **settings) for out in (tmp_path, None)
        )
    assert resumed.history.equals(uninterrupted.history)
    assert "ZeroDivisionError: The model diverged." in resumed.notes[-1]


@pytest.mark.slow
def test_worker_crash_is_reported_with_partial_result():
    toolbox = create_bit_toolbox(
        lambda individual: os._exit(1) if sum(individual) > 16 else sum(individual)
    )
    with pytest.raises(evosoc.EvosocError, match="worker process died") as caught:
        evosoc.run(toolbox, workers=2, generations=99, **SMALL)
    assert caught.value.result.best_fitness <= 16


SIGTERM_SCRIPT = """
import os, signal, sys, evosoc
from evosoc.studies.execution import records

records._SAVE_INTERVAL_SECONDS = 1000

def send_sigterm(generation):
    if generation.number == 5 and generation.genomes.shape[1] == 30:
        os.kill(os.getpid(), signal.SIGTERM)
    return 0

settings = {"metrics": {"stop": send_sigterm}, "generations": 9, "seed": 1, "out": "out"}
if sys.argv[1] == "run":
    evosoc.run(evosoc.problems.OneMax(length=30), **settings)
else:
    lengths = {"length": [10, 11, 12, 30]}
    evosoc.sweep(evosoc.problems.OneMax(), lengths, replicates=1, workers=1, **settings)
print("The script continued.")
"""


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize(("work", "row_count"), [("run", 5), ("study", 30)])
@pytest.mark.slow
def test_sigterm_saves_and_exits(work, row_count, tmp_path):
    command = [sys.executable, "-c", SIGTERM_SCRIPT, work]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (128 + signal.SIGTERM, "")
    assert len(evosoc.load(tmp_path / "out").history) == row_count


def test_ctrl_c_in_a_nested_run_interrupts_the_study():
    def raise_interrupt(generation):
        if generation.number == 2:
            raise KeyboardInterrupt
        return 0

    def run_model(generations):
        metrics = {"stop": raise_interrupt}
        return evosoc.run(problems.OneMax(), generations=generations, metrics=metrics, seed=1)

    with pytest.warns(evosoc.EvosocWarning, match="Interrupted after 1 of 2"):
        study = evosoc.sweep(run_model, {"generations": [1, 5]}, replicates=1, seed=1, workers=1)
    assert study.runs["stopped_by"].tolist() == ["generations"]


def test_ctrl_c_before_snapshot_saves_previous_generation(tmp_path, monkeypatch):
    advance = Run.advance

    def advance_and_interrupt(run):
        advance(run)
        if run.generation == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Run, "advance", advance_and_interrupt)
    with pytest.warns(evosoc.EvosocWarning, match="Interrupted"):
        evosoc.run(problems.OneMax(), out=tmp_path, **SMALL)
    assert len(evosoc.load(tmp_path).history) == 3


def create_adf_toolbox():
    tree_class = toolboxes.create_individual_class(gp.PrimitiveTree, pset=toolboxes.PRIMITIVES)
    program_class, toolbox = (
        toolboxes.create_individual_class(weights=(-1.0,)),
        toolboxes.create_tree_toolbox(),
    )
    create_expression, score_tree = toolbox.expr, toolbox.evaluate
    toolbox.register(
        "population", lambda n: [program_class([create_tree(), create_tree()]) for _ in range(n)]
    )

    def create_tree():
        tree = tree_class(create_expression())
        del tree.fitness
        return tree

    def mate(first, second):
        first[0], second[0] = gp.cxOnePoint(first[0], second[0])
        return first, second

    toolbox.register("evaluate", lambda program: sum(score_tree(tree)[0] for tree in program))
    toolbox.register("mate", mate)
    toolbox.register("mutate", lambda program: (program,))
    return toolbox


@pytest.mark.parametrize("create_toolbox", [toolboxes.create_tree_toolbox, create_adf_toolbox])
def test_primitive_trees_resume_and_start_a_new_run(create_toolbox, tmp_path):
    toolbox = create_toolbox()
    first = evosoc.run(toolbox, generations=3, out=tmp_path, **SMALL)
    stored = evosoc.load(tmp_path).population
    assert (
        evosoc.run(toolbox, population=stored, generations=0, seed=1).population == first.population
    )
    resumed, uninterrupted = (
        evosoc.run(toolbox, generations=8, out=out, **SMALL) for out in (tmp_path, None)
    )
    assert resumed.history.equals(uninterrupted.history)
    assert resumed.population == uninterrupted.population


def test_stored_tree_cannot_name_code(tmp_path):
    evosoc.run(toolboxes.create_tree_toolbox(), generations=1, out=tmp_path, **SMALL)
    arrays = dict(np.load(tmp_path / "state.npz"))
    notes = arrays["notes"].tobytes().replace(b'"ARG0"', json.dumps("print('ran')").encode())
    np.savez(tmp_path / "state.npz", **arrays | {"notes": np.frombuffer(notes, np.uint8)})
    with pytest.raises(evosoc.EvosocError, match="none of the toolbox's primitive sets"):
        evosoc.run(
            toolboxes.create_tree_toolbox(), population=evosoc.load(tmp_path).population, seed=1
        )


def test_builtin_tree_problem_takes_deaps_trees():
    problem = problems.Regression()
    first = evosoc.run(problem, generations=1, **SMALL)
    second = evosoc.run(problem, population=first.population, generations=0, seed=1)
    np.testing.assert_allclose(second.scores, first.scores)
    trees = [
        gp.PrimitiveTree.from_string(text, problem.create_pset())
        for text in ("add(x, y)", "mul(x, x)")
    ]
    written = evosoc.run(problem, population=trees, generations=0, seed=1).population
    assert list(map(str, written)) == ["add(x, y)", "mul(x, x)"]


def evaluate_and_annotate(individual):
    individual.details = types.SimpleNamespace(total=sum(individual))
    return (sum(individual),)


@pytest.mark.parametrize(
    "metrics", [{}, {"total": lambda generation: generation.population[0].details.total}]
)
def test_unstorable_attribute_allows_result_and_resume(metrics, tmp_path):
    toolbox, settings = create_bit_toolbox(evaluate_and_annotate), SMALL | {"metrics": metrics}
    first = evosoc.run(toolbox, generations=3, out=tmp_path, **settings)
    assert first.best.details.total == first.best_fitness
    assert "'details' is not plain data" in first.notes[0]
    resumed, uninterrupted = (
        evosoc.run(toolbox, generations=9, out=out, **settings) for out in (tmp_path, None)
    )
    assert resumed.history.equals(uninterrupted.history)


def test_lost_attribute_that_an_operator_reads_stops_a_resume(tmp_path):
    def mutate(individual):
        individual.plan = types.SimpleNamespace(age=getattr(individual, "plan", None))
        return (individual,)

    settings = SMALL | {"mutate": mutate, "mutpb": 1, "out": tmp_path}
    evosoc.run(create_bit_toolbox(), generations=2, **settings)
    with pytest.raises(evosoc.EvosocError, match="attribute 'plan'"):
        evosoc.run(create_bit_toolbox(), generations=4, **settings)


def test_stored_population_keeps_attributes(tmp_path):
    creator_class = toolboxes.create_individual_class(weights=(-1.0,))

    def create_individual():
        individual = creator_class([random.random() for _ in range(3)])
        individual.strategy = [random.random() for _ in range(3)]
        return individual

    toolbox = base.Toolbox()
    toolbox.register("individual", create_individual)
    toolbox.register("evaluate", toolboxes.sum_genes)
    settings = {"algorithm": "random", "generations": 0}
    first = evosoc.run(toolbox, out=tmp_path, **SMALL | settings)
    stored = pickle.loads(pickle.dumps(evosoc.load(tmp_path).population))
    second = evosoc.run(toolbox, population=stored, seed=1, **settings)
    assert [individual.strategy for individual in second.population] == [
        individual.strategy for individual in first.population
    ]
    assert isinstance(type(second.best), creator.MetaCreator)


def start_run(toolbox, scale, out, **settings):
    return evosoc.run(toolbox, generations=2 * scale, out=out, **SMALL | settings)


def start_study(toolbox, scale, out, **settings):
    settings = SMALL | settings | {"generations": 2, "replicates": scale, "workers": 1}
    return evosoc.compare(toolbox, {"cxpb": [0.2, 0.8]}, out=out, **settings)


def start_sweep(toolbox, scale, out, **settings):
    return evosoc.sweep(lambda: toolbox.evaluate([1] * 20), {}, replicates=scale, seed=1, out=out)


@pytest.mark.parametrize("start", [start_run, start_study, start_sweep])
@pytest.mark.parametrize("noise", [0, 1])
def test_change_in_file_read_by_evaluate_is_detected(start, noise, tmp_path):
    path = tmp_path / "weight.txt"

    def evaluate(individual):
        return float(path.read_text()) * sum(individual) + (noise and random.random())

    toolbox, fitness = create_bit_toolbox(evaluate), "noisy" if noise else None
    path.write_text("1")
    for scale in (1, 2):
        start(toolbox, scale, tmp_path / "out", fitness=fitness)
    path.write_text("1.01")
    with pytest.raises(evosoc.EvosocError, match="no longer gives the stored scores"):
        start(toolbox, 3, tmp_path / "out", fitness=fitness)


@pytest.mark.parametrize("start", [start_run, start_study, start_sweep])
def test_unseeded_noise_is_not_reported_as_change(start, tmp_path):
    toolbox = create_bit_toolbox(lambda individual: np.random.default_rng().random())
    start(toolbox, 1, tmp_path, fitness="noisy")
    assert start(toolbox, 2, tmp_path, fitness="noisy").seed == 1


def write_table(path, last_target):
    rows = np.random.default_rng(0).random((20, 2))
    rows[-1, -1] = last_target
    np.savetxt(path, rows, delimiter=",", header="x,y", comments="")


@pytest.mark.parametrize("form", ["run", "problems", "factor"])
def test_change_in_held_out_rows_is_detected(form, tmp_path):
    paths = [str(tmp_path / name) for name in ("a.csv", "b.csv")]

    def start_work():
        subjects = [problems.Regression(data=path, train_rows=15) for path in paths]
        settings = SMALL | {"generations": 1, "out": tmp_path / "out"}
        if form == "run":
            return evosoc.run(subjects[1], **settings)
        if form == "problems":
            return evosoc.compare(subjects, replicates=1, **settings)
        return evosoc.sweep(subjects[0], {"data": paths}, replicates=1, **settings)

    for path in paths:
        write_table(path, 0.5)
    start_work()
    start_work()
    write_table(paths[1], 0.6)
    with pytest.raises(evosoc.EvosocError, match=r"input files of .* has changed"):
        start_work()


def test_history_uses_eight_bytes_per_value():
    generations = evosoc.evolve(problems.OneMax(length=8), population=4, generations=4000, seed=1)
    for _ in range(10):
        next(generations)
    tracemalloc.start()
    for _ in range(3000):
        next(generations)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert size / 3000 < 1.5 * 8 * 8
