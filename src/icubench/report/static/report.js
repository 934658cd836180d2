// The report's own wiring: cases come from gzip chunks inside the page.

function embeddedLoader(section) {
  const scripts = new Map([...section.querySelectorAll("[data-chunk]")].map((node) => [node.dataset.chunk, node]));
  const loaded = new Map();
  const unpack = (node) => {
    const bytes = Uint8Array.from(atob(node.textContent), (character) => character.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  };
  return (name) => {
    if (!loaded.has(name)) loaded.set(name, scripts.has(name) ? unpack(scripts.get(name)) : null);
    return loaded.get(name);
  };
}

const viewers = new Map([...document.querySelectorAll(".viewer")].map((section) => {
  const route = section.id.replace("viewer-", "");
  return [route, { section, draw: caseViewer(section.querySelector(".cases"), route, embeddedLoader(section)) }];
}));

let scrolledTo = 0;

async function followAddress() {
  const [route, query] = location.hash.slice(1).split("?");
  const main = document.querySelector("main"), viewer = viewers.get(route), wasHidden = main.hidden;
  if (!wasHidden) scrolledTo = scrollY;
  main.hidden = Boolean(viewer);
  for (const other of viewers.values()) other.section.hidden = other !== viewer;
  if (viewer) {
    await viewer.draw(new URLSearchParams(query));
    if (!wasHidden) scrollTo(0, 0);
  } else if (wasHidden) {
    if (route) document.getElementById(route)?.scrollIntoView();
    else scrollTo(0, scrolledTo);
  }
}

addEventListener("hashchange", followAddress);
addEventListener("beforeprint", () => document.querySelectorAll("details.grid").forEach((grid) => { grid.open = true; }));
followAddress();
