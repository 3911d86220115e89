// A reviewer edits the transcription, and may start from one of the votes.

import { onAct } from "/static/page.js";

export function setUp(stage, chooseLabel) {
  const editor = () => stage.querySelector("textarea");
  const button = () => stage.querySelector("[data-act=text]");
  onAct({ text: () => chooseLabel(editor().value) });

  function noteEdit() {
    const edited = editor().value !== editor().defaultValue;
    button().querySelector("kbd").textContent = edited ? "Enter" : "A";
    button().querySelector("span").textContent = edited ? "Save the edit" : "Accept the label";
  }

  stage.addEventListener("input", noteEdit);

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
      button().click();
    }
  });
}
