"""ROVER on characters, as in Tarride et al. (2023). It can spell words that nobody typed."""

from functools import partial

from labelstore.kernels.rover import rover_texts

choose = partial(rover_texts, "character")
