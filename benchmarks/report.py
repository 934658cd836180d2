"""Time and size of a report on four systems and about 11,862 windows, once they are scored.

    python benchmarks/report.py STORE WORK_FOLDER [--beside OTHER/src] [--windows N] [--repeats 1]

STORE needs enough long stays: twenty copies of the MIMIC-IV demo have them. It is read only if
WORK_FOLDER has no run yet. A function writes replies of a realistic length, drawn at random so that
they compress badly. `--beside` names the source of an earlier release, which then makes the run
and takes turns at the same work; give it a store that it can open. Of several repeats, the quickest
counts.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import study

HERE = Path(__file__).parent
PAPER_STAYS, PAPER_WINDOWS = 94, 11_862
SYSTEMS = "local,full-truncated,rag,icu-evo"
PROBLEMS = (
    *("Septic shock", "Acute kidney injury", "Hypoxaemic respiratory failure", "Delirium"),
    *("Hypotension", "Anaemia", "Metabolic acidosis", "Atrial fibrillation", "Hyperglycaemia"),
)
ADVICE = (
    *("Start norepinephrine", "Give a fluid bolus", "Give furosemide", "Start antibiotics"),
    *("Wean sedation", "Replace potassium", "Transfuse red cells", "Start heparin", "Give insulin"),
)


def answer(messages, schema):
    tail = messages[-1]["content"][-study.TAIL :]
    draw, words = random.Random(tail), re.findall(r"[a-z]{4,}", tail)
    cited = [int(number) for number in re.findall(r"\[(\d+)\]", tail[-500:])[:2]]

    def findings(names, count):
        return [
            {"name": name, "reason": " ".join(draw.choices(words, k=12)), "evidence": cited}
            for name in draw.sample(names, count)
        ]

    if "problems" in schema["properties"]:
        reason, problems = " ".join(draw.choices(words, k=40)), findings(PROBLEMS, 4)
        reply = {"reason": reason, "evidence": cited, "status": "stable", "problems": problems}
        return json.dumps(reply)
    if "red_flags" in schema["properties"]:
        return json.dumps({"actions": findings(ADVICE, 4), "red_flags": findings(ADVICE, 2)})
    return study.answer(messages, schema)


def prepare(store, work, windows):
    from icubench import api
    from icubench.records.store import open_store

    longest_first = sorted(open_store(Path(store)).stays, key=lambda stay: -stay.hours)
    stays = [stay.stay_id for stay in longest_first if stay.hours < 340][:PAPER_STAYS]
    benchmark = Path(work, "benchmark")
    api.realicu_build(store, out=benchmark, stays=stays)
    api.realicu_label(benchmark, by="rules")
    api.run(
        benchmark,
        out=Path(work, "run"),
        system=SYSTEMS,
        model="python/report:answer",
        allow_remote="python",  # `answer` above, which sends nothing anywhere
        no_cache=True,
        context_tokens=9000,
        retriever="words",
        limit=windows,
    )


class Cost(NamedTuple):
    cpu: float
    seconds: float
    printed: str

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.cpu:.1f} CPU-s"


def timed(source, cache, *words):
    """Python with these arguments, on the release in `source`."""
    paths = {"PYTHONPATH": f"{source}{os.pathsep}{HERE}", "ICUBENCH_CACHE": str(cache)}
    command, before, start = [sys.executable, *map(str, words)], os.times(), time.perf_counter()
    done = subprocess.run(command, env=os.environ | paths, stdout=subprocess.PIPE, check=True)
    seconds, after = time.perf_counter() - start, os.times()
    cpu = after.children_user + after.children_system
    return Cost(cpu - before.children_user - before.children_system, seconds, done.stdout.decode())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--beside", type=Path)
    parser.add_argument("--windows", type=int, default=PAPER_WINDOWS)
    parser.add_argument("--repeats", type=int, default=1)
    asked = parser.parse_args()
    work, run = asked.work, asked.work / "run"
    sources = {"this": HERE.parent / "src"} | ({"other": asked.beside} if asked.beside else {})
    if not (run / "summary.json").exists():
        call = f"import report; report.prepare{str(asked.store), str(work), asked.windows}"
        timed(asked.beside or sources["this"], work / "cache", "-c", call)

    def icubench(name, *words):
        return timed(sources[name], work / f"cache-{name}", "-m", "icubench", *words, "--json")

    print("| Release | Windows | First `score` | `report` | MB |\n|---|--:|--:|--:|--:|")
    reports = {}
    for name in sources:
        # Each release gets a copy, since `score` saves its settings in the run.
        copy, page = work / f"run-{name}", work / f"{name}.html"
        for folder in (copy, work / f"cache-{name}"):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(run, copy)
        scoring = icubench(name, "score", copy, "--matcher", "words")
        words = ("report", copy, "--out", page, "--with-cases")
        reports[name] = min(icubench(name, *words) for _ in range(asked.repeats))
        windows, size = json.loads(scoring.printed)["scores"][0]["n"], page.stat().st_size / 1e6
        print(f"| {name} | {windows:,} | {scoring} | {reports[name]} | {size:.1f} |", flush=True)
        shutil.rmtree(copy)
    if asked.beside:
        ours, theirs = reports.values()
        time_ratio, cpu_ratio = ours.seconds / theirs.seconds, ours.cpu / theirs.cpu
        print(f"`report` takes {time_ratio:.2f} of the other's time, {cpu_ratio:.2f} of its CPU")


if __name__ == "__main__":
    main()
