"""A stay hour by hour: illness moves the body, the body prompts treatment, treatment moves it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from icubench.records.simulation.knowledge import (
    State,
    Treatment,
    conditions,
    holds,
    treatments,
    variables,
)
from icubench.records.simulation.patients import Patient, Stay, severity_at

_LOWEST_SHARE_OF_HEALTHY = 0.1


@dataclass(frozen=True)
class Course:
    states: list[State]  # at the start of each hour, with the treatment levels chosen then
    doses: Mapping[str, list[int]]  # the hours at which each single-dose treatment is given


def run_course(patient: Patient, stay: Stay, random: Random) -> Course:
    baseline = _baseline(patient, random)
    # One illness shows differently from person to person.
    effects = {
        name: {
            variable: effect * random.uniform(0.65, 1.3)
            for variable, effect in conditions("acute")[name].effects.items()
        }
        for name in stay.illnesses
    } | {treatment.name: dict(treatment.effects) for treatment in treatments()}
    state: State = dict.fromkeys([*conditions("acute"), *conditions("chronic"), *effects], 0)
    state |= {condition.name: 1 for condition in patient.chronic}
    course = Course([], {treatment.name: [] for treatment in treatments() if treatment.every})
    for hour in range(stay.hours):
        severities = {name: severity_at(curve, hour) for name, curve in stay.illnesses.items()}
        state = state | severities | {"severity": max(severities.values())}
        _move_body(state, baseline, effects, random)
        withdrawn = stay.comfort_care_from is not None and hour >= stay.comfort_care_from
        for treatment in treatments():
            level = 0 if withdrawn else _next_level(treatment, state, hour, course)
            state[treatment.name] = level
        course.states.append(state)
    return course


def _baseline(patient: Patient, random: Random) -> State:
    baseline = {name: v.healthy * random.gauss(1, v.spread) for name, v in variables().items()}
    for condition in patient.chronic:
        for name, effect in condition.effects.items():
            baseline[name] += effect * random.uniform(0.3, 1.4)
    return baseline


def _move_body(
    state: State, baseline: State, effects: Mapping[str, Mapping[str, float]], random: Random
) -> None:
    targets = dict(baseline)
    for cause, moved in effects.items():
        if strength := state[cause]:
            for name, effect in moved.items():
                targets[name] += strength * effect
    for name, variable in variables().items():
        target = max(targets[name], variable.healthy * _LOWEST_SHARE_OF_HEALTHY)
        target *= 1 + variable.spread * (random.random() - 0.5)
        now = state.get(name, target)
        state[name] = now + (target - now) / variable.lag_hours
    state["spo2"] = min(state["spo2"], 100)
    state["neutrophils"] = min(state["neutrophils"], 95)
    state["resp_rate"] = min(max(state["resp_rate"], 10), 48)
    state["gcs"] = min(max(state["gcs"], 3), 15)
    state |= _derived(state)


def _derived(state: State) -> State:
    saturation = min(state["spo2"], 99.3) / 100
    ph = 6.1 + math.log10(state["bicarbonate"] / (0.03 * state["pco2"]))  # Henderson-Hasselbalch
    return {
        "sbp": state["mbp"] + state["pulse_pressure"] * 2 / 3,
        "dbp": max(state["mbp"] - state["pulse_pressure"] / 3, state["mbp"] / 2),
        "cpp": state["mbp"] - state["icp"],
        "aniongap": state["sodium"] - state["chloride"] - state["bicarbonate"],
        "hematocrit": 3 * state["hemoglobin"],
        "rbc": 30 * state["hemoglobin"] / state["mcv"],
        "lymphocytes": 0.7 * (100 - state["neutrophils"]),
        "pt": 11.5 * state["inr"],
        "ph": ph,
        "po2": 26.8 * (saturation / (1 - saturation)) ** (1 / 2.7),  # Hill's equation
        "baseexcess": 0.93 * (state["bicarbonate"] - 24.4 + 14.8 * (ph - 7.4)),
    }


def _next_level(treatment: Treatment, state: State, hour: int, course: Course) -> float:
    level = state[treatment.name]
    if treatment.until:
        if level and holds(treatment.until, state):
            return level - 1
        return min(level + holds(treatment.when, state), treatment.levels)
    level *= math.pow(0.5, 1 / treatment.half_life)
    given = course.doses[treatment.name]
    if (not given or hour - given[-1] >= treatment.every) and holds(treatment.when, state):
        given.append(hour)
        return level + 1
    return level
