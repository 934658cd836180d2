"""Sentence embeddings on this machine, by hub name or folder, without torch."""

import os
import re
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from icubench.core.errors import InputError
from icubench.core.files import digest, file_digest
from icubench.core.progress import note
from icubench.models.interface import Vectors
from icubench.models.pooling import POOLINGS, UnusableError, pooling_modes, settings_in
from icubench.models.spec import weights_folder

if TYPE_CHECKING:
    from tokenizers import Tokenizer

PUBMEDBERT = "NeuML/pubmedbert-base-embeddings"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
WORDS = "words"
"""Word overlap: needs no download, and knows no synonyms."""

Network = Callable[[Sequence[NDArray[np.int64]]], list[NDArray[np.float32]]]
"""Groups of token ids [texts × tokens] -> their hidden states [texts × tokens × width]."""

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_SETTINGS = ["*config.json", "tokenizer.json", "modules.json"]
_SAFETENSORS, _ONNX = "model.safetensors", "onnx/model.onnx"
_FEWEST_TOKENS, _MOST_TOKENS = 128, 1024  # in a batch, where there are as many
_WORD_BUCKETS = 2048


@dataclass(frozen=True)
class Encoder:
    name: str
    encode: Callable[[Sequence[str]], Vectors]
    weights: Path | None = None
    pooling: tuple[str, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        """Keys caches: a name or a folder can come to hold other weights."""
        return digest([file_digest(self.weights), self.pooling]) if self.weights else self.name


@cache
def load_encoder(name: str, flag: str = "--matcher") -> Encoder:
    """`flag` is the option that named the model, for the error if it cannot be had."""
    if name == WORDS:
        return Encoder(name, _count_words)
    try:
        folder = _model_folder(name)
        pooling = pooling_modes(folder)
        return Encoder(name, _sentence_encoder(folder, pooling), _weights(folder), pooling)
    except UnusableError as error:
        raise InputError(
            f"Cannot load the embedding model {name}: {error}. {flag} takes a folder that holds a "
            f"model, a hub name such as {MINILM}, or '{WORDS}' for word overlap."
        ) from error


def is_on_this_machine(name: str) -> bool:
    """Whether `load_encoder` has nothing to download."""
    return name == WORDS or _local_folder(name) is not None


def _local_folder(name: str) -> Path | None:
    if given := weights_folder(name):
        return given[0]
    if not _HUB_NAME.fullmatch(name):
        return None

    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json")
    return folder if isinstance(config, str) and _weights(folder := Path(config).parent) else None


def _model_folder(name: str) -> Path:
    if folder := _local_folder(name):
        return folder
    if not _HUB_NAME.fullmatch(name):
        raise UnusableError("it is neither a folder nor a hub name (OWNER/MODEL)")
    note(f"Downloading the embedding model {name} from the Hugging Face hub.")
    # The weights come last, so that their presence shows that the download is whole.
    folder = _download(name, _SETTINGS)
    if _is_bert(folder):
        _download(name, [_SAFETENSORS])
    return folder if _weights(folder) else _download(name, [_ONNX])


def _download(name: str, files: list[str]) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    try:
        return Path(snapshot_download(name, allow_patterns=files))
    except Exception as error:  # the client's errors share no base class
        raise UnusableError(
            f"the download failed ({type(error).__name__}). Check its name and the network, or "
            "download it on another machine and give its folder"
        ) from error


def _weights(folder: Path) -> Path | None:
    names = [_SAFETENSORS, _ONNX, "model.onnx"] if _is_bert(folder) else [_ONNX, "model.onnx"]
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _is_bert(folder: Path) -> bool:
    config = settings_in(folder / "config.json")
    positions = config.get("position_embedding_type", "absolute")
    kind = config.get("model_type"), config.get("hidden_act"), positions
    return kind == ("bert", "gelu", "absolute")


def _sentence_encoder(folder: Path, pooling: Sequence[str]) -> Callable[[Sequence[str]], Vectors]:
    from threadpoolctl import ThreadpoolController

    tokenizer, network = _load(folder)
    blas = ThreadpoolController().select(user_api="blas")

    def encode(texts: Sequence[str]) -> Vectors:
        ids = [tokenizer.encode(text.strip()).ids for text in texts]
        vectors: dict[int, NDArray[np.float32]] = {}

        def embed(batch: list[list[int]]) -> None:
            found = network([np.array([ids[index] for index in group]) for group in batch])
            for group, states in zip(batch, found, strict=True):
                pooled = np.hstack([POOLINGS[mode](states) for mode in pooling])
                vectors.update(zip(group, pooled, strict=True))

        # A batch to a core. Threads that share one product spin while they wait for each other,
        # which on a busy machine takes several times as long.
        cores = max((library["num_threads"] for library in blas.info()), default=1)
        share = min(max(sum(map(len, ids)) // cores, _FEWEST_TOKENS), _MOST_TOKENS)
        with blas.limit(limits=1), ThreadPoolExecutor(cores) as threads:
            list(threads.map(embed, _batches(ids, share)))
        return _unit_rows([vectors[index] for index in range(len(texts))])

    return encode


def _load(folder: Path) -> tuple["Tokenizer", Network]:
    from tokenizers import Tokenizer

    from icubench.models.bert import load_bert

    weights = _weights(folder)
    if weights is None or not (folder / "tokenizer.json").is_file():
        raise UnusableError(
            f"it needs tokenizer.json, and {_SAFETENSORS} (a plain BERT) or {_ONNX}"
        )
    config = settings_in(folder / "config.json")
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        network = _load_onnx(weights) if weights.suffix == ".onnx" else load_bert(weights, config)
        # Tried on the last word, so that a missing weight or another's tokenizer shows at once.
        network([np.array([[tokenizer.get_vocab_size() - 1]])])
    except ModuleNotFoundError as error:  # it has no wheel for the newest Python at first
        raise UnusableError(
            "it is an ONNX model, and onnxruntime is not installed (pip install onnxruntime)"
        ) from error
    except Exception as error:  # these libraries raise plain exceptions
        raise UnusableError(
            f"its files in {folder} are damaged, or do not belong together ({error})"
        ) from error
    tokenizer.no_padding()
    # Newer releases of sentence-transformers keep the length with the tokenizer.
    longest = settings_in(folder / "sentence_bert_config.json").get("max_seq_length") or min(
        settings_in(folder / "tokenizer_config.json").get("model_max_length", 512), 512
    )
    tokenizer.enable_truncation(int(min(longest, config.get("max_position_embeddings", longest))))
    return tokenizer, network


def _load_onnx(path: Path) -> Network:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # batches run side by side
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    wanted = [entry.name for entry in session.get_inputs()]

    def states(ids: NDArray[np.int64]) -> NDArray[np.float32]:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
        return np.asarray(session.run(None, {name: inputs[name] for name in wanted})[0])

    return lambda groups: [states(ids) for ids in groups]


def _batches(ids: Sequence[Sequence[int]], tokens: int) -> list[list[list[int]]]:
    """The texts' indices in batches, and within those in groups of one length: none is padded.

    The longest come first, so that the short ones even out the cores' work at the end.
    """
    batches: list[dict[int, list[int]]] = []
    room = 0
    for index in sorted(range(len(ids)), key=lambda index: -len(ids[index])):
        length = len(ids[index])
        if room <= length / 2:
            batches.append({})
            room = tokens
        batches[-1].setdefault(length, []).append(index)
        room -= length
    return [list(batch.values()) for batch in batches]


def _count_words(texts: Sequence[str]) -> Vectors:
    counts = np.zeros((len(texts), _WORD_BUCKETS), dtype=np.float32)
    for row, text in enumerate(texts):
        for word in set(re.findall(r"\w+", text.lower())):
            counts[row, zlib.crc32(word.encode()) % _WORD_BUCKETS] = 1
    return _unit_rows(list(counts))


def _unit_rows(rows: Sequence[NDArray[np.float32]]) -> Vectors:
    vectors = np.array(rows, dtype=np.float32, ndmin=2)[: len(rows)]
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors /= np.where(lengths > 0, lengths, 1)
    return vectors
