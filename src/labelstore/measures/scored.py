"""Every vote, by a person or a machine, is scored against people's other votes on its item."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelstore.records import Floats, Mask, Offsets, Votes


@dataclass(frozen=True)
class Scored:
    """Either people's votes or the named machines', under the same codes as `people`."""

    votes: Votes
    people: Votes

    @property
    def own(self) -> int:
        """1 if `votes` are the people's own, so that each must be left out of its comparison."""
        return int(self.votes is self.people)

    @cached_property
    def n_others(self) -> Offsets:
        """Per item: the number of votes that each of these is compared with."""
        n_others: Offsets = np.maximum(np.diff(self.people.offsets) - self.own, 0)
        return n_others

    @cached_property
    def compared(self) -> Mask:
        """Per vote: whether there is any to compare it with."""
        return (self.n_others > 0)[self.votes.item]


@dataclass(frozen=True)
class Scores:
    """Per scored vote: how it compares, by the kind's own measure of similarity."""

    of: Scored
    agreement: Floats
    """Its mean similarity to the votes it is compared with; 0 without any."""
    chance: Floats
    """Its mean similarity to the votes of all items that two people voted on."""
    is_right: Mask
    """Whether it equals its item's gold answer."""
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Per annotator: the kind's own columns of `annotator_stats`."""


def groups_of(people: Votes, everyone: Votes) -> list[Scored]:
    """People's votes, then the votes of the annotators who voted only as machines, if any."""
    groups = [Scored(people, people)]
    if len(everyone) > len(people):
        is_machine = np.append(everyone.only_outside(people), False)
        groups.append(Scored(everyone.select(is_machine[everyone.annotator]), people))
    return [group for group in groups if group.own or len(group.votes)]
