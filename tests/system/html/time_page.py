"""Times how long a report takes from navigation to its first full paint: `time_page.py PAGE.html`."""

import shutil
import statistics
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

RUNS = 9
AFTER_NEXT_PAINT = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    times: list[float] = []
    for _ in range(RUNS):
        with browser.new_page() as page:
            page.goto(Path(sys.argv[1]).resolve().as_uri())
            times.append(page.evaluate(AFTER_NEXT_PAINT))
    print(f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms, of {RUNS} runs")
