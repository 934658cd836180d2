"""Downloads, against a server on loopback that behaves like PhysioNet."""

import base64
import hashlib
import os
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random

import pytest

from icubench import api
from icubench.core.errors import InputError
from icubench.core.manifest import Access
from icubench.records import download
from icubench.records.fetch import RELEASES
from icubench.records.store import open_store

PASSWORD = ' pa"ss # $word\\ '
LABS = "hosp/labevents.csv.gz"
FILES = {
    "LICENSE.txt": b"Terms\n",
    LABS: Random(0).randbytes(200_000),
    "hosp/poe.csv.gz": b"not read by ingest",
    "icu/icustays.csv.gz": b"stays",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, name = self.server, self.path.removeprefix("/")
        login = "Basic " + base64.b64encode(f"ada:{PASSWORD}".encode()).decode()
        if name == LABS and site.statuses:
            return self.reply(site.statuses.pop(0), b"Not now", site.headers)
        is_approved = self.headers["User-Agent"].startswith("Wget/")
        if site.private and not (is_approved and self.headers["Authorization"] == login):
            return self.reply(401, b"", {"WWW-Authenticate": 'Basic realm="files"'})
        if name not in site.files:
            return self.reply(404, b"")
        content = site.files[name]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if site.ranges else 0
        site.asked.append((name, start))
        if start >= len(content):
            return self.reply(416, b"")
        span = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"}
        return self.reply(206 if start else 200, content[start:], span if start else {})

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: self.server.cut_after])

    def log_message(self, *_):
        pass


def published(files):
    sums = "".join(f"{hashlib.sha256(c).hexdigest()} {name}\n" for name, c in files.items())
    return files | {"SHA256SUMS.txt": sums.encode()}


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(download, "FIRST_WAIT", 0.001)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("PHYSIONET_PASSWORD", PASSWORD)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.statuses, server.headers = published(FILES), [], {}
        server.asked, server.cut_after, server.ranges, server.private = [], None, True, False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "download"


@pytest.fixture
def fetch(cli, site, folder):
    def call(dataset="open-demo", expect=0):
        account = ("--user", "ada") if dataset in ("mimic-iv", "eicu") else ()
        return cli("fetch", dataset, folder, "--url", site.url, *account, "--json", expect=expect)

    return call


def leave_part(folder, content):
    (folder / "hosp").mkdir(parents=True)
    (folder / f"{LABS}.part").write_bytes(content)


def test_demo_arrives_whole_and_is_not_fetched_twice(fetch, site, folder):
    assert fetch().json["bytes"] == sum(map(len, FILES.values()))
    assert {name: (folder / name).read_bytes() for name in FILES} == FILES
    site.asked.clear()
    assert fetch().json["file_count"] == 4
    assert site.asked == []


@pytest.mark.parametrize("dataset", ["eicu-demo", "eicu"])
def test_eicu_arrives_without_its_database(fetch, site, folder, dataset):
    tables = {"LICENSE.txt": b"Terms", "patient.csv.gz": b"1", "vitalPeriodic.csv.gz": b"2"}
    site.files = published(tables | {"sqlite/eicu_v2_0_1.sqlite3.gz": b"3"})
    site.private = dataset == "eicu"
    assert fetch(dataset).json["file_count"] == 3
    assert {name: (folder / name).read_bytes() for name in tables} == tables


WITH_AND_WITHOUT_LOGIN = pytest.mark.parametrize("dataset", ["open-demo", "mimic-iv"])


@WITH_AND_WITHOUT_LOGIN
def test_cut_download_resumes_for_as_long_as_it_gains(fetch, site, folder, dataset):
    site.cut_after = 25_000
    fetch(dataset)
    assert [start for name, start in site.asked if name == LABS] == [*range(0, 200_000, 25_000)]
    assert (folder / LABS).read_bytes() == FILES[LABS]


@WITH_AND_WITHOUT_LOGIN
def test_a_busy_server_is_tried_again_and_never_blamed_on_the_password(
    fetch, site, folder, dataset
):
    site.statuses = [503] * 6 + [429, 500, 502]
    error = fetch(dataset, expect=3).err
    assert "answered 503. Repeat the command" in error
    assert "password" not in error
    fetch(dataset)
    assert (folder / LABS).read_bytes() == FILES[LABS]


@WITH_AND_WITHOUT_LOGIN
def test_the_servers_wait_is_kept_to_or_ends_the_command(fetch, site, dataset, monkeypatch):
    waits, sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda s: waits.append(s) if s > 1 else sleep(s))
    site.statuses, site.headers = [429], {"Retry-After": 86_400}
    assert "Repeat the command later" in fetch(dataset, expect=3).err
    site.statuses, site.headers = [429], {"Retry-After": 30}
    fetch(dataset)
    assert waits == [30]


