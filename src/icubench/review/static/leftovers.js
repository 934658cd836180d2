// Unsent work that a closed tab or an old link left in this browser: sent if it can be, and else offered back.

const leftovers = new Map();  // by key, the error that keeps each from being saved

// Resolves to whether any was saved. `openItem(id)` shows an item, which takes over its leftover.
function sendLeftovers({ owner, items }, openItem) {
  return inTurn(async () => {
    const keys = storedKeys(owner), shown = leftoversShown();
    for (const key of leftovers.keys()) if (!keys.includes(key)) leftovers.delete(key);
    let anySaved = false;
    for (const key of keys.filter((other) => other !== sheetOnStage?.answer.key)) {
      if ([CONFLICT, REFUSED].includes(leftovers.get(key)?.status)) continue;  // only its owner can settle it
      const answer = await Outgoing.takeOver(key);
      if (!answer) continue;
      try {
        await answer.send();
        leftovers.delete(key);
        anySaved = true;
      } catch (error) {
        leftovers.set(key, error);
      } finally {
        answer.release();
      }
    }
    if (leftoversShown() !== shown) showLeftovers(items, openItem);
    return anySaved;
  });
}

function leftoversShown() {
  return [...leftovers].map(([key, error]) => `${key} ${error.status}`).join();
}

async function takeLeftover(item) {
  for (const key of [...leftovers.keys()].filter((other) => itemOfKey(other) === item)) {
    const answer = await Outgoing.takeOver(key);
    if (answer) return answer;
  }
  return null;
}

function showLeftovers(items, openItem) {
  async function discard(key) {
    const answer = await inTurn(() => Outgoing.takeOver(key));
    if (!answer) return;
    answer.drop();
    answer.release();
    leftovers.delete(key);
    showLeftovers(items, openItem);
  }
  const offer = ([key, error]) => {
    const item = items.find(({ id }) => id === itemOfKey(key));
    const cause = error.status === CONFLICT ? "The answer has been changed elsewhere since." : error.message;
    return el("div", {}, el("b", {}, item ? `Unsent work on ${item.subject} · ${item.title}.` : "Unsent work."), cause,
      item ? el("button", { onclick: () => openItem(item.id) }, "Open it")
        : [el("details", {}, el("summary", {}, "Show it"), el("pre", {}, JSON.stringify(storedCopy(key)?.body, null, 1))),
          el("button", { onclick: () => discard(key) }, "Discard it")]);
  };
  show(document.querySelector("#unsent"), [...leftovers].map(offer)).hidden = !leftovers.size;
  sheetOnStage?.showState();
}
