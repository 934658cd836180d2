"""CPU time per window of the labellers and the `rules` baseline, on a 180 h and an 1,800 h stay.

    python benchmarks/labelling.py BENCH

Both stays repeat the first 60 hours of the benchmark's longest stay, so they are equally busy.
Exits with 1 if a window of the long stay takes over 1.5 times as long.
"""

import asyncio
import sys
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from icubench.core.templates import load_templates
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.labelling.oracle_prompt import StayRecord
from icubench.realicu.labelling.rule_labels import label_windows
from icubench.realicu.masking import masked
from icubench.realicu.rules.baseline import BedsideRules
from icubench.realicu.windows import STRIDE, Hindsight, split_into_windows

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


def main(folder):
    benchmark = open_benchmark(Path(folder))
    course = benchmark.course(max(benchmark.stays, key=lambda stay: stay.end - stay.enter))
    stays, ratios = [repeated(course, hours) for hours in (180, 1800)], []
    for work in (rule_labels, rules_baseline, oracle_prompts):
        short, long = (milliseconds_a_window(work, known) for known in stays)
        ratios.append(long / short)
        print(f"{work.__name__}: {short:.2f} ms at 180 h, {long:.2f} at 1,800 h, ×{ratios[-1]:.2f}")
    return int(max(ratios) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
