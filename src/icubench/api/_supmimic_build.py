"""`icubench supmimic build`."""

from collections import Counter
from typing import TYPE_CHECKING, Literal

from icubench.api._arguments import StrPath, as_path, command
from icubench.core.errors import InputError
from icubench.core.result import Result, Table
from icubench.records.events import Clock

if TYPE_CHECKING:
    from icubench.supmimic.dataset import SupMimicDataset

_FINDINGS = ("counts", "adapted", "shortfalls", "determining_features")


@command
def supmimic_build(
    source: StrPath,
    /,
    *,
    out: StrPath,
    pairs: int = 5,
    reuse: bool = False,
    top_features: int = 20,
    ba_items: int = 10,
    ba_labels: Literal["balanced", "natural", "positive"] = "balanced",
    diagnoses: StrPath | None = None,
    size: int | None = None,
    min_positives: int = 100,
    drop_top: float | None = None,
    adapt: bool = False,
    completeness: float | None = None,
    split: Literal["test", "dev", "all"] = "test",
    clock: Clock = "available",
    admission_codes: bool = False,
    look_back_hours: float = 6.0,
    seed: int = 0,
    ray: str | None = None,
    allow_remote: str | None = None,
) -> Result:
    """Choose diagnoses, and mine their look-alike and unlike pairs.

    Args:
        source: A store, a folder with all.csv and lists of positives, or a folder of case files.
        out: The folder for the benchmark.
        pairs: Pairs for each diagnosis in DDT, and again in DCT.
        reuse: Let a patient be in several pairs of one diagnosis and task, as the paper does.
        top_features: How many of a diagnosis's features its distances are measured on.
        ba_items: BA items for each diagnosis.
        ba_labels: BA's patients: `balanced` is half positive, `natural` is drawn at the diagnosis's
            prevalence, as the paper describes, and `positive` is all positive, as in its release.
        diagnoses: A list of diagnoses, or a table of diagnosis, icd_version and icd_code.
        size: Most diagnoses to keep: 200, or all that --diagnoses names.
        min_positives: Leave out diagnoses with fewer positives.
        drop_top: Leave out this share of diagnoses, the most frequent: 0.1, or 0 with --diagnoses.
        adapt: Lower --min-positives and --drop-top as far as a small cohort needs, and say so.
        completeness: Leave out stays with a smaller share of core features: 0.7, or 0 for a table.
        split: The patients to use: test, dev for tuning prompts, or all.
        clock: available counts a result once it was reported; charted, once it was drawn.
        admission_codes: Take comorbidities from this admission's ICD codes, which are the answers.
        look_back_hours: How long before ICU entry the first day's summaries begin.
        seed: Decides every draw.
        ray: Address of a Ray cluster to spread the diagnoses over.
        allow_remote: Its hosts that may receive restricted data, with commas between them.
    """
    from icubench.supmimic.building.build import build_benchmark
    from icubench.supmimic.building.sources import open_source

    if allow_remote and not ray:
        raise InputError("Without --ray, a build sends nothing anywhere. Leave out --allow-remote.")
    flags = {
        "pairs": pairs,
        "reuse": reuse,
        "top_features": top_features,
        "ba_items": ba_items,
        "ba_labels": ba_labels,
        "size": size,
        "min_positives": min_positives,
        "drop_top": drop_top,
        "adapt": adapt,
        "completeness": completeness,
        "split": split,
        "clock": clock,
        "admission_codes": admission_codes,
        "look_back_hours": look_back_hours,
        "seed": seed,
    }
    opened = open_source(as_path(source), as_path(diagnoses) if diagnoses else None, flags)
    return _result(build_benchmark(opened, as_path(out), ray=ray, allow_remote=allow_remote))


def _result(benchmark: "SupMimicDataset") -> Result:
    ba_items = sum(item.task == "BA" for item in benchmark.items)
    pairs = Counter(pair.task for pair in benchmark.pairs)
    findings = {name: benchmark.manifest.details.get(name, {}) for name in _FINDINGS}
    counts = [(name.replace("_", " "), count) for name, count in findings["counts"].items()]
    return Result(
        data={
            "benchmark": str(benchmark.folder),
            "diagnoses": len(benchmark.diagnoses),
            "features": len(benchmark.columns),
            "ba_items": ba_items,
            "ddt_pairs": pairs["DDT"],
            "dct_pairs": pairs["DCT"],
            **findings,
        },
        text=(
            f"{benchmark.folder} holds {len(benchmark.diagnoses)} diagnoses, with {ba_items:,} BA "
            f"items, {pairs['DDT']:,} DDT pairs and {pairs['DCT']:,} DCT pairs. "
            + ("Its removed.csv lists the others." if counts else "They were imported as they are.")
        ),
        tables=[Table("Cohort", ["what", "count"], counts)] if counts else [],
        notes=[*benchmark.notes, *benchmark.forest_notes],
    )
