"""Annotation in Chromium, as a reviewer and a coordinator meet it."""

import re

from playwright.sync_api import expect

from icubench import api
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.label_sets import open_label_set
from support.reported_runs import HOSTILE
from support.review_pages import button, reason, saved
from support.reviewers import A, B


def test_two_reviewers_disagree_and_a_run_is_scored_on_the_export(bench, start, tab, cli, tmp_path):
    links = start(bench, reviewers=[A, B], trial=True, matcher="words")
    item = next(n for n in links[A].items() if len(links[A].get(f"items/{n}")["actions"]) > 1)
    for name, status, grade, problem in ((A, "2", "b", HOSTILE), (B, "3", "h", "Delirium")):
        page = tab(links[name].url)
        page.locator(".item-link").nth(item - 1).click()
        button(page, "Finish").click()
        expect(page.get_by_text("Choose a status first.")).to_be_visible()
        page.keyboard.type(f"{status}{grade}z")
        page.keyboard.type("pSepsis")
        cited = page.locator("tr.within.pickable").first
        event = int(cited.get_attribute("data-event"))
        cited.click()
        page.keyboard.press("Enter")
        page.keyboard.type(problem)
        page.get_by_label("Add an action to avoid").fill("Give a beta blocker")
        page.keyboard.press("Control+Enter")
        expect(page.locator(".item-bar .progress")).to_have_text("1 of 6")

    page = tab(links["coordinator"].url)
    expect(page.get_by_role("row", name="Acute problems 0.500")).to_be_visible()
    button(page, "Adjudicate").click()
    expect(page.get_by_text(f"{B}: Deteriorating")).to_be_visible()
    button(page, "Stable").click()
    button(page, "Acceptable").first.click()
    button(page, f"+ {HOSTILE}").click()
    button(page, "Finish").click()
    expect(page.get_by_text("adjudicated", exact=True)).to_be_visible()
    button(page, "Export").click()
    expect(page.locator("#exported")).to_contain_text("test labels, not clinicians' work")

    [label] = open_label_set(open_benchmark(bench), "trial").windows.values()
    assert (label.status, [action.grade for action in label.actions]) == ("stable", ["acceptable"])
    assert [(p.name, p.evidence) for p in label.problems] == [("Sepsis", (event,)), (HOSTILE, ())]
    assert [flag.name for flag in label.red_flags] == ["Give a beta blocker"]

    api.run(bench, out=tmp_path / "run", system="majority", windows="sample")
    scored = cli("score", tmp_path / "run", "--matcher", "words", "--json").json
    scores = {(s["system"], s["task"], s["metric"]): s for s in scored["scores"]}
    accuracy = scores["majority", "patient_status", "acc"]  # it always says "stable"
    assert (accuracy["value"], accuracy["n"]) == (1, 1)
    assert "not clinicians' work" in " ".join(scored["notes"])


def test_work_is_picked_up_where_it_stopped_and_versions_come_back(bench, start, tab):
    link = start(bench)[A]
    page = tab(link.url + "#item/4")
    for text in ("first", "second"):
        reason(page).fill(text)
        saved(page)
    page = tab(link.url)
    button(page, "Continue").click()
    expect(reason(page)).to_have_value("second")
    button(page, "History").click()
    button(page, "Go back to this").last.click()
    expect(reason(page)).to_have_value("first")
    saved(page)
    assert len(link.get("items/4/history")) == 3


def test_the_coordinator_is_never_stuck_on_a_window_with_nothing_to_decide(bench, start, tab):
    links = start(bench, matcher="words")
    for name in (A, B):
        links[name].answer(1, status="stable")
    page = tab(links["coordinator"].url + "#item/1")
    saved(page)
    links[B].answer(1, done=False)
    reason(page).fill("too late")
    button(page, "Discard my changes").click()
    expect(reason(page)).to_be_disabled()
    page.locator(".events tr.within").first.click()  # citing would be a change that cannot be saved
    page.get_by_role("link", name="Overview").click()
    expect(button(page, "Export")).to_be_visible()


def test_the_bedside_is_on_top_and_events_are_found_by_time_and_cited_by_keyboard(
    bench, start, tab
):
    link = start(bench)[A]
    events = sorted(link.get("items/1/record")["events"], key=lambda event: event[1])
    event_id, *_ = next(event for event in events if event[1] >= 3.5)
    page = tab(link.url + "#item/1")
    expect(page.locator(".bedside dl").first).to_contain_text(re.compile(r"ago: Heart rate \d+"))
    expect(page.locator(".timeline .marked")).to_have_attribute("width", re.compile(r"^\d\d"))

    page.keyboard.type("/3:30")
    expect(page.locator("tr.found")).to_have_attribute("data-event", str(event_id))
    for key in ("ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("Calm")
    saved(page)
    body = link.get("items/1/answer")["body"]
    assert (body["evidence"], body["reason"]) == ([event_id], "Calm")

    page.get_by_label("Search events").fill("-48:00")
    page.keyboard.press("Enter")
    expect(page.locator(".events .warning")).to_contain_text("before ICU entry")


def test_the_readout_gives_ages_and_drops_what_has_lapsed(bench, start, tab):
    page = tab(start(bench)[A].url)
    peep = {"label": "PEEP", "points": [[9, 5], [20, 8]], "holds": 12, "lapses": [10]}
    record = {
        "breathing": [[2, 10, "invasive", "Invasive ventilation"]],
        "drips": [{"label": "Propofol", "unit": "mg/h", "drug": True, "steps": [[2, 10, 50]]}],
        "curves": [peep],
    }
    read = page.evaluate("(record) => [9.5, 11, 33].map((hour) => valuesAt(record, hour))", record)
    assert read == [
        "At 9:30: Invasive ventilation · Propofol 50 mg/h · PEEP 5 (30 min ago)",
        "At 11:00: nothing recent",
        "At 33:00: nothing recent",
    ]
