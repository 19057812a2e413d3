"""A page object for one browser tab of the lab."""

import re

from playwright.sync_api import expect

# The first use of a model compiles it, which can take minutes on a busy machine.
TIMEOUT_MS = 600_000
expect.set_options(timeout=TIMEOUT_MS)


class Tab:
    def __init__(self, browser, url, width=1400, height=900):
        self.page = browser.new_page(viewport={"width": width, "height": height})
        self.page.set_default_timeout(TIMEOUT_MS)
        self.requests, self.page_errors = [], []
        self.failed_requests = []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("websocket", lambda socket: self.requests.append(f"http{socket.url[2:]}"))
        self.page.on("response", self._record_failure)
        self.page.route(lambda target: not target.startswith(url), lambda route: route.abort())
        self.page.on("pageerror", lambda error: self.page_errors.append(str(error)))
        self.page.goto(url)
        self.wait_for_state("Ready")

    def _record_failure(self, response):
        if response.status >= 400:
            self.failed_requests.append(response.url)

    def get_text(self, css_class):
        return self.page.locator(f"div.{css_class}").inner_text()

    def wait_for_state(self, state):
        expect(self.page.locator("div.state")).to_have_text(state)

    def wait_for_text(self, css_class, text):
        expect(self.page.locator(f"div.{css_class}")).to_contain_text(text)

    def click_button(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def select_choice(self, name, value):
        self.page.get_by_label(name, exact=True).select_option(label=value)

    def enter_text(self, name, value):
        text_input = self.page.get_by_label(name, exact=True)
        text_input.fill(str(value))
        text_input.press("Enter")

    def open_problem(self, problem):
        self.select_choice("problem", problem)
        self.wait_for_text("command", f"evosoc run {problem} --seed")
        self.wait_for_state("Ready")

    def set_setting(self, name, value):
        is_menu = self.page.locator(f".setting-{name.replace('.', '-')} select").count()
        (self.select_choice if is_menu else self.enter_text)(name, value)
        self.wait_for_text("command", f"{name}={value}")
        self.wait_for_state("Ready")

    def step_generation(self):
        expected_generation = self.generation + 1
        self.click_button("Step")
        self.wait_for_text("snippet", f"generations={expected_generation}")
        self.wait_for_state("Paused")

    @property
    def generation(self):
        return int(re.search(r"Generation ([\d,]+),", self.get_text("status"))[1].replace(",", ""))

    def download_file(self, name):
        with self.page.expect_download() as download_info:
            self.page.get_by_text(name, exact=True).click()
        return download_info.value.path().read_bytes()
