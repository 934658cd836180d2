"""Passing faults, stops, pacing and replicas."""

import itertools
import threading
import time
from email.utils import formatdate

import pytest

from icubench.core.errors import InputError, StoppedError
from icubench.models.faults import Kind, classify
from support.fake_server import HANG_UP, Response, completion, error, serve
from support.toy_work import GOOD, answers, ask_one, in_turn, questions, run_toy

GEMINI_LIMIT = (
    '{"error": {"message": "You exceeded your current quota, please check your plan.", "details": '
    '[{"quotaId": "GenerateRequests%sPerProject"}, {"retryDelay": "34s"}]}}'
)


@pytest.mark.parametrize(
    "fault",
    [
        error(429, "Rate limit reached."),
        error(500, "Oops."),
        error(408, "Timeout."),
        error(200, "Upstream failed.", code=502),
        Response(b"<html>Bad gateway</html>", 502),
        Response(b'{"choices": [{"mess'),
        Response({"choices": []}),
        Response({"choices": [{"message": {"content": 7}}]}),
        HANG_UP,
        lambda request: completion(request, "{", "abort"),
    ],
)
def test_a_passing_fault_is_retried_in_sight(tmp_path, capfd, fault):
    with serve(in_turn(fault, fault, GOOD)) as server:
        assert ask_one(tmp_path, server.url).outcome == "ok"
    assert len(server.requests) == 3
    assert "before retry 1 of 8" in capfd.readouterr().err


def test_a_reply_that_takes_too_long_is_asked_for_again(tmp_path):
    with serve(in_turn(lambda _: time.sleep(3), GOOD)) as server:
        assert ask_one(tmp_path, server.url, timeout=0.5).value.reason == "lactate"


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "7"}, "", 7),
        ({"retry-after": "7", "retry-after-ms": "6500"}, "", 6.5),
        ({"retry-after": "Sun, 06 Nov 1994 08:49:37 GMT"}, "", 0),
        ({"retry-after": "soon"}, "", None),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "1m30s"}, "", 90),
        ({}, GEMINI_LIMIT % "PerMinute", 34),
    ],
)
def test_every_way_to_state_a_wait(headers, body, seconds):
    fault = classify(429, headers, body)
    assert (fault.kind, fault.wait) == (Kind.BUSY, seconds)


def test_retry_after_as_a_date():
    date = formatdate(time.time() + 600, usegmt=True)
    assert 540 < classify(429, {"retry-after": date}, "").wait <= 600


def timed(reply, arrivals):
    return lambda request: arrivals.append(time.monotonic()) or reply(request)


def test_retry_after_is_waited_for(tmp_path):
    arrivals = []
    script = in_turn(error(429, "Slow down.", {"Retry-After": "0.3"}), GOOD)
    with serve(timed(script, arrivals)) as server:
        ask_one(tmp_path, server.url)
    assert arrivals[1] - arrivals[0] >= 0.3


@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        (error(401, "Incorrect API key."), "key was refused"),
        (error(429, "Check your plan.", code="insufficient_quota"), "quota is spent"),
        (Response((GEMINI_LIMIT % "PerDay").encode(), 429), "quota is spent"),
        (error(400, "Your credit balance is too low."), "quota is spent"),
        (error(429, "Paused.", error_code="enforced_spend_limit_reached"), "quota is spent"),
        (error(429, "Later.", {"Retry-After": "7200"}), "120 min"),
    ],
)
def test_a_hopeless_fault_stops_the_run_at_once(tmp_path, fault, cure):
    with serve(in_turn(fault)) as server, pytest.raises(StoppedError, match=cure):
        run_toy(questions(20), tmp_path / "run", server.url, concurrency=1)
    assert len(server.requests) == 1


def test_an_unknown_model_is_a_mistake_unless_it_was_served_before(tmp_path):
    absent = error(404, "The model does not exist.")
    with serve(in_turn(absent)) as server, pytest.raises(InputError, match="model's name"):
        run_toy(questions(3), tmp_path / "a", server.url, concurrency=1)
    assert len(server.requests) == 1
    with serve(in_turn(GOOD, absent)) as server, pytest.raises(StoppedError, match="model's name"):
        run_toy(questions(3), tmp_path / "b", server.url, concurrency=1)


