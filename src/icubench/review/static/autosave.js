// The answer on the page. It is called saved only while the database is known to hold just that.

const PAUSE_MS = 500;

class Sheet {
  isCutOff = false;  // the link has stopped working, and the answer is left for the new one to send
  wasFinishedHere = false;
  #failure = null; #timer;

  // `reopen()` draws the item again from what the server has.
  constructor(answer, reopen) {
    Object.assign(this, { answer, reopen, path: `items/${answer.item}` });
  }

  static open(owner, question, reopen) {
    const { version = 0, done = false, body = question.blank } = question.answer ?? {};
    return inTurn(async () => new Sheet(await takeLeftover(question.id)
      ?? await Outgoing.begin(owner, question.id, { after: version, done, body: structuredClone(body) }), reopen));
  }

  close() {
    clearTimeout(this.#timer);
    this.answer.release();
  }

  changed() {
    if (this.isCutOff) return;
    this.answer.keep();
    this.showState();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.flush(), PAUSE_MS);
  }

  // Resolves to whether nothing is left to send.
  flush() {
    return inTurn(async () => {
      clearTimeout(this.#timer);
      if (this.answer.isPending && !this.isCutOff) await this.answer.send().then(() => this.#report(null), (error) => this.#report(error));
      return !this.answer.isPending;
    });
  }

  // Tries a failed save again, or asks whether the answer has been changed elsewhere.
  refresh() {
    if (this.isCutOff || (this.answer.isPending && [CONFLICT, REFUSED].includes(this.#failure?.status))) return null;
    if (this.answer.isPending) return this.#failure && this.flush();
    return inTurn(async () => {
      try {
        const { version, done, body } = await request(`${this.path}/answer`, { seconds: SAVE_SECONDS });
        if (this.answer.isPending || this !== sheetOnStage) return;
        if (JSON.stringify({ done, body }) === this.answer.content) this.answer.after = version;
        this.#report(version === this.answer.after ? null : { status: CONFLICT });
      } catch (error) {
        if (error.status === FORBIDDEN && this === sheetOnStage) this.#report(error);  // an outage changes nothing that is saved
      }
    });
  }

  showState() {
    const saved = leftovers.size ? "Saved, but for the unsent work" : "✓ All saved";
    const text = this.#failure ? "Not saved" : this.answer.isPending ? "Saving…" : saved;
    show(document.querySelector("#saved"), text).className = this.#failure ? "bad" : "";
  }

  #report(failure) {
    const isNews = (failure?.status ?? failure?.message) !== (this.#failure?.status ?? this.#failure?.message);
    this.#failure = failure;
    if (failure?.status === FORBIDDEN) {
      this.isCutOff = stage.inert = true;
      this.close();
    }
    this.showState();
    if (isNews || failure?.status === REFUSED) showTrouble(...failure ? this.#waysOut(failure) : []);
  }

  #waysOut({ status, message }) {
    const button = (label, onclick) => el("button", { onclick }, label);
    const discard = button("Discard my changes and show the saved version", () => this.#giveUp());
    if (status === CONFLICT) {
      return [el("b", {}, "Not saved: this answer was changed in another tab or on another computer."),
        button("Keep the version on this page", () => this.#insist()), discard, "Either way, the saved version stays in History."];
    }
    const whereabouts = this.answer.isKept ? "What you entered is kept in this browser." : "This browser keeps no copy, so leave the page open.";
    if (status === FORBIDDEN) {
      return [el("b", {}, "This link no longer opens this item."), this.answer.isPending && whereabouts,
        "Open your present link in this browser, and any unsent work is sent or offered back.", button("Reload", () => location.reload())];
    }
    return [el("b", {}, "Not saved."), `${message} ${whereabouts}`, button("Try again", () => this.flush()), status === REFUSED && discard];
  }

  async #giveUp() {
    await inTurn(() => {
      this.answer.drop();
      this.answer.after = -1;  // until it is drawn again, the page shows no version that was saved
    });
    this.reopen();
  }

  async #insist() {
    this.answer.keep();
    await inTurn(async () => { this.answer.after = (await request(`${this.path}/answer`, { seconds: SAVE_SECONDS })).version; }).catch(() => {});
    this.flush();
  }
}
