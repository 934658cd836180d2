"""Who gets in, and what survives."""

import http.client
import json
import os
import signal
import sqlite3
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
import trustme

from icubench import api
from icubench.review import migrations
from support.reviewers import A, B, C, Link

ROUTES = [
    *(("GET", path) for path in ("", "app.js", "app.css", "work", "items/1", "items/1/record")),
    *(("GET", path) for path in ("items/1/history", "items/1/answer", "progress", "results")),
    ("PUT", "items/1"),
    ("POST", "export"),
]


def save(link, item, blank, after, reason):
    body = {"after": after, "done": False, "body": blank | {"reason": reason}}
    return link.send(f"items/{item}", body, "PUT")


def test_every_route_needs_a_whole_link(bench, start):
    server, _, whole = start(bench)[A].url.rstrip("/").rpartition("/")
    for wrong in ("", "0" * 32 + "/", f"{whole[:-1]}/", f"{whole}0/", "%C3%A9/"):
        for method, path in ROUTES:
            status, text = Link(f"{server}/{wrong}").send(path, method=method)
            assert (status, "personal link" in text) == (403, True)


def test_a_link_opens_only_its_owners_work(bench, start):
    links = start(bench, reviewers=[A, B, C])
    shared = next(item for item in links[A].items() if item in links[B].items())
    foreign = next(item for item in links[B].items() if item not in links[A].items())
    links[B].answer(shared, status="stable", reason="private", problems=[{"name": "private"}])

    blank = links[B].get(f"items/{foreign}")["blank"]
    assert save(links[A], foreign, blank, 0, "")[0] == 403
    for path in (f"items/{foreign}{part}" for part in ("", "/record", "/history", "/answer")):
        assert links[A].send(path)[0] == 403
    assert [links[A].send(path)[0] for path in ("progress", "results")] == [403, 403]
    assert links[A].send("export", {"name": "gold"}, "POST")[0] == 403
    for path in ("work", f"items/{shared}", f"items/{shared}/history"):
        assert "private" not in json.dumps(links[A].get(path))
    assert links["coordinator"].get(f"items/{shared}")["others"][B]["reason"] == "private"


def test_host_and_origin_are_checked(bench, start):
    link = start(bench)[A]
    assert link.send("work", Host="other.invalid")[0] == 403
    assert link.send("work", Origin="http://other.invalid")[0] == 403
    assert link.send("work", Origin="null")[0] == 403
    assert link.send("work", Origin="/".join(link.url.split("/")[:3]))[0] == 200
    # The near end of a tunnel has a port of its own.
    assert link.send("work", Host="localhost:9000", Origin="http://localhost:9000")[0] == 200


def test_tls(bench, tmp_path):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    pem = tmp_path / "both.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    result = api.review(bench, port=0, tls_certificate=pem)
    try:
        link = Link(result.data["links"][A], trusting)
        assert link.url.startswith("https://127.0.0.1:")
        assert link.send("work", Origin="/".join(link.url.split("/")[:3]))[0] == 200
    finally:
        result.service.stop()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--host", "other.invalid"], "needs TLS"),
        (["--tls-certificate", "absent.pem"], "Cannot use the certificate"),
        (["--port", "70000"], "0 to 65535"),
        (["--reviewers", A], "needs 2 reviewers"),
        (["--reviewers", f"{A},Coordinator"], "cannot name a reviewer"),
        (["--per-window", "1"], "2 or more"),
        (["--windows", "absent"], "no window set"),
        (["--renew", "nobody"], "any of: coordinator, reviewer-a"),
        (["--tls-key", "key.pem"], "no use without"),
        (["--calibrate"], "no use for a RealICU benchmark"),
    ],
)
def test_mistakes(bench, cli, flags, message):
    assert message in cli("review", bench, *flags, expect=2).err


