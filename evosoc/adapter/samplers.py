"""Resolves the `population` or `individual` entry of a toolbox."""

import array
import random
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import creator, tools

from evosoc import operators
from evosoc.adapter.slots import Slot, parse_slot
from evosoc.adapter.toolbox import ToolboxSpec
from evosoc.core.deap_internals import get_replacement_class
from evosoc.core.operators import Sampler
from evosoc.core.partials import unwrap_partial

_BIT_RANGE = {"low": 0, "high": 1}
_CONTAINERS = (list, get_replacement_class(array.array), get_replacement_class(np.ndarray))


@dataclass(frozen=True)
class SamplerSpec:
    """The source of a toolbox's random genomes."""

    slot: Slot | None
    """The `population` slot, or else the `individual` slot."""
    individual_class: type | None = None
    """The user's class, if a compiled sampler replaces the function that instantiates it."""
    integer_range: dict[str, int] | None = None
    """The `low` and `high` of genes from `random.randint`, unless they are bits."""

    @property
    def operator(self) -> Sampler | None:
        """The whole-population sampler, if there is one."""
        operator = self.slot.operator if self.slot else None
        return operator if isinstance(operator, Sampler) else None

    @property
    def settings(self) -> Any:
        """The validated settings of `operator`."""
        return self.slot.settings if self.slot else {}

    @property
    def registered_size(self) -> int | None:
        """The population size that was registered with the `population` slot, if any."""
        if self.slot is None or self.slot.name != "population":
            return None
        size: int | None = self.slot.keywords.get("n")
        if size is None and self.individual_class is not None and len(self.slot.arguments) == 3:
            size = self.slot.arguments[2]
        return size


def resolve_sampler(spec: ToolboxSpec, accelerate: bool = True) -> SamplerSpec:
    """Return the toolbox's sampler.

    If `accelerate`, a compiled sampler replaces `initRepeat` over `random.randint`.
    """
    slot = parse_slot(spec, "population") or parse_slot(spec, "individual", role="population")
    match = _match_randint_sampler(slot) if slot else None
    if slot is None or match is None:
        return SamplerSpec(slot)
    individual_class, length, gene_range = match
    integer_range = None if gene_range == _BIT_RANGE else gene_range
    if not (accelerate and _is_plain_list_class(individual_class)):
        return SamplerSpec(slot, None, integer_range)
    operator = operators.random_integers if integer_range else operators.random_bits
    settings = operator.validate_settings({"length": length, **(integer_range or {})})
    return SamplerSpec(slot.bind_operator(operator, settings), individual_class, integer_range)


def is_plain_container_class(candidate: object) -> bool:
    """Return whether `creator.create` derived a class directly from list, array or ndarray."""
    return isinstance(candidate, creator.MetaCreator) and candidate.__base__ in _CONTAINERS


def _is_plain_list_class(individual_class: Any) -> bool:
    """Return whether the individuals are lists whose only attribute is `fitness`."""
    return (
        is_plain_container_class(individual_class)
        and issubclass(individual_class, list)
        and len(vars(individual_class())) == 1
    )


def _match_randint_sampler(slot: Slot) -> tuple[Any, Any, dict[str, int]] | None:
    """Return the class, length and gene range if `slot` is `initRepeat` over `random.randint`."""
    create_individual = slot.call
    if slot.name == "population":
        if slot.function is not tools.initRepeat or len(slot.arguments) < 2:
            return None
        if slot.arguments[0] is not list:
            return None
        create_individual = slot.arguments[1]
    function, arguments, keywords = unwrap_partial(create_individual)
    if "n" in keywords:
        arguments += (keywords["n"],)
    if function is not tools.initRepeat or len(arguments) != 3:
        return None
    individual_class, create_gene, length = arguments
    draw_gene, limits, gene_keywords = unwrap_partial(create_gene)
    fits_int64 = all(type(limit) is int and abs(limit) < np.iinfo(np.int64).max for limit in limits)
    # On a worker, a bound method is a new object, but an equal one.
    if draw_gene != random.randint or gene_keywords or len(limits) != 2 or not fits_int64:
        return None
    return individual_class, length, {"low": limits[0], "high": limits[1]}
