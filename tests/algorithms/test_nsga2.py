"""NSGA-II on problems with known fronts."""

import numpy as np
import pandas as pd
import pytest
import toolboxes

import evosoc
from evosoc import problems


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "true_volume"),
    [
        (problems.ZDT1(), 0.8767),
        (problems.ZDT2(), 0.5433),
        (problems.ZDT1(length=6, shifted=True, rotated=True), 0.8767),
    ],
)
def test_nsga2_approaches_true_front(problem, true_volume):
    result = evosoc.run(problem, seed=1)
    assert true_volume - 0.02 < result.record["hypervolume"] < true_volume
    assert [individual.fitness.values for individual in result.front] == list(
        map(tuple, result.front_scores)
    )
    assert (np.diff(result.front_scores, axis=0) * [1, -1] > 0).all()


@pytest.mark.slow
def test_front_is_saved_and_plotted(tmp_path):
    result = evosoc.run(
        toolboxes.create_two_objective_toolbox(),
        algorithm="nsga2",
        generations=60,
        seed=1,
        out=tmp_path,
    )
    table = pd.read_csv(tmp_path / "front.csv")
    assert table[["objective_1", "objective_2"]].to_numpy().tolist() == [
        [10 + n, n] for n in range(11)
    ]
    assert result.plot().axes[0].get_xlabel() == "objective 1"


@pytest.mark.slow
@pytest.mark.parametrize("create_subject", [problems.ZDT1, toolboxes.create_two_objective_toolbox])
def test_compare_ranks_by_hypervolume(create_subject):
    study = evosoc.compare(
        create_subject(),
        {"algorithm": ["random", "nsga2"]},
        evaluations=3000,
        replicates=8,
        seed=1,
        workers=1,
    )
    assert (study.outcome, study.winner) == ("hypervolume", "nsga2")
    assert any("measured from" in note for note in study.notes) == (
        create_subject is not problems.ZDT1
    )


def test_reference_point_must_match_objective_count():
    with pytest.raises(evosoc.EvosocError, match="does not fit 2 objectives"):
        evosoc.run(problems.ZDT1(), reference=(1, 1, 1), seed=1)
