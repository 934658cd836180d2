import pytest


@pytest.fixture
def watched(browser):
    """Opens a file in Chromium. Any error, dialog or request fails the test."""
    pages, trouble = [], []

    def opened(path, **options):
        pages.append(page := browser.new_page(**options))
        page.on("request", lambda r: r.url.startswith(("data:", "file:")) or trouble.append(r.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.goto(f"file://{path}")
        return page

    yield opened
    for page in pages:
        page.close()
    assert not trouble
