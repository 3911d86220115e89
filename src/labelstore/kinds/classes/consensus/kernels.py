"""The inner loops of every model that gives annotators confusion matrices.

A response is a pair of an annotator and a label that they used. A state is a class or a subtype of
one, numbered subtype * classes + class. Tables are [response, state].
"""

import numpy as np

from labelstore.kernels.compiled import kernel
from labelstore.kernels.prefetch import prefetch
from labelstore.records import Codes, Floats, Offsets

_FACTORS_AT_ONCE = 16  # a product of this many cannot underflow
_AHEAD = 12  # votes to prefetch; without it, cache misses take two thirds of the time
_LINE = 64  # bytes that one prefetch loads
_NEGLIGIBLE = 1e-4


@kernel
def expect(
    offsets: Offsets, response: Codes, likelihood: Floats, prior: Floats, posterior: Floats
) -> None:
    """Fill in P(state | the item's responses), above 0, as [item, state].

    Probabilities are multiplied, since logarithms and exponentials would take most of the time.
    """
    width, last = len(prior), len(response) - 1
    logs = np.zeros(width)
    for item in range(len(posterior)):
        start, stop = offsets[item], offsets[item + 1]
        for state in range(width):
            posterior[item, state] = prior[state]
        for vote in range(start, stop):
            for byte in range(0, 4 * width + _LINE - 4, _LINE):
                prefetch(likelihood, response[min(vote + _AHEAD, last)] * width + byte // 4)
            row = response[vote]
            for state in range(width):
                posterior[item, state] *= likelihood[row, state]
            if (vote - start + 1) % _FACTORS_AT_ONCE == 0:
                for state in range(width):
                    logs[state] += np.log(posterior[item, state])
                    posterior[item, state] = 1
        if stop - start >= _FACTORS_AT_ONCE:
            top = -np.inf
            for state in range(width):
                logs[state] += np.log(posterior[item, state])
                top = max(top, logs[state])
            for state in range(width):
                posterior[item, state] = np.exp(max(logs[state] - top, -200))
                logs[state] = 0
        total = 0.0
        for state in range(width):
            total += posterior[item, state]
        for state in range(width):
            posterior[item, state] = posterior[item, state] * (1 / total) + 1e-100


@kernel
def add_rows(offsets: Offsets, target: Codes, rows: Floats, sums: Floats) -> None:
    """Add row i to the rows of `sums` that `target` names from offsets[i] up to offsets[i + 1]."""
    width, last = rows.shape[1], len(target) - 1
    for i in range(len(rows)):
        for position in range(offsets[i], offsets[i + 1]):
            for byte in range(0, 8 * width + _LINE - 8, _LINE):
                prefetch(sums, target[min(position + _AHEAD, last)] * width + byte // 8)
            row = target[position]
            for column in range(width):
                sums[row, column] += rows[i, column]


@kernel
def shrink(
    offsets: Offsets,
    said: Codes,
    counts: Floats,
    typical: Floats,
    odds: Floats,
    strength: float,
    likelihood: Floats,
) -> None:
    """Fill in P(response | state) from the counts plus `strength` pseudo-votes in each state.

    Annotator a has the responses from offsets[a] up to offsets[a + 1]. Their pseudo-votes follow
    `typical` [label, state], with the odds of the right label multiplied by odds[a].
    """
    n_classes, width = typical.shape
    right, pseudo, scale = np.empty(width), np.empty(width), np.empty(width)
    for state in range(width):
        right[state] = typical[state % n_classes, state]
    for annotator in range(len(odds)):
        for state in range(width):
            pseudo[state] = strength / (1 + (odds[annotator] - 1) * right[state])
            scale[state] = strength
        for response in range(offsets[annotator], offsets[annotator + 1]):
            for state in range(width):
                scale[state] += counts[response, state]
        for state in range(width):
            scale[state] = 1 / scale[state]
        for response in range(offsets[annotator], offsets[annotator + 1]):
            seen, usual, out = counts[response], typical[said[response]], likelihood[response]
            for state in range(width):
                out[state] = (seen[state] + pseudo[state] * usual[state]) * scale[state]
            for state in range(said[response], width, n_classes):
                extra = pseudo[state] * usual[state] * odds[annotator]
                out[state] = (seen[state] + extra) * scale[state]


@kernel
def leave_out(
    offsets: Offsets,
    annotator: Codes,
    response: Codes,
    likelihood: Floats,
    n_counted: Floats,
    posterior: Floats,
) -> None:
    """Change each item's posterior to what it would be had the item not been counted.

    `n_counted` [annotator, class] holds the votes and pseudo-votes behind `likelihood`.
    """
    for item in range(len(posterior)):
        for truth in range(posterior.shape[1]):
            own = posterior[item, truth]
            for vote in range(offsets[item], offsets[item + 1] if own >= _NEGLIGIBLE else 0):
                n_all = n_counted[annotator[vote], truth]
                kept = max(1 - own / (likelihood[response[vote], truth] * n_all), 0.01)
                posterior[item, truth] *= kept / (1 - own / n_all)
        posterior[item] /= posterior[item].sum()


@kernel
def shared_errors(
    offsets: Offsets,
    annotator: Codes,
    label: Codes,
    posterior: Floats,
    accuracy: Floats,
    coincidence: Floats,
) -> Floats:
    """Two rows, per item: sums over its pairs of votes, in expectation over its class.

    The first is 0 on average if votes are independent. It adds the covariance of the two being
    right, given `accuracy` [annotator, class], and how much more often two wrong ones are equal
    than `coincidence` [class] says. The second is the product of their standard deviations.
    """
    n_classes = posterior.shape[1]
    sums, n_given = np.zeros((2, len(posterior))), np.zeros(n_classes)
    for item in range(len(posterior)):
        start, stop, n_equal = offsets[item], offsets[item + 1], 0.0
        for vote in range(start, stop):
            n_equal += n_given[label[vote]]
            n_given[label[vote]] += 1
        for truth in range(n_classes):
            if posterior[item, truth] < _NEGLIGIBLE:
                continue
            n_right, n_wrong = n_given[truth], stop - start - n_given[truth]
            found = n_equal - n_right * (n_right - 1) / 2
            found -= coincidence[truth] * n_wrong * (n_wrong - 1) / 2
            surprises, spreads, most = 0.0, 0.0, 0.0
            for vote in range(start, stop):
                expected = accuracy[annotator[vote], truth]
                surprise, spread = (
                    (label[vote] == truth) - expected,
                    (expected - expected**2) ** 0.5,
                )
                found += surprise * surprises
                most += spread * spreads
                surprises += surprise
                spreads += spread
            sums[0, item] += posterior[item, truth] * found
            sums[1, item] += posterior[item, truth] * most
        for vote in range(start, stop):
            n_given[label[vote]] = 0
    return sums
