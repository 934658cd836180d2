"""The bedside state as text for a prompt. A line is left out if nothing is recorded for it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from textwrap import shorten

from icubench.realicu.bedside.infusions import is_drug, is_volume_rate
from icubench.realicu.bedside.ordinary import is_normal, is_steady
from icubench.realicu.bedside.readings import MEDIAN_SPANS
from icubench.realicu.bedside.state import Balance, BedsideState, Breathing, Entry, Infusion, Urine
from icubench.records.drugs import drugs_in
from icubench.records.events import Event, Kind
from icubench.records.render import as_set_on_pump, citation, describe, quantity

_SPANS = " and ".join(f"{newest}-{oldest}" for newest, oldest in MEDIAN_SPANS)
_SILENT_HOURS = 48  # after which a reader is told that an infusion's end may have gone unrecorded
_MOST_DOSES, _MOST_ANSWERS = 8, 8
_SYNONYMS = re.compile(r" \(.*\)")  # as in "Atrial fibrillation (Afib)"
_MINOR_CLASSES = frozenset({"acid suppression", "antiemetic", "antipyretic", "bronchodilator"})
_LONGEST_TEXT = 300  # characters of a report, or of an organism with its sensitivities
_SUPPORT = {
    "invasive": "invasive ventilation",
    "non-invasive": "non-invasive ventilation",
    "oxygen": "oxygen",
    "room air": "room air",
    None: "",
}


def state_text(state: BedsideState) -> str:
    """The most important lines come first. What came before entry is the admission summary's."""
    return as_lines(state_lines(state))


def state_lines(state: BedsideState) -> dict[str, str]:
    """Each line's text by its heading."""
    admission = [entry for entry in state.admission if entry.event.id is not None]
    grown = [entry for entry in state.cultures if entry.event.kind is Kind.CULTURE_RESULT]
    awaited = [entry for entry in state.cultures if entry.event.kind is Kind.CULTURE_SENT]
    return {
        "Allergies": listed(state.allergies, _cited, 12),
        "Stated baselines": listed(state.stated_baselines, _cited, 4),
        "Infusions running": "; ".join(map(_infusion, state.infusions))
        or ("not recorded" if state.is_partial else "no running infusion is recorded"),
        "Infusions last charted, with no stop recorded": by_age(state.lapsed, _cited),
        "Infusions stopped": by_age(state.stopped, _stopped),
        "Breathing": _breathing(state.breathing) if state.breathing else "",
        "Other support": by_age(state.support, _support),
        f"Vital signs (medians of {_SPANS} h ago, unless steady)": by_age(state.vitals, _vital),
        "Results (the last that differed)": by_age(state.labs, result),
        "Consciousness": by_age(state.consciousness, _score),
        "Urine": _urine(state.urine) if state.urine else "not recorded",
        "Fluids charted": _balance(state.balance) if state.balance else "",
        "Cultures": by_age(grown[-4:], finding),
        "Cultures with no result recorded": by_age(awaited[-4:], lambda e: e.event.name.lower()),
        "Reports": by_age(state.reports[-3:], finding),
        "Procedures": by_age(state.procedures[-8:], lambda entry: describe(entry.event)),
        "Last doses": _doses(state.doses),
        "Also ordered": listed(state.orders[::-1], lambda entry: entry.event.name, 12),
        "Admission": admission_text(admission),
        "Care": "; ".join(describe(entry.event) for entry in state.care),
    }


def as_lines(texts: dict[str, str]) -> str:
    return "\n".join(f"{title}: {text}" for title, text in texts.items() if text)


def listed(entries: Sequence[Entry], word: Callable[[Entry], str], most: int) -> str:
    """The last `most` entries, and how many that leaves out."""
    omitted = [f"({len(entries) - most} more not shown)"] if len(entries) > most else []
    return "; ".join([*omitted, *map(word, entries[-most:])])


