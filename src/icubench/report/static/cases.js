// The list of cases, its filters, and the way from a row to its case.
// All state is in the address, so a case can be linked to and the back button works.

const CASES_PER_PAGE = 40, MOST_FLAGS = 3;
const GAPS = ["", "answers only", "not in this file"];
// Each benchmark's script adds a view here: view(answer, { answers, record, prompts }, open) gives the nodes.
const CASE_VIEWS = {};

// load(name) gives a chunk, or null if the file leaves it out. Returns draw(URLSearchParams).
function caseViewer(root, route, load) {
  // A node's `data-key` names it across drawings, so that it can keep the focus, or stay open.
  const unfolded = new Set(), keyed = (key) => [...root.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key);
  let latest, shownPlace, usedKey;
  rememberPlaces(root);
  const noteUse = ({ target }) => {
    const { key, leadsTo } = target.closest("a, select")?.dataset ?? {};
    usedKey = leadsTo ?? key;
  };
  for (const event of ["click", "change"]) root.addEventListener(event, noteUse, true);
  return async (query) => {
    latest = query;
    const link = (changes) => `#${route}?${new URLSearchParams(
      Object.entries({ ...Object.fromEntries(query), ...changes }).filter(([, value]) => value !== ""))}`;
    const index = await load("index");
    const cases = index.rows ??= caseRows(index);
    const wanted = (name, values) => !query.get(name) || values.includes(query.get(name));
    const found = cases.filter((row) => wanted("who", [row.who]) && wanted("show", row.flags) && wanted("group", row.groups));
    const content = query.has("subject")
      ? await oneCase(index.view, cases, found, query, link, load) : caseList(cases, found, query, link);
    if (query !== latest) return;
    for (const folded of root.querySelectorAll("details[data-key]")) unfolded[folded.open ? "add" : "delete"](folded.dataset.key);
    show(root, content);
    for (const folded of root.querySelectorAll("details[data-key]")) folded.open = unfolded.has(folded.dataset.key);

    const place = `${query.get("subject")}/${query.get("page")}`, used = usedKey && keyed(usedKey);
    if (!returnToPlace(root)) {
      // Another item or system of the same subject is compared in place. Anything else starts at the top.
      if (place !== shownPlace || !(usedKey || query.has("subject"))) scrollTo(0, 0);
      focusOn(used || keyed("start"));
      if (used?.closest("tbody")) used.scrollIntoView({ block: "center" });
    }
    [shownPlace, usedKey] = [place, undefined];
  };
}

// Whole cases come first, then those that the file holds in part, then those that it has no room for.
function caseRows(index) {
  const partial = new Set(index.partial), absent = new Set(index.absent);
  const rows = index.cases.map(([who, subject, item, repeat, title, flags, groups, harms], number) =>
    ({ who, subject, item, repeat, title, flags, groups, harms, number, gap: absent.has(subject) ? 2 : Number(partial.has(subject)) }));
  return rows.sort((a, b) => a.gap - b.gap);
}

function caseAddress({ who, subject, item, repeat }) {
  return { subject, item, of: who, repeat };
}

// At either end it stays, without an address, so that the keyboard's place is not lost.
function stepLink(key, label, href) {
  return el("a", { "data-key": key, ...href ? { href } : { tabindex: 0, role: "link", "aria-disabled": "true" } }, label);
}

