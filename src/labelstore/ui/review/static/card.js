// Turning what a reviewer does on a card into a choice.

import { byId, onAct } from "./page.js";
import { shape } from "./server.js";
import "./zoom.js";

const stage = byId("stage");
const classes = [...byId("classes").options].map((option) => option.value);

/** Call `choose({action, label})` for each decision on `current()`, the card on show. */
export function onChoice(current, choose) {
  const label = (value) => choose({ action: "label", label: value });
  onAct({
    accept: () => label(current().label),
    suggestion: () => label(current().suggestion),
    pick: (button) => label(button.dataset.class),
    ticks: () => label(JSON.stringify(boxes().filter((b) => b.checked).map((b) => b.value).sort())),
    text: () => label(editor().value),
    remove: () => choose({ action: "remove" }),
  });

  stage.addEventListener("submit", (event) => {
    event.preventDefault();
    const input = event.target.elements.class;
    const name = classMeant(input.value);
    input.setCustomValidity(name ? "" : "That is no class, or the start of several.");
    if (!input.reportValidity()) return;
    input.value = "";
    if (shape === "sets") tick(name);
    else label(name);
  });
}

function classMeant(typed) {
  if (classes.includes(typed)) return typed;
  const start = typed.trim().toLowerCase();
  const same = classes.filter((name) => name.toLowerCase() === start);
  const found = same.length ? same : classes.filter((name) => name.toLowerCase().startsWith(start));
  return start && found.length === 1 ? found[0] : null;
}

const boxes = () => [...stage.querySelectorAll("[type=checkbox]")];
const editor = () => stage.querySelector("textarea");

function tick(name) {
  let box = boxes().find((each) => each.value === name);
  if (!box) {
    box = Object.assign(document.createElement("input"), { type: "checkbox", value: name });
    stage.querySelector(".further").appendChild(document.createElement("label")).append(box, name);
  }
  box.checked = true;
  stage.focus();
}

function noteEdit() {
  const edited = editor().value !== editor().defaultValue;
  const button = stage.querySelector("[data-act=text]");
  button.querySelector("kbd").textContent = edited ? "Enter" : "A";
  button.querySelector("span").textContent = edited ? "Save the edit" : "Accept the label";
}

stage.addEventListener("input", ({ target }) => {
  target.setCustomValidity("");
  if (target === editor()) noteEdit();
});

stage.addEventListener("click", ({ target }) => {
  if (target.dataset.copy !== undefined) {
    editor().value = target.dataset.copy;
    noteEdit();
    stage.focus();
  } else if (target.matches(".editor")) {
    editor().setSelectionRange(editor().value.length, editor().value.length);
  }
});

stage.addEventListener("keydown", (event) => {
  if (event.target === editor() && event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    stage.querySelector("[data-act=text]").click();
  }
});
