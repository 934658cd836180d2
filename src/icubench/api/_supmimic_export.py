"""`icubench supmimic export`."""

from icubench.api._arguments import StrPath, as_path, command
from icubench.core.result import Result


@command
def supmimic_export(benchmark: StrPath, /, *, out: StrPath) -> Result:
    """Write a benchmark as the authors' A, B and C case files.

    Args:
        benchmark: The folder made by `icubench supmimic build`.
        out: The folder for the case files. They hold patient data.
    """
    from icubench.supmimic.building.case_files import export_cases
    from icubench.supmimic.dataset import open_benchmark

    opened, target = open_benchmark(as_path(benchmark)), as_path(out)
    export_cases(opened, target)
    diagnoses, items = len(opened.diagnoses), len(opened.items)
    return Result(
        data={"folder": str(target), "diagnoses": diagnoses, "items": items},
        text=f"{target} holds {items:,} items of {diagnoses} diagnoses.",
        notes=opened.notes,
    )
