"""The compiled steps of the crowd.

Each agent has its own stream of random numbers, and draws one a step whatever it does. So two
crowds from one seed get common random numbers, even if their rules or barriers differ.
"""

from typing import Any, NamedTuple

import numpy as np

from evosoc.numerics.fast_math import count_set_bits
from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.splitmix import STRIDE, scramble_state
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.networks.propagation import Topology, propagate_forward

AGENT_DTYPE = np.dtype(
    [
        ("luck", np.uint64),
        *((name, np.int32) for name in ("circle", "attacks", "attacked", "fighting")),
        *((name, np.int16) for name in ("x", "y", "goal_x", "goal_y")),
        *((name, np.int8) for name in ("party", "kind", "aggression", "wait")),
    ],
    align=True,
)
"""Checkpoints store these field names. `luck` is the state of the agent's random stream. Members
of a `circle` have consecutive indices. `fighting` and `wait` count down the steps to the end of a
fight and to the next scan. A goal of -1 is none."""

EMPTY, BLOCKED = -1, -2
"""The value of a cell, unless it is the party of an agent that can be attacked."""
MAX_AGGRESSION = 30
WANDER, JOIN_FRIENDS, JOIN_PARTY, CONFRONT, FLEE = range(5)
MARGIN, OUTNUMBERED, CONFRONT_ABOVE, FIGHT_ABOVE = range(4)
BATCH_SIZE = 1024
"""Agents act in random order within batches of this many, which keeps a huge crowd in the cache."""

DELTA_X, DELTA_Y = (1, 1, 0, -1, -1, -1, 0, 1, 0), (0, 1, 1, 1, 0, -1, -1, -1, 0)
"""The eight directions in circular order, and then no movement."""


class Rules(NamedTuple):
    """The settings of a crowd, in the types that the kernels take."""

    view_range: int
    mood: bool
    approach: bool
    fight_length: int
    intervals: Indices
    """The number of steps between the scans of each kind of agent."""
    thresholds: Floats
    """A row for each party."""
    topology: Topology
    policy_weights: Floats
    """If not empty, the weights of a network that chooses where the minority goes."""


class Grid(NamedTuple):
    """The positions of the agents, by cell and by party."""

    cells: Genomes
    """A byte for each cell, inside a blocked border: cell (x, y) is at [y + 1, x + 1]."""
    bitboards: Genomes
    """Shape (2, words, rows): a bit for each cell on which that party has a member."""


@jit_helper(inline=True)
def _compute_view_mask(x: int, view: int, word: int) -> Any:
    """Return the bits of a word that are within `view` of column `x`."""
    first, last = max(x - view - 64 * word, 0), min(x + view - 64 * word, 63)
    return (~np.uint64(0) << np.uint64(first)) & (~np.uint64(0) >> np.uint64(63 - last))


@jit_helper(inline=True)
def _get_word_range(bitboard: Genomes, x: int, view: int) -> tuple[int, int]:
    return max(x - view, 0) >> 6, min(((x + view) >> 6) + 1, len(bitboard))


@jit_helper(inline=True)
def _count_in_view(bitboard: Genomes, x: int, y: int, view: int) -> int:
    count, (first, stop) = 0, _get_word_range(bitboard, x, view)
    for word in range(first, stop):
        view_mask, rows = (
            _compute_view_mask(x, view, word),
            bitboard[word, max(y - view, 0) : y + view + 1],
        )
        for row in range(len(rows)):
            count += count_set_bits(rows[row] & view_mask)
    return count


@jit_helper
def _sum_positions_and_find_nearest(
    bitboard: Genomes, x: int, y: int, view: int
) -> tuple[int, int, int, int]:
    """Return the sums of x and y in view, and the nearest cell. Ties go to low y, then low x."""
    sum_x, sum_y, nearest, (first, stop) = 0, 0, 1 << 62, _get_word_range(bitboard, x, view)
    for word in range(first, stop):
        view_mask = _compute_view_mask(x, view, word)
        for row in range(max(y - view, 0), min(y + view + 1, bitboard.shape[1])):
            bits = bitboard[word, row] & view_mask
            while bits:
                column = 64 * word + count_set_bits((bits - np.uint64(1)) & ~bits)
                bits &= bits - np.uint64(1)
                sum_x, sum_y = sum_x + column, sum_y + row
                squared_distance = (column - x) ** 2 + (row - y) ** 2
                nearest = min(nearest, squared_distance << 30 | row << 15 | column)
    return sum_x, sum_y, nearest & 0x7FFF, nearest >> 15 & 0x7FFF


@jit_helper(inline=True)
def _sum_acquaintance_positions(agents: Genomes, index: int, view: int) -> tuple[int, int, int]:
    """Return the number of acquaintances in view, and the sums of their x and y."""
    agent, count, sum_x, sum_y = agents[index], 0, 0, 0
    other = agent["circle"]
    while other < len(agents) and agents[other]["circle"] == agent["circle"]:
        x, y = agents[other]["x"], agents[other]["y"]
        is_visible = (other != index) & (max(abs(x - agent["x"]), abs(y - agent["y"])) <= view)
        count, other = count + is_visible, other + 1
        sum_x, sum_y = sum_x + int(x) * is_visible, sum_y + int(y) * is_visible
    return count, sum_x, sum_y


