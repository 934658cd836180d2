"""An edit to a user's own model never gets its old replies, and no edit loses none."""

import importlib
import shutil
import sys
from types import ModuleType

import pytest

from icubench.core.errors import DamagedError, InputError, StoppedError
from icubench.models.providers.in_process import HuggingFace
from support.toy_work import GOOD, answers, ask_one, questions, run_toy

MODEL = "python/my_model:answer"
ANSWER = "def answer(messages):\n    return dict(sick=True, reason=str({}))\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Write files, and forget their modules as a new process would."""
    folder = tmp_path / "project"
    (folder / "site-packages").mkdir(parents=True)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(folder / "site-packages")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.chdir(folder)

    def forget():
        for name in [name for name in sys.modules if name.startswith("my_")]:
            del sys.modules[name]
        importlib.invalidate_caches()

    def write(files, word="", restart=True):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text.replace("EDIT", word))
        monkeypatch.setenv("MY_WORD", word)
        if restart:
            forget()

    yield write
    forget()


@pytest.fixture
def run(tmp_path):
    def run_model(model=MODEL, out="run", **options):
        return run_toy(questions(3), tmp_path / out, None, model, allow_remote="python", **options)

    return run_model


def installed(version, source_digest="a"):
    return {
        "my_model.py": "def answer(messages):\n    import my_lib\n    return my_lib.REPLY\n",
        "site-packages/my_lib.py": "REPLY = dict(sick=True, reason='')",
        "site-packages/Other_Name-1.dist-info/METADATA": f"Name: Other-Name\nVersion: {version}\n",
        "site-packages/Other_Name-1.dist-info/RECORD": f"my_lib.py,sha256={source_digest},9\n",
    }


PROJECTS = {
    "module my_model": {"my_model.py": ANSWER.format("'EDIT'")},
    "module my_words": {
        "my_model.py": "from my_words import WORD\n" + ANSWER.format("WORD"),
        "my_words.py": "WORD = 'EDIT'",
    },
    "module my_pack.folder.deep": {
        "my_model.py": "def answer(messages):\n    from my_pack import late\n    return late.SAID",
        "my_pack/__init__.py": "",
        "my_pack/late.py": "from .folder.deep import SAID",
        "my_pack/folder/deep.py": "SAID = dict(sick=True, reason='EDIT')",
    },
    "module my_plugin": {
        "my_model.py": "import importlib\n" + ANSWER.format("importlib.import_module('my_plugin')"),
        "my_plugin.py": "WORD = 'EDIT'",
    },
    "my_model.PROMPT": {
        "my_model.py": "import pathlib\nPROMPT = pathlib.Path('prompt.txt').read_text()\n"
        + ANSWER.format("PROMPT"),
        "prompt.txt": "EDIT",
    },
    "my_settings.WORD": {
        "my_model.py": "import my_settings\n" + ANSWER.format("my_settings.WORD"),
        "my_settings.py": "import os\nWORD = os.environ['MY_WORD']",
    },
    "package my_lib": installed("1.EDIT"),
    "package my_lib.": installed("1", source_digest="EDIT"),
}


@pytest.mark.parametrize("changed", PROJECTS)
def test_a_change_to_what_a_model_uses_is_named_and_can_be_undone(project, run, changed):
    project(PROJECTS[changed], "1")
    assert [run().calls, run().calls] == [3, 0]
    project(PROJECTS[changed], "2")
    with pytest.raises(InputError, match=rf"before a change to {changed}.* another folder"):
        run()
    project(PROJECTS[changed], "1")
    assert run().calls == 0


def test_a_stopped_run_goes_on_after_an_edit_only_if_the_user_vouches(project, run, tmp_path):
    source = """
calls = []
def answer(messages):
    calls.append(1)
    assert len(calls) <= EDIT
    return dict(sick=True, reason='EDIT')
"""
    project({"my_model.py": source}, "9")
    with pytest.raises(StoppedError, match="budget"):
        run(concurrency=1, price="0,1e6", budget=20)
    project({"my_model.py": source}, "8")
    for dry_run in (True, False):
        with pytest.raises(InputError, match="add --same-code"):
            run(dry_run=dry_run)
    assert run(same_code=True).calls == 2
    assert [answer["reason"] for answer in answers(tmp_path / "run")] == ["9", "8", "8"]
    assert run().calls == 0


