// Controls that several screens share.

// One of a few options, as [value, key, label, tooltip]. `votes` are others' choices by name.
function choice(options, chosen, onchoose, votes = {}) {
  const buttons = options.map(([value, key, label, title]) => keyed(key, {
    title, "aria-pressed": String(value === chosen),
    onclick: (event) => {
      for (const button of buttons) button.setAttribute("aria-pressed", String(button === event.currentTarget));
      onchoose(value);
    },
  }, label));
  const said = Object.entries(votes).map(([name, vote]) => tag(`${name}: ${options.find(([value]) => value === vote)[2]}`));
  return [el("div", { class: "choice", role: "group" }, buttons),
    said.length > 0 && el("div", { class: new Set(Object.values(votes)).size > 1 ? "votes split" : "votes" }, said)];
}

// A line of a list to grade. Choosing moves on to the next line, so that one key a line is enough.
function gradedRow(isCurrent, heading, options, chosen, onchoose, votes) {
  const row = el("div", { class: isCurrent ? "row current" : "row" }, heading,
    choice(options, chosen, (value) => { onchoose(value); makeCurrent(row); moveRow(1); }, votes));
  return row;
}

function votesOf(question, pick) {
  return Object.fromEntries(Object.entries(question.others ?? {}).map(([name, body]) => [name, pick(body)]));
}

function remarkBox(question, body, field, placeholder, changed, attributes) {
  const others = Object.entries(votesOf(question, (other) => other[field])).filter(([, text]) => text);
  return [others.map(([name, text]) => el("p", { class: "quiet" }, `${name}: “${text}”`)),
    el("textarea", {
      rows: 1, maxlength: 5000, placeholder, "aria-label": placeholder, ...attributes,
      oninput: (event) => { body[field] = event.target.value; changed(); },
    }, body[field])];
}

function progressBar(done, total) {
  return el("span", { class: "progress" }, el("progress", { value: done, max: total || 1 }), `${done} of ${total}`);
}

function plainTable(columns, rows) {
  return el("div", { class: "scroll" }, el("table", {}, el("thead", {}, el("tr", {}, columns.map((name) => el("th", {}, name)))),
    el("tbody", {}, rows.map((row) => el("tr", {}, row.map((cell) => el("td", {}, cell)))))));
}

function yesOrNoGap(body) {
  return body.choices.answer ? null : "Choose yes or no first.";
}

// One click answers, finishes and moves on.
function yesOrNo(text, question, body, changed, ...between) {
  const choose = (value) => { body.choices.answer = value; changed({ finish: true }); };
  return el("fieldset", { class: "card asking" }, el("h2", {}, text),
    choice([["yes", "Y", "Yes"], ["no", "N", "No"]], body.choices.answer, choose, votesOf(question, (other) => other.choices.answer)),
    between,
    remarkBox(question, body, "comment", "Comment (optional), before you answer", changed));
}
