// Lists of free text, and citing: a click on an event attaches it to the line being worked on.

function citations(record, changed) {
  const texts = new Map(record.events.map(([id, hour, , text]) => [id, `${clock(hour)} ${text}`]));
  let target;
  const toggle = (id, to = target) => {
    const { evidence } = to.owner, place = evidence.indexOf(id);
    if (place < 0) evidence.push(id);
    else evidence.splice(place, 1);
    to.draw();
    changed();
  };
  // Makes `node` a line that can be cited for. `owner.evidence` holds its event ids.
  const attach = (node, owner) => {
    const chips = el("div", { class: "chips" });
    const line = {
      node, owner,
      draw: () => show(chips, owner.evidence.map((id) => el("button",
        { type: "button", class: "cite", title: "Remove this citation", onclick: () => toggle(id, line) }, `${texts.get(id) ?? `Event ${id}`} ×`))),
      choose: () => { target?.node.classList.remove("citing"); (target = line).node.classList.add("citing"); },
    };
    node.append(line.draw());
    node.addEventListener("focusin", line.choose);
    node.addEventListener("click", line.choose);
    if (!target) line.choose();
    return node;
  };
  return { toggle, attach };
}

// The last line is always an empty one, so whatever is typed is already part of the answer.
function findingList(question, body, part, { key, placeholder }, cite, changed) {
  const entries = body[part], lines = el("div", {}), options = `wordings-${part}`;
  const focusBlank = () => lines.lastChild.querySelector("input").focus();
  function addLine(entry) {
    const input = el("input", {
      value: entry.name, maxlength: 500, placeholder, "aria-label": placeholder, list: options, autocomplete: "off",
      oninput: () => {
        entry.name = input.value;
        if (!entries.includes(entry)) { entries.push(entry); addBlank(); }
        changed();
      },
      onkeydown: (event) => { if (event.key === "Enter" && !event.ctrlKey && !event.metaKey) focusBlank(); },
    });
    const remove = (event) => {
      event.stopPropagation();
      entries.splice(entries.indexOf(entry), 1);
      line.remove();
      focusBlank();
      changed();
    };
    const line = el("div", { class: "finding" }, input, el("kbd", {}, key),
      el("button", { type: "button", class: "remove", "aria-label": "Remove this line", onclick: remove }, "×"));
    lines.append(cite.attach(line, entry));
    return input;
  }
  function addBlank() {
    lines.querySelector("[data-key]")?.removeAttribute("data-key");
    addLine({ name: "", evidence: [] }).dataset.key = key;
  }
  function accept({ name, evidence }, button) {
    lines.lastChild.remove();
    entries.push({ name, evidence: [...evidence] });
    addLine(entries.at(-1));
    addBlank();
    button.remove();
    changed();
  }
  entries.forEach(addLine);
  addBlank();
  const offered = (question.suggestions?.[part] ?? []).filter((suggestion) => !entries.some((entry) => entry.name === suggestion.name));
  return [lines, el("datalist", { id: options }, question.wordings[part].map((value) => el("option", { value }))),
    offered.map((suggestion) => el("button", { type: "button", class: "suggestion", onclick: (event) => accept(suggestion, event.currentTarget) },
      `+ ${suggestion.name} `, el("small", {}, `from ${suggestion.by}`)))];
}
