"""SUP-MIMIC's pair mining on made-up cohorts of 448 features.

    python benchmarks/mining.py one     10,000 stays, one diagnosis with 1,000 positives
    python benchmarks/mining.py full    65,000 stays, 200 diagnoses with 100 to 3,000 positives

`one` times imputation, both forests and the pairs (target: 2 CPU-seconds), and then the plain way
to the same pairs, a stays-by-stays matrix. `full` times the whole command, reading the CSV files
included (target: 5 minutes and 2 GiB on two cores).
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

FEATURES = 448


def write_cohort(folder: Path, stays: int, sizes: list[int]) -> None:
    """Bell-shaped and skewed measurements, flags and categories. A tenth of the cells are gaps."""
    random = np.random.default_rng(0)
    hidden = random.normal(size=(FEATURES, stays))
    folder.mkdir()
    for number, size in enumerate(sizes):
        risk = hidden[random.choice(FEATURES, 8)].sum(axis=0) + 3 * random.normal(size=stays)
        positives = pa.table({"stay_id": np.sort(np.argsort(-risk)[:size])})
        pyarrow.csv.write_csv(positives, folder / f"Diagnosis {number}.csv")
    columns = {"stay_id": pa.array(np.arange(stays))}
    for number, values in enumerate(hidden):
        if number % 50 == 0:
            cells = np.array(list("abcd"))[np.digitize(values, [-1, 0, 1])]
        elif number % 10 == 0:
            cells = (values > 1).astype(int)
        else:
            cells = (np.exp(values) if number % 2 else 100 + 15 * values).round(3)
        columns[f"feature_{number}"] = pa.array(cells, mask=random.random(stays) < 0.1)
    pyarrow.csv.write_csv(pa.table(columns), folder / "all.csv")


def one(scratch: Path) -> None:
    import lightgbm  # noqa: F401  (its import is not mining)
    from scipy.spatial.distance import cdist

    from icubench import api
    from icubench.supmimic.building import cohort, construction, mining, sources

    write_cohort(scratch / "table", 10_000, [1000])
    started = time.process_time()
    api.supmimic_build(scratch / "table", out=scratch / "bench")
    print(f"reading, mining and writing  {time.process_time() - started:6.2f} CPU-s")

    source = sources.open_source(scratch / "table", None, {})
    table, defaults = source.cohort(), source.settings
    started = time.process_time()
    matrix = cohort.imputed(table)
    constructor = construction.Constructor(matrix, table.columns, range(len(matrix)), defaults)
    built = constructor(table.candidates[0])
    ours = time.process_time() - started
    print(f"mining                       {ours:6.2f} CPU-s (target: at most 2)")

    top = [place for place, c in enumerate(table.columns) if c.name in built.diagnosis.features]
    scaled = mining.to_points(matrix[:, top], np.zeros(len(top), bool)).scaled
    started = time.process_time()
    cdist(scaled, scaled, "cityblock")[np.triu(np.ones((len(scaled),) * 2, bool), 1)].argsort()
    plain = time.process_time() - started
    print(f"sorting all pairs, no forest {plain:6.2f} CPU-s, {plain / ours:.1f} times as long")


def full(scratch: Path) -> None:
    sizes = np.linspace(100, 3000, 200).astype(int).tolist()
    # In a process of its own, or the command would inherit this one's peak memory.
    writer = multiprocessing.Process(target=write_cohort, args=(scratch / "table", 65_000, sizes))
    writer.start()
    writer.join()
    words = ["supmimic", "build", scratch / "table", "--out", scratch / "bench", "--drop-top", "0"]
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, "-m", "icubench", *words]).pid, 0)
    if status:
        sys.exit("The build failed.")
    print(
        f"{time.perf_counter() - started:.0f} s (target: 300), "
        f"{usage.ru_utime + usage.ru_stime:.0f} CPU-s, "
        f"{usage.ru_maxrss / 2**20:.2f} GiB at most (target: 2)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["one", "full"])
    case = one if parser.parse_args().case == "one" else full
    with tempfile.TemporaryDirectory() as scratch:
        case(Path(scratch))


if __name__ == "__main__":
    main()
