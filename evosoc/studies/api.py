"""`compare` and `sweep`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

from evosoc.errors import SettingError, format_value
from evosoc.runner.settings import (
    AlgorithmChoice,
    Evolvable,
    PopulationChoice,
    RunSettings,
    is_evolvable,
)
from evosoc.studies.analysis.comparison import Comparison
from evosoc.studies.design import Factors, Preference, parse_levels
from evosoc.studies.execution.runner import (
    DEFAULT_REPLICATES,
    OutputPath,
    StudyOptions,
    Workers,
    execute_study,
)
from evosoc.studies.planning import AnalysisOptions, StudyPlan
from evosoc.studies.study import Study

type Model = Evolvable | Callable[..., Any]
"""A toolbox, a problem, or a function that returns a number or a dict of numbers."""

_MAX_COMPARED_CELLS = 200


def compare(
    subject: Evolvable | Sequence[Evolvable] | Mapping[str, Evolvable] | None,
    /,
    factors: Factors | None = None,
    *,
    replicates: int = DEFAULT_REPLICATES,
    seed: int | None = None,
    outcome: str | None = None,
    better: Preference | None = None,
    paired: bool = True,
    control: bool = False,
    workers: Workers = None,
    out: OutputPath = None,
    progress: bool | None = None,
    algorithm: AlgorithmChoice | None = None,
    population: PopulationChoice | None = None,
    generations: int | None = None,
    evaluations: int | None = None,
    seconds: float | None = None,
    target: float | str | None = None,
    stall: int | None = None,
    **settings: Unpack[RunSettings],
) -> Comparison:
    """Run every combination of the factors' levels repeatedly, and test which one is best.

    Parameters
    ----------
    subject
        A toolbox or a problem. With several, in a list or by name in a dict, the settings are
        compared on each problem and then ranked across the problems.
    factors
        `{setting: levels}`, for any setting of `evosoc.run` or of the problem. The levels are a
        list or `{label: level}`. A level that is a dict sets several settings at once.
    replicates
        The number of runs of each combination.
    seed
        The seed from which those of the runs derive. By default it is the one stored in `out`, or
        a new one, and `study.seed` holds it.
    outcome
        The value to compare: "best_fitness", the last value of a history column, "evaluations" or
        "seconds". The default is "evaluations_to_target" with a `target`, "hypervolume" with
        several objectives, and otherwise the problem's own outcome or "best_fitness".
    better
        The direction of `outcome`: "higher" or "lower". Fitness follows the problem, and costs are
        better if lower. Any other outcome has no winner without this argument.
    paired
        Whether all combinations share each replicate's seed, and therefore its initial population.
        That selects the Wilcoxon signed-rank test instead of the Mann-Whitney U test.
    control
        Whether to add random search with the same budget.
    workers
        A number of processes, a Dask client, or the address of a Dask scheduler. By default all
        cores are used if the study is long enough to gain from them.
    out
        An output directory for the results and the report. The same call resumes there.
    progress
        Whether to show a progress bar. By default one appears in a terminal after two seconds.
    algorithm, population
        As for `evosoc.run`, for all runs.
    generations, evaluations, seconds, target, stall
        The termination criteria of every run, as for `evosoc.run`. By default all runs get the
        same number of evaluations, or of time steps in a simulation.
    **settings
        Other settings of `evosoc.run` or of the problem, for all runs.

    Returns
    -------
    Comparison
        A run that raises an exception is recorded as failed, and the others continue. After
        Ctrl-C the study holds the runs that had finished.

    Raises
    ------
    SettingError
        If a factor, a level or a setting is invalid. That is checked before any run.
    StorageError
        If `out` holds the results of another study, or cannot be written.

    Examples
    --------
    >>> study = evosoc.compare(
    ...     problems.OneMax(length=60),
    ...     {"select": ["tournament", "random"]},
    ...     population=20,
    ...     evaluations=300,
    ...     replicates=8,
    ...     seed=1,
    ... )
    >>> study.winner
    'tournament'
    """
    options = StudyOptions(
        replicates=replicates, seed=seed, workers=workers, out=out, progress=progress
    )
    analysis = AnalysisOptions(outcome=outcome, better=better, paired=paired, control=control)
    named_settings = {
        "algorithm": algorithm,
        "population": population,
        "generations": generations,
        "evaluations": evaluations,
        "seconds": seconds,
        "target": target,
        "stall": stall,
    }
    run_settings = {name: value for name, value in named_settings.items() if value is not None}
    levels = parse_levels(factors or {})
    if isinstance(subject, Mapping | list | tuple):
        levels = parse_levels({"problem": subject}) | levels
        subject = None
    elif subject is not None and not is_evolvable(subject):
        raise SettingError(
            "compare requires a toolbox, or a problem such as problems.OneMax(), got "
            f"{format_value(subject)}. For a plain function, use sweep."
        )
    plan = StudyPlan(
        subject, levels, run_settings | settings, options.replicates, analysis, is_comparison=True
    )
    cell_count = max(map(len, plan.design.group_cells_by_block().values()))
    if cell_count > _MAX_COMPARED_CELLS:
        raise SettingError(
            f"compare tests every pair of settings, and accepts at most {_MAX_COMPARED_CELLS} for "
            f"each problem, got {cell_count:,}. Use sweep."
        )
    return execute_study(Comparison, plan, options)


def sweep(
    model: Model,
    factors: Factors,
    *,
    replicates: int = DEFAULT_REPLICATES,
    seed: int | None = None,
    outcome: str | None = None,
    workers: Workers = None,
    out: OutputPath = None,
    progress: bool | None = None,
    **settings: Unpack[RunSettings],
) -> Study:
    """Run a model repeatedly at every combination of the factors' levels: a parameter sweep.

    Parameters
    ----------
    model
        A toolbox, a problem, or a function that takes the factors and `settings` as keywords and
        returns a number or a dict of numbers. A function is passed an integer `seed` or a
        `numpy.random.Generator` `rng` if it has such a parameter, and the global generators are
        seeded for it.
    factors
        `{setting: levels}`. The levels are a list or `{label: level}`.
    replicates
        The number of runs of each combination. All combinations share each replicate's seed.
    outcome
        The value that `study.summary` and the figures show. For a function the default is the
        first value that it returns; a bare number is called "value".
    seed, workers, out, progress
        As for `evosoc.compare`.
    **settings
        Settings of `evosoc.run` or of the problem, or arguments of the function, for all runs.

    Returns
    -------
    Study

    Examples
    --------
    >>> def compute_area(width, height):
    ...     return width * height
    >>> study = evosoc.sweep(compute_area, {"width": [1, 2, 3]}, height=2, replicates=1, seed=1)
    >>> study.runs["value"].tolist()
    [2, 4, 6]
    """
    options = StudyOptions(
        replicates=replicates, seed=seed, workers=workers, out=out, progress=progress
    )
    analysis = AnalysisOptions(outcome=outcome)
    plan = StudyPlan(model, parse_levels(factors), dict(settings), options.replicates, analysis)
    return execute_study(Study, plan, options)
