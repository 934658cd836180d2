"""llama.cpp and Ollama, each serving a 135M model. That proves plumbing, and nothing clinical."""

import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest

from icubench import api
from support.toy_work import Questions, answers, run_toy

OLLAMA_CONTEXT = 600


def told(address):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as response:
        return json.load(response)


@pytest.fixture(scope="module")
def ollama_url(llm_url, tmp_path_factory):
    """Ollama on loopback, with llama.cpp's weights and a small context."""
    if not (ollama := shutil.which("ollama")):
        pytest.skip("needs Ollama on PATH")
    home = tmp_path_factory.mktemp("ollama")
    weights = told(f"{llm_url.removesuffix('/v1')}/props")["model_path"]
    (home / "Modelfile").write_text(f"FROM {weights}\nPARAMETER num_thread 1\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_HOST": address,
        "OLLAMA_CONTEXT_LENGTH": str(OLLAMA_CONTEXT),
        "HOME": str(home),
        "PATH": os.environ["PATH"],
    }
    with subprocess.Popen([ollama, "serve"], env=settings, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(100):
                with suppress(OSError):
                    told(f"http://{address}/api/version")
                    break
                time.sleep(0.2)
            creating = [ollama, "create", "smol", "--file", home / "Modelfile"]
            subprocess.run(creating, env=settings, check=True, capture_output=True)
            yield f"http://{address}/v1"
        finally:
            server.terminate()


@pytest.mark.parametrize(
    ("fixture", "software"), [("llm_url", "llama.cpp"), ("ollama_url", "Ollama")]
)
def test_a_check_and_a_run_whose_long_prompts_overflow(
    llm_url, request, tmp_path, fixture, software
):
    url = request.getfixturevalue(fixture)
    found = api.check(model="openai/smol", base_url=url, max_tokens=150).data
    assert (found["server"], found["context_source"]) == (software, "server")
    assert (found["outcome"], found["schemas"]) == ("ok", True)

    # SmolLM2 has a token for each digit.
    context = found["context_tokens"]
    lengths = [50, 200, context + 10, 2 * context, 210]
    jobs = [Questions("1234567890" * (length // 10)) for length in lengths]
    summary = run_toy(jobs, tmp_path / "run", url, "openai/smol", max_tokens=150, concurrency=1)
    outcomes = [answer["outcome"] for answer in answers(tmp_path / "run")]
    assert outcomes == ["ok", "ok", "overflow", "overflow", "ok"]
    assert summary.answered_by == found["answered_by"]
