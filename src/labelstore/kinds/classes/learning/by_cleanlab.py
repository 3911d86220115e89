"""cleanlab's ways of finding wrong labels, given the ensemble's out-of-fold probabilities."""

from typing import NamedTuple

import numpy as np

from labelstore.errors import InputError
from labelstore.kernels.grouping import ranges, rows_of
from labelstore.kinds.classes.learning.encoding import LabelEncoding
from labelstore.models.answers import as_questions, chance_of
from labelstore.protocols.learning import Predicted
from labelstore.records import NONE, Codes, Floats, Mask

MOST_CROWDLAB_CELLS = 50_000_000
"""Items times annotators, of which cleanlab takes a dense matrix."""


class LabelIssues(NamedTuple):
    suspicion: Floats
    answers: Codes
    confidence: Floats
    suspect: Mask


def find_issues(
    method: str, items: Codes, ensemble: Predicted, encoding: LabelEncoding
) -> LabelIssues:
    assert ensemble.probabilities is not None
    probabilities = ensemble.probabilities[rows_of(items, ensemble.item)].astype(np.float64)
    given = encoding.answers(encoding.data.consensus[items])
    if method == "crowdlab":
        return _crowdlab(items, probabilities, given[:, 0], encoding)
    return _confident_learning(items, probabilities, given, encoding)


def _confident_learning(
    items: Codes, probabilities: Floats, given: Codes, encoding: LabelEncoding
) -> LabelIssues:
    """Northcutt, Jiang and Chuang (2021), on each question. Suspicion is 1 - self-confidence."""
    from cleanlab.filter import find_label_issues

    asked = as_questions(probabilities, encoding.multilabel)
    issues = np.zeros(given.shape, bool)
    for question in np.flatnonzero(np.ptp(given, axis=0)):
        issues[:, question] = find_label_issues(given[:, question], asked[:, question], n_jobs=1)
    answers = np.where(issues, encoding.likeliest(asked, items), given)
    suspicion = 1 - chance_of(asked, given)
    return LabelIssues(suspicion, answers, chance_of(asked, answers), issues.sum(axis=1) > 0)


def _crowdlab(
    items: Codes, probabilities: Floats, given: Codes, encoding: LabelEncoding
) -> LabelIssues:
    """Goh, Tkachenko and Mueller (2022).

    cleanlab gives the probability of its own label only, so that of another is taken as the rest.
    """
    from cleanlab.multiannotator import get_label_quality_multiannotator

    if encoding.multilabel:
        raise InputError("crowdlab takes one label for each vote. Set flag_method to auto.")
    matrix = _vote_matrix(items, encoding)
    voted = np.isfinite(matrix).any(axis=1)
    answers, confidence = given.copy(), np.ones(len(items))
    state = np.random.get_state()
    np.random.seed(0)  # cleanlab breaks ties with the global generator
    try:
        quality = get_label_quality_multiannotator(
            matrix[voted],
            probabilities[voted],
            return_detailed_quality=False,
            return_annotator_stats=False,
            verbose=False,
        )["label_quality"]
    except ValueError as error:
        raise InputError(f"crowdlab cannot use these votes: {error}") from error
    finally:
        np.random.set_state(state)
    answers[voted] = quality["consensus_label"]
    confidence[voted] = quality["consensus_quality_score"]
    differs = answers != given
    suspicion = np.where(differs, np.maximum(confidence, 1 - confidence), 1 - confidence)
    return LabelIssues(suspicion, answers[:, None], confidence, differs)


def _vote_matrix(items: Codes, encoding: LabelEncoding) -> Floats:
    """[row, annotator], NaN for no vote. All items' nth anonymous votes share a column."""
    votes = encoding.data.everyone
    n_votes = np.diff(votes.offsets)[items]
    chosen, row = ranges(votes.offsets[items], n_votes), np.arange(len(items)).repeat(n_votes)
    anonymous = votes.n_annotators + chosen - votes.offsets[items][row]
    annotator = np.where(votes.annotator[chosen] == NONE, anonymous, votes.annotator[chosen])
    annotators, column = np.unique(annotator, return_inverse=True)
    if len(items) * len(annotators) > MOST_CROWDLAB_CELLS:
        raise InputError(
            f"crowdlab takes at most {MOST_CROWDLAB_CELLS:,} items times annotators, and this task "
            f"has {len(items):,} and {len(annotators):,}. Set flag_method to auto."
        )
    matrix = np.full((len(items), len(annotators)), np.nan)
    matrix[row, column] = votes.label[chosen]
    return matrix