@jit_helper(inline=True)
def _scan_surroundings(
    agents: Genomes, index: int, grid: Grid, rules: Rules, units: Floats
) -> None:
    """Update an agent's aggression and goal from the agents in view."""
    agent, view = agents[index], rules.view_range
    x, y, party = int(agent["x"]), int(agent["y"]), agent["party"]
    thresholds = rules.thresholds[party]
    ally_count, opponent_count = (
        _count_in_view(grid.bitboards[party], x, y, view) - 1,
        _count_in_view(grid.bitboards[1 - party], x, y, view),
    )
    if rules.mood:
        change = int(ally_count - opponent_count >= thresholds[MARGIN]) - int(
            opponent_count - ally_count >= thresholds[MARGIN]
        )
        agent["aggression"] = min(max(agent["aggression"] + change, 0), MAX_AGGRESSION)
    agent["goal_x"] = agent["goal_y"] = -1
    if not rules.approach:
        return
    if len(rules.policy_weights) and party == 1:
        units[0], units[1], units[2] = (
            ally_count / 10,
            opponent_count / 10,
            agent["aggression"] / MAX_AGGRESSION,
        )
        propagate_forward(rules.topology, rules.policy_weights, units)
        choice = WANDER
        for option in range(1, FLEE + 1):
            choice = option if units[option - 5] > units[choice - 5] else choice
    elif agent["aggression"] > thresholds[CONFRONT_ABOVE]:
        choice = CONFRONT
    else:
        choice = (
            JOIN_PARTY if opponent_count - ally_count >= thresholds[OUTNUMBERED] else JOIN_FRIENDS
        )
    count = sum_x = sum_y = 0
    if choice == JOIN_FRIENDS:
        count, sum_x, sum_y = _sum_acquaintance_positions(agents, index, view)
    elif choice == JOIN_PARTY:
        sum_x, sum_y, _, _ = _sum_positions_and_find_nearest(grid.bitboards[party], x, y, view)
        count, sum_x, sum_y = ally_count, sum_x - x, sum_y - y
    elif choice != WANDER and opponent_count:
        _, _, sum_x, sum_y = _sum_positions_and_find_nearest(grid.bitboards[1 - party], x, y, view)
        count = 1
        if choice == FLEE:
            sum_x = min(max(x + 8 * (x - sum_x), 0), grid.cells.shape[1] - 3)
            sum_y = min(max(y + 8 * (y - sum_y), 0), grid.cells.shape[0] - 3)
    if count:
        agent["goal_x"], agent["goal_y"] = np.rint(sum_x / count), np.rint(sum_y / count)


@jit_helper(inline=True)
def _toggle_bit(grid: Grid, party: int, x: Any, y: Any) -> None:
    # Unsigned indices, here and below, avoid the check for negative ones.
    grid.bitboards[np.uint8(party), np.uint32(x >> 6), np.uint32(y)] ^= np.uint64(1) << np.uint64(
        x & 63
    )


@jit_helper
def _find_agent_at(agents: Genomes, start_index: Any, x: int, y: int) -> int:
    """Return the index of the agent on a cell.

    Fights are rare and neighbours have close indices, so a search costs less than a grid of
    indices, which would not fit the cache.
    """
    for offset in range(1, len(agents)):
        for other in (min(start_index + offset, len(agents) - 1), max(start_index - offset, 0)):
            if agents[other]["x"] == x and agents[other]["y"] == y:
                return int(other)
    return int(start_index)


@jit_helper(inline=True)
def _try_attack(
    agents: Genomes, index: int, grid: Grid, first_direction: int, fight_length: int
) -> bool:
    agent = agents[index]
    for direction in range(first_direction, first_direction + 8):
        x, y = agent["x"] + DELTA_X[direction & 7], agent["y"] + DELTA_Y[direction & 7]
        if grid.cells[y + 1, x + 1] == 1 - agent["party"]:
            victim = agents[_find_agent_at(agents, np.int64(index), x, y)]
            agent["fighting"] = victim["fighting"] = fight_length
            agent["attacks"] += 1
            victim["attacked"] += 1
            grid.cells[y + 1, x + 1] = grid.cells[agent["y"] + 1, agent["x"] + 1] = BLOCKED
            return True
    return False


