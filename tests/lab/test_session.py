"""The lab's session and form, without a browser."""

import asyncio
import importlib
import shlex
import sys
from typing import ClassVar

import numpy as np
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

import evosoc
from evosoc import problems
from evosoc.cli.main import app
from evosoc.core import registry
from evosoc.core.overrides import parse_settings
from evosoc.lab.request import RunRequest
from evosoc.lab.session import LabSession
from evosoc.lab.worker import LabWorker
from evosoc.parallel.pickling import pack_job

PNG_SIGNATURE = b"\x89PNG"
PLUGIN_SOURCE = """
import evosoc

@evosoc.register
@evosoc.mutation
def reverse_bits(genomes, rng):
    return genomes[:, ::-1]

@evosoc.register
class PluginSearch(evosoc.algorithms.ALGORITHMS["simple"]):
    pass

@evosoc.register
class PluginBits(evosoc.problems.OneMax):
    pass
"""
PLUGIN_OVERRIDES = {"length": "9", "algorithm": "plugin-search", "mutate": "reverse_bits"}


def set_up_session(problem_name, user_problem=None, **overrides):
    session = LabSession(user_problem, ())
    return session, session.set_up(RunRequest.create(problem_name, user_problem, 7, overrides), {})


def advance_to(session, displayed_generation, target_generation):
    while True:
        update = session.advance(displayed_generation, target_generation, True)
        if update.generation == target_generation:
            return update
        displayed_generation = update.generation


