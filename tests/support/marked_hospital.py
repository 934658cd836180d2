"""A hospital's restricted data, with a marker in every field, name and reply that allows one."""

import json
import random
from datetime import datetime, timedelta

from icubench import api
from support.fake_server import completion, error, serve
from support.supmimic_tables import write_csv

MARKER = "zqxmark"
FIRST_ID, YEAR = 7_654_300, 2087
ANSWERED_BY = "real-model-7b"


def write_records(folder, *, patients, stays_each=1, seed=0):
    draw, stays, events = random.Random(seed), [], []
    for number in range(patients * stays_each):
        stay, subject = FIRST_ID + number, FIRST_ID + 500 + number % patients
        enter = datetime(YEAR, 3, 1, 8) + timedelta(days=5 * number, minutes=seed)
        sex = "FM"[number % patients % 2]
        stays.append([stay, subject, enter, enter + timedelta(hours=9), "no", 67, sex, MARKER])
        pressure, slope = draw.uniform(55, 90), draw.uniform(-3, 3)
        for half_hour in range(18):
            time = enter + timedelta(minutes=30 * half_hour + 10)
            events += [
                [
                    stay,
                    time,
                    time,
                    f"MAP {MARKER}",
                    round(pressure + slope * half_hour / 2),
                    "mmHg",
                ],
                [stay, time, time, f"Lactate {MARKER}", round(draw.uniform(1, 6), 1), "mmol/L"],
                [
                    stay,
                    time,
                    time,
                    f"Test {MARKER}",
                    f"result {number % 10} {MARKER}",
                    f"unit{MARKER}",
                ],
            ]
    header = ["stay_id", "subject_id", "enter", "leave", "died_in_icu", "age", "sex", "care_unit"]
    write_csv(folder / "stays.csv", header, stays)
    header = ["stay_id", "time", "available_time", "name", "value", "unit"]
    write_csv(folder / "events.csv", header, events)
    mapping = [
        [f"MAP {MARKER}", "mmHg", "mbp", "", ""],
        [f"Lactate {MARKER}", "mmol/L", "lactate", "", ""],
        [f"Test {MARKER}", f"unit{MARKER}", "", "lab", f"Label {MARKER}"],
    ]
    write_csv(folder / "mapping.csv", ["name", "unit", "concept", "kind", "label"], mapping)
    return [stay[0] for stay in stays]


def build_hospital(folder, **cohort):
    """A labelled RealICU benchmark."""
    raw, store, bench = (folder / f"{name}-{MARKER}" for name in ("raw", "store", "bench"))
    stays = write_records(raw, **cohort)
    api.ingest(raw, out=store, mapping=raw / "mapping.csv")
    api.realicu_build(store, out=bench, stays=stays)
    api.realicu_label(bench, by="rules", name=f"labels-{MARKER}")
    return bench


def marked_reply(request):
    """From a server that names its model by a path. It fails on two stays in ten."""
    if "result 3" in request.user:
        return error(400, f"no such patient as {MARKER}")
    is_garbled = "result 5" in request.user
    text = f"not JSON {MARKER}" if is_garbled else json.dumps(_marked(request.answer()))
    response = completion(request, text)
    response.body["model"] = f"/srv/{MARKER}/{ANSWERED_BY}"
    return response


def _marked(answer):
    if isinstance(answer, list):
        return list(map(_marked, answer))
    if not isinstance(answer, dict):
        return answer
    free_text = ("name", "reason", "rationale")
    return {key: MARKER if key in free_text else _marked(value) for key, value in answer.items()}


def run_marked(benchmark, out, **flags):
    """Returns the requests."""
    with serve(marked_reply) as server:
        options = {"base_url": server.url, "extra_body": {"user": MARKER}}
        api.run(benchmark, out=out, model=f"openai//models/{MARKER}/asked", **options, **flags)
    return server.requests
