"""Builds a run's engine, and validates what can be validated before any evaluation."""

from evosoc.algorithms import NSGA2, Algorithm, RandomSearch
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.context import Offspring
from evosoc.core.pareto import validate_reference_point
from evosoc.core.rng import RandomStreams
from evosoc.core.user_state import UserState
from evosoc.engine.context import Engine
from evosoc.engine.factory import build_engine
from evosoc.engine.options import EngineOptions
from evosoc.errors import SettingError
from evosoc.runner.config import RunConfig


def create_engine(
    config: RunConfig,
    streams: RandomStreams,
    workers: int = 1,
    initial_size: int | None = None,
    user_state: UserState | None = None,
    is_evaluated_externally: bool = False,
) -> tuple[Engine, Offspring]:
    """Return the engine and the initial population. `streams` must be the global generators.

    Parameters
    ----------
    initial_size
        The population size to validate, if it is not that of the initial population.
    user_state
        That of `config.user_roots`, if the caller has it already.
    is_evaluated_externally
        Whether the caller supplies the scores.
    """
    options, algorithm = config.options, config.algorithm.get_inner_algorithm()
    user_state = user_state or UserState(config.user_roots)
    streams.set_user_generators(user_state.generators, user_state.code)
    engine_options = EngineOptions(
        accelerate=options.accelerate,
        fitness_type=options.fitness,
        workers=workers,
        allows_repeats=options.repeats,
        breeding_slots=algorithm.slots,
        local_search=options.create_local_search(config.toolbox.improve is not None),
        constraints=options.constraints,
        penalty=options.penalty,
        bounds=options.get_bounds(),
        tolerates_errors=options.on_error == "worst",
        counts_simulations=options.budget_unit == "simulations",
        is_size_independent=options.size_independent,
        is_evaluated_externally=is_evaluated_externally,
    )
    population = config.initial_population
    if population is None:
        population = options.population
    engine, offspring = build_engine(
        config.toolbox, streams, user_state, engine_options, population
    )
    size = initial_size or len(offspring)
    config.algorithm.validate_problem(engine, size)
    validate_batch_size(config.algorithm, engine, size)
    if options.reference is not None:
        validate_reference_point(options.reference, engine.objectives.count)
        if "select" not in engine.slots and not isinstance(algorithm, NSGA2 | RandomSearch):
            engine.add_note(
                f"{type(algorithm).__name__} optimises only the first objective. "
                "For a front, use nsga2."
            )
    criteria = config.given_termination
    if criteria.is_empty and not is_evaluated_externally:
        criteria = config.defaults.termination
    budget = criteria.evaluations
    if budget is not None and budget < size * engine.cost_per_genome:
        raise SettingError(
            f"evaluations={budget} is too small for the initial population of {size}, which "
            f"takes {size * engine.cost_per_genome:,} {options.budget_unit}."
        )
    return engine, offspring


def validate_batch_size(algorithm: Algorithm, engine: Engine, size: int) -> None:
    """Reject an algorithm that would change how many genomes a relative fitness scores together."""
    if engine.needs_fixed_size and (batch_size := algorithm.get_batch_size(size, engine)) != size:
        name = type(algorithm.get_inner_algorithm()).__name__
        raise IncompatibleError(
            f"{name} scores {batch_size} genomes together, but the fitness is relative and "
            f"population={size}. Use an algorithm that keeps the number, such as 'simple', or pass "
            "size_independent=True if the number does not matter."
        )
