"""The `evosoc` command: output, exit statuses and start-up imports."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import evosoc
from evosoc import problems
from evosoc.cli.main import main
from evosoc.problems.reproductions import REPRODUCTIONS


@pytest.fixture
def run_command(monkeypatch, capsys, tmp_path):
    def call_main(line):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "path", list(sys.path))
        monkeypatch.setattr(sys, "argv", ["evosoc", *line.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code or 0, *capsys.readouterr()

    return call_main


def test_list_documents_every_entry(run_command):
    listed = json.loads(run_command("list --json")[1])
    assert [entry["name"] for entry in listed["problems"]] == list(problems.PROBLEMS)
    assert all(entry["summary"] for group in listed.values() for entry in group)
    assert all(
        field["help"]
        for entry in listed["problems"] + listed["algorithms"]
        for field in entry["settings"].values()
    )
    assert "typical-ga" in run_command("list")[1]
    assert "memory=3" in run_command("list axelrod")[1]


@pytest.mark.parametrize("name", problems.PROBLEMS)
@pytest.mark.slow
def test_run_command_matches_python_api(name, run_command):
    status, stdout, stderr = run_command(f"run {name} --generations 5 --seed 3 --json")
    printed = json.loads(stdout)
    result = evosoc.run(problems.PROBLEMS[name], generations=5, seed=3)
    assert (status, stderr) == (0, "")
    assert [printed[key] for key in ("best", "best_fitness", "evaluations", "seed")] == [
        problems.PROBLEMS[name]().get_json_fields(result.best)["best"],
        np.array(result.best_fitness).tolist(),
        result.evaluations,
        3,
    ]
    expected_text = (
        "Front: " if "front" in printed else "Victims: " if name == "crowd" else "Best: "
    )
    assert expected_text in run_command(f"run {name} --generations 1 --seed 3")[1]


def test_run_takes_a_slot_by_name(run_command):
    printed = json.loads(run_command("run nk --set select=rank(pressure=1.5) --seed 3 --json")[1])
    assert printed["best"] == evosoc.run(problems.NK, select="rank(pressure=1.5)", seed=3).best


def test_run_writes_output_directory(run_command, tmp_path):
    first = json.loads(
        run_command(
            "run knapsack --set values=6,5,4 --set weights=3,2,2 --set capacity=4 "
            "--seed 1 --out o --json"
        )[1]
    )
    assert (first["best"], first["best_fitness"]) == ([0, 1, 1], 9)
    assert pd.read_csv(tmp_path / "o/runs.csv")[["seed", "best_fitness"]].values.tolist() == [
        [first["seed"], 9]
    ]
    assert list(pd.read_csv(tmp_path / "o/history.csv"))[:3] == ["run", "generation", "evaluations"]
    assert (tmp_path / "o/history.png").exists()
    assert run_command("run onemax --out o")[0] == 2


@pytest.mark.slow
def test_compare_crosses_factors_and_writes_report(run_command, tmp_path):
    status, stdout, _ = run_command(
        "compare onemax --vary algorithm=mu,lambda,simple --vary "
        "select=random,tournament(size=4) --replicates 8 --evaluations 2000 --seed 1 --out o --json"
    )
    assert status == 0
    assert [(row["algorithm"], row["select"]) for row in json.loads(stdout)["summary"]][1] == (
        "mu,lambda",
        "tournament(size=4)",
    )
    assert pd.read_csv(tmp_path / "o/runs.csv")["run"].tolist() == list(range(32))
    assert (tmp_path / "o/report.html").exists()


def test_failed_runs_set_the_exit_status(run_command):
    status, stdout, _ = run_command(
        "compare onemax --vary mutate=flip_bits,reset(high=3) --replicates 2 --generations 2 "
        "--seed 1 --workers 1"
    )
    assert (status, "2 of 4 runs failed" in stdout) == (1, True)


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("run onemx", "Did you mean 'onemax'"),
        ("run onemax --set lenght=3", "Did you mean 'length'"),
        ("run onemax --set length", "NAME=VALUE"),
        ("run onemax --set length=abc", "length='abc'"),
        ("run onemax --generations x", "--generations"),
        ("run onemax --generation 3", "--generations"),
        ("run onemax --seed -1", "seed=-1"),
        ("run onemax --data x.csv", "reads no data"),
        ("run onemax --population 100000000000", "memory"),
        ("run onemax --set mate=flip_bits", "mate operator"),
        ("run axelrod --population 1", "two players"),
        ("run", "PROBLEM"),
        ("run onemax --set evaluate=x", "evaluate"),
        ("run onemax --set toolbox=1", "toolbox"),
        ("run onemax --target 3 --set target=4", "both --target and --set"),
        ("run onemax --import no_such_module", "no such module"),
        ("run pole --set algorithm=es --set steps=each", "'algorithm.steps'"),
        ("compare onemax", "--vary"),
        ("compare onemax --vary cxpb=0.5,7", "cxpb=7"),
        ("compare onemax --vary cxpb=0,1 --workers many", "workers"),
        ("reproduce axelord", "Did you mean 'axelrod'"),
        ("reproduce axelrod --runs 0", "runs=0"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_with_2(line, expected_message, run_command):
    status, stdout, stderr = run_command(line)
    assert (status, stdout, len(stderr.splitlines())) == (2, "", 1)
    assert expected_message in stderr


@pytest.mark.slow
def test_axelrod_agrees_with_an_independent_implementation():
    study = evosoc.reproduce("axelrod", seed=0, workers=1)
    means = study.get_histories("mean")
    curve = means.mean(axis=0)
    # Three standard errors of the difference between two sets of 1,000 runs.
    assert curve[0] == pytest.approx(340, abs=1.5)
    assert curve.min() == pytest.approx(327, abs=4)
    assert curve.argmin() == pytest.approx(4, abs=1)
    assert curve[50] == pytest.approx(376, abs=11)
    assert (means[:, 50] > 400).mean() == pytest.approx(0.55, abs=0.067)
    assert [claim.verdict for claim in study.claims][:3] == ["reproduced", "reproduced", "partly"]


@pytest.mark.slow
def test_reproduce_all_writes_each_study_and_a_report(run_command, tmp_path):
    status, stdout, _ = run_command("reproduce all --runs 3 --seed 1 --out o --json")
    printed = json.loads(stdout)
    assert (status, [entry["name"] for entry in printed]) == (
        0,
        list(REPRODUCTIONS),
    )
    expected = evosoc.reproduce("axelrod", runs=3, seed=1, workers=1).to_dict()
    assert json.loads(json.dumps(expected)) in printed
    for entry in printed:
        assert entry["claims"]
        assert all(
            list(claim) == ["claim", "published", "measured", "interval", "verdict"]
            for claim in entry["claims"]
        )
        assert (tmp_path / "o" / entry["name"] / f"{entry['name']}.png").exists()
        assert (
            json.loads(json.dumps(evosoc.load(tmp_path / "o" / entry["name"]).to_dict())) == entry
        )
    assert (tmp_path / "o/report.html").read_text().count("<figure>") == len(REPRODUCTIONS)


@pytest.mark.slow
def test_reproduce_accepts_a_single_run(run_command):
    assert "Verdicts may change" in run_command("reproduce all --runs 1 --seed 0")[1]


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize(
    "line",
    [
        "run onemax --generations 1000000000",
        "compare onemax --vary cxpb=0,1 --replicates 100000 --workers 2",
    ],
)
@pytest.mark.slow
def test_ctrl_c_saves_finished_work(line, tmp_path):
    def count_saved_rows():
        return len(evosoc.load(tmp_path).history) if any(tmp_path.rglob("*.npz")) else 0

    arguments = [sys.executable, "-m", "evosoc", *line.split(), "--seed", "1", "--out", tmp_path]
    with subprocess.Popen(
        arguments,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        while process.poll() is None and count_saved_rows() <= 1:
            time.sleep(0.1)
        os.killpg(process.pid, signal.SIGINT)
        _, stderr = process.communicate()
    assert (process.returncode, "Interrupted" in stderr, "Traceback" in stderr) == (
        130,
        True,
        False,
    )
    assert count_saved_rows() > 1


@pytest.mark.parametrize(
    ("statement", "unexpected_modules"),
    [
        ("import evosoc.cli.main", {"numpy", "pydantic"}),
        ("evosoc.run, evosoc.problems.PROBLEMS", {"numba", "pandas", "scipy", "matplotlib"}),
        ("evosoc.compare, evosoc.reproduce", {"numba", "matplotlib"}),
    ],
)
@pytest.mark.slow
def test_heavy_libraries_are_imported_only_when_needed(statement, unexpected_modules):
    code = f"import sys, evosoc; {statement}; print({unexpected_modules} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.slow
def test_target_option_and_target_column_are_distinct(run_command, tmp_path):
    (tmp_path / "t.csv").write_text("y;x\n" + "".join(f"{2 * x + 1};{x}\n" for x in range(20)))
    status, stdout, _ = run_command(
        "run regression --data t.csv --set target=y --target 1e-9 --seed 1 --out o --json"
    )
    printed = json.loads(stdout)
    assert (status, printed["stopped_by"], printed["test_r2"]) == (0, "target", pytest.approx(1))
    assert (tmp_path / "o/formula.txt").read_text().strip() == printed["best"]
    assert "Did you mean 'y'" in run_command("run regression --data t.csv --set target=yy")[2]


@pytest.mark.slow
def test_run_works_without_kernel_cache_directory():
    # This locator serves only notebook cells, so it finds no directory for a file.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    line = [sys.executable, "-m", "evosoc", "run", "onemax", "--seed", "1", "--json"]
    printed = json.loads(subprocess.check_output(line, env=environment))
    assert printed["best"] == evosoc.run(problems.OneMax, seed=1).best


def test_prefix_selects_the_algorithm_setting_in_set_and_vary(run_command):
    options = "--set algorithm=programming --population 6 --generations 2 --seed 1 --json"
    printed = json.loads(run_command(f"run axelrod --set algorithm.opponents=1 {options}")[1])
    expected = evosoc.run(
        "axelrod", algorithm="programming(opponents=1)", population=6, generations=2, seed=1
    )
    assert printed["best_fitness"] == expected.best_fitness
    vary = "--vary algorithm.opponents=1,4 --replicates 2 --workers 1"
    study = json.loads(run_command(f"compare axelrod {vary} {options}")[1])
    assert sorted(row["algorithm.opponents"] for row in study["summary"]) == [1, 4]
    assert study["failed"] == 0


USER_MODULE = """
import evosoc

