"""From factors and levels to a design, the job that runs it, and the identity of its results."""

import os
from collections.abc import Callable, Collection
from typing import Any, Literal

from evosoc.adapter.samplers import resolve_sampler
from evosoc.algorithms import ALGORITHMS
from evosoc.algorithms.simulation import TimeStepping
from evosoc.core.context import BREEDING_SLOTS
from evosoc.core.operators import SimulatedEvaluation
from evosoc.core.partials import unwrap_partial
from evosoc.core.problem import DEFAULT_POPULATION_SIZE
from evosoc.core.registry import find_problem_class
from evosoc.core.settings import Arguments, get_callable_name, get_signature
from evosoc.core.user_code import is_builtin
from evosoc.errors import EvosocError, SettingError, create_unknown_name_error, suppress_warnings
from evosoc.runner.config import RunConfig, parse_metric_choices
from evosoc.runner.revisions import list_revisions
from evosoc.runner.run import Run, resolve_config_reproducibly
from evosoc.runner.settings import get_problem_field, is_evolvable
from evosoc.runner.termination import TerminationCriteria
from evosoc.storage.fingerprint import INPUT_FILES_KEY, INPUT_KEY_PREFIX, digest_input_files
from evosoc.studies.analysis.targets import HITTING_TIME
from evosoc.studies.design import (
    CONTROL_LABEL,
    DEFAULT_MEASURE,
    Design,
    Label,
    Levels,
    create_label,
    list_cells,
    validate_run_count,
)
from evosoc.studies.execution.jobs import CellSpec, EvolutionJob, FunctionJob, Job
from evosoc.studies.reference import estimate_reference_point

_MAX_VALIDATED_CELLS = 200
_SEARCH_SETTINGS = {"algorithm", *BREEDING_SLOTS, "improve", "local_search", "tries"}
_BUDGET_SETTINGS = ("generations", "evaluations", "seconds")
_ALWAYS_RECORDED = ("best_fitness", "best_observed", "generations", "seconds")


class AnalysisOptions(Arguments):
    """The options of a study's analysis. `evosoc.compare` documents them."""

    outcome: str | None = None
    better: Literal["higher", "lower"] | None = None
    paired: bool = True
    control: bool = False


