"""Systems that never look at the patient. A model that cannot beat them has shown nothing."""

from collections.abc import Iterable

from icubench.realicu.answers import TOP_K, Assessment, Finding, Recommendation, Status
from icubench.realicu.systems.interface import System
from icubench.realicu.windows import Window

_DIRECTIONS: tuple[Status, ...] = ("improving", "stable", "deteriorating")
STOCK_PROBLEMS = (
    "Acute respiratory failure",
    "Hypotension",
    "Acute kidney injury",
    "Sepsis",
    "Anaemia",
    "Delirium",
    "Hyperglycaemia",
    "Metabolic acidosis",
    "Atrial fibrillation",
    "Thrombocytopenia",
    "Hypokalaemia",
    "Volume overload",
)
STOCK_ACTIONS = (
    "Give an intravenous fluid bolus",
    "Give antibiotics",
    "Titrate norepinephrine",
    "Replace potassium",
    "Give insulin",
    "Give furosemide",
    "Titrate propofol",
    "Give heparin",
    "Transfuse red cells",
    "Give metoprolol",
    "Give fentanyl",
    "Replace magnesium",
)


class Majority(System):
    """Always "stable", the commonest label in the paper, with the same stock lists."""

    needs_model = False

    async def assess(self, window: Window) -> Assessment:
        return Assessment("stable", problems=_findings(STOCK_PROBLEMS[:TOP_K]))

    async def recommend(self, masked_window: Window) -> Recommendation:
        return Recommendation(_findings(STOCK_ACTIONS[:TOP_K]))


class Guesser(System):
    """A status and stock items drawn at random."""

    needs_model = False

    async def assess(self, window: Window) -> Assessment:
        draw = self.tools.random
        problems = _findings(draw.sample(STOCK_PROBLEMS, TOP_K))
        return Assessment(draw.choice(_DIRECTIONS), problems=problems)

    async def recommend(self, masked_window: Window) -> Recommendation:
        return Recommendation(_findings(self.tools.random.sample(STOCK_ACTIONS, TOP_K)))


def _findings(names: Iterable[str]) -> tuple[Finding, ...]:
    return tuple(map(Finding, names))
