"""Lets `toolbox.register` take effect in the middle of a run, as it does in DEAP's loops."""

import dataclasses

from evosoc.adapter.toolbox import ToolboxSnapshot
from evosoc.algorithms.state import State
from evosoc.core.population import Population
from evosoc.engine.context import Engine
from evosoc.errors import SettingError, suppress_warnings
from evosoc.runner.config import RunConfig, resolve_run_config
from evosoc.runner.preparation import create_engine


class ToolboxWatcher:
    """Rebuilds a run's engine when the user changes the toolbox.

    Parameters
    ----------
    config
        The run's configuration.
    initial_size
        The size of its initial population.
    """

    def __init__(self, config: RunConfig, initial_size: int) -> None:
        self._toolbox, self._settings = config.subject, config.settings
        self._initial_size = initial_size
        self._snapshot = None if config.problem else ToolboxSnapshot(self._toolbox)

    def has_changed(self) -> bool:
        """Return whether anything in the toolbox has been replaced since the last `update`."""
        return self._snapshot is not None and self._snapshot.has_changed()

    def update(self, engine: Engine, state: State) -> tuple[Engine, State]:
        """Return the arguments, or after a change an engine for the new toolbox and its state."""
        if self._snapshot is None or not self._snapshot.has_changed():
            return engine, state
        changed_slots = self._snapshot.find_changed_slots()
        for name in changed_slots:
            if name in self._settings and name != "population":
                raise SettingError(
                    f"toolbox.{name} was registered again, but the run was given {name}=, which "
                    "replaces it. Leave that setting out."
                )
        if changed_slots:
            engine, state = self._rebuild_engine(engine, state, changed_slots)
        self._snapshot = ToolboxSnapshot(self._toolbox)
        return engine, state

    def _rebuild_engine(
        self, previous: Engine, state: State, changed_slots: list[str]
    ) -> tuple[Engine, State]:
        members = state.population.join(state.best_so_far)
        config = dataclasses.replace(
            resolve_run_config(self._toolbox, self._settings),
            initial_population=(
                members.genomes if previous.uses_arrays else members.genomes.tolist()
            ),
        )
        with suppress_warnings():
            engine, offspring = create_engine(
                config,
                previous.streams,
                previous.evaluator.workers if previous.evaluator else 1,
                self._initial_size,
                is_evaluated_externally=previous.evaluator is None,
            )
        has_fitness_changed = not {"evaluate", "constraints"}.isdisjoint(changed_slots)
        engine.continue_from(previous, has_fitness_changed)
        engine.assign_scores(offspring, members.scores)
        population, best_so_far = (
            Population(offspring.genomes[rows], offspring.scores[rows])
            for rows in (slice(-1), slice(-1, None))
        )
        return engine, dataclasses.replace(state, population=population, best_so_far=best_so_far)
