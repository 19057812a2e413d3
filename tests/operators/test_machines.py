"""Machines and rules, against plain Python."""

import itertools
import random

import numpy as np
import pytest
from deap import algorithms
from hypothesis import given
from hypothesis import strategies as st

import evosoc
from evosoc import operators, problems
from evosoc.operators import machines, rules
from evosoc.operators.machines import Machine

MUTATIONS = {
    operators.change_output: {"output", "first"},
    operators.change_transition: {"next"},
    operators.change_start: {"start"},
}
MACHINE_SETTINGS = st.fixed_dictionaries(
    {"inputs": st.integers(1, 3), "outputs": st.integers(1, 3), "max_states": st.integers(1, 6)}
)
TURNSTILE = {
    ("locked", "coin"): ("open", "click"),
    ("locked", "push"): ("locked", "thud"),
    ("open", "coin"): ("open", "refund"),
    ("open", "push"): ("locked", "turn"),
}


def run_reference_machine(machine, sequence):
    state, outputs = machine.start, [machine.first]
    for symbol in sequence:
        state, output = machine.transitions[state, symbol]
        outputs.append(output)
    return outputs


@given(MACHINE_SETTINGS, st.integers(0, 99))
def test_varied_machines_respond_as_reference_does(settings, seed):
    rng = np.random.default_rng(seed)
    genomes = operators.random_machines(8, rng, **settings)
    for _ in range(10):
        before = genomes.copy()
        children = operators.state_crossover(genomes[:4], genomes[4:], rng)
        assert (genomes == before).all()
        genomes = operators.machine_mutation(np.concatenate(children), rng, changes=3)
    sequence = rng.integers(0, settings["inputs"], 30).tolist()
    expected = [run_reference_machine(Machine.of(genomes[[row]]), sequence) for row in range(8)]
    assert machines.respond(genomes, sequence).tolist() == expected


@pytest.mark.parametrize("mutate", MUTATIONS, ids=lambda operator: operator.__name__)
def test_mutation_changes_one_entry_of_its_field(mutate, rng):
    parents = operators.random_machines(200, rng, outputs=3, states=4)
    children = mutate(parents, rng)
    changed = {
        name: (parents[name] != children[name]).reshape(200, -1).sum(axis=1)
        for name in parents.dtype.names
    }
    assert (sum(changed.values()) == 1).all()
    assert {name for name, counts in changed.items() if counts.any()} == MUTATIONS[mutate]


def test_add_and_delete_state_respect_size_limits(rng):
    parents = operators.random_machines(200, rng, max_states=4)
    assert (operators.add_state(parents, rng)["size"] == (parents["size"] + 1).clip(1, 4)).all()
    assert (operators.delete_state(parents, rng)["size"] == (parents["size"] - 1).clip(1, 4)).all()


@given(MACHINE_SETTINGS, st.integers(0, 99))
def test_minimised_machine_is_equivalent_and_minimal(settings, seed):
    machine = Machine.of(operators.random_machines(1, np.random.default_rng(seed), **settings))
    sequences = list(itertools.product(machine.inputs, repeat=len(machine)))
    minimal = machine.minimised()
    assert all(
        run_reference_machine(machine, sequence * 2) == run_reference_machine(minimal, sequence * 2)
        for sequence in sequences
    )
    behaviours = {
        str(
            [
                run_reference_machine(Machine(minimal.transitions, 0, state), sequence)
                for sequence in sequences
            ]
        )
        for state in minimal.states
    }
    assert len(behaviours) == len(minimal)
    assert minimal.minimised().transitions == minimal.transitions


def test_machine_supports_named_states_and_symbols(tmp_path):
    machine = Machine(TURNSTILE, first="ready")
    assert machine(["push", "coin", "push"]) == ["ready", "thud", "click", "turn"]
    assert machine.graph()["locked"]["open"][0] == {"input": "coin", "output": "click"}
    assert "on coin give click and go to open" in str(machine)
    machine.plot(tmp_path / "machine.svg")
    assert "coin/click" in (tmp_path / "machine.svg").read_text()


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: Machine(dict(list(TURNSTILE.items())[:3]), "ready"), "no transition for 'push'"),
        (lambda: Machine({(0, "a"): (1, "x")}, "x"), "1 is not among the states"),
        (lambda: Machine({"a": 1}, "x"), "Give transitions"),
        (lambda: Machine(TURNSTILE, "ready")(["kick"]), "'kick' is not among the inputs"),
        (lambda: machines.respond(np.zeros(1, machines.get_machine_dtype(2, 2)), [0]), "Machine 0"),
        (lambda: evosoc.run(problems.OneMax(), mutate="add_state", seed=1), "works on records"),
        (lambda: rules.parse("01x -> 1"), "Cannot read"),
        (lambda: rules.parse(["01 -> 1", "0 -> 1"]), "one length"),
        (lambda: rules.matches([[0, 3, 1]], [0, 1]), "is not a valid rule"),
    ],
)
def test_invalid_machines_and_rules_are_rejected(invalid_call, message):
    with pytest.raises(evosoc.EvosocError, match=message):
        invalid_call()


def test_machines_evolve_in_deaps_loop():
    random.seed(1)
    toolbox = problems.Sequence(symbols="abc" * 20).toolbox()
    population, _ = algorithms.eaSimple(
        toolbox.population(n=40), toolbox, 0.5, 0.5, 25, verbose=False
    )
    assert max(individual.fitness.values[0] for individual in population) > 0.9


@pytest.mark.parametrize("bits", [1, 7, 64, 130])
def test_rules_match_equal_symbols_and_wildcards(bits, rng):
    genomes = operators.random_rules(50, rng, bits=bits, wild=1 - 1 / (bits + 1))
    messages = rng.integers(0, 2, (40, bits))
    texts = list(map(rules.text, genomes))
    expected = [
        [
            all(c in ("#", str(b)) for c, b in zip(text, message, strict=False))
            for message in messages
        ]
        for text in texts
    ]
    assert rules.matches(rules.parse(texts), messages).tolist() == expected


def test_rule_mutation_is_uniform_over_other_symbols(rng):
    parents = np.tile(rules.parse("01# -> 3"), (3000, 2))
    children = operators.rule_mutation(parents, rng, bits=3, actions=4, rate=1)
    for before, column in zip(parents[0], children.T, strict=True):
        values, counts = np.unique(column, return_counts=True)
        assert set(values) == set(range(4 if before == 3 else 3)) - {before}
        assert counts == pytest.approx(3000 / len(values), rel=0.1)
