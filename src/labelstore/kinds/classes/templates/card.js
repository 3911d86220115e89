// A reviewer picks a class in the table, or types one.

import { onAct } from "/static/page.js";
import { onClassTyped } from "./typing.js";

export function setUp(stage, chooseLabel) {
  onAct({ pick: (button) => chooseLabel(button.dataset.class) });
  onClassTyped(stage, chooseLabel);
}
