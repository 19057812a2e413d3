"""Hutchins and Hazlehurst's community, which invents words for the phases of the moon."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field
lazy from matplotlib.figure import FigureBase

from evosoc.agents.simulation import Metrics, Simulation
from evosoc.core.settings import BoundedCount, PositiveFloat
from evosoc.errors import SettingError
from evosoc.numerics.graphs import Graph, get_network, get_node_count
from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.networks.network import Momentum, Network
from evosoc.operators.networks.propagation import (
    Topology,
    compute_output_errors,
    propagate_backward,
)
from evosoc.problems._shared.plotting import GenomePlotProblem
from evosoc.runner.generation import Generation
from evosoc.runner.result import Result
lazy from evosoc.problems.lexicon.plots import draw_lexicon

_SCENE_SIDE = 6
_PIXEL_COUNT = _SCENE_SIDE**2
_AGENT_FIELDS = ("weights", "changes")
"""An agent's network weights, and the last update of each, for momentum."""


def _create_moon_phases() -> Floats:
    """Return a disc that is lit from the right, and then darkened from the right."""
    x, y = np.meshgrid(np.arange(_SCENE_SIDE), np.arange(_SCENE_SIDE))
    is_in_disc = np.hypot(x - 2.5, y - 2.5) < 3
    edges = range(_SCENE_SIDE, 0, -1)
    is_lit = [x >= edge for edge in edges] + [x < edge for edge in edges]
    return np.asarray(is_in_disc & np.array(is_lit), float).reshape(-1, _PIXEL_COUNT)


SCENES = _create_moon_phases()
"""The phases of the moon, with shape (12, 36)."""


class Lexicon(Simulation, GenomePlotProblem):
    """Networks that learn to see the moon, and to agree on a word for each of its phases.

    Examples
    --------
    >>> model = problems.Lexicon()
    >>> model.words(evosoc.run(model, generations=1, seed=1).genomes).shape
    (4, 12, 4)
    """

    measure = "reconstruction error"
    is_minimized = True
    figure_name = "lexicon"

    graph: Graph = "complete"
    """The pairs that interact: a networkx graph or a named one. Its nodes are the population."""
    hidden: BoundedCount = 4
    """The number of units between the input and the verbal layer."""
    verbal: BoundedCount = 4
    """The number of units in a word."""
    rate: PositiveFloat = 0.075
    """The learning rate."""
    momentum: Momentum = 0.9
    """The fraction of each weight's last update that is added to the next."""
    conformity: Annotated[float, Field(ge=0, le=100)] = 1.0
    """The weight of the difference between two agents' words in their error. 0 disables it."""
    verbal_error: Literal["cross-entropy", "squared"] = "cross-entropy"
    """The loss on that difference. With "squared", a unit's slope damps its error."""
    interactions: Annotated[int, Field(ge=1, le=1_000_000)] = 20
    """The number of interactions per generation, in the whole community."""

    def create_network(self) -> Network:
        """Return the architecture of an agent's autoencoder."""
        return Network(_PIXEL_COUNT, self.hidden, self.verbal, _PIXEL_COUNT)

    def words(self, agents: Genomes) -> Floats:
        """Return the verbal layer's activations, with shape (agents, scenes, verbal units)."""
        encoder = Network(_PIXEL_COUNT, self.hidden, self.verbal)
        return encoder.outputs(np.atleast_2d(agents["weights"])[:, : encoder.size], SCENES)

    def create_agents(self, count: int, rng: Generator) -> Genomes:
        """Return `count` agents with random weights."""
        network = self.create_network()
        agents = np.zeros(count, [(name, float, network.size) for name in _AGENT_FIELDS])
        agents["weights"] = network.random(count, rng)
        return agents

    def step(self, agents: Genomes, rng: Generator) -> None:
        """Train `interactions` random pairs of neighbours, each on a random scene."""
        graph, network = get_network(self.graph, len(agents), "agents"), self.create_network()
        if len(graph.neighbours) == 0:
            raise SettingError(
                f"graph has no edges among {len(agents)} agents. Set population to at least 2, "
                "and use a graph with edges."
            )
        edges = rng.integers(0, len(graph.neighbours), self.interactions)
        pairs = np.column_stack(
            [graph.starts.searchsorted(edges, "right") - 1, graph.neighbours[edges]]
        )
        weights, updates = (network.to_weight_rows(agents[name]).copy() for name in _AGENT_FIELDS)
        _train_pairs(
            network.topology,
            weights,
            updates,
            pairs,
            SCENES[rng.integers(0, len(SCENES), len(pairs))],
            self.conformity,
            self.verbal_error == "squared",
            self.rate,
            self.momentum,
        )
        agents["weights"], agents["changes"] = weights, updates

    def measure_agents(self, agents: Genomes) -> Floats:
        """Return each agent's error in reproducing the scenes."""
        if agents.dtype.names != _AGENT_FIELDS:
            raise SettingError(
                f"population must be an array with the fields {_AGENT_FIELDS}, such as "
                f"result.genomes, got dtype {agents.dtype}."
            )
        return self.create_network().error(agents["weights"], SCENES, SCENES)

    def compute_diversity(self, agents: Genomes) -> float:
        """Return the disagreement between the agents' words."""
        return compute_disagreement(self.words(agents))

    def get_metrics(self) -> Metrics:
        """Return the distinctness of an agent's words, and the disagreement between agents."""
        return {
            "distinctness": functools.partial(self._summarize_words, compute_distinctness),
            "disagreement": functools.partial(self._summarize_words, compute_disagreement),
        }

    def _summarize_words(
        self, statistic: Callable[[Floats], float], generation: Generation
    ) -> float:
        return statistic(self.words(generation.genomes))

    def get_defaults(self) -> dict[str, Any]:
        """Return the settings of the book: four agents, and 2,000 interactions."""
        return {
            "population": get_node_count(self.graph) or 4,
            "generations": 100,
            "outcome": "disagreement",
            "costs": ["disagreement"],
        }

    def describe(self, genome: Any) -> str:
        """Return an agent's words as text."""
        words = (
            "".join(str(min(int(unit * 10), 9)) for unit in word) for word in self.words(genome)[0]
        )
        return f"an agent whose words, with a digit for each unit, are {' '.join(words)}"

    def get_json_fields(self, genome: Any) -> dict[str, Any]:
        """Return an agent's weights and words."""
        return {"best": genome["weights"].tolist(), "words": self.words(genome)[0].tolist()}

    def draw(self, genome: Any, figure: FigureBase) -> None:
        """Draw the words of one agent, or of the first four in `result.genomes`."""
        draw_lexicon(figure, self.words(genome)[:4], SCENES.reshape(-1, _SCENE_SIDE, _SCENE_SIDE))

    def show(self, generation: Generation | Result, figure: FigureBase) -> None:
        """Draw the words of the first four agents."""
        self.draw(generation.genomes, figure)


