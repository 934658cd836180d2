"""What a RealICU study costs in CPU and disk, at two lengths of stay that are ten times apart.

    python benchmarks/study.py BENCH [--beside OTHER/src] [--hours 25,250] [--stays 2] [--repeats 1]
                               [--http]

The paper's four systems run on the benchmark's longest stays, up to each hour, as one command. The
paper's stays average 250 hours. The model is a function that answers at once, and retrieval is by
word overlap. With `--http`, a server on loopback gives the same answers. CPU time leaves out the
model, and the start-up that a run of one window shows.
`--beside` names the source of another release, which then takes turns at the same work; give it a
benchmark that it can open. Of several repeats, the quickest counts.

Exits with 1 if the folder of `full` grows more than 15-fold.
"""

import argparse
import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

FIRST_WINDOW = "2"  # hours
SYSTEMS = "local,full,rag,icu-evo"
PAPER_WINDOWS, PAPER_MODELS = 11_862, 3
MOST_GROWTH = 15
CITING = {"evidence", "supporting", "counter", "event_id"}
TAIL = 4000  # characters of a prompt that shape the reply
WORDS = ("acute", "renal", "shock", "sepsis", "oxygen", "fluid", "lactate", "pressure", "monitor")
HERE = Path(__file__).parent

seconds_answering = []


def answer(messages, schema):
    """A reply that fits the schema and cites real ids, so that memories fill up.

    Releases word a schema's limits differently, so its lengths are the same for every field.
    """
    started, tail = time.thread_time(), messages[-1]["content"][-TAIL:]
    draw, ids = random.Random(tail), [*map(int, re.findall(r"\[(\d+)\]", tail))] or [0]

    def value(node, name=""):
        node = node.get("anyOf", [node])[0]
        if "enum" in node:
            return draw.choice(node["enum"])
        if node["type"] == "object":
            return {field: value(inner, field) for field, inner in node["properties"].items()}
        if node["type"] == "array":
            return [value(node["items"], name) for _ in range(2)]
        if node["type"] == "string":
            return " ".join(draw.choices(WORDS, k=4 if name == "name" else 12))
        return draw.choice(ids) if name in CITING else 1

    text = json.dumps(value(schema))
    seconds_answering.append(time.thread_time() - started)
    return text


@contextmanager
def served():
    """The flags that name `answer` behind a server."""
    sys.path.append(str(HERE.parent / "tests"))
    from support.fake_server import serve

    def reply(request):
        server.requests.clear()  # they would fill the memory
        return answer(request.body["messages"], request.schema)

    with serve(reply) as server:
        yield ["--model", "openai/fake", "--base-url", server.url]


class Cost(NamedTuple):
    seconds: float
    size: int
    calls: int
    windows: int
    seconds_to_repeat: float


def cpu_seconds(source: Path, cache: Path, words: list[str]) -> float:
    """Of an icubench command, without the model's."""
    program = (
        "import atexit, runpy, study;"
        "atexit.register(lambda: print(sum(study.seconds_answering)));"
        "runpy.run_module('icubench', run_name='__main__')"
    )
    paths = {"PYTHONPATH": f"{source}{os.pathsep}{HERE}", "ICUBENCH_CACHE": str(cache)}
    paths["OPENAI_API_KEY"] = "none"
    command = [sys.executable, "-c", program, *words]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, env=os.environ | paths, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return used - float(done.stdout.split()[-1])


def measure(source: Path, words: list[str], *, again: bool = False) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        out, cache = Path(name, "run"), Path(name, "cache")
        seconds = cpu_seconds(source, cache, [*words, "--out", str(out)])
        summary = json.loads((out / "summary.json").read_text())
        size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
        repeated = cpu_seconds(source, cache, [*words, "--out", str(out)]) if again else 0
    lines = next(count for file, count in summary["files"].items() if "predictions" in file)
    return Cost(seconds, size, summary["calls"], lines // 2, repeated)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("benchmark", type=Path)
    parser.add_argument("--beside", type=Path)
    parser.add_argument("--hours", default="25,250")
    parser.add_argument("--stays", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--http", action="store_true")
    asked = parser.parse_args()
    with served() if asked.http else nullcontext(["--model", "python/study:answer"]) as model:
        return compare(asked, model)


def compare(asked: argparse.Namespace, model: list[str]) -> int:
    from icubench.realicu.dataset.folder import open_benchmark  # the other release may lack it

    stays = sorted(open_benchmark(asked.benchmark).stays, key=lambda stay: stay.enter - stay.end)
    chosen = ",".join(str(stay.stay_id) for stay in stays[: asked.stays])
    short, long = asked.hours.split(",")
    sources = {"this": HERE.parent / "src"} | ({"other": asked.beside} if asked.beside else {})

    def words(systems, hours):
        work = ("--stays", chosen, "--system", systems, "--until", hours, "--retriever", "words")
        return ["run", str(asked.benchmark), *model, *work]

    tries = {(name, hours): [] for hours in (FIRST_WINDOW, short, long) for name in sources}
    for _ in range(asked.repeats):
        for (name, hours), costs in tries.items():
            costs.append(measure(sources[name], words(SYSTEMS, hours), again=hours == long))

    print("| Release | Hours | Calls | CPU-s | ms a call | MB | MB of `full` alone |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    lines, spent, growth = [], {}, {}
    for name, source in sources.items():
        start_up, sizes = min(tries[name, FIRST_WINDOW]).seconds, []
        for hours in (short, long):
            cost = min(tries[name, hours])
            spent[name] = cost.seconds - start_up
            sizes.append(measure(source, words("full", hours)).size)
            print(
                f"| {name} | {hours} | {cost.calls:,} | {spent[name]:.2f} "
                f"| {1000 * spent[name] / cost.calls:.2f} | {cost.size / 1e6:.1f} "
                f"| {sizes[-1] / 1e6:.2f} |"
            )
        growth[name], to_paper = sizes[1] / sizes[0], PAPER_MODELS * PAPER_WINDOWS / cost.windows
        lines.append(
            f"{name}: `full` grows {growth[name]:.1f}-fold. Start-up takes {start_up:.2f} CPU-s, "
            f"and repeating the finished command {cost.seconds_to_repeat:.2f}. The paper's grid "
            f"projects to {to_paper * spent[name] / 60:.1f} CPU-minutes and "
            f"{to_paper * cost.size / 1e9:.1f} GB."
        )
    print(*lines, sep="\n")
    if asked.beside:
        print(f"CPU at {long} hours, this / other: {spent['this'] / spent['other']:.2f}")
    return int(growth["this"] > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
