"""What the plots share: axes, colours, text that stays text, and thinning."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.text import Text

from svm_qp.base.arrays import Array
from svm_qp.base.display import cell
from svm_qp.formulations import Formulation
from svm_qp.formulations.classification import Classification

BLUE, ORANGE, RED = "#0072B2", "#E69F00", "#D55E00"  # Okabe and Ito's, for colour-blind readers
MAX_SHOWN = 2_000  # rows; more would only hide each other
MAX_LABEL = 40  # characters of a user's label


class Group(NamedTuple):
    """One class, or all the rows if there are no classes, with its look."""

    label: str
    member: Array
    colour: str
    marker: str


def axes(ax: Axes | None) -> Axes:
    """`ax`, or those of a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt  # here, as it picks a GUI and keeps global state

        # The plain constrained layout cuts off a legend that is beside equal axes.
        return plt.subplots(figsize=(7.2, 4.2), layout="compressed")[1]
    if not isinstance(ax, Axes):
        raise ValueError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    return ax


def ink() -> Any:
    """The colour of lines and outlines, which follows the user's style."""
    return rcParams["text.color"]


def groups(formulation: Formulation) -> list[Group]:
    """The rows by class. Those of weight zero are no part of the problem, and are left out."""
    counted = formulation.sample_weight > 0
    if not isinstance(formulation, Classification):
        return [Group("rows", counted, BLUE, "o")]
    classes, negative, positive = formulation.classes.tolist(), "y = −1", "y = +1"
    if classes != [-1, 1]:
        negative, positive = (
            f"{brief(classes[0])} ({negative})",
            f"{brief(classes[1])} ({positive})",
        )
    return [
        Group(negative, counted & (formulation.signs < 0), BLUE, "o"),
        Group(positive, counted & (formulation.signs > 0), ORANGE, "^"),
    ]


def thin(ax: Axes, counted: Array, keep: Any = (), most: int = MAX_SHOWN) -> Array:
    """Which of the `counted` rows to draw: all, or a fixed sample and some that matter most."""
    rows = np.flatnonzero(counted)
    if len(rows) <= most:
        return counted
    rng, shown = np.random.default_rng(0), np.zeros(len(counted), bool)
    shown[rng.choice(rows, most, replace=False)] = True
    shown[rng.permutation(np.asarray(keep, np.intp))[: most // 10]] = True
    ax.annotate(  # beside the axis label, where it hides no row
        f"{shown.sum():,} of {len(rows):,} rows", (1, 0),
        xycoords=(ax.transAxes, ax.xaxis.label), ha="right", va="bottom", fontsize="small",
    )  # fmt: skip
    return shown


def dot_size(ax: Axes, shown: Array) -> float:
    """A marker's area, which shrinks as the plot fills and in a small panel."""
    square_inches = ax.bbox.width * ax.bbox.height / ax.figure.dpi**2
    largest = np.clip(2.5 * square_inches, 12, 36)
    return float(np.clip(300 / np.sqrt(np.count_nonzero(shown)), 5, largest))


def draw_rows(ax: Axes, formulation: Formulation, points: Array, shown: Array) -> None:
    """The shown rows at their `points`, by class."""
    for label, member, colour, marker in groups(formulation):
        x, y = points[member & shown].T
        ax.scatter(
            x, y, s=dot_size(ax, shown),
            color=colour, marker=marker, linewidths=0, label=label, gid="rows", zorder=3,
        )  # fmt: skip


def outline(ax: Axes, points: Array, size: Any, marker: str, label: str, **style: Any) -> None:
    """Hollow markers around some rows."""
    if len(points):
        style = {"edgecolors": ink(), "linewidths": 1.0, "zorder": 4} | style
        x, y = points.T
        ax.scatter(x, y, s=size, marker=marker, facecolors="none", label=label, **style)


def brief(label: Any) -> str:
    """A user's label, on one line and short enough to leave room for the plot."""
    text = cell(label)
    return text if len(text) <= MAX_LABEL else text[: MAX_LABEL - 1] + "…"


def verbatim(text: Text, content: str) -> None:
    """Set text that neither mathtext nor TeX may interpret."""
    text.set(text=content, parse_math=False, usetex=False)


def finish(ax: Axes, title: str, x: str, y: str, legend: bool = True) -> Axes:
    """Add the title, the axes' labels, and a legend beside the plot, where it hides nothing."""
    verbatim(ax.set_title("", fontsize="medium"), title)
    verbatim(ax.xaxis.label, x)
    verbatim(ax.yaxis.label, y)
    # Matplotlib would drop a label with a leading underscore, so ours are known by their gid.
    drawn = [*ax.collections, *ax.lines, *ax.patches]
    named = [a for a in drawn if a.get_gid() == "rows" or str(a.get_label() or "_")[0] != "_"]
    if legend and named:
        box = ax.legend(
            named, ["-"] * len(named),
            loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small",
        )  # fmt: skip
        for text, artist in zip(box.get_texts(), named, strict=True):
            verbatim(text, str(artist.get_label()))
    return ax


def column_name(formulation: Formulation, column: int) -> str:
    """A column's own name, if it has one."""
    names = formulation.feature_names
    return brief(names[column]) if names else "x" + "₁₂"[column] * (formulation.X.shape[1] > 1)
