// Which items to review. The choice lives in the address, so it survives a reload.

import { byId, number } from "./page.js";

const form = byId("filters");
const query = new URLSearchParams(location.search);

export function chosen() {
  const names = ["pool", "reason", "in_class"].filter((name) => query.get(name));
  return Object.fromEntries(names.map((name) => [name, query.get(name)]));
}

export function choose(name, value) {
  query.set(name, value);
  history.replaceState(null, "", `?${query}`);
}

export function offer({ reasons, classes }) {
  form.elements.pool.value = query.get("pool") || "flags";
  fill(form.elements.reason, reasons);
  fill(form.elements.in_class, classes);
}

function fill(select, counts) {
  const value = query.get(select.name) ?? "";
  const entries = Object.entries({ ...(value && { [value]: 0 }), ...counts });
  const options = entries.map(([name, count]) => new Option(`${name} (${number(count)})`, name));
  select.replaceChildren(new Option("Any", ""), ...options);
  select.value = value;
}

export function onChange(react) {
  let byPointer = false;
  form.onpointerdown = () => (byPointer = true);
  form.onkeydown = () => (byPointer = false);
  form.onchange = ({ target }) => {
    choose(target.name, target.value);
    if (target.name === "pool") choose("reason", "");
    if (byPointer) byId("stage").focus(); // or the next shortcut would pick an option
    react();
  };
}
