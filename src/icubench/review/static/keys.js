// Keyboard shortcuts. A key works the control that has it as `data-key`; within a `.row`, only the
// current row's. Controls show their own key, so there is no second list to keep in step.

function keyed(key, attributes, ...children) {
  return el("button", { type: "button", "data-key": key, ...attributes }, children, el("kbd", {}, key));
}

function pressKey(event) {
  const typing = isTextBox(event.target);
  if (event.key === "Escape" && typing) return event.target.blur();
  const chord = event.ctrlKey || event.metaKey;
  const finishing = chord && event.key === "Enter";
  if (!finishing && (typing || chord || event.altKey)) return;
  if (event.repeat || document.querySelector("dialog[open]")) return;
  const key = finishing ? "Ctrl+Enter" : event.key.toUpperCase();
  const step = { J: 1, K: -1 }[key];
  const control = [...document.querySelectorAll("[data-key]")]
    .find((node) => node.dataset.key === key && !node.closest(".row:not(.current)"));
  if (isProse(event, Boolean(step || control))) return;
  if (step) return moveRow(step);
  if (!control) return;
  event.preventDefault();
  if (isSecondPress(key, control)) return;
  if (!isTextBox(control)) return control.click();
  control.focus();
  control.select();
}

function makeCurrent(row) {
  document.querySelector(".row.current")?.classList.remove("current");
  row.classList.add("current");
  row.scrollIntoView({ block: "nearest" });
}

function moveRow(by) {
  const rows = [...document.querySelectorAll(".row")];
  const next = rows[rows.findIndex((row) => row.matches(".current")) + by];
  if (next) makeCurrent(next);
}

// `more` holds a view's own keys, as [keys, what they do].
function showHelp(more = []) {
  const line = (keys, what) => el("tr", {}, el("td", {}, keys.map((key) => el("kbd", {}, key))), el("td", {}, what));
  const dialog = document.querySelector("#help");
  show(dialog, el("h2", {}, "How this works"),
    el("p", {}, "Everything is saved as you go; the top right corner says so. Close the page whenever you like, " +
      "and open your link again to go on. You can change an answer after finishing it."),
    el("p", {}, "The mouse does everything. If you prefer the keyboard, each button shows its key, and:"),
    el("table", {}, line(["Ctrl+Enter"], "Finish this one and open the next"), line(["[", "]"], "Previous and next, without finishing"),
      line(["J", "K"], "Down and up in a list to grade"), line(["Esc"], "Leave a text box, so that the other keys work"),
      more.map((row) => line(...row))),
    el("p", {}, el("button", { onclick: () => dialog.close() }, "Close"))).showModal();
}
