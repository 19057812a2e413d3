"""The lab in a real browser."""

import io
import os
import shlex
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from lab.driver import TIMEOUT_MS, Tab, expect
from PIL import Image
from playwright.sync_api import sync_playwright

import evosoc
from evosoc import problems

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(CHROMIUM is None, reason="These need Chromium on the PATH."),
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_tab(browser):
    labs, tabs = [], []

    def open_tab(problem=None):
        """Open a tab on a new lab, or without `problem` on the previous one."""
        if problem is not None:
            labs.append(evosoc.open_lab(problem, seed=1, browser=False, wait=False))
        tabs.append(Tab(browser, labs[-1].url))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.close()
    for lab in labs:
        lab.stop()
    allowed_prefixes = ("data:", "blob:", *(lab.url for lab in labs))
    assert [
        url for tab in tabs for url in tab.requests if not url.startswith(allowed_prefixes)
    ] == []
    assert [url for tab in tabs for url in tab.failed_requests] == []
    assert [error for tab in tabs for error in tab.page_errors] == []


def list_workers():
    children = psutil.Process().children()
    return [
        child
        for child in children
        if child.status() != psutil.STATUS_ZOMBIE
        and child.name().startswith("python")
        and any("evosoc.lab" in argument for argument in child.cmdline())
    ]


def test_every_problem_steps(open_tab):
    tab = open_tab("axelrod")
    for name in problems.PROBLEMS:
        tab.open_problem(name)
        tab.step_generation()
        assert tab.generation == 1
        assert tab.page.locator("img:visible").count() == 2, name
        assert tab.page.locator("div.error:visible").all_inner_texts() == [], name


def test_exports_repeat_a_run_with_changed_settings(open_tab, tmp_path):
    tab = open_tab("onemax")
    tab.select_choice("speed", "full speed")
    tab.click_button("Run")
    tab.wait_for_state("Finished")
    default_history, unpinned_image = (
        tab.download_file(name) for name in ("history.csv", "history.png")
    )
    tab.click_button("Pin")
    expect(tab.page.get_by_role("button", name="Unpin")).to_be_enabled()
    heights = [
        Image.open(io.BytesIO(image)).height
        for image in (unpinned_image, tab.download_file("history.png"))
    ]
    assert heights[1] > heights[0]

    track = tab.page.locator(".setting-mutpb .noUi-base")
    track.click(position={"x": track.bounding_box()["width"] / 4, "y": 3})
    tab.wait_for_text("command", "mutpb=0.2")
    tab.set_setting("select", "rank")
    tab.set_setting("select.pressure", 1.5)
    # Pausing a running tab would race with the end of the run.
    tab.click_button("Run")
    tab.wait_for_state("Finished")
    tab.step_generation()
    history = pd.read_csv(io.BytesIO(tab.download_file("history.csv")))
    assert len(history) == tab.generation + 1
    default_means = pd.read_csv(io.BytesIO(default_history))["mean"]
    assert not history["mean"][: len(default_means)].equals(default_means)

    command = shlex.split(tab.download_file("run.sh").decode())
    assert shlex.join(command) == tab.get_text("command")
    subprocess.run([sys.executable, "-m", *command, "--out", tmp_path], check=True)
    assert pd.read_csv(tmp_path / "history.csv").drop(columns="run").equals(history)
    namespace = {}
    exec(tab.download_file("run.py"), namespace)
    assert np.allclose(namespace["result"].history, history, rtol=1e-12, atol=0)


