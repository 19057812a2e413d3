"""A result as text and as files."""

import json
from pathlib import Path

lazy import pandas as pd

from evosoc.core.problem import Problem
from evosoc.core.serialization import to_json_value
from evosoc.io.files import write_csv
from evosoc.runner.result import Result


def format_result(result: Result, problem: Problem | None) -> list[str]:
    """Return the lines of the problem's summary, the last value of each metric, and the notes."""
    return [
        *(problem or Problem()).format_summary(result),
        *(
            f"{name.replace('_', ' ').capitalize()}: {value:.6g}"
            for name, value in result.metrics.items()
        ),
        *(f"Note: {note}" for note in result.notes),
    ]


def export_result(result: Result, directory: Path) -> None:
    """Write history.csv, runs.csv and, for several objectives, front.csv."""
    write_csv(directory / "history.csv", pd.DataFrame({"run": 0, **result.history}))
    summary = {
        "run": 0,
        "seed": result.seed,
        **result.get_summary(),
        "best_genome": json.dumps(to_json_value(result.best)),
    }
    write_csv(directory / "runs.csv", pd.DataFrame([summary]))
    if result.scores.ndim > 1:
        columns = [f"objective_{index + 1}" for index in range(result.scores.shape[1])]
        front = pd.DataFrame(result.front_scores, columns=columns)
        genomes = [json.dumps(to_json_value(individual)) for individual in result.front]
        write_csv(directory / "front.csv", front.assign(genome=genomes))
