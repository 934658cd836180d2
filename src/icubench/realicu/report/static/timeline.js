// A stay as lanes over time: statuses, support, infusions, curves and ticks. Drag across it to zoom.

const LANE = { axis: 22, strip: 17, curve: 36, drip: 24, row: 14 }, HOURS_AROUND = 12, LETTER_WIDTH = 6.2;

// options: marked [from, to] hours; zoomed, to open around them; strips [{label, cells: [{hours, tone, title, onclick}]}];
// onhour(hour), called on a click.
function timeline(record, options = {}) {
  const whole = [0, Math.max(record.hours, 1)];
  const middle = options.marked ? (options.marked[0] + options.marked[1]) / 2 : whole[1] / 2;
  const around = (centre, span) => {
    const from = Math.max(-48, Math.min(centre - span / 2, whole[1] - span));
    return [from, from + span];
  };
  const close = options.marked && around(middle, Math.min(whole[1], Math.max(HOURS_AROUND, 2 * (options.marked[1] - options.marked[0]))));
  let range = options.zoomed ? close : whole;
  const picture = svg("svg", { role: "img", "aria-label": "Timeline of the stay" });
  const readout = el("p", { class: "readout" }, "Drag across the timeline to zoom; point at it to read values.");
  const zoom = (next) => { range = next; draw(); };
  const scale = (factor) => zoom(around((range[0] + range[1]) / 2,
    Math.min(whole[1], Math.max(1, (range[1] - range[0]) * factor))));
  const pan = (side) => zoom(around((range[0] + range[1]) / 2 + side * (range[1] - range[0]) / 2, range[1] - range[0]));
  const button = (label, onclick, title = label) => el("button", { type: "button", onclick, "aria-label": title }, label);

  let left = 0, width = 1, dragFrom = null;
  const x = (hour) => left + Math.min(1, Math.max(0, (hour - range[0]) / (range[1] - range[0]))) * width;
  const hourAt = (event) => range[0] + (range[1] - range[0]) *
    Math.min(1, Math.max(0, (event.clientX - picture.getBoundingClientRect().left - left) / width));
  const chosen = svg("rect", { class: "chosen", y: 0, height: "100%", width: 0 });

  function draw() {
    const total = picture.clientWidth || 900;
    left = total < 450 ? 118 : total < 600 ? 150 : 190;
    width = total - left - 44;
    const lanes = timelineLanes(record, options.strips ?? [], { range, x, left, width });
    let top = LANE.axis;
    const groups = lanes.map((lane) => {
      const name = (text, tone, y) => svg("text", { class: tone, y }, cutToFit(text, left), svg("title", {}, text));
      const group = svg("g", { transform: `translate(0 ${top})` },
        svg("line", { class: "rule", x1: 0, x2: left + width }),
        lane.unit ? [name(lane.label, "name", lane.height / 2 - 1), name(lane.unit, "unit", lane.height / 2 + 9)]
          : name(lane.label, "name", lane.height / 2 + 4), lane.shapes);
      top += lane.height;
      return group;
    });
    const [from, to] = (options.marked ?? [NaN, NaN]);
    const marked = to > range[0] && from < range[1] &&
      svg("rect", { class: "marked", x: x(from), width: Math.max(2, x(to) - x(from)), y: LANE.axis, height: top - LANE.axis });
    picture.setAttribute("height", top + 2);
    chosen.setAttribute("width", 0);
    show(picture, timelineAxis(range, x, width, top), groups, marked, chosen);
  }

  picture.addEventListener("pointerdown", (event) => { dragFrom = hourAt(event); });
  picture.addEventListener("pointerleave", () => { dragFrom = null; chosen.setAttribute("width", 0); });
  picture.addEventListener("pointermove", (event) => {
    const hour = hourAt(event);
    readout.textContent = valuesAt(record, hour);
    if (dragFrom === null) return;
    chosen.setAttribute("x", x(Math.min(hour, dragFrom)));
    chosen.setAttribute("width", Math.abs(x(hour) - x(dragFrom)));
  });
  picture.addEventListener("pointerup", (event) => {
    if (dragFrom === null) return;
    const ends = [dragFrom, hourAt(event)].sort((a, b) => a - b);
    dragFrom = null;
    if (x(ends[1]) - x(ends[0]) > 8) zoom([ends[0], Math.max(ends[1], ends[0] + 1)]);
    else options.onhour?.(ends[0]);
  });
  const node = el("div", { class: "timeline" },
    el("div", { class: "tools" }, button("Whole stay", () => zoom(whole)),
      options.marked && button("Around the window", () => zoom(close)),
      button("+", () => scale(0.5), "Zoom in"), button("−", () => scale(2), "Zoom out"),
      button("←", () => pan(-1), "Earlier"), button("→", () => pan(1), "Later")),
    picture, readout);
  let drawnAt = 0;
  new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width !== drawnAt) requestAnimationFrame(draw);
    drawnAt = contentRect.width;
  }).observe(node);
  return node;
}

