import json
import math
import shutil
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from icubench.core.errors import InputError
from icubench.models.bert import gelu
from icubench.models.encoders import WORDS, load_encoder
from support.tiny_encoder import write_tiny_encoder

PHRASES = ["Start heparin", "Do not start heparin", "Order CBC", "Obtain complete blood count"]


def test_minilm_gives_the_cosines_of_sentence_transformers(encoder):
    vectors = load_encoder(encoder).encode(PHRASES)
    assert vectors[0] @ vectors[1] == pytest.approx(0.95, abs=0.005)
    assert vectors[2] @ vectors[3] == pytest.approx(0.22, abs=0.005)


def test_our_forward_pass_agrees_with_onnx_runtime(encoder):
    pytest.importorskip("onnxruntime")
    by_onnx = load_encoder("Xenova/all-MiniLM-L6-v2").encode(PHRASES)
    np.testing.assert_allclose(load_encoder(encoder).encode(PHRASES), by_onnx, atol=1e-5)


def test_gelu_is_as_exact_as_its_numbers():
    values = np.array([*np.linspace(-12, 12, 5001), -1e6, 1e6], np.float32)
    exact = [x * (1 + math.erf(x / math.sqrt(2))) / 2 for x in values.tolist()]
    np.testing.assert_allclose(gelu(values[None].copy())[0], exact, rtol=2e-7, atol=1e-7)


def test_a_vector_does_not_depend_on_the_texts_beside_it(encoder):
    texts = [*PHRASES, "", "Lactate 3.8 mmol/L; " * 60, "Stop heparin"]
    encode = load_encoder(encoder).encode
    np.testing.assert_allclose(encode(texts), [encode([text])[0] for text in texts], atol=1e-6)


def test_a_model_loads_from_a_folder_and_a_damaged_one_is_refused(encoder, tmp_path):
    by_name = load_encoder(encoder)
    for copy in ("whole", "cut"):
        shutil.copytree(by_name.weights.parent, tmp_path / copy)
    by_folder = load_encoder(str(tmp_path / "whole"))
    np.testing.assert_array_equal(by_folder.encode(PHRASES), by_name.encode(PHRASES))

    (tmp_path / "cut" / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"damaged.*--retriever"):
        load_encoder(str(tmp_path / "cut"), "--retriever")


def altered(folder, weights=lambda weights: weights, **config):
    write_tiny_encoder(folder)
    tensors, settings = folder / "model.safetensors", folder / "config.json"
    save_file(weights(load_file(tensors)), tensors)
    settings.write_text(json.dumps(json.loads(settings.read_text()) | config))
    return str(folder)


def test_weights_with_the_names_of_the_first_bert_give_the_same_vectors(tmp_path):
    def renamed(weights):
        weights["embeddings.LayerNorm.gamma"] = weights.pop("embeddings.LayerNorm.weight")
        weights["embeddings.LayerNorm.beta"] = weights.pop("embeddings.LayerNorm.bias")
        return {f"bert.{name}": tensor for name, tensor in weights.items()}

    old, new = altered(tmp_path / "old", renamed), altered(tmp_path / "new")
    np.testing.assert_array_equal(*(load_encoder(name).encode(PHRASES) for name in (old, new)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"num_hidden_layers": 1}, "do not belong together.*layer.0"),
        ({"weights": lambda old: {n: t[:100] for n, t in old.items()}}, "do not belong together"),
        ({"position_embedding_type": "relative_key"}, "a plain BERT"),
    ],
)
def test_a_model_that_would_fail_or_mislead_later_is_refused_at_once(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        load_encoder(altered(tmp_path / "model", **change))


def test_a_text_is_cut_to_the_positions_that_the_model_has(tmp_path):
    name = altered(tmp_path / "model", max_position_embeddings=512)
    (tmp_path / "model" / "sentence_bert_config.json").write_text('{"max_seq_length": 2048}')
    np.testing.assert_allclose(*load_encoder(name).encode(["a " * 511, "a " * 511 + "b " * 99]))


def test_a_missing_onnx_runtime_is_named(tmp_path, monkeypatch):
    write_tiny_encoder(folder := tmp_path / "model")
    (folder / "model.safetensors").rename(folder / "model.onnx")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match="pip install onnxruntime"):
        load_encoder(str(folder))


def test_word_overlap_is_the_cosine_of_word_sets():
    vectors = load_encoder(WORDS).encode([*PHRASES[:2], ""])
    assert vectors[0] @ vectors[1] == pytest.approx(2 / np.sqrt(2 * 4))
    assert not vectors[2].any()


def described(folder, pooling, *more_modules):
    write_tiny_encoder(folder)
    modules = {"": "Transformer", "pool": "Pooling", **{name: name for name in more_modules}}
    listed = [{"path": path, "type": f"st.models.{kind}"} for path, kind in modules.items()]
    (folder / "modules.json").write_text(json.dumps(listed))
    (folder / "pool").mkdir()
    (folder / "pool" / "config.json").write_text(json.dumps(pooling))
    return str(folder)


@pytest.mark.parametrize("pooling", [{"pooling_mode": "cls"}, {"pooling_mode_cls_token": True}])
def test_both_spellings_of_pooling_are_read(tmp_path, pooling):
    by_first = load_encoder(described(tmp_path / "first", pooling))
    by_mean = load_encoder(described(tmp_path / "mean", {"pooling_mode": ["mean"]}))
    # Without layers, every text's first token has the same state.
    assert np.prod(by_first.encode(PHRASES[1:3]), axis=0).sum() == pytest.approx(1)
    assert np.prod(by_mean.encode(PHRASES[1:3]), axis=0).sum() < 0.7
    assert by_first.fingerprint != by_mean.fingerprint


def test_max_pooling_of_a_text_is_that_of_its_words_in_any_number(tmp_path):
    encode = load_encoder(described(tmp_path / "max", {"pooling_mode": "max"})).encode
    np.testing.assert_allclose(*encode(["start heparin", "heparin heparin heparin start"]), 1e-6)


@pytest.mark.parametrize(
    ("mode", "modules", "cause"), [("latent", [], "pools by 'latent'"), ("cls", ["Dense"], "Dense")]
)
def test_what_cannot_be_computed_is_refused(tmp_path, mode, modules, cause):
    with pytest.raises(InputError, match=cause):
        load_encoder(described(tmp_path / "model", {"pooling_mode": mode}, *modules))
