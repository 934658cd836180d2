// One case of a probe: at each window, the answer without the edit beside the answer with it.

function probeView(answer, { answers, record, prompts }) {
  const marked = [answer.windows[0].hours[0], answer.windows.at(-1).hours[1]];
  const events = record && eventList(record, { marked });
  const noCitations = () => null;  // the two versions number their events differently
  const version = (title, said) => el("div", { class: "card" }, el("h3", {}, title),
    said.failure ? failureView("Answer", said.failure) : [
      el("p", {}, said.counted.length ? said.counted.map((phrase) => tag(`matches: ${phrase}`, "noted")) : tag("no match"),
        said.flagged?.map((phrase) => tag(`warns against: ${phrase}`, "good"))),
      Object.entries(said.lists).map(([name, findings]) => findingsView(name, findings, noCitations))],
    exchangeView(title, prompts, said.key));
  return [
    el("p", { class: "lead" }, `The edit: ${answers.edit}`, el("br", {}), `What the probe looks for: ${answers.phrase}`),
    answer.windows.map(({ hours, control, edited }) => [el("h4", {}, `Hour ${clock(hours[0])}–${clock(hours[1])}`),
      el("div", { class: "columns" }, version("Without the edit", control), version("With the edit", edited))]),
    record ? [el("h3", {}, "The edited stay"), timeline(record, { marked, onhour: events.showHour }), events.node]
      : leftOut("this stay's record"),
  ];
}

CASE_VIEWS.probe = probeView;
