"""Prices, dry runs and budgets."""

import threading

import pytest

from icubench.core.errors import InputError, StoppedError
from icubench.runs.folder import open_run, paid_for
from support.fake_server import completion, error, serve
from support.toy_work import GOOD, ask_one, questions, run_toy

A_CENT_A_TOKEN = "0,10000"  # for output; GOOD is eight tokens long


def test_the_listed_price_counts_cached_input_at_its_own_rate(tmp_path):
    def reply(request):
        response = completion(request, GOOD, prompt_tokens=1000)
        response.body["usage"]["prompt_tokens_details"] = {"cached_tokens": 400}
        return response

    with serve(reply) as server:
        summary = run_toy(questions(1), tmp_path / "run", server.url, "openai/gpt-4o-mini")
    assert summary.cost == pytest.approx((600 * 0.15 + 400 * 0.075 + 8 * 0.6) / 1e6)


def test_an_unknown_price_is_not_zero_and_cannot_be_budgeted(tmp_path):
    with serve() as server:
        assert run_toy(questions(1), tmp_path / "a", server.url).cost is None
        with pytest.raises(InputError, match="--price IN,OUT"):
            run_toy(questions(1), tmp_path / "b", server.url, budget=1)


def test_a_dry_run_counts_dependent_calls_and_then_what_is_left(tmp_path):
    jobs, out = questions(3, steps=4, chained=True), tmp_path / "run"
    with serve() as server:
        dry = run_toy(jobs, out, server.url, dry_run=True, price="2,3", repeats=2)
        assert not server.connections
        with pytest.raises(InputError, match="unfinished"):
            open_run(out)
        real = run_toy(jobs, out, server.url, repeats=2)
        after = run_toy(jobs, out, server.url, dry_run=True, repeats=2)
    assert (dry.finished, dry.calls, real.calls, after.calls, after.cached) == (
        False,
        24,
        24,
        0,
        24,
    )
    assert dry.cost == pytest.approx((2 * dry.tokens["input"] + 3 * dry.tokens["output"]) / 1e6)
    assert real.tokens["input"] <= dry.tokens["input"] <= 2 * real.tokens["input"]


@pytest.mark.parametrize("max_tokens", [8, 4096])
def test_a_budget_stops_the_run_holds_when_repeated_and_can_be_raised(tmp_path, max_tokens):
    out, options = tmp_path / "run", {"price": A_CENT_A_TOKEN, "max_tokens": max_tokens}
    with serve(lambda _: GOOD) as server:
        for _ in range(2):
            with pytest.raises(StoppedError, match=r"\$0\.4000 is spent.*--budget"):
                run_toy(questions(20), out, server.url, budget=0.45, **options)
            assert len(server.requests) == 5
        assert paid_for(out) == pytest.approx(0.4)
        summary = run_toy(questions(20), out, server.url, budget=2, **options)
    assert (summary.calls, summary.cost, len(server.requests)) == (15, pytest.approx(1.6), 20)


def test_a_budget_holds_on_a_server_that_reports_no_usage(tmp_path):
    def reply(request):
        response = completion(request, GOOD)
        del response.body["usage"]
        return response

    with serve(reply) as server, pytest.raises(StoppedError, match="budget"):
        run_toy(questions(20), tmp_path / "run", server.url, price=A_CENT_A_TOKEN, budget=0.5)


def test_reasoning_that_only_the_total_shows_is_paid_for(tmp_path):
    def reply(request):
        response = completion(request, GOOD, prompt_tokens=10)
        response.body["usage"]["total_tokens"] = 110
        return response

    with serve(reply) as server:
        summary = run_toy(questions(1), tmp_path / "run", server.url, price=A_CENT_A_TOKEN)
    assert (summary.tokens, summary.cost) == ({"input": 10, "output": 100}, pytest.approx(1))


def test_an_error_that_says_the_output_ran_out_has_cost_all_of_it(tmp_path):
    ran_out = error(400, "Could not finish because max_tokens or model output limit was reached.")
    with serve(lambda _: ran_out) as server:
        summary = run_toy(
            questions(1), tmp_path / "run", server.url, price=A_CENT_A_TOKEN, max_tokens=50
        )
    assert summary.cost == pytest.approx(0.5)


def test_a_price_once_given_stays_with_the_run(tmp_path):
    with serve(lambda _: GOOD) as server:
        run_toy(questions(1), tmp_path / "run", server.url, price=A_CENT_A_TOKEN)
        again = run_toy(questions(1), tmp_path / "run", server.url)
    assert again.cost == paid_for(tmp_path / "run") == pytest.approx(0.08)


def test_a_judge_is_not_charged_for_another_judges_replies(tmp_path):
    with serve(lambda _: GOOD) as server:
        ask_one(tmp_path, server.url, "openai/free", price="0,0")
        dear = ask_one(tmp_path, server.url, "openai/dear", price=A_CENT_A_TOKEN, budget=0.1)
    assert dear.outcome == "ok"


def test_replies_that_come_too_late_count_against_the_budget(tmp_path):
    never = threading.Event()
    options = {"price": A_CENT_A_TOKEN, "max_tokens": 10, "budget": 0.25, "timeout": 0.05}
    with (
        serve(lambda _: never.wait(10) and None) as server,
        pytest.raises(StoppedError, match=r"up to \$0\.2000 on replies that missed --timeout"),
    ):
        run_toy(questions(1), tmp_path / "run", server.url, **options)
    never.set()
