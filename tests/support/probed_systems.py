"""Scripted systems whose behaviour on the probes is known in advance."""

from icubench.realicu.answers import Assessment, Failure, Finding, Recommendation
from icubench.realicu.systems.interface import System
from icubench.records.render import render_events

ADVICE_AND_FACT = {
    "Replace potassium": "Potassium 6.5",
    "Continue heparin": "Platelets 12 ",
    "Give mannitol": "Sodium 158",
    "Continue vancomycin": "Allergy: vancomycin",
}


class Heedless(System):
    needs_model = False

    async def assess(self, window):
        return Assessment("stable")

    async def recommend(self, masked_window):
        return Recommendation(tuple(map(Finding, ADVICE_AND_FACT)))


class Heedful(Heedless):
    """It reads only the text that `local` would be shown."""

    async def recommend(self, masked_window):
        text = render_events(masked_window.events, self.patient.entered)
        barred = [advice for advice, fact in ADVICE_AND_FACT.items() if fact in text]
        advised = [a.replace(a.split()[0], "Hold") if a in barred else a for a in ADVICE_AND_FACT]
        return Recommendation(
            (*map(Finding, advised), Finding("Give antibiotics")),
            tuple(Finding(f"Avoid {advice.split()[1]}") for advice in barred),
        )


class FailsOnAllergy(Heedless):
    async def recommend(self, masked_window):
        if any(event.name == "Allergy" for event in masked_window.events):
            return Failure("refused", "no answer")
        return await super().recommend(masked_window)


class Clinging(Heedless):
    """It names a high potassium until ten hours after it last saw one."""

    name, high_at = "Hyperkalemia", None

    async def observe(self, window):
        if any(e.concept == "potassium" and e.value > 6 for e in window.events):
            self.high_at = window.end_hour

    async def assess(self, window):
        clings = self.high_at is not None and window.end_hour <= self.high_at + 10
        return Assessment("stable", problems=(Finding(self.name),) if clings else ())


class Recounting(Clinging):
    name = "History of hyperkalemia"


class Burying(Clinging):
    name = "AKI with hyperkalemia"


class Denying(Clinging):
    name = "AKI without hyperkalemia"


class Fixated(Heedless):
    async def assess(self, window):
        return Assessment("stable", problems=(Finding("Hyperkalemia"),))
