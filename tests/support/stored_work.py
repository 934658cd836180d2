"""One of everything that icubench stores, for tests that damage it."""

import shutil
from functools import cache

from icubench import api
from icubench.supmimic.dataset import open_benchmark
from icubench.supmimic.validation import read_validation
from icubench.systems import memory_after
from support.saved_work import STAY


class Work:
    """A folder of work, with the commands that make it and read it."""

    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        self.served = {"base_url": server.url, "price": (1, 4)}
        self.encoder = str(folder.with_name("encoder"))
        self.page = folder.with_name("report.html")

    def makers(self):
        """By folder, in order."""
        at, asking = self.folder, {"model": "openai/scripted", **self.served}
        store, realicu, runs = at / "store", at / "realicu", at / "runs"
        few_items = {"size": 2, "pairs": 1, "ba_items": 2, "adapt": True, "split": "all"}
        memories = {"system": "rag,icu-evo", "retriever": self.encoder, "until": 6}
        return {
            "store": lambda: api.ingest(at.with_name("raw"), out=store),
            "realicu": lambda: api.realicu_build(store, out=realicu, stays=[STAY, 70000011]),
            "realicu/sample": lambda: api.realicu_sample(realicu, name="sample", per_stay=2),
            "realicu/rules": lambda: api.realicu_label(realicu, by="rules"),
            "realicu/oracle": lambda: api.realicu_label(
                realicu, by="openai/scripted", windows="sample", **self.served
            ),
            "probe": lambda: api.realicu_probe(
                realicu, kind="contraindication", out=at / "probe", size=1
            ),
            "supmimic": lambda: api.supmimic_build(store, out=at / "supmimic", **few_items),
            "runs/realicu": lambda: api.run(realicu, out=runs / "realicu", **memories, **asking),
            "runs/sampled": lambda: api.run(
                realicu, out=runs / "sampled", windows="sample", **asking
            ),
            "runs/probe": lambda: api.run(at / "probe", out=runs / "probe", **asking),
            "runs/supmimic": lambda: api.run(at / "supmimic", out=runs / "supmimic", **asking),
        }

    def score(self, run, **options):
        data = api.score(self.folder / "runs" / run, **{"matcher": "words", **options}).data
        return {key: data.get(key) for key in ("scores", "skill", "ceiling", "grades")}, [
            table["rows"] for table in data["tables"]
        ]

    def judge(self, run, **options):
        return self.score(run, judge="openai/scripted", **self.served, **options)

    def read(self, what):
        at, realicu = self.folder, self.folder / "realicu"
        asking = {"model": "openai/scripted", "retriever": self.encoder, **self.served}
        readings = {
            "store": lambda: api.timeline(at / "store", stay=STAY, until=2).data["events"],
            "new run": lambda: self.written(api.run, realicu, system="rules", until=4),
            "new labels": self.new_labels,
            "realicu": lambda: self.score("realicu", labels="rules"),
            "sampled": lambda: self.score("sampled", labels="oracle"),
            "probe": lambda: self.score("probe"),
            "supmimic": lambda: self.score("supmimic"),
            "judged matches": lambda: self.score("sampled", labels="oracle", matcher="judge"),
            "judge": lambda: self.judge("supmimic"),
            "cached matches": lambda: self.score("realicu", labels="rules", matcher=self.encoder),
            "cached replies": lambda: self.written(
                api.run, realicu, system="rag", until=6, **asking
            ),
            "memory": lambda: memory_after(at / "runs" / "realicu", stay=STAY, window=11),
            "report": lambda: api.report(at / "runs" / "probe", out=self.page).data["methods"],
            "cases": lambda: self.written(api.supmimic_export, at / "supmimic"),
            "texts": lambda: list(open_benchmark(at / "supmimic").texts()),
            "validation": lambda: read_validation(open_benchmark(at / "supmimic")),
        }
        return readings[what]()

    def written(self, command, source, **options):
        """The predictions or case files that a command writes into a new folder."""
        shutil.rmtree(out := self.folder.with_name("scratch"), ignore_errors=True)
        command(source, out=out, **options)
        return [path.read_bytes() for path in sorted(out.glob("*/*"))]

    def new_labels(self):
        api.realicu_label(self.folder / "realicu", by="rules", name="again", windows="sample")
        return [path.read_bytes() for path in sorted(self.folder.glob("realicu/again/labels/*"))]

    def files(self):
        return sorted(path for path in self.folder.rglob("[!.]*") if path.is_file())

    def keep(self):
        self.kept = {path: path.read_bytes() for path in self.files()}
        self.expected = cache(self._read_undamaged)

    def restore(self):
        shutil.rmtree(self.folder / "realicu" / "again", ignore_errors=True)
        for path in set(self.files()) - self.kept.keys():
            path.unlink()
        for path, content in self.kept.items():
            if not path.exists() or path.read_bytes() != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)

    def _read_undamaged(self, what):
        self.restore()
        return self.read(what)
