"""Toolboxes with `generate` and `update`, against DEAP's eaGenerateUpdate."""

import numpy as np
import pytest
import toolboxes
from deap import algorithms, base, benchmarks, cma
from scipy import stats

import evosoc


@pytest.mark.slow
def test_deap_cma_toolbox_continues_after_convergence():
    result = evosoc.run(
        create_generate_update_toolbox(cma.Strategy),
        evaluate=lambda x: sum((g - 1) ** 2 for g in x),
        generations=3000,
        seed=1,
    )
    assert result.best_fitness < 1e-25


def create_generate_update_toolbox(strategy):
    toolbox = base.Toolbox()
    individual_class = toolboxes.create_individual_class(weights=(-1.0,))
    if strategy is cma.StrategyOnePlusLambda:
        parent = individual_class([3.0] * 4)
        parent.fitness.values = benchmarks.sphere(parent)
        strategy = strategy(parent, 1.0, lambda_=6)
    else:
        strategy = strategy([3.0] * 4, 1.0)
    toolbox.register("generate", strategy.generate, individual_class)
    toolbox.register("update", strategy.update)
    toolbox.register("evaluate", benchmarks.sphere)
    return toolbox


@pytest.mark.slow
@pytest.mark.parametrize("strategy", [cma.Strategy, cma.StrategyOnePlusLambda])
def test_generate_update_toolbox_matches_deap(strategy):
    def run_in_deap(seed):
        np.random.seed(seed)
        members, _ = algorithms.eaGenerateUpdate(
            create_generate_update_toolbox(strategy), 21, verbose=False
        )
        return np.mean([individual.fitness.values for individual in members])

    toolbox = create_generate_update_toolbox(strategy)
    evosoc_results = [
        evosoc.run(toolbox, generations=20, seed=seed).record["mean"] for seed in range(30)
    ]
    assert stats.mannwhitneyu(evosoc_results, list(map(run_in_deap, range(30)))).pvalue > 1e-3
    assert evosoc.run(toolbox, generations=20, seed=0).record["mean"] == evosoc_results[0]


def test_deap_cma_toolbox_resumes(tmp_path):
    toolbox = create_generate_update_toolbox(cma.Strategy)
    evosoc.run(toolbox, generations=5, seed=1, out=tmp_path / "a")
    resumed = evosoc.run(toolbox, generations=20, out=tmp_path / "a")
    assert resumed.history.equals(evosoc.run(toolbox, generations=20, seed=1).history)
    with pytest.raises(evosoc.EvosocError, match="Leave out `out`"):
        evosoc.run(
            create_generate_update_toolbox(cma.StrategyOnePlusLambda), seed=1, out=tmp_path / "b"
        )
