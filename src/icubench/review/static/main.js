// Following the address. A page is never left while it holds something that is not saved.

const REFRESH_MS = 3000;
const stage = document.querySelector("main");
let workOnStage = null, sheetOnStage = null, hashOnStage = location.hash, disputesKnown = [], readCases, visits = 0;

async function followAddress() {
  const visit = ++visits;
  stage.inert = true;  // nothing can be typed into a page that is on its way out
  try {
    if (sheetOnStage && !await sheetOnStage.flush()) return history.replaceState(null, "", hashOnStage || "#");
    if (readCases) return await readCases();
    let work = await request("work");
    if (work.owner && await sendLeftovers(work, openItem)) work = await request("work");
    showHeader(work);
    const page = await pageFor(work);
    if (visit === visits) putOnStage(work, page);
    else page.sheet?.close();
  } catch (error) {
    showTrouble(error.message, el("button", { onclick: followAddress }, "Try again"));
  } finally {
    if (visit === visits) stage.inert = Boolean(sheetOnStage?.isCutOff);
  }
}

function putOnStage(work, { sheet, nodes }) {
  sheetOnStage?.close();
  [workOnStage, sheetOnStage, hashOnStage] = [work, sheet, location.hash];
  document.querySelector("#help").close();  // it may offer the versions of the item that has gone
  show(document.querySelector("#saved"));
  showTrouble();
  leftovers.delete(sheet?.answer.key);
  showLeftovers(work.items, openItem);
  show(stage, nodes);
  scrollTo(0, 0);
  notePageTurned();
  sheet?.flush();
}

function openItem(id) {
  if (location.hash === `#item/${id}`) followAddress();
  else location.hash = `item/${id}`;
}

// For as long as the page is open: retry what failed, and notice what other tabs have done.
let isRefreshing = false;
async function refresh() {
  if (isRefreshing || !workOnStage?.owner) return;
  isRefreshing = true;
  try {
    await sendLeftovers(workOnStage, openItem);
    await sheetOnStage?.refresh();
  } finally {
    isRefreshing = false;
  }
}

async function pageFor(work) {
  if (work.role === "reader") return { nodes: await readingPage(work) };
  const isCoordinator = work.role === "coordinator";
  const id = Number(location.hash.match(/^#item\/(\d+)$/)?.[1]);
  if (!work.items.some((item) => item.id === id)) {
    return { nodes: isCoordinator ? await overviewPage(work, (found) => { disputesKnown = found; }) : workPage(work) };
  }
  const items = isCoordinator ? await coordinatorsRound(id, work.items) : work.items;
  return itemPage(id, items, { owner: work.owner, isCoordinator, reopen: followAddress });
}

// From a disputed item, the coordinator moves through the disputed ones only.
async function coordinatorsRound(id, items) {
  if (!disputesKnown.length && ITEM_VIEWS[items[0].view].hasDisputes) disputesKnown = (await request("results")).disputes;
  if (!disputesKnown.some((dispute) => dispute.id === id)) return items;
  const justSettled = disputesKnown.find((dispute) => sheetOnStage?.answer.item === dispute.id && sheetOnStage.wasFinishedHere);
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
addEventListener("click", ignoreSecondClick, { capture: true });
addEventListener("focus", refresh);
addEventListener("storage", (event) => { if (event.newValue === null) refresh(); });  // another tab has saved
addEventListener("beforeunload", (event) => { if (sheetOnStage?.answer.isPending) event.preventDefault(); });
addEventListener("unhandledrejection", ({ reason }) => showTrouble(reason.message));
setInterval(refresh, REFRESH_MS);
followAddress();
