"""A real two-node Ray cluster on loopback.

Ray's dashboard process asks the cloud metadata addresses who it is, and reports that usage
reporting is off, even when it is. So this cluster is started without that process.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keep to loopback, and look for no other address
    "RAY_AUTH_MODE": "disabled",
}


@dataclass(frozen=True)
class RayCluster:
    address: str
    process: subprocess.Popen

    def kill_second_node(self):
        print("kill", file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "killed\n"


@contextmanager
def two_nodes():
    with tempfile.TemporaryDirectory(prefix="ray") as folder:  # short, as sockets live in it
        tests = str(Path(__file__).parents[1])
        with subprocess.Popen(
            [sys.executable, "-m", "support.ray_cluster"],
            env=os.environ | ENVIRONMENT | {"RAY_TMPDIR": folder, "PYTHONPATH": tests},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            address = process.stdout.readline().strip()
            assert address.startswith("127.0.0.1:"), address
            yield RayCluster(address, process)


def _serve():
    from unittest.mock import patch

    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 80 * 2**20, "include_log_monitor": False}
    node["node_ip_address"] = "127.0.0.1"
    quick_to_notice = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}
    with patch.object(Node, "start_api_server"):
        cluster = Cluster(enable_token_auth=False)
        cluster.add_node(no_monitor=True, _system_config=quick_to_notice, **node)
        second = cluster.add_node(**node)
    print(cluster.address, flush=True)
    for _ in sys.stdin:
        cluster.remove_node(second, allow_graceful=False)
        print("killed", flush=True)
    cluster.shutdown()


if __name__ == "__main__":
    _serve()
