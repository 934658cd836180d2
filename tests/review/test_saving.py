"""In Chromium, "saved" means that the database holds what the page shows."""

import pytest
from playwright.sync_api import expect

from support.review_pages import button, port_of, reason, reasons, saved
from support.reviewers import A, B


@pytest.fixture
def link(bench, start):
    return start(bench)[A]


def lose_replies(page):
    """Saves arrive, and the page never hears of it."""

    def lose(route):
        route.fetch()
        route.abort()

    page.route("**/items/1", lose)


def test_a_finished_window_stays_finished_and_comes_back_finished(link, tab):
    item = next(n for n in link.items() if link.get(f"items/{n}")["actions"])
    link.answer(item, done=False)
    link.answer(item, status="stable")
    page = tab(f"{link.url}#item/{item}")

    def is_done():
        saved(page)
        return link.get(f"items/{item}/answer")["done"]

    page.get_by_label("The action, as you would order it").first.fill("")
    assert is_done()
    for version, done in (("1", False), ("2", True)):
        button(page, "History").click()
        row = page.locator("dialog tr", has=page.get_by_role("cell", name=version, exact=True))
        row.get_by_role("button").press("Enter")
        assert is_done() == done


def test_citing_is_stored_and_never_turns_words_into_shortcuts(link, tab):
    item = next(n for n in link.items() if len(link.get(f"items/{n}")["actions"]) > 1)
    page = tab(f"{link.url}#item/{item}")
    saved(page)
    event = page.locator("tr.within.pickable").first
    cited = [int(event.get_attribute("data-event"))]

    def body():
        saved(page)
        return link.get(f"items/{item}/answer")["body"]

    page.keyboard.type("2p")
    event.click()
    assert body()["problems"] == [{"name": "", "evidence": cited}]
    page.keyboard.type("Tachycardia")
    for selector in ("tr.pickable:not(.within)", ".timeline svg", ".bedside h3"):
        page.locator(selector).first.click()
    page.keyboard.type(" with HR 130")
    page.keyboard.press("Escape")
    page.keyboard.type(" with HR 130")  # outside any box
    after = body()
    assert [problem["name"] for problem in after["problems"]] == ["Tachycardia with HR 130"]
    assert (after["status"], after["red_flags"]) == ("stable", [])
    assert not any(action["grade"] for action in after["actions"])


def test_a_slow_double_click_removes_one_line(link, tab):
    link.answer(1, status="stable", problems=[{"name": name} for name in ("One", "Two", "Three")])
    page = tab(link.url + "#item/1")
    box = button(page, "Remove this line").first.bounding_box()
    for _ in range(2):  # each is a single click to the browser
        page.mouse.click(box["x"] + 5, box["y"] + 5, delay=100)
    saved(page)
    kept = link.get("items/1/answer")["body"]["problems"]
    assert [problem["name"] for problem in kept] == ["Two", "Three"]


def test_a_stale_tab_is_told_and_chooses(link, tab):
    link.answer(1, status="stable", reason="first")
    stale = tab(link.url + "#item/1")
    saved(stale)
    stale.route("**/answer", lambda route: route.abort())  # so that Finish is the first to find out
    link.answer(1, status="stable", reason="newer")
    button(stale, "Finish").click()
    expect(stale.get_by_role("alert")).to_contain_text("changed in another tab")
    stale.unroute("**/answer")
    button(stale, "Keep the version on this page").click()
    saved(stale)

    link.answer(1, status="stable", reason="newest")
    expect(stale.locator("#saved")).to_have_text("Not saved")  # without being touched
    button(stale, "Discard my changes").press("Enter")
    expect(reason(stale)).to_have_value("newest")
    assert reasons(link) == ["first", "newer", "first", "newest"]


def test_a_lost_reply_is_no_conflict(link, tab):
    page = tab(link.url + "#item/1")
    saved(page)
    lose_replies(page)
    reason(page).fill("arrived")
    expect(page.locator("#saved")).to_have_text("Not saved")
    reason(page).fill("arrived, and more")
    page.unroute_all(behavior="wait")
    saved(page)
    assert reasons(link) == ["arrived", "arrived, and more"]


def test_unsent_work_of_every_tab_reaches_a_renewed_link(bench, link, start, tab):
    pages = [tab(f"{link.url}#item/{item}") for item in (1, 1, 2)]
    for page in pages:
        saved(page)
    start.stop()
    for page, text in zip(pages, ("one tab", "another tab", "another item"), strict=True):
        reason(page).fill(text)
    pages[0].get_by_role("link", name="My list").click()
    expect(pages[0].locator("#saved")).to_have_text("Not saved")
    expect(pages[0]).to_have_url(link.url + "#item/1")
    for page in pages[:2]:
        page.close()

    links = start(bench, port=port_of(link), renew=A)
    expect(pages[2].get_by_role("alert")).to_contain_text("no longer opens")
    expect(tab(links[B].url).get_by_text("Welcome")).to_be_visible()
    assert links[B].get("items/1/history") == reasons(links[A]) == []
    page = tab(links[A].url)
    button(page, "Open it").click()
    button(page, "Keep the version on this page").press("Enter")
    saved(page)
    assert sorted(reasons(links[A])) == ["another tab", "one tab"]
    assert reasons(links[A], 2) == ["another item"]
    assert page.evaluate("localStorage.length") == 0


def test_unsent_work_that_the_first_release_left_is_sent(link, tab):
    page, body = tab(link.url), link.get("items/1")["blank"] | {"reason": "from before"}
    page.evaluate(
        """(copy) => {
            localStorage[`${location.pathname.slice(0, 17)}/items/1`] = JSON.stringify(copy);
        }""",
        {"after": 0, "done": False, "body": body},
    )
    page.goto(link.url + "#item/1")
    expect(reason(page)).to_have_value("from before")
    assert reasons(link) == ["from before"]
