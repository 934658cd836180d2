// The coordinator's overview: links, progress, agreement, disagreements and export.

// `ondisputes(list)` is called once agreement has been worked out, which can take a while.
async function overviewPage({ items }, ondisputes) {
  const progress = await request("progress");
  const finishers = (item) => (progress.finished_by[item.id] ?? []).length;
  const wanted = progress.team.reduce((sum, reviewer) => sum + reviewer.of, 0) / items.length;
  const state = (item) => finishers(item) >= Math.floor(wanted) ? "done" : finishers(item) ? "begun" : "new";
  const results = el("div", { id: "results" }, el("p", { class: "quiet" }, "Comparing the answers…"));
  request("results").then((found) => {
    ondisputes(found.disputes);
    show(results, resultView(found), disputeList(found.disputes, items));
  }, (error) => show(results, el("p", { class: "warning" }, error.message)));
  const card = (title, ...content) => el("section", { class: "card" }, el("h2", {}, title), content);
  return el("div", { class: "narrow overview" },
    card("Reviewers", el("p", { class: "lead" }, "Send each reviewer their own link, privately: it is their password. Keep yours to yourself."),
      location.protocol === "http:" && el("p", { class: "caption" },
        "These links work on this computer. For other computers, the manual (docs/review.md) describes a tunnel and TLS."),
      plainTable(["Reviewer", "Finished", "Link"], progress.team.map(({ name, secret, done, of }) =>
        [name, progressBar(done, of), copyable(new URL(`../${secret}/`, location).href)]))),
    card("Results so far", results),
    card("Export", exportForm(progress.export)),
    el("details", {}, el("summary", {}, `All ${items.length} items, with the reviewers' answers`),
      itemLinks(items.map((item) => ({ ...item, state: state(item) })))));
}

function copyable(text) {
  const copy = async (event) => {
    const button = event.currentTarget;
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  };
  return el("span", { class: "copyable" }, el("code", {}, text), el("button", { type: "button", onclick: copy }, "Copy"));
}

function resultView({ text, tables, notes, data }) {
  return [text && el("p", {}, text),
    data.commands && [el("p", {}, "To use it, run:"), data.commands.map((command) => el("p", {}, copyable(command)))],
    tables.map((table) => [el("h4", {}, table.title), plainTable(table.columns, table.rows)]),
    notes.length > 0 && el("p", { class: "caption" }, notes.join(" "))];
}

function disputeList(disputes, items) {
  if (!disputes.length) return null;
  const open = disputes.filter((dispute) => !dispute.settled);
  const row = ({ id, about, settled, reopened }) => {
    const { subject, title } = items.find((item) => item.id === id);
    return [el("a", { href: `#item/${id}` }, `${subject} · ${title}`), about.join(", ") || "Nothing",
      reopened ? tag("changed since you decided", "bad") : settled ? tag("adjudicated", "good") : tag("open")];
  };
  const reopened = disputes.filter((dispute) => dispute.reopened);
  return [el("h4", {}, "Disagreements and your decisions"),
    reopened.length > 0 && el("p", { class: "warning" },
      `Decisions that no longer count, because a reviewer has changed an answer since: ${reopened.length}. Finish them again.`),
    el("div", { class: "tools" },
      open.length > 0 && el("button", { class: "primary", onclick: () => { location.hash = `item/${open[0].id}`; } }, "Adjudicate"),
      progressBar(disputes.length - open.length, disputes.length),
      el("span", { class: "quiet" }, "Optional: what is in dispute is otherwise dropped.")),
    el("div", { class: "disputes" }, plainTable(["Item", "They differ on", ""], disputes.toSorted((a, b) => b.reopened - a.reopened).map(row)))];
}

// The study words what it offers: a `name` to give, and `boxes` as [field, label, ticked].
function exportForm({ trial, name, name_label, boxes = [] }) {
  const outcome = el("div", { id: "exported", role: "status" });
  const box = (field, label, checked) => el("label", {}, el("input", { type: "checkbox", name: field, checked }), " ", label);
  async function submit(event) {
    event.preventDefault();
    const body = Object.fromEntries(new FormData(event.target));
    show(outcome, el("p", { class: "quiet" }, "Saving…"));
    try {
      show(outcome, resultView(await request("export", { method: "POST", body })));
    } catch (error) {
      show(outcome, el("p", { class: "warning" }, error.message));
    }
  }
  return [el("form", { onsubmit: submit },
    name && el("label", {}, `${name_label} `, el("input", { name: "name", value: name, required: true })),
    boxes.map((offered) => box(...offered)),
    trial ? el("p", { class: "quiet" }, "This is a trial, so the export is marked as test answers.")
      : box("clinicians", [el("b", {}, "Clinicians gave these answers."), " Without this, they are marked as test answers."]),
    el("button", { class: "primary" }, "Export")), outcome];
}
