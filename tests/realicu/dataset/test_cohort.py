"""Which stays a cohort draws from many hospitals."""

from collections import Counter

from icubench import api
from icubench.realicu.dataset.folder import open_benchmark
from support.eicu_tables import EicuTables


def test_stays_come_in_fours_from_a_hospital_so_that_they_have_donors(tmp_path):
    raw = EicuTables()
    for stay_id in range(120):
        raw.stay(stay_id, hospital=stay_id % 12, minutes=300).lab(10, "Hgb", 9)
    api.realicu_build(raw.ingest(tmp_path).folder, out=tmp_path / "bench", size=12)
    hospitals = Counter(stay.hospital for stay in open_benchmark(tmp_path / "bench").stays)
    assert list(hospitals.values()) == [4, 4, 4]
