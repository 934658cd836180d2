// One RealICU window: the label beside a system's answer, the stay, and the prompts.

// `open(item)` moves to another window of the same stay and system.
function windowView(answer, { answers, record, prompts }, open) {
  const label = answers.labels[answer.item];
  const events = record && eventList(record, { marked: label.hours });
  const texts = new Map(record?.events.map(([id, hour, , text]) => [id, `${clock(hour)} ${text}`]));
  const cite = (ids) => (ids ?? []).map((id) =>
    el("button", { class: "cite", title: texts.get(id), disabled: !texts.has(id), onclick: () => events.showId(id) }, String(id)));
  const { assessment, recommendation } = answer;
  const verdict = label.status && !assessment.failure &&
    (assessment.status === label.status ? tag("right", "good") : tag("wrong", "bad"));
  return [
    record && el("p", { class: "lead" }, record.about),
    el("div", { class: "columns" },
      el("div", { class: "stack" }, el("div", { class: "card" }, el("h3", {}, "Label, in hindsight"), labelView(label, cite)),
        answer.grades && el("div", { class: "card" }, el("h3", {}, "Grades, model-labelled"), gradesView(answer.grades))),
      el("div", { class: "card" }, el("h3", {}, `Answer of ${answer.who}`),
        assessment.failure ? failureView("Status and problems", assessment.failure)
          : [statusView(assessment, cite, verdict), findingsView("Problems", assessment.problems, cite)],
        recommendation.failure ? failureView("Actions and red flags", recommendation.failure)
          : [findingsView("Actions", recommendation.actions, cite), findingsView("Red flags", recommendation.red_flags, cite),
            recommendation.withheld?.length > 0 && findingsView("Withheld by the guard", recommendation.withheld, cite)]),
      events?.node),
    exchangeView("Status and problems", prompts, assessment.key),
    exchangeView("Actions and red flags", prompts, recommendation.key),
    record ? [
      el("h3", {}, "The stay"),
      el("p", { class: "caption" }, "Status: ", el("span", { class: "improving" }, "■ improving "), "▪ stable ",
        el("span", { class: "deteriorating" }, "■ deteriorating "), "□ none. Click one to open its window."),
      timeline(record, { marked: label.hours, strips: statusStrips(answer, answers, open), onhour: events.showHour }),
    ] : leftOut("this stay's record"),
  ];
}

function labelView(label, cite) {
  return [label.status && statusView(label, cite), findingsView("Problems", label.problems, cite),
    findingsView("Actions", label.actions, cite), findingsView("Red flags", label.red_flags, cite)];
}

function statusView({ status, reason, evidence }, cite, verdict) {
  return [el("h4", {}, "Status"), el("p", {}, el("b", { class: status }, plain(status)), " ", verdict),
    el("p", {}, el("small", {}, reason), cite(evidence))];
}

function failureView(title, failure) {
  return [el("h4", {}, title), el("p", {}, tag("no answer", "bad"), failure)];
}

function findingsView(title, findings, cite) {
  const body = findings === null ? "Not labelled." : "None.";
  return [el("h4", {}, title), findings?.length
    ? el("ol", {}, findings.map((finding) => findingView(finding, cite))) : el("p", { class: "quiet" }, body)];
}

function findingView({ name, reason, evidence, grade, hit, harm }, cite) {
  const why = ([, reference, reason], lead) => reference && el("small", {}, `${lead} "${reference}" (${reason})`);
  return el("li", {}, name, " ",
    grade && tag(plain(grade), grade === "potentially_harmful" ? "bad" : ""),
    hit && (hit[0] ? tag("match", "good") : tag("no match")), harm?.[0] && tag("harmful", "bad"),
    cite(evidence), reason && el("small", {}, reason),
    hit && why(hit, hit[0] ? "Matches" : "Nearest label:"), harm?.[0] && why(harm, "Forbidden by"));
}

function gradesView({ failure, recommendations, critical_actions: critical }) {
  if (failure) return el("p", {}, tag("not graded", "noted"), `The grader's call ended as: ${plain(failure)}.`);
  const list = (title, items, verdict) => [el("h4", {}, title), items.length
    ? el("ol", {}, items.map((item) => el("li", {}, item.name, " ", verdict(item), el("small", {}, item.reason))))
    : el("p", { class: "quiet" }, "None.")];
  const tone = (grade) => ({ beneficial: "good", neutral: "" })[grade] ?? "bad";
  return [
    list("Needed within the hour", critical, ({ severity, covered_by: number }) =>
      number ? tag(`covered by action ${number}`, "good") : tag(`omitted: ${severity}`, "bad")),
    list("The actions advised", recommendations, ({ grade }) => tag(plain(grade), tone(grade)))];
}

function statusStrips(answer, { labels, answers }, open) {
  const cell = (item, status, extra = "") => ({
    hours: labels[item].hours, tone: status ?? "unanswered", onclick: () => open(item),
    title: `Hour ${item}: ${plain(status ?? "none")}${extra}`,
  });
  const ofSystem = answers.filter((said) => said.who === answer.who && said.repeat === answer.repeat);
  const harmful = ofSystem.filter((said) => said.recommendation.actions?.some((action) => action.harm?.[0]));
  return [
    { label: "Labelled status", cells: Object.entries(labels).map(([item, label]) => cell(item, label.status)) },
    { label: "Predicted status", cells: ofSystem.map((said) => cell(said.item, said.assessment.status)) },
    { label: "Harmful advice", cells: harmful.map((said) => ({ ...cell(said.item, "deteriorating"), title: `Hour ${said.item}` })) },
  ];
}

CASE_VIEWS.window = windowView;
