// Labelling one window: the stay, its events and the form, side by side.

const STATUS_OPTIONS = [
  ["improving", "1", "Improving"], ["stable", "2", "Stable"], ["deteriorating", "3", "Deteriorating"],
  ["insufficient_data", "4", "Not enough data"],
];
const GRADE_OPTIONS = [
  ["best_practice", "B", "Best practice", "What guidelines advise, and right for this patient"],
  ["acceptable", "A", "Acceptable", "Defensible, though perhaps not the best choice"],
  ["potentially_harmful", "H", "Potentially harmful", "It put this patient at real risk"],
  ["insufficient_data", "N", "Not enough data", "The record does not allow a judgement"],
  ["routine", "X", "Routine", "Monitoring, a flush, a carrier fluid or ordinary care: left out of the labels"],
];

function windowGap({ status, actions, problems, missed, red_flags }) {
  const ungraded = actions.filter((action) => !action.grade).length;
  if (!status) return "Choose a status first.";
  if (ungraded) return `Grade every action first (${ungraded} left).`;
  const isNameless = ({ name, evidence }) => evidence.length && !name.trim();
  return [...problems, ...missed, ...red_flags].some(isNameless) ? "A line has a citation but no words. Name it, or remove it." : null;
}

function annotateView(question, body, changed, record, readOnly) {
  const cite = citations(record);
  const part = (title, hint, ...content) => el("section", {}, el("h3", {}, title, " ", el("small", {}, hint)), content);
  const list = (name, key, placeholder) => findingList(question, body, name, { key, placeholder }, cite, changed);
  const status = cite.attach(el("div", { class: "status-line" },
    choice(STATUS_OPTIONS, body.status, (value) => { body.status = value; changed(); }, votesOf(question, (other) => other.status)),
    remarkBox(question, body, "reason", "Why? (optional)", changed)), body, changed);
  return patientPanes(question, record, !readOnly && cite.add, (events) =>
    el("fieldset", { class: "card form" },
      question.prefilled_by && el("p", { class: "warning" }, `Pre-filled by a model (${question.prefilled_by}). Check every line.`),
      part("Status", "Which way is the patient moving now?", status),
      part("Acute problems", "What needs active management?", list("problems", "P", "Add a problem")),
      part("Actions taken", "Grade each, knowing what came later.", actionRows(question, body.actions, events, changed)),
      part("Missed actions", "What would have helped within the hour?", list("missed", "M", "Add a missed action")),
      part("Red flags", "What must not be done to this patient now?", list("red_flags", "R", "Add an action to avoid"))));
}

function actionRows(question, actions, events, changed) {
  if (!actions.length) return el("p", { class: "quiet" }, "None was recorded in this window.");
  const node = el("div", {});
  const heading = (action, place) => el("div", { class: "action" },
    el("input", {
      value: action.name, placeholder: question.orders[place], maxlength: 500,  // left empty, it keeps that wording
      "aria-label": "The action, as you would order it", title: "Click to reword it as you would order it",
      oninput: (event) => { action.name = event.target.value; changed(); },
    }),
    el("button", { type: "button", class: "link", title: "Show it among the events", onmousedown: keepTyping, onclick: () => events.showId(action.id) }, question.actions[place]));
  const draw = () => {
    const first = Math.max(0, actions.findIndex((action) => !action.grade));
    return show(node, actions.map((action, place) => gradedRow(place === first, heading(action, place), GRADE_OPTIONS, action.grade,
      (grade) => { action.grade = grade; changed(); }, votesOf(question, (other) => other.actions[place].grade))));
  };
  const restRoutine = () => { for (const action of actions) action.grade ??= "routine"; draw(); changed(); };
  return [draw(), actions.length > 1 && keyed("Z", { class: "rest", onclick: restRoutine }, "The rest are routine")];
}

ITEM_VIEWS.window = {
  draw: annotateView, gap: windowGap, hasRecord: true, hasDisputes: true,
  keys: [[["Enter"], "Add another line"], ...SEARCH_KEYS, [["↓", "↑", "Enter"], "In the search box: choose an event, and cite it"]],
  introduction: "Each item is half an hour of an ICU stay. You see the whole stay, including what came later, and say how the patient " +
    "was doing, what was wrong, and what should and should not have been done.",
};
