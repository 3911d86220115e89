// A loupe on the card's image: Z, a click or the wheel zooms; arrows or the pointer move about.

import { byId, isTaken, onAct } from "./page.js";

const STEPS = [1, 2.5, 6];
const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const stage = byId("stage");
const views = new WeakMap();
const within = (value, least, most) => Math.min(Math.max(value, least), most);

function viewOf(viewer) {
  return views.get(viewer) ?? { scale: 1, x: 0.5, y: 0.5 };
}

function change(viewer, changes) {
  const { scale, x, y } = { ...viewOf(viewer), ...changes };
  const view = { scale: within(scale, 1, 20), x: within(x, 0, 1), y: within(y, 0, 1) };
  views.set(viewer, view);
  viewer.classList.toggle("zoomed", view.scale > 1);
  const { style } = viewer.querySelector("img");
  style.scale = view.scale;
  style.transformOrigin = `${100 * view.x}% ${100 * view.y}%`;
}

const nextScale = (viewer) => STEPS.find((step) => step > viewOf(viewer).scale) ?? 1;

function onPointer(type, scaleFor) {
  stage.addEventListener(type, (event) => {
    if (!event.target.matches(".viewer img")) return;
    const viewer = event.target.parentElement;
    const box = viewer.getBoundingClientRect();
    const [x, y] = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    event.preventDefault();
    change(viewer, { scale: scaleFor(viewer, event), x, y });
  });
}

onPointer("click", nextScale);
onPointer("pointermove", (viewer) => viewOf(viewer).scale);
onPointer("wheel", (viewer, event) => viewOf(viewer).scale * 0.998 ** event.deltaY);
onAct({ zoom: ({ parentElement: viewer }) => change(viewer, { scale: nextScale(viewer) }) });

document.addEventListener("keydown", (event) => {
  const viewer = stage.querySelector(".viewer.zoomed");
  if (!viewer || !(event.key in MOVES) || isTaken(event)) return;
  event.preventDefault();
  const [[across, down], { scale, x, y }] = [MOVES[event.key], viewOf(viewer)];
  change(viewer, { x: x + (0.4 * across) / scale, y: y + (0.4 * down) / scale });
});
