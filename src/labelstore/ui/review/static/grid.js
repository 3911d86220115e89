// The grid: a sheet of one class, confirmed at once but for the items set aside.

import * as filters from "./filters.js";
import { byId, isTaken, onAct } from "./page.js";
import { task } from "./server.js";
import { ReviewSession } from "./session.js";

const SHEET = 24;

const stage = byId("stage");
const session = new ReviewSession({ view: "tile", shown: SHEET, size: 2 * SHEET, draw });
const sheet = () => session.cards.filter((card) => card.node.isConnected);
const isAside = (card) => card.node.ariaPressed === "true";

stage.classList.add("sheet");

function draw(cards) {
  // A sheet on show takes no more tiles, or Enter could confirm one that has only just come.
  if (cards[0].node !== stage.firstChild || sheet().length < stage.children.length) {
    stage.replaceChildren(...cards.map((card) => card.node));
    if (!document.activeElement.matches("select")) cards[0].node.focus();
  }
  countConfirmed();
}

function countConfirmed() {
  const count = sheet().filter((card) => !isAside(card)).length;
  byId("confirm").querySelector("span").textContent = `Confirm ${count}`;
}

function confirm() {
  if (!session.isReady) return;
  const [aside, kept] = [sheet().filter(isAside), sheet().filter((card) => !isAside(card))];
  const column = filters.chosen().pool === "suggestions" ? "suggestion" : "label";
  if (kept.length) session.decide(kept, kept.map((card) => ({ action: "label", label: card[column] })));
  if (aside.length) session.setAside(aside);
  byId("aside").hidden &&= !aside.length;
  byId("aside").querySelector("p").append(...aside.map(link));
}

function link(card) {
  const href = `/item?${new URLSearchParams({ task, name: card.item })}`;
  return Object.assign(document.createElement("a"), { href, target: "_blank", text: card.item });
}

stage.addEventListener("click", (event) => {
  const tile = event.target.closest(".tile");
  if (tile) tile.ariaPressed = tile.ariaPressed !== "true";
  countConfirmed();
});

document.addEventListener("keydown", (event) => {
  const tiles = [...stage.children];
  const across = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
  const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  if (!move || isTaken(event)) return;
  event.preventDefault();
  const from = tiles.indexOf(document.activeElement);
  tiles[from < 0 ? 0 : from + move]?.focus();
});

onAct({ confirm });

if (!filters.chosen().in_class) await chooseLargestClass();
session.restart();

async function chooseLargestClass() {
  const pools = filters.chosen().pool ? [filters.chosen().pool] : ["suggestions", "flags", "undecided"];
  for (const pool of pools) {
    filters.choose("pool", pool);
    const claimed = await session.restart({ count: 0 });
    const [largest] = Object.entries(claimed?.classes ?? {}).sort((a, b) => b[1] - a[1]);
    if (largest) return filters.choose("in_class", largest[0]);
  }
}
