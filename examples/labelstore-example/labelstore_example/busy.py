import numpy as np

from labelstore.extending import Beliefs, ClassVotes


def infer(votes: ClassVotes) -> Beliefs:
    """A weighted vote in which busy annotators weigh more."""
    n_votes = np.bincount(votes.annotator, minlength=votes.n_annotators)
    weight = np.zeros((votes.n_items, votes.n_classes))
    np.add.at(weight, (votes.item, votes.label), np.log(2 + n_votes)[votes.annotator])
    return votes.beliefs_from_matrix(weight)
