"""The strict matcher beside the plain cosine, on words that others wrote.

python benchmarks/matching.py EICU_FOLDER D_ICD_DIAGNOSES UNRELATED_PAIRS [--part tuning]

eICU's staff pick each problem from a menu that carries its ICD codes. A problem should match the
title of its code, and not that of a code in another three-character category. UNRELATED_PAIRS is a
file as `icubench realicu calibrate` reads it, in which no pair should match.
"""

import argparse
import csv
import gzip
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from icubench.models.encoders import MINILM
from icubench.realicu.matching.calibration import LabelledPair, calibrate
from icubench.realicu.matching.choice import load_matcher
from icubench.realicu.matching.interface import Pair


class Problem(NamedTuple):
    system: str  # the organ system, which heads its menu
    wording: str
    title: str
    category: str


def part_of(key: str) -> str:
    """A quarter of the keys are held out."""
    return "held-out" if int(hashlib.sha256(key.encode()).hexdigest(), 16) % 4 == 3 else "tuning"


def rows(path: Path) -> Iterator[dict[str, str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        yield from csv.DictReader(file)


def problems(eicu: Path, icd_titles: Path, *, whole_path: bool) -> list[Problem]:
    """Each distinct problem with the title of its first code.

    A menu path reads "system|group|problem|detail|...". The wording is the problem with its details
    if `whole_path`, and otherwise the last step alone.
    """
    titles = {(row["icd_version"], row["icd_code"]): row["long_title"] for row in rows(icd_titles)}
    found: dict[tuple[str, str], Problem] = {}
    listed = {(row["diagnosisstring"], row["icd9code"]) for row in rows(eicu / "diagnosis.csv.gz")}
    for path, codes in sorted(listed):
        system, *steps = path.split("|")
        code = codes.split(",")[0].replace(".", "")
        wording = " ".join(steps[1:] if whole_path else steps[-1:])
        if wording and (title := titles.get(("9", code)) or titles.get(("10", code))):
            found.setdefault((wording, title), Problem(system, wording, title, code[:3]))
    return list(found.values())


def labelled_pairs(listed: Sequence[Problem], *, same_system: bool) -> list[LabelledPair]:
    """For each problem its title, and one title drawn from another category."""
    draw, pairs = Random(0), []
    for problem in listed:
        others = [other for other in listed if other.category != problem.category]
        near = [other for other in others if other.system == problem.system]
        wrong = draw.choice(near if same_system and near else others)
        pairs.append(LabelledPair(Pair(problem.wording, problem.title, "problem"), True))
        pairs.append(LabelledPair(Pair(problem.wording, wrong.title, "problem"), False))
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("eicu", "icd_titles", "unrelated"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--part", choices=("tuning", "held-out", "all"), default="held-out")
    options = parser.parse_args()
    strict, cosine = (load_matcher(MINILM, strict=is_strict) for is_strict in (True, False))

    print("wording    wrong title   pairs  strict F1 (P, R)    cosine F1 at 0.5  at its best")
    for wording, whole_path in (("whole path", True), ("last step", False)):
        listed = problems(options.eicu, options.icd_titles, whole_path=whole_path)
        listed = [
            problem for problem in listed if options.part in ("all", part_of(problem.category))
        ]
        for drawn, same_system in (("any system", False), ("same system", True)):
            pairs = labelled_pairs(listed, same_system=same_system)
            ours, plain = calibrate(pairs, strict).in_use, calibrate(pairs, cosine)
            print(
                f"{wording:11}{drawn:14}{len(pairs):5}  {ours.f1:.3f} ({ours.precision:.2f}, "
                f"{ours.recall:.2f})  {plain.in_use.f1:16.3f}  {plain.best.f1:.3f} at "
                f"{plain.best.threshold:g}"
            )

    unrelated = [Pair(row["a"], row["b"], "problem") for row in rows(options.unrelated)]
    unrelated = [pair for pair in unrelated if options.part in ("all", part_of(pair.predicted))]
    for name, matcher in (("strict", strict), ("cosine", cosine)):
        matched = sum(verdict.matched for verdict in matcher.compare(unrelated))
        print(f"Unrelated pairs that {name} matches: {matched} of {len(unrelated)}")


if __name__ == "__main__":
    main()
