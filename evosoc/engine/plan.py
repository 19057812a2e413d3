"""The report of how a run executed each slot of its toolbox."""

from dataclasses import dataclass

_PATH_DESCRIPTIONS = {
    "evosoc": "evosoc, on the whole population",
    "twin": "compiled equivalent, on the whole population",
    "foreign": "as written, on DEAP individuals",
}


@dataclass(frozen=True, repr=False)
class ExecutionPlan:
    """How a run executed each slot. Index it with a slot's name to get the execution path.

    Examples
    --------
    >>> evosoc.run(problems.OneMax(), generations=1, seed=1).plan["mate"]
    'evosoc'
    """

    paths: dict[str, str]
    """For each slot: "evosoc" (a whole-population operator), "twin" (the compiled equivalent of a
    DEAP operator) or "foreign" (the function as written, called per individual)."""
    operators: dict[str, str]
    """For each slot, the function and its settings as text."""
    genomes: str
    """A description of how the genomes were stored."""
    fitness: str
    """The fitness type: "deterministic", "noisy" or "relative"."""
    notes: tuple[str, ...]
    """Conditions that affect how the result should be read."""

    def __getitem__(self, slot: str) -> str:
        return self.paths[slot]

    def __repr__(self) -> str:
        width = max(map(len, self.operators.values()), default=0)
        lines = [
            f"{slot:<11} {self.operators[slot]:<{width}}  {_PATH_DESCRIPTIONS[path]}"
            for slot, path in self.paths.items()
        ]
        lines += [f"genomes     {self.genomes}", f"fitness     {self.fitness}"]
        return "\n".join(lines + [f"note        {note}" for note in self.notes])
