import random

import pytest

from icubench.report import packing
from icubench.report.cases import Cases

KINDS = ("answers", "record", "prompts")


def cases(subjects, **kilobytes):
    """Random text packs to about 1.5 times its bytes."""

    def noise(kind):
        return lambda name: {"text": random.Random(name).randbytes(kilobytes[kind] * 1000).hex()}

    names = [f"stay {number}" for number in range(subjects)]
    return Cases("window", (), names, "stays", list, {kind: noise(kind) for kind in KINDS})


def held(part, kind):
    return {name.partition("/")[2] for name in part.chunks if name.startswith(f"{kind}/")}


@pytest.fixture(autouse=True)
def one_megabyte(monkeypatch):
    monkeypatch.setattr(packing, "_MEGABYTES", 1)


def test_cases_beyond_the_size_limit_are_left_out_and_counted():
    [part] = packing.embed({0: cases(20, answers=5, record=20, prompts=40)}).values()
    whole = held(part, "prompts")
    assert whole == held(part, "record")
    assert len(held(part, "answers")) == 20
    assert 0.85e6 < part.size <= 1e6
    assert f"{len(whole)} of the 20 stays whole" in part.left_out
    assert f"the answers of {20 - len(whole)} more" in part.left_out


def test_some_cases_are_whole_even_if_the_answers_alone_would_fill_the_page():
    [part] = packing.embed({0: cases(40, answers=30, record=5, prompts=5)}).values()
    assert 3 < len(held(part, "prompts")) < len(held(part, "answers")) < 40


def test_room_that_one_part_leaves_passes_to_another():
    small, large = (
        cases(2, answers=1, record=1, prompts=1),
        cases(10, answers=1, record=1, prompts=50),
    )
    parts = packing.embed({0: large, 1: small})
    assert parts[0].size > 0.6e6
    assert [part.left_out for part in parts.values()] == ["", ""]
