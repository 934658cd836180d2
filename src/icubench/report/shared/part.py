"""The report's parts on shared files: for each benchmark, the sites side by side."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from icubench.core.estimates import estimate_text
from icubench.core.result import Cell
from icubench.report.blocks import Chart, Grid, Part, Row, Score, counted, listed, section
from icubench.report.charts import Labels
from icubench.report.shared.comparing import (
    Entry,
    Group,
    Pooling,
    first_few,
    groups_by_contestant,
    reasons_between,
    reasons_not_pooled,
)
from icubench.report.shared.facts import Value
from icubench.report.shared.file_format import MOST_HEADLINES, Headline
from icubench.report.shared.forest import Block, Site, forest

_FEW_SITES = 5
_SKILL = "Skill is a score less that of the same answers, given to other patients."
_DASHES = "A dash is a score that is undefined, or that rests on too few patients to be shared."
_KEY = (
    "A forest plot of 95% intervals. A filled square is pooled, and grows with its weight; an "
    "empty one is only compared. A diamond is the mean over sites."
)
_UNTESTED = "Systems are not tested against each other here, as a file holds no single answers."
_SPREAD = (
    "Tau is the standard deviation of the sites' true scores. I² is the share of their spread that "
    "chance does not explain, and p tests whether they differ at all (Cochran's Q)."
)
_METHODS = (
    "Each site scored its own runs with icubench and shared aggregates only. Results were pooled "
    "only if they had the same benchmark, scoring version, kind of labels, protocol, matcher, "
    "prompts, system, model and settings; of results from the same records, only the largest was "
    "counted. Pooled estimates are random-effects means with the Paule-Mandel variance between "
    "sites, and 95% Hartung-Knapp intervals whose variance factor was kept at 1 or more."
)
_NOTES = (
    "A shared file is its sender's word: nothing in it can be checked against the patients.",
    "Sites with different names and different stays are taken to have different patients, unless "
    "both draw on MIMIC-IV or both on eICU.",
)


def shared_parts(entries: Sequence[Entry]) -> list[Part]:
    by_benchmark: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_benchmark[entry.run.benchmark].append(entry)
    return [_part(title, found) for title, found in by_benchmark.items()]


def _part(title: str, entries: Sequence[Entry]) -> Part:
    contestants = groups_by_contestant(entries)
    groups = [group for found in contestants.values() for group in found]
    measures = _measures(entries)
    with_skill = {headline.key for headline in measures if headline.table == "skill"}
    scores = [h for h in measures if h.table == "scores" and h.key in with_skill]
    main = [headline for headline in measures if headline not in scores]
    pooled = [(group, headline, group.pooling(headline)) for group in groups for headline in main]
    poolings = [(group, headline, found) for group, headline, found in pooled if found]
    reasons = {name: list(reasons_not_pooled(found)) for name, found in contestants.items()}
    sites = counted(len({entry.site for entry in entries}), "sites")
    plots = [plot for headline in main if (plot := _forest(groups, headline))]
    return Part(
        title=f"{title} across sites",
        scope=f"{first_few(contestants)}, as run and scored at {sites}: "
        f"{first_few(entry.site for entry in entries)}.",
        pictures=plots,
        resampled="each site's own data; a pooled one is from a random-effects model",
        findings=[
            *filter(None, (_finding(group, main) for group in groups)),
            *reasons_between(contestants),
            *_said_once(reasons),
            *([_UNTESTED] if len(contestants) > 1 else []),
        ],
        warnings=[
            *_cautions(entries),
            *_few_sites([len(found.entries) for _, _, found in poolings]),
        ],
        notes=_NOTES,
        sections=[
            *section(
                "Sites side by side",
                _SKILL,
                *plots,
                _grid("Skill and harm by site", groups, main, _DASHES),
                _spread_grid(poolings),
                _grid("Scores by site", groups, scores, _DASHES) if scores else None,
            ),
            *section(
                "What each site ran",
                "As its file states it.",
                _runs_grid(groups),
                _settings_grid(groups),
            ),
        ],
        methods=f"We compared {sites} on {title}. {_METHODS}",
    )


def _measures(entries: Sequence[Entry]) -> list[Headline]:
    """Those that some site has a score for. Its labels can give a measure another title."""
    found: dict[object, list[Headline]] = defaultdict(list)
    for entry in entries:
        for headline in filter(entry.row, entry.run.headlines):
            found[headline.table, headline.key].append(headline)
    merged = []
    for alike in list(found.values())[:MOST_HEADLINES]:
        titles = list(dict.fromkeys(headline.title for headline in alike))
        merged.append(alike[0].model_copy(update={"title": listed(titles[:2], "or")}))
    return merged


def _title(headline: Headline) -> str:
    title = f"skill in {headline.title}" if headline.table == "skill" else headline.title
    return title[:1].upper() + title[1:]


def _grid(title: str, groups: Sequence[Group], shown: Sequence[Headline], caption: str) -> Grid:
    rows: list[Row] = []
    for group in groups:
        for entry in group.entries:
            cells = [Score(row.estimate) if row else None for row in map(entry.row, shown)]
            rows.append([group.name, entry.site, entry.run.patients, *cells])
        if any(poolings := list(map(group.pooling, shown))):
            patients = sum(entry.run.patients for entry in group.counted)
            cells = [Score(found.estimate) if found else None for found in poolings]
            rows.append([group.name, "Pooled", patients, *cells])
    return Grid(title, ["System", "Site", "Patients", *map(_title, shown)], rows, caption)


def _forest(groups: Sequence[Group], headline: Headline) -> Chart | None:
    blocks = []
    for look, group in enumerate(groups):
        pooling = group.pooling(headline)
        weights = dict(zip(pooling.entries, pooling.pooled.weights, strict=True)) if pooling else {}
        sites = [
            Site(entry.site, row.estimate, weights.get(entry))
            for entry in group.entries
            if (row := entry.row(headline))
        ]
        block = Block(group.name, look if group.entries[0].system.calls else None, sites, None)
        if pooling:
            label = f"Pooled (I² = {pooling.pooled.i_squared:.0%})"
            block = block._replace(pooled=pooling.estimate, pooled_label=label)
        blocks.append(block)
    title = _title(headline)
    return forest(Labels(f"{title}, by site", title, "", _KEY), blocks)


def _spread_grid(poolings: Sequence[tuple[Group, Headline, Pooling]]) -> Grid:
    rows: list[Row] = [
        [
            *(group.name, _title(headline), len(found.entries), Score(found.estimate)),
            *(found.pooled.tau, found.pooled.i_squared, found.pooled.p),
        ]
        for group, headline, found in poolings
    ]
    columns = ["System", "Measure", "Sites", "Pooled", "Tau", "I²", "p"]
    return Grid("How much the sites differ", columns, rows, _SPREAD)


def _finding(group: Group, shown: Sequence[Headline]) -> str | None:
    skills = (headline for headline in shown if headline.table == "skill")
    poolings = {h.title: found for h in skills if (found := group.pooling(h))}
    if not poolings:
        return None
    sites = {entry for found in poolings.values() for entry in found.entries}
    values = [f"{estimate_text(found.estimate)} in {title}" for title, found in poolings.items()]
    title, widest = max(poolings.items(), key=lambda item: item[1].pooled.tau)
    spread = (
        f"The sites differ most in {title}, by a standard deviation of {widest.pooled.tau:.3f} "
        f"(I² = {widest.pooled.i_squared:.0%})."
        if widest.pooled.tau
        else "The sites differ no more than chance would make them (I² = 0%)."
    )
    patients = sum(entry.run.patients for entry in sites)
    return (
        f"{group.name}, pooled over {len(sites)} sites and {patients:,} patients, has a skill of "
        f"{listed(values)}. {spread}"
    )


def _cautions(entries: Sequence[Entry]) -> Iterator[str]:
    by_site: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        by_site[entry.site] += entry.run.cautions
        if failed := sum(n for outcome, n in entry.system.outcomes.items() if outcome != "ok"):
            asked = sum(entry.system.outcomes.values())
            by_site[entry.site] += [f"{entry.contestant} failed {failed:,} of {asked:,} requests."]
    return _said_once(by_site)


def _said_once(sentences: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Each sentence, after the names of those it is about, unless it is about all."""
    subjects: dict[str, set[str]] = defaultdict(set)
    for subject, said in sentences.items():
        for sentence in said:
            subjects[sentence].add(subject)
    for sentence, found in subjects.items():
        is_about_all = len(found) == len(sentences)
        yield sentence if is_about_all else f"{first_few(sorted(found))}: {sentence}"


