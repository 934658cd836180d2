// Keeping a reader's place. Each entry of the history holds where it was left, so Back returns there.

const controlsOf = (root) => [...root.querySelectorAll("a[href], select")];

function rememberPlaces(root) {
  const remember = (control) => control && history.replaceState({ top: scrollY, control: controlsOf(root).indexOf(control) }, "");
  root.addEventListener("click", ({ target }) => remember(target.closest("a[href]")), true);
  root.addEventListener("change", ({ target }) => remember(target), true);
}

// False if this entry has never been left.
function returnToPlace(root) {
  const place = history.state;
  if (!place) return false;
  focusOn(controlsOf(root)[place.control]);
  scrollTo(0, place.top);
  // The browser then puts back its own idea of the place, which it took before the page was drawn.
  requestAnimationFrame(() => scrollTo(0, place.top));
  return true;
}

function focusOn(node) {
  if (node?.closest("[inert]")) setTimeout(() => node.focus({ preventScroll: true }));  // while a page is changing
  else node?.focus({ preventScroll: true });
}
