"""A run as the lab's controls specify it, and the command and script that repeat it."""

import inspect
import shlex
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic.fields import FieldInfo

from evosoc.core.overrides import parse_settings
from evosoc.core.registry import find_problem_class, find_registered
from evosoc.plots.protocols import SupportsLabSettings
from evosoc.runner.config import RunConfig, resolve_run_config
from evosoc.runner.settings import (
    SLOTS,
    Evolvable,
    configure_problem,
    get_problem_class,
    split_settings,
)

_SCRIPT_MODULE = "__main__"


@dataclass(frozen=True)
class RunRequest:
    """The problem, the settings and the seed that a tab has chosen.

    The parameter `user_problem` of the methods is the problem or toolbox that `open_lab` received,
    or None if it received a name.
    """

    problem_name: str | None
    """The name of a built-in or registered problem, or None for `user_problem`."""
    overrides: Mapping[str, str]
    """The settings that differ from their defaults. They are `--set` text and go through its
    parser, so that the displayed command has the same meaning."""
    seed: int

    @classmethod
    def create(
        cls,
        problem_name: str | None,
        user_problem: Evolvable | None,
        seed: int,
        overrides: Mapping[str, str],
    ) -> Self:
        """Create a request from the problem's `lab_settings`, updated with `overrides`."""
        problem_class = get_problem_class(problem_name or user_problem)
        if isinstance(problem_class, SupportsLabSettings):
            initial_texts = {name: str(value) for name, value in problem_class.lab_settings.items()}
            overrides = {**initial_texts, **overrides}
        return cls(problem_name, overrides, seed)

    def filter_overrides(self, names: Container[str]) -> Self:
        """Return a copy that has only the overrides in `names`."""
        overrides = {name: text for name, text in self.overrides.items() if name in names}
        return replace(self, overrides=overrides)

    @property
    def assignments(self) -> list[str]:
        """The overrides as NAME=VALUE."""
        return [f"{name}={text}" for name, text in self.overrides.items()]

    def get_subject(self, user_problem: Evolvable | None) -> Any:
        """Return the problem class, problem or toolbox to run."""
        return user_problem if self.problem_name is None else find_problem_class(self.problem_name)

    def get_problem_fields(self, user_problem: Evolvable | None) -> dict[str, FieldInfo]:
        """Return the problem's fields, with inherited ones last. A toolbox has none."""
        problem_class = get_problem_class(self.get_subject(user_problem))
        if problem_class is None:
            return {}
        fields = problem_class.model_fields
        names = [name for base in problem_class.__mro__ for name in inspect.get_annotations(base)]
        return {name: fields[name] for name in names if name in fields}

    def resolve_config(self, user_problem: Evolvable | None) -> RunConfig:
        """Return the configuration that the command line would resolve."""
        subject, run_settings = configure_problem(
            self.get_subject(user_problem), parse_settings(self.assignments), is_text=True
        )
        return resolve_run_config(subject, run_settings)

    @property
    def has_command(self) -> bool:
        """Whether the command line can import everything that the run needs."""
        return self.problem_name is not None and _SCRIPT_MODULE not in self._list_user_modules()

    def format_command(self, generations: int) -> str:
        """Return the shell command that repeats the run, or "" if there is none."""
        if not self.has_command:
            return ""
        arguments = ["evosoc", "run", self.problem_name]
        arguments += ["--seed", str(self.seed), "--generations", str(generations)]
        for module_name in self._list_user_modules():
            arguments += ["--import", module_name]
        for assignment in self.assignments:
            arguments += ["--set", assignment]
        return shlex.join(map(str, arguments))

    def format_script(self, user_problem: Evolvable | None, generations: int) -> str:
        """Return the Python code that repeats the run."""
        subject = self.get_subject(user_problem)
        problem_settings, run_settings = split_settings(
            subject, parse_settings(self.assignments), is_text=True
        )
        arguments = _format_arguments(problem_settings)
        if self.problem_name is None and isinstance(subject, type):
            model = f"{subject.__name__}({arguments})"
        elif self.problem_name is None:
            model = f"problem.replace({arguments})" if arguments else "problem"
        elif find_registered("problem", self.problem_name):
            model = f"evosoc.problems.PROBLEMS[{self.problem_name!r}]({arguments})"
        else:
            model = f"evosoc.problems.{subject.__name__}({arguments})"
        module_names = self._list_user_modules()
        lines = [f"import {name}" for name in ("evosoc", *module_names) if name != _SCRIPT_MODULE]
        lines.append("")
        if self.problem_name is None:
            lines.append("# With what you gave to open_lab:")
        if _SCRIPT_MODULE in module_names:
            lines.append("# After your calls of evosoc.register:")
        run_settings = {"seed": self.seed, "generations": generations} | run_settings
        lines.append(f"model = {model}")
        lines.append(f"result = evosoc.run(model, {_format_arguments(run_settings)})")
        return "\n".join(lines) + "\n"

    def _list_user_modules(self) -> list[str]:
        """Return the modules that define the registered components of this request."""
        components = [
            find_registered("problem", self.problem_name or ""),
            find_registered("algorithm", self.overrides.get("algorithm", "")),
            *(find_registered("operator", self.overrides.get(slot, "")) for slot in SLOTS),
        ]
        return sorted(
            {
                getattr(component, "function", component).__module__
                for component in components
                if component is not None
            }
        )


def _format_arguments(settings: Mapping[str, Any]) -> str:
    dotted_settings = {name: value for name, value in settings.items() if not name.isidentifier()}
    arguments = [f"{name}={value!r}" for name, value in settings.items() if name.isidentifier()]
    if dotted_settings:
        arguments.append(f"**{dotted_settings!r}")
    return ", ".join(arguments)
