// Banning an annotator, or lifting a ban: a preview comes before the change.

import { post } from "./server.js";

const { annotator, banned } = document.getElementById("ban").dataset;
const [effect, preview, apply] = ["effect", "preview", "apply"].map((id) => document.getElementById(id));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

async function send(dry_run) {
  effect.textContent = "Working out the labels again…";
  preview.disabled = apply.disabled = true;
  try {
    return await post("ban", { annotator, banned: banned === "false", dry_run });
  } catch (failure) {
    effect.textContent = `✕ ${failure.message}`;
  } finally {
    preview.disabled = apply.disabled = false;
  }
}

preview.onclick = async () => {
  const result = await send(true);
  if (!result) return;
  effect.textContent =
    `${counted(result.labels_changed, "label")} would change, and ` +
    `${counted(result.items_left_without_votes, "item")} would be left without votes.`;
  apply.hidden = false;
  preview.focus();
};

apply.onclick = async () => (await send(false)) && location.reload();
