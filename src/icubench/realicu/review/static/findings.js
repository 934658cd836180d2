// Lists of free text, and citing: an event that is picked is attached to the line being worked on.

function citations(record) {
  const texts = new Map(record.events.map(([id, hour, , text]) => [id, `${clock(hour)} ${text}`]));
  let target;

  function add(id) {
    if (!target.owner.evidence.includes(id)) target.edit([...target.owner.evidence, id]);
    if (document.activeElement.matches("[type=search]")) target.box.focus({ preventScroll: true });
  }

  // Makes `node` a line that can be cited for. `owner.evidence` holds its event ids.
  function attach(node, owner, edited) {
    const chips = el("div", { class: "chips", onmousedown: keepTyping }), box = node.querySelector("input, textarea");
    const remove = (id) => {
      if (chips.contains(document.activeElement)) box.focus();
      line.edit(owner.evidence.filter((other) => other !== id));
    };
    const draw = () => show(chips, owner.evidence.map((id) => el("button",
      { type: "button", class: "cite", title: "Remove this citation", onclick: () => remove(id) }, `${texts.get(id) ?? `Event ${id}`} ×`)));
    const line = { node, owner, box, edit: (evidence) => { owner.evidence = evidence; draw(); edited(); } };
    const choose = () => { target?.node.classList.remove("citing"); (target = line).node.classList.add("citing"); };
    node.append(draw());
    node.addEventListener("focusin", choose);
    node.addEventListener("click", choose);
    if (!target) choose();
    return node;
  }
  return { add, attach };
}

// The last line is always an empty one. It joins the answer with its first letter or citation.
function findingList(question, body, part, { key, placeholder }, cite, changed) {
  const entries = body[part], lines = el("div", {}), options = `wordings-${part}`;
  const focusBlank = () => lines.lastChild.querySelector("input").focus();
  function lineFor(entry) {
    const edited = () => {
      if (!entries.includes(entry)) { entries.push(entry); addBlank(); }
      changed();
    };
    const input = el("input", {
      value: entry.name, maxlength: 500, placeholder, "aria-label": placeholder, list: options, autocomplete: "off",
      oninput: () => { entry.name = input.value; edited(); },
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
    return cite.attach(line, entry, edited);
  }
  function addBlank() {
    lines.querySelector("[data-key]")?.removeAttribute("data-key");
    lines.appendChild(lineFor({ name: "", evidence: [] })).querySelector("input").dataset.key = key;
  }
  function accept({ name, evidence }, button) {
    entries.push({ name, evidence: [...evidence] });
    lines.lastChild.before(lineFor(entries.at(-1)));
    button.remove();
    changed();
  }
  lines.append(...entries.map(lineFor));
  addBlank();
  const isListed = ({ name }) => entries.some((entry) => entry.name.trim().toLowerCase() === name.toLowerCase());
  const offered = (question.suggestions?.[part] ?? []).filter((suggestion) => !isListed(suggestion));
  return [lines, el("datalist", { id: options }, question.wordings[part].map((value) => el("option", { value }))),
    offered.map((suggestion) => el("button", { type: "button", class: "suggestion", onclick: (event) => accept(suggestion, event.currentTarget) },
      `+ ${suggestion.name} `, el("small", {}, `from ${suggestion.by}`)))];
}
