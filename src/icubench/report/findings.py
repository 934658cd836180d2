"""The tests of skill in plain sentences: which model is better, which system, and who has any."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from icubench.report.blocks import counted, listed
from icubench.report.columns import Anyone
from icubench.report.comparisons import BETTER, WORSE, Test, sides

_MOST_SENTENCES = 2  # on models, and again on systems
_MOST_NAMED = 2


class _Lead(NamedTuple):
    measure: str
    margins: Sequence[float]
    where: str  # with which systems a model leads, or with which models a system


def shortener(entrants: Iterable[Anyone]) -> Callable[[str], str]:
    """Takes provider and maker off each model in a text, unless two would then read the same."""
    short = {e.model: e.model.rpartition("/")[2] for e in entrants if e.model}
    if not short or len(set(short.values())) < len(short):
        return str
    models = re.compile("|".join(map(re.escape, sorted(short, key=len, reverse=True))))
    return lambda text: models.sub(lambda found: short[found[0]], text)


def findings(tests: Sequence[Test], rivals: Sequence[Anyone]) -> list[str]:
    if not tests:
        return ["Too few patients were asked the same thing for skill to be tested."]
    duels = {
        "models": [test for test in tests if test.is_of_models],
        "systems": [test for test in tests if test.second and not test.is_of_models],
    }
    sentences = {compared: _sentences(found) for compared, found in duels.items() if found}
    said = [sentence for of_kind in sentences.values() for sentence in of_kind]
    if undecided := [compared for compared, of_kind in sentences.items() if not of_kind]:
        said.append(f"No difference in skill between {listed(undecided, 'or')} is beyond chance.")
    said.append(_who_has_skill([test for test in tests if test.second is None]))
    return list(map(shortener(rivals), said))


def _sentences(tests: Sequence[Test]) -> list[str]:
    """One for each winner and those that it beats in the same way, the broadest lead first."""
    by_sides: dict[tuple[str, str], dict[str, list[Test]]] = defaultdict(lambda: defaultdict(list))
    for test in tests:
        if test.second:
            by_sides[sides(test.first, test.second)][test.column.tested_as].append(test)
    alike: dict[tuple[object, ...], list[tuple[str, list[_Lead]]]] = defaultdict(list)
    for (first, second), by_measure in by_sides.items():
        for verdict, ahead, behind in ((BETTER, first, second), (WORSE, second, first)):
            if leads := [lead for found in by_measure.values() if (lead := _lead(found, verdict))]:
                ways = ((lead.measure, lead.where) for lead in leads)
                alike[(ahead, *ways)].append((behind, leads))
    ranked = sorted(alike.items(), key=lambda item: -len(item[0]) * len(item[1]))
    sentences = [_sentence(str(key[0]), beaten) for key, beaten in ranked[:_MOST_SENTENCES]]
    if untold := sum(len(beaten) for _, beaten in ranked[_MOST_SENTENCES:]):
        sentences[-1] += f" The paired tests hold {counted(untold, 'more leads')}."
    return sentences


def _lead(tests: Sequence[Test], verdict: str) -> _Lead | None:
    """From the tests of two models, or of two systems, on one measure."""
    single = [test for test in tests if not test.averaged]
    won = [test for test in single if test.verdict == verdict]
    on_average = [test for test in tests if test.averaged and test.verdict == verdict]
    others = "systems" if tests[0].is_of_models else "models"
    if on_average and len(won) < len(single):
        won, where = on_average, f" on average over {on_average[0].averaged} {others}"
    elif len(single) == 1:
        where = ""
    elif len(won) < len(single) and len(won) <= _MOST_NAMED:
        where = f" with {listed([_held_equal(test) for test in won])}"
    else:
        where = f" with {_share(len(won), len(single), others)}"
    margins = [abs(test.difference.value or 0) for test in won]
    return _Lead(tests[0].column.tested_as, margins, where) if won else None


def _held_equal(test: Test) -> str:
    if test.is_of_models:
        return test.first.system
    return str(test.first.model or (test.second and test.second.model))


def _sentence(ahead: str, beaten: Sequence[tuple[str, Sequence[_Lead]]]) -> str:
    measures = []
    for leads in zip(*(leads for _, leads in beaten), strict=True):
        margins = [margin for lead in leads for margin in lead.margins]
        by = " to ".join(dict.fromkeys(f"{end:.2f}" for end in (min(margins), max(margins))))
        measures.append(f"{leads[0].measure} (by {by}{leads[0].where})")
    return f"{ahead} has more skill than {listed([n for n, _ in beaten])} on {listed(measures)}."


def _who_has_skill(tests: Sequence[Test]) -> str:
    everyone = list(dict.fromkeys(test.first.name for test in tests))
    skilled: dict[str, list[str]] = {test.column.tested_as: [] for test in tests}
    for test in tests:
        if test.verdict == BETTER:
            skilled[test.column.tested_as].append(test.first.name)
    shown = [measure for measure, names in skilled.items() if names]
    lacking = listed([measure for measure in skilled if measure not in shown], "or")
    if len(everyone) == 1:
        if not shown:
            return f"{everyone[0]} shows no skill beyond chance on any measure tested."
        rest = f", but not on {lacking}" if lacking else ""
        return f"{everyone[0]} shows skill beyond chance on {listed(shown)}{rest}."
    if not shown:
        return "No system shows skill beyond chance on any measure tested."

    def who(names: Sequence[str]) -> str:
        is_few = len(names) <= _MOST_NAMED and len(names) < len(everyone)
        return listed(names) if is_few else _share(len(names), len(everyone), "systems")

    where = listed([f"{measure} ({who(skilled[measure])})" for measure in shown])
    rest = f" No system shows it on {lacking}." if lacking else ""
    return f"Skill is beyond chance on {where}.{rest}"


def _share(some: int, of: int, plural: str) -> str:
    if some < of:
        return f"{some} of {of} {plural}"
    return f"both {plural}" if of == 2 else f"all {of} {plural}"
