"""One finite-state machine, with named states and symbols."""

import collections
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
lazy import networkx as nx
lazy from matplotlib.figure import Figure

from evosoc.errors import SettingError, format_value
from evosoc.numerics.types import Genomes
from evosoc.operators.machines.layout import (
    MAX_STATES,
    MAX_SYMBOLS,
    get_machine_dtype,
    respond,
    to_machine_array,
)
lazy from evosoc.operators.machines.plots import draw_machine
lazy from evosoc.plots.style import render_figure


def _find_index(names: Sequence[Any], name: Any, description: str) -> int:
    if name not in names:
        raise SettingError(
            f"{format_value(name)} is not among the {description} {format_value(names)}."
        )
    return names.index(name)


class Machine:
    """A Mealy machine that can be called, printed, minimised and drawn.

    Parameters
    ----------
    transitions
        Maps each (state, input) to (next state, output). Names may be any hashable values.
    first
        The output before any input.
    start
        The initial state. The default is the first state in `transitions`.
    inputs, outputs
        The alphabets, whose order gives the indices in a genome. The default is the order of
        first occurrence.

    Examples
    --------
    >>> tit_for_tat = operators.machines.Machine({(0, "C"): (0, "C"), (0, "D"): (0, "D")}, "C")
    >>> tit_for_tat("DCD")
    ['C', 'D', 'C', 'D']
    """

    def __init__(
        self,
        transitions: Mapping[tuple[Any, Any], tuple[Any, Any]],
        first: Hashable,
        start: Hashable = None,
        inputs: Iterable[Any] | None = None,
        outputs: Iterable[Any] | None = None,
    ) -> None:
        pairs = [pair for entry in transitions.items() for pair in entry]
        if not pairs or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
            raise SettingError(
                "Give transitions as {(state, input): (next state, output)}, got "
                f"{format_value(transitions)}."
            )
        self.transitions, self.first = dict(transitions), first
        self.states = list(dict.fromkeys(state for state, _ in transitions))
        self.start = self.states[0] if start is None else start
        used_inputs = [symbol for _, symbol in transitions]
        used_outputs = [first, *(output for _, output in transitions.values())]
        self.inputs = list(dict.fromkeys(used_inputs if inputs is None else inputs))
        self.outputs = list(dict.fromkeys(used_outputs if outputs is None else outputs))
        if len(self.states) > MAX_STATES or len(self.inputs + self.outputs) > 2 * MAX_SYMBOLS:
            raise SettingError(
                f"A machine has up to {MAX_STATES:,} states, inputs and outputs, got "
                f"{len(self.states):,}, {len(self.inputs):,} and {len(self.outputs):,}."
            )
        for symbol in dict.fromkeys(used_inputs):
            _find_index(self.inputs, symbol, "inputs")
        self.genome()

    @classmethod
    def of(
        cls, genome: Any, inputs: Iterable[Any] | None = None, outputs: Iterable[Any] | None = None
    ) -> Machine:
        """Create a machine from a genome.

        Parameters
        ----------
        genome
            One individual, or an array whose first machine is used.
        inputs, outputs
            The names of the symbols. The default is their indices.

        Examples
        --------
        >>> genomes = operators.random_machines(1, np.random.default_rng(1), states=3)
        >>> len(operators.machines.Machine.of(genomes, "CD", "CD"))
        3
        """
        machine = to_machine_array(genome)[0]
        counts = machine["next"].shape[1], int(machine["symbols"])
        input_names, output_names = (
            list(range(count) if names is None else names)
            for names, count in zip((inputs, outputs), counts, strict=True)
        )
        if (len(set(input_names)), len(set(output_names))) != counts:
            raise SettingError(
                f"Expected {counts[0]} distinct inputs and {counts[1]} distinct outputs, got "
                f"inputs={format_value(input_names)} and outputs={format_value(output_names)}."
            )
        transitions = {
            (state, name): (
                int(machine["next"][state, column]),
                output_names[machine["output"][state, column]],
            )
            for state in range(machine["size"])
            for column, name in enumerate(input_names)
        }
        return cls(
            transitions,
            output_names[machine["first"]],
            int(machine["start"]),
            input_names,
            output_names,
        )

    def genome(self, max_states: int = 0) -> Genomes:
        """Return a population of this one machine, with a capacity of at least `max_states`."""
        genomes = np.zeros(1, get_machine_dtype(max(max_states, len(self)), len(self.inputs)))
        machine = genomes[0]
        machine["size"], machine["symbols"] = len(self), len(self.outputs)
        machine["start"] = _find_index(self.states, self.start, "states")
        machine["first"] = _find_index(self.outputs, self.first, "outputs")
        for row, state in enumerate(self.states):
            for column, symbol in enumerate(self.inputs):
                if (state, symbol) not in self.transitions:
                    raise SettingError(f"State {state!r} has no transition for {symbol!r}.")
                next_state, output = self.transitions[state, symbol]
                machine["next"][row, column] = _find_index(self.states, next_state, "states")
                machine["output"][row, column] = _find_index(self.outputs, output, "outputs")
        return genomes

    def __len__(self) -> int:
        return len(self.states)

    def __call__(self, sequence: Iterable[Any]) -> list[Any]:
        """Return `first`, and then the output for each input of `sequence`."""
        input_indices = [_find_index(self.inputs, symbol, "inputs") for symbol in sequence]
        return [self.outputs[index] for index in respond(self.genome(), input_indices)[0]]

    def minimised(self) -> Machine:
        """Return the equivalent machine with the fewest states, numbered breadth first from 0."""
        partition = dict.fromkeys(self.states, 0)
        block_count = 0
        while len(set(partition.values())) > block_count:
            block_count, block_indices = len(set(partition.values())), dict[Any, int]()
            signatures = {
                state: tuple(
                    (partition[next_state], output)
                    for next_state, output in self._list_transitions(state)
                )
                for state in self.states
            }
            partition = {
                state: block_indices.setdefault(signature, len(block_indices))
                for state, signature in signatures.items()
            }
        queue, new_indices, transitions = [self.start], {partition[self.start]: 0}, {}
        for index, state in enumerate(queue):
            for symbol, (next_state, output) in zip(
                self.inputs, self._list_transitions(state), strict=True
            ):
                if partition[next_state] not in new_indices:
                    new_indices[partition[next_state]] = len(queue)
                    queue.append(next_state)
                transitions[index, symbol] = new_indices[partition[next_state]], output
        return Machine(transitions, self.first, 0, self.inputs, self.outputs)

    def _list_transitions(self, state: Any) -> list[tuple[Any, Any]]:
        return [self.transitions[state, symbol] for symbol in self.inputs]

    def graph(self) -> nx.MultiDiGraph[Any]:
        """Return the state diagram. Each transition is an edge with an `input` and an `output`."""
        graph: nx.MultiDiGraph[Any] = nx.MultiDiGraph(start=self.start, first=self.first)
        graph.add_nodes_from(self.states)
        for (state, symbol), (next_state, output) in self.transitions.items():
            graph.add_edge(state, next_state, input=symbol, output=output)
        return graph

    def __str__(self) -> str:
        lines = [f"Start in state {self.start} with {self.first}."]
        for state in self.states:
            clauses = (
                f"on {symbol} give {output} and "
                + ("stay" if next_state == state else f"go to {next_state}")
                for symbol, (next_state, output) in zip(
                    self.inputs, self._list_transitions(state), strict=True
                )
            )
            lines.append(f"State {state}: {'; '.join(clauses)}.")
        return "\n".join(lines)

    def draw(self, figure: Figure) -> None:
        """Draw the state diagram on `figure`."""
        labels = collections.defaultdict(list)
        for (state, symbol), (next_state, output) in self.transitions.items():
            labels[state, next_state].append(f"{symbol}/{output}")
        draw_machine(figure, self.states, labels, self.start, str(self.first))

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """Return a figure of the state diagram, and save it to `path` if that is given."""
        return render_figure(self.draw, path)
