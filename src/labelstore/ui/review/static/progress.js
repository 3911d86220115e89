// The figures that tell a reviewer when to stop.

import { byId, number } from "./page.js";

const RECENT = Number(byId("progress").dataset.recent);
let figures;

export function reset(claimed) {
  figures = claimed;
  draw();
}

/** Count a saved decision (`sign` 1) or its undoing (-1), until the server's figures come again. */
export function count(card, changed, sign) {
  const { progress } = figures;
  figures.waiting -= sign;
  if (figures.expected_wrong !== null) figures.expected_wrong -= sign * card.score;
  if (progress.wrong_in_task !== null) progress.wrong_in_task -= sign * card.score;
  if (card.reason) {
    progress.decided += sign;
    progress.proved_right += sign * changed;
    progress.recent = sign > 0 ? [changed, ...progress.recent] : progress.recent.slice(1);
  }
  draw();
}

function draw() {
  const { decided, proved_right, wrong_in_task } = figures.progress;
  const recent = figures.progress.recent.slice(0, RECENT);
  const about = (value) => `≈ ${number(Math.max(value, 0))}`;
  byId("waiting").textContent = number(figures.waiting);
  byId("expected-wrong").textContent =
    figures.expected_wrong === null ? "–" : about(figures.expected_wrong);
  byId("wrong-in-task").textContent =
    "wrong among them" + (wrong_in_task === null ? "" : `; ${about(wrong_in_task)} in all`);
  byId("proved-right").textContent = decided ? `${number((100 * proved_right) / decided)}%` : "–";
  byId("decided").textContent = decided
    ? `of ${number(decided)} decided flags proved right`
    : "no flag decided yet";

  const marks = recent.map((right) => {
    const mark = document.createElement("i");
    mark.className = right ? "right" : "";
    return mark;
  });
  byId("recent").replaceChildren(...marks.reverse());
  byId("recent").title = byId("recent").ariaLabel =
    `${recent.filter(Boolean).length} of the last ${recent.length} proved right (tall marks)`;
}
