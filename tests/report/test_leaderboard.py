import random
from types import SimpleNamespace

import pytest

from icubench.core.skill import as_skill
from icubench.core.stats import measure, pooled_ratio
from icubench.report.blocks import Part
from icubench.report.columns import Column
from icubench.report.compose import compose
from icubench.report.entrants import Entrant, Scored
from icubench.report.leaderboard import leaderboard
from icubench.report.overview import percent

F1 = Column(("status", "f1"), "F1")
SKILL = F1._replace(title="Skill", tested_as="F1")


def entrant(system, mean, floor=0.2, stays=range(30), model=None, noise=0.05):
    """Its stays score `noise` above and below the mean, in an order of its own."""
    name = f"{system} · {model}" if model else system
    signs = random.Random(name).sample([(-1) ** n for n in stays], len(stays))
    rows = [
        (str(n), str(n), (mean + noise * sign, 1, floor, 1))
        for n, sign in zip(stays, signs, strict=True)
    ]
    both = measure(*F1.key, pooled_ratio, rows)
    scores = SimpleNamespace(
        measures={system: [both]}, skill={system: [as_skill(both)]}, ceiling=()
    )
    return Entrant(name, system, model, None, scores)


def two_models(means, lead, **options):
    return [
        entrant(system, mean + extra, model=f"openai/maker/{model}", **options)
        for model, extra in (("weak", 0), ("strong", lead))
        for system, mean in means.items()
    ]


def test_verdicts_and_order_follow_skill_and_not_the_score():
    entrants = [entrant("blind", 0.8, floor=0.8), entrant("reader", 0.5), entrant("trivial", 0.9)]
    board = leaderboard(entrants, [SKILL, F1], not_competing=["trivial"])
    assert [(row[0], row[1].mark, row[2].mark) for row in board.grid.rows] == [
        ("reader", "▲", ""),
        ("blind", "", ""),
        ("trivial", "", ""),
    ]
    assert board.findings == [
        "reader has more skill than blind on F1 (by 0.30).",
        "Skill is beyond chance on F1 (reader).",
        "trivial seems to have skill, but is only a reference, and not tested.",
    ]


def test_a_model_that_is_ahead_with_every_system_is_said_to_be():
    board = leaderboard(two_models({"local": 0.4, "rag": 0.4, "evo": 0.4}, 0.18), [SKILL])
    assert board.findings == [
        "strong has more skill than weak on F1 (by 0.18 with all 3 systems).",
        "No difference in skill between systems is beyond chance.",
        "Skill is beyond chance on F1 (all 6 systems).",
    ]


def test_a_lead_too_small_for_any_one_system_shows_over_all_of_them():
    entrants = two_models(dict.fromkeys("abcdef", 0.5), 0.08, noise=0.15)
    [first, *_] = leaderboard(entrants, [SKILL]).findings
    assert first == "strong has more skill than weak on F1 (by 0.08 on average over 6 systems)."


def test_only_entrants_that_differ_in_one_thing_are_compared():
    entrants = [*two_models({"local": 0.4, "evo": 0.6}, 0), entrant("rules", 0.4)]
    board = leaderboard(entrants, [SKILL])
    compared = {frozenset(row[1:3]) for row in board.tests.rows}
    local, evo = (f"{system} · openai/maker/" for system in ("local", "evo"))
    assert {local + "weak", evo + "weak"} in compared
    assert {local + "weak", local + "strong"} in compared
    assert {local + "weak", "rules"} in compared
    assert {local + "weak", evo + "strong"} not in compared
    assert board.findings[0] in {
        f"evo has more skill than {beaten} on F1 (by 0.20 with both models)."
        for beaten in ("local and rules", "rules and local")
    }


def test_a_lead_is_not_claimed_over_a_system_that_was_asked_other_items():
    entrants = [entrant("a", 0.8), entrant("b", 0.4), entrant("far", 0.7, stays=range(30, 60))]
    assert leaderboard(entrants, [SKILL]).findings[:-1] == [
        "a has more skill than b on F1 (by 0.40)."
    ]


def test_many_leads_are_counted_rather_than_told():
    entrants = [entrant(name, 0.1 * rank) for rank, name in enumerate("abcde", start=3)]
    assert leaderboard(entrants, [SKILL]).findings[:2] == [
        "e has more skill than d, c, b and a on F1 (by 0.10 to 0.40).",
        "d has more skill than c, b and a on F1 (by 0.10 to 0.30). "
        "The paired tests hold 3 more leads.",
    ]


def test_without_a_skill_there_is_no_verdict():
    board = leaderboard([entrant("alone", 0.9, stays=[1])], [SKILL, F1])
    assert board.findings == ["Too few patients were asked the same thing for skill to be tested."]


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (0.0002, "<0.1%"), (0.018, "1.8%"), (0.25, "25%"), (0.996, "99.6%"), (1, "100%")],
)
def test_rounding_hides_no_harm(share, text):
    assert percent(share) == text


def test_scores_of_different_versions_never_share_a_leaderboard(tmp_path):
    run = SimpleNamespace(folder=tmp_path, manifest=SimpleNamespace(access="simulated"))
    runs = [
        Scored(run, SimpleNamespace(questions="the same", scoring_version=version, flags={}))
        for version in (1, 2, 2)
    ]

    def part(group, sharing):
        return Part(title="Toy", findings=[len(group)])

    assert [found.findings for found in compose(runs, part, with_cases=False)] == [[1], [2]]
