"""The catalogue of first-day features. Names follow MIT-LCP/mimic-code where it has one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

from icubench.records.concepts import concepts
from icubench.records.first_day.conditions import listed_conditions
from icubench.records.first_day.medications import medications

FeatureType = Literal["continuous", "ordinal", "categorical"]

ID_COLUMNS = ("subject_id", "hadm_id", "stay_id")
SUMMARIES = ("first", "last", "min", "max", "mean")
BEYOND_LIMIT = 1e-9
"""A result such as "<5" is stored this far beyond its limit, and is shown with its sign again."""

PATIENT = "Patient"
NEUROLOGY = "Neurology"
SUPPORT = "Organ support"
TREATMENT = "Sedation and transfusion"
MEDICATIONS = "Medications"
SCORES = "Scores"
CONDITIONS = "Coded comorbidities"
ARTERIAL_GAS = "Arterial blood gas"
CHEST_XRAY = "Chest X-ray"

XRAY_FINDINGS = (
    "Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Enlarged Cardiomediastinum",
    "Fracture", "Lung Lesion", "Lung Opacity", "No Finding", "Pleural Effusion", "Pleural Other",
    "Pneumonia", "Pneumothorax", "Support Devices",
)  # fmt: skip

_MEASURED_GROUPS = {
    "vital": "Vital signs",
    "haemodynamics": "Haemodynamics",
    "neurology": NEUROLOGY,
    "respiratory": "Oxygen and ventilator",
    "chemistry": "Chemistry",
    "enzymes": "Liver and enzymes",
    "blood_count": "Blood count",
    "differential": "Differential",
    "coagulation": "Coagulation",
}

# Nearly every ICU patient has these, so a stay without them is poorly recorded.
_CORE = {
    "heart_rate", "sbp", "dbp", "mbp", "resp_rate", "temperature", "spo2",
    "sodium", "potassium", "chloride", "bicarbonate", "bun", "creatinine", "glucose",
    "hemoglobin", "hematocrit", "platelets", "wbc", "gcs_eyes", "gcs_motor",
}  # fmt: skip


@dataclass(frozen=True)
class Feature:
    name: str
    type: FeatureType
    group: str
    label: str
    unit: str | None = None
    core: bool = False  # counts in the completeness rule
    levels: Mapping[int, str] | None = None  # what the numbers of a coded feature mean
    measure: "Measure | None" = None  # set, with `summary`, for the five summaries of one measure
    summary: str | None = None

    @property
    def is_text(self) -> bool:
        return self.type == "categorical" and self.levels is None


@dataclass(frozen=True)
class Measure:
    """Something measured repeatedly, which gives one feature for each of `SUMMARIES`."""

    name: str
    group: str
    label: str
    unit: str | None


@cache
def catalogue() -> tuple[Feature, ...]:
    """Every feature, in the order of the table's columns."""
    return (*_patient(), *_summaries(), *_bedside(), *_scores(), *_history(), *_chest_xray())


def xray_feature(finding: str) -> str:
    return "cxr_" + finding.lower().replace(" ", "_")


def _patient() -> Iterator[Feature]:
    yield Feature("age", "continuous", PATIENT, "Age", "years", core=True)
    yield Feature("gender", "categorical", PATIENT, "Sex", core=True)
    yield Feature("race", "categorical", PATIENT, "Race")
    yield Feature("weight", "continuous", PATIENT, "Weight", "kg")
    yield Feature("height", "continuous", PATIENT, "Height", "cm")
    yield Feature("bmi", "continuous", PATIENT, "BMI", "kg/m²")
    yield Feature("admission_type", "categorical", PATIENT, "Admission type")
    yield Feature("admission_location", "categorical", PATIENT, "Admitted from")
    yield Feature("service", "categorical", PATIENT, "Admitting service")
    yield Feature("care_unit", "categorical", PATIENT, "ICU")
    yield Feature("pre_icu_hours", "continuous", PATIENT, "In hospital before the ICU", "h")
    yield _flag("elective_surgery", PATIENT, "Elective surgery")


def _measures() -> Iterator[Measure]:
    table = concepts()
    for concept in table.values():
        if concept.bounds and concept.group in _MEASURED_GROUPS:
            group = _MEASURED_GROUPS[concept.group]
            yield Measure(concept.name, group, concept.label, concept.unit)
    for concept in table.values():
        if concept.bounds and concept.group == "blood_gas":
            name = concept.name.removeprefix("gas_").removesuffix("_ionised")
            label = concept.label.removesuffix(" (blood gas)").removesuffix(" at blood gas")
            yield Measure(f"abg_{name}", ARTERIAL_GAS, label, concept.unit)
    yield Measure("abg_aado2_calc", ARTERIAL_GAS, "Alveolar-arterial gradient, calculated", "mmHg")
    yield Measure("abg_pao2fio2ratio", ARTERIAL_GAS, "PaO2/FiO2", "mmHg")
    for name in ("ph", "pco2", "so2"):
        yield Measure(f"vbg_{name}", "Venous blood gas", table[name].label, table[name].unit)
    for name in ("lactate", "calcium_ionised"):
        yield Measure(name, "Whole blood, any vessel", table[name].label, table[name].unit)


