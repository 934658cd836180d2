"""Seeded sequences of edits, tabs, outages, lost replies and restarts, in Chromium.

What a page shows is read from its boxes and buttons, never from its script's variables.
`ICUBENCH_TEST_SEEDS=30` tries more seeds.
"""

import os
import random
from itertools import count

import pytest
from playwright.sync_api import expect

from support.review_pages import button, port_of, reason
from support.reviewers import A, Link

SEEDS, STEPS, ITEMS = int(os.environ.get("ICUBENCH_TEST_SEEDS", "3")), 20, (1, 1, 1, 2)
STATUSES = ("improving", "stable", "deteriorating", "insufficient_data")
SHOWN = """() => ({
    state: document.querySelector("#saved").textContent,
    status: [...document.querySelectorAll(".status-line .choice button")]
        .findIndex((choice) => choice.ariaPressed === "true"),
    reason: document.querySelector(".status-line textarea").value,
    problems: [...document.querySelectorAll("[aria-label='Add a problem']")].slice(0, -1)
        .map((box) => [box.value, box.parentNode.querySelectorAll(".cite").length]),
    done: document.querySelector(".hint").textContent.includes("Finished"),
})"""
# What the page's timer does every few seconds, done at once and to its end.
CATCH_UP = """async () => {
    await sheetOnStage?.flush();
    while (isRefreshing) await new Promise((wake) => setTimeout(wake, 10));
    await refresh();
}"""


def as_shown(answer):
    body = answer["body"]
    return {
        "status": STATUSES.index(body["status"]) if body["status"] else -1,
        "reason": body["reason"],
        "problems": [[entry["name"], len(entry["evidence"])] for entry in body["problems"]],
        "done": answer["done"],
    }


class Reviewer:
    """One person with up to three tabs, and a server and network that come and go."""

    def __init__(self, seed, bench, start, tab):
        self.draw, self.bench, self.start, self.tab = random.Random(seed), bench, start, tab
        self.link, self.is_up, self.network = start(bench)[A], True, "whole"
        self.link.answer(1, done=False, status="stable")  # so that it can be finished early on
        self.tabs = {}  # the item that each page shows
        self.last_edits = {}  # by page and item: what was shown after the last edit
        self.words = (f"word{number}" for number in count())

    def carry(self, route):
        if self.network == "whole" or route.request.method != "PUT":
            return route.continue_()
        if self.network == "loses replies" and self.is_up:
            Link(route.request.url).send("", route.request.post_data_json, "PUT")
        return route.abort()

    def open_tab(self):
        if self.is_up and len(self.tabs) < 3:
            item = self.draw.choice(ITEMS)
            page = self.tab(f"{self.link.url}#item/{item}", on_item_request=self.carry)
            expect(reason(page)).to_be_attached()
            self.tabs[page] = item

    def close_tab(self):
        if self.tabs:
            page = self.draw.choice(list(self.tabs))
            del self.tabs[page]
            page.close()

    def usable_tabs(self):
        return [page for page in self.tabs if page.url.startswith(self.link.url)]

    def go_on_from(self, page):
        """A closed tab's work that was offered back in this page is now this page's to change."""
        item, shown = self.tabs[page], self.shown(page)[1]
        self.last_edits = {
            (editor, edited): content
            for (editor, edited), content in self.last_edits.items()
            if editor in self.tabs or (edited, content) != (item, shown)
        }

    def edit(self):
        if not (usable := self.usable_tabs()):
            self.open_tab()
            return
        page, word = self.draw.choice(usable), next(self.words)
        self.go_on_from(page)
        problem = page.get_by_label("Add a problem").last
        match self.draw.choice(["reason", "problem", "status", "cite"]):
            case "reason":
                reason(page).fill(word)
            case "problem":
                problem.fill(word)
            case "status":
                page.locator(".status-line .choice button").nth(self.draw.randrange(4)).press(
                    "Enter"
                )
            case "cite":
                problem.focus()
                page.locator("tr.pickable").first.dispatch_event("click")
        self.last_edits[page, self.tabs[page]] = self.shown(page)[1]

    def finish(self):
        """The page moves on only if the database has the finished answer."""
        for page in self.usable_tabs()[:1]:
            item, shown = self.tabs[page], self.shown(page)[1] | {"done": True}
            if shown["status"] < 0 or not all(name for name, _ in shown["problems"]):
                return
            self.go_on_from(page)
            for routine in page.locator(".row").get_by_role("button", name="Routine").all():
                routine.press("Enter")
            page.keyboard.press("Control+Enter")
            page.evaluate(CATCH_UP)
            page.wait_for_function("() => !stage.inert && hashOnStage === location.hash")
            self.last_edits[page, item] = shown
            self.tabs[page] = int(page.evaluate("location.hash").rpartition("/")[2])
            if self.tabs[page] != item:
                assert self.versions(item)[-1] == shown

    def change_network(self):
        self.network = self.draw.choice(["whole", "loses requests", "loses replies"])

    def stop_or_restart(self):
        if self.is_up:
            self.start.stop()
        else:
            renew = [A] if self.draw.random() < 0.4 else []
            self.link = self.start(self.bench, port=port_of(self.link), renew=renew)[A]
        self.is_up = not self.is_up

    def shown(self, page):
        found = page.evaluate(SHOWN)
        return found.pop("state"), found

    def versions(self, item):
        blank = {"body": self.link.get(f"items/{item}")["blank"], "done": False}
        return [as_shown(answer) for answer in (blank, *self.link.get(f"items/{item}/history"))]

    def wait(self):
        """Once every page has caught up, one that says "saved" shows the newest version."""
        for page in [*self.tabs] * 2:  # a later tab may change what an earlier one had checked
            page.evaluate(CATCH_UP)
        for page, item in self.tabs.items():
            state, shown = self.shown(page)
            if self.is_up and state.startswith(("✓ All saved", "Saved")):
                assert shown == self.versions(item)[-1]

    def settle(self):
        """With every tab closed, take up all that a new one offers back."""
        self.wait()
        while self.tabs:
            self.close_tab()
        self.network = "whole"
        if not self.is_up:
            self.stop_or_restart()
        page = self.tab(self.link.url)
        expect(page.get_by_text("Welcome")).to_be_visible()
        for _ in range(STEPS):
            page.evaluate(CATCH_UP)
            if not page.evaluate("localStorage.length"):
                return
            button(page, "Open it").first.press("Enter")
            keep = button(page, "Keep the version on this page")
            keep.press("Enter")
            expect(keep).to_be_hidden()
        pytest.fail("Unsent work was neither sent nor offered back.")


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_database_holds_what_was_called_saved_and_no_edit_is_lost(seed, bench, start, tab):
    reviewer = Reviewer(seed, bench, start, tab)
    steps = {
        reviewer.edit: 9,
        reviewer.finish: 2,
        reviewer.wait: 3,
        reviewer.open_tab: 3,
        reviewer.close_tab: 2,
        reviewer.change_network: 3,
        reviewer.stop_or_restart: 2,
    }
    reviewer.open_tab()
    reviewer.open_tab()
    for step in reviewer.draw.choices(list(steps), list(steps.values()), k=STEPS):
        step()
    reviewer.settle()
    assert reviewer.last_edits
    for (_, item), shown in reviewer.last_edits.items():
        assert shown in reviewer.versions(item)