@jit_helper(inline=True)
def _move_agent(agent: Any, grid: Grid, draw: int, directions: Indices) -> None:
    """Move towards the goal, or in a random direction if there is none or the cell is taken."""
    x, y, cells = np.int64(agent["x"]), np.int64(agent["y"]), grid.cells
    # Arithmetic and not branches, since a random walk defeats branch prediction.
    goal_dx = np.int64(agent["goal_x"] > x) - np.int64(agent["goal_x"] < x)
    goal_dy = np.int64(agent["goal_y"] > y) - np.int64(agent["goal_y"] < y)
    follows_goal = (agent["goal_x"] >= 0) & (
        cells[np.uint32(y + 1 + goal_dy), np.uint32(x + 1 + goal_dx)] == EMPTY
    )
    random_dx, random_dy = directions[0, np.uint8(draw)], directions[1, np.uint8(draw)]
    moves_randomly = (
        cells[np.uint32(y + 1 + random_dy), np.uint32(x + 1 + random_dx)] == EMPTY
    ) > follows_goal
    new_x, new_y = (
        x + goal_dx * follows_goal + random_dx * moves_randomly,
        y + goal_dy * follows_goal + random_dy * moves_randomly,
    )
    cells[np.uint32(y + 1), np.uint32(x + 1)] = EMPTY
    cells[np.uint32(new_y + 1), np.uint32(new_x + 1)] = agent["party"]
    _toggle_bit(grid, agent["party"], x, y)
    _toggle_bit(grid, agent["party"], new_x, new_y)
    agent["x"], agent["y"] = new_x, new_y


@jit_helper
def _update_agents(
    agents: Genomes, order: Genomes, grid: Grid, rules: Rules, directions: Indices, units: Floats
) -> int:
    fight_count = 0
    for index in order:
        agent = agents[index]
        if agent["fighting"]:
            agent["fighting"] -= 1
            if agent["fighting"] == 0:
                agent["aggression"], agent["goal_x"], agent["goal_y"] = 0, -1, -1
                grid.cells[agent["y"] + 1, agent["x"] + 1] = agent["party"]
            continue
        if agent["wait"] == 0:
            _scan_surroundings(agents, index, grid, rules, units)
            agent["wait"] = rules.intervals[agent["kind"]]
        agent["wait"] -= 1
        draw: Any = np.int64(scramble_state(agent["luck"]) & np.uint64(0xFFFFFFFF))
        is_aggressive = agent["aggression"] > rules.thresholds[agent["party"], FIGHT_ABOVE]
        if is_aggressive and _try_attack(agents, index, grid, draw & 7, rules.fight_length):
            fight_count += 1
        else:
            _move_agent(agent, grid, draw * 9 >> 32, directions)
    return fight_count


@jit_helper
def _prefetch_cells(batch: Genomes, grid: Grid) -> int:
    """Read the cells around each agent. The cache misses overlap here, and would not later."""
    total = 0
    for index in range(len(batch)):
        agent = batch[index]
        x, y = np.uint32(agent["x"]), np.uint32(agent["y"])
        for row in range(y, y + 3):
            total += grid.cells[row, x] + grid.cells[row, x + 2]
    return total


@jit_kernel
def advance_steps(agents: Genomes, cells: Genomes, rules: Rules, step_count: int) -> Indices:
    """Take `step_count` steps, and return the number of fights that start in each.

    `cells` must hold only obstacles. If the agents do not fit it, the result is empty.
    """
    grid = Grid(cells, np.zeros((2, (cells.shape[1] + 61) >> 6, len(cells) - 2), np.uint64))
    for index in range(len(agents)):
        agent = agents[index]
        is_inside = 0 <= agent["x"] < cells.shape[1] - 2 and 0 <= agent["y"] < len(cells) - 2
        is_valid = (
            0 <= agent["party"] < 2 and 0 <= agent["kind"] < 3 and 0 <= agent["circle"] <= index
        )
        if not (is_inside and is_valid and cells[agent["y"] + 1, agent["x"] + 1] == EMPTY):
            return np.zeros(0, np.intp)
        cells[agent["y"] + 1, agent["x"] + 1] = BLOCKED if agent["fighting"] else agent["party"]
        _toggle_bit(grid, agent["party"], agent["x"], agent["y"])
    fight_counts, order = np.zeros(step_count, np.intp), np.zeros(BATCH_SIZE, np.uint32)
    directions, units = np.array((DELTA_X, DELTA_Y)), np.zeros(rules.topology.sizes.sum())
    work = 0
    for step in range(step_count):
        for start in range(0, len(agents), BATCH_SIZE):
            size = min(BATCH_SIZE, len(agents) - start)
            work = check_signals(work + size * (1 + rules.view_range))
            batch = agents[start : start + size]
            for position in range(size):
                agent = batch[position]
                agent["luck"] += STRIDE
                draw = np.int64(scramble_state(agent["luck"]) >> np.uint64(32))
                other = np.uint32(draw * (position + 1) >> 32)
                order[position] = order[other]
                order[other] = start + position
            if len(agents) > BATCH_SIZE:
                units[0] = _prefetch_cells(batch, grid)
            fight_counts[step] += _update_agents(
                agents, order[:size], grid, rules, directions, units
            )
    return fight_counts


@jit_kernel
def count_same_party_neighbours(agents: Genomes, row_count: int, column_count: int) -> int:
    """Return the sum, over all agents, of the adjacent members of the same party."""
    party_grid, count = np.zeros((row_count + 2, column_count + 2), np.int8), 0
    for index in range(len(agents)):
        x, y, party_code = (
            agents[index]["x"] + 1,
            agents[index]["y"] + 1,
            agents[index]["party"] + 1,
        )
        for direction in range(8):
            count += party_grid[y + DELTA_Y[direction], x + DELTA_X[direction]] == party_code
        party_grid[y, x] = party_code
    return 2 * count
