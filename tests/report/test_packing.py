import random

from icubench.report.cases import Cases
from icubench.report.packing import embed


def test_cases_beyond_the_size_limit_are_left_out_and_counted():
    def noise(stay):
        return {"text": random.Random(stay).randbytes(30_000).hex()}

    chunks = {"answers": lambda stay: {}, "record": noise, "prompts": lambda stay: {}}
    packed = embed(Cases("window", list("abcdefghij"), list, chunks), share=0.01)
    kept = sum(name.startswith("record/") for name in packed.chunks)
    assert 0 < kept < 10
    assert sum(map(len, packed.chunks.values())) <= 0.01 * 16e6
    assert f"only the records of {kept} of the 10 stays" in packed.left_out
