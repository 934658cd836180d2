// A stay's events as a searchable list. A long stay has many, so it shows a stretch at a time.

const EVENTS_AT_ONCE = 150;
const TIME_IN_SEARCH = /(?:^|\s)(?:hour\s+)?(-?)(\d+)(?::(\d{0,2})|\s?h)(?=\s|$)|^hour\s+(\d+)/;  // 74:30, 74h or hour 74

// options: marked [from, to] hours; onpick(id), called when an event is clicked, or chosen in the
// search box with the arrow keys and Enter. Returns {node, showHour(hour), showId(id)}.
function eventList(record, options = {}) {
  const all = record.events.toSorted((a, b) => a[1] - b[1]);
  const [from, to] = options.marked ?? [0, 0];
  const rows = el("div", { class: "rows" }), refusal = el("p", { class: "warning", role: "status" });
  const search = el("input", {
    type: "search", placeholder: "Search: words or 74:30", "aria-label": "Search events",
    oninput: () => showHour(searchTerms(search.value).hour ?? from, search.value.trim() !== ""), onkeydown: steer,
  });
  let listed = all, current = 0;

  function steer(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key], isShown = rows.querySelector(".found");
    if (step) draw(Math.max(0, Math.min(listed.length - 1, current + (isShown ? step : 0))), true);
    else if (event.key === "Enter" && !event.ctrlKey && !event.metaKey && isShown && options.onpick) pick(listed[current]);
    else return;
    event.preventDefault();
  }

  function pick([id, hour]) {
    show(refusal, id === null && whyNotCitable(hour));
    if (id !== null) options.onpick(id);
  }

  function draw(centre, highlight) {
    current = centre;
    const start = Math.max(0, centre - EVENTS_AT_ONCE / 3), end = start + EVENTS_AT_ONCE;
    const more = (label, next) => el("button", { type: "button", onclick: () => draw(next) }, label);
    const lines = listed.slice(start, end).map((event, offset) => {
      const [id, hour, kind, text] = event;
      const classes = [hour >= from && hour < to && "within", highlight && start + offset === centre && "found",
        options.onpick && (id === null ? "unpickable" : "pickable")];
      const picking = options.onpick && { onclick: () => pick(event), title: id === null && whyNotCitable(hour) };
      return el("tr", { class: classes.filter(Boolean).join(" "), "data-event": id, ...picking },
        el("td", { class: "number" }, clock(hour)), el("td", { class: "quiet" }, kind), el("td", {}, text),
        el("td", { class: "number quiet" }, id));
    });
    show(refusal);
    show(rows, start > 0 && more(`${start} earlier`, start), el("table", {}, el("tbody", {}, lines)),
      !listed.length && el("p", { class: "quiet" }, "No event matches."),
      end < listed.length && more(`${listed.length - end} later`, end));
    requestAnimationFrame(() => { rows.scrollTop = (lines[centre - start]?.offsetTop ?? 0) - 40; });
  }

  function showHour(hour, highlight = false) {
    const { words } = searchTerms(search.value);
    listed = all.filter(([, , kind, text]) => words.every((word) => `${kind} ${text}`.toLowerCase().includes(word)));
    const first = listed.findIndex((event) => event[1] >= hour - 0.001);  // hours are rounded
    draw(first < 0 ? Math.max(0, listed.length - 1) : first, highlight);
  }

  function showId(id) {
    const place = all.findIndex((event) => event[0] === id);
    if (place < 0) return;
    search.value = "";
    listed = all;
    draw(place, true);
    rows.scrollIntoView({ block: "nearest" });
  }

  showHour(from);
  return { node: el("div", { class: "events card" }, el("h3", {}, "Events"), search, rows, refusal), showHour, showId };
}

// The words to look for, and the hour to go to if one is named.
function searchTerms(typed) {
  const text = typed.trim().toLowerCase(), [time = "", minus, hours, minutes = "", wholeHour] = text.match(TIME_IN_SEARCH) ?? [];
  return {
    words: text.replace(time, " ").split(/\s+/).filter(Boolean),
    hour: time ? (minus ? -1 : 1) * (Number(hours ?? wholeHour) + Number(minutes.padEnd(2, "0")) / 60) : null,
  };
}

function whyNotCitable(hour) {
  const cause = hour < 0 ? "is from before ICU entry" : "came after the last window, or tells the outcome";
  return `This event cannot be cited: it ${cause}, and so has no number that a model could cite. Describe it in words instead.`;
}
