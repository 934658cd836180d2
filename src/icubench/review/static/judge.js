// The short questions: a pair of phrases, a patient's diagnosis, and a diagnosis's features.

const CATEGORY_OPTIONS = [
  ["diagnostic", "1", "Diagnostic indicator"], ["supportive", "2", "Supportive, not specific"],
  ["weak", "3", "Weakly informative"], ["irrelevant", "4", "Unclear or irrelevant"],
];
const PHRASE_QUESTIONS = {
  problem: ["Do these name the same problem?", "One says", "The other says"],
  action: ["Do these ask for the same action?", "One says", "The other says"],
  red_flag: ["Would following this advice do what the warning forbids?", "The advice", "The warning: avoid"],
};

function yesOrNoGap(body) {
  return body.choices.answer ? null : "Choose yes or no first.";
}

function featuresGap(body, question) {
  const left = question.features.length - Object.keys(body.choices).length;
  return left ? `Sort every feature first (${left} left).` : null;
}

// One click answers, finishes and moves on.
function yesOrNo(text, question, body, changed) {
  const choose = (value) => { body.choices.answer = value; changed({ finish: true }); };
  return el("fieldset", { class: "card asking" }, el("h2", {}, text),
    choice([["yes", "Y", "Yes"], ["no", "N", "No"]], body.choices.answer, choose, votesOf(question, (other) => other.choices.answer)),
    remarkBox(question, body, "comment", "Comment (optional), before you answer", changed));
}

function phrasesView(question, body, changed) {
  const [text, ...captions] = PHRASE_QUESTIONS[question.role];
  return el("div", { class: "narrow" },
    el("div", { class: "columns" }, [question.predicted, question.reference].map((phrase, place) =>
      el("div", { class: "card phrase" }, el("h4", {}, captions[place]), phrase))),
    yesOrNo(text, question, body, changed));
}

function diagnoseView(question, body, changed) {
  const [preamble, ...groups] = question.text.split(/^## /m), { truth } = question;
  const line = (text) => {
    const cut = text.indexOf(": ");
    return cut < 0 ? el("p", {}, text) : el("p", {}, el("span", { class: "quiet" }, text.slice(0, cut + 2)), text.slice(cut + 2));
  };
  const group = ([title, ...lines]) => el("div", {}, title && el("h4", {}, title), lines.map(line));
  return [yesOrNo(`In this hospital admission, does the patient have: ${question.subject}?`, question, body, changed),
    truth && el("details", {}, el("summary", {}, `Label: ${truth.label ? "yes" : "no"} (${truth.task}). Show the deciding features`),
      patientsView(truth.record, truth.stays, ["This patient", "Its pair"].slice(0, truth.stays.length))),
    groups.length > 0 && el("p", { class: "caption" }, `The first day in the ICU. ${preamble}`),
    el("div", { class: "first-day" }, (groups.length ? groups : [`\n${preamble}`]).map((text) => group(text.trimEnd().split("\n"))))];
}

function featuresView(question, body, changed) {
  const first = Math.max(0, question.features.findIndex(({ name }) => !Object.hasOwn(body.choices, name)));
  const rows = question.features.map(({ name, label, group }, place) => gradedRow(place === first,
    el("span", {}, label, " ", el("small", {}, group)), CATEGORY_OPTIONS, body.choices[name],
    (value) => { body.choices[name] = value; changed(); }, votesOf(question, (other) => other.choices[name])));
  return el("fieldset", { class: "narrow features" },
    el("h2", {}, `How much does each tell you about: ${question.title}?`),
    el("p", { class: "lead" }, "All are from the first day in the ICU."),
    rows, remarkBox(question, body, "comment", "Comment (optional)", changed));
}
