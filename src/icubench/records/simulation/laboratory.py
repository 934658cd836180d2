"""Blood tests and cultures: drawn at one time, resulted at a later one."""

from datetime import datetime, timedelta

from icubench.records.simulation.knowledge import Panel, State, item, panels, variables
from icubench.records.simulation.tables import Sheet, reading

_ILL = 0.7
_TROPONIN_DETECTED_FROM = 0.01
_COPIED_TO_CHART = {"creatinine": "Creatinine (serum)", "potassium": "Potassium (serum)"}
_ORGANISMS = {80002: "ESCHERICHIA COLI", 80004: "KLEBSIELLA PNEUMONIAE"}
_ANTIBIOTICS = {90004: "AMPICILLIN", 90026: "PIPERACILLIN/TAZO", 90029: "MEROPENEM"}


def write_tests(sheet: Sheet) -> None:
    stay, states = sheet.stay, sheet.course.states
    for name in ("chemistry", "blood_count"):
        _draw(sheet, panels()[name], sheet.after(stay.arrived, 20), states[0])
    for panel in panels().values():
        last = None
        for hour, state in enumerate(states[: stay.comfort_care_from]):
            interval = panel.every_if_ill if state["severity"] > _ILL else panel.every
            if last is None or hour - last >= interval:
                last = hour
                _draw(sheet, panel, stay.at(hour, sheet.random.randint(2, 10)), state)
    for hour in sheet.course.doses["cultures"]:
        _culture(sheet, stay.at(hour, 3))


def _draw(sheet: Sheet, panel: Panel, time: datetime, state: State) -> None:
    in_icu = time >= sheet.stay.enter
    resulted = sheet.after(time, panel.minutes_to_result)
    specimen = {
        "hadm_id": sheet.stay.hadm_id if in_icu else None,  # as in the emergency department
        "specimen_id": sheet.tables.new_id(),
        "charttime": time,
        "storetime": None if sheet.chance(0.01) else resulted,
        "priority": "STAT" if state["severity"] > _ILL else "ROUTINE",
    }
    results: dict[str, dict[str, object]] = {}
    if "po2" in panel.tests:
        venous = not state["ventilation"] and sheet.chance(0.3)
        results["gas_specimen"] = {"value": "VEN." if venous else "ART."}
        if venous:
            state = state | {"po2": sheet.random.uniform(32, 48), "pco2": state["pco2"] + 5}
    results |= {test: _result(sheet, test, state) for test in panel.tests}
    for test, result in results.items():
        ids = {"labevent_id": sheet.tables.new_id(), "itemid": item(test).itemid}
        sheet.add("labevents", **ids, **specimen, **result)
        if in_icu and test in _COPIED_TO_CHART:
            itemid = item(_COPIED_TO_CHART[test]).itemid
            sheet.add("chartevents", charttime=time, storetime=resulted, itemid=itemid, **result)


def _result(sheet: Sheet, test: str, state: State) -> dict[str, object]:
    number, unit = reading(state, test), item(test).unit
    if test == "troponin_t" and number < _TROPONIN_DETECTED_FROM:
        return {"valueuom": unit, "comments": "<0.01.  A value over 0.10 suggests acute MI."}
    masked = test == "glucose" and sheet.chance(0.5)  # de-identification blanks the text only
    result: dict[str, object] = {"value": "___" if masked else number, "valuenum": number}
    if variable := variables().get(test):
        low, high = (
            round(variable.healthy * (1 + spreads * variable.spread), variable.decimals)
            for spreads in (-2, 2)
        )
        flag = None if low <= number <= high else "abnormal"
        result |= {"ref_range_lower": low, "ref_range_upper": high, "flag": flag}
    return result | {"valueuom": unit}


def _culture(sheet: Sheet, time: datetime) -> None:
    grows = sheet.chance(0.5)
    resulted = sheet.after(time, 60 * 45) if grows else time + timedelta(days=5, hours=9)
    specimen = {
        "micro_specimen_id": sheet.tables.new_id(),
        "chartdate": time.replace(hour=0, minute=0),
        "charttime": time,
        "storedate": resulted.replace(hour=0, minute=0),
        "storetime": resulted,
        "spec_itemid": 70012,
        "spec_type_desc": "BLOOD CULTURE",
        "test_seq": 1,
        "test_itemid": 90201,
        "test_name": "Blood Culture, Routine",
    }
    findings: list[dict[str, object]] = [{"comments": "NO GROWTH.  "}]
    if grows:
        itemid, name = sheet.random.choice(list(_ORGANISMS.items()))
        organism = {"org_itemid": itemid, "org_name": name, "isolate_num": 1}
        findings = [
            organism | {"ab_itemid": drug_id, "ab_name": drug, "interpretation": verdict}
            for (drug_id, drug), verdict in zip(_ANTIBIOTICS.items(), "RSS", strict=True)
        ]
    for finding in findings:
        sheet.add("microbiologyevents", microevent_id=sheet.tables.new_id(), **specimen, **finding)
