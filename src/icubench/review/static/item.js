// The frame around any item: moving between items, finishing, and earlier versions.

// Each study's script adds its own views. `draw` gives the nodes, `gap` says what an answer still lacks, and `introduction`
// greets the reviewer, and `keys` adds to the help. With `hasRecord`, a subject's items share a long record; with
// `hasDisputes`, the coordinator rules.
const ITEM_VIEWS = {};
const subjectRecord = remembered((subject, id) => request(`items/${id}/record`));

function recordOf(item) {
  return ITEM_VIEWS[item?.view]?.hasRecord ? subjectRecord(item.subject, item.id) : null;
}

function loadAhead(item) {
  recordOf(item)?.catch(() => {});  // a failure shows when the item is opened
}

// `items` are those to move between. Returns the page's content and its answer sheet.
async function itemPage(id, items, { owner, isCoordinator, reopen }) {
  const place = items.findIndex((item) => item.id === id);
  const [question, record] = await Promise.all([request(`items/${id}`), recordOf(items[place])]);
  loadAhead(items[place + 1]);

  const sheet = await Sheet.open(owner, question, reopen), { answer } = sheet;
  const { draw: view, gap, hasRecord, keys } = ITEM_VIEWS[question.view];
  const readOnly = isCoordinator && !question.rules;
  const hint = el("span", { class: "hint", role: "status" }), content = el("div", { class: "item" });
  const advice = question.rules && el("p", { class: "warning" });
  const isOutdated = () => question.rules && !question.bases.includes(answer.body.basis);

  function showState() {
    const lacking = answer.done && gap(answer.body, question);
    show(hint, answer.done && !isOutdated() && tag("✓ Finished", "good"), lacking && tag(lacking, "bad"));
  }

  // A finished answer stays finished while it is edited, so no view may let an edit make it invalid.
  function changed({ finish: finishing = false } = {}) {
    sheet.changed();
    showState();
    if (finishing) finish();
  }

  async function finish() {
    const lacking = gap(answer.body, question);
    if (lacking) return show(hint, tag(lacking, "bad"));
    answer.done = sheet.wasFinishedHere = true;
    if (question.rules) answer.body.basis = question.blank.basis;  // the answers that were on the page
    changed();
    const next = [...items.slice(place + 1), ...items.slice(0, place)].find((item) => item.state !== "done");
    stage.inert = true;  // a key meant for the next item must not change this one
    if (await sheet.flush()) location.hash = next ? `item/${next.id}` : "";
    else stage.inert = sheet.isCutOff;
  }

  function draw() {
    show(content, view(question, answer.body, changed, record, readOnly));
    for (const form of content.querySelectorAll("fieldset")) form.disabled = readOnly;
    if (advice) {
      show(advice, isOutdated()
        ? "A reviewer has changed their answer since you decided, so your decision does not count until you finish it again. Lines marked + are not in it."
        : "What the reviewers agree on is filled in. Decide the rest; lines marked + are dropped unless you click them.");
    }
    showState();
  }

  const step = (key, label, item) =>
    keyed(key, { disabled: !item, "data-repeats": "", onclick: () => { location.hash = `item/${item.id}`; } }, label);
  const restore = ({ done, body }) => { Object.assign(answer, { done, body }); draw(); changed(); };
  draw();
  return {
    sheet,
    nodes: [
      el("div", { class: "tools item-bar" }, el("a", { href: "#" }, isCoordinator ? "↑ Overview" : "↑ My list"),
        el("b", {}, hasRecord ? `${question.subject} · ${question.title}` : question.title),
        !readOnly && progressBar(items.filter((item) => item.state === "done").length, items.length), hint,
        !readOnly && earlierVersions(sheet, restore), keyed("?", { onclick: () => showHelp(keys) }, "Help"),
        step("[", "Previous", items[place - 1]), step("]", "Next", items[place + 1]),
        !readOnly && keyed("Ctrl+Enter", { class: "primary", onclick: finish }, "Finish")),
      advice, content],
  };
}

function earlierVersions(sheet, restore) {
  const dialog = document.querySelector("#help");
  const row = (saved) => [saved.version, new Date(saved.saved_at).toLocaleString(), saved.done ? "finished" : "draft",
    el("button", { onclick: () => { dialog.close(); restore(saved); } }, "Go back to this")];
  return el("button", {
    onclick: async () => {
      if (!await sheet.flush()) return;
      const versions = (await request(`${sheet.path}/history`)).reverse();
      if (sheet !== sheetOnStage) return;
      show(dialog, el("h2", {}, "Earlier versions"),
        el("p", { class: "lead" }, "Going back adds a version, finished or a draft as it was then. None is ever deleted."),
        versions.length ? plainTable(["Version", "Saved", "State", ""], versions.map(row)) : el("p", {}, "Nothing has been saved yet."),
        el("p", {}, el("button", { onclick: () => dialog.close() }, "Close"))).showModal();
    },
  }, "History");
}
