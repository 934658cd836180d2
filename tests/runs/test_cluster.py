"""A real two-node Ray cluster on loopback. It is slow to start, so one test uses it for all."""

import itertools
import os
import threading
import time
from importlib.util import find_spec
from operator import itemgetter

import pytest

from icubench.core.errors import InputError, StoppedError
from icubench.core.manifest import Access
from icubench.models.policy import Policy
from icubench.runs import cluster
from icubench.supmimic.dataset import open_benchmark
from support import ray_cluster
from support.fake_server import serve
from support.supmimic_tables import noisy_table

# Not importorskip: Ray reads its settings from the environment as it is imported.
needs_ray = pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed")


@needs_ray
def test_a_cluster_that_loses_a_node_gives_one_machines_results(
    cli, realicu_bench, tmp_path, monkeypatch
):
    for name, value in ray_cluster.ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    count, killed = itertools.count(), threading.Event()

    def kill_midway(request):
        number = next(count)
        if number == 25:
            ray.kill_second_node()
            time.sleep(5)  # a worker outlives its node for a moment, and might finish its job
            killed.set()
        elif number > 25:
            killed.wait(60)

    def run(name, server, *more):
        model = ("--model", "openai/fake", "--base-url", server.url, "--retriever", "words")
        words = ("--system", "icu-evo,rag", "--until", 8, "--json", *model, *more)
        finished = cli("run", realicu_bench, "--out", tmp_path / name, *words)
        files = {path.name: path.read_bytes() for path in (tmp_path / name).glob("predictions/*")}
        return finished, files

    with serve() as server:
        alone, expected = run("alone", server)
    noisy_table(tmp_path / "table", ["428", "486"])
    mining = ("supmimic", "build", tmp_path / "table", "--min-positives", 20, "--out")
    cli(*mining, tmp_path / "mined-alone")
    with ray_cluster.two_nodes() as ray, serve(kill_midway) as server:
        nodes = cluster.spread(
            lambda _: os.getppid(), range(4), address=ray.address, access=Access.RESTRICTED
        )
        cli(*mining, tmp_path / "mined", "--ray", ray.address)
        spread, files = run("spread", server, "--ray", ray.address)
    assert len(set(nodes)) == 2
    mined, mined_alone = (open_benchmark(tmp_path / name) for name in ("mined", "mined-alone"))
    assert (mined.pairs, mined.diagnoses) == (mined_alone.pairs, mined_alone.diagnoses)
    assert killed.is_set()
    assert "worker was lost" in spread.err
    assert files == expected
    accounts = itemgetter("calls", "cached", "tokens", "outcomes", "files")
    assert accounts(spread.json) == accounts(alone.json)  # so no call was made twice


def test_a_node_on_another_machine_needs_consent_too(monkeypatch):
    nodes = [{"NodeID": "a", "NodeManagerAddress": "192.0.2.7", "Resources": {"CPU": 2}}]
    monkeypatch.setattr(cluster, "_live_nodes", lambda: nodes)
    with pytest.raises(InputError, match=r"--allow-remote 192\.0\.2\.7"):
        cluster.Cluster(Policy(Access.RESTRICTED), None)
    assert cluster.Cluster(Policy(Access.RESTRICTED, "192.0.2.7"), None).size == 2


@needs_ray
def test_a_dead_address_is_named_at_once():
    with serve() as gone:
        pass
    with pytest.raises(StoppedError, match="Cannot reach Ray"):
        cluster.spread(abs, [1], address=f"127.0.0.1:{gone.server_port}", access=Access.OPEN)
