"""Reproductions give the verdicts that the manual states, at their full number of runs."""

import pytest

import evosoc

REPRODUCED, PARTLY, NOT_REPRODUCED = "reproduced", "partly", "not reproduced"
# Their measures are far from the thresholds, so that no processor changes a verdict.
EXPECTED_VERDICTS = {
    "typical-ga": [REPRODUCED] * 4,
    "tsp": [REPRODUCED] * 4,
    "cobweb": [REPRODUCED] * 3,
    "network-design": [REPRODUCED] * 4,
    "altruism": [REPRODUCED, REPRODUCED, NOT_REPRODUCED, REPRODUCED],
    "fogel": [REPRODUCED, REPRODUCED, PARTLY, REPRODUCED, REPRODUCED],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED_VERDICTS)
def test_reproduction_gives_its_documented_verdicts(name):
    claims = evosoc.reproduce(name, seed=1, workers=1).claims
    assert [claim.verdict for claim in claims] == EXPECTED_VERDICTS[name]
