"""A prompt that the server cut is an overflow, and one that it read whole is not."""

from itertools import takewhile
from operator import eq

import pytest

from icubench.core.manifest import Access
from icubench.models.interface import Prompt
from icubench.runs.judge import Judge
from icubench.runs.options import RunOptions
from support.fake_server import Response, completion, ollama, serve
from support.toy_work import GOOD, Verdict

SIZES = [20, 40, 55, 62, 66, 70, 90, 130, 200, 30, 131]


def record(lines):
    """It grows as the prompt of `full` does, so that a prefix cache holds most of it."""
    rows = (f"[{n}] {n}:15 Heart rate {60 + n % 50} bpm; resting quietly\n" for n in range(lines))
    return Prompt("Judge the patient.", "".join(rows))


class Counting:
    """A server that notes which prompts it cut."""

    def __init__(self, characters_a_token, context=10**9, cut_to=None, caches=False):
        self.density, self.context, self.cut_to = characters_a_token, context, cut_to
        self.caches, self.last, self.cut = caches, "", {}

    def __call__(self, request):
        tokens = int(len(request.text) / self.density)
        if request.system == "Judge the patient.":
            self.cut[request.user.count("Heart")] = tokens >= self.context
        if tokens >= self.context:
            tokens = self.cut_to
        elif self.caches:
            cached = takewhile(bool, map(eq, self.last, request.text))
            tokens -= int(sum(cached) / self.density)
        self.last = request.text
        return completion(request, GOOD, prompt_tokens=tokens)


def overflows(folder, server, sizes):
    options = RunOptions(base_url=server.url, concurrency=1)
    judge = Judge("openai/fake", options, Access.RESTRICTED, folder)
    found = judge.ask_all([*map(record, sizes)], Verdict, "verdict")
    return {size: answer.outcome == "overflow" for size, answer in zip(sizes, found, strict=True)}


@pytest.mark.parametrize("density", [2, 3, 4])
@pytest.mark.parametrize("context", [700, 1024, 1500])
@pytest.mark.parametrize("is_told", [True, False])
@pytest.mark.parametrize("caches", [False, True])
def test_a_cut_to_half_the_context_is_seen_at_any_size(tmp_path, density, context, is_told, caches):
    counting = Counting(density, context, context // 2 + 2, caches)
    with serve(counting, ollama(context=context) if is_told else None) as server:
        assert overflows(tmp_path, server, SIZES) == counting.cut
    assert len(set(counting.cut.values())) == 2


@pytest.mark.parametrize(
    ("tells", "context"),
    [
        (ollama(context=1500), 1500),
        (ollama(parameters="stop x\nnum_ctx   1500"), 1500),
        ({"/v1/models": {"data": [{"id": "fake", "max_model_len": 1500}]}}, 1500),
        ({"/props": {"default_generation_settings": {"n_ctx": 1500}}}, 1500),
        (None, 2048),
    ],
)
@pytest.mark.parametrize("share_kept", [0.5, 1])
def test_a_run_in_which_every_prompt_is_cut(tmp_path, tells, context, share_kept):
    counting = Counting(2, context, int(context * share_kept) - 1)
    sizes = [context // 10, context // 9, context // 5]
    with serve(counting, tells) as server:
        assert overflows(tmp_path, server, sizes) == dict.fromkeys(sizes, True)
    assert len(server.requests) <= len(sizes) + 2  # one test serves for all


@pytest.mark.parametrize("density", [2, 4, 7, 40])
def test_a_server_that_counts_only_uncached_tokens_has_cut_nothing(tmp_path, density):
    counting = Counting(density, caches=True)
    counting.last = f"Judge the patient.\n\n{record(150).user}"  # as an earlier run left it
    with serve(counting) as server:
        assert not any(overflows(tmp_path, server, [200, *range(220, 500, 30), 900]).values())


@pytest.mark.parametrize("count", [200, 1000])
def test_a_placeholder_for_a_count_is_no_cut(tmp_path, count):
    with serve(lambda request: completion(request, GOOD, prompt_tokens=count)) as server:
        options = RunOptions(base_url=server.url)
        judge = Judge("openai/fake", options, Access.RESTRICTED, tmp_path)
        found = judge.ask_all([*map(record, [300, 200, 140, 100, 40])], Verdict, "verdict")
    assert {answer.outcome for answer in found} == {"ok"}
    assert len(server.requests) == 5 + 2


def test_a_reply_that_pushed_its_prompt_out_of_the_context_is_an_overflow(tmp_path):
    def reply(request):
        usage = {"prompt_tokens": 900, "completion_tokens": 400}
        return Response(completion(request, GOOD).body | {"usage": usage})

    with serve(reply, ollama(context=1024)) as server:
        assert overflows(tmp_path, server, [40]) == {40: True}


def test_a_whole_prompt_with_the_count_of_a_cut_is_not_one(tmp_path):
    half = len(f"Judge the patient.\n\n{record(60).user}Most characters in a text: reason 80.") // 4
    counting = Counting(4, 2 * half, half)
    with serve(counting) as server:
        assert overflows(tmp_path, server, [200, 60]) == {200: True, 60: False}


def test_a_cut_in_a_tiny_context_that_the_server_tells_of(tmp_path):
    with serve(Counting(4, 200, 100), ollama(context=200)) as server:
        assert overflows(tmp_path, server, [5, 40]) == {5: False, 40: True}


def test_a_server_that_counts_nothing_still_shows_a_prompt_far_past_its_context(tmp_path):
    with serve(lambda r: completion(r, GOOD, prompt_tokens=0), ollama(context=512)) as server:
        assert overflows(tmp_path, server, [20, 200]) == {20: False, 200: True}
