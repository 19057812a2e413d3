"""Classic deterministic strategies."""

import functools

import numpy as np

from evosoc.errors import look_up
from evosoc.problems.dilemma.players import Players

# Each state is its move, then the next state after the outcomes DD, DC, CD and CC, own move
# first. Play starts in state 0.
CLASSICS: dict[str, tuple[str, ...]] = {
    "cooperator": ("C0000",),
    "defector": ("D0000",),
    "tit-for-tat": ("C1010", "D1010"),
    "suspicious-tit-for-tat": ("D0101", "C0101"),
    "tit-for-two-tats": ("C1010", "C2020", "D2020"),
    "two-tits-for-tat": ("C1010", "D1212", "D1010"),
    "grudger": ("C1010", "D1111"),
    "win-stay-lose-shift": ("C0110", "D0110"),
    "alternator": ("C0011", "D0011"),
    "bully": ("D1010", "C1010"),
}


@functools.lru_cache(maxsize=32)
def classics(*names: str) -> Players:
    """Return classic strategies as players.

    Parameters
    ----------
    *names
        Keys of `CLASSICS`. The default is all of them.

    Examples
    --------
    >>> from evosoc.problems.dilemma import classics
    >>> len(classics("tit-for-tat", "grudger"))
    2
    """
    machines = [look_up("classic strategy", name, CLASSICS) for name in names or CLASSICS]
    initial_positions = np.zeros(len(machines), np.uint32)
    transitions = np.zeros((len(machines), 4 * max(map(len, machines))), np.uint32)
    for player, states in enumerate(machines):
        positions = [4 * index + 3 * (state[0] == "C") for index, state in enumerate(states)]
        initial_positions[player] = positions[0]
        row = [positions[int(next_state)] for state in states for next_state in state[1:]]
        transitions[player, : len(row)] = row
    return Players(initial_positions, transitions)
