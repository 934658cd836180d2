"""Agreement with what MIT-LCP/mimic-code computes on the open demo."""

import numpy as np
import pandas as pd

from icubench.records.concepts import concepts
from icubench.records.first_day import first_day_features
from icubench.records.store import open_store


def test_features_agree_with_mimic_code(real_data, demo_store):
    reference = pd.read_csv(real_data / "first-day-reference.csv", index_col="stay_id")
    table = first_day_features(open_store(demo_store), clock="charted", admission_codes=True)
    ours = table.to_pandas().set_index("stay_id").loc[reference.index, reference.columns]
    equal = pd.DataFrame(
        np.isclose(ours, reference, rtol=0, atol=1e-3, equal_nan=True), ours.index, ours.columns
    )

    measurements = reference.loc[:, :"urineoutput"]
    agrees, filled = equal[measurements.columns].to_numpy(), measurements.notna().to_numpy()
    assert agrees[filled].mean() >= 0.995
    assert agrees[~filled].mean() >= 0.995
    by_score = equal.loc[:, "sofa":].mean()
    assert by_score[by_score < 0.9].to_dict() == {}


def test_every_item_carries_its_label_in_mimic(real_data):
    labels = {}
    for path in (real_data / "mimic-iv-demo").glob("*/d_*items.csv.gz"):
        labels |= pd.read_csv(path, index_col="itemid")["label"].to_dict()
    items = [item for concept in concepts().values() for item in concept.items + concept.signs]
    assert [labels[item.itemid] for item in items] == [item.label for item in items]
    assert len({item.itemid for item in items}) == len(items)
