// The queue: one card at a time.

import { onChoice } from "./card.js";
import { byId, onAct } from "./page.js";
import { ReviewSession } from "./session.js";

const stage = byId("stage");
const session = new ReviewSession({ view: "card", shown: 1, size: 10, draw });
const current = () => session.cards[0];

function draw([card]) {
  if (card.node.isConnected) return;
  stage.replaceChildren(card.node);
  scrollTo(0, 0);
  if (!document.activeElement.matches("select")) stage.focus({ preventScroll: true });
}

onChoice(current, (choice) => session.isReady && session.decide([current()], [choice]));
onAct({ skip: () => session.isReady && session.skip(current()) });
session.restart();
