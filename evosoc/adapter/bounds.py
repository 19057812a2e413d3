"""Parses the `bounds` setting, and combines it with the bounds that a toolbox declares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosoc.adapter.equivalents import find_equivalent, substitute_compiled_operator
from evosoc.adapter.samplers import SamplerSpec
from evosoc.adapter.slots import parse_slot
from evosoc.adapter.toolbox import ToolboxSpec
from evosoc.core.population import REALS
from evosoc.errors import SettingError, format_value
from evosoc.numerics.types import Genomes
from evosoc.operators.reals.space import broadcast_bounds

_USAGE = "Give (low, high), each one number or one for each gene, or None if there are no bounds."


Bounds = Mapping[str, Any]
"""The keys "low" and "high", each with a scalar or one value per gene. Empty if unbounded."""


@dataclass(frozen=True)
class RunBounds:
    """The bounds that apply in a run."""

    requested: Bounds
    """The `bounds` setting. Random genomes are clipped to it."""
    individuals: Bounds
    """The bounds that individuals carry, for operators that DEAP's own loops call."""
    real_genes: Bounds
    """The bounds to which offspring are clipped."""
    operator_defaults: Bounds
    """The default `low` and `high` of operators, for integer genes too."""
    may_be_hidden: bool
    """Whether a user-defined `mate` or `mutate`, and any bounds that it enforces, is unused."""


def resolve_bounds(
    spec: ToolboxSpec, sampler: SamplerSpec, requested: Bounds | None, uses_variation: bool
) -> RunBounds:
    """Return the bounds from the setting, or else the sampler, or else the unused operators.

    Parameters
    ----------
    spec, sampler
        The toolbox and its sampler.
    requested
        None if the user gave no `bounds`, and empty if they declared that there are none.
    uses_variation
        Whether the algorithm calls the toolbox's operators, which then enforce their own bounds.
    """
    operator, settings = sampler.operator, sampler.settings
    individuals = requested or (operator.get_bounds(settings) if operator else {})
    operator_defaults = requested or (operator.get_operator_bounds(settings) if operator else {})
    real_genes, may_be_hidden = individuals, False
    if not uses_variation and not real_genes and requested is None:
        real_genes = _find_variation_bounds(spec)
        may_be_hidden = not real_genes and _has_user_defined_variation(spec)
    return RunBounds(
        requested=requested or {},
        individuals=individuals,
        real_genes=real_genes,
        operator_defaults=operator_defaults or sampler.integer_range or {},
        may_be_hidden=may_be_hidden,
    )


def _find_variation_bounds(spec: ToolboxSpec) -> Bounds:
    """Return the `low` and `high` of a real-valued `mutate` or `mate`."""
    for name in ("mutate", "mate"):
        if slot := parse_slot(spec, name):
            slot = substitute_compiled_operator(slot, accelerate=True)
            bounds = {side: slot.settings.get(side) for side in ("low", "high")}
            if slot.operator and slot.operator.accepts == REALS and None not in bounds.values():
                return bounds
    return {}


def _has_user_defined_variation(spec: ToolboxSpec) -> bool:
    slots = filter(None, (parse_slot(spec, name) for name in ("mate", "mutate")))
    return not all(
        slot.operator.is_builtin if slot.operator else find_equivalent(slot) for slot in slots
    )


def parse_bounds(value: Any) -> tuple[Any, Any] | None:
    """Return `bounds` as (low, high), each a float or a tuple of floats, or None for no bounds.

    Parameters
    ----------
    value
        (low, high); {"low": ..., "high": ...}; a (low, high) pair for each gene, as scipy takes
        them; or None. A bound of None is infinite.
    """
    if value is None or value is False or (isinstance(value, str) and value.lower() == "none"):
        return None
    try:
        is_named = isinstance(value, Mapping) and value.keys() <= {"low", "high"}
        sides = [value.get("low"), value.get("high")] if is_named else list(value)
        if len(sides) != 2:
            sides = list(zip(*sides, strict=True))
        low, high = (
            np.where(np.isnan(numbers := np.array(side, float)), infinity, numbers)
            for side, infinity in zip(sides, (-np.inf, np.inf), strict=True)
        )
    except TypeError, ValueError:
        raise ValueError(_USAGE) from None
    if max(low.ndim, high.ndim) > 1:
        raise ValueError(_USAGE)
    if not is_named and low.shape == high.shape == (2,) and low[1] != high[0]:
        is_pair_for_each_gene = low[0] < low[1] and high[0] < high[1]
        if is_pair_for_each_gene and (low <= high).all():
            raise ValueError(
                "It can mean (low, high), or a pair for each of two genes. Write "
                "{'low': [...], 'high': [...]}."
            )
        if is_pair_for_each_gene:
            low, high = np.array([low, high]).T
    if not (np.isfinite(low).any() or np.isfinite(high).any()):
        return None
    return tuple(tuple(side.tolist()) if side.ndim else side.item() for side in (low, high))  # type: ignore[return-value]


def validate_bounds(bounds: Bounds, rows: Genomes) -> tuple[Any, Any]:
    """Return the low and high of each gene, or reject `rows` that are not real vectors."""
    if rows.dtype.kind != "f" or rows.ndim != 2:
        raise SettingError(
            f"bounds= applies to real vectors, got the genome {format_value(rows[0])}. For "
            "integers, pass `low` and `high` to the mutation operator."
        )
    return broadcast_bounds(length=rows.shape[1], **bounds)
