// One answer's way to the server. Until the server has acknowledged a change, a copy stays in this
// browser, and the page says that it is not saved.

const PAUSE_MS = 500, RETRY_MS = 3000, MOST_RETRIES = 200, SAVE_SECONDS = 15;

class Sheet {
  #acknowledged; #copy; #timer; #retries = 0; #queue = Promise.resolve();

  // `reopen()` draws the item again from what the server has.
  constructor(question, reopen) {
    this.path = `items/${question.id}`;
    this.reopen = reopen;
    const { version = 0, done = false, body = question.blank } = question.answer ?? {};
    Object.assign(this, { after: version, done, body: structuredClone(body) });
    this.#acknowledged = this.#content;
    this.#copy = this.#backup("getItem");
    Object.assign(this, JSON.parse(this.#copy ?? "{}"));
    if (!this.unsaved) this.after = version;  // the copy had arrived after all
    this.flush();
  }

  get unsaved() { return this.#content !== this.#acknowledged; }

  get #content() { return JSON.stringify({ done: this.done, body: this.body }); }

  changed() {
    this.#keepCopy();
    if (document.querySelector("#trouble").hidden) this.#say("Saving…");
    this.#flushIn(PAUSE_MS);
  }

  // Resolves to whether everything is saved. Saves go one at a time, in order.
  flush() {
    return this.#queue = this.#queue.then(async () => {
      clearTimeout(this.#timer);
      try {
        // After a failure the server may hold the change or not, so the answer is sent either way.
        while (this.unsaved || this.#retries) await this.#send();
      } catch (error) {
        this.#failed(error);
        return false;
      }
      this.#dropCopy();
      showTrouble();
      this.#say("✓ All saved");
      return true;
    });
  }

  async #send() {
    const content = this.#content;
    const body = { after: this.after, ...JSON.parse(content) };
    this.after = (await request(this.path, { method: "PUT", body, seconds: SAVE_SECONDS })).version;
    this.#acknowledged = content;
    this.#retries = 0;
    if (this.unsaved) this.#keepCopy();
  }

  #failed(error) {
    this.#say("Not saved", "bad");
    const button = (label, onclick) => el("button", { onclick }, label);
    const discard = button("Discard my changes and show the saved version", () => this.#giveUp());
    if (error.status === 409) {
      return showTrouble(el("b", {}, "Not saved: this answer was changed in another tab or on another computer."),
        button("Keep the version on this page", () => this.#insist()), discard, "Either way, the saved version stays in History.");
    }
    const refused = error.status === 422;  // sending it again will not help, so there must be a way out
    showTrouble(el("b", {}, "Not saved."), `${error.message} What you entered is kept on this computer.`,
      button("Try again", () => this.flush()), refused && discard);
    if (++this.#retries < MOST_RETRIES && !refused) this.#flushIn(RETRY_MS);
  }

  #giveUp() {
    this.#acknowledged = this.#content;
    this.#retries = 0;
    this.reopen();
  }

  async #insist() {
    const newest = await request(this.path).catch(() => null);
    if (newest) this.after = newest.answer?.version ?? 0;
    this.flush();
  }

  #flushIn(delay) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.flush(), delay);
  }

  #keepCopy() {
    this.#copy = JSON.stringify({ after: this.after, done: this.done, body: this.body });
    this.#backup("setItem", this.#copy);
  }

  #dropCopy() {
    if (this.#backup("getItem") === this.#copy) this.#backup("removeItem");  // unless it is another tab's
  }

  #backup(method, ...value) {
    // The key holds half of the secret: enough to tell people apart, and of no use as a link.
    try { return localStorage[method](`${location.pathname.slice(0, 17)}/${this.path}`, ...value); } catch { return null; }
  }

  #say(text, tone = "") {
    show(document.querySelector("#saved"), text).className = tone;
  }
}
