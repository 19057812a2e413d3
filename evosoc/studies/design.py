"""The runs of a study. A design is plain data, so it is stored with the results."""

import dataclasses
import functools
import itertools
import math
import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from evosoc.core.partials import unwrap_partial
from evosoc.core.settings import Settings, format_call, get_callable_name
from evosoc.errors import SettingError, format_value

Label = str | int | float | bool
type Factors = Mapping[str, Collection[Any] | Mapping[Any, Any]]
"""For each factor, its levels as a list or as {label: level}."""
type Levels = dict[str, dict[Label, Any]]
"""For each factor, its levels by label."""
type Preference = Literal["higher", "lower"]
type SensitivityMethod = Literal["sobol", "morris"]

CONTROL_LABEL = "random search"
DEFAULT_MEASURE = "fitness"
MAX_RUN_COUNT = 2_000_000

_DETAIL_KEYS = {
    "control_cells": "controls",
    "problem_factors": "changes_problem",
    "costs": "costs",
    "benefits": "benefits",
    "objective_signs": "signs",
    "reference_points": "references",
    "budget_unit": "budget_unit",
    "has_equal_budgets": "has_equal_budgets",
    "measure": "measure",
    "is_simulation": "is_simulation",
    "source": "source",
    "sensitivity_method": "method",
    "unit_points": "unit",
    "is_single_run": "own_seed",
}
"""The fields that a manifest holds under "details", with their keys there."""


@dataclass
class Design:
    """The factors, cells and replicates of a study. A cell is one combination of levels.

    Attributes
    ----------
    title
        The name of the model.
    factors
        The names of the factors.
    cells
        For each cell, its label under each factor.
    replicates
        The number of runs of each cell.
    seed
        The seed from which those of the runs derive.
    groups
        For each cell, a group that shares each replicate's seed. None puts all cells in one group.
    blocks
        The factors that change the problem. Outcomes are compared only within their levels.
    outcome, better
        The value that is analysed, and its direction if the user gave one.
    maximise
        For each cell, the direction of its problem. Empty if the model is a plain function.
    target
        The target fitness, if there is one.
    budget
        The termination criteria, as text.
    control_cells
        The indices of the cells that run random search.
    problem_factors
        The factors that change the problem, but whose levels are tested against each other.
    costs, benefits
        The metrics for which lower, or higher, is better. `benefits` is None in format 1.
    objective_signs
        For each block, 1 or -1 for each objective. The key is its first cell's index, as text.
    reference_points
        The hypervolume reference points that were estimated from initial populations.
    budget_unit
        What the `evaluations` columns count: "evaluations" or "simulations".
    has_equal_budgets
        Whether the cells of each block have the same limit on evaluations.
    measure
        The name of the score, such as "fitness" or "profit".
    is_simulation
        Whether the generations are time steps of a population that does not evolve.
    source
        The publication that a reproduction tests.
    sensitivity_method, unit_points
        The method of a sensitivity analysis, and its cells in the unit hypercube.
    is_single_run
        Whether this describes one stored run, whose seed is `seed` itself.
    """

    title: str
    factors: list[str]
    cells: list[list[Label]]
    replicates: int
    seed: int = 0
    groups: list[int] | None = None
    blocks: list[str] = field(default_factory=list)
    outcome: str | None = None
    better: Preference | None = None
    maximise: list[bool] = field(default_factory=list)
    target: float | None = None
    budget: str = ""
    control_cells: Sequence[int] = ()
    problem_factors: Sequence[str] = ()
    costs: Sequence[str] = ()
    benefits: Sequence[str] | None = None
    objective_signs: dict[str, Sequence[float]] | None = None
    reference_points: Sequence[list[float]] = ()
    budget_unit: str = "evaluations"
    has_equal_budgets: bool = False
    measure: str = DEFAULT_MEASURE
    is_simulation: bool = False
    source: str = ""
    sensitivity_method: SensitivityMethod | None = None
    unit_points: Sequence[list[float]] = ()
    is_single_run: bool = False

    def __post_init__(self) -> None:
        validate_run_count(self.run_count)

    def to_manifest_entry(self) -> dict[str, Any]:
        """Return the design as a manifest stores it. Details with default values are omitted."""
        entry, details = {}, {}
        for design_field in dataclasses.fields(self):
            name, value = design_field.name, getattr(self, design_field.name)
            if name not in _DETAIL_KEYS:
                entry[name] = value
            elif value != design_field.default:
                details[_DETAIL_KEYS[name]] = value
        return entry | {"details": details}

    @classmethod
    def from_manifest_entry(cls, entry: Mapping[str, Any]) -> Self:
        """Return the design that `to_manifest_entry` describes."""
        values = dict(entry)
        details = values.pop("details", {})
        values |= {name: details[key] for name, key in _DETAIL_KEYS.items() if key in details}
        return cls(**values)

    @property
    def run_count(self) -> int:
        """The number of runs."""
        return len(self.cells) * self.replicates

    @property
    def paired(self) -> bool:
        """Whether all cells share each replicate's seed."""
        return self.groups is None

    @property
    def compared_factors(self) -> list[str]:
        """The factors that are not blocks."""
        return [name for name in self.factors if name not in self.blocks]

    def locate_run(self, run: int) -> tuple[int, int]:
        """Return a run's (replicate, cell). Added replicates never renumber the earlier runs."""
        return divmod(run, len(self.cells))

    def get_seed(self, run: int) -> int:
        """Return the seed of the run with the index `run`."""
        if self.is_single_run:
            return self.seed
        replicate, cell = self.locate_run(run)
        return _derive_seed(self.seed, replicate, self.groups[cell] if self.groups else 0)

    def get_label(self, cell: int, factor: str) -> Label:
        """Return the label of a cell's level of `factor`."""
        return self.cells[cell][self.factors.index(factor)]

    def get_cell_name(self, cell: int, factors: Iterable[str] | None = None) -> str:
        """Return a cell's labels under `factors`, by default `compared_factors`, as one string."""
        names = self.compared_factors if factors is None else factors
        labels = {name: self.get_label(cell, name) for name in names}
        if labels and all(label == CONTROL_LABEL for label in labels.values()):
            return CONTROL_LABEL
        return " + ".join(
            label if isinstance(label, str) else f"{name}={label}" for name, label in labels.items()
        )

    def group_cells_by_block(self) -> dict[str, list[int]]:
        """Return the indices of each problem's cells, by the problem's name."""
        blocks: dict[str, list[int]] = {}
        for cell in range(len(self.cells)):
            blocks.setdefault(self.get_cell_name(cell, self.blocks), []).append(cell)
        return blocks

    def exclude_controls(self, cells: Iterable[int]) -> list[int]:
        """Return those of `cells` that belong to the factorial design."""
        return [cell for cell in cells if cell not in self.control_cells]


