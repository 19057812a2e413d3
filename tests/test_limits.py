"""Sizes that no computer can hold are refused before any memory is allocated for them."""

import json
import re
import subprocess
import sys

import pytest

SCRIPT = """
import json, resource, typing, evosoc
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))

def allows_integers(annotation):
    return annotation is int or any(map(allows_integers, typing.get_args(annotation)))

messages = {}
for problem in evosoc.problems.PROBLEMS.values():
    fields = problem.model_fields.items()
    names = {name for name, field in fields if allows_integers(field.annotation)}
    for name in {*names, "population"} - set(json.loads(input_names)):
        try:
            evosoc.run(problem, generations=0, seed=1, **{name: 10**12})
            messages[f"{problem.__name__} {name}"] = ""
        except evosoc.EvosocError as error:
            messages[f"{problem.__name__} {name}"] = str(error)
print(json.dumps(messages))
"""
NAMES_WITHOUT_MEMORY_COST = [
    "instance",
    "tuned",
    "starvation",
    "limit",
    "header_row",
    "swap",
    "view",
]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="limits memory as Linux does")
def test_huge_size_is_refused_with_its_cause():
    script = f"input_names = {json.dumps(NAMES_WITHOUT_MEMORY_COST)!r}{SCRIPT}"
    messages = json.loads(subprocess.check_output([sys.executable, "-c", script], text=True))
    assert len(messages) > 100
    unexplained = {
        case: message
        for case, message in messages.items()
        if not re.search(rf"GB of memory|1,?000,?000,?000,?000|\b{case.split()[1]}\b", message)
    }
    assert unexplained == {}
