// A stay's events as a searchable list. A long stay has many, so it shows a stretch at a time.

const EVENTS_AT_ONCE = 150;

// options: marked [from, to] hours; onpick(id), called on a click on an event that has an id.
// Returns {node, showHour(hour), showId(id)}.
function eventList(record, options = {}) {
  const all = record.events.toSorted((a, b) => a[1] - b[1]);
  const [from, to] = options.marked ?? [0, 0];
  const rows = el("div", { class: "rows" });
  const search = el("input", { type: "search", placeholder: "Search events", "aria-label": "Search events", oninput: () => showHour(from) });

  function matching() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    return all.filter(([, , kind, text]) => words.every((word) => `${kind} ${text}`.toLowerCase().includes(word)));
  }

  function draw(events, centre, highlight) {
    const start = Math.max(0, centre - EVENTS_AT_ONCE / 3), end = start + EVENTS_AT_ONCE;
    const more = (label, next) => el("button", { type: "button", onclick: () => draw(events, next) }, label);
    const lines = events.slice(start, end).map(([id, hour, kind, text], offset) => {
      const pickable = options.onpick && id !== null;
      const classes = [hour >= from && hour < to && "within", highlight && start + offset === centre && "found", pickable && "pickable"];
      return el("tr", { class: classes.filter(Boolean).join(" "), "data-event": id, ...(pickable && { onclick: () => options.onpick(id) }) },
        el("td", { class: "number" }, clock(hour)), el("td", { class: "quiet" }, kind), el("td", {}, text),
        el("td", { class: "number quiet" }, id));
    });
    show(rows, start > 0 && more(`${start} earlier`, start), el("table", {}, el("tbody", {}, lines)),
      !events.length && el("p", { class: "quiet" }, "No event matches."),
      end < events.length && more(`${events.length - end} later`, end));
    requestAnimationFrame(() => { rows.scrollTop = (lines[centre - start]?.offsetTop ?? 0) - 40; });
  }

  function showHour(hour) {
    const events = matching(), first = events.findIndex((event) => event[1] >= hour);
    draw(events, first < 0 ? Math.max(0, events.length - 1) : first);
  }

  function showId(id) {
    search.value = "";
    const place = all.findIndex((event) => event[0] === id);
    if (place >= 0) draw(all, place, true);
    rows.scrollIntoView({ block: "nearest" });
  }

  showHour(from);
  return { node: el("div", { class: "events card" }, el("h3", {}, "Events"), search, rows), showHour, showId };
}
