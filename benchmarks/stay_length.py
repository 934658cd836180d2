"""How each RealICU system's cost grows with the length of a stay.

    python benchmarks/stay_length.py BENCH [--systems local,icu-evo] [--hours 180,1800]

The benchmark's longest stay is repeated end to end to reach each length. A scripted model answers
at once, with replies half as long as allowed that cite real ids, so that memories fill up. Time is
therefore icubench's own CPU time. Tokens are estimated without a tokenizer. A prediction is
one task at one window, and memory upkeep is spread over the predictions.

Exits with 1 if time per window grows more than 1.5-fold, aside from `full` and the systems that
search every earlier window or note (`rag`, `a-mem`).
"""

import argparse
import asyncio
import gc
import itertools
import sys
import time
from dataclasses import replace
from pathlib import Path
from random import Random

from icubench.core.templates import load_templates
from icubench.models.encoders import WORDS, load_encoder
from icubench.models.interface import Answer, Outcome, estimate_tokens
from icubench.models.schemas import example, reply_schema
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.systems.catalogue import SYSTEMS
from icubench.realicu.systems.predictor import instructions
from icubench.realicu.systems.settings import Settings
from icubench.realicu.systems.stay_job import StayJob
from icubench.realicu.systems.tokens import room_for_record
from icubench.realicu.windows import STRIDE, WINDOW, WINDOW_HOURS, split_into_windows
from icubench.records.render import ids_in
from icubench.runs.options import DEFAULT_OPTIONS

MOST_GROWTH = 1.5
PERIOD_HOURS = 180  # repeated whole, so that every length has the same mix of windows
CITING = {"evidence", "supporting", "counter", "event_id"}


class ScriptedModel:
    def __init__(self):
        self.calls = self.tokens = self.largest = self.own_seconds = 0
        self.draw = Random(0)

    async def ask(self, prompt, reply, *, purpose):
        started, tokens = time.process_time(), estimate_tokens(prompt.system + prompt.user)
        self.calls, self.tokens = self.calls + 1, self.tokens + tokens
        if purpose in ("patient_status", "recommendation"):
            self.largest = max(self.largest, tokens)
        ids = sorted(ids_in(prompt.user[-8000:])) or [0]
        value = reply.model_validate(self._citing(example(reply_schema(reply), self.draw), ids))
        self.own_seconds += time.process_time() - started
        return Answer(Outcome.OK, value)

    async def embed(self, texts):
        return load_encoder(WORDS).encode(texts)

    def _citing(self, value, ids, key=None):
        if isinstance(value, dict):
            return {name: self._citing(part, ids, name) for name, part in value.items()}
        if isinstance(value, list):
            return [self._citing(part, ids, key) for part in value]
        return self.draw.choice(ids) if key in CITING else value


def stretched(course, hours):
    entered, count = course.patient.entered, round(hours / WINDOW_HOURS)
    period = itertools.islice(itertools.cycle(course.windows), round(PERIOD_HOURS / WINDOW_HOURS))
    events = []
    for index, window in zip(range(count), itertools.cycle(period), strict=False):
        shift = (index - window.index) * WINDOW
        for event in window.events:
            times = {"time": event.time + shift, "available": event.available + shift}
            events.append(event._replace(id=len(events), **times))
    return replace(course, windows=split_into_windows(events, entered, entered + count * WINDOW))


def measure(system, course):
    """Milliseconds per window, then calls, input tokens and the predictor's largest prompt."""
    predicted = frozenset(range(STRIDE - 1, len(course.windows), STRIDE))
    templates = load_templates("icubench.realicu")
    room = room_for_record(None, DEFAULT_OPTIONS.max_tokens, instructions(templates))
    walk = StayJob(system, course, predicted, templates, Settings(record_tokens=room), seed=0)
    model = ScriptedModel()
    gc.collect()
    started = time.process_time()
    asyncio.run(walk.run(model, repeat=1))
    seconds, predictions = time.process_time() - started - model.own_seconds, 2 * len(predicted)
    per_window = 1000 * seconds / len(course.windows)
    return per_window, model.calls / predictions, model.tokens / predictions, model.largest


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("benchmark", type=Path)
    parser.add_argument("--systems", default=",".join(s for s in SYSTEMS if "-no-" not in s))
    parser.add_argument("--hours", default="180,1800")
    arguments = parser.parse_args()
    benchmark = open_benchmark(arguments.benchmark)
    longest = benchmark.course(max(benchmark.stays, key=lambda stay: stay.end - stay.enter))
    courses = {hours: stretched(longest, float(hours)) for hours in arguments.hours.split(",")}

    print("| System | Hours | ms a window | Growth | Calls | Input tokens | Largest prompt |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    too_slow = []
    for system in arguments.systems.split(","):
        measure(system, stretched(longest, 12))  # imports and compiled templates are not the cost
        may_grow = system.startswith(("full", "rag", "a-mem"))
        rows = {hours: measure(system, course) for hours, course in courses.items()}
        for hours, (ms, calls, tokens, largest) in rows.items():
            growth = ms / next(iter(rows.values()))[0]
            print(
                f"| {system} | {hours} | {ms:.3f} | {growth:.2f} | {calls:.2f} | {tokens:,.0f} "
                f"| {largest:,} |"
            )
            if growth > MOST_GROWTH and not may_grow:
                too_slow.append(system)
    return f"Time per window grows with the stay for: {', '.join(too_slow)}" if too_slow else 0


if __name__ == "__main__":
    sys.exit(main())
