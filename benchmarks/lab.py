"""The lab's frames a second, and how long Pause takes, as a browser sees them."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

import evosoc

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "lab"))
from driver import Tab

SECONDS = 10

FRAMES = """(image, seconds) => new Promise(done => {
    let frames = 0, last = image.src
    const start = performance.now()
    const paint = now => {
        if (image.complete && image.src !== last) { frames += 1; last = image.src }
        now - start < 1000 * seconds ? requestAnimationFrame(paint) : done(frames / seconds)
    }
    requestAnimationFrame(paint)
})"""

PAUSE = """([button, run]) => new Promise(done => {
    const start = performance.now()
    button.click()
    const look = () => run.disabled ? setTimeout(look, 1) : done(performance.now() - start)
    look()
})"""


def measure_pause_time(tab: Tab) -> float:
    """Milliseconds from the click until the page offers Run again."""
    tab.click_button("Run")
    tab.wait_for_state("Running")
    tab.page.wait_for_timeout(300)
    buttons = [tab.page.get_by_role("button", name=name, exact=True) for name in ("Pause", "Run")]
    if buttons[0].is_disabled():
        return measure_pause_time(tab)
    return float(tab.page.evaluate(PAUSE, [button.element_handle() for button in buttons]))


def main() -> None:
    lab = evosoc.open_lab("crowd", browser=False, wait=False)
    with sync_playwright() as playwright:
        tab = Tab(playwright.chromium.launch(executable_path=shutil.which("chromium")), lab.url)
        tab.click_button("Run")
        frames = tab.page.locator("img.cells").evaluate(FRAMES, SECONDS)
        print(f"The crowd of 400: {frames:.1f} frames a second")
        times = {}
        for name in evosoc.problems.PROBLEMS:
            tab.open_problem(name)
            times[name] = measure_pause_time(tab)
        tab.open_problem("lomborg")
        tab.set_setting("population", 1_000_000)
        times["a million in lomborg"] = measure_pause_time(tab)
    slowest = sorted(times, key=times.__getitem__)
    middle, last = slowest[len(times) // 2], slowest[-1]
    print(f"Pause: median {times[middle]:.0f} ms, longest {times[last]:.0f} ms ({last})")


if __name__ == "__main__":
    main()
