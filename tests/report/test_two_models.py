"""A researcher's report: two models with three systems each, and too large for all its cases."""

import html
import random
import re
from itertools import product
from math import sqrt
from urllib.parse import quote_plus, unquote_plus

import numpy as np
import pandas
import pytest

from icubench import api
from icubench.realicu.report.cases import window_cases
from icubench.realicu.report.columns import metric_columns
from icubench.realicu.scoring import score_run
from icubench.report import packing
from icubench.report.entrants import Scored, entrants_of
from icubench.runs.folder import open_run
from icubench.runs.scored_with import ScoreSettings
from support.fake_server import serve
from support.reported_runs import scripted

GOOD = "openai/meta-llama/Llama-3.3-70B-Instruct-Turbo-scripted"
MUTE = "openai/mistralai/Mistral-Small-3.2-24B-Instruct-2506-scripted"
STAYS, UNTIL = 9, 8


def reply(request):
    """MUTE gives no status and no advice. The grader finds an action that is needed everywhere."""
    if request.body["model"] in MUTE and request.reply_type == "AssessmentReply":
        return "no JSON here"
    if request.body["model"] in MUTE and request.reply_type == "RecommendationReply":
        return {"actions": [], "red_flags": []}
    if request.reply_type == "GraderReply":
        covered = random.Random(request.text).randint(0, 2)
        needed = {
            "name": "Give fluid",
            "reason": "Dry.",
            "severity": "severe",
            "covered_by": covered,
        }
        return request.answer() | {"critical_actions": [needed]}
    return scripted(request)


@pytest.fixture(scope="module")
def study(simulated_store, tmp_path_factory):
    """GOOD's advice is graded, and MUTE's is not."""
    folder = tmp_path_factory.mktemp("study")
    api.realicu_build(simulated_store, out=folder / "realicu", size=STAYS + 2)
    api.realicu_label(folder / "realicu", by="rules")
    api.supmimic_build(simulated_store, out=folder / "supmimic", adapt=True, size=3)
    stays = sorted(path.stem for path in (folder / "realicu/rules/labels").iterdir())[:STAYS]
    asked = {"system": "local,bedside,full-truncated", "until": UNTIL, "stays": stays}
    with serve(reply) as server:
        for name, model in (("good", GOOD), ("mute", MUTE)):
            served = {"model": model, "base_url": server.url}
            api.run(folder / "realicu", out=folder / "runs" / name, **asked, **served)
        served["model"] = GOOD
        api.run(folder / "supmimic", out=folder / "runs/pairs", limit=60, **served)
        grader = {"grade": "openai/grader", "base_url": server.url, "context_tokens": 6000}
        api.score(folder / "runs/good", matcher="words", **grader)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_MEGABYTES", 0.15)
        api.report(folder / "runs", out=folder / "report.html", export=folder / "export")
    return folder


def exported(study, name):
    path = study / "export" / name
    if path.suffix == ".parquet":
        return pandas.read_parquet(path)
    if path.suffix == ".csv":
        return pandas.read_csv(path, encoding="utf-8-sig")
    return path.read_text(encoding="utf-8")


def first_screen(study, part):
    """Each figure of the picture, by panel, model and system."""
    page = (study / "report.html").read_text(encoding="utf-8")
    board = page.split('<section class="board">')[part + 1].partition("</section>")[0]
    figures = {}
    for panel in board.split('<div class="panel" role="group" aria-label="')[1:]:
        for value, who in re.findall(r'title="(\S+).*?"\s+href="[^"]*who=([^&]*)', panel):
            figures[panel.partition('"')[0], unquote_plus(html.unescape(who))] = float(value)
    return figures


def by_the_words(caption, title, rows, prefix=""):
    """A share, averaged as the caption's sentence on this column says."""
    sentence = re.search(rf"(?<![\w:] ){re.escape(title)} is (.*?)\.( |$)", caption)[1]
    counts = [f"{prefix}numerator", f"{prefix}denominator"]
    if "within each stay and then averaged over stays" in sentence:
        sums = rows.groupby("cluster")[counts].sum()
        return (sums[counts[0]] / sums[counts[1]]).mean()
    assert sentence.endswith("pooled")
    return rows[counts[0]].sum() / rows[counts[1]].sum() if rows[counts[1]].sum() else np.nan


