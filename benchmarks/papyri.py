"""The papyri paper's tables and entropy analysis, on CIFAR-10H with a ResNet from scratch.

Every figure is of held-out items: `test`, or for the entropy analysis `val` and `test`.

    python benchmarks/papyri.py                                   # about 5 minutes of one core
    python benchmarks/papyri.py --size paper --folds 5 --epochs 60  # on a GPU
"""

import argparse
import tempfile

from harness import data, print_table

import labelstore

MODELS = "model IN ('cxe', 'kld', 'ensemble')"
HELD_OUT = f"{MODELS} AND split <> 'train'"

TABLES = {
    "Table 2: items of test that each network gets right": """
        SELECT both_right, only_model_right AS only_cxe, only_other_right AS only_kld, both_wrong
        FROM model_agreement WHERE split = 'test' AND model = 'cxe' AND other_model = 'kld'""",
    "Totals on test; the ensemble is the KNN stack": f"""
        PIVOT (FROM model_metrics WHERE split = 'test' AND class IS NULL AND {MODELS})
        ON metric IN ('accuracy', 'precision', 'recall', 'mae') USING first(value)
        GROUP BY model ORDER BY model = 'ensemble', model""",
    "Table 3: precision and recall of each class on test": f"""
        PIVOT (FROM class_performance WHERE split = 'test') ON {MODELS}
        USING first(precision) AS precision, first(recall) AS recall
        GROUP BY class, n_items ORDER BY class""",
    "Accuracy by the entropy of the output": f"""
        PIVOT (
            SELECT model, floor(2 * entropy_from + 0.01) / 2 AS from_nats,
                sum(n_right + n_wrong) AS items, sum(n_right) / items AS accuracy
            FROM accuracy_by_entropy WHERE {HELD_OUT} GROUP BY ALL
        ) ON {MODELS} USING first(accuracy) AS accuracy, first(items) AS items
        GROUP BY from_nats ORDER BY from_nats""",
    "Mean entropy by the number of votes": f"""
        PIVOT (
            SELECT model, is_right, if(n_votes <= 50, 'up to 50', 'over 50') AS votes,
                sum(mean_entropy * n_items) / sum(n_items) AS entropy
            FROM entropy_by_votes WHERE {HELD_OUT} GROUP BY ALL
        ) ON {MODELS} USING first(entropy)
        GROUP BY is_right, votes ORDER BY is_right DESC, votes DESC""",
    "The SVMs that predict a miss from entropy: lowest and highest over the classes": f"""
        SELECT model, min(miss_precision) AS least_precision, max(miss_precision) AS most_precision,
            min(miss_recall) AS least_recall, max(miss_recall) AS most_recall
        FROM entropy_svm WHERE {MODELS} GROUP BY model ORDER BY model = 'ensemble', model""",
}


def cell(value):
    if value is None:
        return ""
    return f"{value:.3f}" if isinstance(value, float) else value


def trained(folder, options):
    store = labelstore.open(folder)
    store.import_(data("classes", "cifar10h", "annotations.parquet"))
    store.attach(data("classes", "cifar10h", "images.parquet"))
    store.configure(
        model_size=options.size, folds=options.folds, epochs=options.epochs, ensemble="knn"
    )
    store.run(model="resnet")
    return store


def show(store):
    for title, query in TABLES.items():
        result = store.arrow(query)
        print(f"{title}:\n")
        print_table(result.column_names, [map(cell, row.values()) for row in result.to_pylist()])
        print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="small", choices=["tiny", "small", "paper"])
    parser.add_argument("--folds", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=18)
    parser.add_argument("--store", help="keep the store in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        show(trained(arguments.store or scratch, arguments))
