"""One market, and Edmonds and Moss's three ways to model the firms in it."""

import functools
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator
from pydantic import Field
lazy from matplotlib.figure import Figure

from evosoc import operators
from evosoc.agents.learner import AgentLearner, concatenate_inputs
from evosoc.agents.simulation import Metrics
from evosoc.algorithms import ALGORITHMS
from evosoc.core.game import Seat
from evosoc.core.operators import fitness
from evosoc.core.population import BITS
from evosoc.core.settings import NonNegativeInt, PositiveFloat, PositiveInt
from evosoc.errors import SettingError
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.trees import primitive_set
from evosoc.problems._shared.learning import LearningSimulation
from evosoc.problems.markets.election import Election
from evosoc.runner.generation import Generation
from evosoc.runner.result import Result
lazy from evosoc.problems.markets.plots import draw_outputs

Cost = Annotated[float, Field(ge=0)]
_GENOME_LENGTH = 30
_SHARED_POPULATION_SIZE = 30
_GA_RATES = {"cxpb": 0.6, "mutpb": 1}
_PRIMITIVES = ("add", "sub", "mul", "div", "average")


def _select_price_input(output: Floats, last_price: Floats) -> tuple[Floats]:
    return (last_price,)


class Cournot(LearningSimulation):
    """Firms choose how much to make, and the price falls with their total.

    Examples
    --------
    >>> market = problems.Cournot(firms=2)
    >>> market.compute_equilibrium_output(price_taking=False)
    30.0
    >>> evosoc.run(market, generations=3, seed=1).measure
    'profit'
    """

    measure = "profit"
    figure_name: ClassVar[str] = "outputs"

    community: Literal["genome", "population", "shared"] = "population"
    """A genome for each firm, a population of models for each, or one population for all."""
    firms: PositiveInt = 2
    """The number of firms."""
    intercept: PositiveFloat = 100
    """The price at zero output."""
    slope: PositiveFloat = 1
    """The fall in price per unit of total output."""
    unit_cost: Cost = 10
    """x in the cost x q + y n q^2 / 2 of output q among n firms."""
    rising_cost: Cost = 0
    """y in the cost x q + y n q^2 / 2."""
    price_taking: bool = False
    """Whether firms ignore their own effect on the price."""
    election: bool = False
    """For bit strings: children replace parents only if they would earn more at the last price."""
    learners: NonNegativeInt | None = None
    """For populations of models: the number of firms that learn. The rest choose at random."""
    spending: Annotated[float, Field(ge=0, lt=1)] = 0
    """For populations of models: the fraction of the last output that returns as demand."""

    @property
    def capacity(self) -> float:
        """A firm's maximum output. Half of it, the mean of random choices, is no equilibrium."""
        return 1.25 * self.compute_equilibrium_output(price_taking=True)

    def compute_equilibrium_output(self, price_taking: bool) -> float:
        """Return a firm's output at the competitive equilibrium, or else at Cournot's."""
        total_slope = self.firms * (self.slope * (1 - self.spending) + self.rising_cost)
        own_slope = 0 if price_taking else self.slope
        return (self.intercept - self.unit_cost) / (total_slope + own_slope)

    def compute_equilibria(self) -> dict[str, float]:
        """Return a firm's output at both equilibria, by their labels in plots."""
        return {
            "competition": self.compute_equilibrium_output(price_taking=True),
            "Cournot": self.compute_equilibrium_output(price_taking=False),
        }

    def compute_price(self, total: Floats | float, last_total: float = 0) -> Floats:
        """Return the price at a `total` output, after `last_total` in the previous time step."""
        price = np.maximum(self.intercept - self.slope * (total - self.spending * last_total), 0)
        return np.asarray(price)

    def compute_profit(self, price: Floats, output: Floats) -> Floats:
        """Return the profit of a firm that sells `output` at `price`."""
        return (price - self.unit_cost - self.rising_cost * self.firms * output / 2) * output

    def decode_outputs(self, genomes: Genomes) -> Floats:
        """Return the output of each learning agent or bit string."""
        if genomes.dtype.names:
            return np.asarray(genomes["action"])
        return operators.decode(genomes, low=0, high=self.capacity)[:, 0]

    def compute_expected_profits(self, candidates: Genomes, population: Genomes) -> Floats:
        """Return each candidate's profit if the market stayed as `population` makes it."""
        outputs = self.decode_outputs(candidates)
        mean_output = self.decode_outputs(population).mean()
        # A shared rule belongs to no firm, so it is evaluated as one firm's deviation.
        affects_price = self.community == "shared" and not self.price_taking
        totals = self.firms * mean_output + affects_price * (outputs - mean_output)
        return self.compute_profit(self.compute_price(totals), outputs)

    def create_learner(self) -> AgentLearner:
        """Create a learner that models the price, and chooses the most profitable output."""
        variables = ["output", "rivals", "last_total"] if self.spending else ["output", "rivals"]
        if self.price_taking:
            variables = ["last_price"]
        return AgentLearner(
            pset=primitive_set(variables, _PRIMITIVES, (0, self.intercept)),
            actions=(0, self.capacity),
            inputs=_select_price_input if self.price_taking else concatenate_inputs,
            goal=self.compute_profit,
            **self._get_learner_settings(),
        )

    def step(self, agents: Genomes, rng: Generator, player_output: float | None = None) -> None:
        """Let all firms choose an output and observe the price. A player replaces the first."""
        outputs, learner = agents["action"], self._learner
        last_prices, last_total = agents["outcome"].copy(), outputs.sum()

        def get_context() -> tuple[Floats, ...]:
            if self.price_taking:
                return (last_prices,)
            rival_outputs = outputs.sum() - outputs
            return (rival_outputs, last_total) if self.spending else (rival_outputs,)

        # A firm expects its rivals' outputs to repeat, and then observes the actual ones.
        learner.act(agents, rng, get_context())
        random_outputs = outputs[self.firms if self.learners is None else self.learners :]
        random_outputs[:] = rng.uniform(0, self.capacity, len(random_outputs))
        if player_output is not None:
            outputs[0] = player_output
        learner.observe(agents, self.compute_price(outputs.sum(), last_total), get_context())

    def measure_agents(self, agents: Genomes) -> Floats:
        """Return each firm's profit in the latest time step."""
        self._validate_firm_count(len(agents))
        return self.compute_profit(agents["outcome"], agents["action"])

    def get_metrics(self) -> Metrics:
        """Return the price, the mean output, and the profits of the first and last firm."""
        names = ("price", "output", "first_profit", "last_profit")
        return {name: functools.partial(_compute_metric, self, name) for name in names}

    def get_defaults(self) -> dict[str, Any]:
        """Return the run settings that all three values of `community` share."""
        is_shared = self.community == "shared"
        return {
            "population": _SHARED_POPULATION_SIZE if is_shared else self.firms,
            "sized_by": None if is_shared else "firms",
            "generations": 200,
            "outcome": "output",
            "benefits": ("first_profit", "last_profit"),
        }

    def toolbox(self) -> Toolbox:
        """Create the simulation's toolbox, with a GA in place of it if firms are bit strings."""
        self._validate_settings()
        toolbox = super().toolbox()
        if self.community == "population":
            return toolbox
        toolbox.register("population", operators.random_bits, length=_GENOME_LENGTH)
        toolbox.register("evaluate", evaluate_profits, market=self)
        toolbox.register("select", operators.tournament)
        toolbox.register("mate", operators.one_point)
        toolbox.register("mutate", operators.flip_bits, rate=0.033)
        if self.community == "genome":
            toolbox.unfit = ALGORITHMS.keys() - {"simple", "textbook", "random"}
        election = Election(expected=self.compute_expected_profits, **_GA_RATES)
        toolbox.defaults |= _GA_RATES | {
            "algorithm": election if self.election else "simple",
            "size_independent": self.community == "shared",
        }
        return toolbox

    def _validate_settings(self) -> None:
        if self.unit_cost >= self.intercept:
            raise SettingError(
                f"unit_cost={self.unit_cost:g} must be below intercept={self.intercept:g}."
            )
        if (self.learners or 0) > self.firms:
            raise SettingError(f"learners={self.learners} must be at most firms={self.firms}.")
        if self.community == "population" and self.election:
            raise SettingError(
                "election=True requires community='genome' or 'shared', got 'population'."
            )
        if self.community != "population" and (self.spending or self.learners is not None):
            raise SettingError(
                f"learners={self.learners} and spending={self.spending:g} require "
                f"community='population', got {self.community!r}."
            )

    def _validate_firm_count(self, individual_count: int) -> None:
        if self.community != "shared" and individual_count != self.firms:
            raise SettingError(
                f"Each individual is a firm, but {individual_count} are evaluated together with "
                f"firms={self.firms}. Set firms, not population, and use an algorithm that "
                "evaluates one whole generation at a time."
            )

    def seat(self, generation: Generation | Result, rng: Generator) -> Seat:
        """Return a game in which the player chooses the first firm's output."""
        if self.community != "population":
            raise SettingError(
                f"A game requires community='population', got community={self.community!r}."
            )
        agents, total_profit = generation.genomes.copy(), 0.0

        def play_turn(output: float) -> dict[str, Any]:
            nonlocal total_profit
            self.step(agents, rng, output)
            player_profit, *rival_profits = self.measure_agents(agents).tolist()
            total_profit += player_profit
            return {
                "your output": output,
                "their output": float(agents["action"][1:].sum()),
                "price": float(agents["outcome"][0]),
                "your profit": player_profit,
                "their profit": sum(rival_profits),
                "your total": total_profit,
            }

        demand_term = f" - {self.spending:g} x the previous total" if self.spending else ""
        quadratic_cost = self.rising_cost * self.firms / 2
        cost_term = f" + {quadratic_cost:g} x its square" if quadratic_cost else ""
        rules = (
            f"You are one of {self.firms} firms, and the others go on learning. The price is "
            f"{self.intercept:g} - {self.slope:g} x (the total output{demand_term}). Your cost is "
            f"{self.unit_cost:g} x your output{cost_term}. In the last time step the others made "
            f"{agents['action'][1:].sum():.4g}. Choose your output."
        )
        return Seat(rules, play_turn, bounds=(0, self.capacity))

    def show(self, generation: Generation | Result, figure: Figure) -> None:
        """Draw each individual's output against the two equilibria."""
        outputs = self.decode_outputs(generation.genomes)
        x_label = "rule" if self.community == "shared" else "firm"
        draw_outputs(figure, outputs, self.capacity, self.compute_equilibria(), x_label)

    def describe(self, genome: Any) -> str:
        """Return a firm's best model or its output, and the two equilibria."""
        if self.community == "population":
            description = super().describe(genome)
        else:
            description = f"an output of {self.decode_outputs(np.array([genome]))[0]:.4g}"
        competitive_output, cournot_output = self.compute_equilibria().values()
        return (
            f"{description}. A firm makes {competitive_output:.4g} under competition and "
            f"{cournot_output:.4g} at Cournot's equilibrium."
        )


