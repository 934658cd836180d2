from types import SimpleNamespace

from icubench.core.stats import measure, pooled_ratio
from icubench.report.entrants import Entrant
from icubench.report.leaderboard import Column, leaderboard

F1 = Column(("status", "f1"), "F1", tested_as="F1", guessing=1 / 3)


def entrant(name, mean, stays=range(30)):
    """Its stays score 0.05 above and below the mean by turns."""
    rows = [(str(n), str(n), (mean + 0.05 * (-1) ** n, 1)) for n in stays]
    scores = SimpleNamespace(measures={name: [measure(*F1.key, pooled_ratio, rows)]})
    return Entrant(name, name, None, None, scores, lambda whole: whole)


def test_beating_a_constant_answer_is_not_enough_where_guessing_does_too():
    entrants = [entrant("guesser", 0.34), entrant("reader", 0.5), entrant("trivial", 0.25)]
    board = leaderboard(entrants, [F1], F1, ["trivial"], "")
    verdicts = {row[1]: row[-1] for row in board.tests.rows if row[2] == "trivial"}
    assert verdicts == {"reader": "better", "guesser": "could be guessing"}
    assert "guesser fails to beat the trivial baseline on any measure tested." in board.findings


def test_a_lead_is_not_claimed_over_a_system_that_was_asked_other_items():
    entrants = [entrant("a", 0.8), entrant("b", 0.4), entrant("elsewhere", 0.7, range(30, 60))]
    board = leaderboard(entrants, [F1], F1, [], "")
    assert board.findings == ["a leads b, beyond chance, on F1 (by 0.40)."]


def test_many_systems_are_counted_rather_than_named():
    entrants = [*(entrant(name, 0.2) for name in "abcde"), entrant("trivial", 0.25)]
    findings = leaderboard(entrants, [F1], F1, ["trivial"], "").findings
    assert findings[0].startswith("5 of 5 systems fail to beat the trivial baseline")