function timelineAxis([from, to], x, width, height) {
  const step = [0.5, 1, 2, 6, 12, 24, 48, 96, 168, 336, 672].find((h) => (h / (to - from)) * width > 36) ?? 1344;
  const shapes = [svg("text", { y: 13 }, "Hours in ICU")];
  for (let hour = Math.ceil(from / step) * step; hour <= to; hour += step) {
    shapes.push(svg("line", { class: "rule", x1: x(hour), x2: x(hour), y1: LANE.axis - 4, y2: height }),
      svg("text", { x: x(hour), y: 13, "text-anchor": "middle" }, String(hour)));
  }
  return shapes;
}

function timelineLanes(record, strips, frame) {
  const { range, x } = frame;
  const visible = (from, to = from) => to >= range[0] && from <= range[1];
  const bar = ([from, to], attributes, title) => svg("rect",
    { x: x(from), width: Math.max(3, x(to) - x(from)), y: 3, ...attributes }, title && svg("title", {}, title));
  const statuses = strips.map((strip) => ({
    label: strip.label, height: LANE.strip,
    shapes: strip.cells.filter((cell) => visible(...cell.hours)).map((cell) =>
      bar(cell.hours, { class: `status ${cell.tone}`, height: LANE.strip - 5, onclick: cell.onclick }, cell.title)),
  }));
  const caption = (text, from, to, y) => svg("text", { class: "name", x: x(from) + 3, y }, cutToFit(text, x(to) - x(from) - 3));
  const breathing = {
    label: "Breathing", height: LANE.strip,
    shapes: record.breathing.filter(([from, to]) => visible(from, to)).map(([from, to, kind, text]) => [
      bar([from, to], { class: "support", "data-kind": kind, height: LANE.strip - 4, y: 2 }, text), caption(text, from, to, 12.5)]),
  };
  const curves = (isSetting) => record.curves.filter((curve) => (curve.group === "Support") === isSetting)
    .map((curve) => curveLane(curve, curve.points.filter(([hour]) => visible(hour)), frame));
  const drips = (isDrug) => record.drips.filter((drip) => drip.drug === isDrug)
    .map((drip) => dripLane(drip, drip.steps.filter(([from, to]) => visible(from, to)), frame));
  const ticks = Object.entries(record.marks).map(([label, rows]) => {
    const path = rows.map((row) => record.events[row][1]).filter((hour) => visible(hour)).map((hour) => `M${x(hour)} 3v9`);
    return { label, height: LANE.row, shapes: path.length ? [svg("path", { class: "tick", d: path.join("") })] : [] };
  });
  return [...statuses, breathing, ...curves(true), ...drips(true), ...curves(false), ...drips(false), ...ticks]
    .filter((lane) => lane.shapes.length);
}

