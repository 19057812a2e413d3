"""JSON output, and the exit statuses of the command line."""

import json
import math
from typing import Any

EXIT_SUCCESS, EXIT_FAILED_RUNS, EXIT_USAGE_ERROR, EXIT_INTERRUPTED = 0, 1, 2, 130


def print_json(value: Any) -> None:
    """Print `value` as strict JSON, in which NaN and infinity become null."""
    print(json.dumps(_replace_non_finite(value), allow_nan=False))


def _replace_non_finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_replace_non_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
