"""The whole loop on scikit-learn's handwritten digits, labelled by a simulated crowd."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image
from sklearn.datasets import load_digits

from labelstore.db.runs import Run
from labelstore.errors import InputError, StoreError
from labelstore.store import Store

TASK = "digits"
TOP_FLAGS = 50

_ANNOTATORS = 40
_SPAMMERS = 5
_VOTES_PER_ITEM = 3
_LOOKS_LIKE = np.array([6, 7, 7, 8, 9, 6, 5, 1, 3, 4])


@dataclass(frozen=True)
class Gains:
    """Scores against the digits' true labels, which the store never sees."""

    accuracy: dict[str, float]
    n_top_flags: int
    n_top_flags_wrong: int


def run(store: Store, on_run: Callable[[Run], None] = lambda run: None) -> Gains:
    _refuse_other_tasks(store)
    digits = load_digits()
    truth = pd.Series(digits.target.astype(str), [f"d{n:04}" for n in range(len(digits.target))])
    votes = _simulated_votes(truth.index, digits.target)
    store.import_(votes, task=TASK)
    store.attach(pd.DataFrame({"item": truth.index, "image": [*map(_png, digits.images)]}))
    store.attach(pd.DataFrame(digits.data).add_prefix("pixel").assign(item=truth.index))
    store.run(on_run=on_run)

    items = store.sql("SELECT item, label, assisted_label FROM item_quality").set_index("item")
    counts = pd.crosstab(votes["item"], votes.label)
    leads = counts.eq(counts.max(axis=1), axis=0)
    credit = leads.div(leads.sum(axis=1), axis=0).to_numpy()  # a tie shares it
    top = store.sql(
        f"SELECT item, label FROM flags WHERE state = 'open' ORDER BY score DESC LIMIT {TOP_FLAGS}"
    )
    accuracy = {
        "one vote": (votes.label == votes["item"].map(truth)).mean(),
        "majority vote": credit[np.arange(len(truth)), digits.target].mean(),
        "label": (items.label[truth.index] == truth).mean(),
        "assisted_label": (items.assisted_label[truth.index] == truth).mean(),
    }
    return Gains(accuracy, len(top), int((top.label != top["item"].map(truth)).sum()))


def _refuse_other_tasks(store: Store) -> None:
    try:
        tasks = store.tasks()
    except StoreError:
        return  # the import makes the store, or says what is wrong with it
    real = "SELECT 1 FROM annotations WHERE coalesce(annotator, '') NOT LIKE 'simulated-%' LIMIT 1"
    if tasks and (tasks != [TASK] or len(store.sql(real))):
        raise InputError(
            f"{store.folder} holds votes of yours, and the demo's are simulated. "
            "Name a new folder with --store."
        )


def _simulated_votes(items: pd.Index, truth: NDArray[np.int64]) -> pd.DataFrame:
    """Annotators of unequal skill, and a few who guess. Half of the slips are a similar digit."""
    random = np.random.default_rng(0)
    skill = np.append(random.uniform(0.55, 0.95, _ANNOTATORS - _SPAMMERS), np.zeros(_SPAMMERS))
    annotator = random.random((len(truth), _ANNOTATORS)).argsort()[:, :_VOTES_PER_ITEM].ravel()
    true = truth.repeat(_VOTES_PER_ITEM)
    misled = (random.random(len(true)) < 0.5) & (skill[annotator] > 0)
    mistake = np.where(misled, _LOOKS_LIKE[true], random.integers(10, size=len(true)))
    label = np.where(random.random(len(true)) < skill[annotator], true, mistake)
    return pd.DataFrame(
        {
            "item": items.repeat(_VOTES_PER_ITEM),
            "annotator": [f"simulated-{number:02}" for number in annotator],
            "label": label.astype(str),
        }
    )


def _png(pixels: NDArray[np.float64]) -> bytes:
    """An image for the review page. Models read the pixels as features, to avoid a download."""
    image = Image.fromarray((255 - pixels * 255 / 16).astype(np.uint8))
    file = io.BytesIO()
    image.resize((64, 64), Image.Resampling.BICUBIC).save(file, "PNG")
    return file.getvalue()
