"""How long the review app takes to open a window of a benchmark's longest stay.

    python benchmarks/review.py BENCH [--repeats 5]

Each repeat starts a new server and a new Chromium page, so nothing of the stay is cached. The clock
runs from following the link until the timeline, events and form are drawn. The benchmark is copied
and left as it is.

Exits with 1 if the median is a second or more.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from icubench import api
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.window_sets import write_windows

MOST_SECONDS = 1.0
DRAWN = "document.querySelector('.timeline .curve') && document.querySelector('.events tr')"


def seconds_to_open(browser, bench):
    review = api.review(bench, windows="longest", trial=True, port=0)
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    started = time.perf_counter()
    page.goto(review.data["links"]["reviewer-a"] + "#item/1")
    page.wait_for_function(f"() => {DRAWN}")
    seconds = time.perf_counter() - started
    page.close()
    review.service.stop()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bench", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    stay = max(open_benchmark(arguments.bench).stays, key=lambda one: one.leave - one.enter)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        ignored = shutil.ignore_patterns("reviews", "longest")
        bench = shutil.copytree(arguments.bench, Path(scratch) / "bench", ignore=ignored)
        write_windows(bench / "longest", [Span(stay.name, 0, 0.5)])
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        browser = playwright.chromium.launch(executable_path=chromium)
        times = [seconds_to_open(browser, bench) for _ in range(arguments.repeats)]
    median, hours = statistics.median(times), (stay.leave - stay.enter).total_seconds() / 3600
    print(f"Stay {stay.stay_id} ({hours:.0f} h): median {median:.2f} s, slowest {max(times):.2f} s")
    return median >= MOST_SECONDS


if __name__ == "__main__":
    sys.exit(main())
