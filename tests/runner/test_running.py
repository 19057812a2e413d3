"""`run`, `evolve` and `Optimiser`: histories, budgets, seeds and workers."""

import itertools
import multiprocessing
import random

import numpy as np
import pytest
import toolboxes
from deap import algorithms, base

import evosoc
from evosoc import operators, problems
from evosoc.algorithms import ALGORITHMS

ONEMAX = problems.OneMax(length=40)


@pytest.mark.parametrize("create_subject", [lambda: ONEMAX, toolboxes.create_decorated_toolbox])
@pytest.mark.parametrize(
    "algorithm",
    [
        name
        for name, algorithm in ALGORITHMS.items()
        if algorithm.slots and not algorithm.is_model_specific
    ],
)
def test_history_describes_the_generations(algorithm, create_subject):
    settings = {"algorithm": algorithm, "population": 15, "generations": 6, "seed": 2}
    subject = create_subject()
    result, generations = evosoc.run(subject, **settings), list(evosoc.evolve(subject, **settings))
    assert result.history.to_dict("records") == [generation.record for generation in generations]
    for generation in generations:
        assert generation.scores == pytest.approx(generation.genomes.sum(axis=1))
        statistics = [generation.record[name] for name in ("mean", "best", "worst", "std")]
        assert statistics == pytest.approx(
            [
                generation.scores.mean(),
                generation.scores.max(),
                generation.scores.min(),
                generation.scores.std(),
            ]
        )
    assert result.best_fitness == pytest.approx(sum(result.best))
    assert result.best_fitness >= result.history["best"].max()
    assert sum(result.logbook.select("nevals")) == result.evaluations


@pytest.mark.parametrize("fitness", ["deterministic", "noisy"])
@pytest.mark.parametrize(
    "algorithm",
    [
        name
        for name, algorithm in ALGORITHMS.items()
        if name != "eax" and not algorithm.is_model_specific
    ],
)
def test_evaluations_are_counted_and_stay_within_budget(algorithm, fitness):
    calls = []
    result = evosoc.run(
        toolboxes.create_string_toolbox() if ALGORITHMS[algorithm].slots else problems.Sphere(),
        evaluate=lambda individual: calls.append(1) or (sum(individual),),
        algorithm=algorithm,
        population=10,
        evaluations=500,
        fitness=fitness,
        seed=1,
    )
    assert result.fresh_scores == (30 if fitness == "noisy" else 0)
    assert 440 <= len(calls) - result.fresh_scores == result.evaluations <= 500
    assert result.stopped_by == "evaluations"


def test_textbook_ga_crosses_an_exact_fraction():
    result = evosoc.run(ONEMAX, algorithm="textbook", population=20, mutpb=0, generations=5, seed=1)
    assert result.logbook.select("nevals") == [20] + [12] * 5


@pytest.mark.parametrize(
    "settings",
    [
        {"elite": 1},
        {"algorithm": "steady-state", "children": 1},
        {"algorithm": "mu+lambda", "select": "best"},
    ],
)
def test_best_fitness_never_decreases_under_elitism(settings):
    best = evosoc.run(ONEMAX, population=10, seed=1, **{"mutate.rate": 0.4}, **settings).history[
        "best"
    ]
    assert best.is_monotonic_increasing
    assert best.iloc[-1] > best.iloc[0]


def test_each_termination_criterion_stops_the_run():
    reached = evosoc.run(ONEMAX, target=35, generations=500, seed=1)
    assert (
        reached.stopped_by,
        reached.history["best"].iloc[:-1].max() < 35 <= reached.best_fitness,
    ) == ("target", True)
    stalled = evosoc.run(ONEMAX, stall=7, seed=1)
    assert stalled.generations == stalled.history["best"].idxmax() + 7
    assert evosoc.run(ONEMAX, seconds=1e-9, seed=1).stopped_by == "seconds"
    assert (
        evosoc.run(ONEMAX, target=41, generations=3, stall=50, seed=1).stopped_by == "generations"
    )
    lowest = evosoc.run(toolboxes.create_string_toolbox(weights=(-1.0,)), target=3, seed=1)
    assert lowest.history["best"].iloc[-2] > 3 >= lowest.best_fitness


def test_evolve_is_unbounded_without_criteria():
    assert (
        next(
            itertools.islice(
                evosoc.evolve(toolboxes.create_string_toolbox(), population=4, seed=1), 150, None
            )
        ).number
        == 150
    )


