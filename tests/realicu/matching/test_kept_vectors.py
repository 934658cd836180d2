import os
from dataclasses import replace
from pathlib import Path

from icubench.models.encoders import load_encoder
from icubench.realicu.matching.cosine import CosineMatcher
from support.tiny_encoder import write_tiny_encoder


def test_no_phrase_is_embedded_twice_unless_the_cache_is_damaged_or_the_model_another(tmp_path):
    write_tiny_encoder(tmp_path / "model")
    real, embedded = load_encoder(str(tmp_path / "model")), []

    def newly_embedded(texts, threshold, **changes):
        embedded.clear()
        counting = replace(real, encode=lambda new: embedded.extend(new) or real.encode(new))
        vectors = CosineMatcher(replace(counting, **changes), threshold).vectors(set(texts))
        assert [vectors[text].tolist() for text in texts] == real.encode(texts).tolist()
        return sorted(embedded)

    assert newly_embedded(["shock", "sepsis"], 0.5) == ["sepsis", "shock"]
    (first,) = Path(os.environ["ICUBENCH_CACHE"]).glob("phrases/*/*")
    assert newly_embedded(["shock", "delirium"], 0.6) == ["delirium"]
    assert newly_embedded(["shock"], 0.6, pooling=("cls",)) == ["shock"]

    whole = first.read_bytes()
    for place in range(0, len(whole), 7):  # wherever it is damaged, the vectors are right
        first.write_bytes(whole[:place] + bytes([whole[place] ^ 255]) + whole[place + 1 :])
        assert newly_embedded(["shock", "sepsis", "delirium"], 0.7) in ([], ["sepsis", "shock"])
    first.write_bytes(b"")
    assert newly_embedded(["sepsis", "delirium"], 0.7) == ["sepsis"]
