// One SUP-MIMIC item or pair: the answers, and the patients side by side.

function pairView(answer, { record, prompts }) {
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
  return [el("div", { class: "columns" }, cards), record ? patientsView(record, stays, names) : leftOut("these patients' features")];
}

// A feature with a rank is one that the pairs were mined on. Those come first, marked.
function patientsView({ features, patients }, stays, names) {
  const rows = features.map(([label, unit, group, rank], place) =>
    ({ label, unit, group, rank, values: stays.map((stay) => patients[stay][place]) }));
  const line = ({ label, unit, group, rank, values }) => el("tr", { class: rank ? "deciding" : "" },
    el("td", {}, label, " ", el("small", {}, [unit, rank && group].filter(Boolean).join(" · "))),
    values.map((value) => el("td", { class: "number" }, value === null ? "–" : String(value))));
  const part = (title, members) => el("tbody", {},
    el("tr", {}, el("th", { colspan: 1 }, title), names.map((name) => el("th", { class: "number" }, name))), members.map(line));
  const deciding = rows.filter((row) => row.rank).sort((a, b) => a.rank - b.rank);
  const groups = Map.groupBy(rows.filter((row) => !row.rank && row.values.some((value) => value !== null)), (row) => row.group);
  return el("div", { class: "scroll patients" }, el("table", {},
    deciding.length > 0 && part("Deciding features, most important first", deciding),
    [...groups].map(([group, members]) => part(group || "Other features", members))));
}

CASE_VIEWS.pair = pairView;
