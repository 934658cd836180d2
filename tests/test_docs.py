"""The manual's examples run as written, and what its pages name exists.

The patients are simulated, the model is scripted and the embedding models are stand-ins.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

from icubench import api
from icubench.cli.commands import parse
from icubench.cli.overview import COMMANDS
from icubench.models.encoders import MINILM, PUBMEDBERT, load_encoder
from icubench.review.server import Server
from support.doc_examples import blocks, prose
from support.fake_server import serve
from support.tiny_encoder import write_tiny_encoder

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("examples/*/*.md")]
SERVED_AT = "http://127.0.0.1:8000/v1"
REMOTE = re.compile(r"https://|fetch|open-demo|--ray|\b(pip|ssh|make) ")
COMMON_FLAGS = {"--json", "--help", "--version"}


def each_page(pages):
    names = [page.relative_to(ROOT).as_posix() for page in pages]
    return pytest.mark.parametrize("page", pages, ids=names)


@pytest.fixture(scope="module")
def at_hand(simulated_source, simulated_store, tmp_path_factory):
    """What a reader has after following the README."""
    folder = tmp_path_factory.mktemp("reader")
    for name, source in [
        ("examples", ROOT / "examples"),
        ("mimic-iv", simulated_source),
        ("store", simulated_store),
    ]:
        shutil.copytree(source, folder / name)
    api.realicu_build(folder / "store", out=folder / "realicu", size=4)
    api.realicu_label(folder / "realicu", by="rules")
    api.supmimic_build(folder / "store", out=folder / "supmimic", adapt=True, size=4)
    for name in (PUBMEDBERT, MINILM):  # a folder of that name comes before the hub
        write_tiny_encoder(folder / name)
    return folder


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """The variables of a reader's Python session, in a folder of its own."""
    session = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", session)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(Server, "wait", lambda server: None)  # as if Ctrl+C came at once
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    load_encoder.cache_clear()
    yield vars(session)
    load_encoder.cache_clear()


@each_page([page for page in PAGES if blocks(page)])
def test_the_examples_run(page, at_hand, notebook, cli):
    examples = blocks(page)
    made = re.findall(r'(?:--out |out=")([\w-]+)', "".join(b.text for b in examples if b.is_run))
    for folder in at_hand.glob("[!.]*"):
        if folder.name not in made:
            shutil.copytree(folder, folder.name)
    if page.name == "first-model.md":
        stand_in_for_the_open_track(Path("track"))

    with serve() as server:
        for block in examples:
            assert block.language, f"Name the language of this block:\n{block.text}"
            text = block.text.replace(SERVED_AT, server.url)
            assert not (block.is_run and REMOTE.search(text)), f"Mark this 'not run':\n{text}"
            if block.file:
                Path(block.file).parent.mkdir(parents=True, exist_ok=True)
                Path(block.file).write_text(text, encoding="utf-8")
            elif block.language == "python":
                code = compile(text, str(page), "exec")
                if block.is_run:
                    exec(code, notebook)
            elif block.language == "sh":
                for words in block.commands:
                    served = [word.replace(SERVED_AT, server.url) for word in words]
                    follow(served, cli, runs=block.is_run)


def stand_in_for_the_open_track(track):
    """Simulated patients under its names. tests/test_open_track.py builds the real one."""
    track.mkdir()
    for name in ("realicu", "supmimic"):
        Path(name).rename(track / f"eicu-{name}")


def follow(words, cli, *, runs):
    if words[0] != "icubench":
        if runs:
            subprocess.run(words, check=True, timeout=300)
    elif runs:
        cli(*words[1:])
    else:
        parse([word for word in words[1:] if word != "--json"])


@each_page(PAGES)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", prose(linked).lower())
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]


def test_the_flags_and_modules_that_pages_name_exist(cli):
    helps = "".join(cli(*command.split(), "--help").out for command in COMMANDS)
    flags = set(re.findall(r"│[ *]{1,4}(--[\w-]+)", helps)) | COMMON_FLAGS
    folders = ("src", "tests", "benchmarks", "examples")
    files = [path.as_posix() for folder in folders for path in (ROOT / folder).rglob("*.*")]
    missing = []
    for page in PAGES:
        for code in re.findall(r"`([^`\n]+)`", prose(page)):
            if code.startswith(("--", "icubench ", *COMMANDS)):
                missing += [
                    (page.name, f) for f in re.findall(r"--\w[\w-]*", code) if f not in flags
                ]
            is_source = re.fullmatch(r"[\w/]+\.(py|sql|j2)", code)
            if is_source and not any(file.endswith(f"/{code}") for file in files):
                missing.append((page.name, code))
    assert not missing


@pytest.mark.parametrize("benchmark", ["realicu", "supmimic"])
def test_a_papers_map_names_the_modules_of_its_benchmark(benchmark):
    text = prose(ROOT / f"docs/reference/{benchmark}-paper.md").partition("| Paper | Command |")[2]
    paths = re.findall(r"`([\w./]+(?:\.py|/))`", text)
    assert paths
    assert not [path for path in paths if not (ROOT / "src/icubench" / benchmark / path).exists()]


def test_troubleshooting_quotes_messages_that_exist():
    quoted = re.findall(r'(?m)^\| "(.+?)"', prose(ROOT / "docs/troubleshooting.md"))
    messages = "\n".join(
        str(node.value)
        for module in (ROOT / "src").rglob("*.py")
        for node in ast.walk(ast.parse(module.read_bytes()))
        if isinstance(node, ast.Constant)
    )
    assert quoted
    assert not [words for words in quoted if words not in messages]


def test_the_manual_shows_the_example_system_as_it_is():
    (shown,) = (b.text for b in blocks(ROOT / "docs/guides/own-agent.md") if b.file)
    assert (ROOT / "examples/handover.py").read_text().endswith(shown)
