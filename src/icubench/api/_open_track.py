"""The open track: fixed benchmarks from the two open demos, which need no data agreement."""

PUBLISHED: dict[str, str] = {}
