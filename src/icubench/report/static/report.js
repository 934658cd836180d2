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

const main = document.querySelector("main");
rememberPlaces(main);

async function followAddress() {
  const [route, query] = location.hash.slice(1).split("?");
  const viewer = viewers.get(route), wasHidden = main.hidden;
  main.hidden = Boolean(viewer);
  for (const other of viewers.values()) other.section.hidden = other !== viewer;
  if (viewer) await viewer.draw(new URLSearchParams(query));
  else if (wasHidden && !returnToPlace(main)) document.getElementById(route || "results")?.scrollIntoView();
}

addEventListener("hashchange", followAddress);
addEventListener("beforeprint", () => main.querySelectorAll("details").forEach((folded) => { folded.open = true; }));
followAddress();
