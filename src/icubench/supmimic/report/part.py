"""The report's part on a SUP-MIMIC benchmark."""

from collections.abc import Sequence

from icubench.report import provenance
from icubench.report.blocks import Part, counted, listed, section
from icubench.report.entrants import Scored, entrants_of
from icubench.report.leaderboard import floor_grid, leaderboard, skill_columns
from icubench.report.sharing import Sharing
from icubench.supmimic.building.balance import UNBALANCED
from icubench.supmimic.report import results
from icubench.supmimic.report.cases import pair_cases
from icubench.supmimic.report.reviewers import reviewers_section
from icubench.supmimic.scoring import Scores
from icubench.supmimic.systems import TRIVIAL

_PAPER_K = 20
_BA = {"balanced": "balanced", "natural": "at natural prevalence", "positive": "all positive"}
_SKILL = (
    "Skill is a score less its floor: the score of the same system's answers when given to other "
    "patients who were asked about the same diagnosis."
)
_WITHHELD = (
    "The benchmark was built with warnings. They may describe small groups, so they are left out "
    "here; `icubench score` prints them."
)


def supmimic_part(swept: Sequence[Scored[Scores]], sharing: Sharing) -> Part:
    """The runs' benchmarks may differ in K alone. The K nearest the paper's is the main one."""
    main_k = min(map(results.top_features, swept), key=lambda k: abs(k - _PAPER_K))
    runs = [scored for scored in swept if results.top_features(scored) == main_k]
    benchmark, entrants = runs[0].scores.benchmark, entrants_of(runs)
    details = benchmark.manifest.details
    skills = skill_columns(runs[0].scores, results.HEADLINES)
    board = leaderboard(
        entrants,
        [*skills, *results.HEADLINES],
        rank_by=skills[0],
        not_competing=TRIVIAL,
        caption="Brackets are 95% intervals over diagnoses. BA asks about single patients, DDT "
        "about look-alike pairs that differ in the diagnosis, and DCT about unlike pairs that "
        "share it. PDRA is the share of pairs with both answers right; SRS (SUP-MIMIC Robustness "
        "Score) and ADR (Average Diagnostic Robustness) sum up all three. 'yes', 'no' and 'coin' "
        "are the trivial baselines.",
    )
    items = {result.item for e in entrants for result in e.scores.results[e.system]}
    diagnoses = counted(len({item.diagnosis for item in items}), "diagnoses")
    extent = f"{counted(len(items), 'items')} of {diagnoses}"
    facts = {
        "Data": sharing.description,
        "Scored": extent,
        "Clock": str(benchmark.manifest.settings.get("clock") or "not stated"),
        "Labels": details["labels"],
        **({"BA": _BA[str(mix)]} if (mix := benchmark.manifest.settings.get("ba_labels")) else {}),
        "Pairs mined on": f"{main_k} of {len(benchmark.columns):,} features",
        **provenance.changed_settings(runs, {}),
    }
    # The build's warnings name diagnoses together with how few patients they have.
    built = details["warnings"]
    uses_admission_codes = benchmark.manifest.settings.get("admission_codes")
    shown = [warning for warning in built if sharing.shows_cases or warning.startswith(UNBALANCED)]
    return Part(
        title="SUP-MIMIC",
        facts=facts,
        leaderboard=board.grid,
        findings=board.findings,
        warnings=[
            *sharing.warnings,
            *([results.ADMISSION_CODES] if uses_admission_codes else []),
            *shown,
            *([_WITHHELD] if shown != built else []),
            *provenance.cautions(runs, entrants, "diagnoses"),
        ],
        notes=provenance.notes_of(runs, but_for=built),
        sections=[
            *section("Skill", _SKILL, floor_grid(entrants, skills)),
            *results.main_table(entrants),
            *reviewers_section(benchmark, entrants, sharing),
            *results.chapters(entrants, sharing),
            *results.thresholds(entrants),
            *results.scaling(entrants),
            *results.failure_modes(entrants),
            *results.sweep(swept),
            *section("Paired tests", "The tests behind the first screen.", board.tests),
            *section("Runs", "Every call is accounted for.", provenance.run_grid(entrants)),
        ],
        methods=(
            f"We evaluated {listed([entrant.name for entrant in entrants])} "
            f"on SUP-MIMIC (arXiv 2608.29582), using {extent} ({sharing.access.value} data; "
            f"clock: {facts['Clock']}; labels: {details['labels']}). Look-alike (DDT) and unlike "
            f"(DCT) pairs were mined on {facts['Pairs mined on']} for each diagnosis. Each request "
            "showed one patient. "
            + (f"BA was {facts['BA']}. " if "BA" in facts else "")
            + "ADR and SRS follow Equations 6 and 9 of the paper. "
            f"A failed or unparsable reply counted as a wrong answer. {_SKILL} "
            + provenance.model_methods(runs, "diagnoses", {})
        ),
        measures={entrant.name: entrant.measures for entrant in entrants if sharing.shows_cases},
        cases=pair_cases(entrants) if sharing.shows_cases else None,
    )