class StudyPlan:
    """A validated study, before any run.

    Parameters
    ----------
    subject
        A toolbox, a problem or a function. None if the factor "problem" supplies it.
    levels
        The levels of each factor.
    settings
        The settings of all runs.
    replicates
        The number of runs of each cell.
    options
        The options of the analysis.
    cells
        The labels of each cell. By default, every combination of `levels`.
    is_comparison
        Whether the cells are tested against each other.

    Attributes
    ----------
    design : Design
    job : Job
    budget : dict
        The limits that may grow between calls on one output directory.
    identity : dict
        The values that must not change between those calls. The keys are stored.
    revisions, noisy_revisions : set of str
        The changes to algorithms and models that affect the runs, and those that do so only if
        fitness proves to be noisy.
    problem_cells : list of int
        A cell for each distinct problem, data file and fitness function.
    """

    job: Job

    def __init__(
        self,
        subject: Any,
        levels: Levels,
        settings: dict[str, Any],
        replicates: int,
        options: AnalysisOptions,
        *,
        cells: list[list[Label]] | None = None,
        is_comparison: bool = False,
    ) -> None:
        cells = list_cells(levels) if cells is None else cells
        if conflicts := levels.keys() & {*settings, "seed"}:
            raise SettingError(
                f"{min(conflicts)!r} cannot be a factor, since it is also set for all runs."
            )
        self.design = Design(
            "", list(levels), cells, replicates, outcome=options.outcome, better=options.better
        )
        self.budget: dict[str, Any] = {}
        self.identity: dict[str, object] = {"paired": options.paired, "control": options.control}
        self.revisions: set[str] = set()
        self.noisy_revisions: set[str] = set()
        self.problem_cells = [0]
        self._levels, self._settings, self._is_comparison = levels, settings, is_comparison
        if subject is None or is_evolvable(subject):
            self._plan_evolution(subject, options.control)
        else:
            self._plan_function_calls(subject)
        if not options.paired:
            self.design.groups = list(range(len(self.design.cells)))
        self._identify_settings()

    def _identify_settings(self) -> None:
        for name, value in self._settings.items():
            if name not in self.budget:
                self.identity[f"setting {name}"] = value
        self.identity["factors"] = list(self._levels)
        for name, levels in self._levels.items():
            self.identity[f"levels of {name}"] = list(levels)
            self.identity |= {
                f"{name}[{label}]": level for label, level in levels.items() if level is not label
            }

    def _merge_settings(
        self, labels: list[Label], literal_factors: Collection[str]
    ) -> dict[str, Any]:
        """Return a cell's settings. A dict level sets several, except in `literal_factors`."""
        merged: dict[str, Any] = {}
        for (name, levels), label in zip(self._levels.items(), labels, strict=True):
            level = levels[label]
            is_bundle = isinstance(level, dict) and name not in literal_factors
            level_settings = level if is_bundle else {name: level}
            if conflicts := level_settings.keys() & merged.keys() - {"problem"}:
                raise SettingError(
                    f"Two factors both set {min(conflicts)!r}. Give it to one of them."
                )
            merged |= level_settings
        return self._settings | merged

    def _plan_function_calls(self, function: Callable[..., Any]) -> None:
        parameters = get_signature(function).parameters if callable(function) else {}
        accepts_any_keyword = any(
            parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
        )
        literal_factors = self._levels.keys() if accepts_any_keyword else parameters.keys()
        arguments = [self._merge_settings(labels, literal_factors) for labels in self.design.cells]
        self.job = FunctionJob(function, arguments)
        self.design.title = get_callable_name(function)
        self.identity["model"] = function

    def _plan_evolution(self, subject: Any, has_control: bool) -> None:
        design, cells = self.design, []
        for labels in design.cells:
            settings = self._merge_settings(labels, ["problem"])
            problem = settings.pop("problem", subject)
            if isinstance(problem, str):
                problem = find_problem_class(problem)
            cells.append(CellSpec(problem, settings))
        # Each problem's configuration without the factors determines its budget and its outcome.
        self._base_configs = {
            key: resolve_config_reproducibly(
                problem, _drop_search_settings(problem, self._settings)
            )
            for key, problem in {id(cell.subject): cell.subject for cell in cells}.items()
        }
        base_config = self._get_base_config(cells[0])
        if self._is_comparison:
            self._assign_blocks(has_control)
        if has_control:
            cells += self._create_controls(cells)
        design.title = "several problems"
        if subject is not None:
            design.title = str(create_label(base_config.problem or subject))
        design.target = base_config.given_termination.target
        self._resolve_outcome(cells)
        self.job = job = self._create_budgeted_job(cells)
        self._describe_budget(job)
        self._describe_model(job)
        self.identity["metrics"] = list(job.get_config(0).metrics)
        if subject is not None:
            self.identity |= base_config.get_identity()
        self.identity |= job.registered_components
        self._identify_problems(job)

    def _get_base_config(self, cell: CellSpec) -> RunConfig:
        return self._base_configs[id(cell.subject)]

    def _assign_blocks(self, has_control: bool) -> None:
        """Make blocks of the factors that change the problem, if anything else is compared."""
        design = self.design
        factors = _find_problem_factors(self._levels, self._base_configs.values())
        has_other_factors = len(factors) < len(self._levels) or has_control
        design.blocks = [name for name in factors if has_other_factors or name == "problem"]
        design.problem_factors = [name for name in factors if name not in design.blocks]

    def _create_controls(self, cells: list[CellSpec]) -> list[CellSpec]:
        """Add a cell of random search to each block of the design, and return the new cells."""
        design, controls = self.design, []
        if design.factors == design.blocks:
            design.factors.append("method")
            design.cells = [[*labels, "evolution"] for labels in design.cells]
        first_cells = [block[0] for block in design.group_cells_by_block().values()]
        design.control_cells = list(range(len(cells), len(cells) + len(first_cells)))
        for cell in first_cells:
            settings = _drop_search_settings(*cells[cell]) | {"algorithm": "random"}
            controls.append(CellSpec(cells[cell].subject, settings))
            design.cells.append(
                [
                    design.get_label(cell, name) if name in design.blocks else CONTROL_LABEL
                    for name in design.factors
                ]
            )
        validate_run_count(design.run_count)
        return controls

    def _resolve_outcome(self, cells: list[CellSpec]) -> None:
        """Choose the outcome, and change the settings of `cells` so that they record it."""
        design = self.design
        defaults = [config.defaults for config in self._base_configs.values()]
        design.costs = sorted({name for declared in defaults for name in declared.costs})
        design.benefits = sorted({name for declared in defaults for name in declared.benefits})
        if design.outcome in (None, "hypervolume") and design.target is None:
            self._add_reference_points(cells)
        if not design.outcome and design.target is not None:
            design.outcome = HITTING_TIME
        elif not design.outcome:
            outcomes = {_get_default_outcome(cell, self._get_base_config(cell)) for cell in cells}
            design.outcome = outcomes.pop() if len(outcomes) == 1 else "best_fitness"
        for cell in cells:
            config = self._get_base_config(cell)
            # A comparison records the default outcome too, so that it can be analysed by either.
            if self._is_comparison and config.defaults.outcome:
                _add_metric(cell.settings, config.defaults.outcome, config)
            _add_metric(cell.settings, design.outcome, config)

    def _add_reference_points(self, cells: list[CellSpec]) -> None:
        """Give the cells of each block the same reference point for their hypervolumes."""
        for block in self.design.group_cells_by_block().values():
            if (point := estimate_reference_point(cells[block[0]])) is None:
                continue
            self.design.reference_points = [*self.design.reference_points, point]
            for cell in block:
                cells[cell].settings.setdefault("reference", point)

    def _create_budgeted_job(self, cells: list[CellSpec]) -> EvolutionJob:
        """Give the default budget to the cells without one, and return their validated job."""
        unbudgeted = [
            cell
            for cell in cells
            if all(cell.settings.get(name) is None for name in _BUDGET_SETTINGS)
        ]
        for cell in unbudgeted:
            cell.settings.update(_get_default_budget(self._get_base_config(cell)))
        job = EvolutionJob(cells)
        self._validate_job(job)
        if self._is_comparison and (max_trials := self._find_unequal_trials(job)):
            for _, settings in cells:
                settings.setdefault("budget_unit", "simulations")
            for _, settings in unbudgeted:
                if "evaluations" in settings and settings["budget_unit"] == "simulations":
                    settings["evaluations"] *= max_trials
            job = EvolutionJob(cells)
            self._validate_job(job)
        return job

    def _find_unequal_trials(self, job: EvolutionJob) -> int | None:
        """Return the maximum of `trials`, if the cells of any block differ in that setting."""
        trials_by_block = [
            {_count_trials(job.get_config(cell)) for cell in block}
            for block in self.design.group_cells_by_block().values()
        ]
        are_unequal = any(len(trials) > 1 for trials in trials_by_block)
        return max(map(max, trials_by_block)) if are_unequal else None

    def _describe_budget(self, job: EvolutionJob) -> None:
        design, descriptions = self.design, []
        design.budget_unit = job.get_config(0).options.budget_unit
        terminations = [job.get_termination(cell) for cell in _sample_cells(len(job.cells))]
        for name in TerminationCriteria.model_fields:
            if name in self._levels:
                continue
            limits = [getattr(termination, name) for termination in terminations]
            self.budget[name] = limits if len(set(limits)) > 1 else limits[0]
            if distinct_limits := sorted(set(limits) - {None}):
                text = " or ".join(f"{limit:,.15g}" for limit in distinct_limits)
                descriptions.append(f"{name.replace('evaluations', design.budget_unit)} {text}")
        design.budget = ", ".join(descriptions)
        design.has_equal_budgets = not self._is_comparison or all(
            len({job.get_termination(cell).evaluations for cell in block}) == 1
            for block in design.group_cells_by_block().values()
        )

    def _describe_model(self, job: EvolutionJob) -> None:
        configs = [job.get_config(cell) for cell in _sample_cells(len(job.cells))]
        self.design.is_simulation = all(
            isinstance(config.algorithm, TimeStepping) for config in configs
        )
        measures = {config.defaults.measure for config in configs}
        self.design.measure = (measures.pop() if len(measures) == 1 else None) or DEFAULT_MEASURE

    def _identify_problems(self, job: EvolutionJob) -> None:
        """Add each problem's data to the identity, since a factor holds only the data's path."""
        first_cells: dict[tuple[Any, ...], int] = {}
        for cell, (subject, settings) in enumerate(job.cells):
            paths = [
                value
                for name, value in settings.items()
                if isinstance(value, str | os.PathLike) and get_problem_field(subject, name)
            ]
            first_cells.setdefault((id(subject), id(settings.get("evaluate")), *paths), cell)
        self.problem_cells = list(first_cells.values())
        for cell in self.problem_cells:
            config = job.get_config(cell)
            label = self.design.get_cell_name(cell, self.design.factors) or "the problem"
            self.identity[f"{INPUT_FILES_KEY} of {label}"] = digest_input_files(config.problem)
            if config.problem is not None and not is_builtin(type(config.problem)):
                self.identity[f"{INPUT_KEY_PREFIX} data of {label}"] = config.user_roots

    def _inspect_run(self, run: Run) -> tuple[tuple[float, ...], set[str]]:
        """Return the sign of each objective of a new run, and the outcomes that it records."""
        objectives, options = run.engine.objectives, run.config.options
        self.revisions.update(list_revisions(run))
        has_target = run.termination.target is not None
        if (
            has_target
            or run.algorithm.keeps_best_so_far
            or options.local_search
            or options.reference
        ):
            self.noisy_revisions.add("the use of fresh scores under noisy fitness")
        outcomes = {*run.history.columns, *_ALWAYS_RECORDED} - {"generation", "best_ever"}
        outcomes.update(f"best_fitness_{index + 1}" for index in range(1, objectives.count))
        if self.design.target is not None:
            outcomes.add(HITTING_TIME)
        if options.on_error == "worst":
            outcomes.add("error_count")
        return tuple(objectives.signs.tolist()), outcomes

    def _validate_job(self, job: EvolutionJob) -> None:
        """Initialize runs without evaluating, so that an error stops the study before it starts."""
        design, signs_by_cell = self.design, {}
        blocks = list(design.group_cells_by_block().values())
        for cell in {*_sample_cells(len(job.cells)), *(block[0] for block in blocks)}:
            try:
                with suppress_warnings():
                    signs_by_cell[cell], outcomes = job.call_with_run(cell, 0, self._inspect_run)
            except EvosocError as error:
                if label := design.get_cell_name(cell, design.factors):
                    error.args = (f"With {label}: {error}",)
                raise
            if design.outcome not in outcomes:
                outcomes.update(_get_available_metrics(job.get_config(cell)))
                raise create_unknown_name_error("outcome", str(design.outcome), outcomes)
        design.maximise = [True] * len(job.cells)
        for block in blocks:
            if len({signs_by_cell[cell][0] for cell in block if cell in signs_by_cell}) > 1:
                raise SettingError(
                    "Some of these settings maximise and some minimise, so they cannot be compared."
                )
            for cell in block:
                design.maximise[cell] = signs_by_cell[block[0]][0] > 0
        design.objective_signs = {str(block[0]): signs_by_cell[block[0]] for block in blocks}


