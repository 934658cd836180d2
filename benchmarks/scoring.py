"""How much quicker scoring is once matches are cached, on a made-up run of RealICU-Scale's size.

python benchmarks/scoring.py [--matcher words] [--windows 11862] [--protocol paper]

Another threshold saves the embedding alone. Nearly every phrase here is new, so a run whose phrases
repeat saves less.
"""

import argparse
import os
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from icubench import api
from icubench.realicu.answers import Assessment, Finding, GradedAction, Recommendation, WindowLabel
from icubench.realicu.dataset.folder import BenchmarkStay
from icubench.realicu.dataset.label_files import StayLabels, label_file_text
from icubench.realicu.dataset.layout import write_layout
from icubench.realicu.systems.interface import System
from icubench.realicu.windows import STRIDE, WINDOW, Course, Hindsight, Patient
from icubench.records.drugs import drugs

STAYS = 94
ENTER = datetime(2150, 1, 1)
STATUSES = ("improving", "stable", "deteriorating")
VERBS = ("Start", "Give", "Continue", "Increase", "Wean", "Hold")
PROBLEMS = ("shock", "sepsis", "hypoxaemia", "kidney injury", "delirium", "anaemia", "acidosis")
DRUGS = [drug.name for drug in drugs()]


def findings(draw, count, *, of_drugs):
    """Free text as models write it: a long reason, and names that rarely come twice."""

    def name():
        if of_drugs:
            return f"{draw.choice(VERBS)} {draw.choice(DRUGS)} {draw.randint(1, 999)} mg"
        return f"Worsening {draw.choice(PROBLEMS)}, hour {draw.randint(1, 99_999)}"

    return tuple(Finding(name(), "because " * 15) for _ in range(count))


class Talker(System):
    needs_model = False

    def __init__(self, patient, tools):
        super().__init__(patient, tools)
        self.draw = Random(f"{type(self).__name__} {tools.random.random()}")

    async def assess(self, window):
        problems = findings(self.draw, 5, of_drugs=False)
        return Assessment(self.draw.choice(STATUSES), problems=problems)

    async def recommend(self, masked_window):
        return Recommendation(*(findings(self.draw, count, of_drugs=True) for count in (5, 2)))


A, B, C, D = (type(name, (Talker,), {}) for name in "ABCD")


def window_label(draw, index):
    start = ENTER + index * WINDOW
    actions = tuple(GradedAction(a.name, "acceptable") for a in findings(draw, 2, of_drugs=True))
    problems, flags = findings(draw, 2, of_drugs=False), findings(draw, 1, of_drugs=True)
    return WindowLabel(
        index, start, start + WINDOW, draw.choice(STATUSES), problems, actions, flags
    )


def write_dataset(folder, windows):
    """In the authors' layout, with the median list sizes of the paper's Figure 10."""
    draw, stays = Random(0), []
    (labels := folder / "scale" / "labels").mkdir(parents=True)
    for n in range(1, STAYS + 1):
        count = len(range(n - 1, windows, STAYS))
        name, leave = f"{n}_{n}", ENTER + count * STRIDE * WINDOW
        course = Course(name, Patient(ENTER, 60, None, ()), ())
        known = Hindsight(course, False, (leave - ENTER) / timedelta(hours=1), None, None, ())
        stays.append((BenchmarkStay(name, n, n, ENTER, leave, leave, 60), known))
        own = tuple(window_label(draw, (i + 1) * STRIDE - 1) for i in range(count))
        text = label_file_text(StayLabels(name, ENTER, leave, own), "scale")
        (labels / f"{name}.json").write_text(text)
    write_layout(folder, stays)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matcher", default="words")
    parser.add_argument("--windows", type=int, default=11_862)
    parser.add_argument("--protocol", default="strict")
    arguments = parser.parse_args()
    protocol = arguments.protocol
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["ICUBENCH_CACHE"] = str(folder / "cache")
        write_dataset(folder / "dataset", arguments.windows)
        api.run(folder / "dataset", out=folder / "run", system=[f"__main__:{n}" for n in "ABCD"])
        seconds, results = [], []
        for _ in range(2):
            started = time.process_time()
            results.append(
                api.score(folder / "run", matcher=arguments.matcher, protocol=protocol).data
            )
            seconds.append(time.process_time() - started)
        started = time.process_time()
        api.score(folder / "run", matcher=arguments.matcher, threshold=0.7, protocol=protocol)
        other_threshold = time.process_time() - started
    if results[0] != results[1]:
        raise SystemExit("The cached scores differ from the first ones.")
    first, second = seconds
    print(f"4 systems on {arguments.windows:,} windows, matcher {arguments.matcher}")
    print(f"first {first:.1f} CPU-s, again {second:.1f} CPU-s: {first / second:.1f} times quicker")
    print(
        f"at another threshold {other_threshold:.1f} CPU-s: {other_threshold / first:.2f} of first"
    )


if __name__ == "__main__":
    main()
