"""Why two classes cannot be separated."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from scipy.spatial import ConvexHull, QhullError

from svm_qp.base.arrays import TINY, Array, dense
from svm_qp.base.errors import NotSeparableError
from svm_qp.formulations import Formulation, Witness
from svm_qp.plots import canvas

MAX_BASIS = 300  # rows from which the principal directions are found


def witness(
    source: Witness | NotSeparableError, *, ax: Axes | None = None, legend: bool = True
) -> Axes:
    """The convex hulls of the two classes, their common point, and the rows that average to it.

    Beyond two features, or under a kernel, this is a projection on two principal components. The
    point lies in both hulls in the full space too; other overlap may be only the projection's.
    """
    proof = source.witness if isinstance(source, NotSeparableError) else source
    if not isinstance(proof, Witness):
        raise ValueError(
            f"witness takes a NotSeparableError or its .witness, not {type(source).__name__}."
        )
    problem, ax = proof.formulation, canvas.axes(ax)
    space, title = problem._space, "A point in both convex hulls"
    if space.linear and space.feature_map is None and space.width <= 2:
        points = np.pad(dense(problem.X), [(0, 0), (0, 2 - space.width)])
        names = [canvas.column_name(problem, 0), ""]
        if space.width == 2:
            names[1] = canvas.column_name(problem, 1)
        else:
            ax.set_yticks([])
    else:
        points, names = _projected(problem), ["principal component 1", "principal component 2"]
        origin = f"{space.declared.width:,} features" if space.linear else "feature space"
        title += f", projected from {origin}"

    shown = canvas.thin(ax, problem.sample_weight > 0, proof.rows)
    canvas.draw_rows(ax, problem, points, shown)
    common = (proof.weights * (problem.signs > 0)) @ points
    used = proof.rows[shown[proof.rows]]
    for _, member, colour, _ in canvas.groups(problem):
        ax.fill(*_hull(points[member]).T, facecolor=to_rgba(colour, 0.15), edgecolor=colour)
        for row in used[member[used]]:
            ax.plot(*np.transpose([points[row], common]), color=colour, linewidth=1)
    size = 3.5 * canvas.dot_size(ax, shown) + 30
    canvas.outline(ax, points[used], size, "o", f"rows with weight ({len(proof.rows):,})")
    x, y = common
    ax.scatter(x, y, s=90, color=canvas.ink(), marker="*", lw=0, label="common point", zorder=6)
    return canvas.finish(ax, title, names[0], names[1], legend)


def _projected(problem: Formulation) -> Array:
    """Kernel PCA, which is plain PCA under the linear kernel and never makes sparse X dense."""
    points, rows = problem._space.solved, np.flatnonzero(problem.sample_weight)
    basis = points.take(np.sort(np.random.default_rng(0).permutation(rows)[:MAX_BASIS]))
    centring = np.eye(len(basis)) - 1 / len(basis)
    values, vectors = np.linalg.eigh(centring @ basis.gram() @ centring)
    lengths = np.sqrt(np.where(values > 1e-12 * values[-1] + TINY, values, np.inf))
    directions = (centring @ vectors / lengths).T[:-3:-1]
    projected = np.column_stack([points.apply(basis, direction) for direction in directions])
    return projected - projected[rows].mean(axis=0)


def _hull(points: Array) -> Array:
    """The corners, in order."""
    try:
        return points[ConvexHull(points).vertices]
    except QhullError:  # the points lie on a line, whose two ends are the hull
        return points[np.lexsort(points.T)[[0, -1]]]
