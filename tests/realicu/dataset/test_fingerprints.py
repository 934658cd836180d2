import shutil

from icubench import api
from icubench.realicu.dataset.fingerprints import content_fingerprint, label_fingerprint
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.label_sets import open_label_set
from support.marked_hospital import write_records


def test_a_fingerprint_follows_the_values_and_not_the_files(tmp_path):
    write_records(tmp_path / "raw", patients=2)
    header, *rows = (tmp_path / "raw" / "events.csv").read_text().splitlines()

    def fingerprints(name, events):
        raw = shutil.copytree(tmp_path / "raw", tmp_path / name / "raw")
        (raw / "events.csv").write_text("\n".join([header, *events]))
        store, bench = raw.parent / "store", raw.parent / "bench"
        api.ingest(raw, out=store, mapping=raw / "mapping.csv")
        api.realicu_build(store, out=bench, stays=[row.partition(",")[0] for row in rows])
        api.realicu_label(bench, by="rules", name=name)
        benchmark = open_benchmark(bench)
        return content_fingerprint(benchmark), label_fingerprint(open_label_set(benchmark))

    content, labels = fingerprints("first", rows)
    assert fingerprints("reversed", rows[::-1]) == (content, labels)
    reworded = fingerprints(
        "reworded", [rows[2].replace("result", "outcome"), *rows[:2], *rows[3:]]
    )
    assert (reworded[0] == content, reworded[1] == labels) == (False, True)
    assert fingerprints("no_pressure", [row for row in rows if "MAP" not in row])[1] != labels
