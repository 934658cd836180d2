"""Time and size of a report on four systems and about 11,862 windows, once they are matched.

    python benchmarks/report.py STORE WORK_FOLDER

STORE needs enough long stays: twenty copies of the MIMIC-IV demo have them. A scripted model in
this process writes replies of a realistic length, drawn at random so that they compress badly.
To compare with an earlier release, run its copy of this script first, on the same WORK_FOLDER.
"""

import json
import os
import random
import re
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

from icubench import api
from icubench.records.store import open_store

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.fake_server import serve
from support.reported_runs import ADVICE, PROBLEMS

WINDOWS = 11_862
SYSTEMS = "local,full-truncated,rag,icu-evo"


def reply(request):
    draw, words = random.Random(request.user), re.findall(r"[a-z]{4,}", request.text)
    cited = [int(number) for number in re.findall(r"\[(\d+)\]", request.user[-500:])[:2]]

    def findings(names):
        return [
            {"name": name, "reason": " ".join(draw.choices(words, k=12)), "evidence": cited}
            for name in draw.sample(names, 4)
        ]

    if request.reply_type == "AssessmentReply":
        reason, problems = " ".join(draw.choices(words, k=40)), findings(PROBLEMS)
        return {"reason": reason, "evidence": cited, "status": "stable", "problems": problems}
    if request.reply_type == "RecommendationReply":
        return {"actions": findings(ADVICE), "red_flags": findings(ADVICE)[:2]}
    return None


def prepare(store, work):
    longest_first = sorted(open_store(store).stays, key=lambda stay: -stay.hours)
    stays = [stay.stay_id for stay in longest_first if stay.hours < 340][:94]
    api.realicu_build(store, out=work / "benchmark", stays=stays)
    api.realicu_label(work / "benchmark", by="rules")
    with serve(reply) as server:
        server.requests = deque(maxlen=1)  # or it would keep every prompt
        options = {"base_url": server.url, "no_cache": True, "context_tokens": 9000}
        api.run(
            work / "benchmark",
            out=work / "run",
            system=SYSTEMS,
            model="openai/scripted",
            retriever="words",
            limit=WINDOWS,
            **options,
        )


def cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


def timed(*words):
    start, used = time.perf_counter(), cpu_seconds()
    command = [sys.executable, "-m", "icubench", *map(str, words), "--json"]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - start, cpu_seconds() - used, json.loads(printed)


def main(store, work):
    if not (work / "run" / "summary.json").exists():
        prepare(store, work)
    timed("score", work / "run", "--matcher", "words")
    scoring, _, scores = timed("score", work / "run", "--matcher", "words")
    page = work / "report.html"
    reporting, cpu, report = timed("report", work / "run", "--out", page, "--with-cases")
    print(f"{SYSTEMS} on {scores['scores'][0]['n']:,} windows")
    print(f"score, matched before: {scoring:.1f} s")
    print(f"report: {reporting:.1f} s ({cpu:.1f} s of CPU), {reporting / scoring:.1f} times that")
    print(f"file: {page.stat().st_size / 1e6:.1f} MB")
    print(*report["notes"], sep="\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