def test_games_match_the_python_api(open_tab):
    tab = open_tab("axelrod")
    tab.step_generation()
    tab.click_button("New game")
    moves = ["Cooperate", "Defect", "Defect"]
    for move in moves:
        tab.click_button(move)
    expect(tab.page.locator(".rounds tr")).to_have_count(4)
    last_row = tab.page.locator(".rounds tr").nth(1).locator("td").all_inner_texts()
    expected_row = evosoc.play(
        problems.Axelrod, lambda seat: moves[len(seat.history)], turns=3, seed=1, generations=1
    ).iloc[-1]
    assert last_row == [
        "3",
        "defect",
        expected_row["rival"],
        f"{expected_row.iloc[3]:g}",
        f"{expected_row.iloc[4]:g}",
    ]

    tab.open_problem("cournot")
    tab.click_button("New game")
    move_input = tab.page.get_by_label("Your move")
    move_input.fill("1000")
    tab.click_button("Play")
    expect(tab.page.get_by_role("alert").filter(has_text="'1000' is not a move")).to_be_visible()
    move_input.fill("30")
    tab.click_button("Play")
    expect(tab.page.locator(".rounds td")).to_have_count(7)
    _, own_output, other_output, price, profit, *_ = map(
        float, tab.page.locator(".rounds td").all_inner_texts()
    )
    assert (price, profit) == pytest.approx(
        (100 - 30 - other_output, (price - 10) * own_output), abs=0.01
    )


def test_invalid_value_shows_an_escaped_error_beside_its_control(open_tab):
    tab = open_tab("axelrod")
    for name, value in (
        ("noise", "1.5"),
        ("panel", "<b>__import__('os')</b>"),
        ("select.size", "0"),
    ):
        tab.enter_text(name, value)
        error_pane = tab.page.locator(f".setting-{name.replace('.', '-')} div.error")
        expect(error_pane).to_contain_text(value)
        tab.wait_for_state("Not set up")
        tab.enter_text(name, "")
        tab.wait_for_state("Ready")
        expect(error_pane).to_be_hidden()
    tab.step_generation()


def test_tabs_are_independent_and_closing_one_stops_its_worker(open_tab):
    first = open_tab("crowd")
    (first_worker,) = list_workers()
    second = open_tab()
    first.set_setting("agents", 300)
    first.select_choice("speed", "2 a second")
    first.click_button("Run")
    second.step_generation()
    assert second.generation == 1
    assert "400 agents" in second.get_text("caption")
    first.page.close()
    assert psutil.wait_procs([first_worker], timeout=TIMEOUT_MS / 1000)[1] == []
    second.step_generation()


def create_failing_problem(release_file):
    class FailingProblem(problems.OneMax):
        """Blocks generation 1 until `release_file` exists, and raises after `lifetime`."""

        lifetime: int = 2

        def toolbox(self):
            def compute_metric(generation):
                while generation.number == 1 and not release_file.exists():
                    time.sleep(0.01)
                print("A model may print.")
                return 1 / (self.lifetime + 1 - generation.number)

            toolbox = super().toolbox()
            toolbox.defaults["metrics"] = {"watch": compute_metric}
            return toolbox

    return FailingProblem()


def test_page_pauses_during_a_generation_and_recovers_from_errors(open_tab, tmp_path):
    release_file = tmp_path / "gate"
    tab = open_tab(create_failing_problem(release_file))
    tab.click_button("Run")
    tab.click_button("Pause")
    tab.wait_for_state("Paused")
    release_file.touch()
    tab.wait_for_text("snippet", "generations=0")
    tab.step_generation()
    tab.click_button("Run")
    tab.wait_for_state("Stopped")
    assert tab.generation == 2
    assert "ZeroDivisionError" in tab.get_text("error:visible")
    tab.enter_text("lifetime", 9)
    tab.wait_for_text("snippet", "problem.replace(lifetime=9)")

    list_workers()[0].kill()
    tab.click_button("Step")
    tab.wait_for_text("error:visible", "process has ended")
    tab.click_button("Setup")
    tab.wait_for_state("Ready")


