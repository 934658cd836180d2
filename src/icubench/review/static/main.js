// Following the address. A page is never left while it holds something that is not saved.

const stage = document.querySelector("main");
let sheetOnStage = null, hashOnStage = location.hash, disputesKnown = [], readCases, visits = 0;

async function followAddress() {
  const visit = ++visits;
  stage.inert = true;  // nothing can be typed into a page that is on its way out
  try {
    if (sheetOnStage && !await sheetOnStage.flush()) return history.replaceState(null, "", hashOnStage || "#");
    if (readCases) return await readCases();
    const work = await request("work");
    showHeader(work);
    const page = await pageFor(work);
    if (visit !== visits) return;
    sheetOnStage = page.sheet;
    hashOnStage = location.hash;
    if (!page.sheet) { show(document.querySelector("#saved")); showTrouble(); }
    show(stage, page.nodes);
    scrollTo(0, 0);
  } catch (error) {
    showTrouble(error.message, el("button", { onclick: followAddress }, "Try again"));
  } finally {
    if (visit === visits) stage.inert = false;
  }
}

async function pageFor(work) {
  if (work.role === "reader") return { nodes: await readingPage(work) };
  const isCoordinator = work.role === "coordinator";
  const id = Number(location.hash.match(/^#item\/(\d+)$/)?.[1]);
  if (!work.items.some((item) => item.id === id)) {
    return { nodes: isCoordinator ? await overviewPage(work, (found) => { disputesKnown = found; }) : workPage(work) };
  }
  return itemPage(id, isCoordinator ? await coordinatorsRound(id, work.items) : work.items, { isCoordinator, reopen: followAddress });
}

// From a disputed window, the coordinator moves through the disputed ones only.
async function coordinatorsRound(id, items) {
  if (!disputesKnown.length && ITEM_VIEWS[items[0].view].hasDisputes) disputesKnown = (await request("results")).disputes;
  if (!disputesKnown.some((dispute) => dispute.id === id)) return items;
  const justSettled = disputesKnown.find((dispute) => sheetOnStage?.done && sheetOnStage.path === `items/${dispute.id}`);
  if (justSettled) justSettled.settled = true;
  return disputesKnown.map((dispute) =>
    ({ ...items.find((item) => item.id === dispute.id), state: dispute.settled ? "done" : "new" }));
}

async function readingPage({ notes }) {
  const cases = el("div", {});
  const load = (name) => request(`cases?${new URLSearchParams({ name })}`);
  const index = remembered(load), chunk = remembered(load, 12);
  const draw = caseViewer(cases, "cases", (name) => (name === "index" ? index : chunk)(name));
  readCases = async () => { await draw(new URLSearchParams(location.hash.split("?")[1])); showTrouble(); };
  await readCases();
  return [cases, el("p", { class: "caption" }, notes.join(" "))];
}

function showHeader({ title, person, notices }) {
  document.title = `${title} · icubench`;
  show(document.querySelector("#title"), title);
  show(document.querySelector("#person"), person);
  show(document.querySelector("#notices"), notices.join(" "));
}

addEventListener("hashchange", followAddress);
addEventListener("keydown", (event) => { if (!stage.inert) pressKey(event); });
addEventListener("beforeunload", (event) => { if (sheetOnStage?.unsaved) event.preventDefault(); });
addEventListener("unhandledrejection", ({ reason }) => showTrouble(reason.message));
followAddress();
