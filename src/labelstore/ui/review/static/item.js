// One item's page. It reloads after a decision, so that the history shows it.

import { onChoice } from "./card.js";
import { send } from "./outbox.js";
import { byId, onAct } from "./page.js";

const card = JSON.parse(byId("stage").dataset.card);
let isSaving = false;

async function choose(choice) {
  if (isSaving) return;
  isSaving = true;
  const { unsaved } = await send([card], [{ id: card.id, version: card.version, ...choice }]);
  if (unsaved.length) isSaving = false;
  else location.reload();
}

onChoice(() => card, choose);
onAct({ undo: () => choose({ action: "undo" }) });
