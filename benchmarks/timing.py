"""Times two things in turn, so that a change in the machine's load touches both."""

import os
import pickle
import statistics
import subprocess
import sys
import time
from pathlib import Path


def pin_to_one_core():
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def measure_seconds(work, *arguments):
    start_time = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start_time


def create_timer(work):
    return lambda seed: measure_seconds(work, seed)


def compare_timings(name, time_evosoc, time_peer, target, repeats=5):
    """Each timer takes a seed and returns seconds. Its first call is a warm-up."""
    times = [(time_evosoc(seed), time_peer(seed)) for seed in range(repeats + 1)][1:]
    own, peer = (statistics.median(side) for side in zip(*times, strict=True))
    print(
        f"| {name} | {own:.3g} s | {peer:.3g} s | "
        f"{peer / own:,.{0 if peer > 20 * own else 2}f}x | {target} |",
        flush=True,
    )


def print_header():
    print("| Workload and peer | evosoc | Peer | Ratio | Target |\n|---|--:|--:|--:|--:|")


def run_python(*arguments):
    """Runs a new interpreter, with bytecode cached as it is for users."""
    environment = {
        key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"
    }
    return subprocess.check_output(
        [sys.executable, *map(str, arguments)], text=True, env=environment
    )


class PeerInterpreter:
    """Calls the functions of older_peers.py in another Python, which times them itself."""

    def __init__(self, interpreter):
        self.process = subprocess.Popen(
            [interpreter, Path(__file__).with_name("older_peers.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            preexec_fn=pin_to_one_core,
        )

    def call(self, name, *arguments):
        """Its seconds and its value."""
        pickle.dump((name, arguments), self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def seconds(self, name, *arguments):
        return self.call(name, *arguments)[0]


def add_interpreter_option(parser, option, required=False):
    needs = {
        "--geatpy": "a Python 3.10 with geatpy and numpy<2",
        "--older": "a Python 3.13 with pygmo, pyoperon, scikit-learn and elkai",
    }
    parser.add_argument(
        option, type=PeerInterpreter, metavar="PYTHON", help=needs[option], required=required
    )