@evosoc.register
@evosoc.mutation
def set_all_bits(genomes, rng):
    return genomes | 1

@evosoc.register
class PlottedOnes(evosoc.Problem):
    length: int = 40

    def toolbox(self):
        toolbox = evosoc.problems.OneMax(length=self.length).toolbox()
        toolbox.defaults["measure"] = "profit"
        return toolbox

    def draw(self, genome, figure):
        figure.subplots().plot(genome)
"""


@pytest.mark.slow
def test_import_option_exposes_registered_components(tmp_path):
    def run_process(line):
        # -P keeps the working directory out of sys.path, as the installed script does.
        arguments = [sys.executable, "-P", "-m", "evosoc", *line.split()]
        return subprocess.check_output(arguments, cwd=tmp_path, text=True)

    (tmp_path / "user_module.py").write_text(USER_MODULE)
    assert "length=40" in run_process("list plotted-ones --import user_module.py")
    options = "--import user_module --generations 1 --seed 1"
    stdout = run_process(f"run plotted-ones --set mutate=set_all_bits --out o {options}")
    assert "Best profit: 40\n" in stdout
    assert (tmp_path / "o/best.png").exists()
    vary = "--vary mutate=set_all_bits,flip_bits --replicates 8 --workers 2 --json"
    study = json.loads(run_process(f"compare plotted-ones {vary} {options}"))
    assert study["failed"] == 0
    assert "set_all_bits" in str(study["winner"])
