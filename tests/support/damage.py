"""The ways in which a stored file goes bad, and folders as other versions would have left them."""

import json

from icubench.core.seals import sealed

DAMAGES = ("deleted", "cut", "flipped", "swapped")


def damage(path, how, draw, others=()):
    """`others` are the files that `path` may be swapped for; one of the same name if possible."""
    content = path.read_bytes()
    match how:
        case "deleted":
            path.unlink()
        case "cut" if path.suffix in (".jsonl", ".csv") and draw.random() < 0.7:
            lines = content.splitlines(keepends=True)
            path.write_bytes(b"".join(lines[: draw.randrange(len(lines))]))
        case "cut":
            path.write_bytes(content[: draw.randrange(len(content) - 1)])
        case "flipped":
            path.write_bytes(flipped(content, draw.randrange(len(content)), draw.randrange(8)))
        case "swapped":
            alike = [o for o in others if o.suffix == path.suffix and o.read_bytes() != content]
            same_name = [other for other in alike if other.name == path.name]
            path.write_bytes(draw.choice(same_name or alike).read_bytes())


def flipped(content, place, bit=0):
    return content[:place] + bytes([content[place] ^ 1 << bit]) + content[place + 1 :]


def add_details(folder, **details):
    """Add to a manifest what an experiment file would have."""
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["details"] |= details
    (folder / "manifest.json").write_text(json.dumps(sealed(manifest)))


def without_digests(folder, **changes):
    """Make a folder's manifest like one of the first release."""
    manifest = json.loads((folder / "manifest.json").read_text()) | changes
    manifest["settings"].pop("prompt_version", None)
    kept = {key: value for key, value in manifest.items() if key not in ("files", "added", "seal")}
    (folder / "manifest.json").write_text(json.dumps(kept))
