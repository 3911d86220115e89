// Decisions on their way to the store. Each stays in the browser's storage until it is committed.

import { spell } from "./kind.js";
import { byId, reviewer } from "./page.js";
import { post, store, task } from "./server.js";

const PREFIX = `unsaved ${store} `;
const RETRY_AFTER = 3000;

let queue = Promise.resolve();
let pending = 0;
let stuck = false;

/** Whether a save has failed and is being tried again. */
export const isStuck = () => stuck;

export const isBusy = () => pending > 0;

/** Resolves once everything sent so far is saved, or shown as not saved. */
export const drained = () => queue;

/** Save choices, after those before them. Resolves to `{unsaved: ids, stillOpen}`. */
export function send(cards, choices) {
  const entry = { task, reviewer, choices, summary: summary(cards, choices) };
  const key = `${PREFIX}${Date.now()} ${String(pending).padStart(4, "0")} ${choices[0].id}`;
  try {
    localStorage.setItem(key, JSON.stringify(entry));
  } catch {
    // With storage full it is sent all the same, and leaving the page first still asks.
  }
  return enqueue(key, entry);
}

function summary(cards, choices) {
  const [{ action, label }] = choices;
  const what = cards.length > 1 ? `${cards.length} items` : cards[0].item;
  if (action === "undo") return `undid ${what}`;
  if (action === "remove") return `removed ${what}`;
  if (choices.some((choice) => choice.label !== label)) return what;
  return `${what} → ${spell(label)}`;
}

function enqueue(key, entry) {
  pending += 1;
  byId("saving").textContent = "Saving…";
  queue = queue.then(async () => {
    const outcome = await deliver(entry);
    localStorage.removeItem(key);
    pending -= 1;
    const said = outcome.unsaved.length ? "✕ Not saved" : "✓ Saved";
    byId("saving").textContent = pending ? "Saving…" : `${said}: ${entry.summary}`;
    return outcome;
  });
  return queue;
}

async function deliver({ summary, ...request }) {
  let notice;
  for (;;) {
    try {
      const { refused } = await post("decisions", request).finally(() => notice?.remove());
      const unsaved = Object.keys(refused).map(Number);
      if (unsaved.length) announce(summary, Object.values(refused).join(" "));
      return { unsaved, stillOpen: false };
    } catch (failure) {
      const givenUp = { unsaved: request.choices.map((choice) => choice.id), stillOpen: true };
      if (failure.lasting) {
        announce(summary, failure.message);
        return givenUp;
      }
      stuck = true;
      notice = announce(summary, `${failure.message} It is kept here, and will be sent again.`);
      if (!(await tryAgain(notice))) return givenUp;
    } finally {
      stuck &&= Boolean(notice?.isConnected);
    }
  }
}

function announce(what, why) {
  const notice = byId("failure").content.firstElementChild.cloneNode(true);
  part(notice, "what").textContent = what;
  part(notice, "why").textContent = why;
  part(notice, "retry").hidden = true;
  part(notice, "dismiss").addEventListener("click", () => notice.remove());
  byId("failures").append(notice);
  return notice;
}

/** Resolves to false if the reviewer discards the decision. */
function tryAgain(notice) {
  part(notice, "retry").hidden = false;
  part(notice, "dismiss").textContent = "Discard it";
  return new Promise((resolve) => {
    setTimeout(resolve, RETRY_AFTER, true);
    part(notice, "retry").onclick = () => resolve(true);
    part(notice, "dismiss").onclick = () => resolve(false);
  });
}

const part = (notice, name) => notice.querySelector(`[data-part=${name}]`);

addEventListener("beforeunload", (event) => pending && event.preventDefault());

for (const key of Object.keys(localStorage).sort()) {
  if (key.startsWith(PREFIX)) enqueue(key, JSON.parse(localStorage[key]));
}