def compute_distinctness(words: Floats) -> float:
    """Return the RMS difference, per verbal unit, between an agent's words for two scenes."""
    return _compute_rms_difference(words, axis=1)


def compute_disagreement(words: Floats) -> float:
    """Return the RMS difference, per verbal unit, between two agents' words for one scene."""
    return _compute_rms_difference(words, axis=0)


def _compute_rms_difference(words: Floats, axis: int) -> float:
    return float(np.sqrt(2 * words.var(axis=axis, ddof=1).mean()))


@jit_kernel
def _train_pairs(
    topology: Topology,
    weights: Floats,
    updates: Floats,
    pairs: Indices,
    scenes: Floats,
    conformity: float,
    is_squared_error: bool,
    rate: float,
    momentum: float,
) -> None:
    units, errors = np.zeros((2, topology.sizes.sum())), np.zeros((2, topology.sizes.sum()))
    first_verbal_unit = topology.sizes[0] + topology.sizes[1]
    work = 0
    for pair in range(len(pairs)):
        work = check_signals(work + weights.shape[1])
        for side in range(2):
            compute_output_errors(
                topology,
                weights[pairs[pair, side]],
                scenes[pair],
                scenes[pair],
                units[side],
                errors[side],
            )
        for side in range(2):
            for unit in range(first_verbal_unit, first_verbal_unit + topology.sizes[2]):
                activation = units[side, unit]
                # Backpropagation multiplies by the slope, which cross-entropy cancels.
                slope = 1.0 if is_squared_error else max(activation * (1 - activation), 1e-300)
                errors[side, unit] = conformity * (units[1 - side, unit] - activation) / slope
            agent = pairs[pair, side]
            propagate_backward(
                topology, weights[agent], updates[agent], units[side], errors[side], rate, momentum
            )