def _count_trials(config: RunConfig) -> int:
    evaluate, _, keywords = unwrap_partial(config.toolbox.evaluate)
    return (
        int(keywords.get("trials", evaluate.trials))
        if isinstance(evaluate, SimulatedEvaluation)
        else 1
    )


def _sample_cells(cell_count: int) -> range:
    return range(0, cell_count, -(-cell_count // _MAX_VALIDATED_CELLS))


def _drop_search_settings(subject: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` without those of the algorithm and its operators."""
    names = _SEARCH_SETTINGS.union(*(algorithm.model_fields for algorithm in ALGORITHMS.values()))
    return {
        name: value
        for name, value in settings.items()
        if (prefix := name.partition(".")[0]) not in names or get_problem_field(subject, prefix)
    }


def _find_problem_factors(levels: Levels, configs: Collection[RunConfig]) -> list[str]:
    """Return the factors that change the problem, directly or through levels that are dicts."""

    def is_problem_setting(name: str) -> bool:
        return name == "problem" or any(
            get_problem_field(config.problem, name) for config in configs
        )

    def sets_only_problem(level: object) -> bool:
        return isinstance(level, dict) and all(map(is_problem_setting, level))

    return [
        name
        for name, factor_levels in levels.items()
        if is_problem_setting(name)
        or (all(map(sets_only_problem, factor_levels.values())) and any(factor_levels.values()))
    ]


def _get_default_outcome(cell: CellSpec, base_config: RunConfig) -> str:
    if cell.settings.get("reference") or base_config.options.reference:
        return "hypervolume"
    return base_config.defaults.outcome or "best_fitness"


def _get_available_metrics(config: RunConfig) -> Collection[str]:
    return config.toolbox.metrics


def _add_metric(settings: dict[str, Any], outcome: str, base_config: RunConfig) -> None:
    """Add `outcome` to the metrics in `settings`, if it is an optional metric of the toolbox."""
    if outcome in _get_available_metrics(base_config) and outcome not in base_config.metrics:
        # By name, since a factor may change the problem that the metric belongs to.
        settings["metrics"] = parse_metric_choices(settings.get("metrics")) | {outcome: outcome}


def _get_default_budget(base_config: RunConfig) -> dict[str, int]:
    if base_config.algorithm.detects_convergence:
        return {}
    termination = base_config.defaults.termination
    if termination.evaluations is not None or termination.seconds is not None:
        return termination.model_dump(include=set(_BUDGET_SETTINGS), exclude_none=True)
    generation_count = base_config.defaults.generation_count
    # In a simulation a generation is a time step, and all cells get the same number.
    if base_config.defaults.budget == "generations":
        return {"generations": generation_count}
    initial_population = base_config.initial_population
    population_size: int = (
        (None if initial_population is None else len(initial_population))
        or base_config.options.population
        or resolve_sampler(base_config.toolbox).registered_size
        or DEFAULT_POPULATION_SIZE
    )
    return {"evaluations": population_size * (1 + generation_count)}
