"""The whole loop from images and from texts, as whole processes with no options.

The second run follows a tenth more votes, and finds every embedding cached. The encoders are
downloaded beforehand, outside the timing.
"""

import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from harness import LABELSTORE, data, print_table, process_cost
from huggingface_hub import snapshot_download

import labelstore
from labelstore.settings.content import IMAGE_ENCODER, TEXT_ENCODER

SETS = {"labelme": ("images", IMAGE_ENCODER), "weather": ("texts", TEXT_ENCODER)}


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost_of(store, *commands):
    before = cpu_seconds()
    costs = [process_cost(*LABELSTORE, "--store", store, *command) for command in commands]
    seconds, peak = sum(cost.seconds for cost in costs), max(cost.peak_mb for cost in costs)
    return f"{seconds:.0f} s ({cpu_seconds() - before:.0f} CPU s, {peak:,.0f} MB)"


def loop(name, folder):
    form, encoder = SETS[name]
    snapshot_download(encoder, allow_patterns=["*.json", "model.safetensors"])
    votes = pd.read_parquet(data("classes", name, "annotations.parquet"))
    later = votes.sample(frac=0.1, random_state=0)
    votes.drop(later.index).to_parquet(folder / "first.parquet", index=False)
    later.to_parquet(folder / "later.parquet", index=False)

    store, content = folder / "labels", data("classes", name, f"{form}.parquet")
    first = cost_of(store, ["import", folder / "first.parquet"], ["attach", content], ["run"])
    second = cost_of(store, ["import", folder / "later.parquet"], ["run"])
    labels = labelstore.open(store).sql("SELECT item, label, assisted_label FROM item_quality")
    truth = pd.read_parquet(data("classes", name, "truth.parquet"))
    scored = labels.merge(truth.rename(columns={"label": "truth"}))
    accuracies = [f"{(scored[c] == scored.truth).mean():.3f}" for c in ("label", "assisted_label")]
    return [f"{name} ({form})", first, second, *accuracies]


if __name__ == "__main__":
    rows = []
    for name in sys.argv[1:] or SETS:
        with TemporaryDirectory() as scratch:
            rows.append(loop(name, Path(scratch)))
    header = ["Set", "import, attach, run", "import, run again", "label", "assisted_label"]
    print_table(header, rows)
