"""How often the 95% intervals of skill hold the truth, on simulated patients and systems.

python benchmarks/skill_coverage.py [--trials 400]
"""

import argparse
from datetime import datetime
from random import Random
from statistics import fmean

from icubench.core.stats import estimate, point_value
from icubench.realicu.answers import Assessment, Prediction, WindowLabel
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.scoring import skill as realicu_skill
from icubench.realicu.scoring.donors import choose_donors
from icubench.realicu.scoring.protocols import STRICT
from icubench.realicu.scoring.results import Repeat, score_windows
from icubench.supmimic import systems
from icubench.supmimic.dataset import Item
from icubench.supmimic.scoring import skill as supmimic_skill
from icubench.supmimic.scoring.metrics import ItemResult

STATUSES = ("improving", "stable", "deteriorating")
ANY_TIME = datetime(2150, 1, 1)
SAMPLED_HOURS = 24
IN_A_HOSPITAL = 4


def realicu(draw, patients, reads, *, sampled=False, by_hospital=False):
    """Skill in accuracy. Patients differ, and the system has a habit of its own with each.

    It copies the label at a share `reads` of the windows. A sample has two windows a patient.
    `by_hospital`, four patients share a hospital, which tilts both the labels and the answers.
    """
    labels, made, hospitals = {}, [], {}
    for patient in range(patients):
        leaning, habit = ([draw.expovariate(1) for _ in STATUSES] for _ in range(2))
        if by_hospital:
            hospitals[f"{patient}_{patient}"] = str(hospital := patient // IN_A_HOSPITAL)
            for weights in (leaning, habit):
                weights[hospital % len(STATUSES)] += 2
        hours = draw.sample(range(SAMPLED_HOURS), 2) if sampled else range(draw.randint(2, 10))
        for hour in hours:
            span = Span.of(f"{patient}_{patient}", hour, hour + 0.5)
            (status,), (guess,) = draw.choices(STATUSES, leaning), draw.choices(STATUSES, habit)
            labels[span] = WindowLabel(0, ANY_TIME, ANY_TIME, status, None, None, None)
            said = status if draw.random() < reads else guess
            made.append(Prediction(*span, "patient_status", Assessment(said)))
    repeat = Repeat(score_windows(labels, made, STRICT, None), made)
    donors = choose_donors(labels, labels, hospitals)
    return realicu_skill.skill_measures([repeat], donors, STRICT, None)[0]


def supmimic(draw, diagnoses, says_yes, *, by_hospital=False):
    """Skill in SRS of a blind coin, with ten BA items and three pairs of each kind a diagnosis."""
    couples = [("BA", (True,)), ("BA", (False,))] * 5
    couples += [("DDT", (True, False)), ("DCT", (True, True))] * 3
    results, hospitals = [], {}
    for diagnosis in map(str, range(diagnoses)):
        for number, (task, labels) in enumerate(couples):
            for label in labels:
                stay, tilt = len(results), 0
                if by_hospital:  # the coin leans another way in every other hospital
                    hospitals[stay] = str(hospital := stay // IN_A_HOSPITAL)
                    tilt = 0.2 * (-1) ** hospital
                verdict = draw.random() < says_yes + tilt
                said = systems.Prediction("", 1, diagnosis, stay, "ok", verdict, float(verdict))
                results.append(ItemResult(Item(diagnosis, task, number, stay, label), said))
    return supmimic_skill.skill_measures(results, hospitals)[0]


# A copied label is right, and another patient's is right one time in three.
DESIGNS = {
    "RealICU, 40 patients, blind": (lambda draw: realicu(draw, 40, 0), 0),
    "RealICU, 40 patients, reads half": (lambda draw: realicu(draw, 40, 0.5), 1 / 3),
    "RealICU, 12 patients, blind": (lambda draw: realicu(draw, 12, 0), 0),
    "RealICU, 12 patients, reads half": (lambda draw: realicu(draw, 12, 0.5), 1 / 3),
    "RealICU, 30 patients sampled, blind": (lambda d: realicu(d, 30, 0, sampled=True), 0),
    "RealICU, 30 patients sampled, reads half": (
        lambda d: realicu(d, 30, 0.5, sampled=True),
        1 / 3,
    ),
    "RealICU, 3 hospitals, blind": (lambda d: realicu(d, 12, 0, by_hospital=True), 0),
    "RealICU, 10 hospitals, blind": (lambda d: realicu(d, 40, 0, by_hospital=True), 0),
    "SUP-MIMIC, 12 diagnoses, hospitals": (lambda d: supmimic(d, 12, 0.5, by_hospital=True), 0),
    "SUP-MIMIC, 12 diagnoses, yes 3 in 4": (lambda draw: supmimic(draw, 12, 0.75), 0),
    "SUP-MIMIC, 12 diagnoses, yes 1 in 4": (lambda draw: supmimic(draw, 12, 0.25), 0),
    "SUP-MIMIC, 30 diagnoses, yes 1 in 2": (lambda draw: supmimic(draw, 30, 0.5), 0),
}


def coverage(design, trials):
    """The share of intervals that hold the truth, and the mean error of the skill itself."""
    simulate, truth = DESIGNS[design]
    skills = [simulate(Random(f"{design} {trial}")) for trial in range(trials)]
    held = fmean(found.low <= truth <= found.high for found in map(estimate, skills))
    return held, fmean(map(point_value, skills)) - truth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    trials = parser.parse_args().trials
    for design in DESIGNS:
        held, bias = coverage(design, trials)
        print(f"{design}: coverage {held:.3f}, bias {bias:+.3f}")


if __name__ == "__main__":
    main()