def test_time_keys_tallies_and_a_move_are_no_edits(project, run, tmp_path, monkeypatch):
    source = """
import logging, os, pathlib, tempfile, threading, time, uuid
STARTED, API_KEY = time.time(), os.environ['MY_WORD']
NAME = f'log-{STARTED}'
HERE, LOCK, LOG = pathlib.Path(__file__).parent, threading.Lock(), logging.getLogger('mine')
class Client:
    def __init__(self):
        self.id, self.calls, self.cache, self.loaded = uuid.uuid4().hex, 0, {}, None
        self.itself = [self]
    def __call__(self, messages):
        with LOCK:
            self.calls += 1
            self.cache[messages[-1]['content']] = self.loaded = [STARTED, API_KEY, NAME, HERE, LOG]
        return dict(sick=True, reason='')
answer = Client()
"""
    project({"my_model.py": source}, "first key")
    assert [run().calls, run(out="other").calls, run().calls] == [3, 3, 0]
    project({"my_unrelated.py": ""}, "second key")
    importlib.import_module("my_unrelated")
    monkeypatch.syspath_prepend(shutil.copytree(tmp_path / "project", tmp_path / "moved"))
    assert run().calls == 0


NEW_EACH_TIME = {
    "a temporary file": "handle, HELD = tempfile.mkstemp(dir='.')\nos.close(handle)",
    "a named one": "with tempfile.NamedTemporaryFile() as file:\n    HELD = file.name",
    "a port": "with socket.create_server(('127.0.0.1', 0)) as server:\n"
    "    PORT = server.getsockname()[1]\nHELD = f'http://127.0.0.1:{PORT}'",
    "a header": "HELD = {'Authorization': 'Bearer ' + os.environ['MY_WORD']}",
    "a clock read elsewhere": "def started():\n    return time.time()\nHELD = started()",
}


@pytest.mark.parametrize("held", NEW_EACH_TIME)
def test_what_is_new_in_each_process_is_no_edit(project, run, held):
    source = f"import os, socket, tempfile, time\n{NEW_EACH_TIME[held]}\n" + ANSWER.format("[HELD]")
    for key, calls in (("first key", 3), ("second key", 0)):
        project({"my_model.py": source}, key)
        assert run().calls == calls


def test_a_key_that_a_tally_goes_by_is_not_saved(project, run, tmp_path):
    source = "import os\nUSED = {os.environ['MY_WORD']: 0}\n" + ANSWER.format("len(USED)")
    project({"my_model.py": source}, key := "sk-" + "a1" * 16)
    run()
    assert key not in (tmp_path / "run" / "code.json").read_text()


def test_replies_of_a_module_that_was_edited_but_not_loaded_again_are_not_the_edits(project, run):
    files = PROJECTS["module my_model"]
    project(files, "old")
    importlib.import_module("my_model")
    project(files, "new", restart=False)
    run()
    project(files, "new")
    with pytest.raises(InputError, match=r"change to my_model\.answer"):
        run()


def test_a_script_may_change_outside_its_model(project, run, tmp_path, monkeypatch):
    def run_script(word, budget):
        project({"script.py": (source := ANSWER.format(repr(word)) + f"BUDGET = {budget}")})
        monkeypatch.setitem(sys.modules, "__main__", script := ModuleType("__main__"))
        script.__file__ = str(tmp_path / "project" / "script.py")
        exec(source, vars(script))
        return run("python/__main__:answer").calls

    assert [run_script("a", 5), run_script("a", 10)] == [3, 0]
    with pytest.raises(InputError, match=r"change to __main__\.answer"):
        run_script("b", 10)