def rows_of(table, system, task, metric):
    return table[(table.system == system) & (table.task == task) & (table.metric == metric)]


SHARES = {
    "leaderboard": {
        "Status accuracy": ("patient_status", "acc"),
        "Problems Hit@5": ("active_risks", "hit"),
        "Problems Recall@5": ("active_risks", "recall"),
        "Recorded care Hit@5": ("recommendation", "hit"),
        "Recorded care Recall@5": ("recommendation", "recall"),
        "HRR@5": ("recommendation", "hrr"),
        "Any harm": ("recommendation", "any_harm"),
        "Advice given": ("recommendation", "answered"),
        "Status given": ("patient_status", "answered"),
    },
    "harm-and-silence": {
        "Harmful advice": ("recommendation", "any_harm"),
        "No advice": ("recommendation", "no_advice"),
        "Missed deterioration": ("patient_status", "missed_deterioration"),
    },
    "graded-harm": {
        "Severe harm": ("harm", "severe"),
        "Severe if silent": ("harm", "severe_if_silent"),
        "Severe or ungraded": ("harm", "severe_or_ungraded"),
        "Any graded harm": ("harm", "any"),
        "Any if silent": ("harm", "any_if_silent"),
    },
}
SKILLS = {
    "Accuracy": "Status accuracy",
    "Problem recall": "Problems Recall@5",
    "Agreement with recorded care": "Recorded care Recall@5",
}


def test_every_realicu_headline_follows_from_the_exported_items_by_its_caption(study):
    items, skill, answers = (
        exported(study, f"realicu-{name}.parquet") for name in ("items", "skill", "answers")
    )
    worked_out = {}
    for name, shares in SHARES.items():
        caption = exported(study, f"realicu-table-{name}.md").strip()
        table = exported(study, f"realicu-table-{name}.csv").set_index("System")
        for system, (title, key) in product(set(table.index) - {"ceiling"}, shares.items()):
            found = by_the_words(caption, title, rows_of(items, system, *key))
            assert table.loc[system, title] == pytest.approx(found, nan_ok=True), title
            worked_out[title, system] = found

    caption = exported(study, "realicu-table-leaderboard.md").strip()
    board = exported(study, "realicu-table-leaderboard.csv").set_index("System")
    assert "Skill is a score less its floor" in caption
    assert "mean F1 of improving, stable and deteriorating (as far as they are labelled)" in caption
    for system, said in answers.dropna(subset="label").groupby("system"):
        used = {"improving", "stable", "deteriorating"} & set(said.label)
        is_, was = ({s: said[side] == s for s in used} for side in ("label", "status"))
        f1 = np.mean([2 * (is_[s] & was[s]).sum() / (is_[s].sum() + was[s].sum()) for s in used])
        assert board.loc[system, "Status macro-F1"] == pytest.approx(f1)
        sums = [rows_of(skill, system, "patient_status", f"f1_{s}").sum() for s in used]
        worked_out["Macro-F1", system] = np.mean(
            [s.numerator / s.denominator - s.floor_numerator / s.floor_denominator for s in sums]
        )
        for panel, title in SKILLS.items():
            rows = rows_of(skill, system, *SHARES["leaderboard"][title])
            score, floor = (by_the_words(caption, title, rows, half) for half in ("", "floor_"))
            worked_out[panel, system] = score - floor

    shown = first_screen(study, 0)
    assert len(shown) == 6 * 5 + 3 * 2  # four skills and red flags for all, grades for one model
    assert shown == pytest.approx({key: worked_out[key] for key in shown}, abs=0.000501)


