"""Figures on how the models err. Each can be read without colour."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, groupby
from operator import itemgetter
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from labelstore.db.overview import Row
from labelstore.steps.review.report import TaskReport

FEWEST_IN_A_BIN = 10
CLASSES_SHOWN = 20

_BLUE, _AMBER, _GREY = "#24527a", "#b45309", "#5d6675"
_STYLE: Any = {
    "svg.fonttype": "none",  # the reader's browser has the fonts for every script
    "svg.hashsalt": "labelstore",
    "text.parse_math": False,  # a class may be called $5
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ecebe5",
    "legend.frameon": False,
}
_ENTROPY = "Entropy of the model's output (nats)"


@dataclass(frozen=True)
class Figure:
    title: str
    how_to_read: str
    svg: bytes


def of(report: TaskReport) -> list[Figure]:
    """The figures for which the task has predictions."""
    main = report.overview.main_model
    own_bins = [row for row in report.accuracy_by_entropy if row["model"] == main]
    full_bins = [
        row | {"is_main": row["model"] == main}
        for row in report.accuracy_by_entropy
        if row["n_right"] + row["n_wrong"] >= FEWEST_IN_A_BIN
    ]
    possible: list[tuple[str, str, Callable[[Axes, list[Row]], None], list[Row]]] = [
        (
            "Accuracy against entropy",
            "Where a line falls to the right, the model knows when it is unsure, and a limit on "
            f"entropy picks out predictions to trust. Each point has at least {FEWEST_IN_A_BIN} "
            "items.",
            _accuracy_by_entropy,
            full_bins,
        ),
        (
            "Entropy when right and when wrong",
            "The further apart the two shapes lie, the better entropy tells errors. A confident "
            "miss, on the left of the hatched shape, is often a wrong label.",
            _entropy_histograms,
            own_bins,
        ),
        (
            "Entropy against the number of votes",
            "Larger marks stand for more items. If entropy stays high where items have many votes, "
            "those items are hard in themselves, and more votes will not settle them.",
            _entropy_by_votes,
            report.entropy_by_votes,
        ),
        (
            "Precision and recall by class",
            "On test, the largest classes first. Low precision means that other items are taken "
            "for the class; low recall, that its own items are missed.",
            _by_class,
            report.class_performance[:CLASSES_SHOWN],
        ),
        (
            "Precision and recall against class size",
            "Each class is a pair of marks. If they rise to the right, the small classes need more "
            "examples; a large class that lies low needs a clearer definition.",
            _by_class_size,
            report.class_performance,
        ),
    ]
    return [Figure(title, how, _svg(draw, rows)) for title, how, draw, rows in possible if rows]


def _svg(draw: Callable[[Axes, list[Row]], None], rows: list[Row]) -> bytes:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas, file = Canvas((5.6, 3.7), layout="constrained"), io.BytesIO()
        axes = canvas.subplots()
        draw(axes, rows)
        lines, names = axes.get_legend_handles_labels()
        canvas.legend(lines, names, loc="outside upper left", ncols=4)
        canvas.savefig(file, format="svg", metadata={"Date": None, "Creator": None, "Type": None})
    return file.getvalue()


def _accuracy_by_entropy(axes: Axes, rows: list[Row]) -> None:
    looks = zip(cycle("s^vDx"), cycle([_AMBER, _GREY, "#3f7d58"]), cycle(["--", ":", "-."]))
    for model, group in groupby(rows, itemgetter("model")):
        bins = list(group)
        marker, colour, dashes = ("o", _BLUE, "-") if bins[0]["is_main"] else next(looks)
        axes.plot(
            [(row["entropy_from"] + row["entropy_to"]) / 2 for row in bins],
            [row["n_right"] / (row["n_right"] + row["n_wrong"]) for row in bins],
            marker=marker,
            color=colour,
            linestyle=dashes,
            linewidth=2.2 if bins[0]["is_main"] else 1,
            markersize=5 if bins[0]["is_main"] else 3.5,
            zorder=3 if bins[0]["is_main"] else 2,
            label=_short(model),
        )
    axes.set(xlabel=_ENTROPY, ylabel="Agrees with the label", ylim=(-0.03, 1.03), xlim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _entropy_histograms(axes: Axes, rows: list[Row]) -> None:
    starts = [row["entropy_from"] for row in rows]
    looks: dict[str, dict[str, Any]] = {
        "right": {"color": _BLUE, "alpha": 0.55},
        "wrong": {"fill": False, "edgecolor": _AMBER, "hatch": "////"},
    }
    for outcome, look in looks.items():
        counts = np.array([row[f"n_{outcome}"] for row in rows])
        label = f"{outcome} ({counts.sum():,})"
        axes.bar(starts, counts / max(counts.sum(), 1), 0.1, align="edge", label=label, **look)
    axes.set(xlabel=_ENTROPY, ylabel="Share of each group", xlim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))


def _entropy_by_votes(axes: Axes, rows: list[Row]) -> None:
    most = max(row["n_items"] for row in rows)
    for is_right, name, marker, colour in (
        (True, "right", "o", _BLUE),
        (False, "wrong", "X", _AMBER),
    ):
        group = [row for row in rows if row["is_right"] == is_right]
        axes.scatter(
            [row["n_votes"] for row in group],
            [row["mean_entropy"] for row in group],
            [20 + 130 * (row["n_items"] / most) ** 0.5 for row in group],
            marker=marker,
            color=colour,
            alpha=0.8,
            linewidths=0,
            label=name,
        )
    axes.set(xlabel="Votes on the item", ylabel="Mean entropy of the model's output")
    axes.margins(0.12)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _by_class(axes: Axes, rows: list[Row]) -> None:
    places = list(range(len(rows)))
    for scores, look in _scores(rows):
        axes.scatter(scores, places, **look)
    axes.set_yticks(places, [f"{_short(row['class'])} ({row['n_items']:,})" for row in rows])
    axes.set(xlim=(-0.03, 1.03), ylim=(len(rows) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _by_class_size(axes: Axes, rows: list[Row]) -> None:
    sizes = [row["size"] for row in rows]
    for scores, look in _scores(rows):
        axes.scatter(sizes, scores, **look)
    if max(sizes) > 30 * min(sizes):
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel="Items in the class", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _scores(rows: list[Row]) -> list[tuple[Any, dict[str, Any]]]:
    looks: list[dict[str, Any]] = [
        {"label": "precision", "marker": "o", "color": _BLUE, "s": 30},
        {"label": "recall", "marker": "D", "facecolors": "none", "edgecolors": _AMBER, "s": 48},
    ]
    return [(np.array([row[look["label"]] for row in rows], float), look) for look in looks]


def _short(name: str) -> str:
    """Control characters would make the SVG unreadable."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= 24 else f"{name[:23]}…"