def _summaries() -> Iterator[Feature]:
    for measure in _measures():
        graded = measure.group == NEUROLOGY and measure.unit is None
        for summary in SUMMARIES:
            yield Feature(
                name=f"{measure.name}_{summary}",
                type="ordinal" if graded and summary != "mean" else "continuous",
                group=measure.group,
                label=f"{measure.label} ({summary})",
                unit=measure.unit,
                core=measure.name in _CORE and summary == "mean",
                measure=measure,
                summary=summary,
            )


def _bedside() -> Iterator[Feature]:
    yield Feature("heart_rhythm_first", "categorical", "Vital signs", "First rhythm")
    yield Feature("heart_rhythm_last", "categorical", "Vital signs", "Last rhythm")
    yield Feature("gcs_min", "ordinal", NEUROLOGY, "Lowest GCS total (15 while intubated)")
    yield _flag("gcs_intubated", NEUROLOGY, "Intubated at any GCS assessment")
    yield _flag("gcs_intubated_first", NEUROLOGY, "Intubated at the first GCS assessment")
    yield _flag("gcs_intubated_last", NEUROLOGY, "Intubated at the last GCS assessment")
    yield _flag("delirium", NEUROLOGY, "Delirium screen positive")
    yield _flag("troponin_t_undetectable", "Liver and enzymes", "Any troponin T undetectable")
    yield Feature("urineoutput", "continuous", "Urine", "Charted since ICU entry", "mL", core=True)
    yield Feature("urine_hours", "continuous", "Urine", "Collected over", "h")
    yield _flag("bladder_irrigation", "Urine", "Bladder irrigation, so no reliable total")
    yield _flag("invasive_ventilation", SUPPORT, "Invasive ventilation")
    yield _flag("noninvasive_ventilation", SUPPORT, "Non-invasive ventilation")
    yield _flag("high_flow_oxygen", SUPPORT, "High-flow nasal oxygen")
    yield _flag("tracheostomy", SUPPORT, "Tracheostomy")
    yield _flag("dialysis_active", SUPPORT, "Dialysis")
    yield _flag("dialysis_present", SUPPORT, "Dialysis or dialysis access")
    yield _flag("vasopressor", SUPPORT, "Vasopressor infusion")
    for drug in concepts().values():
        if drug.group == "vasoactive":
            unit = "units/hour" if drug.name == "vasopressin" else "mcg/kg/min"
            label = f"{drug.label}, highest rate"
            yield Feature(f"{drug.name}_rate_max", "continuous", SUPPORT, label, unit)
    yield Feature("sedation", "categorical", TREATMENT, "Sedative and opioid infusions")
    yield Feature("sedative_doses", "categorical", TREATMENT, "Other sedatives, as doses")
    yield Feature("paralytics", "categorical", TREATMENT, "Neuromuscular blockers")
    yield Feature("transfusions", "categorical", TREATMENT, "Transfusions")
    for medication in medications():
        yield _flag(medication.feature, MEDICATIONS, f"Ordered or given: {medication.label}")


def _scores() -> Iterator[Feature]:
    points = {
        "sofa": "SOFA",
        "sofa_respiration": "SOFA respiration",
        "sofa_coagulation": "SOFA coagulation",
        "sofa_liver": "SOFA liver",
        "sofa_cardiovascular": "SOFA cardiovascular",
        "sofa_cns": "SOFA nervous system",
        "sofa_renal": "SOFA renal",
        "sapsii": "SAPS II",
        "apsiii": "APS III",
        "oasis": "OASIS",
        "lods": "LODS",
        "sirs": "SIRS criteria met",
    }
    for name, label in points.items():
        yield Feature(name, "ordinal", SCORES, label)
    # Kidney injury that came before the record began shows no rise in it.
    no_stage = {0: "no criterion met on this record, which may lack the usual creatinine"}
    no_rise = {0: "no qualifying rise between the last 7 days' results"}
    yield Feature("kdigo_stage", "ordinal", SCORES, "KDIGO stage", levels=no_stage)
    yield Feature(
        "kdigo_stage_creatinine", "ordinal", SCORES, "KDIGO stage by creatinine", levels=no_rise
    )
    yield Feature("kdigo_stage_urine", "ordinal", SCORES, "KDIGO stage by urine")
    yield Feature("meld", "continuous", SCORES, "MELD-Na")
    yield _flag("suspected_infection", SCORES, "Treatment antibiotic with a diagnostic culture")
    yield _flag("sepsis3", SCORES, "Sepsis-3 criteria met")


def _history() -> Iterator[Feature]:
    yield Feature("earlier_admissions", "ordinal", PATIENT, "Earlier admissions on record")
    yield Feature("charlson_comorbidity_index", "ordinal", CONDITIONS, "Charlson index, with age")
    for condition in listed_conditions():
        yield _flag(condition.name, CONDITIONS, condition.label)


def _chest_xray() -> Iterator[Feature]:
    levels = {1: "present", 0: "absent", -1: "uncertain"}
    for finding in XRAY_FINDINGS:
        yield Feature(xray_feature(finding), "categorical", CHEST_XRAY, finding, levels=levels)


def _flag(name: str, group: str, label: str) -> Feature:
    # Support may have gone uncharted, and a criterion may rest on something that did.
    unrecorded = dict.fromkeys((SUPPORT, MEDICATIONS), "none recorded")
    absent = (unrecorded | {SCORES: "not shown by this record"}).get(group, "no")
    return Feature(name, "categorical", group, label, levels={0: absent, 1: "yes"})
