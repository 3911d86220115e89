"""ROVER (Fiscus, 1997): the majority in every slot of a word alignment."""

from functools import partial

from labelstore.kernels.rover import rover_texts

choose = partial(rover_texts, "word")
