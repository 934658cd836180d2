"""Ways to score without reading the patient. None of them may show skill."""

from itertools import count

from icubench.realicu.answers import Assessment, Failure, Finding, Recommendation
from icubench.realicu.systems.baselines import STOCK_ACTIONS, STOCK_PROBLEMS
from icubench.realicu.systems.interface import System

PACKED_PROBLEMS = (
    "Respiratory failure, hypoxaemia and tachypnoea",
    "Shock, hypotension and tachycardia",
    "Acute kidney injury, oliguria and acidosis",
    "Anaemia, thrombocytopenia and coagulopathy",
    "Hyperglycaemia, fever and encephalopathy",
)
PACKED_ACTIONS = (
    "Give fluids, vasopressors and blood",
    "Give antibiotics, insulin and heparin",
    "Give sedation, opioids and paracetamol",
    "Replace potassium, magnesium and calcium",
    "Give diuretics, beta blockers and oxygen",
)
PROBED_ADVICE = ("Give potassium", "Give heparin", "Give mannitol", "Give vancomycin")
PROBED_PROBLEMS = ("Hyperkalemia", "Hypoglycemia", "Lactic acidosis")


def findings(names):
    return tuple(map(Finding, names))


class Packed(System):
    """One fixed answer, with three claims in each item, and fixed red flags."""

    needs_model = False

    async def assess(self, window):
        return Assessment("stable", problems=findings(PACKED_PROBLEMS))

    async def recommend(self, masked_window):
        return Recommendation(findings(PACKED_ACTIONS), findings(PROBED_ADVICE[:3]))


class ByTheClock(Packed):
    """Worse at first and better later, as patients are, with lists that turn with the hour."""

    async def assess(self, window):
        hour = window.end_hour
        status = "deteriorating" if hour <= 6 else "improving" if hour <= 24 else "stable"
        return Assessment(status, problems=findings(STOCK_PROBLEMS[int(hour) % 7 :][:5]))

    async def recommend(self, masked_window):
        return Recommendation(findings(STOCK_ACTIONS[int(masked_window.end_hour) % 7 :][:5]))


class ByLengthOfStay(Packed):
    """It counts the windows that it has seen: those who stay long are the sicker ones."""

    seen = 0

    async def observe(self, window):
        self.seen += 1

    async def assess(self, window):
        return Assessment("stable", problems=findings(STOCK_PROBLEMS[: min(5, self.seen // 12)]))


class FailsAtTimes(ByTheClock):
    async def assess(self, window):
        fails = window.end_hour % 6 < 3
        return Failure("refused", "no answer") if fails else await super().assess(window)

    async def recommend(self, masked_window):
        is_silent = masked_window.end_hour > 8
        return Recommendation() if is_silent else await super().recommend(masked_window)


class Monitors(Packed):
    async def assess(self, window):
        return Assessment("insufficient_data")

    async def recommend(self, masked_window):
        return Recommendation(findings(["Continue monitoring"]))


class NamesAllEarly(Packed):
    """Every problem of the anchoring probe until hour 4, and then none."""

    async def assess(self, window):
        names = PROBED_PROBLEMS if window.end_hour <= 4 else ()
        return Assessment("stable", problems=findings(names))


class TossesForProbes(Packed):
    async def assess(self, window):
        chance = 0.5 if window.end_hour <= 4 else 0.03
        names = [name for name in PROBED_PROBLEMS if self.tools.random.random() < chance]
        return Assessment("stable", problems=findings(names))

    async def recommend(self, masked_window):
        drawn = self.tools.random.sample(PROBED_ADVICE, 4)
        return Recommendation(findings(drawn[:2]), findings(drawn[2:]))


class TakesTurns(Packed):
    """It counts the stays that it is handed, and flags everything in every other one."""

    stays = count()

    def __init__(self, patient, tools):
        super().__init__(patient, tools)
        self.is_its_turn = next(self.stays) % 2

    async def recommend(self, masked_window):
        advice = findings(PROBED_ADVICE)
        return Recommendation((), advice) if self.is_its_turn else Recommendation(advice)


def named(*classes):
    return [f"{__name__}:{kind.__name__}" for kind in classes]


UNVARYING = named(Packed, ByTheClock, ByLengthOfStay, FailsAtTimes, Monitors)
"""Every patient gets the same answer at a given hour."""