function cutToFit(text, pixels) {
  const letters = Math.floor(pixels / LETTER_WIDTH);
  return text.length <= letters ? text : letters < 4 ? "" : `${text.slice(0, letters - 1)}…`;
}

function rateText(rate, unit) {
  return rate === null ? "rate not recorded" : `${rate} ${unit ?? ""}`.trim();
}

// A step is as high as its rate, and says it where there is room.
function dripLane({ label, unit }, steps, { x, left, width }) {
  const most = steps.reduce((highest, [, , rate]) => Math.max(highest, rate ?? 0), 0);
  const bars = steps.map(([from, to, rate]) => {
    const height = Math.max(2, (LANE.drip - 4) * (most ? (rate ?? 0) / most : 0.3));
    return svg("rect", { class: "drip", x: x(from), width: Math.max(2, x(to) - x(from)), y: LANE.drip - 1 - height, height },
      svg("title", {}, `${label} ${rateText(rate, unit)}, from ${clock(from)}`));
  });
  const rates = steps.filter(([from, to, rate]) => rate !== null && x(to) - x(from) > String(rate).length * LETTER_WIDTH + 3)
    .map(([from, , rate]) => svg("text", { class: "name", x: x(from) + 2, y: LANE.drip - 5 }, String(rate)));
  const highest = most > 0 && svg("text", { x: left + width + 5, y: 12 }, String(most));
  return { label, unit, height: LANE.drip, shapes: steps.length ? [bars, rates, highest] : [] };
}

// Whether a value from the hour `taken` still says something at `hour`.
function stillHolds({ holds, lapses }, taken, hour) {
  return hour - taken <= holds && !lapses.some((lapse) => taken <= lapse && lapse < hour);
}

function curveLane(curve, points, { x, left, width }) {
  const { label, unit } = curve;
  if (!points.length) return { label, shapes: [] };
  const values = points.map(([, value]) => value);
  const low = values.reduce((a, b) => Math.min(a, b)), high = values.reduce((a, b) => Math.max(a, b));
  const y = (value) => LANE.curve - 5 - (high > low ? (value - low) / (high - low) : 0.5) * (LANE.curve - 10);
  const places = points.map(([hour, value]) => `${x(hour).toFixed(1)} ${y(value).toFixed(1)}`);
  const joins = (place) => place > 0 && stillHolds(curve, points[place - 1][0], points[place][0]);
  const line = places.map((point, place) => joins(place) ? `L${point}` : `M${point}h0`).join("");
  const limit = (value) => svg("text", { x: left + width + 5, y: Math.min(LANE.curve - 4, y(value) + 7) }, String(value));
  return {
    label, unit, height: LANE.curve,
    shapes: [svg("path", { class: "curve", d: line }), [...new Set([low, high])].map(limit),
      points.length < width / 8 && svg("path", { class: "dot", d: places.map((place) => `M${place}h0`).join("") })],
  };
}

// What held at an hour. A value that has lapsed is left out, and the others give their age.
function valuesAt(record, hour) {
  const during = ([from, to]) => from <= hour && hour < to;
  const age = (hours) => hours < 1.5 ? `${Math.round(hours * 60)} min` : `${Math.round(hours)} h`;
  const running = record.drips.filter((drip) => drip.drug)
    .flatMap(({ label, unit, steps }) => steps.filter(during).map(([, , rate]) => `${label} ${rateText(rate, unit)}`));
  const latest = record.curves.flatMap((curve) => {
    const point = curve.points.findLast(([taken]) => taken <= hour);
    return point && stillHolds(curve, point[0], hour) ? [`${curve.label} ${point[1]} (${age(hour - point[0])} ago)`] : [];
  });
  const support = record.breathing.filter(during).map(([, , , text]) => text);
  return `At ${clock(hour)}: ${[...support, ...running, ...latest].join(" · ") || "nothing recent"}`;
}
