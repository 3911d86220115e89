// A reviewer ticks classes in the table, or types them, and then saves the set.

import { onAct } from "/static/page.js";
import { onClassTyped } from "./typing.js";

export const spell = (label) => JSON.parse(label).join(", ") || "no class";

export function setUp(stage, chooseLabel) {
  const boxes = () => [...stage.querySelectorAll("[type=checkbox]")];
  const ticked = () => boxes().filter((box) => box.checked).map((box) => box.value);
  onAct({ ticks: () => chooseLabel(JSON.stringify(ticked().sort())) });

  onClassTyped(stage, (name) => {
    let box = boxes().find((each) => each.value === name);
    if (!box) {
      box = Object.assign(document.createElement("input"), { type: "checkbox", value: name });
      stage.querySelector(".further").appendChild(document.createElement("label")).append(box, name);
    }
    box.checked = true;
    stage.focus();
  });
}
