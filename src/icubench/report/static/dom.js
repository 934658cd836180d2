"use strict";
// Building elements. Text is only ever added as text, so a model's reply cannot become markup.

function el(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return show(node, children);
}

function show(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

function tag(text, tone = "") {
  return el("span", { class: `tag ${tone}` }, text);
}

function plain(name) {
  return name.replaceAll("_", " ");
}

// 26.083 hours is "26:05", as in the prompts.
function clock(hour) {
  const minutes = Math.floor(Math.abs(hour) * 60 + 0.05);
  return `${hour < 0 ? "-" : ""}${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
}

function leftOut(what) {
  return el("p", { class: "warning" }, `This file leaves out ${what}. The command at the top of this page shows it.`);
}

// The exact prompt and reply of one call. Parts of a prompt under "## " are a system's memories.
function exchangeView(title, prompts, key) {
  if (!key) return null;
  const found = prompts?.exchanges[key];
  if (!prompts) return leftOut(`the prompt of "${title}"`);
  if (!found) return el("p", { class: "quiet" }, `${title}: the run has not kept this prompt.`);
  const text = (spans) => spans.flatMap(([from, to]) => prompts.lines.slice(from, to)).join("\n");
  const folded = (name, body) => body && el("details", { "data-key": `${title}/${name}` }, el("summary", {}, name), el("pre", {}, body));
  const user = text(found.user);
  const memories = user.split(/^## /m).slice(1).map((part) => {
    const [name, ...lines] = part.split("\n");
    return folded(`Shown: ${name}`, lines.join("\n").trim());
  });
  return el("details", { class: "exchange", "data-key": title }, el("summary", {}, `${title}: prompt and reply`),
    folded("Exact prompt", `${text(found.system)}\n\n${user}`), memories,
    folded("Reasoning", found.reasoning), folded("Exact reply", found.reply));
}
