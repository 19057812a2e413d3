"""Islands and cellular populations: genes spread along edges, and only there."""

import networkx as nx
import numpy as np
import pytest
import toolboxes
from deap import base

import evosoc
from evosoc import operators, problems


def run_takeover(values, **settings):
    """Return the genomes by generation. A genome is its own fitness, and there is no variation."""
    toolbox = base.Toolbox()
    toolbox.register("select", operators.tournament, size=200)
    toolbox.register("evaluate", evosoc.fitness(lambda genomes, rng: genomes[:, 0], weights=(1.0,)))
    start = np.array(values)[:, None]
    run = evosoc.evolve(toolbox, population=start, cxpb=0, mutpb=0, seed=1, **settings)
    return [generation.genomes[:, 0].tolist() for generation in run]


def test_migrants_follow_edges_at_each_interval():
    graph = nx.DiGraph([("a", "b"), ("b", "c"), ("d", "c")])
    history = run_takeover(
        [9] * 4 + [1] * 4 + [2] * 4 + [3] * 4, islands=graph, interval=3, generations=7
    )
    maxima = np.reshape(history, (8, 4, 4)).max(axis=2).tolist()
    assert maxima == [[9, 1, 2, 3]] * 3 + [[9, 9, 3, 3]] * 3 + [[9, 9, 9, 3]] * 2
    assert history[3][4:8].count(9) == 1


@pytest.mark.parametrize("select", ["tournament", "best"])
def test_best_individual_spreads_one_edge_per_generation(select):
    graph = nx.karate_club_graph()
    graph.add_node("isolated")
    history = run_takeover(
        [1] + [0] * 34, algorithm="cellular", graph=graph, select=select, generations=4
    )
    for steps, members in enumerate(history):
        assert set(np.flatnonzero(members)) == set(nx.ego_graph(graph, 0, steps))


def test_relative_fitness_is_evaluated_per_island():
    @evosoc.fitness(kind="relative", weights=(1.0,))
    def count_batch(genomes, rng):
        return np.full(len(genomes), len(genomes))

    result = evosoc.run(
        problems.OneMax(), evaluate=count_batch, population=11, islands=3, generations=2, seed=1
    )
    assert sorted(result.scores) == [3] * 3 + [4] * 8
    assert result.history["best"].max() == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"islands": 3, "interval": 2},
        {"islands": nx.star_graph(3), "algorithm": "steady-state"},
        {"algorithm": "cellular"},
        {"algorithm": "cellular", "graph": "scale-free", "replacement": "always"},
    ],
)
@pytest.mark.parametrize(
    "create_subject",
    [
        problems.OneMax,
        problems.Regression,
        lambda: problems.TSP(preset="textbook"),
        toolboxes.create_set_toolbox,
    ],
)
def test_any_representation_improves_and_resumes(create_subject, settings, tmp_path):
    settings = {"algorithm": "simple", "population": 36, "seed": 1} | settings
    subject = create_subject()
    evosoc.run(subject, generations=5, out=tmp_path, **settings)
    result = evosoc.run(subject, generations=15, out=tmp_path, **settings)
    assert result.history.equals(evosoc.run(subject, generations=15, **settings).history)
    assert result.history["mean"].nunique() > 10


def test_population_structure_preserves_diversity():
    levels = [{"islands": None}, {"islands": 5}, {"algorithm": "cellular", "graph": "ring"}]
    one, islands, ring = (
        evosoc.run(problems.OneMax(), generations=30, seed=1, **level).record["diversity"]
        for level in levels
    )
    assert one < min(islands, ring) / 1.5


@pytest.mark.parametrize(
    ("expected_message", "settings"),
    [
        (
            "5 nodes, but there are 9",
            {"algorithm": "cellular", "graph": nx.path_graph(5), "population": 9},
        ),
        ("no nodes", {"islands": nx.Graph()}),
        ("cannot fill", {"islands": 9, "population": 4}),
        ("Unknown graph", {"islands": 3, "links": "rign"}),
        ("On an island of 2", {"islands": 2, "population": 4, "elite": 2}),
    ],
)
def test_invalid_settings_are_rejected(expected_message, settings):
    with pytest.raises(evosoc.EvosocError, match=expected_message):
        evosoc.run(problems.OneMax(), seed=1, **settings)


def test_memory_lists_the_entries_of_each_island_under_flat_keys():
    result = evosoc.run(
        problems.Sphere(length=2), algorithm="ep", islands=2, population=5, generations=3, seed=1
    )
    memory = result.memory
    assert list(memory) == ["0.steps", "0.ranges", "1.steps", "1.ranges", "sizes", "age"]
    assert (memory["0.steps"].shape, memory["1.steps"].shape, memory["age"]) == ((3, 2), (2, 2), 3)