def test_drawn_seed_reproduces_the_run():
    # The assertion holds for any seed that is drawn.
    first = evosoc.run(problems.Axelrod())
    assert first.history.equals(evosoc.run(problems.Axelrod().toolbox(), seed=first.seed).history)


def test_same_seed_gives_same_initial_population_across_settings():
    initial_genomes = [
        next(evosoc.evolve(ONEMAX, seed=4, **settings)).genomes
        for settings in (
            {},
            {"select": "rank", "algorithm": "textbook"},
            {"mutate": lambda individual: (individual,)},
        )
    ]
    assert (initial_genomes[0] == initial_genomes[1]).all()
    assert (initial_genomes[0] == initial_genomes[2]).all()


def test_metrics_add_history_columns():
    result = evosoc.run(
        ONEMAX,
        generations=3,
        seed=1,
        metrics={"ones": lambda generation: generation.genomes.sum(axis=1).mean()},
    )
    assert result.history["ones"].tolist() == pytest.approx(result.logbook.select("mean"))
    with pytest.raises(evosoc.EvosocError, match="already has a column"):
        evosoc.run(ONEMAX, metrics={"mean": len}, seed=1)


def test_ctrl_c_keeps_the_finished_generations():
    def raise_interrupt(generation):
        if generation.number == 5:
            raise KeyboardInterrupt
        return 0

    with pytest.warns(evosoc.EvosocWarning, match="Interrupted"):
        result = evosoc.run(
            ONEMAX, algorithm="steady-state", metrics={"x": raise_interrupt}, seed=1
        )
    assert result.stopped_by == "interrupt"
    assert (
        result.genomes
        == evosoc.run(ONEMAX, algorithm="steady-state", generations=4, seed=1).genomes
    ).all()


def test_progress_goes_to_standard_error(capsys):
    evosoc.run(ONEMAX, generations=5, progress=True, seed=1)
    captured = capsys.readouterr()
    assert (captured.out, "100%" in captured.err) == ("", True)


@pytest.mark.parametrize(
    ("evaluate", "fitness_type"),
    [
        (toolboxes.sum_genes_with_noise, "noisy"),
        (lambda individual: (sum(individual) + (random.random() < 1e-9),), "noisy"),
        (
            lambda individual: (sum(individual) + (sum(individual) > 24 and random.random()),),
            "noisy",
        ),
        (lambda individual, rng=random.Random(1): (rng.random(),), "noisy"),  # noqa: B008
        (evosoc.fitness(lambda genomes, rng: rng.random(len(genomes))), "noisy"),
        (
            evosoc.fitness(lambda genomes, rng: abs(genomes - genomes.mean(axis=0)).sum(axis=1)),
            "relative",
        ),
    ],
)
def test_noisy_and_relative_fitness_are_detected(evaluate, fitness_type):
    with pytest.warns(evosoc.EvosocWarning, match="scored again"):
        result = evosoc.run(
            toolboxes.create_string_toolbox(), evaluate=evaluate, elite=5, generations=15, seed=1
        )
    assert result.plan.fitness == fitness_type
    assert result.logbook.select("nevals")[-1] == 100
    assert "best_ever" not in result.history
    assert result.best_observed == result.scores.max()
    assert (result.fresh_scores > 0) == (fitness_type == "noisy")


def test_noisy_survivors_are_reevaluated():
    settings = {"algorithm": "mu+lambda", "select": "best", "population": 10, "generations": 200}
    result = evosoc.run(
        toolboxes.create_set_toolbox(),
        evaluate=lambda individual: (random.gauss(0, 1),),
        fitness="noisy",
        seed=1,
        **settings,
    )
    assert result.history["mean"][100:].mean() < 1.2


@pytest.mark.filterwarnings("ignore::evosoc.EvosocWarning")
@pytest.mark.parametrize(
    ("create_subject", "settings"),
    [
        (toolboxes.create_string_toolbox, {"evaluate": toolboxes.sum_genes_with_noise}),
        (toolboxes.create_ndarray_toolbox, {}),
        (toolboxes.create_tree_toolbox, {}),
        (problems.NK, {}),
    ],
)
@pytest.mark.slow
def test_result_is_independent_of_worker_count(create_subject, settings):
    subject = create_subject()
    serial, parallel = (
        evosoc.run(subject, population=20, generations=3, seed=1, workers=workers, **settings)
        for workers in (1, 2)
    )
    assert serial.history.equals(parallel.history)
    assert type(serial.best) is type(parallel.best)


