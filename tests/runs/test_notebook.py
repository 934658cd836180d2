"""Runs inside a running event loop, as in a notebook's cell, and interrupts there and elsewhere."""

import asyncio
import contextlib
import signal
import sys
import threading

import pytest

from icubench.runs import session
from support.fake_server import serve
from support.toy_work import GOOD, answers, questions, run_toy


def in_a_cell(code):
    """As ipykernel runs a cell: inside its loop, with Ctrl-C as an exception."""

    async def cell():
        try:
            return code()
        except KeyboardInterrupt as interrupt:
            return interrupt

    with contextlib.closing(asyncio.new_event_loop()) as loop:
        if isinstance(result := loop.run_until_complete(cell()), KeyboardInterrupt):
            raise result
    return result


def in_a_script(code):
    return code()


def interrupt():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def own_threads():
    return {thread for thread in threading.enumerate() if not thread.daemon}


def test_a_cells_own_function_is_a_model_and_is_not_asked_twice(tmp_path, monkeypatch):
    together = threading.Barrier(40)  # more calls at once than Python's usual pool has threads

    def answer(messages):
        together.wait(10)
        return GOOD

    def run():
        options = {"allow_remote": "python", "concurrency": 40}
        return run_toy(questions(40), tmp_path / "run", None, "python/__main__:answer", **options)

    monkeypatch.setattr(sys.modules["__main__"], "answer", answer, raising=False)
    first, again = in_a_cell(run), in_a_cell(run)
    assert (first.outcomes, first.notes, again.calls) == ({"ok": 40}, (), 0)
    assert again.answered_by.startswith("__main__:answer (code ")


@pytest.mark.parametrize("place", [in_a_cell, in_a_script])
@pytest.mark.parametrize(("interrupts", "saved"), [(1, 2), (2, 0)])
def test_one_interrupt_keeps_the_replies_on_their_way_and_two_drop_them(
    tmp_path, monkeypatch, place, interrupts, saved
):
    both_sent, may_answer = threading.Barrier(2, action=interrupt), threading.Event()

    def reply(request):
        both_sent.wait(10)
        may_answer.wait(10)

    def run(server):
        return run_toy(questions(5), tmp_path / "run", server.url, concurrency=2, no_cache=True)

    once_stopping = may_answer.set if interrupts == 1 else interrupt
    monkeypatch.setattr(session, "note", lambda _: once_stopping())
    before = own_threads()
    with serve(reply) as server:
        with pytest.raises(KeyboardInterrupt):
            place(lambda: run(server))
        assert (len(server.requests), own_threads()) == (2, before)
        may_answer.set()
    with serve() as server:
        assert run(server).calls == 5 - saved
    assert len(answers(tmp_path / "run")) == 5