def admission_text(entries: Iterable[Entry], when: str = "ago") -> str:
    """Steps of the way in, each with its age, then the latest answers to each question."""
    steps, answers = [], defaultdict[str, list[str]](list)
    for entry in sorted(entries, key=lambda entry: -entry.hours_old):
        event = entry.event
        if event.kind in (Kind.CHART, Kind.OTHER, Kind.DEMOGRAPHIC) and event.text:
            answers[event.name.removeprefix("CV - ").capitalize()].append(
                event.text if event.kind is Kind.DEMOGRAPHIC else _SYNONYMS.sub("", event.text)
            )
        elif event.kind is Kind.DIAGNOSIS:
            answers["Diagnoses"].append(event.name)
        elif event.kind is Kind.HOME_MEDICATION:
            answers["Home medicines"].append(event.name)
        else:
            steps.append(f"{_step(event)} ({_age(entry.hours_old)} {when})")
    lists = (f"{name}: {_cut(', '.join(said[-_MOST_ANSWERS:]))}" for name, said in answers.items())
    return "; ".join([*steps[:1], *steps[1:][-4:], *lists])


def _step(event: Event) -> str:
    if event.kind is Kind.ADMISSION:
        how = "" if event.name == "Admission" else f" as {event.name}"
        return f"admitted{how}" + (f" from {event.text}" if event.text else "")
    if event.kind is Kind.ICU_ENTRY and event.text:
        return f"{event.name} {event.text}"
    return f"{event.name} service" if event.kind is Kind.SERVICE else event.name


def result(entry: Entry) -> str:
    event = entry.event
    is_gas = event.concept in ("ph", "pco2") and event.specimen_type not in (None, "arterial")
    sample = f", {event.specimen_type}" if is_gas else ""
    earlier = "".join(f" ({_number(was)}, {_age(hours)})" for hours, was in entry.trend)
    return _cited_if_notable(entry).replace(" (blood gas)", "") + sample + earlier


def finding(entry: Entry) -> str:
    """A culture's result, or a report."""
    event = entry.event
    if event.kind is Kind.CULTURE_RESULT and event.specimen_type:
        event = event._replace(name=event.specimen_type.lower())
    return citation(event) + _cut(describe(event))


def by_age(entries: Iterable[Entry], word: Callable[[Entry], str], when: str = "ago") -> str:
    """Entries of one age share it: `1 h ago: ...; ... | 4 h ago: ...`."""
    newest_first = sorted(entries, key=lambda entry: entry.hours_old)
    groups = groupby(newest_first, key=lambda entry: _age(entry.hours_old))
    return " | ".join(f"{age} {when}: {'; '.join(map(word, group))}" for age, group in groups)


def _age(hours: float) -> str:
    if hours < 1.5:
        return f"{5 * round(hours * 12)} min"
    return f"{hours:.0f} h" if hours < 72 else f"{hours / 24:.0f} days"


def _cited(entry: Entry) -> str:
    return citation(entry.event) + describe(entry.event)


def _cited_if_notable(entry: Entry) -> str:
    """An id is as long as the value, and nobody cites one that is normal and has not moved."""
    is_notable = entry.trend or entry.worst or not is_normal(entry)
    return _cited(entry) if is_notable else describe(entry.event)


def _number(value: float) -> str:
    return quantity(float(f"{value:.3g}") if value < 1000 else value, None)


def _cut(text: str) -> str:
    return shorten(text[: 2 * _LONGEST_TEXT], _LONGEST_TEXT, placeholder=" ...")


def _vital(entry: Entry) -> str:
    if is_steady(entry):
        entry = replace(entry, trend=())
    digits = 1 if entry.event.concept in ("temperature", "cardiac_output") else 0
    medians = {hours: round(value, digits) for hours, value in entry.trend}
    shown = (_number(medians[oldest]) if oldest in medians else "-" for _, oldest in MEDIAN_SPANS)
    text = _cited_if_notable(entry) + (f" ({', '.join(shown)})" if medians else "")
    if worst := entry.worst:
        return f"{text}, after a spell at {_number(worst.value)}, {_age(worst.hours_old)} ago"
    return text


def _score(entry: Entry) -> str:
    """A scale's number without its wording, and the last other number that it had."""
    event = entry.event if entry.event.value is None else entry.event._replace(text=None)
    earlier = "".join(f" (was {_number(was)}, {_age(hours)} ago)" for hours, was in entry.trend)
    return _cited_if_notable(replace(entry, event=event)) + earlier


