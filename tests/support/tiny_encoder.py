"""A stand-in for a downloaded embedding model: a BERT without layers, on random letter pairs."""

import json
from itertools import product
from string import ascii_lowercase

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

_WIDTH = 64


def write_tiny_encoder(folder):
    letters = [*ascii_lowercase, *map("".join, product(ascii_lowercase, repeat=2))]
    pieces = ["[UNK]", *letters, *(f"##{piece}" for piece in letters)]
    tokenizer = Tokenizer(models.WordPiece({piece: n for n, piece in enumerate(pieces)}))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "[UNK] $A", special_tokens=[("[UNK]", 0)]
    )
    weights = {
        "word_embeddings.weight": np.random.default_rng(0).normal(size=(len(pieces), _WIDTH)),
        "position_embeddings.weight": np.zeros((512, _WIDTH)),
        "token_type_embeddings.weight": np.zeros((1, _WIDTH)),
        "LayerNorm.weight": np.ones(_WIDTH),
        "LayerNorm.bias": np.zeros(_WIDTH),
    }
    config = {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12}
    config |= {"num_hidden_layers": 0, "num_attention_heads": 1}

    folder.mkdir(parents=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    save_file({f"embeddings.{k}": v for k, v in weights.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
