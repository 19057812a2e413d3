"""The commands and their options. Their code is imported lazily, so that `--help` is fast."""

import importlib
import io
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from evosoc import __version__
from evosoc.cli.output import EXIT_INTERRUPTED, EXIT_USAGE_ERROR
from evosoc.errors import EvosocError, EvosocWarning, SettingError
lazy from evosoc.cli import commands, listing
lazy from evosoc.lab.server import open_lab

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _create_option(help_text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar, show_default=False)


ProblemArgument = Annotated[
    str, typer.Argument(metavar="PROBLEM", help="A name from `evosoc list`.")
]
DataOption = Annotated[
    Path | None, _create_option("A data file, for a problem that reads one.", metavar="FILE")
]
SetOption = Annotated[
    list[str] | None,
    _create_option(
        "Any setting, such as select=rank, select.size=3 or algorithm.steps=each.",
        "--set",
        metavar="NAME=VALUE",
    ),
]
ImportOption = Annotated[
    list[str] | None,
    _create_option(
        "A module or .py file that calls evosoc.register.", "--import", metavar="MODULE"
    ),
]
PopulationOption = Annotated[int | None, _create_option("The population size.", metavar="N")]
GenerationsOption = Annotated[
    int | None, _create_option("Stop after this many generations.", metavar="N")
]
EvaluationsOption = Annotated[
    float | None, _create_option("Stop within this many evaluations.", metavar="N")
]
SecondsOption = Annotated[
    float | None, _create_option("Stop after this many seconds.", metavar="S")
]
TargetOption = Annotated[float | None, _create_option("Stop at this best fitness.", metavar="F")]
SeedOption = Annotated[
    int | None, _create_option("The random seed. By default one is drawn and shown.", metavar="N")
]
OutOption = Annotated[
    Path | None,
    _create_option("The output directory. The same command resumes there.", metavar="DIR"),
]
JsonOption = Annotated[bool, _create_option("Print only JSON.", "--json")]
WorkersOption = Annotated[
    str | None,
    _create_option(
        "Processes, or a Dask scheduler's address. By default, all cores if that is faster.",
        metavar="N",
    ),
]


def _import_modules(names: list[str] | None) -> None:
    """Import each module by name, also from the working directory, or by the path of its file."""
    for name in names or ():
        path = Path(name).expanduser()
        directory, module_name = (
            (path.parent, path.stem) if path.suffix == ".py" else (Path(), name)
        )
        # Worker processes inherit `sys.path`, and so can import the module too.
        sys.path.insert(0, str(directory.resolve()))
        error = SettingError(f"--import {name}: there is no such module or file.")
        if not all(module_name.split(".")):
            raise error
        try:
            importlib.import_module(module_name)
        except ModuleNotFoundError as missing:
            if f"{module_name}.".startswith(f"{missing.name}."):
                raise error from None
            raise


@app.callback(invoke_without_command=True)
def _print_version(
    version: Annotated[bool, _create_option("Show the version.", "--version")] = False,
) -> None:
    """Evolutionary computation for social simulation."""
    if version:
        print(f"evosoc {__version__}")


@app.command("list")
def list_components(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Show the settings of this entry.")
    ] = None,
    modules: ImportOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the problems, operators, algorithms and reproductions."""
    _import_modules(modules)
    listing.print_catalogue(name, as_json)


@app.command()
def run(
    problem: ProblemArgument,
    data: DataOption = None,
    assignments: SetOption = None,
    population: PopulationOption = None,
    generations: GenerationsOption = None,
    evaluations: EvaluationsOption = None,
    seconds: SecondsOption = None,
    target: TargetOption = None,
    seed: SeedOption = None,
    out: OutOption = None,
    modules: ImportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Evolve one problem once."""
    _import_modules(modules)
    exit_status = commands.run_problem(
        problem,
        assignments,
        as_json,
        data=data,
        population=population,
        generations=generations,
        evaluations=evaluations,
        seconds=seconds,
        target=target,
        seed=seed,
        out=out,
    )
    raise typer.Exit(exit_status)


