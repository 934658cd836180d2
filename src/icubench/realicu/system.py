"""The interface of a system under test."""

from abc import ABC, abstractmethod

from icubench.realicu.answers import Assessment, Recommendation
from icubench.realicu.course import Patient, Window


class System(ABC):
    """One instance follows one stay.

    At a window to be predicted it is asked to `recommend` on the window without its actions, then
    to `observe` the whole window, then to `assess` it. Other windows it only observes.
    """

    def __init__(self, patient: Patient) -> None:
        self.patient = patient

    async def observe(self, window: Window) -> None:  # noqa: B027 (remembering is optional)
        """Take in the next window."""

    @abstractmethod
    async def assess(self, window: Window) -> Assessment: ...

    @abstractmethod
    async def recommend(self, masked_window: Window) -> Recommendation: ...
