// Turning what a reviewer does on a card into a choice.

import { setUp } from "./kind.js";
import { byId, onAct } from "./page.js";
import "./zoom.js";

/** Call `choose({action, label})` for each decision on `current()`, the card on show. */
export function onChoice(current, choose) {
  const chooseLabel = (label) => choose({ action: "label", label });
  onAct({
    accept: () => chooseLabel(current().label),
    suggestion: () => chooseLabel(current().suggestion),
    remove: () => choose({ action: "remove" }),
  });
  setUp(byId("stage"), chooseLabel);
}