def test_a_taken_port_is_a_mistake(bench, start, cli):
    port = start(bench)[A].url.split("/")[2].split(":")[1]
    assert "another --port" in cli("review", bench, "--trial", "--port", port, expect=2).err
    assert start(bench, trial=True)[A].items()  # the failed start has let go of the review


def secret(link):
    return link.url.split("/")[3]


def test_a_leaked_link_is_renewed_and_its_answers_stay(bench, start, cli):
    old = start(bench)
    old[A].answer(1, status="improving")
    # A second app would leave the old link working in the first.
    assert "being served already" in cli("review", bench, "--renew", A, expect=2).err

    new = start(bench, renew=A)
    assert [secret(new[name]) == secret(old[name]) for name in new] == [True, False, True]
    assert Link(new[A].url.replace(secret(new[A]), secret(old[A]))).send("work")[0] == 403
    assert new[A].get("items/1")["answer"]["body"]["status"] == "improving"

    newest = start(bench, renew="coordinator")  # whose page shows every link
    assert {*map(secret, newest.values())}.isdisjoint(map(secret, new.values()))


def test_someone_who_left_does_not_get_their_old_link_back(bench, start):
    before = start(bench, reviewers=[A, B])
    start(bench, reviewers=[A, C])
    after = start(bench, reviewers=[A, B])
    assert [secret(after[name]) == secret(before[name]) for name in (A, B)] == [True, False]


def test_another_spelling_never_replaces_a_reviewer_and_a_leaver_is_named(bench, start, cli):
    before = start(bench, reviewers=[A, B])
    before[B].answer(1, status="stable")
    start.stop()
    respelled = ("review", bench, "--reviewers")
    assert f"knows '{A}'" in cli(*respelled, f"Reviewer-A,{B}", expect=2).err
    assert secret(start(bench)[A]) == secret(before[A])
    start.stop()

    changed = api.review(bench, reviewers=[A, C], port=0)
    changed.service.stop()
    assert f"'{B}' is no longer on the team" in changed.notes[0]
    assert f"knows '{B}'" in cli(*respelled, f"{A},Reviewer B", expect=2).err


def test_a_reviewer_without_work_stays_on_the_team(bench, start):
    names = [f"reviewer-{number}" for number in range(8)]  # three stays keep six busy
    start(bench, reviewers=names)
    assert list(start(bench)) == ["coordinator", *names]


def test_a_review_moves_with_its_benchmark(bench, start, tmp_path):
    before = start(bench, matcher="words")
    for name in (A, B):
        before[name].answer(1, status="improving")
    start.stop()
    moved = bench.rename(tmp_path / "elsewhere")
    assert str(tmp_path).encode() not in (moved / "reviews" / "sample.sqlite").read_bytes()
    after = start(moved, matcher="words")
    assert secret(after[A]) == secret(before[A])
    assert after["coordinator"].export(name="gold")["data"]["windows"] == 1


def test_a_trial_moved_into_the_place_of_real_work_is_refused(bench, start, cli):
    start(bench, trial=True)
    start.stop()
    (bench / "reviews/trials/sample.sqlite").rename(bench / "reviews/sample.sqlite")
    assert "trial was True, now False" in cli("review", bench, expect=2).err


def test_a_later_schema_is_applied_in_order_and_whole(bench, start, cli, monkeypatch):
    start(bench)[A].answer(1, status="stable")
    start.stop()
    first, added = migrations.SCRIPTS, "ALTER TABLE answers ADD COLUMN seconds REAL;"
    monkeypatch.setattr(migrations, "SCRIPTS", [*first, f"{added} SELECT nonsense;"])
    cli("review", bench, expect=2)
    # Had half of that script stayed, the column could not be added now.
    later = [*first, added, "CREATE INDEX by_seconds ON answers (seconds);"]
    monkeypatch.setattr(migrations, "SCRIPTS", later)
    assert start(bench)[A].get("items/1")["state"] == "done"


