"""Section 3.1: the patients that a benchmark is mined from, with their features and diagnoses."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from importlib.resources import files
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.errors import InputError
from icubench.core.stats import Floats
from icubench.records.first_day import Conventions, catalogue, describe_features, first_day_features
from icubench.records.origin import store_origins
from icubench.records.splits import split_of
from icubench.records.store import STEP_DOWN, Stay, Store
from icubench.supmimic.building.icd import Grouping, Name, Route
from icubench.supmimic.building.mining import Rows
from icubench.supmimic.building.settings import Settings
from icubench.supmimic.building.uncoded_problems import suggested_codes
from icubench.supmimic.dataset import Column, StayId, Values

_Code = tuple[int, str]  # ICD version, code
_BILLED = "the admission's ICD coding, which is made for billing and misses diagnoses"
_LISTED = "the ICD codes of the staff's own problem list, which misses diagnoses"


class Candidate(NamedTuple):
    """A diagnosis, and who has it. Everyone else is a negative."""

    name: Name
    positives: Rows
    uncertain: Rows  # neither positive nor negative


@dataclass(frozen=True)
class Cohort:
    features: pa.Table  # stay_id, ascending, and then the columns
    columns: Sequence[Column]
    candidates: Sequence[Candidate]
    describe: Callable[[Values], str]
    labels: str  # who made them
    origins: Sequence[str]  # see `records.origin`
    counts: Mapping[str, int]  # of stays and codes, for the manifest
    warnings: Sequence[str]
    too_mixed: Collection[str] = ()  # diagnoses not to ask about
    hospitals: Mapping[StayId, str] = field(default_factory=dict)  # where the source has several


def store_cohort(store: Store, grouping: Grouping, settings: Settings) -> Cohort:
    """Each patient's first stay that has coded diagnoses and is complete enough."""
    conventions = Conventions(settings.clock, settings.admission_codes, settings.look_back_hours)
    codes = _admission_codes(store)
    in_icu = [stay for stay in store.stays if stay.care_unit != STEP_DOWN]
    in_split = [stay for stay in in_icu if settings.split in ("all", split_of(stay.subject_id))]
    coded = {stay.stay_id: stay for stay in in_split if stay.stay_id in codes}
    if not coded:
        raise InputError(
            f"{store.folder} has no stay with ICD diagnoses (--split {settings.split}). "
            "They are SUP-MIMIC's labels: ingest a source that has them (diagnoses_icd)."
        )
    table = first_day_features(store, **asdict(conventions), stay_ids=coded.keys())
    table = table.drop_columns(["subject_id", "hadm_id"])
    table = complete_enough(table, [f.name for f in catalogue() if f.core], settings.completeness)

    complete = [coded[stay_id] for stay_id in table["stay_id"].to_pylist()]
    first: dict[int, Stay] = {}
    for stay in sorted(complete, key=lambda stay: (stay.enter, stay.stay_id)):
        first.setdefault(stay.subject_id, stay)
    stays = sorted(first.values(), key=lambda stay: stay.stay_id)
    row_of = {stay.stay_id: row for row, stay in enumerate(complete)}
    has_lists = store.manifest.details["source"] == "eICU-CRD"
    suggested = suggested_codes(store) if has_lists else {}
    candidates, routes = _candidates(
        [(codes[stay.stay_id], suggested.get(stay.stay_id, ())) for stay in stays], grouping
    )
    step_down = len(store.stays) - len(in_icu)
    return Cohort(
        features=table.take([row_of[stay.stay_id] for stay in stays]),
        columns=[Column(f.name, f.label, f.type, f.unit or "", f.group) for f in catalogue()],
        candidates=candidates,
        describe=partial(
            describe_features,
            admission_codes=conventions.admission_codes,
            as_mimic_code=conventions.as_mimic_code,
        ),
        labels=_LISTED if has_lists else _BILLED,
        origins=store_origins(store),
        counts={
            "stays": len(store.stays),
            **({"stays_in_step_down": step_down} if step_down else {}),
            "stays_in_other_split": len(in_icu) - len(in_split),
            "stays_without_diagnoses": len(in_split) - len(coded),
            "stays_too_incomplete": len(coded) - len(complete),
            "stays_of_same_patient": len(complete) - len(stays),
            "stays_kept": len(stays),
            **{f"codes_{route}": routes[route] for route in get_args(Route)},
        },
        warnings=conventions.warnings,
        too_mixed=grouping.too_mixed,
        hospitals={stay.stay_id: stay.hospital for stay in stays if stay.hospital},
    )


