"""CPU time per window of the labellers and the `rules` baseline, on a 180 h and an 1,800 h stay.

    python benchmarks/labelling.py BENCH

Both stays repeat the first 60 hours of the benchmark's longest stay, so they are equally busy.
Then the share of labelling BENCH by rules that goes to reading, and the time to read a short stay
from among 200 and 2,000. Exits with 1 if the larger of either pair takes over 1.5 times as long.
"""

import asyncio
import sys
import tempfile
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from icubench.core.manifest import Access, Plan
from icubench.core.stage import build_stage
from icubench.core.templates import load_templates
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.hindsight import read_hindsight
from icubench.realicu.dataset.layout import write_layout
from icubench.realicu.labelling.oracle_prompt import StayRecord
from icubench.realicu.labelling.rule_labels import label_windows
from icubench.realicu.masking import masked
from icubench.realicu.rules.baseline import BedsideRules
from icubench.realicu.windows import STRIDE, WINDOW, Course, Hindsight, split_into_windows

PERIOD = timedelta(hours=60)
ORACLE_TOKENS = 32_000  # so that neither stay fits whole
MOST_GROWTH = 1.5


def repeated(course, hours):
    entered = course.patient.entered
    first = [e for w in course.windows for e in w.events if e.available < entered + PERIOD]
    events = (
        e._replace(time=e.time + n * PERIOD, available=e.available + n * PERIOD)
        for n in range(timedelta(hours=hours) // PERIOD)
        for e in first
    )
    windows = split_into_windows(events, entered, entered + timedelta(hours=hours))
    return Hindsight(replace(course, windows=windows), False, hours, None, None, ())


def rule_labels(known, windows):
    list(label_windows(known, windows))


def oracle_prompts(known, windows):
    record = StayRecord(known, load_templates("icubench.realicu.labelling"))
    for window in windows:
        record.prompt(window, ORACLE_TOKENS)


def rules_baseline(known, windows):
    async def walk():
        system, asked = BedsideRules(known.course.patient, None), {w.index for w in windows}
        for window in known.course.windows:
            if window.index in asked:
                await system.recommend(masked(window))
            await system.observe(window)
            if window.index in asked:
                await system.assess(window)

    asyncio.run(walk())


def milliseconds_a_window(work, known):
    windows, times = known.course.windows[STRIDE - 1 :: STRIDE], []
    for _ in range(3):
        started = time.process_time()
        work(known, windows)
        times.append(time.process_time() - started)
    return 1000 * min(times) / len(windows)


def share_of_reading(benchmark):
    reading, started = 0, time.process_time()
    for stay in benchmark.stays:
        reading -= time.process_time()
        known = read_hindsight(benchmark, stay)
        reading += time.process_time()
        rule_labels(known, known.course.windows[STRIDE - 1 :: STRIDE])
    return reading / (time.process_time() - started)


def milliseconds_a_stay(stay, course, copies):
    """To read one of so many copies of a stay's first hour."""
    first_hour = Course("", replace(course.patient, history=()), course.windows[:2])
    known = Hindsight(first_hour, False, 1, None, None, ())
    rows = [replace(stay, name=f"{n}_{n}", end=stay.enter + 2 * WINDOW) for n in range(copies)]
    plan = Plan(
        kind="realicu",
        access=Access.RESTRICTED,
        input_fingerprint="",
        settings={"clock": "available"},
    )

    def write(work):
        write_layout(work, ((row, known) for row in rows))
        return {}

    with tempfile.TemporaryDirectory() as folder:
        build_stage(Path(folder) / "bench", plan, write)
        benchmark, started = open_benchmark(Path(folder) / "bench"), time.process_time()
        for row in rows:
            read_hindsight(benchmark, row.name)
        return 1000 * (time.process_time() - started) / copies


def main(folder):
    benchmark = open_benchmark(Path(folder))
    longest = max(benchmark.stays, key=lambda stay: stay.end - stay.enter)
    course = benchmark.course(longest)
    stays, ratios = [repeated(course, hours) for hours in (180, 1800)], []
    for work in (rule_labels, rules_baseline, oracle_prompts):
        short, long = (milliseconds_a_window(work, known) for known in stays)
        ratios.append(long / short)
        print(f"{work.__name__}: {short:.2f} ms at 180 h, {long:.2f} at 1,800 h, ×{ratios[-1]:.2f}")
    print(f"reading: {share_of_reading(benchmark):.0%} of labelling by rules")
    few, many = (milliseconds_a_stay(longest, course, copies) for copies in (200, 2000))
    ratios.append(many / few)
    print(f"reading a stay: {few:.1f} ms among 200, {many:.1f} among 2,000, ×{ratios[-1]:.2f}")
    return int(max(ratios) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
