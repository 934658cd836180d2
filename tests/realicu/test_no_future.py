"""Nothing knowable only after an hour changes any request for a window that ends by that hour.

Two worlds share each patient's past and differ in everything else. Both go from raw tables through
ingest, build and run.
"""

from random import Random

import pytest

from icubench.realicu.systems.catalogue import SYSTEMS
from support.raw_tables import RawTables, at
from support.systems import build, run_systems

NOW = 6
PATIENTS = 4
SETTINGS = {"assessment_every": 4, "insight_every": 4, "rag_windows": 2}
SMALL = {"context_tokens": 1300, "max_tokens": 200}  # so that `full-truncated` has to cut
CHARTED = {220045: (50, 150), 220052: (45, 110), 220277: (80, 100), 223835: (21, 100)}
LABS = {50813: (1, 9), 50971: (3, 7), 50912: (1, 6), 51265: (10, 300)}
DEVICES = ["Nasal cannula", "Bipap mask", "Endotracheal tube", "None"]


class World:
    """Draws one patient. What is knowable before NOW comes from `past`, the rest from `future`."""

    def __init__(self, raw, patient, future_seed, clock):
        self.raw, self.clock = raw, clock
        self.past, self.future = Random(patient), Random(f"{patient} {future_seed}")

    def hour(self, low=-3, high=NOW):
        # On a quarter-hour grid, so that many events fall on the very edge of a window.
        return self.past.randrange(low * 4, high * 4) / 4

    def later(self, most=4):
        return NOW + self.future.randrange(most * 4) / 4

    def recorded(self):
        """When something happened, when it was stored, and the source of its value."""
        happened, delay = self.hour(), self.past.choice([0, 0, 0.5, 1, 2, 4])
        if happened + delay < NOW:
            return happened, happened + delay, self.past
        return happened, self.later(), self.future if self.clock == "available" else self.past

    def lasting(self):
        """A start, an end, and the source of what is known only at the end."""
        start = self.hour(0)
        end = start + self.past.choice([0.5, 1, 3, 8])
        return (start, end, self.past) if end < NOW else (start, self.later(), self.future)

    def admit(self, subject):
        hours = NOW + self.future.choice([0, 0.25, 2, 4])
        self.raw.stay(subject, start=-500, hours=10).diagnosis("I10")
        self.raw.stay(subject, hours=hours, died=self.future.choice([None, hours]))
        self.raw.diagnosis(self.future.choice(["A419", "I214", "J9601", "N179"]))
        self.raw.add("procedures_icd", seq_num=1, icd_version=10, icd_code=self.future.random())
        self.raw.chart(223758, self.later(), self.future.choice(["Comfort measures only", "DNR"]))

    def measure(self):
        for write, items in ((self.raw.chart, CHARTED), (self.raw.lab, LABS)):
            for item, bounds in [*items.items()] * 6:
                happened, stored, source = self.recorded()
                write(item, happened, source.randint(*bounds), stored=stored)
                write(item, self.later(), self.future.randint(*bounds))
        for _ in range(4):
            happened, stored, source = self.recorded()
            self.raw.chart(226732, happened, source.choice(DEVICES), stored=stored)
            self.raw.output(226559, happened, source.randint(5, 400), stored=stored)

    def treat(self):
        for order, drug in enumerate([221906, 222315, 221662]):
            start, end, source = self.lasting()
            status = source.choice(["FinishedRunning", "Stopped", "Paused"])
            rate, amount = self.past.randint(1, 9), source.randint(1, 99)
            self.raw.infusion(drug, start, end, rate=rate, amount=amount, statusdescription=status)
            self.raw.procedure(225792, *self.lasting()[:2])
            self.raw.bolus(drug, self.later(), self.future.randint(1, 9))
            start, end, _ = self.lasting()
            prescribed = {"drug": "Heparin", "drug_type": "MAIN", "pharmacy_id": order}
            self.raw.add("prescriptions", starttime=at(start), stoptime=at(end), **prescribed)
        self.raw.add(
            "microbiologyevents",
            micro_specimen_id=1,
            chartdate=at(-8),
            charttime=at(self.hour()),
            storetime=at(self.later()),
            spec_type_desc="BLOOD CULTURE",
            test_name="Blood Culture, Routine",
            org_name=self.future.choice(["ESCHERICHIA COLI", "STAPH AUREUS COAG +", None]),
        )


def benchmark(folder, future_seed, *, knowable_by, built_with):
    raw = RawTables()
    for patient in range(1, PATIENTS + 1):
        world = World(raw, patient, future_seed, knowable_by)
        world.admit(patient)
        world.measure()
        world.treat()
    second_stays = range(302, 301 + 2 * PATIENTS, 2)
    return build(raw, folder, stays=list(second_stays), clock=built_with)


def leaks(tmp_path, systems, **clocks):
    """The first world's requests and answers up to NOW that the second world's lack."""
    first = benchmark(tmp_path / "first", 1, **clocks)
    second = benchmark(tmp_path / "second", 2, **clocks)
    same = {"settings": SETTINGS, "options": SMALL}
    stopped = run_systems(first, tmp_path / "stopped", systems, until=NOW, **same)
    whole = run_systems(second, tmp_path / "whole", systems, **same)

    def said(ran):
        predictions = {(name, p) for name in systems for p in ran.predictions(name)}
        return {request.text for request in ran.requests}, predictions

    (requests, answers), (all_requests, all_answers) = said(stopped), said(whole)
    assert len(answers) == len(systems) * PATIENTS * NOW  # two tasks every two hours
    assert any("## Known at ICU entry" in request for request in requests)
    assert len(all_answers) > len(answers), "the second run must go on into its future"
    return requests - all_requests, answers - all_answers


@pytest.mark.parametrize("clock", ["available", "charted"])
def test_the_future_changes_no_request_or_answer_of_any_system(tmp_path, clock):
    assert leaks(tmp_path, list(SYSTEMS), knowable_by=clock, built_with=clock) == (set(), set())


def test_the_check_fails_when_results_are_shown_as_they_were_charted(tmp_path):
    systems = ["local", "bedside"]
    requests, _ = leaks(tmp_path, systems, knowable_by="available", built_with="charted")
    assert {"## Bedside state" in request for request in requests} == {True, False}
