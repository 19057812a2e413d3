"""The base class of problems whose fitness is computed from runs of the crowd."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from deap.base import Toolbox
from pydantic import Field
lazy import pandas as pd

from evosoc import operators
from evosoc.core.operators import Evaluation
from evosoc.core.rng import create_rng
from evosoc.core.settings import BoundedCount
from evosoc.numerics.types import Genomes
from evosoc.problems._shared.plotting import GenomePlotProblem
from evosoc.problems.crowd import Crowd
from evosoc.problems.crowd.motion import Rules
from evosoc.problems.crowd.scene import CellMask, Scene, move_agents
from evosoc.runner.result import Result
lazy from evosoc.studies.analysis.statistics import estimate_location


class Environment(Scene, GenomePlotProblem):
    """A crowd at the default density on a smaller grid, since it is run thousands of times."""

    measure: ClassVar[str]
    """The name of the fitness in plots and printed output."""

    agents: Annotated[int, Field(ge=1, le=10_000_000)] = 144
    """The number of agents."""
    side: Annotated[int, Field(ge=2, le=20_000)] = 60
    """The side of the square grid, in cells."""
    steps: BoundedCount = 400
    """The number of steps in a run."""
    trials: BoundedCount = 4
    """The number of runs per evaluation. All candidates of a generation get the same seeds."""

    def create_crowd(self, **changes: Any) -> Crowd:
        """Return a `Crowd` with these settings, and any `changes`."""
        return Crowd(**{name: getattr(self, name) for name in Scene.model_fields} | changes)

    def simulate_final_agents(
        self, seed: int, obstacle_mask: CellMask, rules: Rules | None = None
    ) -> Genomes:
        """Run the crowd, and return the agents after the last step."""
        agents = self.place_agents(self.agents, create_rng(seed, 0), obstacle_mask)
        move_agents(agents, obstacle_mask, rules or self.create_rules(), self.steps)
        return agents

    def _create_toolbox(self, evaluate: Evaluation, **sampler_settings: Any) -> Toolbox:
        toolbox = Toolbox()
        toolbox.register(
            "population", operators.random_reals, weights=evaluate.weights, **sampler_settings
        )
        toolbox.register("select", operators.tournament, size=3)
        toolbox.register("mate", operators.blend)
        toolbox.register("mutate", operators.gaussian)
        toolbox.register("evaluate", evaluate, problem=self, trials=self.trials)
        toolbox.defaults = {
            "population": 24,
            "generations": 20,
            "cxpb": 0.6,
            "mutpb": 0.4,
            "elite": 2,
            "measure": self.measure,
        }
        return toolbox

    def _tabulate_savings(self, costs: Mapping[str, list[float]]) -> pd.DataFrame:
        """Return the mean of each entry of `costs`, and its paired difference from the first."""
        evolved_costs = np.array(next(iter(costs.values())))
        rows = [
            (np.mean(values), *estimate_location(np.subtract(values, evolved_costs), np.mean))
            for values in costs.values()
        ]
        rows[0] = (evolved_costs.mean(), 0.0, 0.0, 0.0)
        return pd.DataFrame(rows, list(costs), [self.measure, "saved", "low", "high"])

    def assess(self, genome: Any, runs: int = 100, seed: int = 0) -> pd.DataFrame:
        """Return a table that evaluates `genome` on `runs` new seeds, drawn from `seed`."""
        raise NotImplementedError

    def format_summary(self, result: Result) -> list[str]:
        """Return the best genome, assessed on new seeds since its score is biased by selection."""
        table = self.assess(result.best, seed=result.seed).to_string(float_format="{:.3g}".format)
        return [f"Best: {self.describe(result.best)}", "On 100 fresh seeds:", table]