@pytest.mark.parametrize(
    ("dataset", "status", "blamed"),
    [
        ("mimic-iv", 401, True),
        ("mimic-iv", 403, True),
        ("mimic-iv", 404, False),
        ("mimic-iv", 302, False),
        ("open-demo", 403, False),
    ],
)
def test_only_a_refused_login_blames_the_password(fetch, site, dataset, status, blamed):
    site.statuses, site.headers = [status], {"Location": f"{site.url}/LICENSE.txt"}
    error = fetch(dataset, expect=2).err
    assert f"answered {status}" in error
    assert ("password" in error) == blamed


@pytest.mark.parametrize(
    ("ranges", "part"),
    [(False, FILES[LABS][:1000]), (True, FILES[LABS] + b"extra"), (True, FILES[LABS])],
    ids=["server cannot resume", "part is too long", "part is whole"],
)
def test_any_leftover_part_ends_as_the_right_file(fetch, site, folder, ranges, part):
    site.ranges = ranges
    leave_part(folder, part)
    fetch()
    assert (folder / LABS).read_bytes() == FILES[LABS]


def test_damaged_file_is_never_kept(fetch, site, folder):
    site.files[LABS] = FILES[LABS][::-1]
    assert "arrived damaged" in fetch(expect=3).err
    assert list((folder / "hosp").iterdir()) == []


@pytest.mark.parametrize("name", ["LICENSE.txt", "SHA256SUMS.txt"])
def test_existing_file_is_never_replaced(fetch, folder, name):
    folder.mkdir()
    (folder / name).write_text("mine")
    assert "another folder" in fetch(expect=2).err
    assert (folder / name).read_text() == "mine"


def test_folder_of_another_download_is_refused(fetch, site):
    fetch()
    site.url += "/other"
    assert "holds a download from" in fetch(expect=2).err


@pytest.mark.parametrize("listing", [b"<html>Log in</html>", b"0" * 64 + b" ../outside.txt"])
def test_only_a_list_of_files_inside_the_folder_is_followed(fetch, site, folder, listing):
    site.files["SHA256SUMS.txt"] = listing
    assert "not a list of checksums" in fetch(expect=2).err
    assert list(folder.iterdir()) == []


def test_an_account_is_refused_where_it_would_not_be_used(cli, site, folder):
    words = ("fetch", "open-demo", folder, "--url", site.url, "--user", "ada")
    assert "needs no account" in cli(*words, expect=2).err


def test_wrong_address_is_named(fetch, site):
    site.url += "/nothing"
    assert "answered 404" in fetch(expect=2).err


def test_wget_logs_in_and_resumes_with_the_password_on_no_command_line(
    fetch, site, folder, tmp_path, monkeypatch
):
    spy, log = tmp_path / "wget", tmp_path / "arguments"
    spy.write_text(f'#!/bin/sh\necho "$@" >> "{log}"\nexec {shutil.which("wget")} "$@"\n')
    spy.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    site.private = True
    leave_part(folder, FILES[LABS][:1000])

    finished = fetch("mimic-iv")

    assert (LABS, 1000) in site.asked
    assert (folder / LABS).read_bytes() == FILES[LABS]
    assert not (folder / "hosp/poe.csv.gz").exists()
    assert "$word" not in log.read_text() + finished.out + finished.err
    settings = log.read_text().split()[0].removeprefix("--config=")
    assert not Path(settings).exists()


def test_wrong_password_is_explained(fetch, site, monkeypatch):
    site.private = True
    monkeypatch.setenv("PHYSIONET_PASSWORD", "wrong")
    assert "user name and password" in fetch("mimic-iv", expect=2).err


def test_missing_password_or_wget_is_explained(fetch, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs wget" in fetch("mimic-iv", expect=2).err
    monkeypatch.delenv("PHYSIONET_PASSWORD")
    assert "Set PHYSIONET_PASSWORD" in fetch("mimic-iv", expect=2).err


def test_the_demo_command_downloads_and_ingests_the_open_demo(
    cli, site, simulated_source, tmp_path, monkeypatch
):
    tables = [*simulated_source.glob("hosp/*"), *simulated_source.glob("icu/*")]
    site.files = published({f"{p.parent.name}/{p.name}": p.read_bytes() for p in tables})
    monkeypatch.setitem(RELEASES, "open-demo", RELEASES["open-demo"]._replace(url=site.url))

    def stop(store, **_):  # the later stages are those of every demo
        raise InputError(f"Reached {store}.")

    monkeypatch.setattr(api, "realicu_build", stop)
    for downloads in (len(site.files), 0):
        site.asked.clear()
        error = cli("demo", "--data", "open-demo", "--out", tmp_path, expect=2).err
        assert "Reached" in error
        assert len(site.asked) == downloads
    store = open_store(tmp_path / "store")
    assert len({stay.subject_id for stay in store.stays}) == 40
    assert store.manifest.access is Access.RESTRICTED  # content makes data open, not its address