@fitness(kind="relative", weights=(1.0,), accepts=BITS)
def evaluate_profits(genomes: Genomes, rng: Generator, *, market: Cournot) -> Floats:
    """Return the profit of each bit string in the market that all of them make."""
    market._validate_firm_count(len(genomes))
    return market.compute_expected_profits(genomes, genomes)


def _compute_metric(market: Cournot, name: str, generation: Generation) -> float:
    if name.endswith("profit"):
        return float(generation.scores[0 if name == "first_profit" else -1])
    genomes = generation.genomes
    if name == "price" and genomes.dtype.names:
        return float(genomes["outcome"][0])
    output = market.decode_outputs(genomes).mean()
    return float(output if name == "output" else market.compute_price(market.firms * output))


class Cobweb(Cournot):
    """Arifovic's price-taking firms, in the case that is unstable under naive expectations.

    Examples
    --------
    >>> market = problems.Cobweb(election=True)
    >>> round(evosoc.run(market, generations=40, seed=1).metrics["price"], 1)
    1.1
    """

    community: Literal["genome", "population", "shared"] = "genome"
    """A genome for each firm, a population of models for each, or one population for all."""
    firms: PositiveInt = 30
    """The number of firms."""
    intercept: PositiveFloat = 2.296
    """The price at zero output."""
    slope: PositiveFloat = 0.0168
    """The fall in price per unit of total output."""
    unit_cost: Cost = 0
    """x in the cost x q + y n q^2 / 2 of output q among n firms."""
    rising_cost: Cost = 0.016
    """y in the cost x q + y n q^2 / 2."""
    price_taking: bool = True
    """Whether firms ignore their own effect on the price."""


class EmergingMarket(Cournot):
    """Firms model a demand that their own wages create.

    Examples
    --------
    >>> len(evosoc.run(problems.EmergingMarket(), generations=2, seed=1).scores)
    5
    """

    firms: PositiveInt = 5
    """The number of firms."""
    spending: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """The fraction of the previous time step's output that returns as demand."""
