"""Draws random genomes from a toolbox's sampler."""

import copy
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from evosoc.adapter.bounds import RunBounds, validate_bounds
from evosoc.adapter.samplers import SamplerSpec
from evosoc.adapter.slots import require_slot
from evosoc.core.diversity import compute_diversity
from evosoc.core.individuals import IndividualFactory, write_genes
from evosoc.core.objectives import Objectives
from evosoc.core.population import create_object_array
from evosoc.core.problem import DEFAULT_POPULATION_SIZE
from evosoc.core.rng import create_rng, preserve_global_state
from evosoc.core.settings import get_signature
from evosoc.engine.conversion import get_genome_array
from evosoc.errors import ContractError
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.reals.space import broadcast_bounds

# Parents, children, and the intermediate copies and random numbers.
_POPULATION_COPY_COUNT = 4
_FITNESS_BYTES = 400
_ROW_OVERHEAD_BYTES = 32
_MAX_UNMEASURED_INDIVIDUALS = 10_000
_MAX_UNMEASURED_GENES = 1_000_000
_MIN_RANGE_SAMPLE_SIZE = 10


class GenomeSampler:
    """Creates random genomes, and measures the space that they come from.

    Parameters
    ----------
    spec, bounds
        The toolbox's sampler, and the run's bounds.
    fitness_weights
        The weights that `evaluate` declares, if any.

    Attributes
    ----------
    weights : tuple of float
        The weights of genomes that have no fitness of their own.
    factory : IndividualFactory
        Creates individuals for such genomes.
    """

    def __init__(
        self, spec: SamplerSpec, bounds: RunBounds, fitness_weights: Sequence[float] | None
    ) -> None:
        self.spec, self.bounds = spec, bounds
        self.has_direction = spec.slot is not None or fitness_weights is not None
        weights = fitness_weights or (1.0,)
        if spec.slot and spec.slot.path == "evosoc":
            weights = spec.slot.keywords.get("weights", weights)
        self.weights = Objectives(weights).weights
        self._operator, self._settings = spec.operator, spec.settings
        self.codec = self._operator.get_codec(self._settings) if self._operator else None
        self.factory = IndividualFactory.from_weights(self.weights, self.codec, bounds.individuals)
        self._diversity_function = self._operator.diversity if self._operator else None

    def sample_genomes(
        self, count: int | None, rng: Generator, factory: IndividualFactory | None = None
    ) -> Genomes:
        """Return new random genomes, clipped to the `bounds` setting.

        Parameters
        ----------
        count
            The number of genomes, or None for the sampler's own or the default number.
        rng
            The generator for a whole-population sampler.
        factory
            Creates individuals from rows of non-numeric genes. By default, `self.factory`.
        """
        if self._operator is None:
            genomes = self._sample_individuals(count)
        else:
            genomes = self._operator.sample(count or DEFAULT_POPULATION_SIZE, rng, self._settings)
            if genomes.dtype == object:
                genomes = create_object_array((factory or self.factory)(genomes))
        if self.bounds.requested:
            rows = get_genome_array(genomes)
            rows = rows.clip(*validate_bounds(self.bounds.requested, rows)).astype(rows.dtype)
            if genomes.dtype != object:
                return rows
            write_genes(genomes.tolist(), rows)
        return genomes

    def sample_examples(self, count: int | None) -> Genomes:
        """Return the same random genomes in every call, without advancing the run's streams."""
        with preserve_global_state():
            return self.sample_genomes(count, create_rng(0))

    def _sample_individuals(self, count: int | None) -> Genomes:
        individuals = self._call_slot(count)
        if count is not None and len(individuals) != count:
            raise ContractError(
                f"toolbox.population returned {len(individuals)} individuals, not {count}. "
                "Omit population=, or let the slot take the size as n."
            )
        if len(set(map(id, individuals))) < len(individuals):
            individuals = [copy.deepcopy(individual) for individual in individuals]
        return create_object_array(individuals)

    def _call_slot(self, count: int | None) -> list[Any]:
        slot = require_slot(self.spec.slot, "population", ", or pass individuals as population=")
        size = count or DEFAULT_POPULATION_SIZE
        if slot.name == "individual":
            return [slot.call() for _ in range(size)]
        signature = get_signature(slot.call)
        call_forms: list[tuple[tuple[int, ...], dict[str, int]]] = [
            ((), {"n": size}),
            ((size,), {}),
        ]
        call_forms.insert(len(call_forms) if count else 0, ((), {}))
        for arguments, keywords in call_forms:
            try:
                signature.bind(*arguments, **keywords)
            except TypeError:
                continue
            individuals = list(slot.call(*arguments, **keywords))
            # A slot that takes no size may return individuals that it keeps.
            return individuals if arguments or keywords else copy.deepcopy(individuals)
        raise ContractError(f"toolbox.population cannot be called with a size: it is {slot}.")

    def check_memory(self, genome_count: int) -> None:
        """Reject a population that cannot fit in memory, estimated from the size of one genome."""
        label = f"A population of {genome_count:,} such genomes"
        if self._operator is not None:
            length = self._settings.get("length")
            if isinstance(length, int):
                # The length can be too great to sample even one genome.
                check_memory(length * genome_count, label)
                if length * genome_count < _MAX_UNMEASURED_GENES:
                    return
            genome_bytes = self._operator.sample(2, create_rng(0), self._settings).nbytes / 2
        elif self.spec.slot is not None and genome_count > _MAX_UNMEASURED_INDIVIDUALS:
            with preserve_global_state():
                genome_bytes = sys.getsizeof(self._call_slot(1)[0]) + _FITNESS_BYTES
        else:
            return
        row_bytes = genome_bytes + _ROW_OVERHEAD_BYTES
        check_memory(row_bytes * genome_count * _POPULATION_COPY_COUNT, label)

    def compute_diversity(self, genomes: Genomes) -> float:
        """Return the diversity of genomes, by the sampler's own measure if it has one."""
        if self._diversity_function is not None:
            rows = get_genome_array(genomes)
            if (rows.ndim == 2 or rows.dtype.names) and len(rows) > 1:
                return self._diversity_function(rows, self._settings)
        if self.codec and genomes.dtype != object:
            return self.codec.compute_diversity(genomes)
        return compute_diversity(genomes)

    def estimate_gene_ranges(self, genomes: Floats) -> Floats:
        """Return each gene's range: between its bounds, or else over initial genomes."""
        low, high = broadcast_bounds(length=genomes.shape[1], **self.bounds.real_genes)
        if np.isfinite(high - low).all():
            return high - low
        if len(genomes) < _MIN_RANGE_SAMPLE_SIZE and self.spec.slot is not None:
            genomes = get_genome_array(self.sample_examples(None))
        ranges = np.ptp(genomes, axis=0).astype(float)
        return np.where(ranges > 0, ranges, 1.0)