CELLS = {
    "a closure": "def make(word):\n    return lambda messages: dict(sick=True, reason=word)\n"
    "answer = make('EDIT')",
    "a default": "def answer(messages, word='EDIT'):\n    return dict(sick=True, reason=word)",
    "a helper's helper, beside tallies": """
N, calls, seen = len('EDIT'), 0, []
def inner(): return str(N)
def outer(): return [inner() for _ in 'a' if _ in {'a', 'b'}][0]
def answer(messages):
    global calls
    calls += 1
    seen.append(messages)
    return dict(sick=True, reason=outer())""",
    "a property": """
class Model:
    word = property(lambda self: 'EDIT')
    def __call__(self, messages): return dict(sick=True, reason=self.word)
answer = Model()""",
    "an attribute": """
import dataclasses
@dataclasses.dataclass(slots=True)
class Model:
    _word: str
    def ask(self, messages): return dict(sick=True, reason=self._word)
answer = Model('EDIT').ask""",
    "a new attribute": """
class Model:
    word = 'one'
    def __call__(self, messages): return dict(sick=True, reason=self.word)
answer = Model()
if 'EDIT' != answer.word: answer.word = 'EDIT'""",
    "a setting beside a tally": """
STATE = {'word': 'EDIT', 'calls': 0}
def answer(messages):
    STATE['calls'] += 1
    return dict(sick=True, reason=STATE['word'])""",
    "a list": "SHOTS = [{'a b': ['EDIT']}]\n" + ANSWER.format("SHOTS"),
    "an array": "import numpy\nWEIGHTS = numpy.ones(len('EDIT'))\n" + ANSWER.format("WEIGHTS"),
    "a library's object": "import jinja2\nE = jinja2.FileSystemLoader('EDIT')\n"
    + ANSWER.format("E.searchpath"),
    "a cached helper": "import functools\nword = functools.cache(lambda: 'EDIT')\n"
    + ANSWER.format("word()"),
}


@pytest.mark.parametrize("cell", CELLS)
def test_an_edit_in_a_notebook_is_noticed_and_running_a_cell_again_is_none(run, monkeypatch, cell):
    monkeypatch.setitem(sys.modules, "my_model", notebook := ModuleType("my_model"))

    def run_with(word=None):
        if word:
            exec(CELLS[cell].replace("EDIT", word), vars(notebook))
        return run()

    assert [run_with("one").calls, run_with().calls, run_with("one").calls] == [3, 0, 0]
    with pytest.raises(InputError, match="before a change to my_model"):
        run_with("three")


def test_an_edited_judge_is_refused_too(project, tmp_path):
    def verdict(word, **options):
        project(PROJECTS["module my_words"], word)
        return ask_one(tmp_path / "judge", None, MODEL, allow_remote="python", **options).value

    assert [verdict("a").reason, verdict("a").reason] == ["a", "a"]
    with pytest.raises(InputError, match=r"module my_words.*another name"):
        verdict("b")
    assert [verdict("b", same_code=True).reason, verdict("b").reason] == ["a", "a"]


def test_a_lost_record_of_the_code_is_not_taken_for_no_change(project, run, tmp_path):
    project(PROJECTS["module my_model"])
    run()
    (tmp_path / "run" / "code.json").unlink()
    with pytest.raises(DamagedError, match=r"code\.json is missing.*--same-code"):
        run()
    assert [run(same_code=True).calls, run().calls] == [0, 0]


@pytest.fixture
def without_torch(monkeypatch):
    reply = {"text": GOOD, "ending": "stop"}
    monkeypatch.setattr(HuggingFace, "prepare", lambda self: None)
    monkeypatch.setattr(HuggingFace, "_generate", lambda self, **body: reply)


def test_a_folder_of_weights_may_be_copied_but_not_trained_further(run, tmp_path, without_torch):
    def run_with(weights):
        (tmp_path / "model.safetensors").write_bytes(weights)
        return run(f"hf/{tmp_path}").calls

    weights = bytearray(10_000_000)
    assert [run_with(weights), run_with(weights)] == [3, 0]
    weights[5_000_000:5_050_000] = b"x" * 50_000
    with pytest.raises(InputError, match=r"change to file .*/model\.safetensors"):
        run_with(weights)


def test_a_new_revision_on_the_hub_stops_the_run(run, tmp_path, monkeypatch, without_torch):
    def download(revision):
        cached = tmp_path / "hub" / "models--lab--small"
        for name in ("refs/main", f"snapshots/{revision}/config.json"):
            (cached / name).parent.mkdir(parents=True, exist_ok=True)
            (cached / name).write_text(revision)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    download("a" * 40)
    with pytest.raises(StoppedError, match="budget"):
        run("hf/lab/small", price="0,1e6", budget=20)
    download("b" * 40)
    with pytest.raises(StoppedError, match=r"aaaaaaaaaaaa\) gave .*bbbbbbbbbbbb\) answers"):
        run("hf/lab/small")