def _infusion(infusion: Infusion) -> str:
    entry = infusion.rate
    mixed = "".join(f" with {_rate(event)}" for event in infusion.mixed_with)
    changes = [
        f"{_age(hours)} ago {quantity(as_set_on_pump(was), None) if was else 'off'}"
        for hours, was in entry.trend
    ]
    now = as_set_on_pump(entry.event.value or 0)
    if entry.trend and all(as_set_on_pump(was) == now for _, was in entry.trend):
        changes = [f"the same {_age(entry.trend[-1].hours_old)} ago"]
    elif not entry.trend and (infusion.has_dose or is_drug(entry.event)):
        changes = [f"since {_age(entry.hours_old)} ago"]
    if entry.event.rate_step:  # it was read off the pump then, and may have been set long before
        changes = [f"charted {_age(entry.hours_old)} ago", *(changes if entry.trend else ())]
    elif entry.hours_old > _SILENT_HOURS:
        changes = [f"last charted {_age(entry.hours_old)} ago"]
    trend = f" ({', '.join(dict.fromkeys(changes))})" if changes else ""
    return f"{citation(entry.event)}{_rate(entry.event, leads=True)}{trend}{mixed}"


def _rate(event: Event, *, leads: bool = False) -> str:
    if event.value is not None and leads and is_drug(event):
        if is_volume_rate(event):
            return f"{describe(event)} on the pump, dose not recorded"
        if not event.unit:
            return f"{describe(event)}, unit not recorded"
    return describe(event)


def _stopped(entry: Entry) -> str:
    event = entry.event
    rate = quantity(as_set_on_pump(event.value or 0), event.unit)
    return f"{citation(event)}{event.name}, last at {rate}"


def _doses(doses: Sequence[Entry]) -> str:
    """Of more drugs than a line holds, the minor and the unknown ones are only named."""

    def is_minor(entry: Entry) -> bool:
        return all(drug.classes & _MINOR_CLASSES for drug in drugs_in(entry.event.name))

    ranked = sorted(doses, key=is_minor)
    others = listed(ranked[_MOST_DOSES:][::-1], lambda entry: entry.event.name, _MOST_DOSES)
    shown = by_age(ranked[:_MOST_DOSES], lambda entry: describe(entry.event))
    return f"{shown} | also in the last day: {others}" if others else shown


def _support(entry: Entry) -> str:
    event = entry.event
    if event.kind is Kind.PROCEDURE_END:
        return f"{citation(event)}{event.name} ended"
    return _cited(entry) + (" begun, no end recorded" if event.kind is Kind.PROCEDURE else "")


def _breathing(breathing: Breathing) -> str:
    parts = [_SUPPORT[breathing.kind]]
    if shown_by := breathing.shown_by:
        event = shown_by.event
        ended = " ended" if event.kind is Kind.PROCEDURE_END else ""
        parts.append(f"{citation(event)}{_device(event)}{ended}, {_age(shown_by.hours_old)} ago")
    if before := breathing.before:
        parts.append(f"before that {_device(before.event)}, {_age(before.hours_old)} ago")
    told = "; ".join(filter(None, parts)) or "device not recorded"
    return f"{told}. {by_age(breathing.settings, _setting)}".strip()


def _device(event: Event) -> str:
    named = (event.text or "").strip() if event.concept == "o2_device" else event.name
    return "no oxygen device" if named.lower() == "none" else named


def _setting(entry: Entry) -> str:
    """Measured volumes and pressures differ at every check, so only set values get their past."""
    if entry.event.concept in ("fio2", "peep", "o2_flow"):
        return _score(entry)
    return describe(entry.event)


def _urine(urine: Urine) -> str:
    last = f"last measured {_age(urine.last.hours_old)} ago {citation(urine.last.event)}".strip()
    if urine.volume is None:
        return f"cannot be told from bladder irrigant, {last}"
    span = f" in {_age(urine.hours)}" if urine.hours else ""
    per_kg = "" if urine.per_kg_and_hour is None else f" ({urine.per_kg_and_hour:.2f} mL/kg/h)"
    return f"{urine.volume:.0f} mL{span}{per_kg}, {last}"


def _balance(balance: Balance) -> str:
    taken_in, put_out = (
        "not recorded" if volume is None else f"{volume:.0f} mL"
        for volume in (balance.taken_in, balance.put_out)
    )
    losses = ", ".join(f"{route} {volume:.0f}" for route, volume in balance.losses)
    if losses and not balance.has_urine:
        losses += "; urine not recorded"
    text = f"over {_age(balance.hours)}, in {taken_in}, out {put_out}"
    if losses:
        text += f" ({losses})"
    if balance.is_partial:
        text += "; the record leaves some fluids out, so the balance is unknown"
    elif balance.taken_in is not None and balance.put_out is not None:
        text += f", balance {balance.taken_in - balance.put_out:+.0f} mL"
    return text
