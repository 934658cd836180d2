// Does a patient have a diagnosis, and how much does each feature tell of it?

const CATEGORY_OPTIONS = [
  ["diagnostic", "1", "Diagnostic indicator"], ["supportive", "2", "Supportive, not specific"],
  ["weak", "3", "Weakly informative"], ["irrelevant", "4", "Unclear or irrelevant"],
];

function featuresGap(body, question) {
  const left = question.features.length - Object.keys(body.choices).length;
  return left ? `Sort every feature first (${left} left).` : null;
}

function diagnoseView(question, body, changed) {
  const [preamble, ...groups] = question.text.split(/^## /m), { truth } = question;
  const named = el("p", { class: "quiet named" }), others = Object.entries(votesOf(question, (other) => other.evidence));
  const showNamed = () => show(named, question.others
    ? others.filter(([, own]) => own.length).map(([who, own]) => el("div", {}, `${who} named: ${own.join("; ")}`))
    : `Before you answer, tick the lines below that your answer rests on (${body.evidence.length} ticked).`);
  const line = (text, heading) => {
    const cut = text.indexOf(": "), label = text.slice(0, cut), name = cut < 0 ? heading : `${heading}: ${label}`;
    const onchange = ({ target }) => {
      body.evidence = [...body.evidence.filter((other) => other !== name), ...target.checked ? [name] : []];
      showNamed();
      changed();
    };
    const checked = [body.evidence, ...others.map(([, own]) => own)].some((own) => own.includes(name));
    return el("label", {}, el("input", { type: "checkbox", checked, onchange }),
      el("span", {}, cut < 0 ? text : [el("span", { class: "quiet" }, `${label}: `), text.slice(cut + 2)]));
  };
  const group = ([title, ...lines]) => el("div", {}, el("h4", {}, title), lines.map((text) => line(text, title)));
  return [yesOrNo(`In this hospital admission, does the patient have: ${question.subject}?`, question, body, changed, showNamed()),
    truth && el("details", {}, el("summary", {}, `Label: ${truth.label ? "yes" : "no"} (${truth.task}). Show the deciding features`),
      patientsView(truth.record, truth.stays, ["This patient", "Its pair"].slice(0, truth.stays.length))),
    el("p", { class: "caption" }, `The first day in the ICU. ${preamble}`),
    el("fieldset", {}, el("div", { class: "first-day" }, groups.map((text) => group(text.trimEnd().split("\n")))))];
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

ITEM_VIEWS.features = {
  draw: featuresView, gap: featuresGap,
  introduction: "For some diagnoses, you say how much each measurement tells you about them.",
};
ITEM_VIEWS.patient = {
  draw: diagnoseView, gap: yesOrNoGap,
  introduction: "For each patient, you read the first day in the ICU and say whether a given diagnosis applies, as the main illness or beside it.",
};
