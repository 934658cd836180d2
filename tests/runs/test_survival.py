"""Real processes that are killed, interrupted or starved of disk, and then resumed."""

import random
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest

from support.fake_server import HANG_UP, Response, error, serve

CONCURRENCY = 4
SYSTEMS = "local,full,rag,icu-evo,agentfold,a-mem,evo-memory,icu-evo-guarded"
FAULTS = [
    error(429, "Slow down.", {"Retry-After": "0"}),
    error(500, "Oops."),
    error(503, "Loading."),
    Response(b"<html>Bad gateway</html>", 502),
    Response(b'{"choices": [{"mess'),
    HANG_UP,
]
QUICK_TO_RETRY = (
    "import sys, icubench.cli, icubench.models.client as client;"
    "client.FIRST_WAIT = 0.002; sys.exit(icubench.cli.main())"
)


def command(bench, out, server):
    return [
        *("run", bench, "--out", out, "--system", SYSTEMS, "--until", 14, "--no-cache"),
        *("--model", "openai/fake", "--base-url", server.url, "--retriever", "words"),
        *("--concurrency", CONCURRENCY, "--retries", 20),
    ]


def start(words, first=""):
    arguments = [sys.executable, "-c", first + QUICK_TO_RETRY, *map(str, words)]
    return subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True)


def results(cli, out):
    files = {path.relative_to(out): path.read_bytes() for path in out.glob("*/*.jsonl")}
    assert len(files) == 13  # eight systems' predictions, and five memories
    return files, cli("score", out, "--matcher", "words", "--json").json["scores"]


@pytest.fixture
def clean(cli, realicu_bench, tmp_path):
    with serve() as server:
        cli(*command(realicu_bench, tmp_path / "clean", server))
    return results(cli, tmp_path / "clean"), len(server.requests)


class Hazards:
    """Fails a share of the requests, and signals the process at the given counts of answers."""

    def __init__(self, share, signal_number, moments):
        self.share, self.signal_number, self.moments = share, signal_number, moments
        self.draw, self.lock, self.answered = random.Random(5), threading.Lock(), Counter()
        self.process = None

    def __call__(self, request):
        with self.lock:
            if self.draw.random() < self.share:
                return self.draw.choice(FAULTS)
            self.answered[request.text] += 1
            if self.answered.total() in self.moments:
                self.process.send_signal(self.signal_number)
        return None


def test_faults_and_five_kills_change_no_score(cli, realicu_bench, tmp_path, clean):
    expected, calls = clean
    moments = random.Random(1).sample(range(1, calls - CONCURRENCY, 2 * CONCURRENCY), 5)
    hazards = Hazards(0.2, signal.SIGKILL, moments)
    with serve(hazards) as server:
        words = command(realicu_bench, tmp_path / "run", server)
        for _ in moments:
            with start(words) as hazards.process:
                assert hazards.process.wait(120) == -signal.SIGKILL
            assert "unfinished" in cli("score", tmp_path / "run", expect=2).err
        cli(*words)
    assert results(cli, tmp_path / "run") == expected
    assert len(server.requests) > 1.1 * hazards.answered.total()
    assert len(hazards.answered) == calls
    assert hazards.answered.total() - calls <= 5 * CONCURRENCY


def test_ctrl_c_and_a_full_disk_leave_a_resumable_run(cli, realicu_bench, tmp_path, clean):
    expected, calls = clean
    out, hazards = tmp_path / "run", Hazards(0, signal.SIGINT, [15])
    with serve(hazards) as server:
        words = command(realicu_bench, out, server)
        with start(words) as hazards.process:
            interrupted = hazards.process.communicate(timeout=120)[1], hazards.process.returncode
        room = (out / "replies.jsonl").stat().st_size + 30_000  # the system cuts a write there
        limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}));"
        with start(words, first=limit) as process:
            starved = process.communicate(timeout=120)[1], process.returncode
        cli(*words)
    for (said, code), cause in ((interrupted, "Interrupted"), (starved, "is full")):
        assert (code, cause in said, "Traceback" in said) == (3, True, False), said
    assert results(cli, out) == expected
    assert hazards.answered.total() - calls <= 2 * CONCURRENCY
