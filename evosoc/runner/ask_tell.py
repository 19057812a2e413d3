"""`Optimiser`, the ask-and-tell interface for a simulation that has its own main loop."""

import array
import copy
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from evosoc.core.context import Offspring
from evosoc.core.individuals import to_genome_array, write_genes
from evosoc.core.objectives import validate_scores
from evosoc.core.population import BITS, widen_integers
from evosoc.core.serialization import create_individual
from evosoc.errors import ContractError, SettingError, format_value
from evosoc.numerics.types import Genomes
from evosoc.operators.reals.space import broadcast_bounds
from evosoc.runner.config import resolve_run_config
from evosoc.runner.generation import Generation
from evosoc.runner.run import Run
from evosoc.runner.settings import (
    AlgorithmChoice,
    Evolvable,
    PopulationChoice,
    RunSettings,
    merge_arguments,
)

_UNSUPPORTED_SETTINGS = ("metrics", "local_search", "improve")


class Optimiser:
    """An algorithm that the caller drives: `ask` for genomes, score them, and `tell` the scores.

    The toolbox needs no `evaluate`. The caller's world may change between calls, so `ask` returns
    surviving genomes again, unless `fitness="deterministic"`.

    Parameters
    ----------
    toolbox
        A DEAP toolbox, or a problem as an instance, a class or a name.
    algorithm
        A name in `evosoc.algorithms.ALGORITHMS`, an algorithm class or a configured instance.
    population
        The population size, or the initial individuals or genomes.
    seed
        The random seed. By default a new one is drawn.
    **settings
        Any further settings of `run`, except termination criteria, `metrics` and local search.

    Attributes
    ----------
    seed : int
        The seed that repeats the search, given the same scores.

    Examples
    --------
    >>> optimiser = evosoc.Optimiser(problems.OneMax(length=6), population=20, elite=1, seed=1)
    >>> for _ in range(10):
    ...     genomes = optimiser.ask()
    ...     optimiser.tell(genomes.sum(axis=1))
    >>> optimiser.best
    [1, 1, 1, 1, 1, 1]
    """

    def __init__(
        self,
        toolbox: Evolvable,
        *,
        algorithm: AlgorithmChoice | None = None,
        population: PopulationChoice | None = None,
        seed: int | None = None,
        **settings: Unpack[RunSettings],
    ) -> None:
        config = resolve_run_config(
            toolbox, merge_arguments(settings, algorithm=algorithm, population=population)
        )
        unsupported_names = settings.keys() & _UNSUPPORTED_SETTINGS
        unsupported_names |= config.given_termination.model_fields_set
        if unsupported_names:
            raise SettingError(
                f"An Optimiser has no use for {min(unsupported_names)!r}, since the caller's loop "
                "evaluates the genomes and decides when to stop."
            )
        inner_algorithm = config.algorithm.get_inner_algorithm()
        if not inner_algorithm.supports_ask_tell:
            raise SettingError(
                f"{type(inner_algorithm).__name__} does not support ask and tell, since it "
                "interacts with its problem directly. Use evosoc.run or evosoc.evolve."
            )
        self._run = Run(config, seed, is_evaluated_externally=True)
        self._run.initialize()
        self.seed = self._run.seed
        self._tell_count = 0
        self._asked_genomes: Genomes | None = None

    def ask(self) -> Genomes:
        """Return the genomes that need scores.

        Returns
        -------
        ndarray, shape (n, genes)
            A row for each genome, with integers as int64. Edits to it take effect at `tell`.
            Asking again before `tell` returns the same array.
        """
        if self._asked_genomes is None:
            offspring = self._run.ask()
            engine, candidates = self._run.engine, offspring.take(offspring.unevaluated_indices)
            genomes = candidates.genomes
            if not engine.uses_arrays:
                genomes = to_genome_array(engine.to_individuals(candidates, with_fitness=False))
            is_array_module = issubclass(engine.converter.factory.individual_class, array.array)
            if is_array_module and genomes.dtype.kind == "u" and genomes.itemsize < 8:
                genomes = genomes.astype(np.int64)
            self._asked_genomes = widen_integers(genomes)
            self._unedited_genomes = self._asked_genomes.copy()
        return self._asked_genomes

    def tell(self, scores: ArrayLike) -> None:
        """Report the scores of the genomes from the last `ask`.

        Parameters
        ----------
        scores : array_like, shape (n,) or (n, objectives)
            The unweighted fitness values, in the order of the genomes.
        """
        offspring, engine, genomes = self._run.pending, self._run.engine, self._asked_genomes
        if offspring is None or genomes is None:
            raise ContractError("Call ask before each tell.")
        validated = validate_scores(
            scores, genomes, engine.objectives.count, engine.tolerates_errors
        )
        self._apply_edits(offspring, genomes)
        self._run.tell(validated)
        self._asked_genomes = None
        self._tell_count += 1

    @property
    def current(self) -> Generation:
        """The generation that the last `tell` produced."""
        if self._tell_count == 0:
            raise ContractError("No genome has a score yet. Call ask and tell first.")
        return Generation(self._tell_count - 1, self._run.state.copy(), self._run.engine)

    @property
    def best(self) -> Any:
        """The best individual of `current`."""
        return self.current.best

    def _apply_edits(self, offspring: Offspring, genomes: Genomes) -> None:
        """Copy the genomes that the caller has scored, and may have edited, into `offspring`."""
        indices = offspring.unevaluated_indices
        if genomes.dtype == object and genomes.ndim == 1:
            # These are whole individuals, so an edit inside one cannot be seen from a copy.
            for index, genome in zip(indices.tolist(), genomes, strict=True):
                individual = genome
                if not hasattr(genome, "fitness"):
                    individual = create_individual(genome, offspring.genomes[index], ())
                offspring.genomes[index] = copy.deepcopy(individual)
            return
        if genomes.dtype != object and genomes.tobytes() == self._unedited_genomes.tobytes():
            return
        self._validate_edits(genomes)
        if self._run.engine.uses_arrays:
            offspring.genomes[indices] = genomes
        else:
            write_genes(offspring.genomes[indices].tolist(), genomes)

    def _validate_edits(self, genomes: Genomes) -> None:
        if genomes.dtype.kind not in "iuf" or genomes.ndim != 2:
            return
        engine = self._run.engine
        low, high = broadcast_bounds(length=genomes.shape[1], **engine.bounds)
        is_valid = (low <= genomes) & (genomes <= high)
        if engine.genome_template is not None and engine.genome_template.dtype.kind in "iu":
            is_valid &= genomes.astype(engine.genome_template.dtype) == genomes
            if any(
                slot.operator and slot.operator.accepts == BITS for slot in engine.slots.values()
            ):
                is_valid &= (genomes == 0) | (genomes == 1)
        if not is_valid.all():
            index = int(is_valid.all(axis=1).argmin())
            raise ContractError(
                f"Row {index} of ask's genomes was edited to {format_value(genomes[index])}, which "
                "is outside the range of the genes. Edit a copy if the change is temporary."
            )
