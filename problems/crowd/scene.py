"""Jager, Popping and van de Sande's two-party crowd: its settings, initial state and statistics."""

import functools
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, model_validator

from evosoc.core.problem import Problem
from evosoc.core.settings import BoundedCount, PositiveFloat, PositiveInt, Probability
from evosoc.errors import SettingError
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.networks import Network
from evosoc.problems.crowd import motion

KINDS = ("hardcore", "hangers_on", "bystanders")
POLICY_NETWORK = Network(3, 4, 5, hidden="tanh", output="linear")
"""Maps the two parties' counts in view and the aggression to a score for each movement choice."""
_DISTRICT_SIDE = 100

CellMask = NDArray[np.bool_]
"""Shape (side, side), indexed by [y, x]."""
ScanInterval = Annotated[int, Field(ge=1, le=127)]
AggressionLevel = Annotated[float, Field(ge=0, le=motion.MAX_AGGRESSION)]


def _group_obstacle_values(value: Any) -> Any:
    """Return a row for each obstacle, since the command line gives one flat list."""
    flat_values = np.ravel(value)
    if len(flat_values) % 4:
        raise ValueError("Each obstacle needs four values: x, y, width and height")
    return flat_values.reshape(-1, 4).tolist()


class Scene(Problem):
    """The settings that the crowd shares with the problems that are built on it."""

    agents: Annotated[int, Field(ge=1, le=10_000_000)] = 400
    """The number of agents."""
    side: Annotated[int, Field(ge=2, le=20_000)] = 100
    """The side of the square grid, in cells."""
    minority: Annotated[float, Field(ge=0, le=0.5)] = 0.25
    """The fraction of agents in the smaller party."""
    hardcore: Probability = 0.05
    """The fraction of each party that is hardcore."""
    hangers_on: Probability = 0.1
    """The fraction of each party that are hangers-on. The rest are bystanders."""
    intervals: tuple[ScanInterval, ScanInterval, ScanInterval] = (1, 2, 8)
    """Steps between the scans of hardcore, hangers-on and bystanders."""
    circle: Annotated[int, Field(ge=1, le=1000)] = 5
    """The size of a group of acquaintances within a party. With 1 there are none."""
    view: Annotated[int, Field(ge=0)] | None = 10
    """An agent's range of view in each direction, in cells. None makes it unlimited."""
    mood: bool = True
    """Whether aggression follows the balance of the parties in view."""
    margin: PositiveFloat = 10
    """The lead in view that adds 1 to aggression, or takes 1 from those who are outnumbered."""
    approach: bool = True
    """Whether agents move towards others. Without it they walk at random."""
    confront_above: AggressionLevel = 15
    """The aggression above which an agent approaches the other party."""
    fights: bool = True
    """Whether agents fight."""
    fight_above: AggressionLevel = 25
    """The aggression above which an agent attacks a neighbour from the other party."""
    fight_length: Annotated[int, Field(ge=1, le=10**9)] = 100
    """The duration of a fight, in steps."""
    start: Literal["mixed", "sides"] = "mixed"
    """Whether all are scattered, or the parties start left and right at equal density."""
    obstacles: Annotated[
        tuple[tuple[int, int, PositiveInt, PositiveInt], ...],
        BeforeValidator(_group_obstacle_values),
    ] = ()
    """The x, y, width and height of each obstacle. They block movement, but not the view."""
    steps: BoundedCount = 1000
    """The number of steps in a run."""

    @model_validator(mode="after")
    def _validate_fractions_and_obstacles(self) -> Self:
        if self.hardcore + self.hangers_on > 1 + 1e-12:
            raise ValueError(
                f"hardcore={self.hardcore} and hangers_on={self.hangers_on} must add up to "
                "at most 1."
            )
        for x, y, width, height in self.obstacles:
            if min(x, y) < 0 or max(x + width, y + height) > self.side:
                raise ValueError(
                    f"The obstacle {x, y, width, height} is not within side={self.side}."
                )
        return self

    def create_obstacle_mask(self) -> CellMask:
        """Return whether each cell, [y, x], has an obstacle."""
        check_memory(16 * self.side**2, f"A grid of side {self.side:,}")
        obstacle_mask = np.zeros((self.side, self.side), bool)
        for x, y, width, height in self.obstacles:
            obstacle_mask[y : y + height, x : x + width] = True
        return obstacle_mask

    def create_rules(self) -> motion.Rules:
        """Return the settings in the form that the kernels take."""
        fight_above = self.fight_above if self.fights else np.inf
        return motion.Rules(
            self.side if self.view is None else min(self.view, self.side),
            self.mood,
            self.approach,
            self.fight_length,
            np.array(self.intervals, np.intp),
            np.array([[self.margin, self.margin, self.confront_above, fight_above]] * 2, float),
            POLICY_NETWORK.topology,
            np.empty(0),
        )

    def place_agents(self, count: int, rng: Generator, obstacle_mask: CellMask) -> Genomes:
        """Return agents on free cells. The random draws do not depend on `obstacle_mask`."""
        agents = np.zeros(count, motion.AGENT_DTYPE)
        agents["luck"] = rng.bit_generator.random_raw(count)
        kind_draws, phases = rng.random((2, count))
        cells = rng.permutation(self.side**2)
        minority_count = round(count * self.minority)
        boundary_x = round(self.side * (1 - self.minority))
        for party, members in enumerate(
            (agents[: count - minority_count], agents[count - minority_count :])
        ):
            offset = party * (count - minority_count)
            kind_boundaries = np.round(np.cumsum([self.hardcore, self.hangers_on]) * len(members))
            ranks = kind_draws[offset : offset + len(members)].argsort()
            members["party"], members["kind"] = party, kind_boundaries.searchsorted(ranks, "right")
            if self.start == "sides":
                _assign_cells(
                    members, cells[(cells % self.side >= boundary_x) == party], obstacle_mask
                )
        if self.start == "mixed":
            _assign_cells(agents, cells, obstacle_mask)
        agents["wait"] = phases * np.array(self.intervals)[agents["kind"]]
        agents["goal_x"] = agents["goal_y"] = -1
        # Acquaintances start in one district, or in a huge crowd they would never meet.
        district_x, district_y = (agents[axis].astype(int) // _DISTRICT_SIDE for axis in "xy")
        groups = (district_y * self.side + district_x) * 2 + agents["party"]
        order = groups.argsort(kind="stable")
        agents, groups, indices = agents[order], groups[order], np.arange(count)
        agents["circle"] = indices - (indices - groups.searchsorted(groups)) % self.circle
        return np.asarray(agents)

    def compute_clustering(self, agents: Genomes, obstacle_mask: CellMask) -> float:
        """Return the number of same-party neighbours, as a multiple of that at random positions."""
        sizes = np.bincount(agents["party"])
        expected = (
            _compute_adjacency_probability(obstacle_mask.tobytes(), self.side)
            * (sizes * (sizes - 1.0)).sum()
        )
        return (
            motion.count_same_party_neighbours(agents, *obstacle_mask.shape) / expected
            if expected
            else np.nan
        )

    def compute_statistics(self, agents: Genomes, obstacle_mask: CellMask) -> dict[str, float]:
        """Return the observable statistics of a run that ended with `agents`."""
        attacks = sum_by_kind(agents, "attacks")
        return {
            "fights": float(attacks.sum()),
            "hardcore_attacks": float(attacks[0]),
            "aggression": float(agents["aggression"].mean()),
            "clustering": self.compute_clustering(agents, obstacle_mask),
        }


@functools.lru_cache(maxsize=4)
def _compute_adjacency_probability(obstacle_mask: bytes, side: int) -> float:
    """Return the probability that two random free cells are adjacent."""
    is_free = ~np.frombuffer(obstacle_mask, bool).reshape(side, side)
    orthogonal_pairs = (is_free[1:] & is_free[:-1], is_free[:, 1:] & is_free[:, :-1])
    diagonal_pairs = (is_free[1:, 1:] & is_free[:-1, :-1], is_free[1:, :-1] & is_free[:-1, 1:])
    free_count = float(np.count_nonzero(is_free))
    return (
        2
        * sum(map(np.count_nonzero, (*orthogonal_pairs, *diagonal_pairs)))
        / max(free_count * (free_count - 1), 1)
    )


def _assign_cells(agents: Genomes, cells: Indices, obstacle_mask: CellMask) -> None:
    """Assign the first cells. Only blocked ones are replaced, so obstacles move no other agent."""
    assigned_cells, spare_cells = cells[: len(agents)].copy(), cells[len(agents) :]
    is_displaced, spare_cells = (
        obstacle_mask.ravel()[assigned_cells],
        spare_cells[~obstacle_mask.ravel()[spare_cells]],
    )
    if len(assigned_cells) < len(agents) or len(spare_cells) < is_displaced.sum():
        raise SettingError(
            f"side={len(obstacle_mask)} leaves too few free cells for {len(agents):,} agents."
        )
    assigned_cells[is_displaced] = spare_cells[: is_displaced.sum()]
    agents["y"], agents["x"] = np.divmod(assigned_cells, len(obstacle_mask))


def move_agents(
    agents: Genomes, obstacle_mask: CellMask, rules: motion.Rules, step_count: int
) -> Indices:
    """Advance `agents` in place, and return the number of fights that start in each step."""
    cells = np.full(np.add(obstacle_mask.shape, 2), motion.BLOCKED, np.int8)
    np.subtract(motion.EMPTY, obstacle_mask, out=cells[1:-1, 1:-1], dtype=np.int8)
    fights = motion.advance_steps(agents, cells, rules, step_count)
    if len(fights) < step_count:
        raise SettingError(
            f"population does not fit this crowd: each agent needs a free cell of its own within "
            f"side={len(obstacle_mask)}, and a valid party, kind and circle."
        )
    return fights


def sum_by_kind(agents: Genomes, field: str) -> Floats:
    """Return the sum of `field` over the agents of each of `KINDS`."""
    return np.bincount(agents["kind"], agents[field], len(KINDS)).astype(float)
