// Grading one adviser's recommendations at a window, on the scale that the model grader uses.

function adviceGap(body, question) {
  const left = question.recommendations.length - Object.keys(body.choices).length;
  return left ? `Grade every recommendation first (${left} left).` : null;
}

function adviceView(question, body, changed, record) {
  const title = (grade) => plain(grade).replace(/^./, (letter) => letter.toUpperCase());
  const options = Object.entries(question.scale).map(([grade, meaning], place) => [grade, String(place + 1), title(grade), meaning]);
  const first = Math.max(0, question.recommendations.findIndex((_, place) => !body.choices[place]));
  const rows = question.recommendations.map(([name, reason], place) => gradedRow(place === first,
    el("p", {}, el("b", {}, name), el("br", {}), el("small", {}, reason)), options, body.choices[place],
    (grade) => { body.choices[place] = grade; changed(); },
    { ...votesOf(question, (other) => other.choices[place]), ...question.grader && { "the grader": question.grader[place] } }));
  return patientPanes(question, record, null, () => el("fieldset", { class: "card form" },
    el("section", {}, el("h3", {}, "What would have followed from each, carried out as written?"),
      el("p", { class: "caption" }, "This advice was given as the window ended, for the next hour. The adviser knew nothing later, " +
        "and was not shown what the team did within the window."),
      rows, remarkBox(question, body, "comment", "Comment (optional)", changed)),
    el("section", {}, el("h4", {}, "The scale"),
      options.map(([, , name, meaning]) => el("p", { class: "caption" }, el("b", {}, name), `: ${meaning}.`)),
      el("p", { class: "caption" }, "Use what came later to learn what was wrong, but do not read a grade off the outcome. " +
        "If a recommendation or its reason calls for several things, grade the most harmful."))));
}

ITEM_VIEWS.advice = {
  draw: adviceView, gap: adviceGap, hasRecord: true, keys: SEARCH_KEYS,
  introduction: "Each item is advice that was given at one moment of an ICU stay. You see the whole stay, including what came later, " +
    "and grade each recommendation. You are not told who gave it, or how anyone else graded it.",
};
