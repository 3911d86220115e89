"""One round of expectation-maximisation for any model built on confusion matrices."""

import numpy as np

from labelstore.kernels.compiled import kernel
from labelstore.records import NONE, Codes, Floats, Offsets

_FACTORS_AT_ONCE = 16  # whose product cannot underflow in 64 bits


@kernel
def sweep(
    offsets: Offsets,
    answer: Codes,
    known: Codes,
    likelihood: Floats,
    prior: Floats,
    state_class: Codes,
    posterior: Floats,
    counts: Floats,
) -> float:
    """Renew `posterior` [item, state], add it to `counts` [answer, state], and return its change.

    A state is a class, or a subtype of one. `likelihood` is P(answer | state). An item with a
    known class counts as that class, yet its posterior still shows what the votes say.
    Probabilities are multiplied, since logarithms and exponentials would take most of the time.
    """
    width = len(prior)
    product, logs = np.empty(width), np.empty(width)
    change = 0.0
    for i in range(len(known)):
        start, stop = offsets[i], offsets[i + 1]
        for k in range(width):
            product[k] = prior[k]
            logs[k] = 0
        for vote in range(start, stop):
            row = answer[vote]
            for k in range(width):
                product[k] *= likelihood[row, k]
            if (vote - start + 1) % _FACTORS_AT_ONCE == 0:
                for k in range(width):
                    logs[k] += np.log(product[k])
                    product[k] = 1
        if stop - start >= _FACTORS_AT_ONCE:
            top = logs.max()
            for k in range(width):
                product[k] *= np.exp(max(logs[k] - top, -300))
        scale = 1 / product.sum()
        for k in range(width):
            new = product[k] * scale + 1e-20
            change += abs(new - posterior[i, k])
            posterior[i, k] = new
        share = posterior[i]
        if known[i] != NONE:
            product *= state_class == known[i]
            share = (product / product.sum()).astype(np.float32)
        for vote in range(start, stop):
            row = answer[vote]
            for k in range(width):
                counts[row, k] += share[k]
    return change