USER_CONFIGURATION_SCRIPT = """
import sys
import panel as pn
from panel.io import resources
import evosoc

remote = "https://assets.invalid/"
pn.extension(
    "katex", "mathjax", "plotly", "tabulator", design="material", theme="dark", notifications=True,
    css_files=[remote + "a.css"], js_files={"a": remote + "a.js"},
    js_modules={"b": remote + "b.js"},
    global_css=[f"@import url({remote}b.css);"], reuse_sessions=True,
    authorize_callback=lambda user: False, sizing_mode="stretch_both",
)
# As pn.extension does in a notebook.
resources.set_default_resource_mode("cdn", notebook=True)

def get_settings():
    config = [pn.config.design, pn.config.theme, pn.config.raw_css, pn.config.css_files]
    return repr([resources.get_resource_mode(), resources.get_notebook_resources(), *config])

initial_settings = get_settings()
lab = evosoc.open_lab("axelrod", seed=1, browser=False, wait=False)
print(lab.url, flush=True)
sys.stdin.read()
lab.stop()
assert get_settings() == initial_settings
"""


@pytest.mark.parametrize(
    "variables",
    [
        {"BOKEH_RESOURCES": "cdn", "BOKEH_ALLOW_WS_ORIGIN": "localhost:8888"},
        {"BOKEH_RESOURCES": "inline", "BOKEH_SIGN_SESSIONS": "yes", "BOKEH_SECRET_KEY": "k" * 40},
        {
            "BOKEH_DEV": "yes",
            "BOKEH_MINIFIED": "no",
            "BOKEH_CDN_VERSION": "3.0.0",
            "BOKEH_ROOTDIR": ".",
            "BOKEH_VALIDATION_LEVEL": "all",
            "PANEL_CDN_ROOT": "https://assets.invalid/",
            "PANEL_NPM_CDN": "https://assets.invalid",
            "PANEL_NUM_THREADS": "2",
            "PANEL_BASIC_AUTH": "password",
        },
    ],
    ids=["cdn", "inline", "dev"],
)
def test_page_ignores_and_preserves_the_users_bokeh_and_panel_settings(browser, variables):
    with subprocess.Popen(
        [sys.executable, "-c", USER_CONFIGURATION_SCRIPT],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | variables,
        text=True,
    ) as process:
        url = process.stdout.readline().strip()
        tab = Tab(browser, url)
        tab.step_generation()
        assert tab.download_file("history.csv").startswith(b"generation")
        tab.click_button("New game")
        tab.click_button("Cooperate")
        expect(tab.page.locator(".rounds tr")).to_have_count(2)
        tab.page.close()
    assert process.returncode == 0
    assert {
        target for target in tab.requests if not target.startswith(("data:", "blob:", url))
    } == set()
    assert (tab.failed_requests, tab.page_errors) == ([], [])


def test_page_stays_local_if_its_session_expires_before_it_connects(browser):
    lab = evosoc.open_lab("onemax", seed=1, browser=False, wait=False)
    page, requested_urls = browser.new_page(), []

    def delay_until_session_expires(route):
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while lab._pages and time.monotonic() < deadline:
            time.sleep(0.05)
        route.continue_()

    page.on("request", lambda request: requested_urls.append(request.url))
    page.route(lambda url: not url.startswith(lab.url), lambda route: route.abort())
    page.route(lambda url: "/bokeh.min.js" in url, delay_until_session_expires, times=1)
    try:
        page.goto(lab.url, timeout=2 * TIMEOUT_MS)
        expect(page.locator("div.state")).to_have_text("Ready")
    finally:
        page.close()
        lab.stop()
    assert [url for url in requested_urls if not url.startswith(("data:", "blob:", lab.url))] == []


def test_notebook_iframe_works_from_another_origin(browser, tmp_path):
    lab = evosoc.open_lab("onemax", seed=1, browser=False, wait=False)
    notebook = tmp_path / "notebook.html"
    notebook.write_text(lab._repr_html_())
    page = browser.new_page()
    try:
        page.goto(notebook.as_uri())
        expect(page.frame_locator("iframe").locator("div.state")).to_have_text("Ready")
    finally:
        page.close()
        lab.stop()


def test_primary_buttons_have_a_dark_background(open_tab):
    tab = open_tab("axelrod")
    tab.click_button("New game")
    for name in ("Run", "Cooperate"):
        button = tab.page.get_by_role("button", name=name, exact=True)
        assert np.median(Image.open(io.BytesIO(button.screenshot())).convert("L")) < 128
