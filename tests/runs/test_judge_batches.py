"""Every judge through batch files, and what a judge that fails leaves of the saved verdicts."""

import shutil

import pytest

from icubench import api
from support.batch_service import through_batches
from support.fake_server import serve

PAIRS = "a,b,match\nSepsis,Septic shock,1\nSepsis,Anaemia,0\n"


@pytest.fixture
def here(realicu_bench, tmp_path, monkeypatch):
    """A folder with a benchmark, a run and a pairs file, for commands with relative paths."""
    monkeypatch.chdir(shutil.copytree(realicu_bench, tmp_path / "here" / "bench").parent)
    api.run("bench", out="run", system="majority")
    (tmp_path / "here" / "pairs.csv").write_text(PAIRS)
    return tmp_path / "here"


COMMANDS = {
    "score": "score run",
    "realicu score": "realicu score --labels few --predictions run/predictions/majority.jsonl "
    "--task active_risks",
    "agree": "realicu agree bench first second",
    "calibrate": "realicu calibrate pairs.csv",
}


def label_one_stay(here):
    stay = min((here / "bench" / "rules" / "labels").glob("*.json"))
    for folder in ("few", "bench/first/labels", "bench/second/labels"):
        (here / folder).mkdir(parents=True)
        shutil.copy(stay, here / folder)


@pytest.mark.parametrize("name", COMMANDS)
def test_batches_give_what_a_live_judge_gives(cli, here, tmp_path, monkeypatch, name):
    if name in ("realicu score", "agree"):
        label_one_stay(here)
    live_folder = shutil.copytree(here, tmp_path / "live")
    with serve() as server:
        judge = ("--matcher", "judge", "--judge", "openai/fake", "--base-url", server.url)
        words = (*COMMANDS[name].split(), *judge, "--no-cache", "--json")
        folder = here / cli(*words, "--dry-run").json["judge"]["folder"]
        monkeypatch.chdir(tmp_path)
        files = through_batches(folder, tmp_path, allow_remote="batch")
        monkeypatch.chdir(here)
        batched = cli(*words).json
        assert not server.requests
        monkeypatch.chdir(live_folder)
        live = cli(*words).json
    assert sum(map(len, files)) == live["judge"]["calls"] > 0
    for key in live.keys() - {"judge", "notes"}:
        assert batched[key] == live[key]


def test_an_unreadable_reply_is_asked_for_in_the_next_file(here, tmp_path):
    def reply(request):
        return "Perhaps." if "Anaemia" in request.user and "try 2" not in request.user else None

    with serve() as server:
        judge = {"matcher": "judge", "judge": "openai/fake", "base_url": server.url}
        api.realicu_calibrate("pairs.csv", **judge, dry_run=True)
        files = through_batches("pairs.csv.judge", tmp_path, reply, allow_remote="batch")
        assert list(map(len, files)) == [2, 1]
        assert api.realicu_calibrate("pairs.csv", **judge).data["judge"]["outcomes"] == {"ok": 2}


def test_an_export_needs_a_dry_run_of_that_very_folder(here):
    with serve() as server:
        judge = {"matcher": "judge", "judge": "openai/fake", "base_url": server.url}
        api.score("run", **judge)
        with pytest.raises(api.InputError, match="--dry-run"):
            api.batch_export("run/judge", "requests.jsonl")
        api.score("run", **judge, dry_run=True)
    shutil.copytree("run", "copy")
    with pytest.raises(api.InputError, match="has moved"):
        api.batch_export("copy/judge", "requests.jsonl")


def agreeing(request):
    return {"reason": "", "match": True} if request.reply_type == "SameMeaning" else None


@pytest.mark.parametrize("other", [{"judge": "openai/other"}, {"temperature": 1}])
def test_a_judge_that_fails_on_everything_leaves_the_saved_verdicts(here, other):
    shutil.rmtree("run")
    api.run("bench", out="run", system="majority", stays=first_stay_with_red_flags(here))
    judge = {"matcher": "judge", "judge": "openai/fake"}
    with serve(agreeing) as server:
        api.score("run", **judge, base_url=server.url)
    files = [here / "run" / name for name in ("judged_matches.json", "harm_families.json")]
    saved = [file.read_bytes() for file in files]
    with serve(lambda request: "I cannot help with that.") as server:
        api.score("run", **judge | other, base_url=server.url)
    assert server.requests
    assert [file.read_bytes() for file in files] == saved


def first_stay_with_red_flags(here):
    files = sorted((here / "bench" / "rules" / "labels").glob("*.json"))
    return next(file.stem for file in files if "contraindicated_action" in file.read_text())