function caseList(cases, found, query, link) {
  const page = Number(query.get("page") ?? 0), start = page * CASES_PER_PAGE;
  const filter = (name, label, values) => el("label", {}, label,
    el("select", { name, "data-key": name, onchange: (event) => { location.hash = link({ [name]: event.target.value, page: "" }); } },
      [...new Set(["", ...values, query.get(name) ?? ""])].map((value) =>
        el("option", { value, selected: value === query.get(name) }, value || "all"))));
  const rows = found.slice(start, start + CASES_PER_PAGE).map((row) => el("tr", {},
    el("td", {}, row.gap === 2 ? row.title : el("a", { href: link(caseAddress(row)), "data-key": `case ${row.number}` }, row.title),
      row.repeat > 1 && ` (repeat ${row.repeat})`, row.gap > 0 && el("small", { class: "gap" }, GAPS[row.gap])),
    el("td", {}, row.who), el("td", {}, flagTags(row, query.get("show"))),
    el("td", { class: "quiet" }, row.groups.join(" · "))));
  const count = (some) => some.length.toLocaleString("en"), byGap = GAPS.map((_, gap) => found.filter((row) => row.gap === gap));
  const pages = () => found.length > CASES_PER_PAGE && [
    stepLink("previous page", "← Previous page", page > 0 && link({ page: page - 1 })),
    stepLink("next page", "Next page →", start + CASES_PER_PAGE < found.length && link({ page: page + 1 }))];
  return [
    el("p", { class: "tally", tabindex: -1, role: "status", "data-key": "start" },
      el("b", {}, `${count(found)} ${found.length === 1 ? "case" : "cases"}`),
      byGap[0].length < found.length &&
        `: ${byGap.flatMap((some, gap) => some.length ? [`${count(some)} ${GAPS[gap] || "whole"}`] : []).join(", then ")}`),
    el("div", { class: "tools" }, filter("who", "System", cases.map((row) => row.who)),
      filter("show", "Show", [...new Set(cases.flatMap((row) => row.flags))].sort()),
      filter("group", "Group", cases.flatMap((row) => row.groups)), pages()),
    el("table", { class: "case-list" },
      el("thead", {}, el("tr", {}, ["Case", "System", "What went wrong", "Group"].map((name) => el("th", {}, name)))),
      el("tbody", {}, rows)),
    el("div", { class: "tools" }, pages()),
  ];
}

// The gravest few, and always the one that was asked for.
function flagTags({ flags, harms }, asked) {
  const shown = flags.filter((flag, place) => place < MOST_FLAGS || flag === asked);
  return [shown.map((flag) => tag(flag, flags.indexOf(flag) < harms ? "bad" : flag === asked ? "noted" : "")),
    shown.length < flags.length && el("small", { title: flags.join(", ") }, `+${flags.length - shown.length}`)];
}

async function oneCase(view, cases, found, query, link, load) {
  const subject = query.get("subject");
  const here = (row) => row.item === query.get("item") && row.repeat === Number(query.get("repeat"));
  const alike = cases.filter((row) => row.subject === subject && here(row));
  const current = alike.find((row) => row.who === query.get("of"));
  // After a change of system the case may be none of those listed, and keeps the place of the one that is.
  const place = found.indexOf(found.includes(current) ? current : alike.find((row) => found.includes(row)));
  const page = place < 0 ? query.get("page") ?? "" : Math.floor(place / CASES_PER_PAGE) || "";
  const back = el("a", { href: link({ subject: "", item: "", of: "", repeat: "", page }), "data-leads-to": `case ${found[place]?.number}` }, "↑ All cases");
  if (!current) return [back, el("p", {}, "There is no such case.")];

  const [answers, record, prompts] = await Promise.all(["answers", "record", "prompts"].map((kind) => load(`${kind}/${subject}`)));
  const answer = answers?.answers.find((said) => said.who === current.who && here(said));
  const step = (key, label, row) => stepLink(key, label, place >= 0 && row?.gap < 2 && link(caseAddress(row)));
  const open = (item) => { location.hash = link({ item }); };
  return [
    el("h3", { class: "case-title", tabindex: -1, "data-key": "start" }, current.title),
    el("div", { class: "tools" }, back, step("previous", "← Previous", found[place - 1]), step("next", "Next →", found[place + 1]),
      el("label", {}, "System", el("select", { "data-key": "of", onchange: (event) => { location.hash = link({ of: event.target.value }); } },
        alike.map((row) => el("option", { value: row.who, selected: row === current }, row.who))))),
    el("p", { class: "flags" }, flagTags(current, query.get("show"))),
    answer ? CASE_VIEWS[view](answer, { answers, record, prompts }, open) : leftOut("this case"),
  ];
}