@pytest.mark.slow
def test_registered_process_pool_is_reproducible():
    toolbox = toolboxes.create_string_toolbox()
    settings = {
        "evaluate": toolboxes.sum_genes_with_noise,
        "fitness": "noisy",
        "population": 10,
        "generations": 2,
        "seed": 1,
    }
    serial = evosoc.run(toolbox, **settings)
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        toolbox.register("map", pool.map)
        assert evosoc.run(toolbox, **settings).history.equals(serial.history)


def create_self_adaptive_toolbox():
    """Self-adaptive steps: a record genome, written as a user would."""

    @evosoc.sampler
    def sample_points(n, rng, *, dimensions: int):
        genomes = np.ones(n, [("x", float, dimensions), ("sigma", float)])
        genomes["x"] = rng.uniform(-5, 5, (n, dimensions))
        return genomes

    @evosoc.mutation
    def mutate_with_step_size(genomes, rng):
        genomes["sigma"] *= np.exp(rng.normal(0, 0.4, len(genomes)))
        genomes["x"] += genomes["sigma"][:, None] * rng.standard_normal(genomes["x"].shape)
        return genomes

    @evosoc.fitness(weights=(-1.0,), kind="deterministic")
    def evaluate_sphere(genomes, rng):
        return (genomes["x"] ** 2).sum(axis=1)

    toolbox = base.Toolbox()
    toolbox.register("population", sample_points, dimensions=3, weights=(-1.0,))
    toolbox.register("mutate", mutate_with_step_size)
    toolbox.register("evaluate", evaluate_sphere)
    toolbox.register("select", operators.best)
    return toolbox


def test_record_genome_runs_in_evosoc_and_deap():
    toolbox = create_self_adaptive_toolbox()
    result = evosoc.run(
        toolbox, algorithm="mu,lambda", mu=5, lambda_=35, cxpb=0, mutpb=1, generations=40, seed=1
    )
    random.seed(1)
    deap_population, _ = algorithms.eaMuCommaLambda(
        toolbox.population(n=5), toolbox, 5, 35, 0, 1, 40, verbose=False
    )
    for best in (result.best, deap_population[0]):
        assert best.fitness.values[0] == pytest.approx(sum(best["x"] ** 2))
        assert best.fitness.values[0] < 1e-8
        assert best["sigma"] < 1e-3


def test_two_optimisers_converge_to_cournot_equilibrium():
    toolbox = problems.OneMax(length=10).toolbox()
    firms = [evosoc.Optimiser(toolbox, population=20, elite=1, seed=seed) for seed in range(2)]
    outputs = np.zeros(2)
    for _ in range(100):
        for index, firm in enumerate(firms):
            plans = operators.decode(firm.ask(), gray=True, low=0, high=90)[:, 0]
            firm.tell(plans * (90 - plans - outputs[1 - index]))
            outputs[index] = operators.decode(firm.best, gray=True, low=0, high=90).item()
    assert outputs == pytest.approx([30, 30], abs=0.5)


@pytest.mark.parametrize(
    "create_subject", [toolboxes.create_string_toolbox, toolboxes.create_decorated_toolbox]
)
def test_ask_and_tell_matches_run(create_subject):
    toolbox, settings = create_subject(), {"population": 12, "fitness": "deterministic", "seed": 3}
    optimiser = evosoc.Optimiser(toolbox, **settings)
    with pytest.raises(evosoc.EvosocError, match="ask before"):
        optimiser.tell([1] * 12)
    for _ in range(6):
        optimiser.tell([sum(genome) for genome in optimiser.ask().tolist()])
    assert (
        optimiser.current.genomes == evosoc.run(toolbox, generations=5, **settings).genomes
    ).all()


@pytest.mark.parametrize(
    ("suffix", "magic"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_plot_saves_each_file_format(suffix, magic, tmp_path):
    result = evosoc.run(ONEMAX, generations=5, seed=1)
    figure = result.plot(tmp_path / f"run.{suffix}")
    assert (tmp_path / f"run.{suffix}").read_bytes().startswith(magic)
    assert list(figure.axes[0].lines[0].get_ydata()) == result.history["mean"].tolist()