def run_script(script):
    namespace = {}
    exec(script, namespace)
    return namespace["result"]


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "lab_plugin.py").write_text(PLUGIN_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("lab_plugin")
    del sys.modules["lab_plugin"]
    registry.unregister("operator", "reverse_bits")
    registry.unregister("algorithm", "plugin-search")
    registry.unregister("problem", "plugin-bits")


@pytest.mark.slow
@pytest.mark.parametrize("name", problems.PROBLEMS)
def test_script_repeats_a_run_that_is_ahead_of_the_page(name):
    session, setup = set_up_session(name)
    assert setup.error == ""
    session._renderer.render_views = lambda *_: {}
    # One step at a time would evict the cached generations.
    while session.advance(0, 2, True).generation < 2:
        pass
    for generation in (1, 2):
        result = run_script(advance_to(session, generation - 1, generation).views["snippet"])
        np.testing.assert_equal(dict(session.get_history(generation)), result.table)
        assert result.genomes.shape == session._get_result(generation).genomes.shape


@pytest.mark.slow
@pytest.mark.parametrize("name", problems.PROBLEMS)
def test_controls_display_the_problem_defaults(name):
    controls = set_up_session(name)[1].controls
    problem_class = problems.PROBLEMS[name]
    assert problem_class.model_fields.keys() <= controls.keys()
    assignments = [
        f"{key}={controls[key].default}"
        for key in problem_class.model_fields
        if controls[key].default not in ("", "default")
    ]
    assert problem_class(**parse_settings(assignments)) == problem_class()


def test_menus_list_compatible_choices():
    controls = set_up_session("axelrod", mate="uniform")[1].controls
    assert {"two_point", "uniform"} <= set(controls["mate"].choices)
    assert not {"blend", "pmx", "state_crossover"} & set(controls["mate"].choices)
    assert "cma" not in controls["algorithm"].choices
    assert controls["noise"].slider[:2] == (0, 1)
    assert not {"mutate", "algorithm", "population"} & set_up_session("crowd")[1].controls.keys()


def test_incompatible_overrides_are_dropped():
    overrides = {"mate": "uniform", "representation": "machine", "mate.rate": "0.1"}
    setup = set_up_session("axelrod", **overrides)[1]
    assert setup.controls["mate"].choices == ("state_crossover",)
    assert setup.request.overrides == {"representation": "machine"}
    setup = set_up_session("sphere", algorithm="cma", select="rank")[1]
    assert "select" not in setup.request.overrides


def test_algorithm_setting_with_a_problem_fields_name_has_its_own_control():
    session, setup = set_up_session("fogel", opponents="panel", **{"algorithm.opponents": "3"})
    assert setup.error == ""
    config = session._run.config
    assert (config.problem.opponents, config.algorithm.opponents) == ("panel", 3)
    result = run_script(session.export_file(0, "run.py"))
    np.testing.assert_equal(dict(session.get_history(0)), result.table)


def test_data_file_must_be_in_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    for path in ("lab/my stops.csv", "private.csv"):
        (tmp_path / path).write_text("name,x,y\na,0,0\nb,3,0\nc,3,4\n")
    monkeypatch.chdir(tmp_path / "lab")
    assert set_up_session("tsp", data="../private.csv")[1].request.overrides == {}
    session, _ = set_up_session("tsp", data="my stops.csv")
    command = shlex.split(advance_to(session, 0, 0).views["command"])
    assert '"best_fitness": 12.0' in CliRunner().invoke(app, [*command[1:], "--json"]).output


def test_toolbox_without_a_problem_has_controls_and_a_picture():
    session, setup = set_up_session(None, problems.OneMax().toolbox(), select="rank")
    assert "select.pressure" in setup.controls
    assert advance_to(session, 0, 1).views["picture"].startswith(PNG_SIGNATURE)


def test_error_in_show_does_not_stop_the_run():
    class BrokenPlot(problems.OneMax):
        def show(self, generation, figure):
            raise KeyError("colour")

    session, _ = set_up_session(None, BrokenPlot)
    assert "KeyError: 'colour' (in show" in advance_to(session, 0, 2).views["picture"]


def test_draw_receives_the_best_genome():
    drawn_genomes = []

    class GenomePlot(problems.OneMax):
        def draw(self, genome, figure):
            drawn_genomes.append(list(genome))

    session, _ = set_up_session(None, GenomePlot)
    assert advance_to(session, 0, 1).views["picture"].startswith(PNG_SIGNATURE)
    assert drawn_genomes == [list(session._get_result(1).best)]


def test_user_problem_defines_a_frame_and_lab_settings():
    class Animated(problems.OneMax):
        lab_settings: ClassVar = {"population": "6"}

        def render_frame(self, generation):
            pixels = np.dstack([255 * generation.genomes] * 3).astype(np.uint8)
            return pixels, {"rows": str(len(pixels))}

    image, legend = advance_to(set_up_session(None, Animated)[0], 0, 1).views["picture"]
    assert image.startswith(PNG_SIGNATURE)
    assert legend == {"rows": "6"}


def test_views_name_the_measure():
    toolbox = problems.OneMax().toolbox()
    toolbox.defaults["measure"] = "profit"
    session, _ = set_up_session(None, toolbox)
    assert "Best profit" in advance_to(session, 0, 1).views["caption"]
    renderer = session._renderer
    for get_drawer in (renderer._get_history_drawer, renderer._get_picture_drawer):
        figure = Figure()
        get_drawer(session._get_result(1))(figure)
        assert any("profit" in axes.get_ylabel() for axes in figure.axes)


def test_exports_import_the_registered_components(plugin):
    session, setup = set_up_session("plugin-bits", **PLUGIN_OVERRIDES)
    assert (setup.error, setup.request.overrides) == ("", PLUGIN_OVERRIDES)
    views = advance_to(session, 0, 2).views
    assert "import lab_plugin" in views["snippet"]
    np.testing.assert_equal(dict(session.get_history(2)), run_script(views["snippet"]).table)
    assert "--import lab_plugin" in views["command"]
    assert CliRunner().invoke(app, shlex.split(views["command"])[1:]).exit_code == 0


def test_component_registered_in_a_script_has_no_command(plugin, monkeypatch):
    monkeypatch.setattr(plugin.PluginSearch, "__module__", "__main__")
    request = RunRequest("onemax", {"algorithm": "plugin-search"}, 1)
    assert request.format_command(1) == ""
    assert "evosoc.register" in request.format_script(None, 1)
    assert "--import" not in RunRequest("onemax", {}, 1).format_command(1)


@pytest.mark.slow
def test_worker_process_offers_the_registered_components(plugin):
    worker = LabWorker(pack_job((None, ())))
    try:
        setup = asyncio.run(
            worker.call("set_up", RunRequest("plugin-bits", PLUGIN_OVERRIDES, 1), {})
        )
    finally:
        worker.stop()
    assert (setup.error, setup.request.overrides) == ("", PLUGIN_OVERRIDES)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [({"port": -1}, "port=-1"), ({"data": "a.csv"}, "no data file"), ({"problem": 3}, "got 3")],
)
def test_open_lab_rejects_invalid_arguments(arguments, expected_message):
    with pytest.raises(evosoc.SettingError, match=expected_message):
        evosoc.open_lab(**arguments, browser=False, wait=False)
