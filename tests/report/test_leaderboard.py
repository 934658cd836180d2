from types import SimpleNamespace

from icubench.core.skill import as_skill
from icubench.core.stats import measure, pooled_ratio
from icubench.report.blocks import Part
from icubench.report.compose import compose
from icubench.report.entrants import Entrant, Scored
from icubench.report.leaderboard import Column, leaderboard

F1 = Column(("status", "f1"), "F1")
SKILL = F1._replace(title="Skill", tested_as="F1")


def entrant(name, mean, floor=0.2, stays=range(30)):
    """Its stays score 0.05 above and below the mean by turns."""
    rows = [(str(n), str(n), (mean + 0.05 * (-1) ** n, 1, floor, 1)) for n in stays]
    both = measure(*F1.key, pooled_ratio, rows)
    scores = SimpleNamespace(measures={name: [both]}, skill={name: [as_skill(both)]}, ceiling=())
    return Entrant(name, name, None, None, scores, lambda whole: whole)


def test_verdicts_and_order_follow_skill_and_not_the_score():
    entrants = [entrant("blind", 0.8, floor=0.8), entrant("reader", 0.5), entrant("trivial", 0.9)]
    board = leaderboard(entrants, [SKILL, F1], SKILL, "", not_competing=["trivial"])
    assert [(row[0], row[1].mark, row[2].mark) for row in board.grid.rows] == [
        ("reader", "▲", ""),
        ("blind", "", ""),
        ("trivial", "", ""),
    ]
    assert board.findings == [
        "reader shows skill on every measure tested.",
        "blind shows no skill beyond chance on any measure tested.",
        "reader leads blind, beyond chance, in skill on F1 (by 0.30).",
    ]


def test_a_lead_is_not_claimed_over_a_system_that_was_asked_other_items():
    entrants = [entrant("a", 0.8), entrant("b", 0.4), entrant("far", 0.7, stays=range(30, 60))]
    board = leaderboard(entrants, [SKILL], SKILL, "")
    assert board.findings[1:] == ["a leads b, beyond chance, in skill on F1 (by 0.40)."]


def test_many_systems_are_counted_rather_than_named():
    findings = leaderboard([entrant(name, 0.2) for name in "abcde"], [SKILL], SKILL, "").findings
    assert findings[0].startswith("5 of 5 systems show no skill")


def test_without_a_skill_there_is_no_verdict():
    board = leaderboard([entrant("alone", 0.9, stays=[1])], [SKILL, F1], SKILL, "")
    assert board.findings == ["Too few patients were asked the same thing for skill to be tested."]


def test_scores_of_different_versions_never_share_a_leaderboard(tmp_path):
    run = SimpleNamespace(folder=tmp_path, manifest=SimpleNamespace(access="simulated"))
    runs = [
        Scored(run, SimpleNamespace(questions="the same", scoring_version=version, flags={}))
        for version in (1, 2, 2)
    ]

    def part(group, sharing):
        return Part("Toy", {}, None, [len(group)], [], [], [], "", {})

    assert [found.findings for found in compose(runs, part, with_cases=False)] == [[1], [2]]
