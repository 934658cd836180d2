"""Sorting harmful recommendations into clinical families with a judge model (section 5.5)."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel, Field

from icubench.core.templates import load_templates
from icubench.models.interface import Prompt
from icubench.realicu.scoring.results import WindowResult
from icubench.runs.judge import Judge
from icubench.runs.verdicts import Verdicts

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


class Harm(NamedTuple):
    action: str
    red_flag: str


class HarmFamily(BaseModel):
    family: Family


class HarmFamilies(Verdicts):
    FILE = "harm_families.json"

    by_action_and_flag: dict[str, dict[str, Family]] = Field(default_factory=dict)

    def family(self, harm: Harm) -> str:
        return self.by_action_and_flag.get(harm.action, {}).get(harm.red_flag, UNSORTED)

    def count(self, results: Iterable[WindowResult]) -> Counter[str]:
        return Counter(self.family(harm) for window in results for harm in harms_in(window))


def harms_in(window: WindowResult) -> list[Harm]:
    verdicts = window.harms.verdicts if window.harms else ()
    return [Harm(v.predicted, v.reference) for v in verdicts if v.matched and v.reference]


def sort_harms(
    results: Mapping[str, Sequence[WindowResult]], judge: Judge, run_folder: Path
) -> HarmFamilies:
    """Ask once about each distinct harm. A harm that the judge fails on stays unsorted."""
    harms = sorted({harm for windows in results.values() for w in windows for harm in harms_in(w)})
    templates = load_templates("icubench.realicu.scoring")
    instructions = templates.render("harm_family", families=get_args(Family))
    prompts = [
        Prompt(instructions, templates.render("harm_case", **harm._asdict())) for harm in harms
    ]
    answers = judge.ask_all(prompts, HarmFamily, "harm_family")

    families = HarmFamilies.so_far(judge.spec, run_folder)
    for harm, answer in zip(harms, answers, strict=True):
        if answer.value:
            by_flag = families.by_action_and_flag.setdefault(harm.action, {})
            by_flag[harm.red_flag] = answer.value.family
    families.save(run_folder, judge, answers)
    return families
