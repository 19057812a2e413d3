"""Compiled whole-population equivalents of DEAP's operators, with the same distributions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from deap import tools
from numpy.random import Generator

from evosoc import operators
from evosoc.adapter.slots import Slot
from evosoc.core.objectives import Objectives
from evosoc.core.operators import Operator, Selection, selection
from evosoc.errors import EvosocError, SettingError
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.permutations import deap_variants
from evosoc.operators.selection.deap_variants import select_nsga2_like_deap


@dataclass(frozen=True)
class CompiledEquivalent:
    """An evosoc operator, and how to configure it to behave as one of DEAP's."""

    operator: Operator
    setting_names: Mapping[str, str | None] = field(default_factory=dict)
    """evosoc's name for each of DEAP's keywords, or None if it does not change the result. A slot
    with any other keyword has no equivalent."""
    fixed_settings: Mapping[str, Any] = field(default_factory=dict)
    dtype_kinds: str = "biuf"
    """The values of `dtype.kind` for which DEAP's operator preserves the type of the genes."""


@selection(sees="order")
def _select_worst(fitness: Floats, k: int, rng: Generator) -> Indices:
    indices: Indices = operators.best.function(-fitness, k, rng)
    return indices


@selection
def _select_stochastic_universal(fitness: Floats, k: int, rng: Generator) -> Indices:
    # DEAP sorts best first, which determines the individuals that can be selected together.
    order = np.argsort(-fitness, kind="stable")
    select = operators.stochastic_universal.function
    indices: Indices = select(fitness[order], k, rng, scaling="raw")
    return order[indices]


_RATE_NAMES = {"indpb": "rate"}
_BOUNDED_NAMES = {"eta": "eta", "low": "low", "up": "high"}

COMPILED_EQUIVALENTS: dict[Callable[..., Any], CompiledEquivalent] = {
    tools.selRandom: CompiledEquivalent(operators.random),
    tools.selBest: CompiledEquivalent(operators.best),
    tools.selWorst: CompiledEquivalent(_select_worst),
    tools.selTournament: CompiledEquivalent(operators.tournament, {"tournsize": "size"}),
    tools.selRoulette: CompiledEquivalent(operators.roulette, fixed_settings={"scaling": "raw"}),
    tools.selStochasticUniversalSampling: CompiledEquivalent(_select_stochastic_universal),
    tools.selLexicase: CompiledEquivalent(operators.lexicase),
    tools.selEpsilonLexicase: CompiledEquivalent(operators.lexicase, {"epsilon": "epsilon"}),
    tools.selAutomaticEpsilonLexicase: CompiledEquivalent(
        operators.lexicase, fixed_settings={"epsilon": "auto"}
    ),
    tools.selNSGA2: CompiledEquivalent(select_nsga2_like_deap, {"nd": None}),
    tools.cxOnePoint: CompiledEquivalent(operators.one_point),
    tools.cxTwoPoint: CompiledEquivalent(operators.two_point),
    tools.cxUniform: CompiledEquivalent(operators.uniform, _RATE_NAMES),
    tools.mutFlipBit: CompiledEquivalent(operators.flip_bits, _RATE_NAMES),
    tools.mutUniformInt: CompiledEquivalent(
        operators.reset, {"low": "low", "up": "high", **_RATE_NAMES}, dtype_kinds="iu"
    ),
    tools.mutShuffleIndexes: CompiledEquivalent(operators.swap, _RATE_NAMES),
    tools.cxBlend: CompiledEquivalent(operators.blend, {"alpha": "alpha"}, dtype_kinds="f"),
    tools.cxSimulatedBinary: CompiledEquivalent(
        operators.sbx, {"eta": "eta"}, {"rate": 1, "mix": False}, "f"
    ),
    tools.cxSimulatedBinaryBounded: CompiledEquivalent(
        operators.sbx, _BOUNDED_NAMES, dtype_kinds="f"
    ),
    tools.mutGaussian: CompiledEquivalent(
        operators.gaussian, {"mu": "mean", "sigma": "sigma", **_RATE_NAMES}, dtype_kinds="f"
    ),
    tools.mutPolynomialBounded: CompiledEquivalent(
        operators.polynomial, _BOUNDED_NAMES | _RATE_NAMES, dtype_kinds="f"
    ),
    tools.cxOrdered: CompiledEquivalent(operators.order, dtype_kinds="iu"),
    tools.cxPartialyMatched: CompiledEquivalent(deap_variants.matched_segment, dtype_kinds="iu"),
    tools.cxUniformPartialyMatched: CompiledEquivalent(
        deap_variants.matched_genes, _RATE_NAMES, dtype_kinds="iu"
    ),
    tools.mutInversion: CompiledEquivalent(deap_variants.inversion_but_last),
}
"""The equivalent of each DEAP operator that has one."""


def find_equivalent(slot: Slot) -> CompiledEquivalent | None:
    """Return the equivalent of the slot's function, which need not be hashable."""
    for function, equivalent in COMPILED_EQUIVALENTS.items():
        if function is slot.function:
            return equivalent
    return None


def substitute_compiled_operator(slot: Slot, accelerate: bool) -> Slot:
    """Return `slot` bound to its compiled equivalent, if it has one and `accelerate` is true.

    The settings are validated even if `accelerate` is false.
    """
    equivalent = find_equivalent(slot)
    if equivalent is None or not slot.keywords.keys() <= equivalent.setting_names.keys():
        return slot
    if slot.function is tools.selNSGA2 and slot.keywords.get("nd", "standard") != "standard":
        # The other sorting algorithm lists each front in a different order.
        return slot
    settings = {
        setting_name: value
        for keyword, value in slot.keywords.items()
        if (setting_name := equivalent.setting_names[keyword])
    }
    try:
        settings = equivalent.operator.validate_settings({**settings, **equivalent.fixed_settings})
    except EvosocError as error:
        raise SettingError(f"{slot} has an invalid setting. {error}") from None
    return slot.bind_operator(equivalent.operator, settings) if accelerate else slot


def adapt_selection_to_objectives(slot: Slot, objectives: Objectives) -> Slot:
    """Return the `select` slot, without its equivalent if that would rank differently from DEAP."""
    operator = slot.operator
    if slot.path != "twin" or not isinstance(operator, Selection):
        return slot
    # DEAP's roulette reads the first of several objectives, which evosoc's rejects.
    reads_first_objective = objectives.count > 1 and operator.sees == "values"
    uses_dominance = operator is select_nsga2_like_deap
    if (
        reads_first_objective
        or objectives.has_custom_order
        or (uses_dominance and objectives.has_custom_dominance)
    ):
        return slot.bind_operator(None, {})
    return slot.bind_operator(operator, {"weights": objectives.weights}) if uses_dominance else slot


def preserves_dtype(slot: Slot, genomes: Genomes) -> bool:
    """Return whether the slot's operator can run on `genomes` without changing their dtype."""
    equivalent = find_equivalent(slot)
    if equivalent is None:
        return True
    # DEAP reads as many bounds or sigmas as there are genes, and ignores any further ones.
    if any(np.size(value) not in (1, genomes.shape[-1]) for value in slot.keywords.values()):
        return False
    return genomes.ndim == 2 and genomes.dtype.kind in equivalent.dtype_kinds
