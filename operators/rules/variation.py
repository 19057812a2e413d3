"""The sampler and the mutation of classifier rules. Any string crossover keeps rules valid."""

from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from evosoc.core.operators import mutation, sampler
from evosoc.core.population import INTEGERS
from evosoc.core.settings import PositiveInt, Probability
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Genomes, Indices
from evosoc.operators.rules.layout import WILDCARD, to_rule_array
from evosoc.operators.strings.bernoulli import sample_gene_positions

ActionCount = Annotated[int, Field(ge=1, le=10_000)]


@sampler
def random_rules(
    n: int,
    rng: Generator,
    *,
    bits: PositiveInt,
    actions: ActionCount = 2,
    wild: Probability = 0.33,
    rules: PositiveInt = 1,
) -> Genomes:
    """Sample random classifier rules, or rule sets.

    Parameters
    ----------
    bits
        The length of a condition.
    actions
        The number of actions.
    wild
        The probability that a symbol is the wildcard #, often written P#.
    rules
        The number of concatenated rules in a genome.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> [operators.rules.text(rule) for rule in operators.random_rules(2, rng, bits=4)]
    ['1#11 -> 0', '1#10 -> 0']
    """
    check_memory(20 * n * rules * bits, f"{n * rules:,} rules of {bits:,} bits")
    genes = rng.integers(0, 2, (n * rules, bits + 1), np.int16)
    genes[rng.random(genes.shape) < wild] = WILDCARD
    genes[:, -1] = rng.integers(0, actions, len(genes))
    return genes.reshape(n, rules * (bits + 1))


@mutation(accepts=INTEGERS, in_place=True)
def rule_mutation(
    genomes: Genomes,
    rows: Indices,
    rng: Generator,
    *,
    bits: PositiveInt,
    actions: ActionCount = 2,
    rate: Probability | None = None,
) -> None:
    """Replace condition symbols and actions by different random values.

    It accepts classifier rules and rule sets, as from `random_rules`.

    Parameters
    ----------
    bits
        The length of a condition.
    actions
        The number of actions.
    rate
        The mutation probability for each gene. The default is 1 / genome length.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> parents = operators.rules.parse("0000 -> 0")
    >>> operators.rules.text(operators.rule_mutation(parents, rng, bits=4, rate=0.5)[0])
    '0#10 -> 0'
    """
    to_rule_array(genomes[:1], bits, actions)
    positions, genes = sample_gene_positions(rows, genomes.shape[1], rate, rng), genomes.reshape(-1)
    symbol_counts = np.where(positions % (bits + 1) == bits, actions, WILDCARD + 1)
    genes[positions] = (
        genes[positions] + 1 + rng.random(len(positions)) * (symbol_counts - 1) // 1
    ) % symbol_counts
