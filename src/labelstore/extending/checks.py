"""The checks that every kind, method and format must pass, built in or not.

Call them from your own tests. Each raises AssertionError with the promise that was broken.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from labelstore import plugins
from labelstore.frames import aggregate
from labelstore.store import Store

_ITEMS, _ANNOTATORS, _PANEL = 60, 6, 4  # an even panel, so that ties occur


def simulated_votes(kind: str, seed: int = 0) -> pd.DataFrame:
    """A small noisy crowd that gives the kind's `examples` as answers."""
    answers, random = plugins.KINDS.load(kind).examples, np.random.default_rng(seed)
    rows = [
        (f"item{item}", f"annotator{annotator}", answers[said])
        for item, truth in enumerate(random.integers(len(answers), size=_ITEMS))
        for annotator in random.choice(_ANNOTATORS, _PANEL, replace=False)
        for said in [truth if random.random() < 0.7 else random.integers(len(answers))]
    ]
    return pd.DataFrame(rows, columns=["item", "annotator", "label"])


def check_method(method: str, kind: str) -> None:
    """Row order, unanimous votes, one class, one vote, no vote, and anonymous votes."""

    def results(votes: pd.DataFrame) -> pd.DataFrame:
        items = aggregate(votes, kind=kind, method=method).items.sort_index()
        confidence = items["confidence"].dropna()
        _require(confidence.between(0, 1).all(), "confidence lies between 0 and 1")
        return items

    votes = simulated_votes(kind)
    whole = results(votes)
    _require(whole["label"].notna().all(), "every item with votes gets a label")
    shuffled = results(votes.sample(frac=1, random_state=0))
    _require(shuffled.equals(whole), "the order of the rows changes nothing")

    first = votes["label"].iloc[0]
    expected = aggregate(votes[:1], kind=kind, method="majority").items["label"].iloc[0]
    alike = votes.assign(label=[first] * len(votes))
    for given, promise in [
        (votes[:1], "a single vote is its item's label"),
        (alike, "if every vote is the same, so is every label"),
        (alike.drop(columns="annotator"), "anonymous votes count"),
    ]:
        _require(all(label == expected for label in results(given)["label"]), promise)
    anonymous = results(votes.drop(columns="annotator"))
    _require((anonymous["n_votes"] == _PANEL).all(), "each anonymous vote counts")
    blank = results(pd.concat([votes, pd.DataFrame({"item": ["unanswered"], "annotator": "a"})]))
    _require(pd.isna(blank["label"]["unanswered"]), "an item without votes gets no label")


def check_format(format: str, kind: str) -> None:
    """Row order, a filter that leaves nothing, one vote, and anonymous votes.

    It is for formats that need no attached content.
    """
    votes = simulated_votes(kind)
    with TemporaryDirectory() as scratch:

        def files(given: pd.DataFrame, **options: Any) -> dict[Path, bytes]:
            folder = Path(scratch, str(len(list(Path(scratch).iterdir()))))
            store = Store(folder / "labels")
            store.import_(given, kind=kind)
            out = store.export(folder / "out", format=format, **options).folder
            written = (file for file in out.rglob("*") if file.name != "manifest.json")
            return {file.relative_to(out): file.read_bytes() for file in written if file.is_file()}

        whole = files(votes)
        _require(any(whole.values()), "an export holds something")
        _require(files(votes[::-1]) == whole, "the order of the rows changes no byte")
        _require(files(votes, min_votes=_PANEL + 1) != whole, "an export follows its filter")
        _require(any(files(votes[:1].drop(columns="annotator")).values()), "one vote is exported")


def check_kind(store: Store, kind: str) -> None:
    """The whole loop, from import to export, in an empty store."""

    def labels() -> dict[str, str]:
        return dict(store.sql("SELECT item, label FROM item_quality").to_numpy())

    votes = simulated_votes(kind)
    (imported,) = store.import_(votes, kind=kind)
    _require(imported.n_added == len(votes), "every vote is imported")
    _require(store.import_(votes)[0].n_added == 0, "an identical file adds nothing")
    store.run()
    voted = labels()
    _require(len(voted) == _ITEMS and not store.stale(), "one run labels every item")

    in_memory, stored = aggregate(votes, kind=kind).items, store.sql("SELECT * FROM item_quality")
    figures = in_memory.columns.drop("label")
    stored = stored.set_index("item").loc[in_memory.index]
    _require(stored[figures].equals(in_memory[figures]), "`aggregate` gives the store's figures")
    store.import_(in_memory["label"].reset_index(), task="again", kind=kind)
    store.run("aggregate", task="again", method="majority")
    again = dict(store.sql("SELECT item, label FROM item_quality WHERE task = 'again'").to_numpy())
    _require(again == voted, "`aggregate` gives the store's labels, in a form that imports again")
    store.delete_task("again", yes=True)

    item = "item0"
    other = next(name for name in voted if voted[name] != voted[item])
    _require(store.decide(item, label=voted[other]) == voted[other], "a decision sets the label")
    store.run(force=True)
    _require(labels() == voted | {item: voted[other]}, "a decision survives a run")
    store.decide(item, undo=True)
    _require(labels() == voted, "undoing a decision restores the votes' label")
    store.gold(in_memory.loc[[other], ["label"]].assign(item=item).reset_index(drop=True))
    _require(labels()[item] == voted[other], "gold outranks the votes")
    store.ban("annotator0")
    _require("annotator0" not in set(store.sql("SELECT * FROM votes")["annotator"]), "bans hold")

    with TemporaryDirectory() as scratch:
        for format in ("parquet", "csv", "jsonl"):
            sizes = store.export(Path(scratch, format), format=format).run.summary["items"]
            _require(sum(sizes.values()) == _ITEMS, f"the format {format} holds every item")
        report = store.report(Path(scratch, "report.html")).read_text("utf-8")
        _require("annotator1" in report, "the report shows the annotators")


def _require(holds: object, promise: str) -> None:
    if not holds:
        raise AssertionError(f"This promise is broken: {promise}.")
