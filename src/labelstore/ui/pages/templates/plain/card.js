// The plain card: a reviewer types a label.

export function setUp(stage, chooseLabel) {
  stage.addEventListener("submit", (event) => {
    event.preventDefault();
    chooseLabel(event.target.elements.label.value);
    event.target.reset();
  });
}
