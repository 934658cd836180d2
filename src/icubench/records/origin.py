"""Where a benchmark's patients come from, so that results on the same ones are never pooled."""

from icubench.core.manifest import Access, Manifest

MIMIC_DEMO = "the MIMIC-IV demo"


def origin_of(store: Manifest) -> str:
    """The same for every store from the same files. An open demo is known in any form."""
    if store.access is not Access.OPEN:
        return store.input_fingerprint
    return "the eICU demo" if store.details["source"].startswith("eICU") else MIMIC_DEMO


def recorded_origin(benchmark: Manifest) -> str:
    """Before benchmarks recorded it, there was only one open demo."""
    unrecorded = MIMIC_DEMO if benchmark.access is Access.OPEN else benchmark.input_fingerprint
    return str(benchmark.details.get("origin", unrecorded))
