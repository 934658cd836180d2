"""Made-up cohorts in the SUP-MIMIC authors' input layout, and a scripted model."""

import csv
import re

import numpy as np

from icubench import api
from support.fake_server import serve

FIRST_STAY = 1000


def write_csv(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def write_table(folder, columns, positives):
    """`columns` maps names to cells, and `positives` maps diagnoses to row numbers."""
    rows = [
        [row + 1, FIRST_STAY + row, *cells]
        for row, cells in enumerate(zip(*columns.values(), strict=True))
    ]
    write_csv(folder / "all.csv", ["subject_id", "stay_id", *columns], rows)
    for diagnosis, own in positives.items():
        write_csv(folder / f"{diagnosis}.csv", ["stay_id"], [[FIRST_STAY + row] for row in own])
    return folder


def noisy_table(folder, diagnoses, stays=200, positives=50):
    """The n-th diagnosis raises `marker_n`. `bed` is the stay_id, for a scripted model to read."""
    random = np.random.default_rng(0)
    columns = {"bed": range(FIRST_STAY, FIRST_STAY + stays)}
    columns |= {f"noise_{n}": random.normal(size=stays).round(3) for n in range(6)}
    sick = {name: np.sort(random.choice(stays, positives, replace=False)) for name in diagnoses}
    for number, rows in enumerate(sick.values()):
        shift = 1.5 * np.isin(np.arange(stays), rows)
        columns[f"marker_{number}"] = (random.normal(size=stays) + shift).round(3)
    write_table(folder, columns, sick)
    return {name: {FIRST_STAY + int(row) for row in rows} for name, rows in sick.items()}


def question(request):
    """The diagnosis and stay that a request about `noisy_table` asks about."""
    diagnosis = re.search(r"ICD-9 category (\d+)", request.user)[1]
    return diagnosis, int(re.search(r"bed: (\d+)", request.user)[1])


def says(probability):
    verdict = "yes" if probability >= 0.5 else "no"
    return {"rationale": "Scripted.", "verdict": verdict, "probability": probability}


def run_scripted(benchmark, out, reply=None, *, repeats=1, **flags):
    """Run the system `model` against `reply(request)`, and return the requests."""
    with serve(reply) as server:
        options = {"base_url": server.url, "repeats": repeats}
        api.run(benchmark, out=out, model="openai/fake", **options, **flags)
    return server.requests
