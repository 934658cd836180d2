"""What a report or a shared file must say of a benchmark whose prompts see past the first day."""

from collections.abc import Iterator

from icubench.supmimic.dataset import SupMimicDataset


def leaks(benchmark: SupMimicDataset) -> Iterator[str]:
    """Unlike the build's warnings, these name nothing of the data."""
    if benchmark.manifest.settings.get("admission_codes"):
        yield (
            "Comorbidities and scores use this admission's ICD codes, which are also the answers. "
            "Scores are inflated by that leak."
        )
    if benchmark.shows_outcomes:
        yield (
            "The prompts hold columns that are named like outcomes, which may inflate scores. "
            "A new build without --keep-outcomes leaves them out."
        )
