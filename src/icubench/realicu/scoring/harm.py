"""Sorting harmful recommendations into clinical families with a judge model (section 5.5)."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel

from icubench.core.files import write_text
from icubench.core.manifest import read_saved
from icubench.core.templates import load_templates
from icubench.models.interface import Prompt
from icubench.realicu.scoring.results import WindowResult
from icubench.runs.judge import Judge

Family = Literal[  # the first four are the paper's
    "haemodynamics and pressors",
    "volume and diuresis",
    "anticoagulation",
    "ventilation and sedation",
    "electrolytes and glucose",
    "antimicrobials",
    "neurological and osmotic therapy",
    "blood products",
    "nutrition",
    "procedures and imaging",
    "other",
]
UNSORTED = "not sorted"

_FILE = "harm_families.json"


class Harm(NamedTuple):
    action: str
    red_flag: str


class HarmFamily(BaseModel):
    family: Family


class HarmFamilies(BaseModel):
    """A judge's verdicts. They are kept in the run, so that a later report needs no judge."""

    judge: str
    by_action_and_flag: dict[str, dict[str, Family]] = {}

    def family(self, harm: Harm) -> str:
        return self.by_action_and_flag.get(harm.action, {}).get(harm.red_flag, UNSORTED)

    def count(self, results: Iterable[WindowResult]) -> Counter[str]:
        return Counter(self.family(harm) for window in results for harm in harms_in(window))


def harms_in(window: WindowResult) -> list[Harm]:
    verdicts = window.harms.verdicts if window.harms else ()
    return [Harm(v.predicted, v.reference) for v in verdicts if v.matched and v.reference]


def saved_families(run_folder: Path) -> HarmFamilies | None:
    return read_saved(run_folder / _FILE, HarmFamilies, "Delete it, then score with --judge again.")


def sort_harms(
    results: Mapping[str, Sequence[WindowResult]], judge: Judge, run_folder: Path
) -> HarmFamilies:
    """Ask once about each distinct harm. One that the judge fails on stays unsorted."""
    harms = sorted({harm for windows in results.values() for w in windows for harm in harms_in(w)})
    templates = load_templates("icubench.realicu.scoring")
    instructions = templates.render("harm_family", families=get_args(Family))
    prompts = [
        Prompt(instructions, templates.render("harm_case", **harm._asdict())) for harm in harms
    ]
    answers = judge.ask_all(prompts, HarmFamily, "harm_family")

    families = saved_families(run_folder)
    if families is None or families.judge != judge.spec:
        families = HarmFamilies(judge=judge.spec)
    for harm, answer in zip(harms, answers, strict=True):
        if answer.value:
            by_flag = families.by_action_and_flag.setdefault(harm.action, {})
            by_flag[harm.red_flag] = answer.value.family
    if any(answer.value for answer in answers):  # a dry run must not wipe another judge's verdicts
        write_text(run_folder / _FILE, families.model_dump_json(indent=1) + "\n")
    return families
