// Talking to the server. Paths are relative, so every request carries the link's secret.

// An error has words for the reader, and a `status` if the server answered.
async function request(path, { method = "GET", body, seconds = 600 } = {}) {
  let response, text;
  try {
    response = await fetch(path, {
      method, body: body && JSON.stringify(body), headers: { "Content-Type": "application/json" },
      signal: AbortSignal.timeout(seconds * 1000),
    });
    text = await response.text();
  } catch {
    throw new Error("The review server cannot be reached.");
  }
  if (!response.ok) throw Object.assign(new Error(text), { status: response.status });
  return JSON.parse(text);
}

// `load(key)` with its latest results remembered. A failure is not.
function remembered(load, most = 8) {
  const kept = new Map();
  return (key, ...rest) => {
    if (!kept.has(key)) kept.set(key, load(key, ...rest).catch((error) => { kept.delete(key); throw error; }));
    if (kept.size > most) kept.delete(kept.keys().next().value);
    return kept.get(key);
  };
}

function showTrouble(...content) {
  show(document.querySelector("#trouble"), content).hidden = !content.length;
}