def _few_sites(sizes: Sequence[int]) -> Iterator[str]:
    if sizes and min(sizes) < _FEW_SITES:
        yield (
            f"With only {min(sizes)} sites, how much sites differ is poorly known, so a pooled "
            "interval can be wider than each site's own."
        )


def _runs_grid(groups: Sequence[Group]) -> Grid:
    rows: list[list[Cell]] = [
        [
            *(group.name, entry.site, _data(entry), _in_words(entry.run.extent)),
            entry.run.model.answered_by if entry.run.model and entry.system.calls else None,
            *(entry.system.calls, entry.run.fingerprints.benchmark, entry.run.run_by_icubench),
        ]
        for group in groups
        for entry in group.entries
    ]
    columns = ["System", "Site", "Data", "Extent", "Answered by", "Calls", "Benchmark", "icubench"]
    caption = "Runs with the same benchmark fingerprint had the same patients and labels at hand."
    return Grid("Runs by site", columns, rows, caption)


def _data(entry: Entry) -> str:
    return ", ".join(filter(None, (entry.run.dataset, entry.run.access.value)))


def _settings_grid(groups: Sequence[Group]) -> Grid:
    rows = [[group.name, _in_words(group.entries[0].conditions)] for group in groups]
    return Grid("Settings by system", ["System", "The same at all of its sites"], rows)


def _in_words(settings: Mapping[str, Value]) -> str:
    return "; ".join(
        name.replace("_", " ") + ("" if value is True else f": {value}")
        for name, value in settings.items()
        if value is not None and value is not False
    )