@functools.lru_cache(maxsize=1024)
def _derive_seed(study_seed: int, replicate: int, group: int) -> int:
    # 48 bits, since a spreadsheet keeps only 15 digits.
    sequence = np.random.SeedSequence(study_seed, spawn_key=(replicate, group))
    return int(sequence.generate_state(1, np.uint64)[0]) >> 16


def validate_run_count(run_count: int) -> None:
    """Raise `SettingError` if `run_count` exceeds `MAX_RUN_COUNT`."""
    if run_count > MAX_RUN_COUNT:
        raise SettingError(
            f"This study has {run_count:,} runs, and the limit is {MAX_RUN_COUNT:,}. "
            "Use fewer levels or replicates."
        )


def parse_levels(factors: Factors) -> Levels:
    """Validate the user's `factors`, and give each level a unique label."""
    if not isinstance(factors, Mapping):
        raise SettingError(
            f"factors must be a dict {{name: levels}}, got factors={format_value(factors)}."
        )
    return {name: _label_levels(name, levels) for name, levels in factors.items()}


def _label_levels(factor: str, levels: Collection[Any]) -> dict[Label, Any]:
    if isinstance(levels, str) or not hasattr(levels, "__len__") or len(levels) == 0:
        raise SettingError(
            f"The factor {factor!r} requires a list of levels or {{label: level}}, got "
            f"{format_value(levels)}."
        )
    validate_run_count(len(levels))
    if isinstance(levels, set | frozenset):
        levels = sorted(levels, key=lambda level: str(create_label(level)))
    pairs = levels.items() if isinstance(levels, Mapping) else ((level, level) for level in levels)
    labelled: dict[Label, Any] = {}
    for key, level in pairs:
        label = base_label = create_label(key)
        occurrence = 1
        while label in labelled:
            occurrence += 1
            label = f"{base_label} #{occurrence}"
        labelled[label] = level
    return labelled


def list_cells(levels: Levels) -> list[list[Label]]:
    """Return the labels of every combination of levels. The last factor varies fastest."""
    validate_run_count(math.prod(map(len, levels.values())))
    return [list(cell) for cell in itertools.product(*levels.values())]


def create_label(value: Any) -> Label:
    """Return a number or a short string that identifies a level in tables and figures."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int):
        return value
    if isinstance(value, numbers.Real):
        # np.linspace gives 0.30000000000000004 for 0.3.
        return float(f"{float(value):.12g}")
    if isinstance(value, Settings):
        explicit = {name: setting for name, setting in value if name in value.model_fields_set}
        return format_call(type(value).__name__, explicit)
    if isinstance(value, tuple) and len(value) == 2 and callable(value[0]):
        value = functools.partial(value[0], **value[1])
    if callable(value):
        function, _, keywords = unwrap_partial(value)
        return format_call(get_callable_name(function), keywords)
    return "toolbox" if hasattr(value, "register") else format_value(value)
