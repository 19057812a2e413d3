"""Kernels under numba's options, in several threads, and across edits of their dependencies."""

import json
import os
import subprocess
import sys
import threading
import types

import numba
import numpy as np
import pytest

from evosoc.numerics import jit
from evosoc.problems.crowd import motion


def run_script(script, directory, **environment):
    command = [sys.executable, "-B", "-W", "error", "-c", script]
    environment = os.environ | environment
    return subprocess.check_output(command, cwd=directory, env=environment, text=True).strip()


def import_source(source, path):
    path.write_text(source)
    module = types.ModuleType(path.stem)
    module.__file__ = str(path)
    exec(compile(source, path, "exec"), vars(module))
    return module


CACHED_KERNELS = """
import numpy as np
import constants
from constants import SCALAR, TABLE, Pair
from evosoc.numerics.jit import jit_kernel

DERIVED = 2 * constants.BASE

@jit_kernel
def read_constants(pair):
    return [SCALAR + index for index in range(1)][0], TABLE[1000], DERIVED, constants.OTHER, pair.a
"""
CONSTANTS = """
import collections, numpy as np
SCALAR, BASE, OTHER = 1, 2, 3
TABLE = np.zeros(2000, int)
TABLE[1000] = 4
Pair = collections.namedtuple("Pair", "a b")
"""
READ_CONSTANTS = """
import cached_kernels as module
print(*module.read_constants(module.Pair(a=5, b=6)), len(module.read_constants.stats.cache_hits))
"""


@pytest.mark.slow
def test_cache_key_covers_imported_constants(tmp_path):
    (tmp_path / "cached_kernels.py").write_text(CACHED_KERNELS)

    def read_constants(old="", new=""):
        (tmp_path / "constants.py").write_text(CONSTANTS.replace(old, new))
        return run_script(READ_CONSTANTS, tmp_path, NUMBA_DISABLE_JIT="0")

    assert read_constants() == "1 4 4 3 5 0"
    assert read_constants() == "1 4 4 3 5 1"
    assert read_constants("1, 2, 3", "9, 2, 3") == "9 4 4 3 5 0"
    assert read_constants("1, 2, 3", "1, 9, 3") == "1 4 18 3 5 0"
    assert read_constants("1, 2, 3", "1, 2, 9") == "1 4 4 9 5 0"
    assert read_constants("= 4", "= 9") == "1 9 4 3 5 0"
    assert read_constants("a b", "b a") == "1 4 4 3 5 0"


NESTED_KERNELS = """
from evosoc.numerics.jit import jit_kernel

@jit_kernel
def add_two(value):
    return add_one(add_one(value))

@jit_kernel
def add_one(value):
    return value + 1
"""


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_concurrent_first_calls_wrap_each_kernel_once(tmp_path, monkeypatch):
    """The second thread calls a kernel while the first is halfway through the module."""
    module = import_source(NESTED_KERNELS, tmp_path / "nested_kernels.py")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    results, wrapped_names, create_callable = [], [], jit._create_callable
    second_thread = threading.Thread(target=lambda: results.append(module.add_two(10)))

    def create_and_switch_threads(pending, digest):
        wrapped_names.append(pending.py_func.__name__)
        if wrapped_names == ["add_two", "add_one"]:
            second_thread.start()
            # With a correct lock the thread blocks, so the outcome does not depend on this timeout.
            second_thread.join(timeout=0.3)
        return create_callable(pending, digest)

    monkeypatch.setattr(jit, "_create_callable", create_and_switch_threads)
    assert module.add_two(0) == 2
    second_thread.join()
    assert (results, wrapped_names) == ([12], ["add_two", "add_one"])


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_numba_honours_the_private_options_of_helpers():
    def compile_to_llvm(**options):
        function = numba.njit("f8[::1](f8[::1])", **options)(lambda values: values)
        return function.inspect_llvm(function.signatures[0])

    default, helper = compile_to_llvm(), compile_to_llvm(**jit._INNER)
    for marker in ("NRT_incref", "cpython"):
        assert marker in default
        assert marker not in helper