def test_replies_on_the_wire_are_saved_when_the_run_stops(tmp_path):
    all_sent = threading.Barrier(3)

    def reply(request):
        all_sent.wait(10)
        return error(402, "Pay.") if "stay0" in request.user else time.sleep(0.2)

    with serve(reply) as server, pytest.raises(StoppedError, match="quota"):
        run_toy(questions(3), tmp_path / "run", server.url, no_cache=True)
    with serve() as server:
        assert run_toy(questions(3), tmp_path / "run", server.url).calls == 1


def test_one_request_that_always_breaks_the_server_is_counted(tmp_path):
    with serve(lambda request: error(500, "Oops.") if "stay1" in request.user else None) as server:
        run_toy(questions(3), tmp_path / "run", server.url, retries=2)
    assert [line["outcome"] for line in answers(tmp_path / "run")] == ["ok", "rejected", "ok"]
    assert sum("stay1" in request.user for request in server.requests) == 3


@pytest.mark.parametrize("status", [400, 429, 500])
def test_a_server_that_fails_every_request_stops_the_run_and_blames_none(tmp_path, status):
    with serve(in_turn(error(status, "No."))) as server, pytest.raises(StoppedError):
        run_toy(questions(5), tmp_path / "run", server.url, retries=2)
    assert not (tmp_path / "run" / "replies.jsonl").exists()


def test_a_server_that_starts_to_reject_everything_stops_the_run(tmp_path):
    with serve(in_turn(GOOD, error(400, "Account closed."))) as server, pytest.raises(StoppedError):
        run_toy(questions(50), tmp_path / "run", server.url, concurrency=1)
    assert len(server.requests) < 10


def test_an_unreachable_server_is_named(tmp_path):
    with serve() as gone:
        pass
    with pytest.raises(StoppedError, match=f"Cannot reach {gone.url}.*--base-url"):
        ask_one(tmp_path, gone.url)


class Crowd:
    """Holds each request for a moment, and notes the most that were held at once."""

    def __init__(self):
        self.inside, self.most = [], 0

    def __call__(self, request):
        self.inside.append(request)
        self.most = max(self.most, len(self.inside))
        time.sleep(0.2)
        self.inside.pop()


def test_concurrency_is_used_and_never_exceeded(tmp_path):
    together, crowd = threading.Barrier(3), Crowd()

    def reply(request):
        together.wait(10)
        crowd(request)

    with serve(reply) as server:
        run_toy(questions(6), tmp_path / "run", server.url, concurrency=3)
    assert not together.broken
    assert crowd.most <= 3


def test_concurrency_falls_when_the_server_is_busy_and_then_rises(tmp_path):
    arrivals, together, later = itertools.count(), threading.Barrier(8), Crowd()

    def reply(request):
        if (number := next(arrivals)) < 8:
            together.wait(10)
            return error(429, "Full.")
        return time.sleep(0.2) if number < 16 else later(request)

    with serve(reply) as server:
        run_toy(questions(16), tmp_path / "run", server.url, concurrency=8)
    assert 2 <= later.most <= 6


@pytest.mark.parametrize("cap", [{"requests_per_minute": 600}, {"tokens_per_minute": 600 * 10}])
def test_rate_caps_space_the_requests(tmp_path, cap):
    with serve() as server:
        ask_one(tmp_path / "warm", server.url)
        started = time.monotonic()
        run_toy(questions(6), tmp_path / "run", server.url, **cap)  # each is over 10 tokens
    assert time.monotonic() - started >= 0.5


def stays_seen(server):
    return {request.user.split()[0] for request in server.requests}


def test_replicas_share_the_stays_and_each_stay_keeps_to_one(tmp_path):
    with serve() as one, serve() as two:
        run_toy(questions(30, steps=3), tmp_path / "run", f"{one.url}, {two.url}")
    assert stays_seen(one)
    assert stays_seen(two)
    assert stays_seen(one).isdisjoint(stays_seen(two))


@pytest.mark.parametrize("death", ["gone", "errors"])
def test_a_replica_that_dies_is_dropped(tmp_path, capfd, death):
    served = itertools.count()

    def dying(request):
        if next(served) < 2:
            return None
        return (two.stop() or HANG_UP) if death == "gone" else error(500, "Engine dead.")

    with serve() as one, serve(dying) as two:
        summary = run_toy(questions(30, steps=2), tmp_path / "run", f"{one.url},{two.url}")
    assert summary.outcomes == {"ok": 60}
    assert len(one.requests) >= 58
    assert f"{two.url} is out of use" in capfd.readouterr().err
