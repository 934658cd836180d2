"""Downloads, against a server on loopback that behaves like PhysioNet."""

import base64
import hashlib
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random

import pytest

from icubench import api
from icubench.core.errors import InputError
from icubench.core.manifest import Access
from icubench.records import fetch as physionet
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
        if site.private and self.headers["Authorization"] != login:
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


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("PHYSIONET_PASSWORD", PASSWORD)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        sums = "".join(f"{hashlib.sha256(c).hexdigest()} {name}\n" for name, c in FILES.items())
        server.files = FILES | {"SHA256SUMS.txt": sums.encode()}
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
        account = ("--user", "ada") if dataset == "mimic-iv" else ()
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


def test_cut_download_resumes_where_it_stopped(fetch, site, folder):
    site.cut_after = 50_000
    assert "Repeat the command" in fetch(expect=3).err
    assert not (folder / LABS).exists()
    fetch()
    assert [start for name, start in site.asked if name == LABS] == [0, 50_000, 100_000, 150_000]
    assert (folder / LABS).read_bytes() == FILES[LABS]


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
    site.files = {f"{path.parent.name}/{path.name}": path.read_bytes() for path in tables}
    sums = "".join(f"{hashlib.sha256(c).hexdigest()} {name}\n" for name, c in site.files.items())
    site.files["SHA256SUMS.txt"] = sums.encode()
    monkeypatch.setattr(physionet, "OPEN_DEMO_URL", site.url)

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