def complete_enough(table: pa.Table, core: Sequence[str], least: float) -> pa.Table:
    """The rows that have at least the share `least` of the core features."""
    filled = sum(pc.is_valid(table[name]).to_numpy().astype(np.intp) for name in core)
    shares = np.asarray(filled) / len(core)
    if not (enough := shares >= least).any():
        raise InputError(
            f"No stay has {least:.0%} of the core features; the fullest has {shares.max():.0%}. "
            "Give a lower --completeness."
        )
    return table if enough.all() else table.filter(pa.array(enough))


def imputed(cohort: Cohort) -> Floats:
    """The features as numbers without gaps, for forests and distances but never for prompts.

    A gap takes the cohort's mean, or its commonest category. Categories are numbered from 0.
    """
    matrix = np.empty((cohort.features.num_rows, len(cohort.columns)))
    for place, column in enumerate(cohort.columns):
        cells = cohort.features[column.name]
        if cells.null_count == len(cells):
            matrix[:, place] = 0
        elif column.type == "categorical":
            codes = pc.index_in(cells, pc.unique(cells.drop_null()).sort())
            commonest = np.bincount(codes.drop_null().to_numpy()).argmax()
            matrix[:, place] = codes.fill_null(int(commonest)).to_numpy()
        else:
            values = cells.cast(pa.float64()).to_numpy()
            # The mean of equal values can differ from them by a rounding error, which min-max
            # scaling would blow up to the whole range.
            mean = np.nanmean(values).clip(np.nanmin(values), np.nanmax(values))
            matrix[:, place] = np.where(np.isnan(values), mean, values)
    return matrix


def _admission_codes(store: Store) -> Mapping[int, Collection[_Code]]:
    query = (files(__package__) / "admission_codes.sql").read_text(encoding="utf-8")
    codes: defaultdict[int, list[_Code]] = defaultdict(list)
    with store.connect() as db:
        for version, code, stay_ids in db.sql(query).fetchall():
            shared = (version, code)
            for stay_id in stay_ids:
                codes[stay_id].append(shared)
    return dict(codes)


def _candidates(
    coded: Sequence[tuple[Collection[_Code], Collection[str]]], grouping: Grouping
) -> tuple[list[Candidate], Counter[Route]]:
    """Every diagnosis of the grouping, and how many codes took each route into it.

    Each stay has its codes, and the ICD-9 codes that it may or may not deserve.
    """
    meaning_of = cache(grouping.meaning)
    positives: defaultdict[str, list[int]] = defaultdict(list)
    uncertain: defaultdict[str, list[int]] = defaultdict(list)
    routes: Counter[Route] = Counter()
    for row, (codes, suggested) in enumerate(coded):
        meanings = [meaning_of(*code) for code in codes]
        routes.update(meaning.route for meaning in meanings)
        certain = {name for meaning in meanings for name in meaning.certain}
        for name in certain:
            positives[name].append(row)
        meanings += (meaning_of(9, code) for code in suggested)
        for name in {name for meaning in meanings for name in meaning.possible} - certain:
            uncertain[name].append(row)
    candidates = [
        Candidate(name, np.array(positives[key], np.intp), np.array(uncertain[key], np.intp))
        for key, name in grouping.names.items()
    ]
    return candidates, routes
