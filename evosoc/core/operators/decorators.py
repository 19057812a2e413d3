"""Decorators that turn a numpy function into an operator. Each works with or without options."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, Concatenate, Literal, Protocol, overload

from numpy.random import Generator

from evosoc.core.operators.evaluation import (
    DEFAULT_TRIALS,
    Evaluation,
    FitnessKind,
    SimulatedEvaluation,
)
from evosoc.core.operators.operator import CodecFactory, Operator
from evosoc.core.operators.sampler import BoundsFunction, DiversityFunction, Sampler
from evosoc.core.operators.selection import FitnessInput, Selection
from evosoc.core.operators.variation import Crossover, Mutation

# Functions by their number of inputs before `rng`. P stands for the settings.
type _Unary[**P] = Callable[Concatenate[Any, Generator, P], Any]
type _Binary[**P] = Callable[Concatenate[Any, Any, Generator, P], Any]
type _Ternary[**P] = Callable[Concatenate[Any, Any, Any, Generator, P], Any]
type _Simulation[**P] = Callable[Concatenate[Any, int, P], Any]


class _SamplerDecorator(Protocol):
    def __call__[**P](self, function: _Unary[P], /) -> Sampler[P]: ...


class _SelectionDecorator(Protocol):
    def __call__[**P](self, function: _Binary[P], /) -> Selection[P]: ...


class _CrossoverDecorator(Protocol):
    @overload
    def __call__[**P](self, function: _Binary[P], /) -> Crossover[P]: ...
    @overload
    def __call__[**P](self, function: _Ternary[P], /) -> Crossover[P]: ...


class _MutationDecorator(Protocol):
    @overload
    def __call__[**P](self, function: _Unary[P], /) -> Mutation[P]: ...
    @overload
    def __call__[**P](self, function: _Binary[P], /) -> Mutation[P]: ...


class _FitnessDecorator(Protocol):
    def __call__[**P](self, function: _Unary[P], /) -> Evaluation[P]: ...


class _SimulatedDecorator(Protocol):
    def __call__[**P](self, function: _Simulation[P], /) -> SimulatedEvaluation[P]: ...


def _decorate(
    operator_class: Callable[..., Operator], function: Callable[..., Any] | None, **options: Any
) -> Any:
    """Return the operator, or the decorator that creates it if there is no function yet."""
    create_operator = functools.partial(operator_class, **options)
    return create_operator if function is None else create_operator(function)


@overload
def sampler[**P](
    function: _Unary[P],
    /,
    *,
    bounds: BoundsFunction | None = ...,
    integer_range: BoundsFunction | None = ...,
    diversity: DiversityFunction | None = ...,
    codec: CodecFactory | None = ...,
) -> Sampler[P]: ...
@overload
def sampler(
    *,
    bounds: BoundsFunction | None = ...,
    integer_range: BoundsFunction | None = ...,
    diversity: DiversityFunction | None = ...,
    codec: CodecFactory | None = ...,
) -> _SamplerDecorator: ...
def sampler(
    function: Callable[..., Any] | None = None,
    /,
    *,
    bounds: BoundsFunction | None = None,
    integer_range: BoundsFunction | None = None,
    diversity: DiversityFunction | None = None,
    codec: CodecFactory | None = None,
) -> Any:
    """Turn a function that creates genomes into an operator for the `population` slot.

    The operator also takes the setting `weights`, the direction of each objective as in DEAP:
    `(1.0,)` maximises and `(-1.0,)` minimises.

    Parameters
    ----------
    function
        `function(n, rng, **settings)` returns `n` genomes: an array of shape (n, length), or a
        structured array of shape (n,). Its settings are validated against their annotations.
    bounds
        `bounds(settings)` returns a dict with the `low` and `high` that a run clips real genes
        to, or an empty dict.
    integer_range
        The same for integer genes. These are only the defaults of the other operators.
    diversity
        `diversity(genomes, settings)` replaces the default measure of diversity.
    codec
        `codec(settings)` returns the converter between genomes and DEAP individuals, for a
        representation such as GP trees, whose individuals are not lists of its numbers.

    Returns
    -------
    Sampler
        The operator, or a decorator if `function` is omitted.

    Examples
    --------
    >>> @evosoc.sampler
    ... def sparse_bits(n, rng, *, length: int, density: float = 0.1):
    ...     return (rng.random((n, length)) < density).astype(int)
    >>> sparse_bits(4, np.random.default_rng(1), length=8).shape
    (4, 8)
    >>> sparse_bits(length=8, density=0.5)
    sparse_bits(length=8, density=0.5)
    """
    return _decorate(
        Sampler,
        function,
        bounds=bounds,
        integer_range=integer_range,
        diversity=diversity,
        codec=codec,
    )


@overload
def selection[**P](
    function: _Binary[P], /, *, sees: FitnessInput = ..., accepts: Collection[str] | None = ...
) -> Selection[P]: ...
@overload
def selection(
    *, sees: FitnessInput = ..., accepts: Collection[str] | None = ...
) -> _SelectionDecorator: ...
def selection(
    function: Callable[..., Any] | None = None,
    /,
    *,
    sees: FitnessInput = "values",
    accepts: Collection[str] | None = None,
) -> Any:
    """Turn a function that selects parents into an operator for the `select` slot.

    Parameters
    ----------
    function
        `function(fitness, k, rng, **settings)` returns `k` integer indices into the read-only
        array `fitness`. Larger fitness is better, also in a minimised problem. If the function
        has a keyword parameter `genomes`, it receives the n genomes too.
    sees
        The form of `fitness`. "values" is shape (n,), and allows only one objective. "order" is
        shape (n,), with several objectives merged into one lexicographic rank. "objectives" is
        shape (n, objectives). "cases" is shape (n, cases) if the toolbox has `cases`, and
        otherwise like "objectives".
    accepts
        The representations that it supports, from "bits", "integers", "reals", "symbols" and
        "records". Other genomes raise an error. By default it supports all.

    Returns
    -------
    Selection
        The operator, or a decorator if `function` is omitted.

    Examples
    --------
    >>> @evosoc.selection(sees="order")
    ... def top(fitness, k, rng, *, count: int = 2):
    ...     return rng.choice(np.argsort(fitness)[-count:], k)
    >>> top([3.0, 9.0, 5.0], 4, np.random.default_rng(1), count=1).tolist()
    [1, 1, 1, 1]
    """
    return _decorate(Selection, function, sees=sees, accepts=accepts)


@overload
def crossover[**P](
    function: _Binary[P],
    /,
    *,
    accepts: Collection[str] | None = ...,
    in_place: Literal[False] = ...,
    codec: CodecFactory | None = ...,
    required: Collection[str] = ...,
) -> Crossover[P]: ...
@overload
def crossover[**P](
    function: _Ternary[P],
    /,
    *,
    accepts: Collection[str] | None = ...,
    in_place: Literal[True],
    codec: CodecFactory | None = ...,
    required: Collection[str] = ...,
) -> Crossover[P]: ...
@overload
def crossover(
    *,
    accepts: Collection[str] | None = ...,
    in_place: bool = ...,
    codec: CodecFactory | None = ...,
    required: Collection[str] = ...,
) -> _CrossoverDecorator: ...
def crossover(
    function: Callable[..., Any] | None = None,
    /,
    *,
    accepts: Collection[str] | None = None,
    in_place: bool = False,
    codec: CodecFactory | None = None,
    required: Collection[str] = (),
) -> Any:
    """Turn a function that recombines pairs of genomes into an operator for the `mate` slot.

    The algorithm applies `cxpb`, so the function recombines every pair that it receives.

    Parameters
    ----------
    function
        `function(first, second, rng, **settings)` returns two arrays of children. All four arrays
        have shape (pairs, length), and row i of `first` is paired with row i of `second`. The
        parents are copies, which it may modify. If it has a keyword parameter `population`, it
        also receives the genomes that the parents were selected from.
    accepts
        The representations that it supports, from "bits", "integers", "reals", "symbols" and
        "records". Other genomes raise an error. By default it supports all.
    in_place
        If true, `function(genomes, first, second, rng, **settings)` receives the whole array and
        two arrays of row indices, and modifies those rows. This saves two copies.
    codec
        `codec(settings)` returns the converter between genomes and DEAP individuals, for a
        representation such as GP trees, whose individuals are not lists of its numbers.
    required
        Settings that default to None, but that the user or the sampler must supply.

    Returns
    -------
    Crossover
        The operator, or a decorator if `function` is omitted.

    Examples
    --------
    >>> @evosoc.crossover
    ... def swap_halves(first, second, rng):
    ...     is_left = np.arange(first.shape[1]) < first.shape[1] // 2
    ...     return np.where(is_left, first, second), np.where(is_left, second, first)
    >>> swap_halves([0, 0, 0, 0], [1, 1, 1, 1])
    ([0, 0, 1, 1], [1, 1, 0, 0])
    """
    return _decorate(
        Crossover, function, accepts=accepts, in_place=in_place, codec=codec, required=required
    )


@overload
def mutation[**P](
    function: _Unary[P],
    /,
    *,
    accepts: Collection[str] | None = ...,
    in_place: Literal[False] = ...,
    codec: CodecFactory | None = ...,
    required: Collection[str] = ...,
) -> Mutation[P]: ...
@overload
def mutation[**P](
    function: _Binary[P],
    /,
    *,
    accepts: Collection[str] | None = ...,
    in_place: Literal[True],
    codec: CodecFactory | None = ...,
    required: Collection[str] = ...,
) -> Mutation[P]: ...
@overload
def mutation(
    *,
    accepts: Collection[str] | None = ...,
    in_place: bool = ...,
    codec: CodecFactory | None = ...,
    required: Collection[str] = ...,
) -> _MutationDecorator: ...
def mutation(
    function: Callable[..., Any] | None = None,
    /,
    *,
    accepts: Collection[str] | None = None,
    in_place: bool = False,
    codec: CodecFactory | None = None,
    required: Collection[str] = (),
) -> Any:
    """Turn a function that changes genomes into an operator for the `mutate` slot.

    The algorithm applies `mutpb`, so the function mutates every genome that it receives.

    Parameters
    ----------
    function
        `function(genomes, rng, **settings)` returns the mutants. Both arrays have shape
        (n, length), or shape (n,) for records. `genomes` is a copy, which it may modify. If it
        has a keyword parameter `population`, it also receives the genomes that the parents were
        selected from.
    accepts
        The representations that it supports, from "bits", "integers", "reals", "symbols" and
        "records". Other genomes raise an error. By default it supports all.
    in_place
        If true, `function(genomes, rows, rng, **settings)` receives the whole array and an array
        of row indices, and modifies those rows. This saves two copies.
    codec
        `codec(settings)` returns the converter between genomes and DEAP individuals, for a
        representation such as GP trees, whose individuals are not lists of its numbers.
    required
        Settings that default to None, but that the user or the sampler must supply.

    Returns
    -------
    Mutation
        The operator, or a decorator if `function` is omitted.

    Examples
    --------
    >>> @evosoc.mutation
    ... def rotate(genomes, rng, *, shift: int = 1):
    ...     return np.roll(genomes, shift, axis=1)
    >>> rotate([[1, 2, 3]], np.random.default_rng(1)).tolist()
    [[3, 1, 2]]
    >>> rotate(shift=2)([1, 2, 3])
    ([2, 3, 1],)
    """
    return _decorate(
        Mutation, function, accepts=accepts, in_place=in_place, codec=codec, required=required
    )


@overload
def fitness[**P](
    function: _Unary[P],
    /,
    *,
    kind: FitnessKind | None = ...,
    weights: Sequence[float] | None = ...,
    accepts: Collection[str] | None = ...,
    size_independent: bool = ...,
    codec: CodecFactory | None = ...,
) -> Evaluation[P]: ...
@overload
def fitness(
    *,
    kind: FitnessKind | None = ...,
    weights: Sequence[float] | None = ...,
    accepts: Collection[str] | None = ...,
    size_independent: bool = ...,
    codec: CodecFactory | None = ...,
) -> _FitnessDecorator: ...
def fitness(
    function: Callable[..., Any] | None = None,
    /,
    *,
    kind: FitnessKind | None = None,
    weights: Sequence[float] | None = None,
    accepts: Collection[str] | None = None,
    size_independent: bool = False,
    codec: CodecFactory | None = None,
) -> Any:
    """Turn a function that scores a whole population into an operator for the `evaluate` slot.

    Parameters
    ----------
    function
        `function(genomes, rng, **settings)` returns scores of shape (n,), or (n, objectives).
        `genomes` is read-only, with shape (n, length), or shape (n,) for records.
    kind
        Whether a score is "deterministic", "noisy", or "relative" to the other genomes. By
        default a run tests whether scores repeat.
    weights
        The direction of each objective, as in DEAP: `(1.0,)` maximises and `(-1.0,)` minimises.
        By default the individuals' weights apply.
    accepts
        The representations that it supports, from "bits", "integers", "reals", "symbols" and
        "records". Other genomes raise an error. By default it supports all.
    size_independent
        Whether a relative score has the same meaning among any number of genomes, as a mean
        over a round robin does.
    codec
        `codec(settings)` returns the converter between genomes and DEAP individuals, for a
        representation such as GP trees, whose individuals are not lists of its numbers.

    Returns
    -------
    Evaluation
        The operator, or a decorator if `function` is omitted.

    Examples
    --------
    >>> @evosoc.fitness(kind="deterministic", weights=(-1.0,))
    ... def squared_distance(genomes, rng, *, centre: float = 0.0):
    ...     return ((genomes - centre) ** 2).sum(axis=1)
    >>> squared_distance([[1.0, 2.0], [0.0, 3.0]], np.random.default_rng(1)).tolist()
    [5.0, 9.0]
    >>> squared_distance([1.0, 2.0], centre=1.0)
    (1.0,)
    """
    return _decorate(
        Evaluation,
        function,
        kind=kind,
        weights=weights,
        accepts=accepts,
        size_independent=size_independent,
        codec=codec,
    )


@overload
def simulated[**P](
    function: _Simulation[P], /, *, weights: Sequence[float] | None = ..., trials: int = ...
) -> SimulatedEvaluation[P]: ...
@overload
def simulated(
    *, weights: Sequence[float] | None = ..., trials: int = ...
) -> _SimulatedDecorator: ...
def simulated(
    function: Callable[..., Any] | None = None,
    /,
    *,
    weights: Sequence[float] | None = None,
    trials: int = DEFAULT_TRIALS,
) -> Any:
    """Turn a simulation of one genome into a noisy fitness: its mean over several trials.

    All genomes that are scored together get the same seeds (common random numbers), so their
    scores differ by their genes and not by chance. `random` and `numpy.random` are seeded too.

    Parameters
    ----------
    function
        `function(genome, seed, **settings)` returns a number, or one for each objective. `genome`
        is one read-only row, of shape (length,), and `seed` is an integer below 2**32.
    weights
        The direction of each objective, as in DEAP: `(1.0,)` maximises and `(-1.0,)` minimises.
        By default the individuals' weights apply.
    trials
        The number of simulations for each score. It is also a setting of the operator.

    Returns
    -------
    SimulatedEvaluation
        The operator, or a decorator if `function` is omitted.

    Examples
    --------
    >>> @evosoc.simulated(trials=3)
    ... def profit(genome, seed):
    ...     return genome.sum() + np.random.default_rng(seed).normal()
    >>> scores = profit([[1.0, 2.0], [1.0, 3.0]], np.random.default_rng(1))
    >>> round(float(scores[1, 0] - scores[0, 0]), 6)
    1.0
    """
    return _decorate(SimulatedEvaluation, function, weights=weights, trials=trials)
