"""What C and gamma do: the exact path, and the cross-validated grid."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle

from svm_qp.analysis.path import Path
from svm_qp.plots import canvas

if TYPE_CHECKING:
    from svm_qp.estimators import SVCCV

MAX_LINES = 150
MAX_KINKS = 1_000  # past this they are closer together than pixels
MAX_WRITTEN = 100  # cells of a heat map that have room for their numbers


def path(path: Path, *, ax: Axes | None = None, legend: bool = True) -> Axes:
    """Each row's α against C, on logarithmic axes.

    A row runs along the diagonal while it is at its cap, and drops out of sight when its α reaches
    zero. The lines that remain turn level where the soft margin becomes the hard one.
    """
    if not isinstance(path, Path):
        raise ValueError(f"path takes what formulation.path() returns, not {type(path).__name__}.")
    ax, problem = canvas.axes(ax), path.formulation
    kinks: Any = path.breakpoints if len(path.breakpoints) <= MAX_KINKS else []
    Cs = np.union1d(np.geomspace(path.C_min, path.C_max, 300), kinks).clip(path.C_min, path.C_max)
    weights = problem.sample_weight
    alphas = np.array([path.alpha(C) for C in Cs]).T / np.where(weights > 0, weights, 1)[:, None]
    shown = canvas.thin(ax, weights > 0, np.flatnonzero(alphas[:, -1]), MAX_LINES)
    bottom = min(path.C_min, alphas[:, 0].max()) / 3
    for group, dashes in zip(canvas.groups(problem), ("solid", "dashed"), strict=True):
        heights = np.maximum(alphas[group.member & shown], bottom / 10)  # zero is off the scale
        lines = [np.column_stack([Cs, height]) for height in heights]
        style: dict[str, Any] = {"colors": group.colour, "linestyles": dashes, "linewidths": 1}
        ax.add_collection(LineCollection(lines, label=group.label, gid="rows", **style))
    ax.plot(Cs, Cs, color=canvas.ink(), linewidth=1.2, label="the cap, α = C")
    # With a row still at its cap, asking for the hard margin would cost a solve.
    if alphas[:, -1].max() < 0.999 * path.C_max and (hard := path.hard_margin_C):
        ax.axvline(hard, color=canvas.ink(), linestyle=":", label=f"hard from C = {hard:.4g}")
    ax.set(xscale="log", yscale="log", xlim=Cs[[0, -1]], ylim=(bottom, 3 * alphas.max()))
    up = "α" if np.isin(weights, (0, 1)).all() else "α / weight"
    return canvas.finish(ax, f"The path: {len(path.events):,} breakpoints", "C", up, legend)


def grid(search: "SVCCV", *, ax: Axes | None = None) -> Axes:
    """The mean held-out score of each C and gamma of a fitted `SVCCV`, with its choice outlined."""
    if not all(hasattr(search, name) for name in ("Cs_", "gammas_", "cv_results_")):
        raise ValueError("grid takes a fitted SVCCV: call its fit(X, y) first.")
    ax, Cs, gammas = canvas.axes(ax), search.Cs_, search.gammas_
    scores = search.cv_results_["mean_test_score"].reshape(len(Cs), len(gammas)).T
    image = ax.imshow(scores, cmap="viridis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="mean held-out score")
    for axis, values in (ax.xaxis, Cs), (ax.yaxis, [gamma for gamma in gammas if gamma]):
        at = range(0, len(values), len(values) // 11 + 1)
        axis.set_ticks(at, [_tick(values[i]) for i in at])
    if scores.size <= MAX_WRITTEN:
        middle = np.mean(image.get_clim())
        for (row, column), score in np.ndenumerate(scores):
            colour = "white" if score < middle else "black"
            ax.text(column, row, f"{score:.3f}", color=colour, ha="center", va="center", size=8)
    column, row = divmod(search.best_index_, len(gammas))
    corner = column - 0.5, row - 0.5
    ax.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor="black", lw=2, clip_on=False))
    choice = f"C = {_tick(search.C_)}" + (f", γ = {_tick(search.gamma_)}" if search.gamma_ else "")
    title = f"Best score {search.best_score_:.3f}, at {choice}"
    return canvas.finish(ax, title, "C", "γ" if search.gamma_ else "", legend=False)


def _tick(value: float) -> str:
    return f"{value:.0f}" if 100 <= value < 1e5 else f"{value:.3g}"
