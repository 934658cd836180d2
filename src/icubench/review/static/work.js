// A reviewer's list, and the way back to where they stopped.

const STATE_MARKS = { new: "", begun: "… ", done: "✓ " };

function workPage({ person, items }) {
  const done = items.filter((item) => item.state === "done").length;
  const latest = items.filter((item) => item.saved_at).sort((a, b) => a.saved_at.localeCompare(b.saved_at)).at(-1);
  const next = [...items.slice(Math.max(0, items.indexOf(latest))), ...items].find((item) => item.state !== "done");
  loadAhead(next);
  return el("div", { class: "narrow" }, el("h2", {}, `Welcome, ${person}`),
    [...new Set(items.map((item) => item.view))].map((view) => el("p", {}, ITEM_VIEWS[view].introduction)),
    el("p", {}, "Everything is saved as you go. Other reviewers cannot see your answers, and you cannot see theirs."),
    el("div", { class: "tools" }, next
      ? keyed("Ctrl+Enter", { class: "primary", onclick: () => { location.hash = `item/${next.id}`; } }, latest ? "Continue" : "Start")
      : el("b", {}, "You have finished. Thank you. You can still change any answer below."),
    progressBar(done, items.length)),
    itemLinks(items));
}

function itemLinks(items) {
  return el("div", { class: "subjects" }, [...Map.groupBy(items, (item) => item.subject)].map(([subject, itsItems]) =>
    el("div", {}, el("h4", {}, subject), itsItems.map((item) =>
      el("a", { class: `item-link ${item.state}`, href: `#item/${item.id}` }, STATE_MARKS[item.state], item.title)))));
}
