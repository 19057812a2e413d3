"""Calls a user-defined algorithm, so that its hooks need not know the invariants of a run."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from evosoc.algorithms.state import State, StrategyState
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.context import AlgorithmContext, Offspring
from evosoc.core.population import Population, create_object_array
from evosoc.errors import ContractError, format_value
from evosoc.numerics.types import Genomes

if TYPE_CHECKING:
    from evosoc.algorithms.base import Algorithm


class Hooks(Protocol):
    """The hooks of an `Algorithm` as a run needs them. A built-in algorithm has them as is."""

    def initialize_state(
        self, population: Population, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Return the population and the memory of generation 0."""

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return every individual whose score `update_state` reads. Do not modify `state`."""

    def update_state(
        self, state: State, offspring: Offspring, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Return the population and the memory of the next generation."""

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Return the numbers of unchanged parents and of children in the result of `ask`."""


class _PendingUpdate(NamedTuple):
    """What `UserHooks.ask` passes on to `UserHooks.update_state`."""

    memory: StrategyState
    parent_count: int
    user_ask_context: Any


@dataclass(slots=True)
class UserHooks:
    """`Hooks` that give user code copies, validate its results and re-evaluate its parents."""

    algorithm: Algorithm
    reads_parent_scores: bool

    def initialize_state(
        self, population: Population, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Return the validated result of the algorithm's `initialize_state`."""
        result = self.algorithm.initialize_state(population, context)
        return self._validate_result("initialize_state", result)

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Assume one child for each parent. `ask` checks that where it matters."""
        return (size if self.reads_parent_scores else 0), size

    def ask(self, state: State, context: AlgorithmContext) -> Offspring[_PendingUpdate]:
        """Return the result of the algorithm's `ask`, after the parents if they need scores."""
        private_state = replace(state.copy(), memory=_copy_memory(state.memory))
        children = self.algorithm.ask(private_state, context)
        if not isinstance(children, Offspring):
            children = self._create_offspring(children, context)
        batch, parent_count = children, 0
        if self.reads_parent_scores and context.reevaluates_parents:
            batch = context.prepend_parents(state.population, children)
            parent_count = len(state.population)
        if context.needs_fixed_size and len(batch) != len(state.population):
            raise IncompatibleError(
                f"{self._get_name('ask')} needs {len(batch)} genomes evaluated together, but the "
                f"fitness is relative and population={len(state.population)}. Return that many, "
                "or pass size_independent=True if the number does not matter."
            )
        pending = _PendingUpdate(private_state.memory, parent_count, children.ask_context)
        return Offspring(batch.genomes, batch.scores, batch.unevaluated_indices, pending)

    def update_state(
        self, state: State, offspring: Offspring[_PendingUpdate], context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Split the evaluated batch into parents and children, and pass both to the algorithm."""
        memory, parent_count, user_ask_context = offspring.ask_context
        genomes, scores = offspring.genomes, offspring.scores
        parents = (
            Population(genomes[:parent_count], scores[:parent_count])
            if parent_count
            else state.copy().population
        )
        indices = offspring.unevaluated_indices - parent_count
        children = Offspring(
            genomes[parent_count:], scores[parent_count:], indices[indices >= 0], user_ask_context
        )
        private_state = replace(state, population=parents, memory=memory)
        result = self.algorithm.update_state(private_state, children, context)
        return self._validate_result("update_state", result)

    def _get_name(self, hook_name: str) -> str:
        return f"{type(self.algorithm).__name__}.{hook_name}"

    def _create_offspring(self, result: Any, context: AlgorithmContext) -> Offspring:
        """Convert the array that `ask` returned."""
        name, template = self._get_name("ask"), context.genome_template
        if template is None and _are_individuals(result):
            members = context.wrap_genomes(create_object_array(result))
            copies = context.to_individuals(members, with_fitness=False)
            return context.wrap_genomes(create_object_array(copies))
        row_shape = (context.gene_count,) if template is None else template.shape[1:]
        try:
            # A copy, since clipping works in place and the user may keep the array in memory.
            genomes = np.array(result)
        except ValueError:
            genomes = np.empty(0)
        if genomes.ndim == 0 or len(genomes) == 0 or genomes.shape[1:] != row_shape:
            raise ContractError(
                f"{name} must return an array of shape ({', '.join(map(str, ('n', *row_shape)))}) "
                f"with n >= 1, got {format_value(result)}."
            )
        if genomes.dtype.kind == "f" and not np.isfinite(genomes).all():
            raise ContractError(f"{name} returned NaN or infinite genes: {format_value(genomes)}.")
        if template is not None:
            genomes = self._cast_genomes(genomes, template.dtype, context)
        return context.create_offspring_from_array(genomes)

    def _cast_genomes(
        self, genomes: Genomes, dtype: np.dtype[Any], context: AlgorithmContext
    ) -> Genomes:
        if dtype.kind == "f":
            validate_bounds_are_known(type(self.algorithm).__name__, context)
        with np.errstate(invalid="ignore"):
            converted = genomes.astype(dtype, copy=False)
        if dtype.kind in "biu" and not np.array_equal(converted, genomes):
            value = format_value(genomes[converted != genomes][0])
            raise ContractError(
                f"{self._get_name('ask')} returned the gene {value}, which the problem's genes of "
                f"dtype {dtype} cannot hold. Round the genes, or use a real-valued problem."
            )
        return converted

    def _validate_result(self, hook_name: str, result: Any) -> tuple[Population, StrategyState]:
        name = self._get_name(hook_name)
        match result:
            case (Population() as population, {**memory}) if len(population):
                return Population(population.genomes, population.scores), {
                    str(key): _to_storable(name, key, value) for key, value in memory.items()
                }
        raise ContractError(
            f"{name} must return (population, memory): a Population of at least one individual "
            f"and a dict. Got {format_value(result)}."
        )


def validate_bounds_are_known(algorithm_name: str, context: AlgorithmContext) -> None:
    """Reject a toolbox whose unused `mate` or `mutate` may be what keeps real genes in bounds."""
    if context.may_have_hidden_bounds:
        raise IncompatibleError(
            f"{algorithm_name} does not call your mate or mutate, so it cannot see any bounds "
            "that they enforce. Pass bounds=(low, high), or bounds=None if there are none."
        )


def _are_individuals(result: Any) -> bool:
    is_sequence = isinstance(result, list) or (isinstance(result, np.ndarray) and result.ndim == 1)
    return is_sequence and len(result) > 0 and all(hasattr(item, "fitness") for item in result)


def _copy_memory(memory: StrategyState) -> dict[str, Any]:
    return {
        key: value.copy() if isinstance(value, np.ndarray) else value
        for key, value in memory.items()
    }


def _to_storable(hook_name: str, key: object, value: Any) -> Any:
    """Return `value` as a checkpoint restores it, so that a resumed run behaves the same."""
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.empty(0, object)
    if not isinstance(key, str) or array.dtype.hasobject:
        raise ContractError(
            f"{hook_name} returned memory[{key!r}]={format_value(value)}. Keys must be strings, "
            "and values must be numbers, strings or arrays of them, which a checkpoint can store."
        )
    return array.item() if array.ndim == 0 else array
