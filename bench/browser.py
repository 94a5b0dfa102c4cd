"""Times the page of `kittyc ui` in headless Chromium."""

import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from measure import Cost, Scratch
from playwright.sync_api import Page, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# It resolves at the end of the first frame in which the condition holds, with the page's own clock.
WHEN_SHOWN = """condition => new Promise(resolve => {
  const [selector, text] = condition
  const holds = () => [...document.querySelectorAll(selector)].some(each => each.textContent.includes(text))
  const look = () => holds() ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look)
  requestAnimationFrame(look)
})"""


@dataclass
class Served:
    page: Page
    address: str
    server_id: int

    def seconds_until(self, selector: str, text: str) -> float:
        """From the start of the page's navigation."""
        return float(self.page.evaluate(WHEN_SHOWN, [selector, text])) / 1000

    def cost(self, place: str, selector: str, text: str, runs: int = 5) -> Cost:
        """The median time until an element with that text is drawn, and the server's peak memory."""
        times = []
        for _ in range(runs):
            self.page.goto("about:blank")
            self.page.goto(f"{self.address}#{place}")
            times.append(self.seconds_until(selector, text))
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.server_id}/status").read_text())
        assert peak
        return Cost(statistics.median(times), int(peak[1]) / 1024)

    def longest_delay(self, gates: list[Path]) -> float:
        """Each gate ends one step of a live run. This is the longest time until the page shows that."""
        delays = []
        for done, gate in enumerate(gates, start=1):
            time.sleep(0.13 * done)
            start = time.perf_counter()
            gate.touch()
            self.seconds_until(".heading", f"{done} of ")
            delays.append(time.perf_counter() - start)
        return max(delays)


@contextmanager
def served(project: Scratch) -> Iterator[Served]:
    command = ["kittyc", "ui", "--no-open"]
    with (
        subprocess.Popen(
            command,
            cwd=project.root,
            env=project.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as server,
        sync_playwright() as playwright,
    ):
        try:
            assert server.stdout
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
            yield Served(browser.new_page(), server.stdout.readline().strip(), server.pid)
        finally:
            server.kill()
