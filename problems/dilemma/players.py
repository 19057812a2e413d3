"""Strategies as state machines, so that any two representations can play each other.

Move 1 cooperates and move 0 defects. An outcome is 2 x own move + the opponent's move.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosoc.core.population import BITS, validate_representation
from evosoc.errors import SettingError
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Genomes
lazy from evosoc.problems.dilemma.export import Evolved

MAX_MEMORY = 8


@dataclass(frozen=True)
class Players:
    """An array of strategies, which supports `len`, indexing, and concatenation with `+`.

    Create it with `classics`, `lookup_players` or the like: games do not check that positions are
    in range.

    Notes
    -----
    The position of a player is 4 x state + 3 x the move of that state. With the opponent's move in
    its lowest bit it becomes 4 x state + outcome, which is the index of the next position.
    """

    initial_positions: NDArray[np.uint32]
    """Shape (players,): the position of each player in the first round."""
    transitions: NDArray[np.uint32]
    """Shape (players, 4 x states): the position after 4 x state + outcome."""

    def __len__(self) -> int:
        return len(self.initial_positions)

    def __getitem__(self, rows: Any) -> Players:
        return Players(
            np.atleast_1d(self.initial_positions[rows]), np.atleast_2d(self.transitions[rows])
        )

    def __add__(self, others: Players) -> Players:
        width = max(self.transitions.shape[1], others.transitions.shape[1])
        tables = [
            np.pad(players.transitions, ((0, 0), (0, width - players.transitions.shape[1])))
            for players in (self, others)
        ]
        return Players(
            np.concatenate([self.initial_positions, others.initial_positions]),
            np.concatenate(tables),
        )

    def to_axelrod(self, name: str = "evosoc") -> list[Any]:
        """Convert to players of the `axelrod` library, whose names start with `name`."""
        pairs = zip(
            self.initial_positions.tolist(), map(tuple, self.transitions.tolist()), strict=True
        )
        return [Evolved(*pair, f"{name} {index}") for index, pair in enumerate(pairs)]

    def get_next_position(self, player: int, position: int, opponent_move: int) -> int:
        """Return the position of `player` after it observes `opponent_move` in `position`."""
        return int(self.transitions[player, (position & ~1) + opponent_move])


def compute_genome_length(memory: int) -> int:
    """Return the bit count of a lookup table: a move per history, then the initial history."""
    return int(4**memory + 2 * memory)


_MEMORY_BY_GENOME_LENGTH = {
    compute_genome_length(memory): memory for memory in range(MAX_MEMORY + 1)
}


def lookup_players(genomes: Any) -> Players:
    """Decode Axelrod's lookup tables as players.

    Parameters
    ----------
    genomes : array_like, shape (length,) or (players, length)
        One move for each history, oldest outcome first, then the history that is assumed at the
        start. The length, `4**memory + 2 * memory`, determines the memory depth.

    Examples
    --------
    >>> from evosoc.problems.dilemma import create_profile, lookup_players
    >>> create_profile(lookup_players([0, 1, 0, 1, 1, 1])).nearest
    'tit-for-tat'
    """
    genomes = np.atleast_2d(genomes)
    validate_representation("The prisoner's dilemma", BITS, genomes)
    return decode_lookup_tables(genomes)


def decode_lookup_tables(genomes: Genomes) -> Players:
    """Decode rows that are known to be bits, as `lookup_players` does."""
    memory = _MEMORY_BY_GENOME_LENGTH.get(genomes.shape[1])
    if memory is None:
        raise SettingError(
            f"A strategy has 4**memory + 2*memory bits, such as 6, 20 or 70, not "
            f"{genomes.shape[1]}."
        )
    check_memory(16 * 4**memory * len(genomes), f"{len(genomes):,} players of memory {memory}")
    return Players(*_build_transition_tables(np.ascontiguousarray(genomes, np.int8), memory))


@jit_kernel
def _build_transition_tables(genomes: Genomes, memory: int) -> tuple[Genomes, Genomes]:
    state_count = 1 << (2 * memory)
    initial_positions = np.empty(len(genomes), np.uint32)
    transitions = np.empty((len(genomes), 4 * state_count), np.uint32)
    for player in range(len(genomes)):
        genome, table = genomes[player], transitions[player]
        # The oldest outcome is forgotten, so the four quarters of the table are the same.
        for oldest in range(4):
            quarter = table[oldest * state_count : (oldest + 1) * state_count]
            for state in range(state_count):
                quarter[state] = 4 * state + 3 * int(genome[state])
        state = 0
        for gene in range(state_count, state_count + 2 * memory):
            state = 2 * state + int(genome[gene])
        initial_positions[player] = 4 * state + 3 * int(genome[state])
    return initial_positions, transitions
