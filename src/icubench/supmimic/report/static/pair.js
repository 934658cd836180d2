// One SUP-MIMIC item or pair: the answers, and the patients side by side.

const PAIR_TASKS = {
  BA: "BA is the basic task: one patient, drawn whether or not the case is hard.",
  DDT: "In a DDT pair the two patients look alike, yet only one has the diagnosis. Each was asked about alone, and the pair counts only if both answers are right.",
  DCT: "In a DCT pair the two patients look unlike, yet both have the diagnosis. Each was asked about alone, and the pair counts only if both answers are right.",
};

function pairView(answer, { answers, record, prompts }) {
  const names = answer.patients.map((patient) => `Stay ${patient.stay}`);
  const cards = answer.patients.map((patient, place) => el("div", { class: "card" },
    el("h3", {}, names[place]),
    el("p", {}, "Label: ", el("b", {}, patient.label ? "has the diagnosis" : "does not have it")),
    el("p", {}, `${answer.who}: `, patient.verdict === null ? tag(`no answer (${patient.outcome})`, "bad") : [
      el("b", {}, patient.verdict ? "yes" : "no"),
      patient.probability !== null && `, probability ${patient.probability.toFixed(2)}`, " ",
      patient.verdict === patient.label ? tag("right", "good") : tag("wrong", "bad"),
    ]),
    el("p", {}, patient.rationale), patient.mode && el("p", { class: "quiet" }, patient.mode),
    exchangeView(names[place], prompts, patient.key)));
  const stays = answer.patients.map((patient) => patient.stay);
  return [el("p", { class: "lead" }, "The question: does this patient have ", el("b", {}, answers.diagnosis), "? ", PAIR_TASKS[answer.task]),
    el("div", { class: "columns" }, cards), record ? patientsView(record, stays, names) : leftOut("these patients' features")];
}

// A feature with a rank is one that the pairs were mined on. Those come first, marked.
function patientsView({ features, patients }, stays, names) {
  const rows = features.map(([label, unit, group, rank], place) =>
    ({ label, unit, group, rank, values: stays.map((stay) => patients[stay][place]) }));
  const line = ({ label, unit, group, rank, values }) => el("tr", { class: rank ? "deciding" : "" },
    el("td", {}, label, " ", el("small", {}, [unit, rank && group].filter(Boolean).join(" · "))),
    values.map((value) => el("td", { class: "number" }, value === null ? "–" : String(value))));
  const part = (title, members) => el("tbody", {},
    el("tr", {}, el("th", {}, title), names.map((name) => el("th", { class: "number" }, name))), members.map(line));
  const deciding = rows.filter((row) => row.rank).sort((a, b) => a.rank - b.rank);
  const groups = Map.groupBy(rows.filter((row) => !row.rank && row.values.some((value) => value !== null)), (row) => row.group);
  const marking = "The marked features are those that best predict this diagnosis, most important first. "
    + "How alike two patients look is measured on them alone. The model was not told which they are. A dash is not recorded.";
  return el("div", { class: "patients" }, deciding.length > 0 && el("p", { class: "caption" }, marking), el("table", {},
    deciding.length > 0 && part("Deciding features", deciding),
    [...groups].map(([group, members]) => part(group || "Other features", members))));
}

CASE_VIEWS.pair = pairView;
