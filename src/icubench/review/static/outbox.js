// Answers on their way to the server. Until one is acknowledged, a copy stays in this browser.
//
// Each copy has a key of its own, so no tab overwrites another's. The tab that works on a copy holds
// a lock on its key. A copy whose lock is free is a leftover, which any page of its owner sends.

const SAVE_SECONDS = 15, LOCK_WAIT_MS = 300;
const CONFLICT = 409, REFUSED = 422, FORBIDDEN = 403;

class Outgoing {
  isPending = false;  // it holds something that the server has not acknowledged
  isKept = true;  // this browser lets the copy be stored

  // `after` is the version that it started from. `sending` is a request that has had no reply.
  constructor(key, release, { after, done, body, sending = null }) {
    Object.assign(this, { key, release, after, done, body, sending, item: itemOfKey(key) });
  }

  static async begin(owner, item, state) {
    const key = `${owner}/items/${item}/${crypto.randomUUID()}`;
    return new Outgoing(key, await holdLock(key) ?? (() => {}), state);
  }

  // Null if another tab is at work on it, or has dealt with it meanwhile.
  static async takeOver(key) {
    const release = await holdLock(key), state = release && storedCopy(key);
    if (state) return Object.assign(new Outgoing(key, release, state), { isPending: true });
    release?.();
    return null;
  }

  get content() { return JSON.stringify({ done: this.done, body: this.body }); }

  keep() {
    const { after, done, body, sending } = this;
    this.isPending = true;
    this.isKept = inStorage((storage) => { storage.setItem(this.key, JSON.stringify({ after, done, body, sending })); return true; });
  }

  drop() {
    this.isPending = false;
    inStorage((storage) => storage.removeItem(this.key));
  }

  // A request that had no reply may have arrived. So it is repeated as it was before anything newer
  // is sent, and the server answers a repeat with the version that it made of the first.
  async send() {
    while (this.isPending) {
      const sent = this.sending ??= this.content;
      this.keep();
      try {
        const body = { after: this.after, ...JSON.parse(sent) };
        this.after = (await request(`items/${this.item}`, { method: "PUT", body, seconds: SAVE_SECONDS })).version;
      } catch (error) {
        if (![CONFLICT, REFUSED].includes(error.status)) throw error;
        this.sending = null;
        this.keep();
        if (sent === this.content) throw error;
        continue;  // what has been changed since may pass
      }
      this.sending = null;
      if (sent === this.content) this.drop();
    }
  }
}

// Saves and checks go one at a time, in order.
let lastTurn = Promise.resolve();
function inTurn(step) {
  const turn = lastTurn.then(step);
  lastTurn = turn.catch(() => {});
  return turn;
}

// Resolves to the function that lets go, or to null if the lock stays taken.
function holdLock(key) {
  return new Promise((resolve) => {
    navigator.locks.request(key, { signal: AbortSignal.timeout(LOCK_WAIT_MS) }, () => new Promise(resolve)).catch(() => resolve(null));
  });
}

function inStorage(use) {
  try { return use(localStorage); } catch { return null; }  // full, or switched off
}

function storedCopy(key) {
  return inStorage((storage) => JSON.parse(storage.getItem(key)));
}

// `owner` outlives a renewed link. Release 0.1.0 stored its copies under the start of the link.
function storedKeys(owner) {
  const starts = [owner, location.pathname.slice(0, 17)].map((start) => `${start}/items/`);
  return (inStorage(Object.keys) ?? []).filter((key) => starts.some((start) => key.startsWith(start))).sort();
}

function itemOfKey(key) {
  return Number(key.match(/\/items\/(\d+)/)[1]);
}
