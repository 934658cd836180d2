"""Telling that a model's folder holds other weights than before, without reading gigabytes."""

import hashlib
from pathlib import Path

_SUFFIXES = (".safetensors", ".bin", ".onnx", ".json", ".jinja", ".model", ".txt")
_SAMPLES, _SAMPLE_BYTES = 512, 4096  # so many that training even a few layers shows


def file_digests(folder: Path) -> dict[str, str]:
    """Of what loading the model reads. A trainer's checkpoints in folders below are left out."""
    files = [*folder.iterdir(), *folder.glob("onnx/*"), *folder.glob("*Pooling/*")]
    return {
        f"file {folder.name}/{path.relative_to(folder).as_posix()}": _sampled_digest(path)
        for path in sorted(files)
        if path.suffix in _SUFFIXES and path.is_file()
    }


def _sampled_digest(path: Path) -> str:
    size = path.stat().st_size
    so_far = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)):
            file.seek(start)
            so_far.update(file.read(_SAMPLE_BYTES))
    return so_far.hexdigest()
