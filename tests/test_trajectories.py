"""Seeded runs keep their histories. These use integer fitness, which no processor changes.

A change that alters one needs a revision in `evosoc/runner/revisions.py`.
"""

import json
from pathlib import Path

import pytest

import evosoc
from evosoc.problems import PROBLEMS

CASES = json.loads((Path(__file__).parent / "fixtures" / "trajectories.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['problem']}-{case['settings']}")
def test_seeded_history_is_unchanged(case):
    problem = PROBLEMS[case["problem"]]
    history = evosoc.run(problem, population=24, generations=8, seed=1, **case["settings"]).history
    assert history[list(case["history"])].to_dict("list") == case["history"]
