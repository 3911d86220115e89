"""The default: word by word, weighing who typed a word and how it fares on other items."""

from labelstore.kinds.texts.consensus.consensus import merged, merged_held_out

aggregate, held_out = merged, merged_held_out
