"""Appendix B.1: a stay's disease group is its diagnosis's ICD chapter, with sepsis set apart."""

from collections.abc import Iterable

from icubench.records.events import Event, Kind

_SEPSIS = {
    "9": ("038", "78552", "99591", "99592"),
    "10": ("A40", "A41", "R652", "R572", "A021", "A327", "B377"),
}
# The first and last three-character category of each group, in ICD-9 and in ICD-10.
_CHAPTERS = {
    "Infectious": (("001", "139"), ("A00", "B99")),
    "Oncology": (("140", "239"), ("C00", "D49")),
    "Endocrine and metabolic": (("240", "279"), ("E00", "E89")),
    "Haematological": (("280", "289"), ("D50", "D89")),
    "Psychiatric": (("290", "319"), ("F01", "F99")),
    "Neurological": (("320", "389"), ("G00", "H95")),
    "Cardiovascular": (("390", "459"), ("I00", "I99")),
    "Respiratory": (("460", "519"), ("J00", "J99")),
    "Gastrointestinal and hepatic": (("520", "579"), ("K00", "K95")),
    "Renal and genitourinary": (("580", "629"), ("N00", "N99")),
    "Obstetric": (("630", "679"), ("O00", "O9A")),
    "Skin": (("680", "709"), ("L00", "L99")),
    "Musculoskeletal": (("710", "739"), ("M00", "M99")),
    "Congenital": (("740", "759"), ("Q00", "Q99")),
    "Signs and symptoms": (("780", "799"), ("R00", "R99")),
    "Injury and poisoning": (("800", "999"), ("S00", "T88")),
}


def disease_group(later_events: Iterable[Event]) -> str | None:
    """The group of the diagnosis that was billed first; None if the record does not say which."""
    diagnoses = [e for e in later_events if e.kind is Kind.DIAGNOSIS and "//ICD//" in e.code]
    if len(diagnoses) > 1:
        diagnoses = [event for event in diagnoses if event.value is not None]
    if not diagnoses:
        return None
    principal = min(diagnoses, key=lambda event: event.value or 0)
    version, code = principal.code.split("//")[-2:]
    if code.startswith(_SEPSIS.get(version, ())):
        return "Sepsis"
    for group, ranges in _CHAPTERS.items():
        first, last = ranges[version == "10"]
        if first <= code[:3] <= last:
            return group
    return "Other"
