// One reviewer's pass through the queue: the cards that they have claimed, and the steps that can be undone.

import * as filters from "./filters.js";
import * as outbox from "./outbox.js";
import { byId, element, number, onAct, reviewer } from "./page.js";
import * as progress from "./progress.js";
import { post, store, task } from "./server.js";

const RENEW_EVERY = 3 * 60 * 1000;
const STEPS_KEPT_ON_RELOAD = 10;

export class ReviewSession {
  /** Those on show, then those loaded ahead. */
  cards = [];
  /** Cards that are still claimed, but neither shown nor decided. */
  aside = [];
  #skipped = [];
  #past;
  #work = Promise.resolve();
  #undoing = 0;
  #refilling = false;
  #exhausted = false;
  #failure = "";

  /** `draw` shows the first `shown` cards. More are claimed, up to `size`, when half are gone. */
  constructor({ view, shown, size, draw }) {
    Object.assign(this, { view, shown, size, draw });
    this.storageKey = JSON.stringify(["past", store, task, reviewer, view]);
    this.#past = JSON.parse(sessionStorage.getItem(this.storageKey)) ?? [];
    filters.onChange(() => this.restart());
    onAct({ undo: () => this.undo(), unskip: () => this.restart({ forget_skips: true }) });
    setInterval(() => document.hidden || this.#refill(), RENEW_EVERY);
    addEventListener("visibilitychange", () => document.hidden || this.#refill());
    addEventListener("pagehide", () => this.#leave());
    addEventListener("pageshow", (event) => event.persisted && this.restart());
  }

  get isReady() {
    return this.cards.length > 0 && !this.#undoing && !outbox.isStuck();
  }

  /** Resolves to the server's answer to the claim. */
  restart(options) {
    return this.#inTurn(() => {
      this.cards = [];
      this.#exhausted = false;
      this.#show();
      return this.#claim(options);
    });
  }

  /** `choices` has an action, and perhaps a label, for each of the cards. */
  async decide(cards, choices) {
    const step = { cards, changed: cards.map((card, i) => choices[i].label !== card.label) };
    this.#past.push(step);
    const saving = this.#send(cards, choices);
    this.#take(cards);
    const { unsaved, stillOpen } = await saving;
    const isSaved = (_, i) => !unsaved.includes(cards[i].id);
    Object.assign(step, { cards: cards.filter(isSaved), changed: step.changed.filter(isSaved) });
    step.cards.forEach((card, i) => progress.count(card, step.changed[i], 1));
    if (stillOpen) this.#putBack(cards);
  }

  skip(card) {
    this.#past.push({ cards: [card] });
    this.#skipped.push(card.id);
    this.#take([card]);
  }

  setAside(cards) {
    this.aside.push(...cards);
    this.#take(cards);
  }

  /** Takes no decisions meanwhile, as they would be meant for the card that is coming back. */
  undo() {
    if (outbox.isStuck()) return;
    this.#undoing += 1;
    this.#inTurn(async () => {
      await outbox.drained();
      this.#past = this.#past.filter((step) => step.cards.length);
      const step = this.#past.pop();
      if (step) await this.#reverse(step);
      else byId("saving").textContent = "Nothing to undo.";
    }).finally(() => (this.#undoing -= 1));
  }

  async #reverse({ cards, changed }) {
    if (!changed) {
      this.#skipped = this.#skipped.filter((id) => id !== cards[0].id);
      return this.#putBack(cards);
    }
    const { unsaved } = await this.#send(cards, cards.map(() => ({ action: "undo" })));
    const isSaved = (card) => !unsaved.includes(card.id);
    cards.forEach((card, i) => isSaved(card) && progress.count(card, changed[i], -1));
    this.#putBack(cards.filter(isSaved));
  }

  async #send(cards, choices) {
    const sent = cards.map(({ id, version }, i) => ({ id, version, ...choices[i] }));
    const outcome = await outbox.send(cards, sent);
    for (const card of cards) if (!outcome.unsaved.includes(card.id)) card.version += 1;
    return outcome;
  }

  #take(cards) {
    this.cards = this.cards.filter((card) => !cards.includes(card));
    this.#exhausted &&= this.cards.length > 0; // The queue ends only once all is saved.
    this.#show();
    if (this.cards.length <= this.size / 2 && !this.#exhausted) this.#refill();
  }

  #putBack(cards) {
    const others = this.cards.filter((card) => !cards.some(({ id }) => id === card.id));
    for (const card of cards) card.node ??= element(card.html);
    this.cards = [...cards, ...others];
    this.#show();
  }

  #refill() {
    if (this.#refilling) return;
    this.#refilling = true;
    this.#inTurn(() => this.#claim()).finally(() => {
      this.#refilling = false;
      if (!this.cards.length && !this.#exhausted && !this.#failure) this.#refill();
    });
  }

  async #claim(options) {
    // An item must not go back to the queue while the decision on it is still under way.
    let saves;
    while (saves !== outbox.drained()) await (saves = outbox.drained());
    const holding = [...this.cards, ...this.aside].map((card) => card.id);
    const count = Math.max(this.size - this.cards.length, 0);
    const skipped = this.#skipped.splice(0);
    const request = { reviewer, view: this.view, count, holding, skipped, ...filters.chosen() };
    try {
      const claimed = await post("claim", { ...request, ...options });
      for (const card of claimed.cards) card.node = element(card.html);
      const isMine = ({ id }) => !claimed.lost.includes(id);
      this.cards = [...this.cards.filter(isMine), ...claimed.cards];
      const isCurrent = saves === outbox.drained(); // else a decision was made meanwhile
      if (isCurrent) progress.reset(claimed);
      this.#exhausted = isCurrent && claimed.cards.length < (options?.count ?? count);
      this.#failure = "";
      this.#report(claimed);
      return claimed;
    } catch (failure) {
      this.#skipped.push(...skipped);
      this.#failure = failure.message;
      if (!failure.lasting) setTimeout(() => this.#refill(), 3000);
    } finally {
      this.#show();
    }
  }

  #report(claimed) {
    filters.offer(claimed);
    const { held_by_others: held, skipped } = claimed;
    byId("others-hold").textContent = held ? `Other reviewers hold ${number(held)} more.` : "";
    byId("unskip").textContent = `Go through the ${number(skipped)} that you skipped`;
    byId("unskip").hidden = !skipped;
  }

  #show() {
    const isFinished = !this.cards.length && this.#exhausted && !this.#failure;
    byId("finished").hidden = !isFinished;
    byId("stage").hidden = isFinished;
    if (this.cards.length) this.draw(this.cards.slice(0, this.shown));
    else byId("stage").replaceChildren(this.#failure || "Loading…");
  }

  #inTurn(work) {
    const result = this.#work.then(work);
    this.#work = result.catch(reportError);
    return result;
  }

  #leave() {
    const request = { reviewer, skipped: this.#skipped.splice(0) };
    post("release", request, { keepalive: true }).catch(() => {}); // claims also lapse
    const withoutNodes = (key, value) => (key === "node" ? undefined : value);
    // A step that may not have been saved cannot be undone, nor can earlier ones.
    const kept = outbox.isBusy() ? [] : this.#past.slice(-STEPS_KEPT_ON_RELOAD);
    sessionStorage.setItem(this.storageKey, JSON.stringify(kept, withoutNodes));
  }
}