def test_answers_are_append_only_and_a_stale_save_is_refused(bench, start):
    link = start(bench)[A]
    blank = link.get("items/1")["blank"]
    assert save(link, 1, blank, 0, "first")[0] == save(link, 1, blank, 1, "second")[0] == 200
    assert save(link, 1, blank, 1, "from a stale tab")[0] == 409
    assert save(link, 1, blank, 1, "second") == (200, '{"version":2}')  # a harmless repeat
    assert [one["body"]["reason"] for one in link.get("items/1/history")] == ["first", "second"]
    with closing(sqlite3.connect(bench / "reviews" / "sample.sqlite")) as database:
        for change in ("DELETE FROM answers", "UPDATE answers SET done = 1"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                database.execute(change)


@pytest.mark.parametrize(
    "change",
    [{}, {"status": "fine"}, {"status": "stable", "actions": [{"id": -1, "name": "x"}]}],
)
def test_an_incomplete_or_malformed_answer_cannot_be_finished(bench, start, change):
    link = start(bench)[A]
    body = link.get("items/1")["blank"] | change
    assert link.send("items/1", {"after": 0, "done": True, "body": body}, "PUT")[0] == 422
    assert link.get("items/1/history") == []


def test_twenty_reviewers_saving_at_once_lose_nothing(bench, start):
    names = [f"reviewer-{number}" for number in range(20)]
    links, together = start(bench, reviewers=names, per_window=20), threading.Barrier(20)
    blank = links[names[0]].get("items/1")["blank"]

    def work(name):
        together.wait()
        return [save(links[name], 1, blank, n, f"{name} {n}")[0] for n in range(10)]

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(work, names)) == [[200] * 10] * 20
    for name in names:
        history = links[name].get("items/1/history")
        assert [one["body"]["reason"] for one in history] == [f"{name} {n}" for n in range(10)]


def test_of_racing_tabs_one_wins(bench, start):
    link = start(bench)[A]
    blank = link.get("items/1")["blank"]
    with ThreadPoolExecutor(8) as pool:
        statuses = pool.map(lambda tab: save(link, 1, blank, 0, f"tab {tab}")[0], range(8))
    assert sorted(statuses) == [200] + [409] * 7


@contextmanager
def command(bench):
    words = [sys.executable, "-m", "icubench", "review", bench, "--port", "0", "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            links = json.loads(process.stdout.readline())["links"]
            yield process, {person: Link(url) for person, url in links.items()}
        finally:
            process.kill()


def test_killing_the_server_loses_no_acknowledged_answer(bench):
    acknowledged, enough = {A: [], B: []}, threading.Event()

    def work(name):
        with suppress(OSError, http.client.HTTPException):
            for number in range(2000):
                assert save(links[name], 1, blank, number, str(number))[0] == 200
                acknowledged[name].append(str(number))
                if min(map(len, acknowledged.values())) >= 20:
                    enough.set()

    with command(bench) as (process, links), ThreadPoolExecutor(2) as pool:
        blank = links[A].get("items/1")["blank"]
        saving = pool.map(work, acknowledged)
        assert enough.wait(60)
        process.kill()
        list(saving)

    with command(bench) as (process, again):
        for name, reasons in acknowledged.items():
            assert secret(again[name]) == secret(links[name])
            kept = [one["body"]["reason"] for one in again[name].get("items/1/history")]
            assert kept[: len(reasons)] == reasons
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0


def test_the_database_is_private_and_versioned(bench, start, cli):
    start(bench)
    start.stop()
    path = bench / "reviews" / "sample.sqlite"
    assert os.name != "posix" or path.stat().st_mode & 0o077 == 0
    assert "per_window was 2, now 3" in cli("review", bench, "--per-window", 3, expect=2).err
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    assert "Upgrade icubench" in cli("review", bench, expect=2).err
    path.write_text("not a database " * 20)
    assert "Restore it" in cli("review", bench, expect=2).err
