"""Chattoe and Gilbert's agents, whose purchases are decided by an evolved formula."""

from typing import Annotated, Any

import numpy as np
from deap.base import Toolbox
from deap.gp import PrimitiveSetTyped
from numpy.random import Generator
from pydantic import Field
lazy from matplotlib.figure import Figure

from evosoc.core.operators import fitness
from evosoc.core.settings import BoundedCount, PositiveFloat, PositiveInt, Probability
from evosoc.errors import SettingError
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators import trees
from evosoc.operators.trees.grammar import get_tree_codec
from evosoc.problems._shared.plotting import GenomePlotProblem
from evosoc.problems._shared.trees import create_tree_toolbox

VARIABLES = ("Balance", "Stock_Level", "Price", "Need")
_BALANCE, _STOCK, _PRICE, _NEED = range(len(VARIABLES))
FIXED_RULE = "(7 * Need - Stock_Level) * (1 + CMP(Balance * Need, 2 * Price - 4)) / 2"
"""A baseline: keep a week's stock, but buy expensive, rare needs only from a surplus."""


class Budgeting(GenomePlotProblem):
    """Agents on a low income decide each day how much of each good to buy, or starve.

    Examples
    --------
    >>> result = evosoc.run(problems.Budgeting(days=7), population=10, generations=1, seed=1)
    >>> result.measure
    'fraction of needs met'
    """

    prices: tuple[PositiveFloat, ...] = (2, 3, 8)
    """Each good's mean price. The first good is food."""
    needs: tuple[Probability, ...] = (1, 0.3, 0.2)
    """For each good, the probability that a unit is needed on a day."""
    price_swing: Annotated[float, Field(ge=0, lt=1)] = 0.4
    """Prices vary each day by up to this fraction."""
    income: PositiveFloat = 30
    """The amount paid every seventh day, from the first."""
    bill: Annotated[float, Field(ge=0)] = 15
    """The amount of an irregular bill. It is paid even if that means debt."""
    bill_chance: Probability = 0.05
    """The probability of a bill on a day."""
    starvation: PositiveInt = 3
    """The number of consecutive days without food after which an agent dies."""
    days: BoundedCount = 56
    """The number of days in a life."""
    lives: BoundedCount = 8
    """The number of lives in an evaluation. All formulas get the same prices, needs and bills."""

    def create_pset(self) -> PrimitiveSetTyped:
        """Create the primitive set of the formulas."""
        return trees.primitive_set(VARIABLES, ("add", "sub", "mul", "div", "CMP"), (0, 10))

    def simulate_lives(
        self, formulas: Genomes, pset: PrimitiveSetTyped, rng: Generator, lives: int | None = None
    ) -> tuple[Floats, Floats]:
        """Simulate `lives` lives of each formula, by default the setting of that name.

        Returns
        -------
        met_fractions, survived : numpy.ndarray
            Shape (formulas, lives): the fraction of needs met, and 1 if the agent survived.
        """
        lives, good_count = lives or self.lives, len(self.prices)
        prices = np.array(self.prices)[:, None] * rng.uniform(
            1 - self.price_swing, 1 + self.price_swing, (self.days, good_count, lives)
        )
        is_needed = rng.random((self.days, good_count, lives)) < np.array(self.needs)[:, None]
        cash_flows = np.where(np.arange(self.days) % 7, 0.0, self.income)[:, None] - self.bill * (
            rng.random((self.days, lives)) < self.bill_chance
        )
        state = np.zeros((len(formulas), len(VARIABLES), good_count, lives))
        state[:, _NEED] = np.array(self.needs)[:, None]
        met_counts, hungry_days = np.zeros((2, len(formulas), lives))
        for day in range(self.days):
            state[:, _BALANCE] += cash_flows[day]
            state[:, _PRICE] = prices[day]
            demand = trees.predict(formulas, pset, state.reshape(len(formulas), len(VARIABLES), -1))
            _buy_and_consume(
                state,
                demand.reshape(-1, good_count, lives),
                is_needed[day],
                met_counts,
                hungry_days,
                self.starvation,
            )
        return met_counts / np.maximum(is_needed.sum(axis=(0, 1)), 1), (
            hungry_days < self.starvation
        ).astype(float)

    def toolbox(self) -> Toolbox:
        """Create a genetic programming toolbox for the formulas."""
        if not self.prices or len(self.prices) != len(self.needs):
            raise SettingError(
                f"prices and needs must have one entry for each good, got {len(self.prices)} "
                f"prices and {len(self.needs)} needs."
            )
        pset = self.create_pset()
        toolbox = create_tree_toolbox(pset, 8, 40, weights=(1.0,), population=200, generations=25)
        toolbox.register("evaluate", evaluate_needs_met, pset=pset, world=self)
        toolbox.defaults["measure"] = "fraction of needs met"
        return toolbox

    def describe(self, genome: Any) -> str:
        """Return a formula as text."""
        formula = trees.Formula(genome, self.create_pset()).simplified()
        return f"buy {formula.infix(3)} units, rounded down"

    def draw(self, genome: Any, figure: Figure) -> None:
        """Draw a formula as a tree."""
        trees.Formula(genome, self.create_pset()).simplified().draw(figure)


@fitness(kind="noisy", weights=(1.0,), accepts=("records",), codec=get_tree_codec)
def evaluate_needs_met(
    formulas: Genomes, rng: Generator, *, pset: PrimitiveSetTyped, world: Budgeting
) -> Floats:
    """Return each formula's mean fraction of needs met."""
    fractions: Floats = world.simulate_lives(formulas, pset, rng)[0].mean(axis=1)
    return fractions


@jit_kernel
def _buy_and_consume(
    state: Floats,
    demand: Floats,
    is_needed: Genomes,
    met_counts: Floats,
    hungry_days: Floats,
    starvation: int,
) -> None:
    """Simulate one day. Goods are bought in order, in whole units, while the balance allows."""
    agent_count, good_count, life_count = demand.shape
    for agent in range(agent_count):
        for life in range(life_count):
            if hungry_days[agent, life] >= starvation:
                continue
            balance = state[agent, _BALANCE, 0, life]
            for good in range(good_count):
                price, stock = state[agent, _PRICE, good, life], state[agent, _STOCK, good, life]
                if demand[agent, good, life] >= 1 and balance >= price:
                    units = np.floor(min(demand[agent, good, life], balance / price))
                    balance, stock = balance - units * price, stock + units
                is_consumed = is_needed[good, life] and stock >= 1
                state[agent, _STOCK, good, life] = stock - is_consumed
                met_counts[agent, life] += is_consumed
                if good == 0 and is_needed[good, life]:
                    hungry_days[agent, life] = 0 if is_consumed else hungry_days[agent, life] + 1
            for good in range(good_count):
                state[agent, _BALANCE, good, life] = balance
