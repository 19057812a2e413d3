"""Calls to a child process over its pipes."""

import concurrent.futures
import contextlib
import os

import psutil
import pytest

from evosoc.parallel.subprocess_rpc import RpcProcess

pytestmark = pytest.mark.slow


@pytest.fixture
def process():
    with contextlib.closing(RpcProcess("test")) as process:
        yield process


def test_standard_streams_do_not_interfere_with_calls(process):
    assert process.call(os.write, 1, b"output\n") == 7
    assert process.call(os.read, 0, 100) == b""
    assert process.call(divmod, 7, 2) == (3, 1)


def test_crash_raises_broken_executor(process):
    with pytest.raises(concurrent.futures.BrokenExecutor):
        process.call(os._exit, 1)
    assert not process.is_running


def test_close_kills_the_process_and_fails_later_calls(process):
    pid = process.call(os.getpid)
    process.close()
    assert not psutil.pid_exists(pid)
    with pytest.raises(concurrent.futures.BrokenExecutor):
        process.call(os.getpid)