def test_every_supmimic_headline_follows_from_the_exported_items_by_its_caption(study):
    items, skill, answers = (
        exported(study, f"sup-mimic-{name}.parquet") for name in ("items", "skill", "answers")
    )
    caption = " ".join(exported(study, f"sup-mimic-table-{n}.md") for n in ("leaderboard", "harm"))
    caption = " ".join(caption.split())
    assert "SRS is BA accuracy times the square root of the product of the two PDRAs" in caption
    assert "ADR is the mean of BA accuracy and the two PDRAs" in caption
    keys = {"BA accuracy": ("BA", "accuracy"), **{f"{t} PDRA": (t, "pdra") for t in ("DDT", "DCT")}}

    def summed_up(table, half=""):
        shares = [by_the_words(caption, t, rows_of(table, GOOD, *k), half) for t, k in keys.items()]
        return np.array([shares[0] * sqrt(shares[1] * shares[2]), np.mean(shares)])

    def auc(stated):
        """From (label, probability, weight)."""
        sick, healthy = (np.array([s[1:] for s in stated if s[0] == label]) for label in (1, 0))
        wins = (np.sign(sick[:, :1] - healthy[:, 0]) + 1) / 2
        return np.average(wins, weights=sick[:, 1:] * healthy[:, 1])

    said = answers[answers.system == GOOD].assign(stay=lambda t: t["item"].str.split("/").str[-1])
    patients = said.drop_duplicates(["cluster", "stay"])
    real = auc([(row.label, row.probability, 1) for row in said.itertuples()])
    swapped = [
        (row.label, probability, 1 / len(others))
        for row in said.itertuples()
        for others in [patients[(patients.cluster == row.cluster) & (patients.stay != row.stay)]]
        for probability in others.probability
    ]
    board = exported(study, "sup-mimic-table-leaderboard.csv").set_index("System")
    assert [*board.loc[GOOD, ["SRS", "ADR", "ROC AUC"]]] == pytest.approx([*summed_up(items), real])
    srs, adr = summed_up(skill) - summed_up(skill, "floor_")
    worked_out = {
        **{"SRS": srs, "ADR": adr, "ROC AUC": real - auc(swapped)},
        "Missed diagnoses": (~said[said.label].verdict).mean(),
        "False alarms": said[~said.label].verdict.mean(),
    }
    shown = {panel: value for (panel, who), value in first_screen(study, 1).items() if who == GOOD}
    assert shown == pytest.approx(worked_out, abs=0.000501)


def test_the_limits_of_a_run_are_stated_wherever_its_numbers_go(study):
    limits = f"of {STAYS} chosen stays (--stays) in the first {UNTIL} hours of a stay (--until)"
    page = (study / "report.html").read_text(encoding="utf-8")
    methods, table = exported(study, "methods.txt"), exported(study, "realicu-table-cohort.md")
    assert all(limits in text for text in (page.partition("<article")[0], methods, table))
    assert "limited to at most 60 items (--limit)" in methods
    assert exported(study, "realicu-table-cohort.csv").Value[0] == str(STAYS)


def test_an_exported_table_explains_its_brackets_and_points_to_no_page(study):
    for path in (study / "export").glob("*.md"):
        text = path.read_text(encoding="utf-8")
        assert (r"\[" in text) == ("95% intervals, from resampling" in text), path.name
        assert not re.search(r"\bsee [A-Z]|first screen|\bthis page|\babove\.|\bbelow\.", text)


def test_a_model_that_says_nothing_looks_neither_answered_nor_safe(study):
    board = exported(study, "realicu-table-leaderboard.csv").set_index("System")
    assert [*board.loc[f"local · {MUTE}", ["Status given", "Advice given"]]] == [0, 0]
    screen = (study / "report.html").read_text(encoding="utf-8").partition("<article")[0]
    assert screen.count("+ 100% no advice") == 3
    assert screen.count("if silent 100%") == 6
    assert "an answer failed in 100%" in screen
    assert "Some requests got no usable answer" in screen


