// The queue: one card at a time.

import { onChoice } from "./card.js";
import { byId, onAct } from "./page.js";
import { Sitting } from "./sitting.js";

const stage = byId("stage");
const sitting = new Sitting({ view: "card", shown: 1, size: 10, draw });
const current = () => sitting.cards[0];

function draw([card]) {
  if (card.node.isConnected) return;
  stage.replaceChildren(card.node);
  scrollTo(0, 0);
  if (!document.activeElement.matches("select")) stage.focus({ preventScroll: true });
}

onChoice(current, (choice) => sitting.isReady && sitting.decide([current()], [choice]));
onAct({ skip: () => sitting.isReady && sitting.skip(current()) });
sitting.restart();
