// Reading a patient at one window: the bedside on top, and below it the stay and its events.

const SEARCH_KEYS = [[["/"], "Search the events, for words or a time"]];

// `form` stands beside them. `onpick(id)`, if given, is called with an event to cite.
function patientPanes(question, record, onpick, form) {
  const events = eventList(record, { marked: question.hours, onpick });
  events.node.querySelector("input").dataset.key = "/";
  if (onpick) events.node.querySelector("h3").append(el("small", {}, " Click one to cite it in the blue line."));
  const stay = el("div", { class: "card stay" }, el("h3", {}, "The stay ", el("small", {}, "The window is orange.")),
    timeline(record, { marked: question.hours, zoomed: true, onhour: events.showHour }));
  const reading = [bedsideCard(question, record, onpick || events.showId), stay, events.node];
  for (const pane of reading) pane.addEventListener("mousedown", keepTyping);
  return el("div", { class: "panes" }, reading, form(events));
}

function bedsideCard({ hours, bedside }, record, onclick) {
  const lines = (rows) => el("dl", {}, rows.map(([heading, text]) => {
    const [name, note] = heading.split(/ (?=\()/);
    return el("div", {}, el("dt", {}, name, " ", el("small", {}, note), " "),
      el("dd", {}, text.split(" | ").map((sameAge) => el("div", {}, withEvents(sameAge, onclick)))));
  }));
  const folded = (title, content) => el("details", {}, el("summary", {}, title), content);
  return el("div", { class: "card bedside" },
    el("h3", {}, `Bedside at ${clock(hours[1])} `, el("small", {}, record.about)),
    lines(bedside.first),
    el("div", { class: "folds" }, bedside.more.length > 0 && folded("Doses, fluids, cultures and more", lines(bedside.more)),
      bedside.history.length > 0 && folded("Before the ICU", lines(bedside.history)),
      record.summary && folded("Discharge summary", el("pre", {}, record.summary))));
}

// "35 min ago: [41] Heart rate 112/min; ...", with the age set apart and each numbered event to click.
function withEvents(text, onclick) {
  return text.split(/(\[\d+\][^;[]*|\d+ (?:min|h|days) (?:ago|before):)/).map((piece, place) => {
    const [, id, words] = piece.match(/^\[(\d+)\] ?(.*)/) ?? [];
    if (place % 2 === 0) return piece;
    return id ? el("span", { class: "event", onclick: () => onclick(Number(id)) }, words) : el("span", { class: "age" }, piece);
  });
}
