"""The frozen records passed between layers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Codes = NDArray[np.int32]
Offsets = NDArray[np.int64]
Floats = NDArray[np.floating]
Mask = NDArray[np.bool_]
Keys = NDArray[np.uint64]

SPLITS = ("train", "val", "test")

NONE = -1
"""The code of an anonymous annotator, or of no label."""


@dataclass(frozen=True)
class Labels:
    """What label codes stand for.

    Codes below `n_classes` are the classes, whether or not anyone voted for them. The remaining
    codes are labels that are not a single class, such as sets of classes or transcriptions.
    """

    texts: pa.Array
    """Per code: a class's name, a set as a sorted JSON array, or a normalised text."""
    keys: Keys
    """Per code: a fixed hash of its text, for breaking ties."""
    n_classes: int
    ordered: bool = False
    """Whether the classes' codes follow a declared order."""
    members: pa.ListArray | None = None
    """Multi-label only. Per code: the class codes in that set; empty for the classes."""

    def __len__(self) -> int:
        return len(self.keys)


@dataclass(frozen=True)
class Votes:
    """The votes that count, as arrays of codes sorted by item, annotator and label.

    This is the form that all methods and statistics take. Codes depend only on the text that they
    stand for, never on the order of import. A named annotator has at most one vote on an item.
    Items and annotators may have no vote at all.
    """

    item: Codes
    annotator: Codes
    """NONE for an anonymous vote."""
    label: Codes
    item_keys: Keys
    """Per item: a fixed hash of its name, for ties, samples and folds."""
    n_annotators: int
    labels: Labels
    is_machine: Mask | None = None
    """Per annotator. It is set only where people's votes may be used to check the machines'."""

    def __len__(self) -> int:
        return len(self.item)

    @property
    def n_items(self) -> int:
        return len(self.item_keys)

    @property
    def n_classes(self) -> int:
        return self.labels.n_classes

    @cached_property
    def offsets(self) -> Offsets:
        """Item i's votes are those from offsets[i] up to offsets[i + 1]."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.item, minlength=self.n_items))])

    def only_outside(self, some: Votes) -> Mask:
        """Per annotator: whether they have no vote in `some`, a selection of these votes."""
        is_outside = np.ones(self.n_annotators + 1, bool)
        is_outside[some.annotator] = False  # NONE lands in the spare place at the end
        return is_outside[:-1]

    def select(self, keep: Mask) -> Votes:
        """Some of the votes, under the same codes."""
        return replace(
            self, item=self.item[keep], annotator=self.annotator[keep], label=self.label[keep]
        )


@dataclass(frozen=True)
class MethodOptions:
    """The task's settings that consensus methods and agreement statistics read."""

    fold_case: bool = False
    fold_punctuation: bool = False
    embed: Callable[[pa.Array], Floats] | None = None
    """Returns a sentence embedding for each text. The encoder loads on the first call."""
    map: Callable[..., list[Any]] | None = None
    """`map(work, shards)` runs on the cluster and keeps the order. If None, threads are used."""


@dataclass(frozen=True)
class Consensus:
    """Each item's label according to its votes.

    A method may use gold to estimate annotators' skill, but never copies it into `label`: the views
    apply gold at query time. Methods do not see decisions. Those are made on doubtful items, so
    they are a biased sample of skill, and undoing one must restore the votes' label at once.
    """

    label: Codes
    """Per item: a label code, or NONE without votes. Codes past the last index `new_texts`."""
    confidence: Floats
    """Per item: the probability that the label is right; NaN without votes."""
    is_tie: Mask
    weight: Floats
    """Per annotator: how much their vote weighs, where a typical vote weighs 1."""
    new_texts: pa.Array | None = None
    """Labels that the method built and that no annotator gave."""
    tables: dict[str, pa.Table] = field(default_factory=dict)
    """Further results, in the form that `Measures.tables` has."""


@dataclass(frozen=True)
class Measures:
    """How far the votes agree. It depends on no consensus method; undefined values are NaN."""

    agreement: Floats
    agreement_all: Floats
    entropy: Floats
    tables: dict[str, pa.Table]
    """Rows for the tables of these names in db/schema/quality.py; absent columns are NULL.

    A column whose name ends in `item`, `annotator` or `label` holds codes (NONE for NULL), and is
    stored under that name plus `_id`.
    """
