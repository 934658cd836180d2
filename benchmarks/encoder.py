"""What `rag`'s encoder costs, beside onnxruntime on the same model and texts.

    python benchmarks/encoder.py BENCH [--windows 120] [--model NAME] [--onnx NAME|none]

The texts are windows of the benchmark's longest stay, embedded five at a time, as `rag` asks for
them. The two take turns, so that a busy machine slows both. Exits with 1 if ours takes more than
1.25 times onnxruntime's CPU time, or gives other vectors.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from icubench.models.encoders import MINILM, load_encoder
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.systems.context import search_text

TEXTS_A_CALL, TEXTS_A_TURN = 5, 20
MOST_RATIO, MOST_DIFFERENCE = 1.25, 1e-5
SECONDS_TO_SETTLE = 0.15  # idle threads of both spin for a while, which is no cost of the other's


def by_onnxruntime(folder, name):
    """With the tokenizer of `folder`, a text at a time, so that it computes no padding."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))  # 0 is every core
    session = onnxruntime.InferenceSession(load_encoder(name).weights, options)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    settings = json.loads((folder / "sentence_bert_config.json").read_text())
    tokenizer.enable_truncation(settings["max_seq_length"])

    def vector(text):
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    return lambda texts: [vector(text) for text in texts]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("benchmark", type=Path)
    parser.add_argument("--windows", type=int, default=120)
    parser.add_argument("--model", default=MINILM)
    parser.add_argument("--onnx", default="Xenova/all-MiniLM-L6-v2", help="The model as ONNX.")
    asked = parser.parse_args()
    benchmark = open_benchmark(asked.benchmark)
    course = benchmark.course(max(benchmark.stays, key=lambda stay: stay.end - stay.enter))
    texts = [search_text(window) for window in course.windows if window.events]
    texts = texts[:: max(1, len(texts) // asked.windows)][: asked.windows]
    ours = load_encoder(asked.model)
    encoders = {"icubench": ours.encode}
    if asked.onnx != "none":
        encoders["onnxruntime"] = by_onnxruntime(ours.weights.parent, asked.onnx)
    cpu, wall = dict.fromkeys(encoders, 0.0), dict.fromkeys(encoders, 0.0)
    vectors = {name: [] for name in encoders}
    for encode in encoders.values():
        encode(texts[:1])
    for start in range(0, len(texts), TEXTS_A_TURN):
        turn = texts[start : start + TEXTS_A_TURN]
        for name, encode in encoders.items():
            time.sleep(SECONDS_TO_SETTLE)
            started = time.process_time(), time.perf_counter()
            for first in range(0, len(turn), TEXTS_A_CALL):
                vectors[name].extend(encode(turn[first : first + TEXTS_A_CALL]))
            cpu[name] += time.process_time() - started[0]
            wall[name] += time.perf_counter() - started[1]

    print(f"{len(texts)} windows of {np.mean([len(text) for text in texts]):.0f} characters")
    for name in encoders:
        each = 1000 / len(texts)
        print(f"{name}: {each * cpu[name]:.1f} CPU-ms and {each * wall[name]:.1f} ms a window")
    if len(encoders) == 1:
        return 0
    ratio = cpu["icubench"] / cpu["onnxruntime"]
    difference = np.abs(np.subtract(*vectors.values())).max()
    print(
        f"Ratio: {ratio:.2f} in CPU time, {wall['icubench'] / wall['onnxruntime']:.2f} by the clock"
    )
    print(f"Largest difference between vectors: {difference:.1e}")
    return int(ratio > MOST_RATIO or difference > MOST_DIFFERENCE)


if __name__ == "__main__":
    sys.exit(main())
