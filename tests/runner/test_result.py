"""Results: pickling, independence of the engine, and the name of the measure."""

import copy
import gc
import pickle
import weakref

import pytest
import toolboxes

import evosoc
from evosoc import problems
from evosoc.runner.report import format_result

SMALL_RUN = {"population": 8, "generations": 2, "seed": 1}


@pytest.mark.parametrize(
    "create_subject",
    [
        toolboxes.create_string_toolbox,
        toolboxes.create_set_toolbox,
        toolboxes.create_decorated_toolbox,
        problems.OneMax,
        problems.Sphere,
        problems.Fogel,
    ],
)
def test_result_and_generation_pickle_despite_lambdas(create_subject):
    settings = SMALL_RUN | {
        "evaluate": lambda individual: (len(str(individual)),),
        "fitness": "deterministic",
        "metrics": {"one": lambda generation: 1},
    }
    result = evosoc.run(create_subject(), **settings)
    restored = pickle.loads(pickle.dumps(result))
    assert restored.history.equals(result.history)
    assert str(restored.population) == str(result.population)
    assert (restored.plan, restored.get_summary()) == (result.plan, result.get_summary())
    assert restored.metrics == {"one": 1}
    generation = next(evosoc.evolve(create_subject(), **settings))
    assert pickle.loads(pickle.dumps(generation)).best_fitness == generation.best_fitness


def test_result_pickles_despite_a_lambda_as_clone():
    toolbox = toolboxes.create_set_toolbox()
    toolbox.register("clone", lambda individual: copy.deepcopy(individual))
    result = evosoc.run(toolbox, **SMALL_RUN)
    assert pickle.loads(pickle.dumps(result)).population == result.population


def test_result_keeps_no_reference_to_evaluate():
    def evaluate(individual):
        return (sum(individual),)

    reference = weakref.ref(evaluate)
    result = evosoc.run(problems.OneMax(), evaluate=evaluate, **SMALL_RUN)
    del evaluate
    gc.collect()
    assert reference() is None
    assert result.best_fitness == sum(result.best)


def test_interrupted_result_pickles():
    def raise_interrupt(generation):
        if generation.number == 2:
            raise KeyboardInterrupt
        return 0

    with pytest.warns(evosoc.EvosocWarning, match="Interrupted"):
        result = evosoc.run(problems.OneMax(), metrics={"stop": raise_interrupt}, **SMALL_RUN)
    assert pickle.loads(pickle.dumps(result)).generations == 1


def test_measure_names_the_score_in_text_progress_and_plot(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    toolbox = problems.OneMax().toolbox()
    assert evosoc.run(toolbox, **SMALL_RUN).measure == "fitness"
    toolbox.defaults["measure"] = "profit"
    result = evosoc.run(toolbox, progress=True, **SMALL_RUN)
    assert result.measure == "profit"
    assert "mean profit" in capsys.readouterr().err
    assert "profit" in repr(result)
    assert format_result(result, None)[0] == f"Best profit: {result.best_fitness:g}"
    assert result.plot().axes[0].get_ylabel().lower() == "profit"


@pytest.mark.parametrize(
    ("genome", "expected_text"), [([1, 0, 2], "102"), ([0.5, 1.0], "[0.5, 1.0]"), ([12], "[12]")]
)
def test_default_description_loses_no_gene_value(genome, expected_text):
    assert evosoc.Problem().describe(genome) == expected_text
