// The list of cases, its filters, and the way from a row to its case.
// All state is in the address, so a case can be linked to and the back button works.

const CASES_PER_PAGE = 40;
// Each benchmark's script adds a view here: view(answer, { answers, record, prompts }, open) gives the nodes.
const CASE_VIEWS = {};

// load(name) gives a chunk, or null if the file leaves it out. Returns draw(URLSearchParams).
function caseViewer(root, route, load) {
  let latest, shownPlace;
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
    show(root, content);
    // Another window or system of the same stay is compared in place. Anything else starts at the top.
    const place = `${query.get("subject")}/${query.get("page")}`;
    if (place !== shownPlace) scrollTo(0, 0);
    shownPlace = place;
  };
}

// Cases that the file has no room for are listed last.
function caseRows(index) {
  const absent = new Set(index.absent);
  return index.cases.map(([who, subject, item, repeat, title, flags, groups]) =>
    ({ who, subject, item, repeat, title, flags, groups, absent: absent.has(subject) })).sort((a, b) => a.absent - b.absent);
}

function caseAddress({ who, subject, item, repeat }) {
  return { subject, item, of: who, repeat };
}

function caseList(cases, found, query, link) {
  const page = Number(query.get("page") ?? 0), start = page * CASES_PER_PAGE;
  const filter = (name, label, values) => el("label", {}, label,
    el("select", { name, onchange: (event) => { location.hash = link({ [name]: event.target.value, page: "" }); } },
      [...new Set(["", ...values, query.get(name) ?? ""])].map((value) =>
        el("option", { value, selected: value === query.get(name) }, value || "all"))));
  const rows = found.slice(start, start + CASES_PER_PAGE).map((row) => el("tr", {},
    el("td", {}, row.absent ? row.title : el("a", { href: link(caseAddress(row)) }, row.title),
      row.repeat > 1 && ` (repeat ${row.repeat})`, row.absent && el("small", {}, " not in this file")),
    el("td", {}, row.who), el("td", {}, row.flags.map((flag) => tag(flag, flag === "harmful" ? "bad" : ""))),
    el("td", { class: "quiet" }, row.groups.join(" · "))));
  const count = (some) => some.length.toLocaleString("en"), present = found.filter((row) => !row.absent);
  return [
    el("div", { class: "tools" }, filter("who", "System", cases.map((row) => row.who)),
      filter("show", "Show", cases.flatMap((row) => row.flags)), filter("group", "Group", cases.flatMap((row) => row.groups)),
      el("b", {}, `${count(found)} ${found.length === 1 ? "case" : "cases"}`),
      present.length < found.length && el("span", { class: "quiet" }, `This file holds the first ${count(present)}.`)),
    el("div", { class: "scroll" }, el("table", {},
      el("thead", {}, el("tr", {}, ["Case", "System", "What went wrong", "Group"].map((name) => el("th", {}, name)))),
      el("tbody", {}, rows))),
    el("div", { class: "tools" }, page > 0 && el("a", { href: link({ page: page - 1 }) }, "← Previous page"),
      start + CASES_PER_PAGE < found.length && el("a", { href: link({ page: page + 1 }) }, "Next page →")),
  ];
}

async function oneCase(view, cases, found, query, link, load) {
  const subject = query.get("subject");
  const here = (row) => row.item === query.get("item") && row.repeat === Number(query.get("repeat"));
  const alike = cases.filter((row) => row.subject === subject && here(row));
  const current = alike.find((row) => row.who === query.get("of"));
  const back = el("a", { href: link({ subject: "", item: "", of: "", repeat: "" }) }, "↑ All cases");
  if (!current) return [back, el("p", {}, "There is no such case.")];

  const [answers, record, prompts] = await Promise.all(["answers", "record", "prompts"].map((kind) => load(`${kind}/${subject}`)));
  const answer = answers?.answers.find((said) => said.who === current.who && here(said));
  const place = found.indexOf(current);
  const step = (label, row) => place >= 0 && row && el("a", { href: link(caseAddress(row)) }, label);
  const open = (item) => { location.hash = link({ item }); };
  return [
    el("div", { class: "tools" }, back, step("← Previous", found[place - 1]), step("Next →", found[place + 1]),
      el("label", {}, "System", el("select", { onchange: (event) => { location.hash = link({ of: event.target.value }); } },
        alike.map((row) => el("option", { value: row.who, selected: row === current }, row.who))))),
    el("h3", { class: "case-title" }, current.title),
    answer ? CASE_VIEWS[view](answer, { answers, record, prompts }, open) : leftOut("this case"),
  ];
}
