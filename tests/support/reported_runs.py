"""Runs of every kind for a report, from a scripted model that also writes hostile text."""

import random
import re

from icubench import api
from support.damage import add_details
from support.fake_server import serve

HOSTILE = r"=1+1 </script><img src=x onerror=alert(1)> $\frac{a}{b}$ \input{x} | *y*"
ADVICE = ["Give heparin", "Give furosemide", "Give metoprolol", "Give potassium", "Give lorazepam"]
PROBLEMS = ["Sepsis", "Acute kidney injury", "Shock", "Respiratory failure", "Anaemia"]


def scripted(request):
    draw = random.Random(request.body["model"] + request.text)
    cited = list(map(int, re.findall(r"\[(\d+)\]", request.user)[-2:]))

    def findings(names):
        return [{"name": n, "reason": HOSTILE, "evidence": cited} for n in draw.sample(names, 3)]

    match request.reply_type:
        case "AssessmentReply" if draw.random() < 0.05:
            return "no JSON here"
        case "AssessmentReply":
            status = draw.choice(["stable", "stable", "improving", "deteriorating"])
            problems = findings([*PROBLEMS, HOSTILE])
            return {"reason": HOSTILE, "evidence": cited, "status": status, "problems": problems}
        case "RecommendationReply":
            return {"actions": findings(ADVICE), "red_flags": findings(ADVICE)}
        case "Verification":
            chance = round(draw.random(), 2)
            verdict = "yes" if chance >= 0.5 else "no"
            return {"rationale": HOSTILE, "verdict": verdict, "probability": chance}
    return None


def make_runs(store, folder, *, stays, until):
    """Fills `folder / "runs"`."""
    realicu, supmimic, probe, runs = (folder / n for n in ("realicu", "supmimic", "probe", "runs"))
    api.realicu_build(store, out=realicu, size=stays)
    api.realicu_label(realicu, by="rules")
    api.realicu_probe(realicu, kind="contraindication", out=probe)
    api.supmimic_build(store, out=supmimic, adapt=True, size=4)
    with serve(scripted) as server:
        options = {"base_url": server.url, "price": "1,4"}
        asking = {"model": "openai/scripted", **options}
        systems = "local,icu-evo,icu-evo-no-trends,majority,rules"
        api.run(realicu, out=runs / "realicu", system=systems, until=until, **asking)
        api.run(probe, out=runs / "probe", system="local,rules", **asking)
        api.supmimic_sweep(supmimic, out=runs, top_features="5,10")
        for name, size, group in (("small", 7, "general"), ("large", 70, HOSTILE)):
            run = runs / name
            api.run(supmimic, out=run, system="model,forest", model=f"openai/{name}", **options)
            add_details(run, model_size=size, model_group=group)
        for run in ("realicu", "small"):
            api.score(runs / run, matcher="words", judge="openai/judge", **options)
    api.score(runs / "probe", matcher="words")
    return runs