@app.command()
def compare(
    problem: Annotated[
        str, typer.Argument(metavar="PROBLEM", help="A name, or several separated by commas.")
    ],
    vary: Annotated[
        list[str] | None, _create_option("A setting and its levels.", metavar="NAME=A,B,...")
    ] = None,
    replicates: Annotated[
        int | None, _create_option("Runs of each setting; 30 by default.", metavar="N")
    ] = None,
    outcome: Annotated[
        str | None,
        _create_option("The column to compare, such as mean or diversity.", metavar="NAME"),
    ] = None,
    control: Annotated[
        bool, _create_option("Add random search on the same budget.", "--control")
    ] = False,
    workers: WorkersOption = None,
    data: DataOption = None,
    assignments: SetOption = None,
    population: PopulationOption = None,
    generations: GenerationsOption = None,
    evaluations: EvaluationsOption = None,
    seconds: SecondsOption = None,
    target: TargetOption = None,
    seed: SeedOption = None,
    out: OutOption = None,
    modules: ImportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Test which combination of settings does best."""
    _import_modules(modules)
    exit_status = commands.compare_settings(
        problem,
        vary,
        assignments,
        as_json,
        data=data,
        population=population,
        generations=generations,
        evaluations=evaluations,
        seconds=seconds,
        target=target,
        seed=seed,
        out=out,
        replicates=replicates,
        outcome=outcome,
        control=control or None,
        workers=workers,
    )
    raise typer.Exit(exit_status)


@app.command()
def reproduce(
    name: Annotated[str, typer.Argument(metavar="NAME|all", help="A name from `evosoc list`.")],
    runs: Annotated[
        int | None,
        _create_option("The number of runs. The default gives stable verdicts.", metavar="N"),
    ] = None,
    seed: SeedOption = None,
    workers: WorkersOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Repeat a published experiment, and test its claims."""
    raise typer.Exit(
        commands.reproduce_experiments(name, out, as_json, workers, runs=runs, seed=seed)
    )


@app.command()
def lab(
    problem: Annotated[
        str, typer.Argument(metavar="[PROBLEM]", help="The initial problem.", show_default=False)
    ] = "axelrod",
    data: DataOption = None,
    seed: SeedOption = None,
    port: Annotated[int, _create_option("By default, any free port.", metavar="N")] = 0,
    no_browser: Annotated[bool, _create_option("Only print the address.", "--no-browser")] = False,
    modules: ImportOption = None,
) -> None:
    """Watch a model in your browser, and change its settings."""
    _import_modules(modules)
    open_lab(problem, data=data, seed=seed, port=port, browser=not no_browser)


@app.command()
def play(
    problem: Annotated[str, typer.Argument(metavar="PROBLEM", help="Such as axelrod or cournot.")],
    turns: Annotated[int, _create_option("The number of rounds; 10 by default.", metavar="N")] = 10,
    assignments: SetOption = None,
    generations: GenerationsOption = None,
    seed: SeedOption = None,
    modules: ImportOption = None,
) -> None:
    """Evolve a model, and then play one of its agents."""
    _import_modules(modules)
    commands.play_problem(problem, assignments, generations=generations, seed=seed, turns=turns)


def _print_warning(message: Warning | str, *location: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def _format_user_error(error: Exception) -> str | None:
    """Return the message for an error in the user's input, or None if it needs a traceback."""
    if isinstance(error, EvosocError):
        return f"Error: {error}"
    if isinstance(error, MemoryError):
        return f"Error: {error} There is not enough memory. Reduce the population or problem size."
    # typer does not export the class of its usage errors.
    if hasattr(error, "format_message"):
        message: str = error.format_message()
        return f"Error: {message} See evosoc --help." if sys.argv[1:] else message
    has_user_code = any(argument.startswith("--import") for argument in sys.argv)
    if hasattr(error, "__notes__") and not has_user_code:
        # One of DEAP's operators, chosen by name, does not support the genomes.
        return f"Error: {error}\n{error.__notes__[0]} Choose another operator."
    return None


def main() -> None:
    """Run the command, and exit with 1 if runs failed, 2 for invalid input, or 130 on Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name in the data that the terminal cannot encode must not cost the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _print_warning  # type: ignore[assignment]
        warnings.simplefilter("default", EvosocWarning)
        try:
            sys.exit(app(prog_name="evosoc", standalone_mode=False))
        except typer.Abort:
            sys.exit(EXIT_INTERRUPTED)
        except Exception as error:
            if (message := _format_user_error(error)) is None:
                raise
    print(message, file=sys.stderr)
    sys.exit(EXIT_USAGE_ERROR)
