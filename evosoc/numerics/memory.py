"""Refuses work that cannot fit in memory before the system has to kill it."""

import contextlib
from pathlib import Path

lazy import psutil

from evosoc.errors import SettingError

_MIN_CHECKED_BYTES = 2**28


def check_memory(byte_count: float, description: str) -> None:
    """Raise `SettingError`, naming `description`, if `byte_count` exceeds the available memory."""
    if byte_count < _MIN_CHECKED_BYTES:
        return
    available = psutil.virtual_memory().available
    # In a container, psutil reports the host's memory.
    with contextlib.suppress(OSError, ValueError):
        available = min(available, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if byte_count > available:
        raise SettingError(
            f"{description} needs about {byte_count / 1e9:,.1f} GB of memory, but "
            f"{available / 1e9:,.1f} GB is available. Make it smaller."
        )
