// Naming a class by typing it, or the start of it.

const classes = [...document.getElementById("classes").options].map((option) => option.value);

export function onClassTyped(stage, react) {
  stage.addEventListener("input", ({ target }) => target.setCustomValidity(""));
  stage.addEventListener("submit", (event) => {
    event.preventDefault();
    const input = event.target.elements.class;
    const name = classMeant(input.value);
    input.setCustomValidity(name ? "" : "That is no class, or the start of several.");
    if (!input.reportValidity()) return;
    input.value = "";
    react(name);
  });
}

function classMeant(typed) {
  if (classes.includes(typed)) return typed;
  const start = typed.trim().toLowerCase();
  const same = classes.filter((name) => name.toLowerCase() === start);
  const found = same.length ? same : classes.filter((name) => name.toLowerCase().startsWith(start));
  return start && found.length === 1 ? found[0] : null;
}
