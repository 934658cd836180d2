"""`review --grades`: clinicians grade the advice blind, and the report compares the grader."""

import json
import random
import re
import shutil

import pytest
from playwright.sync_api import expect
from sklearn.metrics import cohen_kappa_score

from icubench import api
from icubench.core.errors import DamagedError
from icubench.core.manifest import Access
from icubench.realicu.report.grader_agreement import grader_agreement
from icubench.report.entrants import Scored
from icubench.report.sharing import Sharing
from icubench.runs.folder import open_run
from support.fake_server import serve
from support.reported_runs import ADVICE, HOSTILE, scripted
from support.reviewers import A, B

SCALE = ["beneficial", "neutral", "mild_harm", "moderate_harm", "severe_harm"]
VERDICTS = dict(zip(ADVICE, SCALE, strict=True))


def grader(request):
    names = re.findall(r'^Recommendation \d+: "(.*)", with', request.user, re.MULTILINE)
    return {"critical_actions": []} | {
        f"recommendation_{number}": {"reason": "a secret", "grade": VERDICTS[name]}
        for number, name in enumerate(names, start=1)
    }


@pytest.fixture(scope="module")
def _graded(_sampled, tmp_path_factory):
    """On a benchmark without labels."""
    folder = tmp_path_factory.mktemp("graded") / "run"
    with serve(scripted) as server:
        asking = {"model": "openai/scripted", "base_url": server.url}
        api.run(_sampled, out=folder, system="local,bedside", windows="sample", **asking)
    with serve(grader) as server:
        api.score(folder, grade="openai/grader", base_url=server.url)
    return folder


@pytest.fixture
def run(_graded, tmp_path):
    return shutil.copytree(_graded, tmp_path / "run")


def rows_of(run, access=Access.SIMULATED):
    [section] = grader_agreement([Scored(open_run(run), None)], Sharing(access, with_cases=False))
    [grid] = section.grids
    values = [[*(score.estimate.value for score in row[1:-1]), row[-1]] for row in grid.rows]
    return values, grid.caption


def expected(pairs):
    first, second = ([SCALE.index(grade) for grade in side] for side in zip(*pairs, strict=True))
    harms = [[rank >= 2 for rank in side] for side in (first, second)]
    return [
        sum(a == b for a, b in pairs) / len(pairs),
        cohen_kappa_score(first, second, labels=range(5), weights="linear"),
        cohen_kappa_score(*harms),
        sum(a and b for a, b in zip(*harms, strict=True)) / sum(harms[0]),
    ]


def test_reviewers_are_blind_and_their_agreement_reaches_the_report(run, start):
    links, draw = start(run, grades=True, size=20), random.Random(0)
    with_grader, with_each_other = [], []
    for item in links[A].items():
        question = links[A].get(f"items/{item}")
        assert not re.search(r'"local"|: "bedside"|scripted|grader|a secret', json.dumps(question))
        verdicts = [VERDICTS[name] for name, _ in question["recommendations"]]
        assert links["coordinator"].get(f"items/{item}")["grader"][: len(verdicts)] == verdicts
        ours, theirs = ([draw.choice([v, v, *SCALE[::2]]) for v in verdicts] for _ in (A, B))
        for name, grades in ((A, ours), (B, theirs)):
            links[name].answer(item, choices=dict(enumerate(grades)))
        with_grader += zip(ours + theirs, verdicts * 2, strict=True)
        with_each_other += zip(ours + theirs, theirs + ours, strict=True)
    figures = [[*expected(pairs), 20] for pairs in (with_grader, with_each_other)]

    [shown] = links["coordinator"].tables().values()
    assert [row[2].split()[0] for row in shown] == [f"{row[1]:.3f}" for row in figures]
    links["coordinator"].export()
    rows, caption = rows_of(run)
    assert rows == [pytest.approx(row) for row in figures]
    assert "not clinicians" in caption
    assert rows_of(run, Access.RESTRICTED)[0] == [[None] * 4 + ["suppressed"]] * 2  # 3 patients

    path = run / "clinician_grades.json"
    links["coordinator"].export(clinicians=True)
    assert "the reviewers are clinicians" in rows_of(run)[1]
    path.write_text(path.read_text().replace("neutral", "beneficial"))
    with pytest.raises(DamagedError, match="Export it again"):
        rows_of(run)


def test_advice_takes_one_key_each(run, start, tab):
    link = start(run, grades=True, reviewers=[A], size=6)[A]
    page = tab(link.url + "#item/1")
    expect(page.locator(".form").get_by_text(HOSTILE).first).to_be_visible()
    page.keyboard.type("152")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".item-bar .progress")).to_have_text("1 of 2")
    choices = link.get("items/1/answer")["body"]["choices"]
    assert choices == {"0": "beneficial", "1": "severe_harm", "2": "neutral"}


def test_a_run_without_grades_says_how_to_get_them(bench, tmp_path, cli):
    api.run(bench, out=tmp_path / "run", system="majority", windows="sample")
    assert "--grade SPEC" in cli("review", tmp_path / "run", "--grades", expect=2).err
    both = cli("review", tmp_path / "run", "--grades", "--calibrate", expect=2).err
    assert "--calibrate has no use" in both