COMPILE_AFTER_ANOTHER_FUNCTION = """
import numba, numpy as np
from evosoc.problems.functions import kernels
numba.njit(fastmath={fastmath}, error_model="numpy")(lambda value: value**2)(1.0)
points = np.random.default_rng(0).random((50, 10))
print(kernels.sum_squares(points).tolist(), kernels.sum_rosenbrock_terms(points).tolist())
"""


@pytest.mark.slow
def test_results_do_not_depend_on_the_order_of_compilation(tmp_path):
    outputs = {
        run_script(
            COMPILE_AFTER_ANOTHER_FUNCTION.format(fastmath=fastmath),
            tmp_path,
            NUMBA_CACHE_DIR=str(tmp_path / str(fastmath)),
        )
        for fastmath in (False, True)
    }
    assert len(outputs) == 1


RUN_PROBLEMS = """
import json, evosoc, numpy as np
from evosoc.problems import PROBLEMS
from evosoc.problems.society import updating

ARENA = {"agents": 10, "side": 12, "steps": 5, "population": 4, "trials": 1}
SETTINGS = {
    "tsp": {"cities": 12, "generations": 3, "population": 6},
    "society": {"population": 100},
    "altruism": {"population": 10},
    "budgeting": {"days": 3},
    "digits": {"examples_made": 10, "population": 3},
    "digits-design": {"examples_made": 10, "epochs": 1, "population": 3},
    "pole": {"steps": 10},
    "lexicon": {"interactions": 5, "population": None},
    "crowd": {"population": 100, "side": 70, "stride": 4},
    "crowd-barriers": ARENA | {"length": 2},
    "crowd-behaviour": ARENA,
    "crowd-calibration": ARENA | {"agents": 4, "steps": 2},
    **{name: {"trials": 10, "population": 30} for name in ("multiplexer", "woods", "signpost")},
    **{name: {"population": None} for name in ("utility", "cournot", "cobweb", "emerging-market")},
}
cases = [(name, SETTINGS.get(name, {})) for name in PROBLEMS]
cases += [("axelrod", {"representation": name, "noise": 0.1}) for name in ("machine", "tree")]
tables = {}
for name, settings in cases:
    result = evosoc.run(PROBLEMS[name], **{"generations": 1, "population": 8, "seed": 3} | settings)
    for column, values in result.table.items():
        tables[f"{name} {settings} {column}"] = values.tolist()
# More cooperators than an int8 holds.
strategies, rng_state = np.ones(400, np.int8), np.ones(1, np.uint64)
strategies[0] = 0
adjacency, parameters = PROBLEMS["society"]().build_kernel_arguments(400)
parameters = parameters._replace(is_synchronous=True)
cooperator_count = updating.advance_generations(adjacency, parameters, strategies, 1, rng_state)
tables["cooperators"] = int(cooperator_count)
print(json.dumps(tables))
"""


@pytest.mark.slow
def test_every_problem_gives_the_same_history_with_jit_disabled(tmp_path):
    compiled, interpreted = (
        json.loads(run_script(RUN_PROBLEMS, tmp_path, NUMBA_DISABLE_JIT=flag)) for flag in "01"
    )
    for name, expected in compiled.items():
        np.testing.assert_allclose(interpreted[name], expected, 1e-9, 1e-9, err_msg=name)


def test_interpreted_crowd_sums_coordinates_without_overflow():
    agents = np.zeros(11, motion.AGENT_DTYPE)
    agents["x"], agents["y"] = 10_000, 15_000
    sum_positions = getattr(
        motion._sum_acquaintance_positions, "py_func", motion._sum_acquaintance_positions
    )
    assert sum_positions(agents, 0, 5) == (10, 100_000, 150_000)
