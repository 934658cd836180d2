"""What a call costs in CPU, beside `inspect eval` and the bare OpenAI SDK on the same prompts.

    python benchmarks/calls.py [--calls 2000] [--only cpu|memory]

Each is a process of its own, start-up included, asking an instant server on loopback. icubench's
figure is `run` plus `score`. The targets are a fifth of Inspect's CPU, and the same peak memory
for `run` at ten times the calls. It needs the `inspect` extra.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path

import numpy as np

from icubench import api

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.fake_server import serve
from support.supmimic_tables import write_table

CONCURRENCY = 8
STAYS, FEATURES = 1200, 360  # prompts of 8 kB
ITEMS_A_DIAGNOSIS = 1000
REPLY = json.dumps({"rationale": "Lactate is raised.", "verdict": "yes", "probability": 0.8})

BARE_SDK = f"""
import asyncio, json, sys, openai

async def main():
    client = openai.AsyncOpenAI(base_url=sys.argv[1], api_key="none")
    lines = open("prompts.jsonl")

    async def ask():
        for line in lines:
            await client.chat.completions.create(model="fake", messages=json.loads(line)["input"])

    await asyncio.gather(*(ask() for _ in range({CONCURRENCY})))

asyncio.run(main())
"""

INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import includes

@task
def verify():
    return Task(dataset=json_dataset("prompts.jsonl"), scorer=includes())
"""


def measure(folder: Path, *words: object) -> tuple[float, float]:
    """CPU seconds and peak MiB."""
    private = {"ICUBENCH_CACHE": tempfile.mkdtemp(dir=folder), "XDG_DATA_HOME": str(folder)}
    environment = os.environ | private | {"LOCAL_API_KEY": "none", "NO_PROXY": "*"}
    # A child's peak memory starts from its parent's, so a small process stands between.
    between = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", between, sys.executable, *map(str, words)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak


def build(folder: Path, calls: int) -> Path:
    draw = np.random.default_rng(0)
    columns = {f"measure_{n:03}": draw.normal(100, 20, STAYS).round(3) for n in range(FEATURES)}
    names = (f"diagnosis {n}" for n in range(calls // ITEMS_A_DIAGNOSIS))
    sick = {name: draw.choice(STAYS, STAYS // 2, replace=False) for name in names}
    table, bench = write_table(folder / f"table{calls}", columns, sick), folder / f"bench{calls}"
    api.supmimic_build(table, out=bench, ba_items=ITEMS_A_DIAGNOSIS, drop_top=0)
    return bench


def show(name: str, seconds: float, peak: float, calls: int) -> float:
    print(f"{name:26}{calls:7,} calls{1000 * seconds / calls:7.2f} ms each{peak:6.0f} MiB at most")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--only", choices=["cpu", "memory"])
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, serve(lambda _: REPLY) as server:
        folder = Path(name)

        def run(calls: int) -> tuple[float, float, int]:
            model = ("--model", "openai/gpt-4o-mini", "--base-url", server.url)
            words = ("run", build(folder, calls), "--out", f"run{calls}", *model)
            used = measure(folder, "-m", "icubench", *words, "--concurrency", CONCURRENCY)
            return *used, json.loads((folder / f"run{calls}/summary.json").read_text())["calls"]

        seconds, peak, calls = run(asked.calls)
        scoring, _ = measure(folder, "-m", "icubench", "score", f"run{asked.calls}")
        print(f"Mean prompt: {np.mean([len(request.text) for request in server.requests]):,.0f} B")
        show("icubench run", seconds, peak, calls)
        ours = show("icubench run and score", seconds + scoring, peak, calls)

        samples = ({"input": r.body["messages"], "target": "yes"} for r in server.requests)
        (folder / "prompts.jsonl").write_text("".join(json.dumps(s) + "\n" for s in samples))
        server.requests = deque(maxlen=calls)
        show("bare SDK", *measure(folder, "-c", BARE_SDK, server.url), calls)
        if asked.only != "memory":
            (folder / "task.py").write_text(INSPECT_TASK)
            model = ("--model", "openai-api/local/fake", "--model-base-url", server.url)
            words = ("eval", "task.py", *model, "--max-connections", CONCURRENCY)
            server.requests.clear()
            used = measure(folder, "-m", "inspect_ai._cli.main", *words, "--display", "none")
            if len(server.requests) < calls:
                sys.exit("Inspect did not send every prompt")
            print(f"icubench / Inspect: {ours / show('inspect eval', *used, calls):.2f}")

        if asked.only != "cpu":
            tenfold = run(10 * asked.calls)
            show("icubench run, tenfold", *tenfold)
            print(f"Peak memory, tenfold / plain: {tenfold[1] / peak:.2f}")


if __name__ == "__main__":
    main()