def test_every_score_opens_its_own_misses(study):
    run = open_run(study / "runs" / "good")
    scores = score_run(run, ScoreSettings(matcher="words"))
    entrant = entrants_of([Scored(run, scores)])[0]
    cases, items = window_cases([entrant]).index(), exported(study, "realicu-items.parquet")
    flags = set()
    for key, column in metric_columns(scores).items():
        rows = rows_of(items, f"{entrant.system} · {GOOD}", *key)
        if key[1] != "f1":
            is_good = entrant.measure(key).higher_is_better
            misses = rows[rows.numerator < rows.denominator if is_good else rows.numerator > 0]
            opened = [case.subject for case in cases if column.cases in case.flags]
            assert sorted(opened) == sorted(misses.cluster), key
            flags.add(column.cases)
    assert len(flags) == 18  # only HRR and any harm have the same windows


def focused(page):
    return page.evaluate("document.activeElement.name || document.activeElement.innerText")


def press(page, key):
    """And wait until the viewer has drawn what the new address names."""
    page.evaluate("document.querySelector('.viewer .cases > *')?.classList.add('stale')")
    page.keyboard.press(key)
    page.wait_for_selector(".viewer:visible .cases > :first-child:not(.stale)")


def tab_to(page, words):
    for _ in range(30):
        page.keyboard.press("Tab")
        if words in focused(page):
            return
    pytest.fail(f"Tab never reaches {words}")


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("width", [390, 1280, 1920])
def test_a_keyboard_goes_from_a_score_to_its_cause_and_back(study, watched, width, theme):
    viewport = {"width": width, "height": 800}
    page = watched(study / "report.html", viewport=viewport, color_scheme=theme)
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (paper == "rgb(255, 255, 255)") == (theme == "light")
    assert overflow(page) == 0
    cut_off = "all => all.filter(node => node.scrollWidth > node.clientWidth + 1).length"
    assert page.eval_on_selector_all(".board .reading, .board .title", cut_off) == 0
    if width >= 1280:
        assert page.eval_on_selector_all(":is(div.grid, [open]) > .scroll", cut_off) == 0

    score = page.locator(".board a[href*='missed+problem']").last
    score.focus()
    left_at = page.evaluate("scrollY")
    press(page, "Enter")
    tab_to(page, "who")
    press(page, "Home")
    assert focused(page) == "who"
    page.go_back()
    page.go_back()
    page.wait_for_selector("main")
    assert score.evaluate("link => link === document.activeElement")
    assert page.evaluate("scrollY") == left_at

    press(page, "Enter")
    tab_to(page, "Stay")
    first = focused(page)
    press(page, "Enter")
    assert (focused(page), overflow(page)) == (first, 0)
    tab_to(page, "Next")
    press(page, "Enter")
    assert "Next" in focused(page)
    second = page.inner_text(".case-title")
    assert second != first

    page.locator("summary", has_text="Actions and red flags: prompt").press("Enter")
    tab_to(page, "Exact prompt")
    page.keyboard.press("Enter")
    page.focus(".viewer:visible select")
    press(page, "Home")
    assert "intensive care" in page.inner_text("pre:visible")
    assert page.locator(".card", has_text="Grades, model-labelled").count() == 1

    page.get_by_text("All cases").focus()
    press(page, "Enter")
    assert (focused(page), overflow(page)) == (second, 0)


def test_whole_cases_come_first_and_the_others_are_marked(study, watched):
    page = watched(f"{study / 'report.html'}#cases-0?who={quote_plus(f'local · {GOOD}')}")
    gaps = page.locator(".viewer:visible tbody tr")
    gaps.first.wait_for()
    ranks = [("answers only" in row) + 2 * ("not in" in row) for row in gaps.all_inner_texts()]
    assert (ranks == sorted(ranks), ranks[0], ranks[-1] > 0) == (True, 0, True)
    assert f"{ranks.count(0)} whole, then" in page.inner_text(".tally")
    gaps.nth(ranks.count(0) - 1).get_by_role("link").click()
    page.wait_for_selector(".exchange")
    page.get_by_text("Next →").click()
    page.wait_for_selector(".cases .warning")
