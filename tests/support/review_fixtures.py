"""Fixtures for the review app, which the tests of its kit and of each benchmark use."""

import shutil

import pytest

from icubench import api
from support.reviewers import Link


@pytest.fixture(scope="session")
def _sampled(simulated_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("review") / "bench"
    api.realicu_build(simulated_store, out=folder, size=3)
    api.realicu_sample(folder, name="sample", per_stay=2)
    return folder


@pytest.fixture
def bench(_sampled, tmp_path):
    """A RealICU benchmark with six windows in the set `sample`."""
    return shutil.copytree(_sampled, tmp_path / "bench")


@pytest.fixture
def start():
    """`start(folder, **flags)` serves a review on loopback, and gives each person's `Link`."""
    running = []

    def started(folder, port=0, **flags):
        if running:
            started.stop()
        running.append(api.review(folder, port=port, **flags))
        return {person: Link(url) for person, url in running[0].data["links"].items()}

    started.stop = lambda: running.pop().service.stop()
    yield started
    if running:
        started.stop()


@pytest.fixture
def tab(browser):
    """`tab(url)` opens a page. A script error, or a request to another server, fails the test."""
    context, faults = browser.new_context(viewport={"width": 1440, "height": 900}), []

    def opened(url, on_item_request=None):
        page, server = context.new_page(), "/".join(url.split("/")[:3])
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith(server) or faults.append(r.url))
        if on_item_request:
            page.route("**/items/*", on_item_request)
        page.goto(url)
        return page

    yield opened
    context.close()
    assert not faults
