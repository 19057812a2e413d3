"""`get_search_time` under a fake `perf_counter` that only the test advances."""

import subprocess
import sys
import threading
import types

import numba
import pytest
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from evosoc.numerics import clock

TIMEOUT_SECONDS = 600


@pytest.fixture
def fake_time(monkeypatch):
    fake = types.SimpleNamespace(now=0.0)
    fake.perf_counter = lambda: fake.now
    monkeypatch.setattr(clock, "time", fake)
    monkeypatch.setattr(clock, "_CLOCK", clock._ThreadClock())
    return fake


class CallbackListener(event.Listener):
    def __init__(self, callback):
        self.callback = callback

    def on_start(self, event):
        self.callback()

    def on_end(self, event):
        pass


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_clock_excludes_compilation_of_a_user_function(fake_time):
    def advance_time():
        fake_time.now += 100

    started_at = clock.get_search_time()
    fake_time.now += 1
    with event.install_listener("numba:compile", CallbackListener(advance_time)):
        numba.njit(lambda value: value + 1)(1)
    fake_time.now += 2
    assert fake_time.now > 100
    assert clock.get_search_time() - started_at == 3


def test_clock_excludes_waiting_for_another_thread(fake_time):
    is_waiting, durations = threading.Event(), []

    def wait_for_compiler():
        started_at = clock.get_search_time()
        listener = CallbackListener(is_waiting.set)
        with event.install_listener("numba:compiler_lock", listener), global_compiler_lock:
            pass
        durations.append(clock.get_search_time() - started_at)

    thread = threading.Thread(target=wait_for_compiler)
    with global_compiler_lock:
        thread.start()
        assert is_waiting.wait(TIMEOUT_SECONDS)
        fake_time.now += 100
    thread.join()
    assert durations == [0]


def test_pause_does_not_affect_other_threads(fake_time):
    def pause_for_five_seconds():
        with clock.pause_search_clock():
            fake_time.now += 5

    thread = threading.Thread(target=pause_for_five_seconds)
    thread.start()
    thread.join()
    assert clock.get_search_time() == 5


def test_clock_recovers_from_a_missing_end_event(fake_time):
    clock.get_search_time()
    event.start_event("numba:compiler_lock")
    fake_time.now += 1
    assert clock.get_search_time() == 1
    with global_compiler_lock:
        fake_time.now += 100
    assert clock.get_search_time() == 1


FIRST_CALL_SCRIPT = """
import sys, types
import numpy as np
from evosoc.numerics import clock, indexing

# One tick for each imported module, which covers numba's import and its lazy initialization.
clock.time = types.SimpleNamespace(perf_counter=lambda: len(sys.modules))
values = np.zeros(3)
started_at = clock.get_search_time()
assert "numba" not in sys.modules
indexing.find_indices_below(values, 0.5)
assert "numba" in sys.modules
print(clock.get_search_time() - started_at)
"""


@pytest.mark.slow
def test_clock_excludes_the_first_call_of_a_kernel():
    assert float(subprocess.check_output([sys.executable, "-c", FIRST_CALL_SCRIPT])) == 0
