"""A local retriever's work is foretold, and done once for all models."""

from dataclasses import dataclass, replace

import pytest

from icubench.core.errors import InputError
from icubench.models import encoders
from icubench.runs import embeddings
from icubench.runs.execute import execute
from icubench.runs.options import RunOptions
from support.tiny_encoder import write_tiny_encoder
from support.toy_work import Questions, answers, work_of


@dataclass(frozen=True)
class Retrieval(Questions):
    async def run(self, model, repeat):
        vectors = await model.embed(["heparin", self.name, "heparin"])
        return {"answers.jsonl": [{"vectors": vectors.tolist()}]}


def run(out, retriever, model="first", **options):
    work = work_of([Retrieval("lactate"), Retrieval("urine")], retriever=retriever)
    served = RunOptions(base_url="http://127.0.0.1:8000/v1", **options)  # which is never asked
    return execute(work, out, f"openai/{model}", served)


def test_a_second_model_embeds_nothing_and_the_dry_runs_say_so(tmp_path, monkeypatch):
    write_tiny_encoder(folder := tmp_path / "encoder")
    real, embedded = encoders.load_encoder(str(folder)), []
    counting = replace(real, encode=lambda texts: embedded.extend(texts) or real.encode(texts))
    monkeypatch.setattr(embeddings, "load_encoder", lambda *_: counting)

    foretold = run(tmp_path / "a", str(folder), dry_run=True).as_result()
    assert (foretold.data["to_embed"]["texts"], foretold.data["to_embed"]["timed"]) == (3, True)
    assert any("3 texts to embed" in note for note in foretold.notes)
    embedded.clear()
    run(tmp_path / "a", str(folder))
    assert run(tmp_path / "b", str(folder), "second", dry_run=True).to_embed is None
    run(tmp_path / "b", str(folder), "second")
    assert sorted(embedded) == ["heparin", "lactate", "urine"]
    assert answers(tmp_path / "a") == answers(tmp_path / "b")


def test_one_run_never_mixes_the_vectors_of_two_encoders(tmp_path):
    write_tiny_encoder(folder := tmp_path / "encoder")
    run(tmp_path / "run", str(folder))
    with (folder / "model.safetensors").open("ab") as weights:
        weights.write(b"more")
    with pytest.raises(InputError, match="change to file encoder/model"):
        run(tmp_path / "run", str(folder))


def test_a_dry_run_downloads_no_encoder(tmp_path, monkeypatch):
    monkeypatch.setattr(encoders, "_download", lambda *_: pytest.fail("It began a download."))
    foretold = run(tmp_path / "run", "nobody/not-on-this-machine", dry_run=True).to_embed
    assert (foretold.texts, foretold.timed) == (3, False)
    assert "once downloaded" in str(foretold)
