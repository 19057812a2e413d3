"""Times the table reader against pandas.read_csv on generated files of a million rows.

Run: python benchmarks/reading.py
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import pin_to_one_core

from evosoc.problems.regression.table import TableProblem

REPEAT_COUNT = 5


def generate_files(row_count: int) -> Iterator[tuple[str, bytes, dict[str, Any], dict[str, Any]]]:
    """Yield each file's description and content, our settings, and the options pandas needs."""
    rng = np.random.default_rng(0)
    floats = pd.DataFrame(rng.normal(size=(row_count, 5)).round(5), columns=list("abcdy"))
    clean = floats.to_csv(index=False).encode()
    yield "Five columns of floats", clean, {}, {}
    integers = pd.DataFrame(rng.integers(0, 100, (row_count, 2)), columns=list("xy"))
    yield "Two columns of small integers", integers.to_csv(index=False).encode(), {}, {}
    european = floats.rename(columns={"a": "Größe"}).to_csv(index=False, sep=";", decimal=",")
    options = {"sep": ";", "decimal": ",", "encoding": "cp1252"}
    yield "Semicolons, decimal commas, Windows-1252", european.encode("cp1252"), {}, options
    yield (
        "A title, a blank row and a note",
        b"Trial\n" + clean + b"\nSource: us\n",
        {},
        {"skiprows": 1},
    )
    mixed = floats.mask(rng.random(floats.shape) < 0.01).assign(
        day=(np.datetime64("2020-01-01") + np.arange(row_count) // 500).astype(str),
        city=rng.choice(["Köln", "Oslo", "New York"], row_count),
    )
    content = mixed.to_csv(na_rep="NA").encode()
    yield "An index, dates, text and NA", content, {}, {}
    yield "The same, with the date as a predictor", content, {"columns": ["day", "a"]}, {}
    grouped = floats.assign(y=[f"{value:,}" for value in rng.integers(0, 10**7, row_count)])
    yield "Grouped digits", grouped.to_csv(index=False).encode(), {}, {"thousands": ","}


def measure_cpu_seconds(function: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    """Return the CPU time of one call."""
    start = time.process_time()
    function(*arguments, **keywords)
    return time.process_time() - start


def main() -> None:
    """Print the median times of interleaved reads, and their ratio."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    row_count = parser.parse_args().rows
    pin_to_one_core()
    print("| File | evosoc | `pandas.read_csv` | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        for description, content, settings, options in generate_files(row_count):
            path.write_bytes(content)
            times = [
                (
                    measure_cpu_seconds(TableProblem(data=path, **settings).load_table),
                    measure_cpu_seconds(pd.read_csv, path, **options),
                )
                for _ in range(REPEAT_COUNT + 1)
            ]
            # The first pair includes imports.
            seconds, peer_seconds = map(statistics.median, zip(*times[1:], strict=True))
            ratio = seconds / peer_seconds
            print(f"| {description} | {seconds:.2f} s | {peer_seconds:.2f} s | {ratio:.2f} |")


if __name__ == "__main__":
    main()
