"""The implementations of the commands. Those that can fail in part return an exit status."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import evosoc
from evosoc.cli.output import EXIT_FAILED_RUNS, EXIT_INTERRUPTED, EXIT_SUCCESS, print_json
from evosoc.core.overrides import parse_factors, parse_settings, split_items
from evosoc.core.problem import Problem
from evosoc.errors import SettingError
from evosoc.io.files import write_atomically
from evosoc.runner.report import format_result
from evosoc.runner.result import Result
from evosoc.runner.settings import configure_problem, get_problem_field
lazy from evosoc.plots.protocols import get_draw_function
lazy from evosoc.plots.style import render_figure
lazy from evosoc.problems.reproductions import REPRODUCTIONS
lazy from evosoc.storage.output_directory import validate_parent_directory
lazy from evosoc.studies.analysis.comparison import Comparison
lazy from evosoc.studies.execution.runner import reuse_workers
lazy from evosoc.studies.reporting import report
lazy from evosoc.studies.study import Study

_REPORT_FILE_NAME = "report.html"
_RESULT_FIELDS = ("best_fitness", "generations", "evaluations", "seconds", "seed", "stopped_by")


def _resolve_problem(
    name: str, assignments: list[str] | None, options: Mapping[str, Any]
) -> tuple[Problem, dict[str, Any]]:
    """Return the configured problem, and the remaining settings from `--set` and the options."""
    settings = parse_settings(assignments)
    options = {key: value for key, value in options.items() if value is not None}
    # `--target` is always a fitness, whereas `--set target` may be a column of the problem's data.
    criteria = {"target": options.pop("target")} if "target" in options else {}
    settings = _merge_options(settings, options)
    if "data" in settings and not get_problem_field(name, "data"):
        raise SettingError(
            f"{name} reads no data file. Leave out --data, and use --set for its settings."
        )
    problem, run_settings = configure_problem(name, settings, is_text=True)
    return problem, _merge_options(run_settings, criteria)


def _merge_options(settings: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    if duplicates := settings.keys() & options.keys():
        name = min(duplicates)
        raise SettingError(f"{name} is given by both --{name} and --set. Give it once.")
    return options | settings


def run_problem(name: str, assignments: list[str] | None, as_json: bool, **options: Any) -> int:
    """Run one problem, print its result, and return the exit status."""
    problem, settings = _resolve_problem(name, assignments, options)
    result = evosoc.run(problem, **settings)
    out = settings.get("out")
    if out is not None:
        _save_problem_files(problem, result, Path(out).expanduser())
    if as_json:
        fields = {key: getattr(result, key) for key in _RESULT_FIELDS}
        if result.scores.ndim > 1:
            fields["front"] = result.front_scores.tolist()
        print_json(result.metrics | problem.get_json_fields(result.best) | fields)
    else:
        print(
            f"{name}: {result.generations:,} generations and {result.evaluations:,} evaluations in "
            f"{result.seconds:.2f} s; seed {result.seed}; stopped by {result.stopped_by}."
        )
        print(*format_result(result, problem), sep="\n")
        if out is not None:
            figure_names = sorted(path.name for path in Path(out).expanduser().glob("*.png"))
            _print_output_location(out, f"{', '.join(figure_names)} and the other files")
    return EXIT_INTERRUPTED if result.stopped_by == "interrupt" else EXIT_SUCCESS


def _save_problem_files(problem: Problem, result: Result, directory: Path) -> None:
    result.plot(directory / "history.png")
    if type(problem).save is Problem.save and (draw := get_draw_function(problem, result)):
        render_figure(draw, directory / "best.png")
    problem.save(result, directory)


def play_problem(name: str, assignments: list[str] | None, **options: Any) -> None:
    """Run one problem, and play one of its agents in the terminal."""
    problem, settings = _resolve_problem(name, assignments, options)
    evosoc.play(problem, **settings)


def compare_settings(
    names: str,
    factor_assignments: list[str] | None,
    assignments: list[str] | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Compare settings on one or more problems, print the study, and return the exit status."""
    factors = parse_factors(factor_assignments)
    problem_names = factors.pop("problem", None) or split_items(names) or [names]
    problems, settings = {}, dict[str, Any]()
    for name in problem_names:
        problems[name], run_settings = _resolve_problem(str(name), assignments, options)
        settings |= run_settings
    given_options = [key for key, value in options.items() if value is not None]
    if duplicates := factors.keys() & {*parse_settings(assignments), *given_options}:
        raise SettingError(f"{min(duplicates)} is given by both --vary and --set. Give it once.")
    if not factors and len(problems) == 1 and not settings.get("control"):
        raise SettingError("There is nothing to compare. Add, say, --vary select=tournament,rank.")
    subject = problems if len(problems) > 1 else next(iter(problems.values()))
    study = evosoc.compare(subject, factors, **settings)
    if as_json:
        print_json(_convert_study_to_json(study))
    else:
        _print_output_location(settings.get("out"), _REPORT_FILE_NAME)
        print(study)
    return _get_exit_status(study)


def _convert_study_to_json(study: Comparison) -> dict[str, Any]:
    sections = study.get_sections() if study.successful_records else ()
    return {
        "verdict": study.verdict,
        "winner": study.winner,
        "outcome": study.outcome,
        "seed": study.seed,
        "runs": len(study.records),
        "failed": study.failed_count,
        "notes": study.notes,
        **{section.name: section.table.to_dict("records") for section in sections},
    }


def reproduce_experiments(
    name: str, out: Path | None, as_json: bool, workers: str | None, **options: Any
) -> int:
    """Run one reproduction or all of them, print the verdicts, and return the exit status."""
    is_all = name.strip().lower() == "all"
    if is_all and out is not None:
        out = out.expanduser()
        validate_parent_directory(out, REPRODUCTIONS, _REPORT_FILE_NAME)
    studies = []
    with reuse_workers(workers) if is_all else contextlib.nullcontext(workers) as pool:
        for reproduction_name in REPRODUCTIONS if is_all else [name]:
            directory = out / reproduction_name if out and is_all else out
            study = evosoc.reproduce(reproduction_name, out=directory, workers=pool, **options)
            studies.append(study)
            if not as_json:
                print(study, end="\n\n")
            if not study.is_complete:
                break
    if is_all and out is not None:
        write_atomically(out / _REPORT_FILE_NAME, report.render_page(studies).encode())
    if as_json:
        print_json([study.to_dict() for study in studies])
    elif out is None:
        print("Add --out DIR to keep the figure, the tables and a report.")
    elif is_all:
        _print_output_location(out, _REPORT_FILE_NAME)
    else:
        _print_output_location(out, f"{_REPORT_FILE_NAME} and {studies[0].design.title}.png")
    return max(map(_get_exit_status, studies))


def _print_output_location(out: Path | None, file_names: str) -> None:
    if out is not None:
        print(f"Saved in {out}: see {file_names}.")


def _get_exit_status(study: Study) -> int:
    if not study.is_complete:
        return EXIT_INTERRUPTED
    return EXIT_FAILED_RUNS if study.failed_count else EXIT_SUCCESS
