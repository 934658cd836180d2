// Slips of the hand must not answer anything: a second click or key that was meant for what has just
// gone from the page, and words typed outside a text box.

const ECHO_MS = { click: 900, key: 400 }, ECHO_PIXELS = 16, PROSE_MS = 700;
let lastClick = null, lastKey = null, proseUntil = 0;

function isTextBox(node) {
  return node.matches("input:not([type=checkbox], [type=radio]), textarea, select");
}

// However long the next page took to come, the wait for a second press starts when it appears.
function notePageTurned() {
  for (const press of [lastClick, lastKey]) if (press) Object.assign(press, { at: performance.now(), turnedPage: true });
}

// A control with `data-repeats` is harmless, and may be pressed in quick succession.
function ignoreSecondClick(event) {
  if (!event.detail) return;  // made by a key
  const control = event.target.closest("button, a, label, summary, tr");
  const isEcho = lastClick && performance.now() - lastClick.at < ECHO_MS.click
    && Math.hypot(event.clientX - lastClick.x, event.clientY - lastClick.y) < ECHO_PIXELS;
  if (isEcho && control && control !== lastClick.control && !control.matches("[data-repeats]")) {
    event.preventDefault();
    event.stopPropagation();
    return;
  }
  lastKey = null;
  lastClick = { control, x: event.clientX, y: event.clientY, at: performance.now() };
}

function isSecondPress(key, control) {
  const isEcho = lastKey?.turnedPage && lastKey.key === key && performance.now() - lastKey.at < ECHO_MS.key;
  if (isEcho && !control.matches("[data-repeats]")) return true;
  lastClick = null;
  lastKey = { key };
  return false;
}

// A space, or a letter that is no shortcut, starts a run of words. It lasts until the typing pauses.
function isProse(event, isShortcut) {
  if (event.key.length > 1 || (isShortcut && event.timeStamp >= proseUntil)) return false;
  proseUntil = event.timeStamp + PROSE_MS;
  return true;
}

// For `onmousedown` of what is clicked in the middle of a sentence.
function keepTyping(event) {
  if (isTextBox(document.activeElement) && !isTextBox(event.target)) event.preventDefault();
}
