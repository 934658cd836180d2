"""Annotation in Chromium, as a reviewer and a coordinator meet it."""

from playwright.sync_api import expect

from icubench import api
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.label_sets import open_label_set
from support.reported_runs import HOSTILE
from support.reviewers import A, B

expect.set_options(timeout=30_000)


def button(page, name):
    return page.get_by_role("button", name=name)


def reason(page):
    return page.get_by_label("Why? (optional)")


def saved(page):
    expect(page.locator("#saved")).to_have_text("✓ All saved")


def reasons(link):
    return [version["body"]["reason"] for version in link.get("items/1/history")]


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
        page.keyboard.type(f"p{problem}")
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


def test_a_stale_tab_is_told_and_chooses(bench, start, tab):
    link = start(bench)[A]
    new, stale = tab(link.url + "#item/1"), tab(link.url + "#item/1")
    saved(stale)
    reason(new).fill("newer")
    saved(new)
    reason(stale).fill("stale")
    expect(stale.get_by_role("alert")).to_contain_text("changed in another tab")
    assert reasons(link) == ["newer"]
    button(stale, "Keep the version on this page").click()
    saved(stale)

    reason(new).fill("given up")
    button(new, "Discard my changes").click()
    expect(reason(new)).to_have_value("stale")
    assert reasons(link) == ["newer", "stale"]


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


def test_a_failed_save_is_shown_and_the_text_outlives_the_tab(bench, start, tab):
    link = start(bench)[A]
    page = tab(link.url + "#item/1")
    saved(page)
    start.stop()
    reason(page).fill("typed while the server was away")
    expect(page.locator("#saved")).to_have_text("Not saved")
    page.get_by_role("link", name="My list").click()
    expect(page).to_have_url(link.url + "#item/1")
    expect(reason(page)).to_have_value("typed while the server was away")
    page.close()

    start(bench, port=int(link.url.split("/")[2].split(":")[1]))
    page = tab(link.url + "#item/1")
    saved(page)
    assert reasons(link) == ["typed while the server was away"]
    assert page.evaluate("localStorage.length") == 0
