"""Random search."""

from typing import ClassVar

from evosoc.algorithms.base import Algorithm
from evosoc.algorithms.state import State
from evosoc.core.context import BREEDING_SLOTS, AlgorithmContext, Offspring


class RandomSearch(Algorithm):
    """A new random population in every generation: the baseline that evolution has to beat."""

    # It calls none of them, but as a control it accepts the settings of the runs that do.
    slots: ClassVar[tuple[str, ...]] = BREEDING_SLOTS

    @property
    def keeps_best_so_far(self) -> bool:
        """True, since its last generation is no better than any other."""
        return True

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return a new sample from the toolbox's sampler."""
        return context.sample_offspring(len(state.population))
