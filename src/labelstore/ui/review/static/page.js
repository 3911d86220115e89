// What every deciding page has: keys, buttons, a help sheet and the reviewer's name.

export const byId = (id) => document.getElementById(id);
export const number = (value) => Math.round(value).toLocaleString("en");

/** An element from HTML that the server has rendered and escaped. Its images start loading. */
export function element(html) {
  return document.createRange().createContextualFragment(html).firstElementChild;
}

/** Run `actions[name]` for each click on a `data-act` element. */
export function onAct(actions) {
  document.addEventListener("click", (event) => {
    const control = event.target.closest("[data-act]");
    actions[control?.dataset.act]?.(control);
  });
}

/** Whether the key is for the focused control or the browser, and so is no shortcut. */
export function isTaken(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return true;
  if (event.target.closest("dialog, textarea, select, input:not([type=checkbox])")) return true;
  const activates = { " ": "button, input, summary", Enter: "a, button:not(.tile), summary" };
  return event.key in activates && event.target.matches(activates[event.key]);
}

// A shortcut clicks the control that lists it in `data-keys`, so keys and mouse cannot differ.
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.target.closest("dialog")) byId("stage").focus();
  if (isTaken(event)) return;
  const key = event.key === " " ? "Space" : event.key;
  const control = document.querySelector(`[data-keys~="${CSS.escape(key)}" i]`);
  if (!control) return;
  event.preventDefault();
  // A key held down would decide on items that nobody has seen.
  if (!event.repeat) control.click();
});

onAct({ help: () => byId("help").showModal() });

function askName() {
  const dialog = byId("naming");
  const input = dialog.querySelector("input");
  input.value = localStorage.reviewer ?? "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      localStorage.reviewer = input.value.trim();
      resolve(localStorage.reviewer || askName());
    };
  });
}

export const reviewer = localStorage.reviewer || (await askName());
byId("reviewer").textContent = reviewer;
byId("reviewer").onclick = () => askName().then(() => location.reload());
