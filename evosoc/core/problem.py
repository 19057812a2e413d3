"""`Problem`, a settings class that creates a toolbox."""

import numbers
from pathlib import Path
from typing import Any

from deap.base import Toolbox
from numpy.random import Generator

from evosoc.core.game import Seat
from evosoc.core.serialization import to_json_value
from evosoc.core.settings import Settings
from evosoc.errors import ContractError

DEFAULT_POPULATION_SIZE = 100
"""The population size if neither the call nor the toolbox gives one."""
_MAX_DESCRIPTION_LENGTH = 500
_BEST_QUALIFIERS = {"noisy": ", as a mean of fresh scores", "relative": " in the last generation"}


class Problem(Settings):
    """The base class of problems: validated settings, and a toolbox that depends on them.

    Declare each setting as an annotated field, with a docstring below it. `run`, `compare`,
    `--set`, `--vary` and the lab's controls can then change it. Only `toolbox` must be
    overridden. The other hooks are optional:

    - `describe`, `format_summary` and `get_json_fields` give the text that is printed.
    - `save` writes further output files.
    - `translate_settings` reads a run setting as one of the problem's.
    - `seat` lets a person play one of the agents.

    A subclass may also define any of these, which `evosoc.plots.protocols` specifies:

    - `show(generation, figure)` draws a `Generation` or a `Result` on a matplotlib figure.
    - `draw(genome, figure)` draws one genome, and is used for the best if there is no `show`.
    - `render_frame(generation)` returns pixels, which the lab animates faster than a figure.
    - `lab_settings`, a class variable, holds the settings with which the lab starts.

    Examples
    --------
    >>> from deap.base import Toolbox
    >>> class CountOnes(evosoc.Problem):
    ...     length: int = 8
    ...
    ...     def toolbox(self):
    ...         toolbox = Toolbox()
    ...         toolbox.register("population", operators.random_bits, length=self.length)
    ...         toolbox.register("evaluate", sum)
    ...         toolbox.register("select", operators.tournament)
    ...         toolbox.register("mate", operators.two_point)
    ...         toolbox.register("mutate", operators.flip_bits)
    ...         return toolbox
    >>> evosoc.run(CountOnes, length=4, generations=2, seed=1).best_fitness
    4.0
    """

    def toolbox(self) -> Toolbox:
        """Create a DEAP toolbox with this problem's default operators and run settings."""
        raise ContractError(f"{type(self).__name__} must define the method toolbox(self).")

    def translate_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Return the run settings, with any that stand for a problem setting renamed to it.

        A classifier task uses this hook to read `algorithm="xcs"` as `system="xcs"`.
        """
        return settings

    def describe(self, genome: Any) -> str:
        """Return a genome as text. By default, genes that are single digits are concatenated."""
        is_digits = hasattr(genome, "__iter__") and all(
            isinstance(gene, numbers.Real) and gene in range(10) for gene in genome
        )
        if is_digits:
            return "".join(str(int(gene)) for gene in genome)
        return str(genome)[:_MAX_DESCRIPTION_LENGTH]

    def get_json_fields(self, genome: Any) -> dict[str, Any]:
        """Return the entries about the best genome in the output of `evosoc run --json`."""
        return {"best": to_json_value(genome)}

    def format_summary(self, result: Any) -> list[str]:
        """Return the lines about a `Result` that `evosoc run` and the lab print."""
        if "hypervolume" in result.record:
            return [f"Front: {len(result.front_scores)} trade-offs"]
        qualifier = _BEST_QUALIFIERS.get(result.plan.fitness, "")
        return [
            f"Best {result.measure}{qualifier}: {result.get_summary()['best_fitness']:.10g}",
            f"Mean {result.measure} in the last generation: {result.record['mean']:.10g}",
            f"Best: {self.describe(result.best)}",
        ]

    def save(self, result: Any, directory: Path, /) -> None:
        """Write further files about a `Result` into the directory of `evosoc run --out`.

        If this hook is not overridden, the command saves the problem's figure as best.png.
        """

    def seat(self, generation: Any, rng: Generator) -> Seat:
        """Return a new game in which a player controls one agent among those of `generation`."""
        raise NotImplementedError

    def list_revisions(self) -> list[str]:
        """Return the names of changes to this model that older output directories cannot resume."""
        return []
