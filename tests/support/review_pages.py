"""Finding things on the review app's page."""

from playwright.sync_api import expect

expect.set_options(timeout=30_000)


def button(page, name):
    return page.get_by_role("button", name=name)


def reason(page):
    return page.get_by_label("Why? (optional)")


def saved(page):
    expect(page.locator("#saved")).to_have_text("✓ All saved")


def reasons(link, item=1):
    return [version["body"]["reason"] for version in link.get(f"items/{item}/history")]


def port_of(link):
    return int(link.url.split("/")[2].split(":")[1])
